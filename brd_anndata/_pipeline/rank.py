"""The stages from the estimators to the entry that is stored."""

from functools import partial
from itertools import batched, chain
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from .._mixture import MAX_SVALUE, Diagnostics, MixtureOptions, fit_mixture
from .._results import ResultCollector
from .._runtime import logging
from .._runtime.thread_pool import OrderedThreadPool
from .._standalone import warn_if_unconverged
from .._validation import Parameter, ParameterError, format_names
from .estimate import EstimatedContrasts
from .params import RankParams
from .samples import compute_size_factor_quantiles, tabulate_samples

# A batch is one task of the thread pool. Each thread gets several, so that all finish at about the same time.
_MIN_BATCHES_PER_THREAD, _MAX_BATCH_VALUES = 8, 2**16  # contrasts x genes


class _ContrastOutcome(NamedTuple):
    diagnostics: Diagnostics
    has_global_shift: bool


def rank_contrasts(
    estimated: EstimatedContrasts, params: RankParams, thread_pool: OrderedThreadPool
) -> dict[str, Any]:
    data, contrasts, options = estimated.data, estimated.contrasts, params.mixture
    joint_names = [contrast.name for contrast in contrasts if contrast.kind == "joint"]
    if joint_names and options.min_effect is not None:
        raise ParameterError(
            t"{Parameter('min_effect', options.min_effect)} does not apply to a joint contrast, which has "
            t"several effects: {format_names(joint_names, 5)}. Omit it, or test single coefficients with "
            t"{Parameter('contrasts')}."
        )
    genes = data.gene_names[data.gene_mask]
    collector = ResultCollector(
        contrasts, genes, include_reversed=not params.design.references, rule=options.relevance_rule
    )
    streams = np.random.default_rng(params.rng).spawn(len(contrasts))
    batch_size = min(
        len(contrasts) // (_MIN_BATCHES_PER_THREAD * thread_pool.count), _MAX_BATCH_VALUES // len(genes)
    )
    batch_outcomes = thread_pool.map(
        partial(_rank_batch, estimated, options, streams, collector, thread_pool),
        batched(range(len(contrasts)), max(batch_size, 1), strict=False),
    )
    outcomes = logging.track_progress(chain.from_iterable(batch_outcomes), len(contrasts), "Ranking")
    shifted_names = []
    for (diagnostics, has_global_shift), contrast in zip(outcomes, contrasts, strict=True):
        warn_if_unconverged(diagnostics, options, repr(contrast.name))
        shifted_names += [contrast.name] * has_global_shift
    if shifted_names:
        logging.warn(
            f"Most genes differ in {format_names(shifted_names, 10)}, but none has a rank above 1. If the "
            "genes were filtered, fit all of them; otherwise check for a batch effect or a missing "
            "normalisation."
        )
    samples = None if data.is_cells else tabulate_samples(data)
    entry = collector.build_entry(_serialize_params(estimated, params), samples, estimated.warnings)
    return entry | {"size_factor_quantiles": compute_size_factor_quantiles(data)}


def _rank_batch(
    estimated: EstimatedContrasts,
    options: MixtureOptions,
    streams: list[Generator],
    collector: ResultCollector,
    thread_pool: OrderedThreadPool,
    indices: tuple[int, ...],
) -> list[_ContrastOutcome]:
    """Estimate, fit and store. Each contrast has its own stream, so its result is the same in any batch."""
    estimates = [estimated.estimate_contrast(index, moderate=options.moderate_variance) for index in indices]
    posteriors = [
        fit_mixture(estimate.effects, options, streams[index], thread_pool)
        for index, estimate in zip(indices, estimates, strict=True)
    ]
    for index, estimate, posterior in zip(indices, estimates, posteriors, strict=True):
        collector.add(index, posterior, estimate.log_fold_changes, estimate.factor_count, estimate.expression)
    return [
        _ContrastOutcome(posterior.diagnostics, _has_global_shift(posterior.columns))
        for posterior in posteriors
    ]


def _serialize_params(estimated: EstimatedContrasts, params: RankParams) -> dict[str, Any]:
    """The call's parameters, with what it resolved them to."""
    selection, data = estimated.selection, estimated.data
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
        stored_params["reference"] = estimated.contrasts[0].reference
    return stored_params


def _has_global_shift(columns: dict[str, np.ndarray]) -> bool:
    return bool(columns["rank_mode"].max() == 1 and np.mean(columns["svalue"] <= MAX_SVALUE) > 0.5)
