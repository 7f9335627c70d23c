"""Relevant genes, the threshold and `min_effect`."""

import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from simulated import run_rank, simulate_counts, simulate_microarray

import brd_anndata as brd


def simulate_estimates(seed, gene_count=3000, changed_fraction=0.5, tail_df=3):
    """A continuum of effects with heavy tails, and unequal standard errors."""
    rng = np.random.default_rng(seed)
    se = rng.lognormal(-1, 0.7, gene_count)
    effects = 0.5 * rng.standard_t(tail_df, gene_count) * (rng.random(gene_count) < changed_fraction)
    return effects + se * rng.normal(size=gene_count), se


def test_the_threshold_is_three_times_the_rms_effect_of_the_tested_genes():
    estimate, se = simulate_estimates(0)
    estimate[:500] = se[:500] = 0
    estimate[500:600] = np.nan
    fit = brd.fit_effects(estimate, se, inference="map")
    table = fit.table[600:]
    threshold = 3 * np.sqrt(np.mean(table["effect"] ** 2 + table["effect_sd"] ** 2))
    assert fit.effect_threshold == pytest.approx(threshold)
    assert sc.get.brd_diagnostics(fit.to_anndata())["effect_threshold"].item() == fit.effect_threshold
    assert table["relevant"].equals((table["pval_adj"] <= 0.05) & (table["effect"].abs() >= threshold))
    assert 10 < table["relevant"].sum() < (table["pval_adj"] <= 0.05).sum() / 2


def test_the_threshold_is_at_most_half_the_mean_of_the_ten_largest_significant_effects():
    estimate, se = np.random.default_rng(0).normal(size=1000), np.full(1000, 0.1)
    estimate[0], se[0] = 30, 20
    fit = brd.fit_effects(estimate, se, inference="map")
    assert fit.table["effect"].abs().idxmax() == 0
    assert fit.effect_threshold == pytest.approx(fit.table["effect"][1:].abs().nlargest(10).mean() / 2)


@pytest.mark.parametrize(("pval_adj", "is_significant"), [(0.0499, True), (0.0501, False)])
def test_significance_ends_at_an_adjusted_p_value_of_5_percent(pval_adj, is_significant):
    z = stats.norm.ppf(np.linspace(0.01, 0.99, 1000))
    z[0] = stats.norm.isf(pval_adj / 1000 / 2)
    table = brd.fit_effects(z, 1.0, inference="map").table
    assert table[["relevant", "listed"]].sum().tolist() == [is_significant] * 2


@given(st.integers(0, 10**6), st.integers(1, 2000), st.floats(0, 1), st.sampled_from([1, 3, 100]))
def test_relevant_genes_are_significant_and_exist_if_significant_ones_do(seed, gene_count, fraction, tail_df):
    table = brd.fit_effects(*simulate_estimates(seed, gene_count, fraction, tail_df), inference="map").table
    is_significant = table["pval_adj"] <= 0.05
    assert is_significant[table["relevant"] | table["listed"]].all()
    assert table["relevant"].any() == table["listed"].any() == is_significant.any()


@pytest.mark.parametrize("gene_count", [100, 3000])
def test_lists_depend_on_neither_rng_nor_inference(gene_count):
    estimate, se = simulate_estimates(1, gene_count)
    tables = [
        sc.get.brd_df(brd.fit_effects(estimate, se, inference=inference, rng=seed).to_anndata())
        for seed, inference in enumerate(["map", "auto", "mcmc", "mcmc"])
    ]
    columns = ["names", "effect", "relevant", "listed"]
    assert tables[0]["relevant"].any()
    assert not tables[2]["v"].equals(tables[3]["v"])
    for table in tables[1:]:
        pd.testing.assert_frame_equal(table[columns], tables[0][columns], check_exact=True)


@pytest.mark.parametrize("fraction", [0.001, 0.01, 0.1, 0.2, 0.4])
def test_equal_planted_effects_are_relevant(fraction):
    adata, planted_count = simulate_microarray(n_genes=10_000), round(10_000 * fraction)
    adata.X[10:, :10] -= 4
    adata.X[10:, :planted_count] += np.resize([2, -2], planted_count)
    is_relevant = run_rank(adata, transform="none", inference="map")["relevant"]
    assert is_relevant[:planted_count].mean() >= 0.95
    assert is_relevant[planted_count:].sum() <= 0.05 * planted_count + 3  # false discoveries


@pytest.mark.parametrize("df", [6, 20, np.inf])
def test_the_only_hit_keeps_its_size(df):
    rng = np.random.default_rng(0)
    se = rng.lognormal(-1, 0.5, 15_000)
    estimate = se * stats.t.ppf(rng.random(15_000), df)
    estimate[0], se[0] = 7, 7 / stats.t.isf(1e-4 / 15_000 / 2, df)
    hit = brd.fit_effects(estimate, se, df, inference="map").table.iloc[0]
    assert hit["pval_adj"] == pytest.approx(1e-4)
    assert 5.7 < hit["effect"] < 7


@pytest.mark.parametrize("model", ["full", "z"])
def test_constant_genes_are_not_counted_as_tests(model):
    adata = simulate_microarray()
    adata.X[:, 100:] = 5
    table = run_rank(adata, transform="none", model=model, inference="map")
    np.testing.assert_allclose(table["pval_adj"][:100], stats.false_discovery_control(table["pval"][:100]))
    assert (table[["pval", "pval_adj"]][100:] == 1).all(axis=None)


def test_the_paper_preset_bounds_the_s_value():
    fit = brd.fit_effects(*simulate_estimates(2), preset="paper", inference="map")
    table = fit.table.query("rank_mode > 1")
    assert table["svalue"].between(0.045, 0.05).any()
    assert table["svalue"].between(0.05, 0.055).any()
    assert fit.table["relevant"].equals((fit.table["rank_mode"] > 1) & (fit.table["svalue"] <= 0.05))
    assert np.isnan(fit.effect_threshold)


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("min_effect", [0, 1])
def test_min_effect_shifts_the_null_hypothesis(min_effect, preset):
    estimate, se = simulate_estimates(3)
    fit = brd.fit_effects(estimate, se, 8, min_effect=min_effect, preset=preset, inference="map")
    null = stats.t(8, min_effect, se)
    np.testing.assert_allclose(fit.table["pval"], null.sf(abs(estimate)) + null.cdf(-abs(estimate)))
    assert (
        fit.table["relevant"].tolist() == (stats.false_discovery_control(fit.table["pval"]) <= 0.05).tolist()
    )
    assert fit.table["relevant"].any()
    assert fit.effect_threshold == min_effect


def test_min_effect_gives_the_p_values_of_treat(rscript, tmp_path):
    adata = simulate_microarray((4, 4), 2000)
    table = run_rank(adata, transform="none", min_effect=0.5, inference="map")
    np.savetxt(tmp_path / "values.txt", adata.X.T)
    code = """
    fit <- limma::lmFit(as.matrix(read.table(args[1])), cbind(1, rep(0:1, each = 4)))
    fit <- limma::treat(fit, lfc = 0.5, trend = TRUE)
    se <- fit$stdev.unscaled[, 2] * sqrt(fit$s2.post)
    columns <- cbind(fit$p.value[, 2], fit$coefficients[, 2], se, fit$df.total)
    write.table(columns, row.names = FALSE, col.names = FALSE)
    """
    output = rscript(code, tmp_path / "values.txt", required_packages=["limma"])
    expected, *estimates = np.loadtxt(output.splitlines()).T
    np.testing.assert_allclose(
        brd.fit_effects(*estimates, min_effect=0.5, inference="map").table["pval"], expected
    )
    np.testing.assert_allclose(table["pval"], expected, rtol=1e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groupby": "label", "model": "z"}, "min_effect=1 does not apply to model='z'"),
        ({"design": "~ label"}, "does not apply to a joint contrast"),
        *(
            ({"groupby": "label", "min_effect": value}, "finite number >= 0")
            for value in (-1, np.nan, "1", True)
        ),
    ],
)
def test_invalid_min_effect_raises_value_error(options, message):
    with pytest.raises(ValueError, match=message):
        sc.tl.brd_rank(simulate_counts(), **{"min_effect": 1} | options)
