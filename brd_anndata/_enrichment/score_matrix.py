"""Rows x gene sets of scores, computed block by block: for cells, the whole would not fit in memory."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from .._matrix.chunked import Block, ChunkedMatrix
from .._matrix.operator import extract_rows
from .._matrix.transform import ElementwiseTransform
from .score_kernel import score_rows
from .score_weights import ScoreWeights

_BLOCK_SCORES = 2**18
_MAX_COPIED_VALUES = 2**24


@dataclass(frozen=True, kw_only=True)
class ScoreMatrix(ChunkedMatrix):
    """It has no `array`, and can be read only through `map_blocks`."""

    source: ChunkedMatrix
    transform: ElementwiseTransform
    levels: np.ndarray  # each row's index in `weights`, or -1
    members: sparse.csc_array  # sets x columns of `source`
    weights: ScoreWeights  # each array has a first axis of levels

    @property
    def shape(self) -> tuple[int, int]:
        return self.source.shape[0], self.members.shape[0]

    def map_blocks[Result](
        self,
        function: Callable[..., Result],
        row_arguments: Sequence[Any] = (),
        gene_arguments: Sequence[Any] = (),
        *,
        sort_key: np.ndarray | None = None,
        result_bytes: int = 0,
    ) -> Iterator[tuple[Any, slice, Result]]:
        # Locals, since dask may send the closure to another process.
        set_count, weights = self.shape[1], tuple(self.weights)
        log_of_base, scales, function_code = self.transform
        gene_sets = self.members.indices.astype(np.uint32), self.members.indptr.astype(np.uint64)
        batch_size = max(1, _BLOCK_SCORES // set_count)

        def process_block(
            block: Block, rows: np.ndarray, scales: np.ndarray, levels: np.ndarray, *arguments: Any
        ) -> list[tuple[Any, slice, Result]]:
            results, (data, indices, indptr, block_rows) = [], block.buffers
            for start in range(0, len(rows), batch_size):
                batch = slice(start, start + batch_size)
                scores = np.zeros((len(rows[batch]), set_count))
                transform = log_of_base, np.array(scales[batch], float), function_code
                buffers = data, indices, indptr, block_rows[batch]
                score_rows(*buffers, transform, np.array(levels[batch]), gene_sets, weights, scores)
                batch_arguments = (argument[batch] for argument in arguments)
                result = function(Block.from_array(scores), *batch_arguments, *gene_arguments)
                results.append((rows[batch], slice(0, set_count), result))
            return results

        arguments = [np.arange(self.shape[0]), scales, self.levels, *row_arguments]
        for rows, matrix in _split_into_complete_rows(self.source):
            for _, _, results in matrix.map_blocks(
                process_block,
                [argument[rows] for argument in arguments],
                sort_key=None if sort_key is None else sort_key[rows],
                result_bytes=result_bytes,
            ):
                yield from results


def _split_into_complete_rows(matrix: ChunkedMatrix) -> Iterator[tuple[slice, ChunkedMatrix]]:
    """A score needs a whole row, so a matrix that is stored by column is copied in ranges of rows."""
    if matrix.has_complete_rows:
        yield slice(None), matrix
        return
    row_count, value_count = matrix.shape[0], sum(count for *_, count in matrix.map_blocks(_count_values))
    step = max(1, row_count * _MAX_COPIED_VALUES // max(value_count, 1))
    for start in range(0, row_count, step):
        rows, mask = slice(start, start + step), np.zeros(row_count, bool)
        mask[rows] = True
        values = matrix.array[rows].tocsr() if sparse.issparse(matrix.array) else extract_rows(matrix, mask)
        yield rows, replace(matrix, array=values)


def _count_values(block: Block) -> int:
    _, _, indptr, major_indices = block.buffers
    return int(np.diff(indptr)[major_indices].sum())
