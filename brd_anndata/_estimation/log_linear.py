"""Log-linear regression of counts with the variance μ + αμ², for many genes at once."""

from functools import cached_property

import numpy as np
from scipy import sparse

from .._runtime import simd
from .._runtime.jit import jit_cached
from .elimination import WeightedRegression

_MAX_ITERATIONS, _MAX_STEP, _DEVIANCE_TOLERANCE = 50, 3.0, 1e-5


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
        return self._iterate_newton_steps(counts, np.broadcast_to(exposures, counts.shape).copy(), alpha)

    def compute_observed_rank(self, is_observed: np.ndarray) -> np.ndarray:
        """For each gene, the rank of the rows in which it has a value."""
        if self._matrix is None:
            return np.minimum(is_observed.sum(axis=0), self.rank)
        return self._regression.solve(is_observed.astype(float), np.zeros(is_observed.shape)).rank

    def _iterate_newton_steps(self, counts: np.ndarray, exposures: np.ndarray, alpha: float) -> np.ndarray:
        """From a fit to the logs of smoothed rates. Converged genes leave the batch."""
        totals = counts.sum(axis=0)
        smoothed = counts + exposures * (np.minimum(totals, 0.5 * len(counts)) / exposures.sum(axis=0))
        smoothed *= totals / smoothed.sum(axis=0)
        weights = smoothed / (1 + alpha * smoothed)
        log_rates = result = self._regression.solve(weights, weights * np.log(smoothed / exposures)).fitted
        active = np.arange(counts.shape[1])
        for _ in range(_MAX_ITERATIONS):
            weights, scores = np.empty((2, *counts.shape))
            _compute_derivatives(*(a.ravel() for a in (counts, exposures, log_rates, weights, scores)), alpha)
            _, decrement, step, *_ = self._regression.solve(weights, scores)
            # Newton's step overshoots exponentially where a rate is far too low.
            step *= _MAX_STEP / np.maximum(step.max(axis=0), _MAX_STEP)
            log_rates += step
            is_active = decrement > _DEVIANCE_TOLERANCE
            if not is_active.all():
                result[:, active[~is_active]] = log_rates[:, ~is_active]
                if not len(active := active[is_active]):
                    break
                log_rates, counts, exposures = (
                    a.compress(is_active, 1) for a in (log_rates, counts, exposures)
                )
        else:
            result[:, active] = log_rates
        return result


def compute_log_likelihood(
    counts: np.ndarray, log_rates: np.ndarray, means: np.ndarray, alpha: float
) -> np.ndarray:
    """For each gene, without the terms that do not depend on the rates."""
    losses = (counts + 1 / alpha) * np.log1p(alpha * means) if alpha else means
    return (counts * log_rates - losses).sum(axis=0)


@jit_cached
def _compute_derivatives(
    counts: np.ndarray,
    exposures: np.ndarray,
    log_rates: np.ndarray,
    weights: np.ndarray,
    scores: np.ndarray,
    alpha: float,
) -> None:
    for i in range(len(counts)):
        mean = exposures[i] * simd.exp(min(log_rates[i], 200.0))
        inverse = 1 / (1 + alpha * mean)
        scores[i] = (counts[i] - mean) * inverse
        # The observed information, but at least half of the expected one, which bounds a step downwards.
        weights[i] = mean * inverse * max((1 + alpha * counts[i]) * inverse, 0.5)
