"""From the stored matrix to the rows and the scale that are fitted."""

import math
from dataclasses import replace

import numpy as np

from .._design.design import Design
from .._matrix import vectors
from .._matrix.extraction import extract_dense
from .._matrix.transform import ElementwiseTransform
from .._validation import Parameter, check_memory, format_names
from .prepared import PreparedData
from .rows import prepare_rows
from .sample_filter import (
    find_outlying_samples,
    select_profile_genes,
)
from .size_factors import (
    estimate_intensity_size_factors,
    read_reference_genes,
)
from .source import Source
from .value_patterns import MAX_SAMPLES, SMALL_STUDY_SAMPLES, estimate_linear_range, has_dropouts
from .value_sample import MAX_SAMPLED_VALUES, ValueSample


def preprocess(
    source: Source, design: Design, size_factors: np.ndarray | None, *, filter_samples: bool
) -> PreparedData:
    """`size_factors` are those that are known beforehand."""
    selection, matrix, sample, scale = source
    identity = ElementwiseTransform.make_identity(matrix.shape[0])
    has_negative_logs = (
        sample.negative_fraction > 0.005 and sample.compute_quantile(0.5) < 0.5
    )  # as after ComBat
    # Untransformed or scaled single-cell data is still single-cell.
    is_single_cell = (has_dropouts(sample) and not scale.zero_is_missing) or (
        (scale.is_standardized or has_negative_logs) and sample.row_count > SMALL_STUDY_SAMPLES
    )
    is_cells = (
        scale.data_type == "cells"
        or sample.row_count > MAX_SAMPLES
        or (scale.data_type == "none" and is_single_cell)
    )
    data = PreparedData(
        matrix,
        identity,
        design,
        scale,
        selection.obs_names,
        selection.gene_names,
        selection.gene_mask,
        is_cells,
        size_factors=size_factors,
    )
    data = (
        data.drop_rows(size_factors == 0, "a size factor of 0")
        if size_factors is not None and not is_cells
        else data
    )
    if scale.zero_is_missing and (sample.values == 0).any():
        data = _mask_zeros(data)
    if scale.data_type in ("none", "log"):
        data = _prepare_intensities(data, sample, filter_samples=filter_samples and not is_cells)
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


def _prepare_intensities(data: PreparedData, sample: ValueSample, *, filter_samples: bool) -> PreparedData:
    is_unlogged = data.scale.data_type == "log"
    if not is_unlogged and not filter_samples:
        return data
    values = read_reference_genes(data.matrix)
    if is_unlogged:
        if math.prod(data.matrix.shape) <= MAX_SAMPLED_VALUES:
            sample = ValueSample(data.matrix, data.design.is_used, is_complete=True)
        linear_range = estimate_linear_range(sample, zero_is_missing=data.scale.zero_is_missing)
        size_factors = (
            estimate_intensity_size_factors(values) if data.size_factors is None else data.size_factors
        )
        size_factors = np.where(
            size_factors > 0, size_factors / np.median(size_factors[data.design.is_used]), 1
        )
        transform = ElementwiseTransform(0.0, 1 / (size_factors * linear_range), vectors.ASINH2)
        data = replace(data, transform=transform, size_factors=size_factors)
    if not filter_samples:
        return data
    is_outlying, is_failed = find_outlying_samples(
        data.transform.apply(select_profile_genes(values)), data.design
    )
    if len(names := data.row_names[is_outlying & ~is_failed]):
        warning = (
            f"Kept {len(names)} samples that hardly resemble the others: {format_names(names, 10)}. "
            "Check them, and drop them if they failed."
        )
        data = replace(data, warnings=[*data.warnings, warning])
    return data.drop_rows(
        is_failed, "values unlike those of the other samples, as if failed or on another scale"
    )
