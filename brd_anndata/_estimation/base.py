"""What every estimator provides."""

from typing import NamedTuple, Protocol

import numpy as np

from .._design.design import SubsetDesign
from .._estimates import EffectEstimates

EXPRESSION_COLUMNS = ("mean_group", "mean_reference", "pct_group", "pct_reference")


class LinearFit(NamedTuple):
    """One contrast before moderation. A constant gene has coefficients and a variance of 0."""

    coefficients: np.ndarray  # the contrast's whitened components x genes; NaN if inestimable
    variance: np.ndarray  # of the residuals
    df: np.ndarray
    unscaled_variance: np.ndarray  # se² / variance
    robust_variance_ratio: np.ndarray  # the unequal-variance se² over the pooled one
    mean: np.ndarray
    expression: np.ndarray  # EXPRESSION_COLUMNS x genes; without two groups, the reference's are NaN

    @property
    def estimate(self) -> np.ndarray:
        """The coefficient, or the root mean square of several."""
        return (
            self.coefficients[0]
            if len(self.coefficients) == 1
            else np.sqrt((self.coefficients**2).mean(axis=0))
        )


class SubsetEstimator(Protocol):
    """The contrasts of one `SubsetDesign`. Its methods may be called from several threads."""

    subset: SubsetDesign

    def fit_contrast(self, index: int) -> LinearFit: ...

    def compute_estimates(self, index: int, fit: LinearFit, *, moderate: bool) -> EffectEstimates: ...


@np.errstate(invalid="ignore", divide="ignore")
def compute_group_ratios(
    numerators: np.ndarray, denominators: np.ndarray, is_group: np.ndarray | None
) -> np.ndarray:
    """The ratio of the sums over the group's rows and over the others; without a group, over all and NaN."""
    is_group = np.ones(len(numerators), bool) if is_group is None else is_group
    return np.array(
        [numerators[rows].sum(axis=0) / denominators[rows].sum(axis=0) for rows in (is_group, ~is_group)]
    )
