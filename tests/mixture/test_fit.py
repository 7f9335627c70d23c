import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import brd_anndata as brd


def simulate_scores(seed, n=1000):
    rng = np.random.default_rng(seed)
    return rng.normal(size=n) * np.where(np.arange(n) < n // 50, 8, 1)


@given(st.integers(0, 10**6), st.integers(1, 600), st.floats(-6, 6), st.sampled_from(["mcmc", "map"]))
def test_results_are_probabilities_and_shrink(seed, n, log_unit, inference):
    rng = np.random.default_rng(seed)
    se = 10**log_unit * np.exp(rng.normal(0, 1, n))
    estimate = se * rng.standard_t(2, n)
    fit = brd.fit_effects(estimate, se, rng.choice([3, 10, np.inf]), inference=inference)
    table = fit.table
    assert np.isfinite(table.drop(columns="df").to_numpy(float)).all()
    np.testing.assert_allclose(fit.rank_probs.sum(axis=1), 1)
    np.testing.assert_allclose(table["v"], 1 - fit.rank_probs[:, 0], atol=1e-12)
    assert fit.n_clusters_probs.sum() == pytest.approx(1)
    assert (table["effect"] / estimate).between(0, 1).all()
    assert table["lfsr"].between(0, 0.5).all()
    assert (table["svalue"] <= table["lfsr"] * (1 + 1e-9)).all()


@given(st.integers(0, 10**6), st.sampled_from([100, 3000]))
def test_mean_rank_grows_with_the_size_of_z(seed, n):
    z = simulate_scores(seed, n)
    ranks = brd.fit_z(z, inference="mcmc").table["rank_mean"].to_numpy()[np.abs(z).argsort()]
    assert np.diff(ranks).min() > (-0.01 if n == 100 else -1e-6)
    assert ranks[-1] > ranks[0]


@pytest.mark.parametrize("inference", ["mcmc", "map"])
def test_binning_leaves_no_ties(inference):
    table = brd.fit_z(simulate_scores(0, 5000), inference=inference).table
    unsaturated = table["rank_mean"][table["v"] < 1 - 1e-9]
    assert len(unsaturated) > 4900
    assert unsaturated.is_unique


@pytest.mark.parametrize("df", [0.7, 9, 5000, np.inf, np.resize([9, 9, 9, 4], 5000)])
def test_p_values_are_scipys(df):
    z = simulate_scores(1, 5000)
    table = brd.fit_effects(z, 1.0, df, inference="map").table
    np.testing.assert_allclose(table["pval"], 2 * stats.t.sf(np.abs(z), df))
    np.testing.assert_allclose(table["pval_adj"], stats.false_discovery_control(table["pval"]))
    ascending = table.sort_values("lfsr")
    np.testing.assert_allclose(ascending["svalue"], ascending["lfsr"].expanding().mean())


def test_index_is_kept_and_missing_genes_are_rank_one():
    z = pd.Series(simulate_scores(2)).rename(index="g{}".format)
    z.iloc[[500, 501]] = np.nan, 0
    table = brd.fit_z(z).table
    assert table.index.equals(z.index)
    assert table.iloc[[500, 501]][["rank_mean", "v"]].to_numpy().tolist() == [[1, 0], [1, 0]]
    assert table["relevant"][z.abs() > 6].all()
    assert table["lfsr"].isna().all()


@pytest.mark.parametrize("gene_count", [3, 1000])
def test_inestimable_genes_have_no_effect_and_constant_genes_have_zero(gene_count):
    estimate, se = simulate_scores(4, gene_count), np.ones(gene_count)
    estimate[:3], se[:3] = [np.nan, 2, 0], [1, np.nan, 0]
    table = brd.fit_effects(estimate, se, inference="map").table
    np.testing.assert_array_equal(table[["effect", "effect_sd"]][:3], [[np.nan] * 2, [np.nan] * 2, [0, 0]])
    assert (
        table[["rank_mean", "rank_mode", "v", "relevant"]][:3].to_numpy().tolist() == [[1, 1, 0, False]] * 3
    )
    assert table["effect"][3:].notna().all()
    assert np.isnan(brd.fit_z(estimate, inference="map").table["effect"][0])


def test_extreme_scores_get_the_highest_rank():
    table = brd.fit_z([*simulate_scores(3), 1e4, -1e200]).table
    assert (table["v"][-2:] > 0.999).all()
    assert table["rank_mean"].idxmax() == len(table) - 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: brd.fit_z([]), "non-empty"),
        (lambda: brd.fit_z([[1, 2]]), "1-D array"),
        (lambda: brd.fit_z([1, np.inf]), r"z\[1\] is infinite"),
        (lambda: brd.fit_z([1], preset="best"), "'default', 'paper'"),
        (lambda: brd.fit_z([1], n_draws=2), "n_draws=2"),
        (lambda: brd.fit_z([1], n_jobs=0), "n_jobs=0"),
        (lambda: brd.fit_z([1], inference="map", n_draws=100), "does not sample"),
        (lambda: brd.fit_z(np.broadcast_to(1.0, 10**9)), "limit"),
        (
            lambda: brd.fit_z(simulate_scores(0), prior=brd.Prior(log_concentration=(9, 0))),
            "log_concentration",
        ),
        (lambda: brd.fit_effects([1, 2], [1, -1]), r"se\[1\]"),
        (lambda: brd.fit_effects([1, 2], [1, 1, 1]), "of length 2"),
        (lambda: brd.fit_effects([1, 2], 1, 0), "df must be positive"),
        (lambda: brd.fit_effects(pd.Series([1, 2]), pd.Series([1, 2], [1, 0])), "same order"),
        (lambda: brd.Prior(log_variance=(0, -1)), "sd >= 0"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_few_scores_near_zero_leave_null_genes_in_rank_one():
    z = simulate_scores(0, 5000)
    z[-40:] *= 1e-8
    assert brd.fit_z(z).table["relevant"][100:].mean() < 0.01


@pytest.mark.parametrize("seed", range(4))
def test_modes_include_a_small_cluster_far_below_the_bulk(seed):
    """No split of the bulk leads to that cluster, so `"map"` needs a start of its own for it."""
    rng = np.random.default_rng(seed)
    se = 0.3 * np.exp(rng.normal(0, 0.7, 10_000))
    estimate = rng.normal(size=10_000) * np.hypot(
        se, rng.choice([0, 0.65, 1.2, 2.3], 10_000, p=[0.055, 0.76, 0.16, 0.025])
    )
    sampled, most_probable = (
        brd.fit_effects(estimate, se, inference=method).table["v"] for method in ("mcmc", "map")
    )
    np.testing.assert_allclose(most_probable, sampled, atol=0.15)


def test_extreme_standard_errors():
    z = simulate_scores(0)
    assert brd.fit_effects(z, np.append(1e-90, np.ones(999))).table.notna().all(axis=None)
    se = np.append([1e-99, 1e99], np.ones(998))
    table = brd.fit_effects(z * se, se, inference="map").table
    assert table.notna().all(axis=None)
    assert table["relevant"][2:][np.abs(z[2:]) > 6].all()
    with pytest.raises(ValueError, match="Rescale"):
        brd.fit_effects(z * 1e-200, 1e-200)
