"""The paper's sampler: algorithm 8 of Neal (2000), with every unknown drawn explicitly.

Clusters are stored in preallocated slots. A slot of size 0 is free; only the first `n_slots` are initialised.
"""

from dataclasses import dataclass
from math import exp, lgamma, log, sqrt

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import ArrayLike

from .._runtime.jit import jit_cached
from .._validation import Parameter, ParameterError, Seed
from .chain import check_chain_length, run_interruptibly
from .two_groups import TwoGroups, to_finite_vector

N_AUXILIARY = 3
METROPOLIS_STEPS = 5

NormalPrior = tuple[float, float]


@dataclass(frozen=True)
class GibbsFit:
    """One chain. `table` has rank_mean, rank_mode and v, counted from the sampled labels, in input order.

    `rank_probs` is genes by ranks, and `n_clusters_probs` starts at one cluster. `clusters` has a row for
    each retained draw and cluster, lowest variance first: draw, size and variance.
    """

    table: pd.DataFrame
    rank_probs: np.ndarray
    n_clusters_probs: np.ndarray
    clusters: pd.DataFrame


def gibbs(
    data: ArrayLike | TwoGroups,
    *,
    log_variance: NormalPrior = (-3, 4),
    log_concentration: NormalPrior = (-3, 2),
    n_iter: int = 4000,
    burn_in: int = 1000,
    rng: Seed = 0,
) -> GibbsFit:
    """Fit the published model to z scores, or to the full data of `TwoGroups`.

    `log_variance` and `log_concentration` are the mean and sd of log τ² under G0 and of log γ; an sd of 0
    fixes γ. The chain starts with one cluster, and drops the first `burn_in` of its `n_iter` sweeps.

    Examples
    --------
    >>> fit = paper.gibbs(paper.simulation_1().z)
    >>> fit.table.nlargest(5, "rank_mean")
    """
    check_chain_length(n_iter, burn_in)
    priors = np.array([log_variance, log_concentration], dtype=float)
    if not (np.isfinite(priors).all() and priors[0, 1] > 0 and priors[1, 1] >= 0):
        raise ParameterError(
            t"{Parameter('log_variance', log_variance)} and "
            t"{Parameter('log_concentration', log_concentration)} must be finite (mean, sd) pairs with "
            t"sd > 0; the second may also have an sd of 0."
        )
    if isinstance(data, TwoGroups):
        observed = data.difference, data.squares, data.n_controls, data.n_cases
    else:
        observed = to_finite_vector(data, "data"), np.empty(0), 0, 0
    rank_counts, cluster_rows = run_interruptibly(
        _run_chain, rng, *observed, *map(tuple, priors), n_iter, burn_in
    )
    clusters = pd.DataFrame(cluster_rows, columns=["draw", "size", "variance"])
    draw_count = n_iter - burn_in
    rank_probs = rank_counts / draw_count
    table = pd.DataFrame(
        {
            "rank_mean": rank_counts @ np.arange(1, rank_counts.shape[1] + 1) / draw_count,
            "rank_mode": rank_counts.argmax(axis=1) + 1,
            "v": 1 - rank_probs[:, 0],
        }
    )
    return GibbsFit(table, rank_probs, np.bincount(np.bincount(clusters["draw"]))[1:] / draw_count, clusters)


@jit_cached
def _run_chain(
    stop_flag: np.ndarray,
    rng: Generator,
    observed: np.ndarray,
    squares: np.ndarray,
    n_controls: int,
    n_cases: int,
    base: NormalPrior,
    log_concentration: NormalPrior,
    n_iter: int,
    burn_in: int,
) -> tuple[np.ndarray, list[tuple[int, int, float]]]:
    """With no `squares`, `observed` contains z scores, which are used as fixed values of β."""
    n = observed.size
    beta = observed.copy()
    sigma2 = squares / (n_controls + n_cases)
    labels, sizes, theta = np.zeros(n, np.int64), np.zeros(n, np.int64), np.zeros(n)
    sizes[0], theta[0] = n, log(np.mean(beta**2) + exp(base[0]))
    n_slots = labels.max() + 1
    log_gamma = log_concentration[0]
    rank_counts = np.zeros((n, 1), np.int64)
    cluster_ranks = np.zeros(n, np.int64)
    cluster_rows = []
    for draw in range(-burn_in, n_iter - burn_in):
        if stop_flag[0]:
            break
        if squares.size:
            tau2 = np.exp(theta[:n_slots])[labels]
            _update_regressions(rng, beta, sigma2, tau2, observed, squares, n_controls, n_cases)
        n_slots = _update_labels(rng, beta, labels, sizes, theta, n_slots, exp(log_gamma), base)
        occupied = np.flatnonzero(sizes[:n_slots])
        sum_of_squares = np.bincount(labels, beta**2)
        for cluster in occupied:
            theta[cluster] = _update_log_variance(
                rng, theta[cluster], sizes[cluster], sum_of_squares[cluster], base
            )
        if log_concentration[1] > 0:
            log_gamma = _update_log_concentration(rng, log_gamma, occupied.size, n, log_concentration)
        if draw < 0:
            continue
        if occupied.size > rank_counts.shape[1]:
            rank_counts = np.hstack(
                (rank_counts, np.zeros((n, occupied.size - rank_counts.shape[1]), np.int64))
            )
        for rank, cluster in enumerate(occupied[np.argsort(theta[occupied])]):
            cluster_ranks[cluster] = rank
            cluster_rows.append((draw, sizes[cluster], exp(theta[cluster])))
        for i in range(n):
            rank_counts[i, cluster_ranks[labels[i]]] += 1
    return rank_counts, cluster_rows


@jit_cached
def _update_regressions(
    rng: Generator,
    beta: np.ndarray,
    sigma2: np.ndarray,
    tau2: np.ndarray,
    difference: np.ndarray,
    squares: np.ndarray,
    n_controls: int,
    n_cases: int,
) -> None:
    """Draw (β, α) as a block, then σ². α has a flat prior, and is measured from the controls' mean."""
    n = n_controls + n_cases
    for i in range(beta.size):
        sampling_variance = sigma2[i] * (1 / n_controls + 1 / n_cases)
        shrinkage = tau2[i] / (tau2[i] + sampling_variance)
        beta[i] = rng.normal(shrinkage * difference[i], sqrt(shrinkage * sampling_variance))
        alpha = rng.normal(n_cases * (difference[i] - beta[i]) / n, sqrt(sigma2[i] / n))
        residual = squares[i] + n_controls * alpha**2 + n_cases * (difference[i] - alpha - beta[i]) ** 2
        sigma2[i] = residual / rng.chisquare(n)


@jit_cached
def _update_labels(
    rng: Generator,
    beta: np.ndarray,
    labels: np.ndarray,
    sizes: np.ndarray,
    theta: np.ndarray,
    n_slots: int,
    gamma: float,
    base: NormalPrior,
) -> int:
    """Reassign each gene to an occupied cluster or an auxiliary draw from G0. Returns the new `n_slots`."""
    precision = np.empty(beta.size)
    precision[:n_slots] = np.exp(-theta[:n_slots])
    auxiliary = np.empty(N_AUXILIARY)
    weight = np.empty(beta.size + N_AUXILIARY)
    for i in range(beta.size):
        old_label, square = labels[i], beta[i] ** 2
        sizes[old_label] -= 1
        max_log_weight = -np.inf
        for a in range(N_AUXILIARY):
            auxiliary[a] = (
                theta[old_label] if a == 0 and sizes[old_label] == 0 else rng.normal(base[0], base[1])
            )
            weight[n_slots + a] = -0.5 * (auxiliary[a] + square * exp(-auxiliary[a]))
            max_log_weight = max(max_log_weight, weight[n_slots + a])
        for cluster in range(n_slots):
            weight[cluster] = (
                -0.5 * (theta[cluster] + square * precision[cluster]) if sizes[cluster] else -np.inf
            )
            max_log_weight = max(max_log_weight, weight[cluster])
        total = 0.0
        for cluster in range(n_slots + N_AUXILIARY):
            if weight[cluster] - max_log_weight > -700:  # exp is slow where it underflows
                total += (sizes[cluster] if cluster < n_slots else gamma / N_AUXILIARY) * exp(
                    weight[cluster] - max_log_weight
                )
            weight[cluster] = total
        new_label, threshold = 0, rng.random() * total
        while weight[new_label] <= threshold:
            new_label += 1
        if new_label >= n_slots:
            value = auxiliary[new_label - n_slots]
            new_label = int(np.argmin(sizes[: n_slots + 1]))
            theta[new_label], precision[new_label] = value, exp(-value)
            n_slots = max(n_slots, new_label + 1)
        labels[i] = new_label
        sizes[new_label] += 1
    return n_slots


@jit_cached
def _update_log_variance(
    rng: Generator, theta: float, size: int, sum_of_squares: float, base: NormalPrior
) -> float:
    def compute_log_density(x: float) -> float:
        return -0.5 * (size * x + sum_of_squares * exp(-x) + ((x - base[0]) / base[1]) ** 2)

    step_size = 2.4 / sqrt(size / 2 + base[1] ** -2)
    for _ in range(METROPOLIS_STEPS):
        proposal = rng.normal(theta, step_size)
        if compute_log_density(theta) - compute_log_density(proposal) < rng.standard_exponential():
            theta = proposal
    return theta


@jit_cached
def _update_log_concentration(rng: Generator, current: float, k: int, n: int, prior: NormalPrior) -> float:
    def compute_log_density(x: float) -> float:
        return k * x + lgamma(exp(x)) - lgamma(exp(x) + n) - 0.5 * ((x - prior[0]) / prior[1]) ** 2

    step_size = 2.4 / sqrt(k - 1 + prior[1] ** -2)
    for _ in range(METROPOLIS_STEPS):
        proposal = rng.normal(current, step_size)
        if compute_log_density(current) - compute_log_density(proposal) < rng.standard_exponential():
            current = proposal
    return current
