"""Complete data sets are exported to R, where a separate process checks the saved file."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from scipy import io, sparse

import r_bridge

SPECIAL_STRINGS = ["a'b", 'c"d', "`e`", "f/g\\h", "αβ é 細胞", '"); stop("run', "NA", " x "]


def test_all_study_round_trips_with_results(require_r, rscript, tmp_path):
    require_r("ALL")
    load = """suppressMessages(library(Biobase)); data(ALL, package = "ALL")
    ALL <- ALL[, startsWith(as.character(ALL$BT), "B")]
    """
    rscript(load + "saveRDS(ALL, args[1], compress = FALSE)", tmp_path / "in.rds")
    adata = r_bridge.read_rds(tmp_path / "in.rds")
    sc.tl.brd_rank(adata, "mol.biol", groups=["BCR/ABL"], reference="NEG")
    table = sc.get.brd_df(adata)
    abl1_probes = {"1636_g_at", "39730_at", "1635_at"}
    assert set(table.nsmallest(3, "pval")["names"]) == abl1_probes <= set(sc.get.brd_genes(adata))
    table.to_csv(tmp_path / "table.csv", index=False)
    r_bridge.write_rds(adata, tmp_path / "out.rds", kind="eset")
    check = """restored <- readRDS(args[1]); table <- read.csv(args[2])
    table[c("relevant", "listed")] <- table[c("relevant", "listed")] == "True"
    ALL$mol.biol <- droplevels(ALL$mol.biol) # as brd_rank does, for scanpy's dot plot
    exported <- notes(restored)$brd[["BCR/ABL"]]
    exported[1:2] <- lapply(exported[1:2], as.character)
    stopifnot(
        validObject(restored), identical(exprs(restored), exprs(ALL)), annotation(restored) == "hgu95av2",
        anyNA(ALL$sex), anyNA(ALL$age), anyNA(ALL$ccr), identical(pData(restored), pData(ALL)),
        all.equal(exported, table), all.equal(fData(restored)[table$names, "brd_rank_mean"], table$rank_mean),
        identical(fData(restored)[table$names, "brd_relevant"], table$relevant)
    )
    cat(dim(restored))"""
    assert rscript(load + check, tmp_path / "out.rds", tmp_path / "table.csv") == "12625 95"


def test_pbmc_stays_sparse_and_arbitrary_uns_is_ignored(require_r, rscript, pbmc, tmp_path):
    require_r("SingleCellExperiment")
    pbmc.layers["logcounts"] = pbmc.raw.X.copy()
    pbmc.obs.loc[pbmc.obs_names[1], ["phase", "percent_mito"]] = np.nan
    pbmc.uns["odd"] = {"function": len, "none": None, 3: [{}, object()]}
    sc.tl.brd_rank(pbmc, "bulk_labels")
    r_bridge.write_rds(pbmc, tmp_path / "a.rds")

    io.mmwrite(tmp_path / "raw.mtx", pbmc.raw.X.T.astype(float))
    pbmc.X.astype(float).tofile(tmp_path / "X")
    pbmc.obs.to_csv(tmp_path / "obs.csv")
    sc.get.brd_df(pbmc).to_csv(tmp_path / "table.csv")
    check = """suppressMessages(library(SingleCellExperiment)); setwd(args[1])
    sce <- readRDS("a.rds"); raw <- Matrix::readMM("raw.mtx"); table <- read.csv("table.csv")
    obs <- read.csv("obs.csv", row.names = 1, na.strings = "")
    exported <- do.call(rbind, metadata(sce)$brd)
    stopifnot(
        validObject(sce), identical(colnames(sce), rownames(obs)),
        identical(c(assay(sce)), readBin("X", "double", 1e6)),
        is(logcounts(sce), "dgCMatrix"), max(abs(logcounts(sce) - raw)) == 0,
        is(assay(altExp(sce, "raw")), "dgCMatrix"), c("PCA", "UMAP") %in% reducedDimNames(sce),
        identical(as.character(sce$phase), obs$phase), is.na(sce$phase[2]),
        all.equal(sce$percent_mito, obs$percent_mito, tolerance = 1e-6), !is.nan(sce$percent_mito[2]),
        names(metadata(sce)$brd) == unique(table$group), all.equal(exported$effect, table$effect),
        exported$names == table$names, !anyNA(rowData(sce)$brd_rank_mean)
    )
    writeLines(levels(sce$bulk_labels))"""
    assert rscript(check, tmp_path).splitlines() == list(pbmc.obs["bulk_labels"].cat.categories)

    restored = r_bridge.read_rds(tmp_path / "a.rds")
    np.testing.assert_array_equal(restored.X, pbmc.X)
    np.testing.assert_array_equal(restored.obsm["X_umap"], pbmc.obsm["X_umap"])
    for actual, expected in [
        (restored.raw.X, pbmc.raw.X),
        (restored.obsp["distances"], pbmc.obsp["distances"]),
    ]:
        assert sparse.issparse(actual)
        assert not (actual != expected).nnz
    pd.testing.assert_frame_equal(restored.obs, pbmc.obs, check_dtype=False, check_names=False)
    assert restored.var.to_dict() == pbmc.var.to_dict()


@pytest.mark.parametrize("kind", ["sce", "eset"])
def test_special_characters_are_preserved(require_r, rscript, tmp_path, kind):
    require_r("SingleCellExperiment")
    obs = pd.DataFrame(
        {SPECIAL_STRINGS[0]: pd.Categorical(SPECIAL_STRINGS * 4, SPECIAL_STRINGS)},
        index=[f"{text}{i}" for i in range(4) for text in SPECIAL_STRINGS],
    )
    values = np.random.default_rng(0).normal(size=(32, 8))
    adata = ad.AnnData(values, obs=obs, var=pd.DataFrame(index=SPECIAL_STRINGS))
    sc.tl.brd_rank(adata, SPECIAL_STRINGS[0], inference="map")
    r_bridge.write_rds(adata, tmp_path / "it's `é`.rds", kind=kind)
    check = """x <- readRDS(Sys.glob(file.path(args[1], "*.rds")))
    if (args[2] == "sce") {
        library(SingleCellExperiment); obs <- colData(x); tables <- metadata(x)$brd
    } else {
        library(Biobase); obs <- pData(x); tables <- notes(x)$brd
    }
    text <- c(rownames(x), levels(obs[[1]]), names(tables), names(obs))
    for (item in text) cat(utf8ToInt(item), "\\n")"""
    lines = rscript(check, tmp_path, kind).splitlines()
    assert ["".join(chr(int(code)) for code in line.split()) for line in lines] == [
        *SPECIAL_STRINGS * 3,
        SPECIAL_STRINGS[0],
    ]
