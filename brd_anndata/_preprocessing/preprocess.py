"""From the stored matrix to the rows and the scale that are fitted."""

from dataclasses import replace

import numpy as np

from .._matrix import vectors
from .._matrix.extraction import extract_dense
from .._matrix.transform import ElementwiseTransform
from .._validation import Parameter, check_memory, format_names
from .data_type import RARE_FRACTION, STRONG_GENES, WEAK_GENES
from .prepared import PreparedData
from .rows import prepare_rows
from .sample_filter import find_outlying_samples
from .size_factors import estimate_intensity_size_factors, read_reference_genes
from .value_sample import ValueSample

_MAX_COMPLETE_VALUES = 2**22  # up to which all rows determine the linear range
_LINEAR_READS, _MAX_PROFILE_GENES = 10, 256


def preprocess(data: PreparedData, sample: ValueSample, *, filter_samples: bool) -> PreparedData:
    if data.size_factors is not None and not data.is_cells:
        data = data.drop_rows(data.size_factors == 0, "a size factor of 0")
    if data.scale.zero_is_missing and (sample.values == 0).any():
        data = _mask_zeros(data)
    is_unlogged = data.scale.data_type == "log"
    filter_samples &= data.scale.data_type in ("none", "log") and not data.is_cells
    if is_unlogged or filter_samples:
        values = read_reference_genes(data.matrix)
        data = _normalize_intensities(data, sample, values) if is_unlogged else data
        data = _drop_failed_samples(data, values) if filter_samples else data
    return prepare_rows(data)


def _mask_zeros(data: PreparedData) -> PreparedData:
    check_memory(data.matrix.shape[0], "samples", data.matrix.shape[1], 32)
    values = extract_dense(data.matrix, np.arange(data.matrix.shape[1]))
    values[values == 0] = np.nan
    warning = (
        t"Zeros lie far below all other values, and are taken as not detected. To fit them as values, "
        t"pass {Parameter('transform', 'none')}."
    )
    return replace(data, matrix=replace(data.matrix, array=values), warnings=[*data.warnings, warning])


def _normalize_intensities(data: PreparedData, sample: ValueSample, values: np.ndarray) -> PreparedData:
    if np.prod(data.matrix.shape) <= _MAX_COMPLETE_VALUES:
        sample = ValueSample(data.matrix, np.flatnonzero(data.design.is_used), sample.row_count)
    linear_range = _estimate_linear_range(sample, zero_is_missing=data.scale.zero_is_missing)
    size_factors = estimate_intensity_size_factors(values) if data.size_factors is None else data.size_factors
    size_factors = np.where(size_factors > 0, size_factors / np.median(size_factors[data.design.is_used]), 1)
    transform = ElementwiseTransform(0.0, 1 / (size_factors * linear_range), vectors.ASINH2)
    return replace(data, transform=transform, size_factors=size_factors)


def _drop_failed_samples(data: PreparedData, values: np.ndarray) -> PreparedData:
    profiles = data.transform.apply(values[:, :: -(-values.shape[1] // _MAX_PROFILE_GENES)])
    is_outlying, is_failed = find_outlying_samples(profiles, data.design)
    if len(names := data.row_names[is_outlying & ~is_failed]):
        warning = (
            f"Kept {len(names)} samples that hardly resemble the others: {format_names(names, 10)}. "
            "Check them, and drop them if they failed."
        )
        data = replace(data, warnings=[*data.warnings, warning])
    reason = "values unlike those of the other samples, as if failed or on another scale"
    return data.drop_rows(is_failed, reason)


def _estimate_linear_range(sample: ValueSample, *, zero_is_missing: bool) -> float:
    """The level below which additive noise dominates, and would be estimated as fold changes by a log."""
    if sample.negative_fraction > RARE_FRACTION:
        return float(np.median([-row[row < 0].mean() for row in sample.values if (row < 0).any()]))
    (mean, sd), (strong_mean, strong_sd) = map(sample.compute_band, (WEAK_GENES, STRONG_GENES))
    if sample.zero_fraction > RARE_FRACTION and not zero_is_missing:
        return _LINEAR_READS * sd**2 / mean
    additive_fraction = 0 if zero_is_missing else (sd / mean / (strong_sd / strong_mean)) ** 2 - 2
    return float(sample.percentiles[1] * np.clip(additive_fraction, 0.01, 1)) or 1.0
