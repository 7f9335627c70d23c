"""Whole commands, from Python's start to the last file, beside importing scanpy alone."""

import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from .timing import compare_timings

GENE_COUNT, SAMPLE_COUNT = 20_000, 48
RANK_COMMAND = "rank x.csv --labels s.csv --gene-sets sets.gmt --out study --overwrite"
COMMANDS = {
    "`brd demo`": "demo",
    "`brd demo --out`, 62 figures": "demo --out demo --overwrite",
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


def main() -> None:
    with TemporaryDirectory() as directory:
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
