"""Log-linear regression of counts with the variance μ + αμ², for many genes at once."""

from functools import cached_property

import numpy as np
from scipy import sparse

from .._runtime import simd
from .._runtime.jit import jit_cached
from .elimination import LANES, Buffers, WeightedRegression, eliminate_columns

_MAX_ITERATIONS, _MAX_STEP = 50, 3.0
_DEVIANCE_TOLERANCE = 1e-3  # of the last step, which leaves about its square


class LogLinearModel:
    """A Poisson model with one rate, or with one for each row, needs no `matrix`."""

    def __init__(self, matrix: sparse.csr_array | None, rank: int) -> None:
        self._matrix, self.rank = matrix, rank

    @cached_property
    def _regression(self) -> WeightedRegression:
        return WeightedRegression(self._matrix)

    def fit_log_rates(self, counts: np.ndarray, exposures: np.ndarray, alpha: float) -> np.ndarray:
        """The fitted log(counts / exposures), which broadcast to rows x genes. Both must be positive."""
        if self.rank == len(counts):
            return np.log(counts / exposures)
        if self.rank == 1 and not alpha:
            return np.log(counts.sum(axis=0, keepdims=True) / exposures.sum(axis=0))
        log_rates, regression = np.empty(counts.shape), self._regression
        _maximize_likelihood(regression.buffers, regression.width, counts, exposures, alpha, log_rates)
        return log_rates

    def compute_observed_rank(self, is_observed: np.ndarray) -> np.ndarray:
        """For each gene, the rank of the rows in which it has a value."""
        if self._matrix is None:
            return np.minimum(is_observed.sum(axis=0), self.rank)
        return self._regression.solve(is_observed.astype(float), np.zeros(is_observed.shape)).rank


def compute_log_likelihood(
    counts: np.ndarray, log_rates: np.ndarray, means: np.ndarray, alpha: float
) -> np.ndarray:
    """For each gene, without the terms that do not depend on the rates."""
    losses = (counts + 1 / alpha) * np.log(1 + alpha * means) if alpha else means
    return (counts * log_rates - losses).sum(axis=0)


@jit_cached
def _maximize_likelihood(
    buffers: tuple[Buffers, Buffers, Buffers],
    width: int,
    counts: np.ndarray,
    exposures: np.ndarray,
    alpha: float,
    out: np.ndarray,
) -> None:
    """Newton's method, from a fit to the logs of smoothed rates. A gene stops once it has converged."""
    row_count, gene_count = counts.shape
    y, e, log_rates = np.ones((row_count, LANES)), np.ones((row_count, LANES)), np.zeros((row_count, LANES))
    weights, scores, steps = np.zeros_like(y), np.zeros_like(y), np.zeros_like(y)
    totals, columns, scales = np.zeros((2, LANES)), np.zeros((3, width, LANES)), np.zeros((2, LANES))
    for start in range(0, gene_count, LANES):
        totals.fill(0)
        for i in range(row_count):
            for g in range(LANES):
                gene = min(start + g, gene_count - 1)
                y[i, g], e[i, g] = counts[i, gene], exposures[i, min(gene, exposures.shape[1] - 1)]
                totals[0, g] += y[i, g]
                totals[1, g] += e[i, g]
        for i in range(row_count):
            for g in range(LANES):
                added = min(totals[0, g], 0.5 * row_count)
                mean = (y[i, g] + added * e[i, g] / totals[1, g]) * totals[0, g] / (totals[0, g] + added)
                weights[i, g] = mean / (1 + alpha * mean)
                scores[i, g] = weights[i, g] * simd.log(mean / e[i, g])
        log_rates.fill(0)
        scales.fill(1)  # of each gene's step, and whether it is still active

        for iteration in range(_MAX_ITERATIONS):
            totals.fill(0)
            steps.fill(0)
            eliminate_columns(*buffers, weights, scores, width, totals, steps, columns)
            # Newton's step overshoots exponentially where a rate is far too low.
            for i in range(row_count if iteration else 0):
                for g in range(LANES):
                    scales[0, g] = min(scales[0, g], _MAX_STEP / max(steps[i, g], _MAX_STEP))
            for i in range(row_count):
                for g in range(LANES):
                    log_rates[i, g] += scales[0, g] * steps[i, g]
            active_count = 0.0
            for g in range(LANES):
                scales[1, g] *= iteration == 0 or totals[1, g] > _DEVIANCE_TOLERANCE
                scales[0, g] = scales[1, g]
                active_count += scales[1, g]
            if not active_count:
                break
            for i in range(row_count):
                for g in range(LANES):
                    mean = e[i, g] * simd.exp(min(log_rates[i, g], 200.0))
                    inverse = 1 / (1 + alpha * mean)
                    scores[i, g] = (y[i, g] - mean) * inverse
                    # The observed information, but at least half of the expected, which bounds a step down.
                    weights[i, g] = mean * inverse * max((1 + alpha * y[i, g]) * inverse, 0.5)
        for i in range(row_count):
            for g in range(min(LANES, gene_count - start)):
                out[i, start + g] = log_rates[i, g]
