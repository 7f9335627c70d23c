"""Weighted least squares in which each gene has its own weights."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._design.projection import RANK_TOLERANCE
from .._runtime.jit import jit_cached

_LANES = 32  # genes that are eliminated side by side


class Elimination(NamedTuple):
    """Each array is columns x genes, after the eliminated columns before that column are projected out."""

    xx: np.ndarray  # NaN where the column is linearly dependent on those
    xy: np.ndarray
    coefficients: np.ndarray  # of the regression on the eliminated columns; 0 for a dependent one

    def compute_explained_squares(self, columns: slice) -> np.ndarray:
        return np.nansum(self.xy[columns] ** 2 / self.xx[columns], axis=0)


def eliminate_columns(
    matrix: sparse.csr_array, weights: np.ndarray, y: np.ndarray, count: int
) -> Elimination:
    """Project out the first `count` columns of `matrix` in turn. `weights` and `y` are rows x genes."""
    matrix = matrix if matrix.has_sorted_indices else matrix.sorted_indices()
    buffers = matrix.data, matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    xx, xy = np.empty((2, matrix.shape[1], y.shape[1]))
    coefficients = np.empty((count, y.shape[1]))
    _eliminate_gram_columns(
        buffers, np.ascontiguousarray(weights), np.ascontiguousarray(y), xx, xy, coefficients
    )
    return Elimination(xx, xy, coefficients)


def sort_columns_by_density(matrix: sparse.csr_array) -> sparse.csr_array:
    """Sparse columns first, since eliminating them leaves most of the Gram matrix unchanged."""
    return matrix[:, np.argsort(matrix.count_nonzero(axis=0), stable=True)]


@jit_cached
def _eliminate_gram_columns(
    matrix: tuple[np.ndarray, np.ndarray, np.ndarray],
    weights: np.ndarray,
    y: np.ndarray,
    xx: np.ndarray,
    xy: np.ndarray,
    coefficients: np.ndarray,
) -> None:
    """Gaussian elimination on the upper triangle of each gene's Gram matrix, whose last column is for y."""
    (values, columns, indptr), count, last = matrix, len(coefficients), len(xx)
    gram, norms, inverse = (
        np.empty((last, last + 1, _LANES)),
        np.empty((last, _LANES)),
        np.empty((last, _LANES)),
    )
    for start in range(0, y.shape[1], _LANES):
        lanes = min(_LANES, y.shape[1] - start)
        gram.fill(0)
        for i in range(len(y)):
            w, row = weights[i, start:], y[i, start:]
            for a in range(indptr[i], indptr[i + 1]):
                for b in range(a, indptr[i + 1]):
                    entry, product = gram[columns[a], columns[b]], values[a] * values[b]
                    for g in range(lanes):
                        entry[g] += product * w[g]
                entry, value = gram[columns[a], last], values[a]
                for g in range(lanes):
                    entry[g] += value * w[g] * row[g]
        for k in range(last):
            for g in range(lanes):
                norms[k, g] = gram[k, k, g]
        for k in range(last):
            for g in range(lanes):
                is_independent = gram[k, k, g] > RANK_TOLERANCE * norms[k, g]
                inverse[k, g] = 1 / gram[k, k, g] if is_independent else 0.0
                xx[k, start + g] = gram[k, k, g] if is_independent else np.nan
                xy[k, start + g] = gram[k, last, g]
            for a in range(k + 1, last if k < count else 0):
                pivot_a, magnitude = gram[k, a], 0.0
                for g in range(lanes):
                    magnitude += abs(pivot_a[g])
                for b in range(a, last + 1 if magnitude else a):
                    if a < count or b in (a, last):
                        entry, pivot_b = gram[a, b], gram[k, b]
                        for g in range(lanes):
                            entry[g] -= pivot_a[g] * inverse[k, g] * pivot_b[g]
        for k in range(count - 1, -1, -1):
            entry = gram[k, last]
            for a in range(k + 1, count):
                for g in range(lanes):
                    entry[g] -= gram[k, a, g] * gram[a, last, g]
            for g in range(lanes):
                entry[g] *= inverse[k, g]
                coefficients[k, start + g] = entry[g]
