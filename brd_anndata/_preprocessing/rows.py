"""The rows that are fitted: libraries, pseudobulk samples or strata of cells."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from .._design.binning import assign_strata
from .._design.design import Design, SubsetDesign
from .._design.variables import make_indicators
from .._matrix import vectors
from .._matrix.count_decoder import CountDecoder
from .._matrix.extraction import check_finite, extract_dense
from .._matrix.transform import ElementwiseTransform
from .._validation import check_memory
from .aggregation import CellSums, aggregate_counts, aggregate_values
from .composition import estimate_library_sizes
from .prepared import PreparedData
from .sample_filter import MIN_RELATIVE_DEPTH, find_low_depth_libraries

_PRIOR_COUNT = 2.0  # added to a shallow library's counts in its logs, so that a single read is no fold change
_MIN_AVERAGED_CELLS = 10  # values without counts have no model of the noise of a few cells
_BYTES_PER_COUNT = 32  # with the copies that a fit makes


def prepare_rows(data: PreparedData) -> PreparedData:
    data.design.check_size()
    if data.scale.data_type == "bulk":
        data = _read_libraries(data)
    if data.design.sample is not None:
        data = _aggregate_by_sample(data)
    elif data.scale.data_type == "cells":
        return _aggregate_by_stratum(data)
    return _normalize_libraries(data) if data.scale.data_type == "bulk" else data


def group_subsets_by_rows(
    data: PreparedData, subsets: list[SubsetDesign]
) -> Iterator[tuple[PreparedData, list[SubsetDesign]]]:
    """A subset between subjects has its own rows, and all others share those of `data`."""
    if shared := [subset for subset in subsets if subset.design.parent_codes is None]:
        yield data, shared
    for subset in subsets:
        if subset.design.parent_codes is not None:
            yield _merge_subject_rows(data, subset.design), [subset]


def _merge_subject_rows(data: PreparedData, design: Design) -> PreparedData:
    """The data of `Design.merge_subjects`. A subject's rows weigh the same, whatever their depth."""
    assert design.parent_codes is not None
    members = make_indicators(design.parent_codes, len(design.is_used)).T.tocsr()
    row_counts = members.sum(axis=1)
    merged = replace(data, design=design, row_names=pd.RangeIndex(len(row_counts)))
    values = extract_dense(data.matrix, np.arange(data.matrix.shape[1]))
    if data.library_counts is None or data.size_factors is None:
        means = _average_rows(data.transform.apply(values), members, data.design.group.codes)
        identity = ElementwiseTransform.make_identity(len(means))
        return replace(merged, matrix=replace(data.matrix, array=means), transform=identity, cell_sums=None)
    inverse_sizes = 1 / np.where(data.size_factors > 0, data.size_factors, np.inf)
    sizes = row_counts**2 / (members @ inverse_sizes)  # at which the mean rate has its Poisson variance
    rates = _average_rows(values * inverse_sizes[:, None], members, data.design.group.codes)
    counts = np.maximum(rates, 0) * sizes[:, None]
    cell_sums = data.cell_sums and CellSums._make(members @ array for array in data.cell_sums)
    return _set_libraries(replace(merged, cell_sums=cell_sums, gene_offsets=None), counts, sizes)


@np.errstate(invalid="ignore", divide="ignore")
def _average_rows(values: np.ndarray, members: sparse.csr_array, groups: np.ndarray) -> np.ndarray:
    """A missing value counts as its group's mean, plus the mean deviation of its subject's other values."""
    is_observed = ~np.isnan(values) & (members.sum(axis=0) > 0)[:, None]
    indicators, values = make_indicators(groups, groups.max() + 1), np.where(is_observed, values, 0)
    expected = indicators @ (indicators.T @ values / (indicators.T @ is_observed))
    deviations = members @ np.where(is_observed, values - expected, 0) / (members @ is_observed)
    return members @ expected / members.sum(axis=1)[:, None] + deviations


def _read_libraries(data: PreparedData) -> PreparedData:
    """Counts in memory, also if the matrix stores their logs."""
    matrix, decoder, size_factors = data.matrix, data.scale.decoder, data.size_factors
    check_memory(matrix.shape[0], "libraries", matrix.shape[1], _BYTES_PER_COUNT)
    counts = extract_dense(matrix, np.arange(matrix.shape[1]))
    if decoder != CountDecoder():
        scales, depths = decoder.compute_row_factors(matrix, size_factors).T
        counts, size_factors = decoder.make_transform(scales).apply(counts), depths
    size_factors = (
        size_factors if data.has_chosen_size_factors or decoder.has_external_depth else data.size_factors
    )
    return replace(data, library_counts=counts, size_factors=size_factors)


def _normalize_libraries(data: PreparedData) -> PreparedData:
    assert data.library_counts is not None
    counts, size_factors = data.library_counts, data.size_factors
    check_finite(counts[:, data.gene_mask], data.gene_names[data.gene_mask])
    counts[(counts < 0) | (counts == np.inf)] = 0
    depths = np.nansum(counts, axis=1)
    reason = f"under {MIN_RELATIVE_DEPTH:.0%} of the median depth in the group"
    data = data.drop_rows(find_low_depth_libraries(depths, data.design), reason)
    data = data if size_factors is None else data.drop_rows(size_factors == 0, "a size factor of 0")
    if not (design := data.design).is_used.any():
        raise ValueError("Every library has a depth of 0. Check the filters applied to obs and var.")
    size_factors = depths.copy() if size_factors is None else size_factors.astype(float)
    # Cell types differ too much for one reference, so each level has its own.
    for level in np.unique(design.level.codes[design.is_used]):
        rows = design.is_used & (design.level.codes == level)
        if not data.has_chosen_size_factors:
            offsets = 1 if data.gene_offsets is None else data.gene_offsets[rows]
            size_factors[rows] = estimate_library_sizes(counts[rows] / offsets, size_factors[rows])
        size_factors[design.level.codes == level] /= np.median(size_factors[rows])
    return _set_libraries(replace(data, depths=depths), counts, size_factors)


def _set_libraries(data: PreparedData, counts: np.ndarray, size_factors: np.ndarray) -> PreparedData:
    """Plots, hidden factors and gene sets read the matrix as log2(1 + count * scale)."""
    scales, design = np.ones(len(counts)), data.design
    for level in np.unique(design.level.codes[design.is_used]):
        rows = (design.level.codes == level) & (size_factors > 0)
        scales[rows] = (
            np.quantile(size_factors[rows & design.is_used], 0.25) / _PRIOR_COUNT / size_factors[rows]
        )
    return replace(
        data,
        matrix=replace(
            data.matrix, array=counts if data.gene_offsets is None else counts / data.gene_offsets
        ),
        transform=ElementwiseTransform(0.0, scales, vectors.LOG2P),
        size_factors=size_factors,
        library_counts=counts,
    )


def _aggregate_by_stratum(data: PreparedData) -> PreparedData:
    design = replace(data.design, pools_rows=False)
    strata, patterns = assign_strata(design)
    sums, size_factors, transform = aggregate_counts(
        data.matrix, data.scale.decoder, data.size_factors, strata
    )
    cells = np.flatnonzero((strata >= 0) & (size_factors > 0))
    boundaries = np.bincount(strata[cells], minlength=len(sums.totals)).cumsum()[:-1]
    return replace(
        data,
        design=design,
        transform=transform,
        size_factors=size_factors,
        cell_sums=sums,
        stratum_design=replace(design, covariate_codes=patterns).aggregate_rows(strata, size_factors),
        stratum_size_factors=np.split(size_factors[cells[np.argsort(strata[cells])]], boundaries),
    )


@np.errstate(invalid="ignore", divide="ignore")
def _aggregate_by_sample(data: PreparedData) -> PreparedData:
    """Counts are summed, and other values averaged. A missing value counts as the mean of the others."""
    codes, design = data.design.aggregate_by_sample()
    members, counts, size_factors = make_indicators(codes, len(design.is_used)).T, None, None
    sums, offsets = None, None
    if data.library_counts is not None:
        weights = np.nansum(data.library_counts, axis=1)[:, None] + 1
        observed_fractions = members @ (weights * ~np.isnan(data.library_counts)) / (members @ weights)
        values = counts = (
            members @ np.where(np.isnan(data.library_counts), 0, data.library_counts) / observed_fractions
        )
        size_factors = None if data.size_factors is None else members @ data.size_factors
        if data.gene_offsets is not None:
            offsets = members @ (data.gene_offsets * weights) / (members @ weights)
    elif data.scale.data_type == "cells":
        sums, cell_size_factors, _ = aggregate_counts(
            data.matrix, data.scale.decoder, data.size_factors, codes
        )
        size_factors = members @ cell_size_factors
        is_complete = sums.exposures.shape[1] == 1
        values = counts = sums.totals if is_complete else sums.totals / sums.exposures * size_factors[:, None]
    else:
        sums = aggregate_values(data.matrix, data.transform, codes)
        values = sums.totals / sums.cell_counts
    labels = (
        variable.get_row_labels() for variable in (design.level, design.group, design.sample) if variable
    )
    samples = PreparedData(
        replace(data.matrix, array=values),
        ElementwiseTransform.make_identity(len(values)),
        design,
        data.scale if counts is None else replace(data.scale, data_type="bulk"),
        pd.Index([" / ".join(filter(None, parts)) for parts in zip(*labels, strict=True)]),
        data.gene_names,
        data.gene_mask,
        size_factors=size_factors,
        has_chosen_size_factors=data.has_chosen_size_factors,
        gene_offsets=offsets,
        cell_sums=sums if data.is_cells else None,
        library_counts=counts,
        warnings=data.warnings,
    )
    if counts is not None or not data.is_cells:
        return samples
    cell_counts = members.sum(axis=1)
    min_count = min(_MIN_AVERAGED_CELLS, -(-int(cell_counts.max()) // 4))
    return samples.drop_rows(cell_counts < min_count, f"fewer than {min_count} cells")
