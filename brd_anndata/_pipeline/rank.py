"""The stages from the estimators to the entry that is stored."""

from typing import Any

import numpy as np

from .._design.design import SubsetDesign
from .._estimation.base import EXPRESSION_COLUMNS, LinearFit, compute_group_ratios
from .._mixture import MAX_SVALUE, Diagnostics, fit_mixture
from .._preprocessing.data_type import Scale
from .._preprocessing.prepared import PreparedData
from .._results import ResultCollector
from .._runtime import logging
from .._runtime.thread_pool import OrderedThreadPool
from .._standalone import warn_if_unconverged
from .._validation import format_names
from .estimate import EstimatedContrasts
from .params import RankParams
from .samples import compute_size_factor_quantiles, tabulate_samples

_MEAN_OFFSET = 1e-9  # as in scanpy's fold changes


def rank_contrasts(
    estimated: EstimatedContrasts,
    params: RankParams,
    thread_pool: OrderedThreadPool,
) -> dict[str, Any]:
    selection, data, contrasts, options = (
        estimated.selection,
        estimated.data,
        estimated.contrasts,
        params.mixture,
    )
    streams, is_against_rest = (
        np.random.default_rng(params.rng).spawn(len(contrasts)),
        not params.design.references,
    )
    collector = ResultCollector(
        contrasts, data.gene_names[data.gene_mask], include_reversed=is_against_rest, preset=options.preset
    )

    def rank_contrast(contrast_index: int) -> tuple[Diagnostics, bool]:
        estimator, index = estimated.tasks[contrast_index]
        fit = estimator.fit_contrast(index)
        estimates = estimator.compute_estimates(index, fit, moderate=options.moderate_variance)
        posterior = fit_mixture(estimates, options, streams[contrast_index], thread_pool)
        expression = _summarize_expression(fit, data, estimator.subset, index)
        changes = _compute_log_fold_changes(fit, data.scale, estimator.subset)
        collector.add(contrast_index, posterior, changes, getattr(estimator, "factor_count", 0), expression)
        return posterior.diagnostics, _has_global_shift(posterior.columns)

    results = logging.track_progress(
        thread_pool.map(rank_contrast, range(len(contrasts))), len(contrasts), "Ranking"
    )
    shifted = []
    for (diagnostics, has_global_shift), contrast in zip(results, contrasts, strict=True):
        warn_if_unconverged(diagnostics, options, repr(contrast.name))
        shifted += [contrast.name] * has_global_shift
    if shifted:
        logging.warn(
            f"Most genes differ in {format_names(shifted, 10)}, but none has a rank above 1, so none is "
            "relevant. sc.get.brd_df still orders the genes. If the genes were filtered, fit all of them; "
            "otherwise check for a batch effect or a missing normalisation."
        )
    stored_params = params.serialize() | {
        "use_raw": selection.label == "raw" and selection.layer is None,
        "layer": selection.layer,
        "matrix": selection.label,
        "mask_var": params.mask_var if isinstance(params.mask_var, str | None) else selection.gene_mask,
        "transform": data.scale.data_type,
        "scale": data.describe_scale(),
        "effect_unit": "" if data.scale.data_type == "none" else "log2",
        "numeric_covariates": [name for name in params.design.covariates if name in data.design.column_names],
    }
    if len(params.design.references) == 1:  # as it is spelled in the column
        stored_params["reference"] = contrasts[0].reference
    samples = None if data.is_cells else tabulate_samples(data)
    entry = collector.build_entry(stored_params, samples, estimated.warnings)
    return entry | {"size_factor_quantiles": compute_size_factor_quantiles(data)}


def _has_global_shift(columns: dict[str, np.ndarray]) -> bool:
    return bool(not columns["relevant"].any() and np.mean(columns["svalue"] <= MAX_SVALUE) > 0.5)


def _summarize_expression(
    fit: LinearFit, data: PreparedData, subset: SubsetDesign, index: int
) -> dict[str, np.ndarray]:
    expression = fit.expression
    if data.design.sample is not None and (sums := data.cell_sums):  # fractions of cells, not of samples
        is_group = subset.compute_group_mask(index)
        fractions = compute_group_ratios(
            sums.nonzero_counts[subset.rows], sums.cell_counts[subset.rows], is_group
        )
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
