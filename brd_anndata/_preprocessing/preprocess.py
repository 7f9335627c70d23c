"""From the stored matrix to the rows and the scale that are fitted."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from .._design.binning import assign_strata
from .._design.design import Design
from .._matrix import vectors
from .._matrix.extraction import extract_dense
from .._matrix.row_statistics import compute_row_statistics
from .._matrix.transform import ElementwiseTransform
from .._validation import Parameter, check_memory, format_names
from .aggregation import aggregate_counts, aggregate_values
from .prepared import PreparedData
from .sample_filter import (
    MIN_RELATIVE_DEPTH,
    find_low_depth_libraries,
    find_outlying_samples,
    select_profile_genes,
)
from .size_factors import (
    estimate_intensity_size_factors,
    estimate_library_sizes,
    make_bulk_transform,
    read_reference_genes,
)
from .source import Source
from .value_patterns import MAX_SAMPLES, SMALL_STUDY_SAMPLES, estimate_linear_range, has_dropouts
from .value_sample import MAX_SAMPLED_VALUES, ValueSample

MIN_CELLS = 10  # in a pseudobulk sample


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
    if design.sample is not None:
        data = _aggregate_by_sample(data)
    elif scale.data_type == "cells":
        data = _aggregate_by_stratum(data)
    return _prepare_libraries(data) if data.scale.data_type == "bulk" else data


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


def _prepare_libraries(data: PreparedData) -> PreparedData:
    depths, design = compute_row_statistics(data.matrix).total, data.design
    reason = f"under {MIN_RELATIVE_DEPTH:.0%} of the median depth in the group"
    data = data.drop_rows(find_low_depth_libraries(depths, design), reason)
    size_factors = data.size_factors
    if size_factors is None:
        size_factors = depths.copy()
        # Cell types differ too much for one reference, so pseudobulk has one for each level.
        levels = design.level.codes * (data.cell_sums is not None)
        for level in np.unique(levels[data.design.is_used]):
            rows = data.design.is_used & (levels == level)
            if data.cell_sums is None:
                counts = read_reference_genes(data.matrix)[rows]
            else:
                counts = read_reference_genes(replace(data.matrix, array=data.matrix.array[rows]))
            size_factors[rows] = estimate_library_sizes(counts, depths[rows])
    if not data.design.is_used.any():
        raise ValueError("Every library has a depth of 0. Check the filters applied to obs and var.")
    transform = make_bulk_transform(size_factors, design.level.codes, data.design.is_used)
    size_factors = size_factors / np.median(size_factors[data.design.is_used])
    return replace(data, transform=transform, depths=depths, size_factors=size_factors)


def _aggregate_by_stratum(data: PreparedData) -> PreparedData:
    strata, patterns = assign_strata(data.design)
    cells = aggregate_counts(data.matrix, data.scale.decoder, data.size_factors, strata)
    stratum_design = replace(data.design, covariate_codes=patterns).aggregate_rows(strata, cells.size_factors)
    return replace(
        data,
        transform=cells.log_transform,
        size_factors=cells.size_factors,
        cell_sums=cells.sums,
        stratum_design=stratum_design,
    )


@np.errstate(invalid="ignore", divide="ignore")
def _aggregate_by_sample(data: PreparedData) -> PreparedData:
    """Counts are summed, and other values averaged. A missing value counts as the mean of the others."""
    codes, design = data.design.aggregate_by_sample()
    cell_counts, scale, size_factors = np.bincount(codes[codes >= 0]), data.scale, None
    if scale.data_type in ("cells", "bulk"):
        cells = aggregate_counts(data.matrix, scale.decoder, data.size_factors, codes)
        sums, scale = cells.sums, replace(scale, data_type="bulk")
        exposures = np.bincount(codes[codes >= 0], cells.size_factors[codes >= 0])
        values = (
            sums.totals if sums.exposures.shape[1] == 1 else sums.totals / sums.exposures * exposures[:, None]
        )
        size_factors = None if data.size_factors is None else exposures
    else:
        sums = aggregate_values(data.matrix, data.transform, codes)
        values = sums.totals / sums.cell_counts
    labels = (
        variable.get_row_labels() for variable in (design.level, design.group, design.sample) if variable
    )
    names = pd.Index([" / ".join(filter(None, parts)) for parts in zip(*labels, strict=True)])
    matrix, identity = replace(data.matrix, array=values), ElementwiseTransform.make_identity(len(values))
    samples = PreparedData(
        matrix,
        identity,
        design,
        scale,
        names,
        data.gene_names,
        data.gene_mask,
        size_factors=size_factors,
        cell_sums=sums,
        warnings=data.warnings,
    )
    # If all samples are small, as with technical replicates of arrays, size is no reason to drop one.
    min_count = min(MIN_CELLS, -(-int(cell_counts.max()) // 4))
    return samples.drop_rows(cell_counts < min_count, f"fewer than {min_count} cells")
