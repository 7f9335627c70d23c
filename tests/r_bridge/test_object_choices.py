"""An R object's own normalisation, design and counts, through `from_r` and through the R package."""

import anndata as ad
import numpy as np
import pytest
import scanpy as sc

import r_bridge
from brd_anndata._r.convert import to_python

DDS = "x <- DESeq2::DESeqDataSetFromMatrix(counts, samples, ~1); "
DGE = "x <- edgeR::DGEList(counts, samples = samples); "


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (DDS + "x", None),
        (DDS + "DESeq2::`sizeFactors<-`(x, value = factors)", "factors"),
        (DDS + "DESeq2::`normalizationFactors<-`(x, value = outer(1:200, factors))", "factors"),
        (DDS + "x$sizeFactor <- factors; SummarizedExperiment::assay(x, 'exprs') <- counts / 2; x", None),
        (DGE + "x", None),
        (DGE + "x[-200, ]", None),
        (DGE + "x$samples$lib.size <- 1e5 * factors; x", "factors"),
        (DGE + "x$samples$norm.factors <- factors; x", "factors * colSums(counts)"),
        (DGE + "x$offset <- log(outer(1:200, factors)); x", "factors"),
        (DGE + "x$offset <- log(factors); x", "factors"),
    ],
)
def test_size_factors(require_r, evaluate_r, code, expected):
    require_r("DESeq2", "edgeR")
    adata = r_bridge.from_r(evaluate_r(code))
    assert "brd_gene_offsets" not in adata.uns
    if expected is None:
        assert "brd_size_factors" not in adata.uns
    else:
        ratios = adata.obs[adata.uns["brd_size_factors"]] / np.array(evaluate_r(expected))
        np.testing.assert_allclose(ratios, ratios.iloc[0])


@pytest.mark.parametrize(
    "code",
    [
        DDS + "DESeq2::`sizeFactors<-`(x, value = sizes)",
        DGE + "x$samples$lib.size <- 1e5 * sizes; x",
        """x <- SingleCellExperiment::SingleCellExperiment(list(counts = counts), colData = samples)
        x$sizeFactor <- sizes
        SummarizedExperiment::assay(x, "logcounts") <- log2(sweep(counts, 2, sizes, "/") + 1); x""",
    ],
    ids=["DESeqDataSet", "DGEList", "logcounts"],
)
def test_chosen_size_factors_are_used(require_r, evaluate_r, code):
    require_r("DESeq2", "edgeR", "SingleCellExperiment")
    table = to_python(
        evaluate_r(f"""sizes <- DESeq2::estimateSizeFactorsForMatrix(counts) * rep(1:2, each = 6)
        brd_table(brd_rank({{ {code} }}, "condition"))""")
    )
    assert table["estimate"].median() == pytest.approx(-1, abs=0.05)


def test_size_factors_are_not_applied_to_normalised_values_again(require_r, evaluate_r):
    require_r("DESeq2")
    evaluate_r(f"""{DDS}
    estimate <- function(x, ...) median(brd_table(brd_rank(x, "condition", ...))$estimate)
    x$sizeFactor <- DESeq2::estimateSizeFactorsForMatrix(counts) * rep(1:2, each = 6)
    stopifnot(abs(estimate(DESeq2::normTransform(x)) + 1) < 0.05)""")


# The treated samples express g1 as an isoform of 8 times the length. g200 has no length, as in RSEM.
TXIMPORT = """lengths <- matrix(1000, 200, 12, dimnames = dimnames(counts)); lengths[1, 7:12] <- 8000
txi <- list(abundance = counts / lengths, counts = counts + runif(2400, 0, 0.4), length = lengths,
            countsFromAbundance = "no")
dds <- DESeq2::DESeqDataSetFromTximport(txi, samples, ~condition); txi$length[200, 1] <- 0
"""


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("txi", 0),
        ("dds", 0),
        ("DESeq2::estimateSizeFactors(dds)", 0),
        ("SummarizedExperiment::SummarizedExperiment(txi[1:3], metadata = txi[4])", 0),
        (DGE + "x$offset <- log(sweep(lengths, 2, colSums(counts[-(1:5), ]), '*')); x", 0),
        ("replace(txi, 'countsFromAbundance', 'lengthScaledTPM')", 3),
    ],
)
def test_gene_offsets_explain_a_change_of_isoform(require_r, evaluate_r, code, expected):
    require_r("DESeq2", "edgeR")
    table = evaluate_r(f'{TXIMPORT} brd_table(brd_rank({{ {code} }}, "condition", samples = samples))')
    estimates = to_python(table).set_index("names")["estimate"]
    np.testing.assert_allclose(estimates[["g1", "g2", "g200"]], [expected, 3, 0], atol=0.4)


def import_with_design(evaluate_r, formula):
    return r_bridge.from_r(
        evaluate_r(f"""samples$time <- factor(samples$minute)
        samples$age <- c(3, 9, 4, 7, 1, 8, 2, 6, 5, 11, 4, 10) + 0.5
        local({{ ns <- splines::ns; DESeq2::DESeqDataSetFromMatrix(counts, samples, {formula}) }})""")
    )


@pytest.mark.parametrize(
    ("formula", "options", "equivalent"),
    [
        ("~ strain + condition", {}, {"covariates": ["strain"]}),
        ("~ 0 + condition + strain + age", {}, {"covariates": ["strain", "age"]}),
        ("~ strain + condition", {"covariates": "time"}, {"covariates": ["time"]}),
        ("~ strain * condition", {"covariates": []}, {"covariates": []}),
        ("~ strain * condition + age", {"within": "strain"}, {"within": "strain", "covariates": ["age"]}),
        ("~ strain", {}, {"covariates": []}),
        (
            "~ strain * time + condition",
            {},
            {"groupby": None, "design": "~ strain * time + condition", "contrasts": "condition"},
        ),
        ("~ ns(age, 2) + condition", {}, {"groupby": None, "design": "~ ns(age, 2) + condition"}),
    ],
)
def test_design_supplies_the_covariates(require_r, evaluate_r, tmp_path, formula, options, equivalent):
    require_r("DESeq2")
    import_with_design(evaluate_r, formula).write_h5ad(tmp_path / "x.h5ad")
    adata = ad.read_h5ad(tmp_path / "x.h5ad")
    sc.tl.brd_rank(adata, "condition", **options)
    del adata.uns["brd_design"]
    sc.tl.brd_rank(adata, **{"groupby": "condition"} | equivalent, key_added="expected")
    actual, expected = (sc.get.brd_df(adata, key=key).sort_values("names") for key in ("brd", "expected"))
    np.testing.assert_allclose(
        actual[["estimate", "se", "df"]], expected[["estimate", "se", "df"]], atol=1e-4
    )


def test_interaction_requires_a_contrast(require_r, evaluate_r):
    require_r("DESeq2")
    adata = import_with_design(evaluate_r, "~ strain * condition")
    with pytest.raises(ValueError, match=r"depends on 'strain'\. Pass contrasts"):
        sc.tl.brd_rank(adata, "condition")
    sc.tl.brd_rank(adata, contrasts="strain:condition")
    assert adata.uns["brd"]["params"]["design"] == "~ strain * condition"


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("limma::voom(counts)", "weights of the EList are not used"),
        ("DESeq2::DESeqDataSetFromMatrix(counts, samples, model.matrix(~strain, samples))", "not a formula"),
    ],
)
def test_unused_choices_warn(require_r, evaluate_r, code, message):
    require_r("DESeq2", "limma")
    with pytest.warns(UserWarning, match=message):
        r_bridge.from_r(evaluate_r(code))


@pytest.mark.parametrize(
    "assay",
    [
        "SeuratObject::CreateAssayObject(data = log1p(corrected))",
        "{ sct <- SeuratObject::CreateAssayObject(corrected); sct@misc$vst.out <- list(1); sct }",
    ],
    ids=["integrated", "SCTransform"],
)
def test_corrected_seurat_assay_is_replaced_by_its_counts(require_r, evaluate_r, assay):
    require_r("SeuratObject")
    seurat = evaluate_r(f"""x <- SeuratObject::CreateSeuratObject(counts, meta.data = samples)
    corrected <- counts[1:150, ]; corrected[1:5, 7:12] <- corrected[1:5, 7:12] %/% 8L
    x[["corrected"]] <- {assay}; SeuratObject::DefaultAssay(x) <- "corrected"
    estimate <- function(...) with(brd_table(brd_rank(x, "condition", ...)), estimate[names == "g1"])
    stopifnot(suppressWarnings(estimate()) > 2.5, abs(estimate(assay = "corrected")) < 0.5,
              nrow(brd_table(brd_rank(x, "condition", transform = "none"))) == 150,
              grepl("covariates", tryCatch(estimate(), brd_warning = conditionMessage)))
    x""")
    with pytest.warns(UserWarning, match='counts of the assay "RNA"'):
        assert r_bridge.from_r(seurat).n_vars == 200
    assert r_bridge.from_r(seurat, assay="corrected").n_vars == 150


def test_corrected_default_assay_is_replaced_unless_it_is_named(require_r, evaluate_r):
    require_r("SingleCellExperiment", "limma")
    sce = evaluate_r("""corrected <- limma::removeBatchEffect(log2(counts), samples$condition)
    x <- SingleCellExperiment::SingleCellExperiment(list(counts = counts, logcounts = corrected),
                                                    colData = samples)
    estimate <- function(...) with(brd_table(brd_rank(x, "condition", ...)), estimate[names == "g1"])
    stopifnot(suppressWarnings(estimate()) > 2.5, abs(estimate(assay = "logcounts")) < 0.5)
    x""")
    adata = r_bridge.from_r(sce, assay="logcounts")
    sc.tl.brd_rank(adata, "condition")
    assert abs(sc.get.brd_df(adata).set_index("names").loc["g1", "estimate"]) < 0.5


def test_seurat_assay_with_other_features_is_not_replaced(require_r, evaluate_r):
    require_r("SeuratObject")
    seurat = evaluate_r("""x <- SeuratObject::CreateSeuratObject(counts)
    x[["scores"]] <- SeuratObject::CreateAssayObject(data = `rownames<-`(log(counts[1:9, ]), letters[1:9]))
    SeuratObject::`DefaultAssay<-`(x, value = "scores")""")
    assert r_bridge.from_r(seurat).n_vars == 9


def test_genes_that_a_seurat_layer_lacks_are_missing(require_r, evaluate_r):
    require_r("Matrix")
    joined = evaluate_r("""sparse <- Matrix::Matrix(counts[-200, 1:6], sparse = TRUE)
    join_layers(list(counts[200:3, 12:7], sparse), rownames(counts), colnames(counts))""")
    expected = to_python(evaluate_r("counts")).astype(float)
    expected[:2, 6:] = expected[199, :6] = np.nan
    np.testing.assert_array_equal(to_python(joined).toarray(), expected)
