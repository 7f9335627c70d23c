"""A matrix as blocks of bounded size, whether it is in memory, on disk or on dask."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import batched, pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from .._runtime.thread_pool import OrderedThreadPool

BLOCK_VALUES = 2**22
_DASK_RESULT_BYTES = 2**28  # of the block results that are fetched at once

type ProgressTracker = Callable[[Iterable[Any], int], Iterable[Any]]
type BlockExtent = tuple[Any, slice]  # rows, genes


class Block(NamedTuple):
    """Some rows of a C-ordered or CSR matrix, or some columns of a CSC matrix."""

    array: Any
    major_indices: np.ndarray

    @classmethod
    def from_array(cls, array: Any) -> Self:
        """Convert a matrix in memory to a layout and a dtype that the kernels read."""
        native_dtype = array.dtype.newbyteorder("=")
        dtype = native_dtype if _is_supported_dtype(native_dtype) else np.float64
        if not sparse.issparse(array):
            is_masked = np.ma.is_masked(array)
            array = array.astype(float).filled(np.nan) if is_masked else array.astype(dtype, copy=False)
            return cls(np.ascontiguousarray(array), np.arange(array.shape[0]))
        array = array if _is_csc(array) else array.tocsr()
        if array.dtype != dtype:
            array = type(array)((array.data.astype(dtype), array.indices, array.indptr), array.shape)
        return cls(array, np.arange(len(array.indptr) - 1))

    @property
    def is_csc(self) -> bool:
        return _is_csc(self.array)

    @property
    def shape(self) -> tuple[int, int]:
        major_count = len(self.major_indices)
        return (self.array.shape[0], major_count) if self.is_csc else (major_count, self.array.shape[1])

    @property
    def buffers(self) -> tuple[np.ndarray, np.ndarray | None, np.ndarray, np.ndarray]:
        """The kernels' first arguments: data, indices (None if dense), indptr and major_indices."""
        array = self.array
        if sparse.issparse(array):
            return np.ascontiguousarray(array.data), array.indices, array.indptr, self.major_indices
        return array.ravel(), None, np.arange(len(array) + 1) * array.shape[1], self.major_indices

    def copy_rows(self, mask: np.ndarray) -> Any:
        if self.is_csc:
            return self.array[:, self.major_indices][mask]
        return self.array[self.major_indices[mask]]


def _is_supported_dtype(dtype: np.dtype) -> bool:
    return dtype.isnative and (dtype.kind in "iu" or dtype in (np.float32, np.float64))


def _is_csc(array: Any) -> bool:
    return getattr(array, "format", None) == "csc"


@dataclass(frozen=True)
class ChunkedMatrix:
    array: Any
    thread_pool: OrderedThreadPool
    track_progress: ProgressTracker = lambda items, _: items

    def __post_init__(self) -> None:
        if isinstance(self.array, np.ndarray) and self.array.size <= BLOCK_VALUES:  # once, not in each pass
            object.__setattr__(self, "array", Block.from_array(self.array).array)

    @property
    def shape(self) -> tuple[int, int]:
        return self.array.shape

    @property
    def has_complete_rows(self) -> bool:
        """Whether each block spans all genes."""
        if hasattr(self.array, "dask"):
            return len(self.array.chunks[1]) == 1
        return not _is_csc(self.array) and self._get_chunk_shape()[1] >= self.shape[1]

    def map_blocks[Result](
        self,
        function: Callable[..., Result],
        row_arguments: Sequence[Any] = (),
        gene_arguments: Sequence[Any] = (),
        *,
        sort_key: np.ndarray | None = None,
        result_bytes: int = 0,
    ) -> Iterator[tuple[Any, slice, Result]]:
        """Yield each block's rows, genes and `function(block, *its slices of both kinds of arguments)`.

        Rows come in the order of `sort_key` where that is free. Blocks never depend on the thread count.
        """

        def slice_arguments(rows: Any, genes: slice) -> list[Any]:
            return [*(array[rows] for array in row_arguments), *(array[genes] for array in gene_arguments)]

        def process_block(extent: BlockExtent) -> tuple[Any, slice, Result]:
            return *extent, function(self._read_block(*extent), *slice_arguments(*extent))

        if hasattr(self.array, "dask"):
            results = self._map_on_dask(function, slice_arguments, result_bytes)
            return iter(self.track_progress(results, self.array.npartitions))
        extents = self._plan_blocks(sort_key)
        return iter(self.track_progress(self.thread_pool.map(process_block, extents), len(extents)))

    @property
    def _is_readable_in_place(self) -> bool:
        array = self.array
        is_dense = type(array) is np.ndarray and array.flags.c_contiguous
        return (is_dense or sparse.issparse(array)) and _is_supported_dtype(array.dtype)

    def _get_chunk_shape(self) -> tuple[int, int]:
        """A chunk of a dense store is decompressed as a unit, so blocks end where chunks do."""
        row_count, gene_count = getattr(self.array, "chunks", None) or (1, self.shape[1])
        return row_count, gene_count * max(1, BLOCK_VALUES // (row_count * gene_count))

    def _plan_blocks(self, sort_key: np.ndarray | None) -> list[BlockExtent]:
        array, (row_count, gene_count) = self.array, self.shape
        if hasattr(array, "format"):
            value_counts = np.diff(array.indptr if sparse.issparse(array) else array.group["indptr"][:])
        else:
            value_counts = np.full(row_count, gene_count)
        if _is_csc(array):
            return [(slice(0, row_count), genes) for genes in _split_evenly(value_counts, 1)]
        sort_key = np.zeros(row_count) if sort_key is None else sort_key
        if self._is_readable_in_place:
            order = np.argsort(sort_key, stable=True)
            return [(order[rows], slice(0, gene_count)) for rows in _split_evenly(value_counts[order], 1)]
        chunk_rows, chunk_genes = self._get_chunk_shape()
        return [
            (
                rows.start + np.argsort(sort_key[rows], stable=True),
                slice(start, min(start + chunk_genes, gene_count)),
            )
            for rows in _split_evenly(value_counts, chunk_rows)
            for start in range(0, gene_count, chunk_genes)
        ]

    def _read_block(self, rows: Any, genes: slice) -> Block:
        array, is_csc = self.array, _is_csc(self.array)
        if self._is_readable_in_place:
            return Block(array, np.r_[genes if is_csc else rows].astype(np.int64, copy=False))
        if is_csc:
            return Block.from_array(array[:, genes])
        row_range = slice(int(rows.min()), int(rows.max()) + 1)
        block = Block.from_array(array[row_range] if hasattr(array, "format") else array[row_range, genes])
        return block._replace(major_indices=rows - row_range.start)

    def _map_on_dask(
        self, function: Callable[..., Any], slice_arguments: Callable[..., list], result_bytes: int
    ) -> Iterator[Any]:
        import dask

        if np.isnan(self.shape).any():
            raise ValueError(
                "The dask array's chunks have unknown sizes. Call its compute_chunk_sizes() first."
            )
        rows, genes = ([slice(*ends) for ends in pairwise(np.cumsum((0, *c)))] for c in self.array.chunks)
        blocks = self.array.to_delayed()
        batch_size = min(blocks.size, max(8, _DASK_RESULT_BYTES // (result_bytes + 1)))
        for batch in batched(np.ndindex(blocks.shape), batch_size, strict=False):
            extents = [(rows[i], genes[j]) for i, j in batch]
            tasks = [
                dask.delayed(_apply_to_chunk)(function, blocks[index], *slice_arguments(*extent))
                for index, extent in zip(batch, extents, strict=True)
            ]
            results = dask.compute(*tasks, num_workers=self.thread_pool.count)
            for extent, result in zip(extents, results, strict=True):
                yield *extent, result


def _apply_to_chunk(function: Callable[..., Any], chunk: Any, *arguments: Any) -> Any:
    return function(Block.from_array(chunk), *arguments)


def _split_evenly(value_counts: np.ndarray, multiple: int) -> list[slice]:
    """Ranges of about BLOCK_VALUES values each, which start at multiples of `multiple`."""
    cumulative = np.cumsum(value_counts, dtype=np.int64)
    starts = np.searchsorted(cumulative, np.arange(BLOCK_VALUES, cumulative[-1], BLOCK_VALUES))
    bounds = np.unique([0, *(starts // multiple * multiple), len(value_counts)])
    return [slice(*ends) for ends in pairwise(bounds.tolist())]
