"""Unrecorded sources of variation: found in the residuals, and related to each contrast through the genes."""

from .._design.estimability import FactorCount
from .._estimates import EffectEstimates
from .._preprocessing.prepared import PreparedData
from .base import LinearFit, SubsetEstimator
from .confounding import apply_genomic_control, remove_confounding
from .factor_loadings import FactorRegression, build_factor_regressions
from .factor_scores import compute_factor_scores


def adjust_for_factors(
    data: PreparedData, estimators: list[SubsetEstimator], n_factors: FactorCount
) -> list[FactorAdjustedEstimator]:
    # An estimator's own design may be aggregated, but factors need a row for each row of the matrix.
    locations = {
        contrast.name: (subset, index)
        for subset in data.design.build_subsets()
        for index, contrast in enumerate(subset.contrasts)
    }
    subsets = []
    for estimator in estimators:
        located = [locations[contrast.name] for contrast in estimator.subset.contrasts]
        subsets.append(located[0][0].select_contrasts([index for _, index in located]))
    scores = compute_factor_scores(data, subsets, n_factors)
    regressions = build_factor_regressions(data, subsets, scores, n_factors)
    return list(map(FactorAdjustedEstimator, estimators, regressions, strict=True))


class FactorAdjustedEstimator:
    def __init__(self, estimator: SubsetEstimator, regression: FactorRegression) -> None:
        self._estimator, self._regression = estimator, regression
        self.subset, self.factor_count = estimator.subset, regression.factor_count

    def fit_contrast(self, index: int) -> LinearFit:
        fit = self._estimator.fit_contrast(index)
        return remove_confounding(fit, self._regression.compute_loadings(index)) if self.factor_count else fit

    def compute_estimates(self, index: int, fit: LinearFit, *, moderate: bool) -> EffectEstimates:
        estimates = self._estimator.compute_estimates(index, fit, moderate=moderate)
        return apply_genomic_control(estimates, fit.df) if self.factor_count else estimates
