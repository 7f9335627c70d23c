"""The installed R package in plain Rscript, with the real `brd` command."""

import re
import shutil
import subprocess
import sysconfig
from pathlib import Path

import anndata as ad
import pandas as pd
import pytest
import scanpy as sc

import brd_anndata  # noqa: F401

REPOSITORY = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def library(rscript, tmp_path_factory):
    path = tmp_path_factory.mktemp("library")
    command = ["R", "CMD", "INSTALL", "-l", path, "r_bridge/brd"]
    subprocess.run(command, cwd=REPOSITORY, check=True, capture_output=True)
    return path


@pytest.fixture
def run_r(rscript, library, tmp_path, monkeypatch):
    monkeypatch.setenv("R_LIBS", str(library), prepend=":")
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=":")
    return lambda code, required_packages=(): rscript(
        f"setwd(args[1]); library(brd)\n{code}", tmp_path, required_packages=required_packages
    )


def assert_csv_matches(path, adata):
    expected = sc.get.brd_df(adata)
    actual = pd.read_csv(path, dtype=expected.dtypes.to_dict(), keep_default_na=False, na_values=[""])
    pd.testing.assert_frame_equal(actual, expected, rtol=1e-6, atol=1e-9)


def test_manual_runs_on_airway_and_gives_the_python_table(run_r, data_dir, tmp_path):
    adata = ad.read_h5ad(data_dir / "airway.h5ad")
    adata.to_df().T.to_csv(tmp_path / "counts.csv")
    adata.obs.to_csv(tmp_path / "samples.csv")
    (tmp_path / "data").mkdir()
    shutil.copy(data_dir / "h.all.v7.4.symbols.gmt", tmp_path / "data" / "h.all.v2025.1.Hs.symbols.gmt")
    load_airway = """airway <- SummarizedExperiment(as.matrix(read.csv("counts.csv", row.names = 1)),
        colData = read.csv("samples.csv", row.names = 1, stringsAsFactors = TRUE))"""
    code = "".join(re.findall(r"```r\n(.*?)```", (REPOSITORY / "docs" / "r.md").read_text(), re.DOTALL))
    export = 'write.csv(brd_table(dds), "table.csv", row.names = FALSE, na = "")'
    run_r(
        code.replace('data(airway, package = "airway")', load_airway) + export,
        required_packages=["DESeq2", "limma", "org.Hs.eg.db"],
    )
    sc.tl.brd_rank(adata, "dex", reference="untrt", covariates="cell")
    assert_csv_matches(tmp_path / "table.csv", adata)
    assert (tmp_path / "volcano.png").read_bytes().startswith(b"\x89PNG")
    page = (tmp_path / "airway_report" / "report.html").read_text()
    assert "ZBTB16" in page
    assert "ADIPOGENESIS" in page.upper()


def test_labels_and_paths_stay_text(run_r, tmp_path, monkeypatch):
    temporary_directory = tmp_path / "it's_$HOME"
    temporary_directory.mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary_directory))
    monkeypatch.setenv("LC_ALL", "C")
    code = r"""labels <- c("it's \"a\" `b`", "$(touch created) \u03b1; --help")
    column <- "--out $(touch created)"
    samples <- setNames(data.frame(factor(samples$condition, labels = labels)), column)
    rownames(counts)[1:2] <- labels
    fit <- brd_rank(counts, column, groups = labels[2], reference = labels[1],
                    samples = samples, inference = "map")
    stopifnot(identical(unique(brd_table(fit)$group), labels[2]), labels %in% brd_genes(fit, labels[2]))"""
    run_r(Path(__file__).with_name("simulated.R").read_text() + code)
    assert not (tmp_path / "created").exists()


def test_missing_or_failing_command(run_r):
    output = run_r("""samples <- data.frame(group = c("a", "b"))
    for (command in c("brd-not-installed", "false")) {
        options(brd.command = command)
        writeLines(tryCatch(brd_rank(diag(2), "group", samples = samples), brd_error = conditionMessage))
    }""")
    assert re.search(r"was not found.*pip install.*options\(brd.command", output)
    assert "exited with status 1" in output
