"""Statistics of each row, for estimating its depth."""

from functools import partial
from typing import NamedTuple

import numpy as np

from . import kernels
from .chunked import Block, ChunkedMatrix


class RowStatistics(NamedTuple):
    """Of each row's finite positive values. The minimum is infinite if there are none."""

    total: np.ndarray
    positive_count: np.ndarray
    minimum: np.ndarray


def compute_row_statistics(matrix: ChunkedMatrix, log_of_base: float = 0.0) -> RowStatistics:
    """One pass. With `log_of_base`, the statistics are those of base^x - 1."""
    result = RowStatistics(*_allocate_statistics(matrix.shape[0]))
    for rows, _, block_result in matrix.map_blocks(partial(_summarize_block, log_of_base=log_of_base)):
        result.total[rows] += block_result.total
        result.positive_count[rows] += block_result.positive_count
        result.minimum[rows] = np.minimum(result.minimum[rows], block_result.minimum)
    return result


def _summarize_block(block: Block, log_of_base: float = 0.0) -> RowStatistics:
    out = _allocate_statistics(block.shape[0])
    kernels.summarize_rows(*block.buffers, block.shape[not block.is_csc], block.is_csc, log_of_base, out)
    return RowStatistics(*out)


def _allocate_statistics(row_count: int) -> np.ndarray:
    return np.repeat([[0.0], [0.0], [np.inf]], row_count, axis=1)
