"""The stages from an AnnData to the estimators of its contrasts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from anndata import AnnData

from .._design.contrast import Contrast
from .._design.design import SubsetDesign
from .._design.estimability import FactorCount, select_estimable_subsets
from .._design.groups import REST
from .._estimates import EffectEstimates
from .._estimation.base import EXPRESSION_COLUMNS, LinearFit, SubsetEstimator, compute_side_ratios
from .._estimation.cell_counts import build_cell_count_estimators
from .._estimation.gaussian import build_gaussian_estimators
from .._estimation.latent_factors import adjust_for_factors
from .._estimation.sample_counts import build_sample_count_estimators
from .._preprocessing.data_type import DataType, Scale
from .._preprocessing.prepared import PreparedData
from .._preprocessing.rows import group_subsets_by_rows
from .._preprocessing.selection import MatrixSelection
from .._runtime import logging
from .._runtime.thread_pool import OrderedThreadPool
from .._validation import Message, Parameter
from .params import RankParams
from .prepare import prepare_data

_ESTIMATOR_BUILDERS: dict[
    DataType, Callable[[PreparedData, list[SubsetDesign]], Sequence[SubsetEstimator]]
] = {
    "none": build_gaussian_estimators,
    "log": build_gaussian_estimators,
    "bulk": build_sample_count_estimators,
    "cells": build_cell_count_estimators,
}


_MEAN_OFFSET = 1e-9  # as in scanpy's fold changes


class ContrastEstimate(NamedTuple):
    effects: EffectEstimates
    expression: dict[str, np.ndarray]
    log_fold_changes: np.ndarray
    factor_count: int


@dataclass(frozen=True)
class EstimatedContrasts:
    selection: MatrixSelection
    data: PreparedData
    tasks: list[tuple[SubsetEstimator, int]]  # for each contrast, its estimator and its index there
    warnings: list[Message]

    @property
    def contrasts(self) -> list[Contrast]:
        return [estimator.subset.contrasts[index] for estimator, index in self.tasks]

    def estimate_contrast(self, contrast_index: int, *, moderate: bool) -> ContrastEstimate:
        estimator, index = self.tasks[contrast_index]
        fit = estimator.fit_contrast(index)
        return ContrastEstimate(
            estimator.compute_estimates(index, fit, moderate=moderate),
            _summarize_expression(fit, self.data, estimator.subset, index),
            _compute_log_fold_changes(fit, self.data.scale, estimator.subset),
            getattr(estimator, "factor_count", 0),
        )

    def fit_least_squares(self) -> LinearFit:
        """The first contrast without weights on a log scale, whatever its own estimator is."""
        subsets, _ = select_estimable_subsets(self.data.design, 0)
        return build_gaussian_estimators(self.data, subsets[:1])[0].fit_contrast(0)


def estimate_contrasts(
    adata: AnnData, params: RankParams, thread_pool: OrderedThreadPool
) -> EstimatedContrasts:
    selection, data = prepare_data(adata, params, thread_pool)
    logging.info(f"Ranking genes on {selection.label}: {data.describe_scale()}.")
    for message in data.warnings:  # first, since dropped samples may be why no contrast is left
        logging.warn(message)
    subsets, warnings = select_estimable_subsets(data.stratum_design or data.design, params.n_factors)
    first, group = subsets[0].contrasts[0], data.design.group
    if first.reference == REST and not first.reversed_name and REST in group.labels:
        warnings.append(
            t"{Parameter('reference', REST)} means all other groups. To compare with the group 'rest' of "
            t"{group.name!r}, rename it."
        )
    for message in warnings:
        logging.warn(message)

    estimators = build_estimators(data, subsets, params.n_factors)
    tasks = [
        (estimator, index) for estimator in estimators for index in range(len(estimator.subset.contrasts))
    ]
    return EstimatedContrasts(selection, data, tasks, [*data.warnings, *warnings])


def build_estimators(
    data: PreparedData, subsets: list[SubsetDesign], n_factors: FactorCount
) -> list[SubsetEstimator]:
    estimators: dict[int, SubsetEstimator] = {}
    for rows_data, group in group_subsets_by_rows(data, subsets):
        built: Sequence[SubsetEstimator] = _ESTIMATOR_BUILDERS[data.scale.data_type](rows_data, group)
        built = adjust_for_factors(rows_data, list(built), n_factors) if n_factors else built
        estimators |= {id(estimator.subset): estimator for estimator in built}
    return [estimators[id(subset)] for subset in subsets]


def _summarize_expression(
    fit: LinearFit, data: PreparedData, subset: SubsetDesign, index: int
) -> dict[str, np.ndarray]:
    expression = fit.expression
    if data.design.sample is not None and (sums := data.cell_sums):  # fractions of cells, not of samples
        codes, sides = subset.design.parent_codes, subset.compute_sides(index)
        rows = subset.rows if codes is None else np.flatnonzero(codes >= 0)
        if sides is not None and codes is not None:
            sides = sides[:, np.argsort(subset.rows)[codes[rows]]]
        fractions = compute_side_ratios(sums.nonzero_counts[rows], sums.cell_counts[rows], sides)
        expression = np.vstack([expression[:2], fractions[:, data.gene_mask]])
    return dict(zip(EXPRESSION_COLUMNS, expression, strict=True))


def _compute_log_fold_changes(fit: LinearFit, scale: Scale, subset: SubsetDesign) -> np.ndarray:
    """On log1p values, scanpy's log2 ratio of the back-transformed means; otherwise the estimate."""
    if scale.is_standardized or subset.is_joint:
        return np.full(len(fit.mean), np.nan)
    if not scale.log_of_base:
        return fit.estimate
    if not subset.tests_indicators:
        return fit.estimate * (scale.log_of_base / np.log(2))
    means = np.maximum([fit.expression[1] + fit.estimate, fit.expression[1]], 0)
    group, reference = np.expm1(np.minimum(means * scale.log_of_base, 300)) + _MEAN_OFFSET
    return np.log2(group / reference)
