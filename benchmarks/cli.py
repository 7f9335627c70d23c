"""Whole commands, from Python's start to the last file, beside importing scanpy alone; and the report."""

import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import brd_anndata as brd

from .data import load_study
from .timing import compare_timings

GENE_COUNT, SAMPLE_COUNT = 20_000, 48
RANK_COMMAND = "rank x.csv --labels s.csv --gene-sets sets.gmt --out study --overwrite"
COMMANDS = {
    "`brd demo`": "demo",
    "`brd demo --out`": "demo --out demo --overwrite",
    f"`brd rank --gene-sets --out`, {GENE_COUNT:,} genes x {SAMPLE_COUNT} samples": RANK_COMMAND,
}


def write_study(directory: Path) -> None:
    rng = np.random.default_rng(0)
    values = rng.normal(8, 1, (GENE_COUNT, SAMPLE_COUNT))
    values[:200, 1::2] += 3
    table = pd.DataFrame(values.round(4)).rename(index="g{}".format, columns="s{}".format)
    table.to_csv(directory / "x.csv")
    labels = pd.DataFrame({"sample": table.columns, "group": ["a", "b"] * (SAMPLE_COUNT // 2)})
    labels.to_csv(directory / "s.csv", index=False)
    sets = ("\t".join([f"set{i}", "", *table.index[rng.choice(GENE_COUNT, 100)]]) for i in range(1000))
    (directory / "sets.gmt").write_text("\n".join(sets))


REPORT_STUDIES = {
    "airway": {"groupby": "dex", "reference": "untrt", "covariates": "cell"},
    "pbmc_facs": {"groupby": "celltype"},
}
CHROMIUM_FLAGS = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]


def time_opening(name: str, path: Path) -> None:
    """Until the volcano plot is drawn, in a new page of a running browser."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=CHROMIUM_FLAGS)

        def open_report() -> None:
            with browser.new_page() as page:
                page.goto(path.as_uri())
                page.wait_for_function("() => Bokeh.index.roots[0]?.is_idle")

        compare_timings(f"opening the report of {name}, {path.stat().st_size / 1e6:.1f} MB", open_report)


def time_reports(directory: Path) -> None:
    for name, options in REPORT_STUDIES.items():
        adata = brd.tl.rank(load_study(name), copy=True, **options)
        write = partial(brd.io.write_report, adata, directory / name, overwrite=True)
        compare_timings(f"`write_report` of {name}", write, repeats=2)
        if shutil.which("chromium"):
            time_opening(name, directory / name / "report.html")


def main() -> None:
    with TemporaryDirectory() as directory:
        time_reports(Path(directory))
        write_study(Path(directory))
        run = partial(subprocess.run, cwd=directory, check=True, capture_output=True)
        baselines = {"import scanpy": partial(run, [sys.executable, "-c", "import scanpy"])}
        for name, command in COMMANDS.items():
            compare_timings(
                name,
                partial(run, [Path(sys.executable).with_name("brd"), *command.split()]),
                baselines,
                repeats=2,
            )


if __name__ == "__main__":
    main()
