"""Weighted least squares in which each gene has its own weights."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._design.projection import RANK_TOLERANCE, split_columns
from .._runtime.jit import jit_cached

LANES = 64  # genes that are eliminated side by side

type Buffers = tuple[np.ndarray, np.ndarray, np.ndarray]  # of a CSR matrix


class Elimination(NamedTuple):
    """A column's sums are those after the eliminated columns before it are projected out."""

    rank: np.ndarray  # of the eliminated columns
    explained_squares: np.ndarray  # by the eliminated columns
    fitted: np.ndarray  # rows x genes
    xx: np.ndarray  # appended columns x genes; NaN where the column is linearly dependent
    xy: np.ndarray
    coefficients: np.ndarray  # of the appended columns, if they were eliminated


class WeightedRegression:
    """The columns of `matrix` are eliminated in any order, and the `appended` ones follow in theirs."""

    def __init__(self, matrix: sparse.csr_array, appended: sparse.csr_array | None = None) -> None:
        disjoint, crossed = split_columns(matrix)
        self._crossed_count, others = len(crossed), matrix[:, crossed]
        others = others if appended is None else sparse.hstack([others, appended], "csr")
        self.width, blocks = others.shape[1], matrix[:, disjoint].T.tocsr()
        blocks.eliminate_zeros()
        # Each disjoint column has its rows, and the other columns that occur in them.
        self.buffers = tuple(map(_get_buffers, (others, blocks, abs(blocks) @ abs(others))))

    def solve(self, weights: np.ndarray, weighted_y: np.ndarray, *, is_joint: bool = False) -> Elimination:
        """Both arrays are rows x genes. `is_joint` eliminates the appended columns too."""
        first, gene_count = self._crossed_count, weights.shape[1]
        totals, columns = np.zeros((2, gene_count)), np.zeros((3, self.width, gene_count))
        fitted = np.zeros(weights.shape)
        arrays = map(np.ascontiguousarray, (weights, weighted_y))
        eliminate_columns(*self.buffers, *arrays, self.width if is_joint else first, totals, fitted, columns)
        return Elimination(totals[0], totals[1], fitted, *columns[:, first:])


def _get_buffers(matrix: sparse.csr_array) -> Buffers:
    matrix = matrix.sorted_indices()
    # Unsigned indices spare numba its check for negative ones.
    return matrix.data, matrix.indices.astype(np.uint64), matrix.indptr.astype(np.int64)


@jit_cached
def eliminate_columns(
    matrix: Buffers,
    blocks: Buffers,
    block_columns: Buffers,
    weights: np.ndarray,
    weighted_y: np.ndarray,
    count: int,
    totals: np.ndarray,
    fitted: np.ndarray,
    out: np.ndarray,
) -> None:
    """Gaussian elimination of the disjoint columns, and of `count` columns of `matrix`.

    `gram` is the upper triangle of the latter's Gram matrix, whose last column is for y.
    """
    (values, columns, indptr), (block_values, block_rows, block_indptr) = matrix, blocks
    _, touched, touched_indptr = block_columns
    last, block_count = out.shape[1], len(block_indptr) - 1
    gram, cross = np.zeros((last, last + 1, LANES)), np.zeros((last + 1, LANES))
    inverse, block_inverse = np.zeros((last, LANES)), np.zeros((block_count, LANES))
    for start in range(0, weights.shape[1], LANES):
        lanes, first = np.uint64(min(LANES, weights.shape[1] - start)), np.uint64(start)
        gram.fill(0)
        for i in range(len(weights)):
            for a in range(indptr[i], indptr[i + 1]):
                j, value = columns[a], values[a]
                for b in range(a, indptr[i + 1]):
                    k, product = columns[b], value * values[b]
                    for g in range(lanes):
                        gram[j, k, g] += product * weights[i, first + g]
                for g in range(lanes):
                    gram[j, last, g] += value * weighted_y[i, first + g]
        for j in range(last):
            for g in range(lanes):
                inverse[j, g] = RANK_TOLERANCE * gram[j, j, g]  # the smallest pivot, until it is inverted

        for block in range(block_count):
            block_inverse[block].fill(0)
            for entry in range(block_indptr[block], block_indptr[block + 1]):
                i, value = block_rows[entry], block_values[entry]
                for g in range(lanes):
                    block_inverse[block, g] += value * value * weights[i, first + g]
                    cross[last, g] += value * weighted_y[i, first + g]
                for a in range(indptr[i], indptr[i + np.uint64(1)]):
                    j, product = columns[a], value * values[a]
                    for g in range(lanes):
                        cross[j, g] += product * weights[i, first + g]
            for g in range(lanes):
                pivot = block_inverse[block, g]
                block_inverse[block, g] = 1 / pivot if pivot > 0 else 0.0
                totals[0, first + g] += 1.0 if pivot > 0 else 0.0
                totals[1, first + g] += cross[last, g] * cross[last, g] * block_inverse[block, g]
            stop = touched_indptr[block + 1]
            for a in range(touched_indptr[block], stop):
                j = touched[a]
                for b in range(a, stop + 1):
                    other = touched[b] if b < stop else np.uint64(last)
                    if j < count or b in (a, stop):
                        for g in range(lanes):
                            gram[j, other, g] -= cross[j, g] * cross[other, g] * block_inverse[block, g]
                cross[j].fill(0)
            cross[last].fill(0)

        for j in range(last):
            for g in range(lanes):
                pivot, xy = gram[j, j, g], gram[j, last, g]
                is_independent = pivot > inverse[j, g]
                inverse[j, g] = 1 / pivot if is_independent else 0.0
                out[0, j, first + g], out[1, j, first + g] = pivot if is_independent else np.nan, xy
                totals[0, first + g] += 1.0 if is_independent and j < count else 0.0
                totals[1, first + g] += xy * xy * inverse[j, g] if j < count else 0.0
            for k in range(j + 1, last if j < count else 0):
                for b in range(k, last + 1):
                    if k < count or b in (k, last):
                        for g in range(lanes):
                            gram[k, b, g] -= gram[j, k, g] * gram[j, b, g] * inverse[j, g]

        for j in range(count - 1, -1, -1):
            for k in range(j + 1, count):
                for g in range(lanes):
                    gram[j, last, g] -= gram[j, k, g] * out[2, k, first + g]
            for g in range(lanes):
                out[2, j, first + g] = gram[j, last, g] * inverse[j, g]
        for i in range(len(weights)):
            for a in range(indptr[i], indptr[i + 1]):
                j, value = columns[a], values[a]
                for g in range(lanes):
                    fitted[i, first + g] += value * out[2, j, first + g]
        for block in range(block_count):
            for entry in range(block_indptr[block], block_indptr[block + 1]):
                i, value = block_rows[entry], block_values[entry]
                for g in range(lanes):
                    residual = weighted_y[i, first + g] - weights[i, first + g] * fitted[i, first + g]
                    cross[last, g] += value * residual * block_inverse[block, g]
            for entry in range(block_indptr[block], block_indptr[block + 1]):
                i, value = block_rows[entry], block_values[entry]
                for g in range(lanes):
                    fitted[i, first + g] += value * cross[last, g]
            cross[last].fill(0)
