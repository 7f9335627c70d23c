"""The stages from an AnnData to the estimators of its contrasts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from anndata import AnnData

from .._design.contrast import Contrast
from .._design.design import SubsetDesign
from .._design.estimability import select_estimable_subsets
from .._design.groups import REST
from .._estimation.base import LinearFit, SubsetEstimator
from .._estimation.cell_counts import build_cell_count_estimators
from .._estimation.gaussian import build_gaussian_estimators
from .._estimation.latent_factors import adjust_for_factors
from .._estimation.voom import build_voom_estimators
from .._preprocessing.data_type import DataType
from .._preprocessing.prepared import PreparedData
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
    "bulk": build_voom_estimators,
    "cells": build_cell_count_estimators,
}


@dataclass(frozen=True)
class EstimatedContrasts:
    selection: MatrixSelection
    data: PreparedData
    tasks: list[tuple[SubsetEstimator, int]]  # for each contrast, its estimator and its index there
    warnings: list[Message]

    @property
    def contrasts(self) -> list[Contrast]:
        return [estimator.subset.contrasts[index] for estimator, index in self.tasks]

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

    estimators = _ESTIMATOR_BUILDERS[data.scale.data_type](data, subsets)
    if params.n_factors:
        estimators = adjust_for_factors(data, list(estimators), params.n_factors)
    tasks = [
        (estimator, index) for estimator in estimators for index in range(len(estimator.subset.contrasts))
    ]
    return EstimatedContrasts(selection, data, tasks, [*data.warnings, *warnings])
