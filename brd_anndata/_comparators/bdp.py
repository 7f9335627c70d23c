"""The Bayesian discovery procedure of Guindani, Müller and Zhang (2009), by algorithm 2 of Neal (2000).

A cluster has a mean μ, which is 0 or N(0, σ²/k) with equal odds, and a variance σ². On full data each cluster
has its own σ² ~ IG(1, 1) and k = 2. On z scores all share one σ², and k = σ²/τ² with σ², τ² ~ IG(1, 1).
A z score is treated as a gene with one case and no control.
"""

from dataclasses import dataclass
from math import exp, isnan, lgamma, log, sqrt

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import ArrayLike

from .._runtime.jit import jit_cached, jit_helper
from .._validation import Seed
from .chain import check_chain_length, run_interruptibly
from .two_groups import TwoGroups, to_finite_vector

K0 = 2.0


@dataclass(frozen=True)
class BdpFit:
    """`table` has v = P(μ ≠ 0) and null_prob = 1 − v, which still orders genes where v rounds to 1.

    `n_clusters_probs` is the posterior of the number of distinct mixture components, starting at one.
    """

    table: pd.DataFrame
    n_clusters_probs: np.ndarray


def bdp(data: ArrayLike | TwoGroups, *, n_iter: int = 4000, burn_in: int = 1000, rng: Seed = 0) -> BdpFit:
    """Fit the Bayesian discovery procedure to z scores, or to the full data of `TwoGroups`.

    The scores average each gene's conditional probabilities over the sweeps after `burn_in`.

    Examples
    --------
    >>> fit = paper.bdp(paper.simulation_1().z)
    >>> fit.table.nsmallest(5, "null_prob")
    """
    check_chain_length(n_iter, burn_in)
    if isinstance(data, TwoGroups):
        sums = data.n_cases * data.difference
        gene_statistics = (
            sums,
            data.squares + sums * data.difference,
            data.n_cases,
            data.n_cases + data.n_controls,
        )
    else:
        z = to_finite_vector(data, "data")
        gene_statistics = z, z**2, 1, 1
    null_prob, n_clusters = run_interruptibly(_run_chain, rng, *gene_statistics, n_iter, burn_in)
    table = pd.DataFrame({"v": 1 - null_prob, "null_prob": null_prob})
    return BdpFit(table, np.bincount(n_clusters)[1:] / n_clusters.size)


@jit_cached
def _run_chain(
    stop_flag: np.ndarray,
    rng: Generator,
    sums: np.ndarray,
    squares: np.ndarray,
    n_cases: int,
    sample_count: int,
    n_iter: int,
    burn_in: int,
) -> tuple[np.ndarray, np.ndarray]:
    """`sums` is each gene's sum over the cases, and `squares` its sum of squares over all samples."""
    n = sums.size
    shared_variance, k = (np.mean(squares) + 1e-3, 1.0) if sample_count == 1 else (np.nan, K0)
    labels, sizes = np.zeros(n, np.int64), np.zeros(n, np.int64)
    mu, sigma2 = np.zeros(n), np.ones(n)
    sizes[0], n_slots = n, labels.max() + 1
    null_prob, n_clusters = np.zeros(n), np.zeros(n_iter - burn_in, np.int64)
    for draw in range(-burn_in, n_iter - burn_in):
        if stop_flag[0]:
            break
        occupied = np.flatnonzero(sizes[:n_slots])
        cluster_sums, cluster_squares = np.bincount(labels, sums), np.bincount(labels, squares)
        for cluster in occupied:
            statistics = (
                cluster_sums[cluster],
                cluster_squares[cluster],
                sizes[cluster] * n_cases,
                sizes[cluster] * sample_count,
            )
            mu[cluster], sigma2[cluster] = _draw_cluster(rng, *statistics, k, shared_variance)
        n_distinct = occupied.size
        if not isnan(shared_variance):
            n_shifted = np.count_nonzero(mu[occupied])
            shared_variance = (2 + np.sum((sums - mu[labels]) ** 2)) / rng.chisquare(2 + n)
            k = shared_variance * rng.chisquare(2 + n_shifted) / (2 + np.sum(mu[occupied] ** 2))
            sigma2[:n_slots] = shared_variance
            n_distinct = min(int(n_shifted) + 1, occupied.size)  # the clusters at 0 are then one component
        n_slots, conditional = _update_labels(
            rng, sums, squares, n_cases, sample_count, labels, sizes, mu, sigma2, n_slots, k, shared_variance
        )
        if draw >= 0:
            null_prob += conditional
            n_clusters[draw] = n_distinct
    return null_prob / n_clusters.size, n_clusters


@jit_helper
def _compute_log_evidence(residual: float, sample_count: int, shared_variance: float) -> float:
    """The unnormalised log density of `sample_count` centred values whose sum of squares is `residual`."""
    if isnan(shared_variance):
        return lgamma(1 + sample_count / 2) - (1 + sample_count / 2) * log(1 + residual / 2)
    return -0.5 * (sample_count * log(shared_variance) + residual / shared_variance)


@jit_helper
def _compute_component_log_evidence(
    total: float, squares: float, n_cases: int, sample_count: int, k: float, shared_variance: float
) -> tuple[float, float]:
    """The log evidence of a cluster's data under the null and the shifted component of the base measure."""
    shifted = _compute_log_evidence(
        squares - total**2 / (n_cases + k), sample_count, shared_variance
    ) + 0.5 * log(k / (n_cases + k))
    return _compute_log_evidence(squares, sample_count, shared_variance) - log(2), shifted - log(2)


@jit_cached
def _draw_cluster(
    rng: Generator,
    total: float,
    squares: float,
    n_cases: int,
    sample_count: int,
    k: float,
    shared_variance: float,
) -> tuple[float, float]:
    null, shifted = _compute_component_log_evidence(total, squares, n_cases, sample_count, k, shared_variance)
    is_null = rng.logistic() < null - shifted
    residual = squares if is_null else squares - total**2 / (n_cases + k)
    sigma2 = (2 + residual) / rng.chisquare(2 + sample_count) if isnan(shared_variance) else shared_variance
    return 0.0 if is_null else rng.normal(total / (n_cases + k), sqrt(sigma2 / (n_cases + k))), sigma2


@jit_cached
def _update_labels(
    rng: Generator,
    sums: np.ndarray,
    squares: np.ndarray,
    n_cases: int,
    sample_count: int,
    labels: np.ndarray,
    sizes: np.ndarray,
    mu: np.ndarray,
    sigma2: np.ndarray,
    n_slots: int,
    k: float,
    shared_variance: float,
) -> tuple[int, np.ndarray]:
    """Reassign every gene. Returns the new `n_slots`, and each gene's conditional probability of μ = 0."""
    n = sums.size
    log_sigma2, weight, null_prob = np.empty(n), np.empty(n), np.empty(n)
    log_sigma2[:n_slots] = np.log(sigma2[:n_slots])
    for i in range(n):
        sizes[labels[i]] -= 1
        new_null, new_shifted = _compute_component_log_evidence(
            sums[i], squares[i], n_cases, sample_count, k, shared_variance
        )
        max_log_weight = max(new_null, new_shifted)
        for cluster in range(n_slots):
            if sizes[cluster]:
                residual = squares[i] - mu[cluster] * (2 * sums[i] - n_cases * mu[cluster])
                weight[cluster] = -0.5 * (sample_count * log_sigma2[cluster] + residual / sigma2[cluster])
                max_log_weight = max(max_log_weight, weight[cluster])
        null_weight = exp(new_null - max_log_weight)
        total = new_cluster_weight = null_weight + exp(new_shifted - max_log_weight)
        for cluster in range(n_slots):
            weight[cluster] = (
                sizes[cluster] * exp(weight[cluster] - max_log_weight)
                if sizes[cluster] and weight[cluster] - max_log_weight > -700
                else 0.0
            )
            total += weight[cluster]
            null_weight += weight[cluster] if mu[cluster] == 0 else 0.0
        null_prob[i] = null_weight / total
        new_label, remaining_weight = -1, rng.random() * total - new_cluster_weight
        while remaining_weight >= 0 and new_label < n_slots - 1:
            new_label += 1
            remaining_weight -= weight[new_label]
        if new_label < 0:
            new_label = int(np.argmin(sizes[: n_slots + 1]))
            mu[new_label], sigma2[new_label] = _draw_cluster(
                rng, sums[i], squares[i], n_cases, sample_count, k, shared_variance
            )
            log_sigma2[new_label] = log(sigma2[new_label])
            n_slots = max(n_slots, new_label + 1)
        labels[i] = new_label
        sizes[new_label] += 1
    return n_slots, null_prob
