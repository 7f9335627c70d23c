"""Adjust the scores of gene sets for the hidden factors of the genes."""

import numpy as np

from .._design.estimability import FactorCount
from .._estimates import EffectEstimates
from .._estimation.base import LinearFit, SubsetEstimator
from .._estimation.confounding import apply_genomic_control, remove_confounding
from .._estimation.factor_loadings import FactorRegression, Loadings, build_factor_regressions
from .._estimation.factor_scores import compute_factor_scores
from .._estimation.gaussian import build_gaussian_estimators
from .._preprocessing.prepared import PreparedData
from .set_statistics import select_fit_columns


def adjust_sets_for_factors(
    genes: PreparedData, sets: PreparedData, estimators: list[SubsetEstimator], n_factors: FactorCount
) -> list[SubsetEstimator]:
    """The factors and their confounding come from the genes: sets can be few, and they overlap."""
    subsets = [estimator.subset for estimator in estimators]
    scores = compute_factor_scores(genes, subsets, n_factors)
    regressions = (build_factor_regressions(data, subsets, scores, n_factors) for data in (genes, sets))
    parts = zip(estimators, build_gaussian_estimators(genes, subsets), *regressions, strict=True)
    return [_AdjustedSetEstimator(*part) if part[-1].factor_count else part[0] for part in parts]


class _AdjustedSetEstimator:
    def __init__(self, sets: SubsetEstimator, genes: SubsetEstimator, *regressions: FactorRegression) -> None:
        self.subset, self._estimators, self._regressions = sets.subset, (genes, sets), regressions

    def fit_contrast(self, index: int) -> LinearFit:
        fits = [estimator.fit_contrast(index) for estimator in self._estimators]
        loadings = [regression.compute_loadings(index) for regression in self._regressions]
        adjusted = remove_confounding(
            LinearFit._make(
                np.hstack(pair) if np.ndim(pair[0]) else pair[0] for pair in zip(*fits, strict=True)
            ),
            Loadings._make(map(np.concatenate, zip(*loadings, strict=True))),
        )
        return select_fit_columns(adjusted, slice(len(fits[0].mean), None))

    def compute_estimates(self, index: int, fit: LinearFit, *, moderate: bool) -> EffectEstimates:
        estimates = self._estimators[1].compute_estimates(index, fit, moderate=moderate)
        return apply_genomic_control(estimates, fit.df)
