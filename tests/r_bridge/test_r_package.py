"""The installed R package in plain Rscript, with the real `brd` command."""

import re
import subprocess
import sysconfig
from pathlib import Path

import anndata as ad
import numpy as np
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


def test_manual_runs_and_gives_the_python_table_for_all(run_r, tmp_path):
    blocks = re.findall(r"```r\n(.*?)```", (REPOSITORY / "docs" / "r.md").read_text(), re.DOTALL)
    export = """write.csv(brd_table(study), "table.csv", row.names = FALSE, na = "")
    write.csv(pData(study), "obs.csv")
    writeBin(c(exprs(study)), "values"); writeLines(rownames(study), "genes")"""
    run_r("\n".join(["set.seed(1)", *blocks, export]), required_packages=["ALL", "DESeq2"])
    obs = pd.read_csv(tmp_path / "obs.csv", index_col=0, dtype=str)
    var = pd.DataFrame(index=(tmp_path / "genes").read_text().split())
    adata = ad.AnnData(np.fromfile(tmp_path / "values").reshape(len(obs), -1), obs=obs, var=var)
    sc.tl.brd_rank(adata, "mol.biol", groups="BCR/ABL", reference="NEG")
    assert_csv_matches(tmp_path / "table.csv", adata)


def test_airway_gives_the_python_table_under_the_same_size_factors(run_r, data_dir, tmp_path):
    adata = ad.read_h5ad(data_dir / "airway.h5ad")
    adata.to_df().T.to_csv(tmp_path / "counts.csv")
    adata.obs[["dex", "cell"]].to_csv(tmp_path / "samples.csv")
    code = """counts <- as.matrix(read.csv("counts.csv", row.names = 1))
    samples <- read.csv("samples.csv", row.names = 1, stringsAsFactors = TRUE)
    dds <- DESeq2::estimateSizeFactors(DESeq2::DESeqDataSetFromMatrix(counts, samples, ~ cell + dex))
    dge <- edgeR::calcNormFactors(edgeR::DGEList(counts, samples = samples))
    write.csv(data.frame(dds = dds$sizeFactor, dge = edgeR::effectiveLibSizes(dge)), "factors.csv")
    for (name in c("dds", "dge")) {
        fit <- brd_rank(get(name), "dex", reference = "untrt", covariates = "cell", inference = "map")
        write.csv(brd_table(fit), paste0(name, ".csv"), row.names = FALSE, na = "")
    }"""
    run_r(code, required_packages=["DESeq2", "edgeR"])
    for name, factors in pd.read_csv(tmp_path / "factors.csv", index_col=0).items():
        adata.obs[name] = factors.to_numpy()
        sc.tl.brd_rank(adata, "dex", reference="untrt", covariates="cell", size_factors=name, inference="map")
        assert_csv_matches(tmp_path / f"{name}.csv", adata)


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
