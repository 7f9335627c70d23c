"""One pass over the matrix, for all the sums that an estimator needs."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from . import kernels
from .chunked import Block, ChunkedMatrix
from .count_decoder import CountDecoder, allocate_row_factors
from .transform import ElementwiseTransform
from .vectors import PRESET, DecoderArguments

_NO_DECODER = PRESET, False, 1.0


class SufficientStatistics(NamedTuple):
    """Sums of the transformed values y. Each array has a column for each gene."""

    totals: np.ndarray  # Σy, by stratum
    squares: np.ndarray  # Σy², by stratum
    nonzero_counts: np.ndarray  # by stratum
    size_products: np.ndarray  # Σy · size factor, by stratum
    cross_products: np.ndarray  # Σ weight * y or Σ weight * y², by feature


class Features(NamedTuple):
    weights: sparse.csr_array  # rows x features
    is_squared: np.ndarray  # whether a feature weighs y² instead of y


class _BlockSums(NamedTuple):
    """Only for the strata and features that occur in the block."""

    strata: np.ndarray
    moments: np.ndarray
    features: np.ndarray
    cross_products: np.ndarray
    row_factors: np.ndarray


def compute_sufficient_statistics(
    matrix: ChunkedMatrix,
    transform: ElementwiseTransform,
    strata: np.ndarray,
    features: Features | None = None,
) -> SufficientStatistics:
    """`strata` numbers each row's stratum; rows with -1 are skipped."""
    factors = np.column_stack([transform.scales, np.ones(len(strata))])
    statistics, _ = _accumulate_statistics(matrix, transform, _NO_DECODER, factors, strata, features)
    return statistics


def compute_count_statistics(
    matrix: ChunkedMatrix, decoder: CountDecoder, size_factors: np.ndarray | None, strata: np.ndarray
) -> tuple[SufficientStatistics, np.ndarray]:
    """The sums of counts, and each row's scale and size factor: in one pass, unless blocks split the rows."""
    transform = decoder.make_transform(np.ones(0))
    if matrix.has_complete_rows:
        factors = allocate_row_factors(len(strata), size_factors)
        return _accumulate_statistics(matrix, transform, decoder.kernel_arguments, factors, strata)
    return _accumulate_statistics(
        matrix, transform, _NO_DECODER, decoder.compute_row_factors(matrix, size_factors), strata
    )


def _accumulate_statistics(
    matrix: ChunkedMatrix,
    transform: ElementwiseTransform,
    decoder: DecoderArguments,
    row_factors: np.ndarray,
    strata: np.ndarray,
    features: Features | None = None,
) -> tuple[SufficientStatistics, np.ndarray]:
    row_count, gene_count = matrix.shape
    weights, is_squared = features or Features(sparse.csr_array((row_count, 0)), np.zeros(0, bool))
    moments = np.zeros((kernels.MOMENT_COUNT, strata.max() + 1, gene_count))
    cross_products, applied_factors = np.zeros((len(is_squared), gene_count)), row_factors.copy()
    # Rows that add to the same sums are read together, which keeps those sums in the cache.
    last_feature = np.append(weights.indices, 0)[weights.indptr[1:] - 1]
    for rows, genes, sums in matrix.map_blocks(
        partial(_accumulate_block, (transform.log_of_base, transform.function_code), decoder, is_squared),
        (row_factors, strata, weights),
        sort_key=strata * (len(is_squared) + 1) + last_feature,
        result_bytes=moments.nbytes + cross_products.nbytes,
    ):
        for stratum, stratum_moments in zip(sums.strata, sums.moments, strict=False):
            moments[:, stratum, genes] += stratum_moments.reshape(-1, kernels.MOMENT_COUNT).T
        cross_products[sums.features, genes] += sums.cross_products
        applied_factors[rows] = sums.row_factors
    return SufficientStatistics._make([*moments, cross_products]), applied_factors


def _accumulate_block(
    transform: tuple[float, int],
    decoder: DecoderArguments,
    is_squared: np.ndarray,
    block: Block,
    row_factors: np.ndarray,
    strata: np.ndarray,
    weights: sparse.csr_array,
) -> _BlockSums:
    block_strata, strata = renumber_codes(strata)
    block_features, feature_indices = renumber_codes(weights.indices.astype(np.int64))
    moments = np.zeros((max(len(block_strata), 1), block.shape[1] * kernels.MOMENT_COUNT))
    cross_products, row_factors = np.zeros((len(block_features), block.shape[1])), np.array(row_factors)
    indptr = weights.indptr.astype(np.int64)
    features = np.array(weights.data, float), feature_indices, indptr, is_squared[block_features]
    kernel = kernels.accumulate_columns if block.is_csc else kernels.accumulate_rows
    kernel(*block.buffers, transform, decoder, row_factors, strata, features, moments, cross_products)
    return _BlockSums(block_strata, moments, block_features, cross_products, row_factors)


def renumber_codes(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct codes other than -1, and the index of each code among them, or -1."""
    is_present = np.bincount(codes + 1, minlength=1) > 0
    is_present[0] = False
    return np.flatnonzero(is_present) - 1, (is_present.cumsum() - 1)[codes + 1]
