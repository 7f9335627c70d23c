"""Every supported class, through `from_r` and through the R package's functions."""

import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from typer.testing import CliRunner

import brd_anndata as brd
import r_bridge
from brd_anndata._r.convert import to_python
from brd_anndata.cli import app

# For each class: the required R package, the constructor, and the expression for its gene table.
CLASSES = {
    "ExpressionSet": (
        "Biobase",
        "Biobase::ExpressionSet(log2(counts), Biobase::AnnotatedDataFrame(samples), annotation = 'chip')",
        "Biobase::fData(fit)",
    ),
    "SummarizedExperiment": (
        "SummarizedExperiment",
        "SummarizedExperiment::SummarizedExperiment(counts, colData = samples, metadata = list(note = sum))",
        "SummarizedExperiment::rowData(fit)",
    ),
    "SingleCellExperiment": (
        "SingleCellExperiment",
        """SingleCellExperiment::SingleCellExperiment(list(counts = Matrix::Matrix(counts, sparse = TRUE)),
            colData = samples, reducedDims = list(PCA = matrix(0, 12, 2)))""",
        "SummarizedExperiment::rowData(fit)",
    ),
    "DESeqDataSet": (
        "DESeq2",
        "DESeq2::estimateSizeFactors(DESeq2::DESeqDataSetFromMatrix(counts, samples, ~condition))",
        "SummarizedExperiment::rowData(fit)",
    ),
    "DGEList": ("edgeR", "edgeR::calcNormFactors(edgeR::DGEList(counts, samples = samples))", "fit$genes"),
    "EList": ("edgeR", "limma::voom(edgeR::DGEList(counts, samples = samples))", "fit$genes"),
    "Seurat": (
        "SeuratObject",
        "SeuratObject::CreateSeuratObject(counts, meta.data = samples)",
        "fit[['RNA']][[]]",
    ),
    "list": ("base", "list(values = counts, coldata = samples[12:1, ])", "fit$genes"),
}


@pytest.mark.filterwarnings("ignore:The weights of the EList")
@pytest.mark.parametrize("class_name", CLASSES)
def test_r_and_python_give_the_same_result(require_r, evaluate_r, class_name):
    package, constructor, gene_table = CLASSES[class_name]
    require_r(package)
    adata = r_bridge.from_r(evaluate_r(f"x <- {constructor}"))
    assert list(adata.obs["condition"]) == ["control"] * 6 + ["treated"] * 6
    sc.tl.brd_rank(adata, "condition", covariates="strain", inference="map")
    expected = sc.get.brd_df(adata)
    assert set(expected["names"][:5]) == {"g1", "g2", "g3", "g4", "g5"}

    evaluate_r(f"""fit <- brd_rank(x, "condition", covariates = "strain", inference = "map")
    ignored <- c("var", "assays")
    before <- unpack_all(x, NULL, NULL); after <- unpack_all(fit, NULL, NULL)
    stopifnot(
        identical(class(fit), class(x)), methods::validObject(fit), identical(before$assays, after$assays),
        identical(before[!names(before) %in% ignored], after[!names(after) %in% ignored]),
        identical(get_metadata(fit)[names(get_metadata(x))], get_metadata(x)) || length(get_metadata(x)) == 0,
        identical(rownames({gene_table}), rownames(counts))
    )""")
    pd.testing.assert_frame_equal(to_python(evaluate_r("brd_table(fit)")), expected, check_dtype=False)
    assert list(evaluate_r("brd_genes(fit)")) == sc.get.brd_genes(adata)
    np.testing.assert_array_equal(evaluate_r(f"{gene_table}$brd_effect"), adata.var["brd_effect"])


def test_deseq2_accepts_the_returned_object(require_r, evaluate_r):
    require_r("DESeq2")
    evaluate_r("""x <- DESeq2::DESeqDataSetFromMatrix(counts, samples, ~condition)
    test <- function(x) DESeq2::results(DESeq2::DESeq(x, fitType = "mean", quiet = TRUE))$pvalue
    stopifnot(identical(test(brd_rank(x, "condition", inference = "map")), test(x)))""")


def test_seurat_assays_and_layers(require_r, evaluate_r):
    require_r("SeuratObject")
    seurat = evaluate_r("""x <- SeuratObject::CreateSeuratObject(counts, meta.data = samples)
    x <- SeuratObject::SetAssayData(x, "data", log1p(counts))
    x[["ADT"]] <- SeuratObject::CreateAssayObject(counts[1:50, ])
    x[["umap"]] <- SeuratObject::CreateDimReducObject(`colnames<-`(t(counts[1:2, ]), c("U_1", "U_2")),
        key = "U_", assay = "RNA")
    SeuratObject::Idents(x) <- "condition"
    x""")
    counts = to_python(evaluate_r("counts")).T
    adata = r_bridge.from_r(seurat)
    np.testing.assert_allclose(sc.get.obs_df(adata, list(adata.var_names)), np.log1p(counts))
    np.testing.assert_array_equal(adata.layers["counts"].toarray(), counts)
    np.testing.assert_array_equal(adata.obsm["X_umap"], counts[:, :2])
    np.testing.assert_array_equal(r_bridge.from_r(seurat, assay="counts").X.toarray(), counts)
    assert r_bridge.from_r(seurat, assay="ADT").shape == (12, 50)
    evaluate_r("""fit <- brd_rank(x, "ident", assay = "ADT", inference = "map")
    stopifnot(nrow(brd_table(fit, "control")) == 50)
    stopifnot(ncol(fit[["RNA"]][[]]) == 0, ncol(fit[["ADT"]][[]]) > 0)""")


@pytest.mark.filterwarnings("ignore:.*no sample 'extra'")
@pytest.mark.parametrize(
    "table",
    [
        "samples[12:1, ]",
        "data.frame(samples, age = 52:41, row.names = NULL)",
        "data.frame(run = 1:12, name = rownames(samples)[12:1], condition = samples$condition[12:1])",
        "data.frame(name = paste0('S', 12:1), condition = samples$condition[12:1])",
        "rbind(extra = samples[12, ], samples)",
    ],
)
@pytest.mark.parametrize(
    "matrix", ["counts", "Matrix::Matrix(counts, sparse = TRUE)", "as.data.frame(counts)"]
)
def test_samples_are_aligned_with_a_matrix(evaluate_r, matrix, table):
    adata = r_bridge.from_r(evaluate_r(matrix), samples=evaluate_r(table))
    assert list(adata.obs["condition"]) == ["control"] * 6 + ["treated"] * 6
    reordered = r_bridge.from_r(evaluate_r(matrix), samples=adata.obs[::-1])
    pd.testing.assert_frame_equal(reordered.obs, adata.obs)


@pytest.mark.parametrize(
    ("matrix", "table", "message"),
    [
        ("counts", "samples[-3, ]", "no row for 's3'"),
        ("counts", "data.frame(name = paste0('t', 12:1))", "no row for 's1'"),
        ("unname(t(counts))", "samples", "labels 12 samples, but the data have 200"),
        ("counts", "1:12", "must be a data frame"),
    ],
)
def test_unmatched_samples(evaluate_r, matrix, table, message):
    with pytest.raises(ValueError, match=message):
        r_bridge.from_r(evaluate_r(matrix), samples=evaluate_r(table))


def test_command_line_reads_rds(require_r, evaluate_r, tmp_path):
    require_r("edgeR")
    r_bridge.write_rds(evaluate_r(CLASSES["DGEList"][1]), tmp_path / "x.rds")
    arguments = ["rank", str(tmp_path / "x.rds"), "--groupby", "condition", "--inference", "map"]
    result = CliRunner().invoke(app, [*arguments, "--out", str(tmp_path / "output")])
    assert result.exit_code == 0, result.output
    expected = r_bridge.read_rds(tmp_path / "x.rds")
    sc.tl.brd_rank(expected, "condition", inference="map")
    actual = brd.io.read(tmp_path / "output" / "result.h5ad")
    pd.testing.assert_frame_equal(sc.get.brd_df(actual), sc.get.brd_df(expected))
