import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracle import compute_exact_effect_posterior, compute_exact_z_posterior
from scipy import stats

from brd_anndata import paper

Z = [0.1, -0.4, 1, -1.3, 2.2, -3.5, 6]
ESTIMATE, SE = [0.05, -0.2, 0.3, -1.5, 4], np.array([0.1, 0.15, 0.4, 0.3, 0.5])
PRIORS = [{}, {"log_variance": (0, 2), "log_concentration": (0.5, 0)}]


def test_oracle_gives_the_reference_values():
    exact = compute_exact_z_posterior(Z)
    np.testing.assert_allclose(exact.v, [0.051, 0.136, 0.180, 0.190, 0.207, 0.220, 0.233], atol=6e-4)
    np.testing.assert_allclose(exact.n_clusters_probs[:3], [0.761, 0.174, 0.047], atol=6e-4)
    exact = compute_exact_effect_posterior(ESTIMATE, SE, 6)
    np.testing.assert_allclose(exact.v, [0.214, 0.311, 0.340, 0.765, 0.817], atol=6e-4)
    np.testing.assert_allclose(exact.n_clusters_probs[:3], [0.171, 0.394, 0.237], atol=6e-4)


def assert_matches_oracle(data, exact, prior):
    def summarize_fit(fit):
        return np.concatenate([fit.rank_probs[:, :3].ravel(), fit.n_clusters_probs[:3]])

    chains = np.array(
        [summarize_fit(paper.gibbs(data, n_iter=16000, rng=seed, **prior)) for seed in range(16)]
    )
    error = stats.sem(chains)
    assert error.max() < 0.007
    assert (np.abs(chains.mean(axis=0) - summarize_fit(exact)) < 4.5 * error + 1e-4).all()


@pytest.mark.parametrize("prior", PRIORS)
def test_z_model_matches_the_oracle(prior):
    assert_matches_oracle(Z, compute_exact_z_posterior(Z, **prior), prior)


@pytest.mark.parametrize("prior", PRIORS)
def test_full_model_matches_the_oracle(prior):
    data = paper.TwoGroups(ESTIMATE, 6 * SE**2 / (1 / 3 + 1 / 5), n_controls=3, n_cases=5)
    assert_matches_oracle(data, compute_exact_effect_posterior(ESTIMATE, SE, 6, **prior), prior)


@given(st.lists(st.floats(-1e4, 1e4), min_size=1, max_size=30), st.integers(0, 999))
def test_chain_is_consistent_and_sign_invariant(z, seed):
    options = {"n_iter": 60, "burn_in": 20, "log_concentration": (1, 1), "rng": seed}
    fit = paper.gibbs(z, **options)
    np.testing.assert_allclose(fit.rank_probs.sum(axis=1), 1)
    draws = fit.clusters.groupby("draw")
    assert draws["size"].sum().tolist() == [len(z)] * 40
    assert draws["variance"].is_monotonic_increasing.all()
    assert fit.table["v"].sum() == pytest.approx(len(z) - draws["size"].first().mean())
    pd.testing.assert_frame_equal(fit.table, paper.gibbs(np.abs(z), **options).table)


def test_two_groups_give_the_pooled_t():
    matrix, is_case = np.random.default_rng(0).normal(size=(9, 20)), np.arange(9) % 3 == 0
    expected = stats.ttest_ind(matrix[is_case], matrix[~is_case]).statistic
    np.testing.assert_allclose(paper.TwoGroups.from_matrix(matrix, is_case).t, expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: paper.gibbs([1, np.nan]), "1 values of data are NaN"),
        (lambda: paper.gibbs([]), "one value for each gene"),
        (lambda: paper.gibbs(np.ones((4, 3))), "TwoGroups.from_matrix"),
        (lambda: paper.gibbs(Z, n_iter=1000), "burn_in"),
        (lambda: paper.gibbs(Z, log_variance=(0, 0)), "sd of 0"),
        (
            lambda: paper.TwoGroups.from_matrix(np.full((6, 2), 0.1), np.arange(6) < 3),
            "2 genes have no within-group variance",
        ),
        (lambda: paper.TwoGroups.from_matrix(np.eye(4), list("aabb")), "is_case a boolean array"),
        (lambda: paper.TwoGroups.from_matrix(np.eye(4), [True] * 4), "n_controls=0"),
    ],
)
def test_invalid_input_raises(call, message):
    with pytest.raises(ValueError, match=message):
        call()
