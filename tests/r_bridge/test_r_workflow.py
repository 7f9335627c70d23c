"""Plots, pathways, reports and other packages' fits in the R package."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import scanpy as sc

import brd_anndata as brd
import r_bridge
from brd_anndata._r.convert import to_python
from brd_anndata._validation import Parameter, ParameterError
from brd_anndata.cli._r_messages import format_condition

GENE_SETS = {"changed": [f"G{i}" for i in range(1, 13)], "single": ["G50"]} | {
    f"set{start}": [f"G{i}" for i in range(start, start + 15)] for start in range(20, 180, 15)
}
STUDY = """
x <- list(counts = counts, samples = samples, genes = data.frame(symbol = toupper(rownames(counts))))
starts <- seq(20, 170, 15)
sets <- c(list(changed = paste0("G", 1:12), single = "G50"),
          stats::setNames(lapply(starts, function(start) paste0("G", start + 0:14)), paste0("set", starts)))
"""


def assert_table_equal(r_table, expected):
    pd.testing.assert_frame_equal(
        to_python(r_table), expected.reset_index(drop=True), check_dtype=False, check_categorical=False
    )


def test_pathways_and_sharing_match_python(evaluate_r, tmp_path):
    adata = r_bridge.from_r(evaluate_r(f"{STUDY} x"))
    sc.tl.brd_rank(adata, "condition", within="strain")
    sc.tl.brd_enrich(adata, GENE_SETS, gene_symbols="symbol")
    sc.tl.brd_gene_sets(adata, GENE_SETS, gene_symbols="symbol")
    evaluate_r("""x <- brd_rank(x, "condition", within = "strain")
    x <- brd_gene_sets(brd_enrich(x, sets, gene_symbols = "symbol"), sets, gene_symbols = "symbol")""")
    for call, expected in {
        'brd_table(x, what = "enrichment")': sc.get.brd_enrichment(adata),
        'brd_table(x, what = "gene_sets")': sc.get.brd_gene_sets(adata),
        'brd_table(x, "wild: treated", what = "gene_sets")': sc.get.brd_gene_sets(adata, "wild: treated"),
        'brd_table(x, gene_symbols = "symbol")': sc.get.brd_df(adata, gene_symbols="symbol"),
        "brd_sharing(x)": sc.get.brd_sharing(adata).reset_index(),
    }.items():
        assert len(expected)
        assert_table_equal(evaluate_r(call), expected)

    brd.io.write_gmt(GENE_SETS, tmp_path / "sets.gmt")
    evaluate_r("""function(path) {
        frame <- data.frame(term = rep(names(sets), lengths(sets)), gene = unlist(sets))
        get_t <- function(sets) {
            brd_table(brd_gene_sets(x, sets, gene_symbols = "symbol"), what = "gene_sets")$t
        }
        stopifnot(all.equal(get_t(frame), x$brd_gene_sets$t),
                  all.equal(get_t(list(a = path)), x$brd_gene_sets$t),
                  nrow(brd_table(x, what = "samples")) == 12, nrow(brd_table(x, what = "diagnostics")) == 2,
                  is.null(brd_rank(x, "condition")[["brd_gene_sets"]]))
    }""")(str(tmp_path / "sets.gmt"))


def test_later_calls_use_the_fitted_matrix_and_samples(require_r, evaluate_r, tmp_path):
    require_r("SummarizedExperiment")
    evaluate_r("""function(directory) {
        x <- SummarizedExperiment::SummarizedExperiment(list(counts = counts * 0L + 1L, other = counts))
        x <- brd_rank(x, "condition", assay = "other", samples = samples[12:1, ], key_added = "mine")
        x <- brd_gene_sets(x, list(up = paste0("g", 1:10), other = paste0("g", 11:30)), key = "mine")
        stopifnot(with(brd_table(x, what = "gene_sets", key = "mine"), t[term == "up"]) > 3)
        brd_plot(x, "expression", file = file.path(directory, "expression.svg"), key = "mine")
        path <- brd_report(x, file.path(directory, "report"), title = "My title", key = "mine")
        stopifnot(any(grepl("My title", readLines(path, warn = FALSE))))
        message <- tryCatch(brd_report(x, dirname(path), key = "mine"), brd_error = conditionMessage)
        stopifnot(grepl("overwrite = TRUE", message))
    }""")(str(tmp_path))
    assert "g1" in (tmp_path / "expression.svg").read_text()


def test_plot_is_the_same_in_a_file_and_on_a_device(evaluate_r, tmp_path):
    evaluate_r(f'{STUDY} x <- brd_rank(x, "condition", within = "strain")')
    evaluate_r('function(path) brd_plot(x, "scatter", names(x$brd), file = path)')(str(tmp_path / "a.png"))
    expected = plt.imread(tmp_path / "a.png")[..., :3]
    evaluate_r("""function(path, height, width) {
        grDevices::png(path, width, height, type = "cairo"); on.exit(grDevices::dev.off())
        brd_plot(x, "scatter", names(x$brd))
    }""")(str(tmp_path / "b.png"), *expected.shape[:2])
    np.testing.assert_allclose(plt.imread(tmp_path / "b.png")[..., :3], expected, atol=0.01)
    for call, message in {
        'brd_plot(x, "vulcano")': 'kind = "vulcano" is unknown',
        'brd_plot(x, file = "plot")': "extension",
        'brd_plot(x, "enrichment")': "Run brd_enrich first",
        'brd_plot(x, "scatter")': "two contrasts",
    }.items():
        assert message in evaluate_r(f"tryCatch({call}, brd_error = conditionMessage)")[0]


DESEQ = """dds <- DESeq2::DESeqDataSetFromMatrix(counts, samples, ~ strain + condition)
dds <- DESeq2::DESeq(dds, fitType = "mean", quiet = TRUE); x <- DESeq2::results(dds); """
LIMMA = """design <- stats::model.matrix(~ strain + condition, samples)
x <- limma::eBayes(limma::lmFit(limma::voom(counts), design)); """


@pytest.mark.parametrize(
    ("code", "options", "p_values", "name"),
    [
        (DESEQ, "", "x$pvalue", "condition treated vs control"),
        (DESEQ + "x$pvalue[7] <- NA; x <- as.data.frame(x)", ', name = "mine"', "x$pvalue", "mine"),
        (LIMMA, "", "x$p.value[, 3]", "conditiontreated"),
        (LIMMA, ', coef = "strainwild"', "x$p.value[, 2]", "strainwild"),
        (
            "x <- data.frame(gene = rownames(counts), estimate = c(9:13, rnorm(195)), std.error = 2, df = 7)",
            "",
            "2 * stats::pt(-abs(x$estimate / 2), 7)",
            "contrast",
        ),
    ],
    ids=["DESeqResults", "DESeq2's table", "MArrayLM", "coef", "data frame"],
)
def test_finished_fit_keeps_its_p_values(require_r, evaluate_r, code, options, p_values, name):
    require_r("DESeq2", "limma")
    table = to_python(
        evaluate_r(f"""{code}
        fit <- brd_rank(x{options})
        stopifnot(identical(class(fit), class(x)), methods::validObject(fit),
                  identical(rownames(fit), rownames(x)),
                  identical(brd_genes(fit, direction = "both"), brd_genes(fit)))
        brd_table(fit)""")
    ).set_index("names")
    assert set(table["group"]) == {name}
    expected = to_python(evaluate_r(f"unname({p_values})"))
    actual = table["pval"].where(table["estimate"].notna())[[f"g{i}" for i in range(1, 201)]]
    np.testing.assert_allclose(actual, expected, rtol=2e-3, atol=1e-30)


def test_invalid_finished_fits(require_r, evaluate_r):
    require_r("DESeq2", "limma")
    evaluate_r(DESEQ + LIMMA)
    for call, message in {
        'brd_rank(suppressMessages(DESeq2::lfcShrink(dds, coef = 3, type = "normal")))': "are shrunk",
        "brd_rank(limma::lmFit(log(counts)))": "eBayes",
        "brd_rank(x, coef = 4)": "conditiontreated",
        'brd_rank(x, "condition")': "finished fit",
        'brd_gene_sets(brd_rank(x), list(a = paste0("g", 1:20)))': "brd_enrich",
    }.items():
        assert message in evaluate_r(f"tryCatch({call}, brd_error = conditionMessage)")[0]


def test_objects_of_version_0_2_open(evaluate_r, tmp_path):
    """The file contains fits of simulated.R's first 60 genes, as a matrix and as a list."""
    evaluate_r("""function(path, directory) for (x in readRDS(path)) {
        stored <- get_metadata(x)
        table <- stored$brd$treated
        stopifnot(identical(brd_table(x)[names(table)], table),
                  identical(brd_genes(x), stored$brd_state$genes$treated),
                  identical(brd_genes(x, direction = "both"), brd_genes(x)),
                  all.equal(brd_table(x, list("treated"))[names(table)], table))
        x <- brd_enrich(x, list(up = paste0("g", 1:8), other = paste0("g", 9:60)), annotated_only = FALSE)
        stopifnot(identical(brd_table(x, what = "enrichment")$Term, "up"),
                  all.equal(brd_table(x)[names(table)], table))
        brd_report(x, directory, overwrite = TRUE, max_figures = 0)
        stopifnot("g1" %in% brd_genes(brd_rank(x, "condition")))
    }""")(str(Path(__file__).with_name("version_0_2.rds")), str(tmp_path / "report"))


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("sc.get.brd_df orders all genes. Run sc.tl.brd_rank.", "brd_table orders all genes. Run brd_rank."),
        ("adata.uns['brd'] contains no enrichment.", "x contains no enrichment."),
        (
            "'obs' isn't in adata.obs or /data/obs, as 'var' is.",
            "'obs' isn't in the sample table or /data/obs, as 'var' is.",
        ),
        (t"Pass {Parameter('within', ['adata', 'b'])}.", 'Pass within = c("adata", "b").'),
    ],
)
def test_messages_use_r_names(message, expected):
    assert format_condition(ParameterError(message)) == expected
