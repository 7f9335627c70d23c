"""Posterior summaries against simulated truth."""

import numpy as np
import pytest

import brd_anndata as brd


def simulate_effects(seed, df=8, gene_count=20_000):
    """True effects from a scale mixture of normals, their estimates, and standard errors on `df`."""
    rng = np.random.default_rng(seed)
    truth = rng.normal(size=gene_count) * rng.choice([0.15, 0.6, 2.0], gene_count, p=[0.8, 0.17, 0.03])
    se = 0.25 * np.exp(rng.normal(0, 0.4, gene_count))
    return truth, truth + se * rng.standard_t(df, gene_count), se


@pytest.mark.parametrize("inference", ["mcmc", "map"])
@pytest.mark.parametrize("seed", range(2))
def test_lfsr_and_svalue_predict_sign_errors(seed, inference):
    truth, estimate, se = simulate_effects(seed)
    table = brd.fit_effects(estimate, se, 8, inference=inference).table
    is_sign_error = np.sign(truth) != np.sign(estimate)
    for lower, upper in [(0, 0.02), (0.02, 0.1), (0.1, 0.25), (0.25, 0.5)]:
        mask = table["lfsr"].between(lower, upper)
        expected = table["lfsr"][mask].sum()
        assert is_sign_error[mask].sum() == pytest.approx(expected, abs=4 * np.sqrt(expected))
    for threshold in (0.01, 0.05, 0.2):
        mask = table["svalue"] <= threshold
        expected = threshold * mask.sum()
        assert expected > 5
        assert is_sign_error[mask].sum() == pytest.approx(expected, abs=4 * np.sqrt(expected))
