"""The compiled loops over the matrix. `factors` has each row's scale and size factor."""

import math

import numpy as np

from .._runtime.jit import jit_cached
from .vectors import (
    PRESET,
    DecoderArguments,
    decode_row,
    get_max_length,
    get_minor_index,
    invert_log1p,
    load_vector,
    summarize_positive_values,
    transform_in_place,
)

MOMENT_COUNT = 4  # Σy, Σy², the number of non-zero values and Σy · size factor

type FeatureBuffers = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]  # CSR buffers, and is_squared


@jit_cached
def accumulate_rows(
    data: np.ndarray,
    indices: np.ndarray | None,
    indptr: np.ndarray,
    rows: np.ndarray,
    transform: tuple[float, int],
    decoder: DecoderArguments,
    factors: np.ndarray,
    strata: np.ndarray,
    features: FeatureBuffers,
    moments: np.ndarray,
    cross_products: np.ndarray,
) -> None:
    """Add rows of a CSR or dense matrix to `moments` (strata x each gene's moments) and `cross_products`."""
    log_of_base, function_code = transform
    weights, feature_indices, feature_indptr, is_squared = features
    buffer, last_seen = np.empty(get_max_length(indptr, rows)), np.empty(cross_products.shape[1], np.int64)
    for i in range(len(rows)):
        if strata[i] < 0 and decoder[0] == PRESET:
            continue
        start, stop = indptr[rows[i]], indptr[rows[i] + 1]
        values = buffer[: stop - start]
        load_vector(data[start:stop], indices, start, last_seen, values)
        invert_log1p(values, log_of_base)
        if decoder[0] != PRESET:
            decode_row(decoder, summarize_positive_values(values), factors[i])
        transform_in_place(values, factors[i, 0], function_code)
        sums, size_factor = moments[max(strata[i], 0)], factors[i, 1]
        for k in range(len(values) if strata[i] >= 0 else 0):
            first, x = get_minor_index(indices, start, k) * np.uint64(MOMENT_COUNT), values[k]
            sums[first] += x
            sums[first + np.uint64(1)] += x * x
            sums[first + np.uint64(2)] += 1.0 if abs(x) > 0 else 0.0
            sums[first + np.uint64(3)] += x * size_factor
        for f in range(feature_indptr[i], feature_indptr[i + 1]):
            products, weight = cross_products[feature_indices[f]], weights[f]
            square = is_squared[feature_indices[f]]
            for k in range(len(values)):
                x = values[k]
                products[get_minor_index(indices, start, k)] += weight * x * (x if square else 1.0)


@jit_cached
def accumulate_columns(
    data: np.ndarray,
    indices: np.ndarray,
    indptr: np.ndarray,
    genes: np.ndarray,
    transform: tuple[float, int],
    decoder: DecoderArguments,
    factors: np.ndarray,
    strata: np.ndarray,
    features: FeatureBuffers,
    moments: np.ndarray,
    cross_products: np.ndarray,
) -> None:
    """As `accumulate_rows`, for columns of a CSC matrix, whose `factors` must be preset."""
    log_of_base, function_code = transform
    weights, feature_indices, feature_indptr, is_squared = features
    buffer, last_seen = np.empty(get_max_length(indptr, genes)), np.empty(len(strata), np.int64)
    sums = np.zeros((len(moments) + 1, MOMENT_COUNT))  # row 0 collects the stratum -1
    products = np.zeros(len(cross_products))
    for g in range(len(genes)):
        start, stop = indptr[genes[g]], indptr[genes[g] + 1]
        values, rows = buffer[: stop - start], indices[start:stop]
        load_vector(data[start:stop], indices, start, last_seen, values)
        invert_log1p(values, log_of_base)
        for k in range(len(values)):
            values[k] *= factors[np.uint32(rows[k]), 0]
        transform_in_place(values, 1.0, function_code)
        for k in range(len(values)):
            row, x = np.uint32(rows[k]), values[k]
            stratum = np.uint32(strata[row] + 1)
            sums[stratum, 0] += x
            sums[stratum, 1] += x * x
            sums[stratum, 2] += 1.0 if abs(x) > 0 else 0.0
            sums[stratum, 3] += x * factors[row, 1]
        for k in range(len(values) if len(weights) else 0):
            for f in range(feature_indptr[rows[k]], feature_indptr[rows[k] + 1]):
                feature, x = np.uint32(feature_indices[np.uint64(f)]), values[k]
                products[feature] += weights[np.uint64(f)] * (x * x if is_squared[feature] else x)
        for s in range(len(moments)):
            for m in range(MOMENT_COUNT):
                moments[s, MOMENT_COUNT * g + m], sums[s + 1, m] = sums[s + 1, m], 0.0
        for f in range(len(cross_products)):
            cross_products[f, g], products[f] = products[f], 0.0


@jit_cached
def summarize_rows(
    data: np.ndarray,
    indices: np.ndarray | None,
    indptr: np.ndarray,
    major_indices: np.ndarray,
    minor_count: int,
    is_csc: bool,
    log_of_base: float,
    out: np.ndarray,
) -> None:
    """Fill in each row's sum, count and minimum of its finite positive values, after `invert_log1p`."""
    buffer, last_seen = np.empty(get_max_length(indptr, major_indices)), np.empty(minor_count, np.int64)
    for i in range(len(major_indices)):
        start, stop = indptr[major_indices[i]], indptr[major_indices[i] + 1]
        values = buffer[: stop - start]
        load_vector(data[start:stop], indices, start, last_seen, values)
        invert_log1p(values, log_of_base)
        if not is_csc:
            out[0, i], out[1, i], out[2, i] = summarize_positive_values(values)
            continue
        for k in range(len(values)):
            row, x = get_minor_index(indices, start, k), values[k]
            if 0 < x < math.inf:
                out[0, row] += x
                out[1, row] += 1
                out[2, row] = min(out[2, row], x)


@jit_cached
def decode_rows(decoder: DecoderArguments, statistics: np.ndarray, factors: np.ndarray) -> None:
    for i in range(len(factors)):
        decode_row(decoder, (statistics[0, i], statistics[1, i], statistics[2, i]), factors[i])


@jit_cached
def transform_rows(
    values: np.ndarray, indptr: np.ndarray, log_of_base: float, scales: np.ndarray, function_code: int
) -> None:
    for i in range(len(scales)):
        row = values[indptr[i] : indptr[i + 1]]
        invert_log1p(row, log_of_base)
        transform_in_place(row, scales[i], function_code)
