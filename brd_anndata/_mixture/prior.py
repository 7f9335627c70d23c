"""The Dirichlet-process prior: its base distribution G0 and its concentration γ."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import exp1, gammaln, logsumexp

from .._validation import Parameter, ParameterError

MIN_MASS = 1e-3  # atoms that expect fewer genes than this are dropped from G
LOG_MIN_MASS = math.log(MIN_MASS)
EMPTY_ATOM_RATE = float(exp1(MIN_MASS))  # G has γ times as many atoms that contain no gene
MAX_ATOMS = 400


@dataclass(frozen=True)
class Prior:
    """Normal priors, each as (mean, sd). An omitted one keeps the preset's value.

    Parameters
    ----------
    log_variance
        G0, the prior on log τ², in the squared units of the estimates.
    log_concentration
        The prior on log γ. An sd of 0 fixes γ.

    Examples
    --------
    >>> prior = brd.Prior(log_concentration=(-3, 2))
    >>> sc.tl.brd_rank(adata, "condition", prior=prior)
    """

    log_variance: tuple[float, float] | None = None
    log_concentration: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        for name, pair in vars(self).items():
            if pair is None:
                continue
            if np.shape(pair) != (2,) or not np.isfinite(pair).all() or pair[1] < 0:
                raise ParameterError(
                    t"{Parameter(name, pair)} must be (mean, sd): two finite numbers, with sd >= 0."
                )
            object.__setattr__(self, name, (float(pair[0]), float(pair[1])))
        if self.log_variance and self.log_variance[1] == 0:
            raise ParameterError(
                t"{Parameter('log_variance', self.log_variance)} must have sd > 0, or all clusters are equal."
            )


class ResolvedPrior(NamedTuple):
    g0_mean: float
    g0_sd: float
    log_concentration_mean: float
    log_concentration_sd: float

    def rescale(self, unit: float) -> ResolvedPrior:
        """The same prior for estimates that are divided by `unit`."""
        return self._replace(g0_mean=self.g0_mean - 2 * math.log(unit))


@lru_cache(maxsize=64)
def compute_log_atom_count_prior(gene_count: int, mean: float, sd: float) -> np.ndarray:
    """log V(J) for J = 0 ... MAX_ATOMS, up to a constant, with γ integrated out."""
    deviates = np.linspace(-8, 8, 801) if sd else np.zeros(1)
    log_gamma = np.clip(mean + sd * deviates, -600, 30)
    gamma = np.exp(log_gamma)
    weight = -(deviates**2) / 2 + gammaln(gamma) - gammaln(gamma + gene_count) - gamma * EMPTY_ATOM_RATE
    return logsumexp(weight - weight.max() + np.arange(MAX_ATOMS + 1)[:, None] * log_gamma, axis=1)
