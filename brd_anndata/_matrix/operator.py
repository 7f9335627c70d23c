"""The transformed matrix as a linear operator: its product with thin matrices, and some of its rows."""

from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from .chunked import Block, ChunkedMatrix
from .operator_kernels import accumulate_row_products
from .transform import ElementwiseTransform


def multiply_rows(
    matrix: ChunkedMatrix,
    transform: ElementwiseTransform,
    codes: np.ndarray,
    weights: np.ndarray,
    fill_values: np.ndarray,
) -> np.ndarray:
    """Each transformed row times `weights[code]`, in one pass. A row whose code is -1 gives zeros.

    `weights` is codes x columns x genes, and `fill_values`, which replace missing values, codes x genes.
    """
    result = np.zeros((matrix.shape[0], weights.shape[1]))
    for rows, _, products in matrix.map_blocks(
        partial(_multiply_block, transform.log_of_base, transform.function_code),
        [transform.scales, codes],
        [weights.transpose(2, 0, 1), fill_values.T],  # `map_blocks` slices the first axis
        sort_key=codes,
    ):
        result[rows] += products
    return result


def _multiply_block(
    log_of_base: float,
    function_code: int,
    block: Block,
    scales: np.ndarray,
    codes: np.ndarray,
    weights: np.ndarray,
    fill_values: np.ndarray,
) -> np.ndarray:
    products = np.zeros((len(codes), weights.shape[2]))
    accumulate_row_products(
        *block.buffers,
        block.is_csc,
        (log_of_base, np.array(scales, float), function_code),
        np.array(codes),
        np.require(weights.transpose(1, 2, 0), requirements=("C", "W")),
        np.require(fill_values.T, requirements=("C", "W")),
        products,
    )
    return products


def extract_rows(matrix: ChunkedMatrix, row_mask: np.ndarray) -> np.ndarray | sparse.csr_array:
    """The stored values of some rows, in one pass. They are sparse if any block is."""
    blocks: dict[int, list[Any]] = {}  # by their first gene
    for _, genes, values in matrix.map_blocks(Block.copy_rows, [row_mask]):
        blocks.setdefault(genes.start, []).append(values)
    if any(sparse.issparse(values) for column in blocks.values() for values in column):
        columns = [
            sparse.vstack([sparse.csr_array(values) for values in column]) for column in blocks.values()
        ]
        return sparse.hstack(columns, "csr")
    return np.hstack([np.vstack(column) for column in blocks.values()])
