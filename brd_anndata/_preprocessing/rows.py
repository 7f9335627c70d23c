"""The rows that are fitted: libraries, pseudobulk samples or strata of cells."""

from dataclasses import replace

import numpy as np
import pandas as pd

from .._design.binning import assign_strata
from .._matrix import vectors
from .._matrix.row_statistics import compute_row_statistics
from .._matrix.transform import ElementwiseTransform
from .aggregation import aggregate_counts, aggregate_values
from .prepared import PreparedData
from .sample_filter import (
    MIN_RELATIVE_DEPTH,
    find_low_depth_libraries,
)
from .size_factors import (
    estimate_library_sizes,
    read_reference_genes,
)

MIN_CELLS = 10  # in a pseudobulk sample
_PRIOR_COUNT = 2.0  # added to a shallow library's counts, so that a single read is no fold change


def prepare_rows(data: PreparedData) -> PreparedData:
    if data.design.sample is not None:
        data = _aggregate_by_sample(data)
    elif data.scale.data_type == "cells":
        data = _aggregate_by_stratum(data)
    return _prepare_libraries(data) if data.scale.data_type == "bulk" else data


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


def make_bulk_transform(
    size_factors: np.ndarray, levels: np.ndarray, is_used: np.ndarray
) -> ElementwiseTransform:
    """log2(1 + count * scale). Each level of `within` has its own reference depth."""
    scales = np.ones(len(size_factors))
    for level in np.unique(levels[is_used]):
        reference = size_factors[is_used & (levels == level)]
        rows = (levels == level) & (size_factors > 0)
        scales[rows] = np.quantile(reference, 0.25) / _PRIOR_COUNT / size_factors[rows]
    return ElementwiseTransform(0.0, scales, vectors.LOG2P)
