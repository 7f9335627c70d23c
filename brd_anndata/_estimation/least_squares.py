"""Least squares for the tested columns x, after the nuisance columns z are projected out."""

import numpy as np

from .._design.design import SubsetDesign
from .accumulators import SubsetSums
from .base import LinearFit
from .robust_variance import Moments, RobustSums

_ROUNDING_ERROR = 1e-13  # relative to a sum of squares


def get_joint_xx(subset: SubsetDesign) -> float:
    """The sum of squares of each whitened column, at which two balanced groups have their difference."""
    return len(subset.rows) / 4


@np.errstate(invalid="ignore", divide="ignore", over="ignore")
def solve_projected(
    xx: np.ndarray | float,
    xy: np.ndarray,
    yy: np.ndarray,
    df: np.ndarray | int,
    moments: Moments,
    robust_sums: RobustSums,
) -> LinearFit:
    """From the projected y and orthogonal columns x, a row of `xy` each. `xx` is NaN if inestimable."""
    ones, tolerance = np.ones(len(yy)), _ROUNDING_ERROR * moments.squares
    coefficients = xy * ((yy > tolerance) / xx)
    rss = yy - (coefficients * xy).sum(axis=0)
    rss *= rss > tolerance
    ratio = robust_sums.compute_variance_ratio(moments)
    ratio[~np.isfinite(ratio)] = 1
    sides = robust_sums.split_moments(moments)
    expression = np.array(
        [*(side.total / side.n for side in sides), *(side.nonzero_count / side.n for side in sides)]
    )
    return LinearFit(
        coefficients, rss / df, ones / xx, df * ones, moments.total / moments.n, expression, ratio
    )


class SharedRegression:
    """All genes at once, from sufficient statistics."""

    @np.errstate(invalid="ignore", over="ignore")
    def __init__(self, subset: SubsetDesign, sums: SubsetSums) -> None:
        self._subset, self._sums = subset, sums
        self._zy = subset.projection.nuisance_space.whiten(
            sums.compute_cross_products(subset.nuisance_columns)
        )
        self._yy = sums.moments.squares - (self._zy**2).sum(axis=0)

    @np.errstate(invalid="ignore")
    def fit_contrast(self, index: int) -> LinearFit:
        subset, sums, projection = self._subset, self._sums, self._subset.projection
        xy = sums.compute_cross_products(subset.get_tested_columns(index))
        if subset.is_joint:
            xx = get_joint_xx(subset)
            xy = np.sqrt(xx) * projection.tested_whitening @ (xy - projection.zx.T @ self._zy)
        else:
            xx, xy = projection.xx[index], xy - np.einsum("z,zg->g", projection.zx[:, index], self._zy)
        return solve_projected(
            xx, xy, self._yy, subset.residual_df, sums.moments, sums.compute_robust_sums(index)
        )
