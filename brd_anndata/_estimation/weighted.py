"""Least squares from the values themselves, for genes with weights or missing values of their own."""

import numpy as np
from scipy import sparse

from .._design.design import SubsetDesign
from .base import LinearFit
from .detection_limit import impute_detection_limit
from .elimination import eliminate_columns, sort_columns_by_density
from .least_squares import get_joint_xx, solve_projected
from .robust_variance import GroupMoments, Moments, RobustSums, SandwichSums, compute_standardized_powers


class PerGeneRegression:
    """`y`, `weights` and `offsets` are rows x genes; `y` is overwritten. A missing value has the weight 0."""

    def __init__(
        self,
        subset: SubsetDesign,
        y: np.ndarray,
        weights: np.ndarray | None,
        offsets: np.ndarray | None = None,
        detection_limit: float = np.nan,
    ) -> None:
        self._subset, tested, is_nonzero = subset, subset.tested, np.abs(y) > 0
        max_df = np.inf if np.isnan(detection_limit) else impute_detection_limit(y, subset, detection_limit)
        is_missing = np.isnan(y)
        self._offset = np.nan_to_num(y[is_missing.argmin(axis=0), np.arange(y.shape[1])])
        y -= self._offset
        y[is_missing] = 0
        terms = is_observed, _, squares, _ = 1.0 - is_missing, y, y * y, is_nonzero
        self._moments = Moments(*(term.sum(axis=0) for term in terms))
        self._robust_sums = [RobustSums()]
        if subset.tests_indicators:
            self._robust_sums = [
                GroupMoments(Moments(*sums))
                for sums in zip(*(tested.T @ term for term in terms), strict=True)
            ]
        elif not subset.is_joint:
            u = compute_standardized_powers(tested).T
            self._robust_sums = [SandwichSums(u @ is_observed, u[:3] @ y, u[1] @ squares)]

        if offsets is not None:
            y -= offsets
            squares = y * y
        weights, count = (
            is_observed if weights is None else weights * is_observed,
            len(subset.nuisance_columns),
        )
        matrix = sparse.hstack([sort_columns_by_density(subset.nuisance), tested], "csr")
        result = eliminate_columns(matrix, weights, y, matrix.shape[1] if subset.is_joint else count)
        self._yy = np.einsum("ig,ig->g", weights, squares) - result.compute_explained_squares(slice(count))
        dimension = subset.projection.dimension if subset.is_joint else 1
        self._df = np.minimum(
            self._moments.n - np.isfinite(result.xx[:count]).sum(axis=0) - dimension, max_df
        )
        xx, xy = result.xx[count:], result.xy[count:, None].copy()
        if subset.is_joint:
            projection = subset.projection
            root = projection.tested_whitening @ projection.tested_gram / np.sqrt(get_joint_xx(subset))
            components = root @ result.coefficients[count:]
            # The one precision of all components that gives the gene's own F statistic.
            with np.errstate(invalid="ignore", divide="ignore"):
                precision = result.compute_explained_squares(slice(count, None)) / (components**2).sum(axis=0)
            precision[~(precision > 0)] = get_joint_xx(subset)
            precision[np.isfinite(xx).sum(axis=0) != dimension] = np.nan
            xx, xy = precision[None], (components * precision)[None]
        self._xx, self._xy = np.where(self._df < 1, np.nan, xx), xy

    def fit_contrast(self, index: int) -> LinearFit:
        sums, contrast = self._robust_sums[index], self._subset.contrasts[index]
        fit = solve_projected(self._xx[index], self._xy[index], self._yy, self._df, self._moments, sums)
        sizes = contrast.n_group, contrast.n_reference
        fit.mean[:] += self._offset
        fit.expression[:2] += self._offset
        # A missing value counts as not detected.
        for row, side, size in zip((2, 3), sums.split_moments(self._moments), sizes, strict=True):
            fit.expression[row] = side.nonzero_count / (size or np.nan)
        return fit
