"""The stages from the estimators to the entry that is stored."""

from typing import Any

import numpy as np

from .._mixture import MAX_SVALUE, Diagnostics, fit_mixture
from .._results import ResultCollector
from .._runtime import logging
from .._runtime.thread_pool import OrderedThreadPool
from .._standalone import warn_if_unconverged
from .._validation import Parameter, ParameterError, format_names
from .estimate import EstimatedContrasts
from .params import RankParams
from .samples import compute_size_factor_quantiles, tabulate_samples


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
    joint_names = [contrast.name for contrast in contrasts if contrast.kind == "joint"]
    if joint_names and options.min_effect is not None:
        raise ParameterError(
            t"{Parameter('min_effect', options.min_effect)} does not apply to a joint contrast, which has "
            t"several effects: {format_names(joint_names, 5)}. Omit it, or test single coefficients with "
            t"{Parameter('contrasts')}."
        )
    streams, is_against_rest = (
        np.random.default_rng(params.rng).spawn(len(contrasts)),
        not params.design.references,
    )
    collector = ResultCollector(
        contrasts,
        data.gene_names[data.gene_mask],
        include_reversed=is_against_rest,
        rule=options.relevance_rule,
    )

    def rank_contrast(contrast_index: int) -> tuple[Diagnostics, bool]:
        estimate = estimated.estimate_contrast(contrast_index, moderate=options.moderate_variance)
        posterior = fit_mixture(estimate.effects, options, streams[contrast_index], thread_pool)
        collector.add(
            contrast_index, posterior, estimate.log_fold_changes, estimate.factor_count, estimate.expression
        )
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
            f"Most genes differ in {format_names(shifted, 10)}, but none has a rank above 1. If the genes "
            "were filtered, fit all of them; otherwise check for a batch effect or a missing normalisation."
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
    return bool(columns["rank_mode"].max() == 1 and np.mean(columns["svalue"] <= MAX_SVALUE) > 0.5)
