"""The sampler against the exact posterior."""

from types import SimpleNamespace

import numpy as np
import oracle
import pytest
from scipy import integrate, stats

import brd_anndata as brd
from brd_anndata._estimates import EffectEstimates
from brd_anndata._mixture import MixtureOptions, fit_mixture
from brd_anndata._runtime.thread_pool import OrderedThreadPool

DRAWS = 100_000


def assert_matches(fit, exact):
    np.testing.assert_allclose(fit.table["v"], exact.v, atol=0.01)
    for actual, expected in (
        (fit.n_clusters_probs, exact.n_clusters_probs),
        (fit.rank_probs, exact.rank_probs),
    ):
        padding = [(0, 0)] * (actual.ndim - 1) + [(0, expected.shape[-1] - actual.shape[-1])]
        np.testing.assert_allclose(np.pad(actual, padding), expected, atol=0.01)


def test_z_model():
    z = [0.1, -0.4, 1, -1.3, 2.2, -3.5, 6]
    assert_matches(brd.fit_z(z, preset="paper", n_draws=DRAWS), oracle.compute_exact_z_posterior(z))


def test_full_model():
    data = [0.05, -0.2, 0.3, -1.5, 4], [0.1, 0.15, 0.4, 0.3, 0.5], 6
    assert_matches(
        brd.fit_effects(*data, preset="paper", n_draws=DRAWS), oracle.compute_exact_effect_posterior(*data)
    )


@pytest.mark.parametrize("seed", range(4))
def test_random_cases_under_random_priors(seed):
    rng = np.random.default_rng(seed)
    n = rng.integers(2, 7)
    estimate, se = rng.normal(size=n) * np.exp(rng.normal(0, 1.5, n)), np.exp(rng.normal(-1, 0.7, n))
    df = rng.choice([2, 5, 30, np.inf], n)
    prior = {
        "log_variance": (rng.normal(-2, 1), rng.uniform(1, 4)),
        "log_concentration": (rng.normal(-1, 1), seed % 2),
    }
    options = {"preset": "paper", "prior": brd.Prior(**prior), "n_draws": DRAWS, "rng": seed}
    assert_matches(brd.fit_z(estimate, **options), oracle.compute_exact_z_posterior(estimate, **prior))
    assert_matches(
        brd.fit_effects(estimate, se, df, **options),
        oracle.compute_exact_effect_posterior(estimate, se, df, **prior),
    )


@pytest.mark.parametrize(("dimension", "df"), [(2, 4), (5, np.inf), (12, 6)])
def test_joint_contrast(dimension, df):
    rng = np.random.default_rng(dimension)
    se = np.exp(rng.normal(-1, 0.5, 5))
    vectors = rng.normal(size=(5, dimension)) * np.hypot(se, [0, 0, 0.3, 1, 3])[:, None]
    estimates = EffectEstimates(np.sqrt(np.mean(vectors**2, axis=1)), se, np.full(5, df), 1.0, dimension)
    with OrderedThreadPool() as thread_pool:
        posterior = fit_mixture(estimates, MixtureOptions("paper", n_draws=DRAWS // 2), rng, thread_pool)
    fit = SimpleNamespace(
        table=posterior.columns,
        rank_probs=posterior.compute_rank_probs(5),
        n_clusters_probs=posterior.n_clusters_probs,
    )
    assert_matches(fit, oracle.compute_exact_effect_posterior(vectors, se, df))


def integrate_effects(estimate, se, df, prior_sd):
    """The mean, sd and lfsr of β under a normal prior and a t likelihood."""
    beta = np.linspace(-12, 12, 8001)
    density = stats.norm.pdf(beta, 0, np.reshape(prior_sd, (-1, 1))) * stats.t.pdf(
        (estimate[:, None] - beta) / se[:, None], df
    )
    density /= integrate.trapezoid(density, beta)[:, None]
    mean = integrate.trapezoid(density * beta, beta)
    negative = integrate.trapezoid(density[:, :4001], beta[:4001])
    return (
        mean,
        np.sqrt(integrate.trapezoid(density * beta**2, beta) - mean**2),
        np.minimum(negative, 1 - negative),
    )


@pytest.mark.parametrize("preset", ["paper", "default"])
@pytest.mark.parametrize("gene_count", [20, 2000])
def test_effects_under_a_known_variance(gene_count, preset):
    """With G0 a point mass, β has a normal prior. The default preset's effects scale that prior with se."""
    rng = np.random.default_rng(0)
    estimate, se, tau = rng.normal(0, 1.5, gene_count), rng.uniform(0.2, 1, gene_count), 1.3
    prior = brd.Prior(log_variance=(2 * np.log(tau), 1e-4))
    table = brd.fit_effects(estimate, se, 7, preset=preset, prior=prior, n_draws=200).table[:20]
    prior_sd = tau if preset == "paper" else tau * se[:20] / np.median(se)
    mean, sd, _ = integrate_effects(estimate[:20], se[:20], 7, prior_sd)
    np.testing.assert_allclose(table["effect"], mean, rtol=0.01)
    np.testing.assert_allclose(table["effect_sd"], sd, rtol=0.01)
    np.testing.assert_allclose(table["lfsr"], integrate_effects(estimate[:20], se[:20], 7, tau)[2], rtol=0.03)
