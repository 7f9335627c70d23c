"""Least squares from the values themselves, for genes with missing values or a large offset."""

import numpy as np
from scipy import sparse

from .._design.design import SubsetDesign
from .base import LinearFit
from .detection_limit import impute_detection_limit
from .elimination import WeightedRegression
from .least_squares import get_joint_xx, solve_projected
from .robust_variance import GroupMoments, Moments, RobustSums, SandwichSums, compute_standardized_powers


class PerGeneRegression:
    """`y` is rows x genes, and is overwritten. A missing value has the weight 0."""

    def __init__(self, subset: SubsetDesign, y: np.ndarray, detection_limit: float) -> None:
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

            def sum_rows(indicators: sparse.csr_array) -> list[Moments]:
                return list(map(Moments, *(indicators.T @ term for term in terms), strict=True))

            column = subset.reference_column
            reference = None if column is None else sum_rows(subset.get_columns(np.array([column])))[0]
            self._robust_sums = [GroupMoments(group, reference) for group in sum_rows(tested)]
        elif not subset.is_joint:
            u = compute_standardized_powers(tested).T
            self._robust_sums = [SandwichSums(u @ is_observed, u[:3] @ y, u[1] @ squares)]

        regression = WeightedRegression(subset.nuisance, tested)
        result = regression.solve(is_observed, y)
        self._yy = squares.sum(axis=0) - result.explained_squares
        dimension = subset.projection.dimension if subset.is_joint else 1
        self._df = np.minimum(self._moments.n - result.rank - dimension, max_df)
        xx, xy = result.xx, result.xy[:, None]
        if subset.is_joint:
            projection = subset.projection
            root = projection.tested_whitening @ projection.tested_gram / np.sqrt(get_joint_xx(subset))
            full = regression.solve(is_observed, y, is_joint=True)
            components = root @ full.coefficients
            # The one precision of all components that gives the gene's own F statistic.
            with np.errstate(invalid="ignore", divide="ignore"):
                precision = np.nansum(full.xy**2 / full.xx, axis=0) / (components**2).sum(axis=0)
            precision[~(precision > 0)] = get_joint_xx(subset)
            precision[full.rank - result.rank != dimension] = np.nan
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
