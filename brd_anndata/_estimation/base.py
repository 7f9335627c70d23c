"""What every estimator provides."""

from typing import NamedTuple, Protocol

import numpy as np

from .._design.design import SubsetDesign
from .._estimates import EffectEstimates

EXPRESSION_COLUMNS = ("mean_group", "mean_reference", "pct_group", "pct_reference")


class LinearFit(NamedTuple):
    """One contrast before moderation. A constant gene has coefficients and a variance of 0."""

    coefficients: np.ndarray  # the contrast's whitened components x genes; NaN if inestimable
    variance: np.ndarray  # of the residuals, or the dispersion of counts
    unscaled_variance: np.ndarray  # se² / variance
    df: np.ndarray
    mean: np.ndarray
    expression: np.ndarray  # EXPRESSION_COLUMNS x genes; without two groups, the reference's are NaN
    robust_variance_ratio: np.ndarray | float = 1.0  # the unequal-variance se² over the pooled one
    df_fraction: np.ndarray | float = 1.0  # of `df` that informs the variance
    min_se_squared: np.ndarray | float = 0.0  # applies after moderation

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
def compute_side_ratios(
    numerators: np.ndarray, denominators: np.ndarray, sides: np.ndarray | None
) -> np.ndarray:
    """The ratio of the sums over the group's rows and over the reference's, or over all and NaN."""
    weights = np.outer([1.0, 0.0], np.ones(len(numerators))) if sides is None else sides.astype(float)
    return weights @ numerators / (weights @ denominators)
