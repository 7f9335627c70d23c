"""The exact posterior of the published model for a handful of genes. It shares no code with the package.

A ranking is an ordered partition of the genes. Its weight is the Dirichlet process's probability of the
partition, times the integral of the blocks' likelihoods over increasing log variances. Subsets are bit masks.
"""

from dataclasses import dataclass
from math import factorial

import numpy as np
from scipy import integrate, special, stats

MAX_GENES = 7
STANDARD_NORMAL_GRID = np.linspace(
    -8, 8, 2001
)  # a standard normal variable, on which both priors are integrated


@dataclass(frozen=True)
class ExactPosterior:
    v: np.ndarray
    rank_probs: np.ndarray  # genes x ranks
    n_clusters_probs: np.ndarray  # K = 1, 2, ...


def compute_exact_z_posterior(z, log_variance=(-3, 4), log_concentration=(-3, 2)):
    """z ~ N(0, τ²). Each prior is the (mean, sd) of a normal; an sd of 0 fixes the concentration."""
    sd = np.exp((log_variance[0] + log_variance[1] * STANDARD_NORMAL_GRID) / 2)
    return _compute_posterior(stats.norm.pdf(np.asarray(z, float)[:, None], scale=sd), log_concentration)


def compute_exact_effect_posterior(estimate, se, df, log_variance=(-3, 4), log_concentration=(-3, 2)):
    """estimate ~ N(0, τ² + se² r), where df / r is chi-squared on df degrees of freedom, which may be inf.

    For a joint contrast, `estimate` is genes x components, which are independent given τ² and r.
    """
    variance = np.exp(log_variance[0] + log_variance[1] * STANDARD_NORMAL_GRID)
    likelihood = []
    for values, error, gene_df in zip(
        estimate, *np.broadcast_arrays(se, df, np.ones(len(estimate)))[:2], strict=True
    ):
        ratio, weight = _make_variance_ratios(gene_df)
        scale = np.sqrt(variance[:, None] + error**2 * ratio)
        likelihood.append(
            np.prod([stats.norm.pdf(x, scale=scale) for x in np.atleast_1d(values)], axis=0) @ weight
        )
    return _compute_posterior(np.array(likelihood), log_concentration)


def _make_variance_ratios(df):
    if np.isinf(df):
        return np.ones(1), np.ones(1)
    chi2 = np.geomspace(stats.chi2.ppf(1e-20, df), stats.chi2.isf(1e-20, df), 300)
    weight = stats.chi2.pdf(chi2, df) * chi2
    return df / chi2, weight / weight.sum()


def _compute_cluster_count_weights(n, log_concentration):
    """E[γ^K Γ(γ) / Γ(γ + n)] for K = 0 to n."""
    gamma = np.exp(log_concentration[0] + log_concentration[1] * STANDARD_NORMAL_GRID)
    return gamma ** np.arange(n + 1)[:, None] / special.poch(gamma, n) @ stats.norm.pdf(STANDARD_NORMAL_GRID)


def _list_blocks(subset):
    return [block for block in range(1, subset + 1) if block & subset == block]


def _integrate_orderings(density, n):
    """[subset, k, point]: the weight of all orderings of the subset into k blocks before that grid point."""
    weight = np.zeros((2**n, n + 1, STANDARD_NORMAL_GRID.size))
    weight[0, 0] = 1
    for subset in range(1, 2**n):
        last = sum(density[block] * weight[subset ^ block, :-1] for block in _list_blocks(subset))
        weight[subset, 1:] = integrate.cumulative_trapezoid(last, initial=0)
    return weight


def _compute_posterior(likelihood, log_concentration):
    n = len(likelihood)
    if n > MAX_GENES:
        raise ValueError(f"The exact sum takes at most {MAX_GENES} genes.")
    likelihood = likelihood / likelihood.max(axis=1, keepdims=True)
    members = (np.arange(2**n)[:, None] >> np.arange(n) & 1).astype(bool)
    base = stats.norm.pdf(STANDARD_NORMAL_GRID) / stats.norm.pdf(STANDARD_NORMAL_GRID).sum()
    density = np.array([factorial(max(m.sum() - 1, 0)) * likelihood[m].prod(axis=0) * base for m in members])
    below = _integrate_orderings(density, n)
    above = _integrate_orderings(density[:, ::-1], n)[..., ::-1].copy()
    prior = _compute_cluster_count_weights(n, log_concentration)

    all_genes = 2**n - 1
    joint = np.zeros((n, n, n))  # gene, blocks below its own, blocks above it
    for block in range(1, 2**n):
        rest = all_genes ^ block
        for lower in [0, *_list_blocks(rest)]:
            joint[members[block]] += (below[lower, :n] * density[block]) @ above[rest ^ lower, :n].T
    n_clusters = np.add.outer(np.arange(n), np.arange(n)) + 1
    joint *= prior[np.minimum(n_clusters, n)]
    joint /= joint.sum(axis=(1, 2), keepdims=True)
    rank_probs = joint.sum(axis=2)
    n_clusters_probs = np.bincount(n_clusters.ravel(), joint[0].ravel())[1 : n + 1]
    return ExactPosterior(rank_probs[:, 1:].sum(axis=1), rank_probs, n_clusters_probs)
