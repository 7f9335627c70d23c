"""Dense copies of parts of the matrix."""

import numpy as np
import pandas as pd
from scipy import sparse

from .._validation import format_names
from .chunked import Block, ChunkedMatrix

MAX_DENSE_VALUES = 2**24  # in one copy
MAX_VALUE = 1e100  # larger ones count as infinite


def split_gene_batches(genes: np.ndarray, row_count: int) -> list[np.ndarray]:
    batch_size = max(1, MAX_DENSE_VALUES // row_count)
    return [genes[start : start + batch_size] for start in range(0, len(genes), batch_size)]


def extract_dense(matrix: ChunkedMatrix, genes: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
    """The stored values, as float64 rows x genes, in one pass. `genes` must be increasing."""
    rows = np.arange(matrix.shape[0]) if rows is None else rows
    output_rows, gene_mask = np.full(matrix.shape[0], -1), np.zeros(matrix.shape[1], bool)
    output_rows[rows], gene_mask[genes] = np.arange(len(rows)), True
    result = np.empty((len(rows), len(genes)))
    for block_rows, block_genes, values in matrix.map_blocks(_copy_values, [output_rows >= 0], [gene_mask]):
        targets, start = output_rows[block_rows], np.searchsorted(genes, block_genes.start)
        result[targets[targets >= 0], start : start + values.shape[1]] = values
    return result


def _copy_values(block: Block, row_mask: np.ndarray, gene_mask: np.ndarray) -> np.ndarray:
    if sparse.issparse(block.array):
        return block.copy_rows(row_mask)[:, np.flatnonzero(gene_mask)].toarray()
    if gene_mask.all():
        return block.copy_rows(row_mask)
    return block.array[np.ix_(block.major_indices[row_mask], gene_mask)]


def read_rows(matrix: ChunkedMatrix, rows: np.ndarray) -> np.ndarray:
    """As `extract_dense` for all genes and increasing `rows`, without a pass if the storage is row-major."""
    if getattr(matrix.array, "format", None) == "csc":
        return extract_dense(matrix, np.arange(matrix.shape[1]), rows)
    values = matrix.array[rows]
    values = Block.from_array(values.compute() if hasattr(values, "dask") else values).array
    return np.array(values.toarray() if sparse.issparse(values) else values, float)


def check_finite(values: np.ndarray, gene_names: pd.Index) -> None:
    if (is_infinite := np.fmax(np.fmax.reduce(values), -np.fmin.reduce(values)) > MAX_VALUE).any():
        raise ValueError(
            f"The matrix has infinite values, in {format_names(gene_names[is_infinite], 5)}. "
            "Set them to NaN to treat them as missing; if they are logs of 0, use log1p."
        )
