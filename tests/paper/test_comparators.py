"""BDP and BODP against exact sums, which use dense covariance matrices of the raw values."""

from itertools import product
from math import factorial, prod

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from brd_anndata import paper

IS_CASE = np.array([False, False, False, True, True])
MATRIX = np.array(
    [[0.2, -0.3, 0.4, 0.3, -0.1], [1.0, 1.9, 0.2, 3.6, 2.7], [5.0, 5.2, 4.9, 4.1, 4.4], [0, 3, -2, 5, 1]]
).T
CENTRED = MATRIX - MATRIX[~IS_CASE].mean(axis=0)
VARIANCES = np.geomspace(1e-3, 1e6, 120)


def generate_partitions(items):
    if not items:
        yield []
        return
    for partition in generate_partitions(items[1:]):
        yield [[items[0]], *partition]
        for j, block in enumerate(partition):
            yield [*partition[:j], [items[0], *block], *partition[j + 1 :]]


def compute_grid_weights(prior):
    weights = prior.pdf(VARIANCES) * VARIANCES
    return weights / weights.sum()


def compute_normal_density(values, covariances):
    distance = values @ np.linalg.inv(covariances) @ values
    return np.exp(-0.5 * (distance + np.linalg.slogdet(2 * np.pi * covariances)[1]))


def compute_exact_bdp(n, compute_evidence, count_components):
    v, n_clusters = np.zeros(n), np.zeros(n)
    for blocks in generate_partitions(list(range(n))):
        for shifted in product([False, True], repeat=len(blocks)):
            weight = prod(factorial(len(block) - 1) / 2 for block in blocks) * compute_evidence(
                blocks, shifted
            )
            n_clusters[count_components(shifted) - 1] += weight
            for block, is_shifted in zip(blocks, shifted, strict=True):
                v[block] += weight * is_shifted
    return v / n_clusters.sum(), n_clusters / n_clusters.sum()


def assert_chains_match(chains, exact):
    chains = np.array(chains)
    error = stats.sem(chains)
    assert (error < 0.005 * np.maximum(1, np.abs(exact))).all()
    assert (np.abs(chains.mean(axis=0) - exact) < 4.5 * error + 1e-4).all()


def assert_bdp_matches(data, v, n_clusters):
    fits = [paper.bdp(data, n_iter=8000, burn_in=100, rng=seed) for seed in range(16)]
    assert_chains_match([fit.table["v"] for fit in fits], v)
    assert_chains_match([fit.n_clusters_probs[:3] for fit in fits], n_clusters[:3])


def test_bdp_on_z_scores_matches_the_exact_sum():
    z = np.array([0.1, -0.6, 2.5, 4.0])
    weights = compute_grid_weights(stats.invgamma(1))[::2]
    noise, slab = VARIANCES[::2, None, None, None], VARIANCES[::2, None, None]

    def compute_evidence(blocks, shifted):
        same_cluster = np.zeros((4, 4))
        for block, is_shifted in zip(blocks, shifted, strict=True):
            same_cluster[np.ix_(block, block)] = is_shifted
        return weights @ compute_normal_density(z, noise * np.eye(4) + slab * same_cluster) @ weights

    assert_bdp_matches(
        z, *compute_exact_bdp(4, compute_evidence, lambda shifted: sum(shifted) + (not all(shifted)))
    )


def test_bdp_on_full_data_matches_the_exact_sum():
    def compute_block_evidence(block, is_shifted):
        x = np.tile(IS_CASE, len(block))
        shape = np.eye(x.size) + is_shifted * np.outer(x, x) / 2
        return stats.multivariate_t(shape=shape, df=2).pdf(CENTRED[:, block].T.ravel())

    exact = compute_exact_bdp(
        4, lambda blocks, shifted: prod(map(compute_block_evidence, blocks, shifted, strict=True)), len
    )
    assert_bdp_matches(paper.TwoGroups.from_matrix(MATRIX, IS_CASE), *exact)


def test_bodp_matches_the_exact_sum():
    data = paper.TwoGroups.from_matrix(MATRIX, IS_CASE)
    pooled = (2 * MATRIX[:3].var(axis=0, ddof=1) + MATRIX[3:].var(axis=0, ddof=1)) / 3
    weights = compute_grid_weights(stats.invgamma(2, scale=pooled.mean()))
    covariance = VARIANCES[:, None, None] * np.eye(5) + 100
    shift = 100 * np.outer(IS_CASE, IS_CASE)
    density = np.array(
        [
            [compute_normal_density(y, covariance + is_shifted * shift) for is_shifted in (0, 1)]
            for y in CENTRED.T
        ]
    )
    total, r, sigma2 = 0, np.zeros(4), np.zeros(4)
    for shifted, has_gene_variance in product(product([0, 1], repeat=4), product([False, True], repeat=4)):
        gene_densities = density[range(4), shifted]
        shared = gene_densities[~np.array(has_gene_variance)].prod(axis=0)
        weight = (gene_densities[np.array(has_gene_variance)] @ weights).prod() * (shared @ weights)
        weight *= special.beta(1 + sum(shifted), 5 - sum(shifted)) * special.beta(
            1 + sum(has_gene_variance), 5 - sum(has_gene_variance)
        )
        posterior = np.where(np.array(has_gene_variance)[:, None], gene_densities, shared) * weights
        total += weight
        r += weight * np.array(shifted)
        sigma2 += weight * posterior @ VARIANCES / posterior.sum(axis=1)
    tables = [paper.bodp(data, n_iter=20000, burn_in=100, rng=seed).table for seed in range(16)]
    assert_chains_match([table["r"] for table in tables], r / total)
    assert_chains_match([table["sigma2"] for table in tables], sigma2 / total)


def test_odp_statistic_follows_its_formula():
    table = paper.bodp(paper.TwoGroups.from_matrix(MATRIX, IS_CASE)).table
    mu, d, sd = (column.to_numpy()[:, None] for column in (table["mu"], table["d"], table["sigma2"] ** 0.5))
    odp = [
        stats.norm.pdf(y, mu + d * IS_CASE, sd).prod(axis=1).sum()
        / (stats.norm.pdf(y, mu, sd).prod(axis=1) @ (1 - table["r"]))
        for y in CENTRED.T
    ]
    np.testing.assert_allclose(table["log_odp"], np.log(odp))


def test_bodp_recovers_a_large_shift():
    is_case = np.arange(60) < 20
    matrix = np.random.default_rng(0).normal(size=(60, 30)) + np.outer(is_case, np.arange(30) == 0) * 4
    table = paper.bodp(paper.TwoGroups.from_matrix(matrix, is_case)).table
    assert table["d"][0] == pytest.approx(matrix[:20, 0].mean() - matrix[20:, 0].mean(), abs=0.02)
    assert table["mu"][0] == pytest.approx(0, abs=0.02)
    assert table["log_odp"].idxmax() == 0


@pytest.mark.parametrize("method", [paper.bdp, paper.bodp])
@given(seed=st.integers(0, 999), n_genes=st.integers(1, 30), unit=st.sampled_from([1e-6, 1, 1e6]))
def test_probabilities_are_valid_in_any_unit(method, seed, n_genes, unit):
    matrix = np.random.default_rng(seed).standard_cauchy((5, n_genes)) * unit
    table = method(paper.TwoGroups.from_matrix(matrix, IS_CASE), n_iter=50, burn_in=10).table
    assert np.isfinite(table.to_numpy()).all()
    assert table["null_prob"].between(0, 1 + 1e-12).all()


def test_bodp_rejects_z_scores_and_too_many_genes():
    with pytest.raises(TypeError, match="no model for z scores"):
        paper.bodp(np.ones(5))
    with pytest.raises(ValueError, match="at most 100,000 genes"):
        paper.bodp(paper.TwoGroups(np.ones(100_001), np.ones(100_001), 3, 3))
