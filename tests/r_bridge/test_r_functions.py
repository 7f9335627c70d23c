"""Options, conditions and getters of the R package."""

import numpy as np
import pandas as pd
import pytest
import scanpy as sc

import brd_anndata as brd
import r_bridge
from brd_anndata._r.convert import to_python

STUDY = (
    "x <- list(counts = counts, samples = samples, genes = data.frame(symbol = toupper(rownames(counts))))"
)


def assert_table_equal(r_table, expected):
    pd.testing.assert_frame_equal(to_python(r_table), expected, check_dtype=False)


@pytest.mark.parametrize(
    ("r_options", "options"),
    [
        (
            '"condition", n_factors = 1, rng = 7, model = "z", layer = NULL, covariates = c(a = "strain")',
            {"groupby": "condition", "n_factors": 1, "rng": 7, "model": "z", "covariates": ["strain"]},
        ),
        (
            '"minute", continuous = TRUE, mask_var = rowSums(counts) > 0 & 1:200 <= 150',
            {"groupby": "minute", "continuous": True, "mask_var": np.arange(200) < 150},
        ),
        (
            '"condition", prior = list(log_concentration = c(-3, 0.5)), within = factor("strain")',
            {"groupby": "condition", "prior": brd.Prior(log_concentration=(-3, 0.5)), "within": "strain"},
        ),
        (
            "design = ~ condition * factor(minute), "
            'contrasts = list(time = ~ condition:factor(minute), main = "condition")',
            {
                "design": "~ condition * C(minute)",
                "contrasts": {"time": "condition:C(minute)", "main": "condition"},
            },
        ),
        ('"condition", min_effect = 1', {"groupby": "condition", "min_effect": 1}),
        (
            'contrast = c("condition", "control", "treated"), covariates = "strain"',
            {
                "design": "~ strain + condition",
                "contrasts": {"condition_control_vs_treated": "control - treated"},
            },
        ),
        (
            'design = ~ condition * strain, contrasts = list(a = c("strain", "wild", "mutant"), "condition")',
            {
                "design": "~ condition * strain",
                "contrasts": {"a": "strain[T.wild]", "condition": "condition"},
            },
        ),
        (
            "design = ~ condition + strain, contrasts = c(0, 1, -0.5)",
            {"design": "~ condition + strain", "contrasts": [0, 1, -0.5]},
        ),
    ],
)
def test_options_are_passed_as_values(evaluate_r, r_options, options):
    adata = r_bridge.from_r(evaluate_r(STUDY))
    sc.tl.brd_rank(adata, inference="map", **options)
    table = evaluate_r(f'brd_table(brd_rank(x, {r_options}, inference = "map"))')
    assert_table_equal(table, sc.get.brd_df(adata))


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("~ mol.biol * factor(time.point)", "~ mol.biol * C(`time.point`)"),
        ("~ 0 + `cell type`:splines::bs(age, df = 3L)", "~ 0 + `cell type`:bs(age, df=3)"),
        (
            "~ (a + b)^2 + I(age^2) + factor(a, levels = c('x', 'y'))",
            '~ (a + b) ** 2 + I(age ** 2) + C(a, levels=["x", "y"])',
        ),
        ("quote(strain[T.wild] - 0.5 * dose)", "strain[T.wild] - 0.5 * dose"),
    ],
)
def test_formulas_are_translated(evaluate_r, formula, expected):
    assert evaluate_r(f'encode_option({formula}, "design")')[0] == expected


@pytest.mark.parametrize("export", [r_bridge.to_sce, r_bridge.to_eset])
def test_external_fit_is_exported(require_r, evaluate_r, export):
    require_r("SingleCellExperiment")
    estimates = pd.Series(np.random.default_rng(0).normal(size=200)).add_prefix("g")
    estimates.iloc[:5], estimates.iloc[5] = 12, np.nan
    adata = brd.fit_effects(estimates, np.ones(200), inference="map").to_anndata("treated")
    exported = export(adata)
    assert_table_equal(evaluate_r("brd_table")(exported), sc.get.brd_df(adata))
    assert list(evaluate_r("brd_genes")(exported, n_genes=3)) == sc.get.brd_genes(adata, n_genes=3)
    gene_list = r_bridge.gene_list(adata)
    assert list(gene_list.rx2("genes")) == sc.get.brd_genes(adata)
    assert np.isfinite(gene_list.rx2("scores")).sum() == len(gene_list.rx2("universe")) == 199


def test_getters_match_python(evaluate_r):
    adata = r_bridge.from_r(evaluate_r(STUDY))
    sc.tl.brd_rank(adata, "condition", inference="map", key_added="other")
    evaluate_r('x <- brd_rank(x, "condition", inference = "map", key_added = "other")')
    for group in ("treated", "control"):
        table = evaluate_r(f'brd_table(x, "{group}", key = "other")')
        assert_table_equal(table, sc.get.brd_df(adata, group, key="other"))
        for direction in ("up", "down"):
            genes = evaluate_r(f'brd_genes(x, "{group}", direction = "{direction}", key = "other")')
            assert list(genes) == sc.get.brd_genes(adata, group, direction=direction, key="other")


def test_default_getters_do_not_run_python(evaluate_r):
    evaluate_r(f"""{STUDY}; x <- brd_rank(x, "condition", within = "strain", inference = "map")
    assign("system2", function(...) stop("system2 was called"), environment(brd_rank))
    stopifnot(nrow(brd_table(x)) == 400, "g1" %in% brd_genes(x, brd_table(x)$group[400]))""")


def test_short_lists_match_python(evaluate_r):
    adata = r_bridge.from_r(evaluate_r(STUDY))
    sc.tl.brd_rank(adata, "condition", within="strain", inference="map")
    evaluate_r('x <- brd_rank(x, "condition", within = "strain", inference = "map")')
    for r_options, options in [
        ("", {}),
        (', n_genes = 2, gene_symbols = "symbol"', {"n_genes": 2, "gene_symbols": "symbol"}),
        (', list("wild: control")', {"group": ["wild: control"]}),
    ]:
        lists = to_python(evaluate_r(f"brd_genes(x{r_options})"))
        assert {name: list(genes) for name, genes in lists.items()} == sc.get.brd_genes(adata, **options)


def test_getters_follow_renamed_levels(evaluate_r):
    evaluate_r(f"""{STUDY}; x <- brd_rank(x, "condition", inference = "map")
    levels(x$samples$condition) <- c("treated", "washout")
    stopifnot(brd_table(x)$group == "washout", brd_table(x, "treated")$effect[1] < 0)""")


def test_empty_list_warns_with_the_reason(evaluate_r):
    evaluate_r(f"""{STUDY}; x$counts[] <- counts[, rep(1:4, 3)]
    x$counts[1:25, 1:4] <- x$counts[1:25, 1:4] %/% 30L
    x$samples$condition <- rep(c("a", "b", "c"), each = 4)
    x <- brd_rank(x, "condition", groups = "a", inference = "map")""")
    assert 'direction = "both"' in evaluate_r("tryCatch(brd_genes(x), brd_warning = conditionMessage)")[0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ('brd_rank(x, "condition", inference = "fast")', 'inference = "fast" is unknown'),
        ('brd_rank(x, "conditon")', "conditon"),
        (
            'brd_rank(x, "condition", covariate = "strain")',
            "Unknown options: 'covariate'. Choose from groupby",
        ),
        ('brd_rank(x, "condition", "strain")', "must be named"),
        ('brd_rank(x, "condition", rng = sum)', "rng must be a vector"),
        ('brd_rank(x, "condition", key_added = "counts")', "would overwrite"),
        ("brd_rank(x, design = ~condition, contrasts = c(a = 1, b = -1))", "named numeric vector"),
        ("brd_rank(x, samples$condition)", "name of one column"),
        ('brd_rank(counts, "condition")', "Pass a data frame as samples"),
        ('brd_rank(x, contrasts = c("minute", 30, 0))', "Make it a factor"),
        ("brd_genes(x)", "contains no BRD result"),
        ('brd_table(x, what = "pathways")', 'what = "pathways" is unknown'),
        ('brd_rank(x, "condition", model = "z", min_effect = 1)', "min_effect"),
    ],
)
def test_errors_are_conditions(evaluate_r, call, message):
    assert message in evaluate_r(f"{STUDY}; tryCatch({call}, brd_error = conditionMessage)")[0]
    assert not evaluate_r('list.files(tempdir(), "^brd-")')


def test_warnings_are_conditions(evaluate_r):
    adata = r_bridge.from_r(evaluate_r(f"{STUDY}; x$counts[, 1] <- x$counts[, 1] %/% 300L; x"))
    with pytest.warns(UserWarning, match="s1") as caught:
        sc.tl.brd_rank(adata, "condition", inference="map")
    call = 'tryCatch(brd_rank(x, "condition", inference = "map"), brd_warning = conditionMessage)'
    assert evaluate_r(call)[0] == str(caught[0].message)


def test_protocol_mismatch(evaluate_r):
    evaluate_r(f'{STUDY}; assign("PROTOCOL_VERSION", 0L, environment(brd_rank))')
    assert "same release" in evaluate_r('tryCatch(brd_rank(x, "condition"), brd_error = conditionMessage)')[0]


@pytest.mark.filterwarnings("ignore:.*has only 2 term")
def test_new_fit_replaces_an_exported_fit_and_its_enrichment(require_r, evaluate_r):
    require_r("Biobase")
    adata = r_bridge.from_r(evaluate_r(STUDY))
    sc.tl.brd_rank(adata, "condition", inference="map")
    sc.tl.brd_enrich(adata, {"up": list(adata.var_names[:12]), "other": list(adata.var_names[12:])})
    eset = r_bridge.to_eset(adata)
    assert_table_equal(
        evaluate_r('function(x) brd_table(x, "control")')(eset), sc.get.brd_df(adata, "control")
    )
    evaluate_r("""function(x) {
        fit <- brd_rank(x, "strain", inference = "map")
        stopifnot("brd_enrichment" %in% names(Biobase::notes(x)), is.null(Biobase::notes(fit)$brd_enrichment),
            names(Biobase::notes(fit)$brd) == "wild",
            !Biobase::fData(fit)$brd_group %in% c("control", "treated"))
    }""")(eset)
