"""Joint contrasts: one variance for a vector of effects."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from brd_anndata._estimates import EffectEstimates
from brd_anndata._mixture import MixtureOptions, fit, fit_mixture
from brd_anndata._runtime.thread_pool import OrderedThreadPool

DF = 12


def simulate_joint(dimension, spiked_count, gene_count=3000, seed=0):
    """Estimates in which the first genes have an effect, and each gene's true root mean square."""
    rng = np.random.default_rng(seed)
    se = 0.2 * np.exp(rng.normal(0, 0.4, gene_count))
    truth = rng.normal(size=(gene_count, dimension)) * (np.arange(gene_count) < spiked_count)[:, None]
    noise_sd = se * np.sqrt(DF / rng.chisquare(DF, gene_count))
    vectors = truth + noise_sd[:, None] * rng.normal(size=truth.shape)
    estimate, true_size = (np.sqrt(np.mean(values**2, axis=1)) for values in (vectors, truth))
    return EffectEstimates(estimate, se, np.full(gene_count, float(DF)), 0.4, dimension), true_size


def fit_table(estimates, **options):
    options = MixtureOptions(**{"inference": "map"} | options)
    return pd.DataFrame(
        fit_mixture(estimates, options, np.random.default_rng(0), OrderedThreadPool(1)).columns
    )


@pytest.mark.parametrize("dimension", [2, 5, 40])
def test_spiked_genes_are_relevant(dimension):
    estimates, true_size = simulate_joint(dimension, 150)
    table = fit_table(estimates)
    np.testing.assert_allclose(table["pval"], stats.f.sf(estimates.t**2, dimension, DF), rtol=1e-7)
    assert table[["lfsr", "svalue"]].isna().all(axis=None)
    assert table["pval_adj"][table["relevant"]].max() <= 0.05
    paper = fit_table(estimates, preset="paper")
    assert paper["relevant"].equals((paper["rank_mode"] > 1) & (paper["pval_adj"] <= 0.05))
    assert table["relevant"][:150].mean() > 0.5
    assert table["relevant"][150:].sum() <= 0.1 * table["relevant"].sum()
    assert table["effect"].between(0, table["estimate"]).all()
    assert np.mean((table["effect"] - true_size) ** 2) < 0.3 * np.mean((table["estimate"] - true_size) ** 2)


@pytest.mark.parametrize("model", ["full", "z"])
@pytest.mark.parametrize("dimension", [2, 10, 100])
def test_null_genes_have_rank_one(dimension, model):
    tables = [fit_table(simulate_joint(dimension, 0, seed=seed)[0], model=model) for seed in range(8)]
    assert sum(table["relevant"].any() for table in tables) <= 1
    assert max((table["rank_mode"] > 1).mean() for table in tables) < 0.01


def test_a_small_cluster_below_the_bulk_leaves_the_bulk_in_rank_one():
    estimates, _ = simulate_joint(30, 0)
    estimate = np.hypot(estimates.estimate, 0.15)
    estimate[:60] = 0.1 * estimates.se[:60]
    assert (fit_table(estimates._replace(estimate=estimate))["rank_mode"] > 1).mean() < 0.05


@pytest.mark.parametrize("dimension", [3, 30])
def test_binning_preserves_v(dimension, monkeypatch):
    estimates, _ = simulate_joint(dimension, 100, gene_count=2000)
    binned = fit_table(estimates)
    monkeypatch.setattr(fit, "MAX_UNBINNED_GENES", 2000)
    unbinned = fit_table(estimates)
    np.testing.assert_allclose(binned["v"], unbinned["v"], atol=0.02)
    np.testing.assert_allclose(binned["effect"], unbinned["effect"], atol=0.02)


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_z_model_takes_the_normal_score_of_the_f_test(preset):
    table = fit_table(simulate_joint(4, 150)[0], model="z", preset=preset)
    np.testing.assert_allclose(table["effect"], stats.norm.isf(table["pval"] / 2))
    assert table["relevant"][:150].mean() > 0.5
