"""Sums over cells, by pseudobulk sample or by stratum of the design."""

from typing import NamedTuple

import numpy as np

from .._design.variables import make_indicators
from .._matrix import vectors
from .._matrix.chunked import ChunkedMatrix
from .._matrix.count_decoder import CountDecoder
from .._matrix.extraction import extract_dense, split_gene_batches
from .._matrix.sufficient_statistics import (
    SufficientStatistics,
    compute_count_statistics,
    compute_sufficient_statistics,
)
from .._matrix.transform import ElementwiseTransform
from .._validation import check_memory

_BYTES_PER_SUM = 64


class CellSums(NamedTuple):
    """Each array is codes x genes, or has one column if all genes share it."""

    totals: np.ndarray  # Σy
    squares: np.ndarray  # Σy²
    nonzero_counts: np.ndarray
    products: np.ndarray  # Σys, where s are the size factors
    exposures: np.ndarray  # Σs, over the cells with a value
    exposure_squares: np.ndarray  # Σs²
    cell_counts: np.ndarray  # with a value and s > 0


class AggregatedCells(NamedTuple):
    sums: CellSums
    size_factors: np.ndarray  # of each cell, with a median of 1
    log_transform: ElementwiseTransform  # to log2(1 + y / s)


def aggregate_counts(
    matrix: ChunkedMatrix,
    decoder: CountDecoder,
    preset_size_factors: np.ndarray | None,
    codes: np.ndarray,
) -> AggregatedCells:
    check_memory(codes.max() + 1, "strata of cells", matrix.shape[1], _BYTES_PER_SUM)
    statistics, row_factors = compute_count_statistics(matrix, decoder, preset_size_factors, codes)
    scales, size_factors = row_factors.T
    is_counted = (codes >= 0) & (size_factors > 0)
    median = np.median(size_factors[is_counted]) if is_counted.any() else 1.0
    size_factors = size_factors / median
    statistics.size_products[:] /= median
    sums = _handle_missing_values(matrix, decoder.make_transform(scales), statistics, codes, size_factors)
    normalizing_scales = scales / np.where(size_factors > 0, size_factors, 1)
    return AggregatedCells(
        sums, size_factors, ElementwiseTransform(decoder.log_of_base, normalizing_scales, vectors.LOG2P)
    )


def aggregate_values(matrix: ChunkedMatrix, transform: ElementwiseTransform, codes: np.ndarray) -> CellSums:
    check_memory(codes.max() + 1, "pseudobulk samples", matrix.shape[1], _BYTES_PER_SUM)
    ones = np.ones(len(codes))
    return _handle_missing_values(
        matrix, transform, compute_sufficient_statistics(matrix, transform, codes), codes, ones
    )


def _handle_missing_values(
    matrix: ChunkedMatrix,
    transform: ElementwiseTransform,
    statistics: SufficientStatistics,
    codes: np.ndarray,
    size_factors: np.ndarray,
) -> CellSums:
    """Genes with missing values are read again, and summed over the cells that have a value."""
    totals, squares, nonzero_counts, products, _ = statistics
    members = make_indicators(codes, len(totals)).T.tocsr()
    size_terms = [term[:, None] for term in (size_factors, size_factors**2, 1.0 * (size_factors > 0))]
    size_sums = [members @ term for term in size_terms]
    if len(incomplete_genes := np.flatnonzero(np.isnan(totals.sum(axis=0)))):
        size_sums = [np.repeat(sums, totals.shape[1], axis=1) for sums in size_sums]
    for genes in split_gene_batches(incomplete_genes, matrix.shape[0]):
        values = transform.apply(extract_dense(matrix, genes))
        is_observed = ~np.isnan(values)
        values[~is_observed] = 0
        totals[:, genes], squares[:, genes] = members @ values, members @ values**2
        products[:, genes] = members @ (values * size_terms[0])
        for sums, term in zip(size_sums, size_terms, strict=True):
            sums[:, genes] = members @ (is_observed * term)
    return CellSums(totals, squares, nonzero_counts, products, *size_sums)
