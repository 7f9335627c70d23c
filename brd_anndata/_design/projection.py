"""The linear algebra of a design that all genes share."""

import numpy as np
from scipy import sparse

RANK_TOLERANCE = 1e-9  # a column that keeps a smaller fraction of its sum of squares is linearly dependent
MAX_CROSSED_COLUMNS = 500  # beside the disjoint ones; their cost is cubic


def compute_whitening(gram: np.ndarray, sums_of_squares: np.ndarray | None = None) -> np.ndarray:
    """W such that W'W is a generalised inverse of `gram`, with a row for each dimension.

    The rank is judged against `sums_of_squares`, by default the diagonal of `gram`.
    """
    norms = np.sqrt(gram.diagonal() if sums_of_squares is None else sums_of_squares)
    norms[norms == 0] = 1
    eigenvalues, eigenvectors = np.linalg.eigh(gram / np.outer(norms, norms))
    is_positive = eigenvalues > RANK_TOLERANCE / 10
    return (eigenvectors[:, is_positive] / np.sqrt(eigenvalues[is_positive])).T / norms


def split_columns(matrix: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """The indices of columns that share no row, as the indicators of donors do, and of the crossed ones.

    The Gram matrix of the former is diagonal, so their cost is linear. Empty columns are omitted.
    """
    rows, columns = matrix.nonzero()
    sizes = np.bincount(columns, minlength=matrix.shape[1])
    keys, sparsest = (sizes * len(sizes))[columns] + columns, np.full(matrix.shape[0], np.iinfo(np.int64).max)
    np.minimum.at(sparsest, rows, keys)
    is_crossed = np.bincount(columns[keys > sparsest[rows]], minlength=len(sizes)) > 0
    if is_crossed.sum() > MAX_CROSSED_COLUMNS:
        raise ValueError(
            f"The design has {is_crossed.sum():,} columns beside those of its largest categorical variable; "
            f"the limit is {MAX_CROSSED_COLUMNS}. Drop a variable with many levels, or convert it to float."
        )
    return np.flatnonzero((sizes > 0) & ~is_crossed), np.flatnonzero(is_crossed)


class ColumnSpace:
    """The span of a design matrix X. Every unweighted projection onto a design's columns goes through it."""

    def __init__(self, matrix: sparse.csr_array) -> None:
        self.matrix, (self._disjoint, self._crossed) = matrix, split_columns(matrix)
        squares = np.bincount(matrix.indices, matrix.data**2, matrix.shape[1])
        gram = (matrix.T @ matrix[:, self._crossed]).toarray()
        self._norms = np.sqrt(squares[self._disjoint])[:, None]
        self._cross = gram[self._disjoint] / self._norms
        self._whitening = compute_whitening(
            gram[self._crossed] - self._cross.T @ self._cross, squares[self._crossed]
        )
        self.rank = len(self._disjoint) + len(self._whitening)

    def whiten(self, products: np.ndarray) -> np.ndarray:
        """From X'Y to the coordinates of Y in an orthonormal basis of the span."""
        first = products[self._disjoint] / self._norms
        return np.vstack([first, self._whitening @ (products[self._crossed] - self._cross.T @ first)])

    def compute_coefficients(self, coordinates: np.ndarray) -> np.ndarray:
        """From whitened coordinates to coefficients of X."""
        first, second = np.split(coordinates, [len(self._disjoint)])
        coefficients = np.zeros((self.matrix.shape[1], coordinates.shape[1]))
        coefficients[self._crossed] = crossed = self._whitening.T @ second
        coefficients[self._disjoint] = (first - self._cross @ crossed) / self._norms
        return coefficients

    def regress(self, values: np.ndarray) -> np.ndarray:
        return self.compute_coefficients(self.whiten(self.matrix.T @ values))

    def compute_residuals(self, values: np.ndarray) -> np.ndarray:
        return values - self.matrix @ self.regress(values)


class Projection:
    """The tested columns x after the nuisance columns z are projected out."""

    def __init__(
        self, nuisance: sparse.csr_array, tested: sparse.csr_array, *, is_joint: bool = False
    ) -> None:
        self.nuisance_space = ColumnSpace(nuisance)
        self.zx = self.nuisance_space.whiten((nuisance.T @ tested).toarray())
        sums_of_squares = np.bincount(tested.indices, tested.data**2, tested.shape[1])
        self.xx = sums_of_squares - (self.zx**2).sum(axis=0)
        self.is_confounded = self.xx <= RANK_TOLERANCE * sums_of_squares  # for each contrast
        self.dimension = 1
        if is_joint:
            self.tested_gram = (tested.T @ tested).toarray() - self.zx.T @ self.zx
            self.tested_whitening = compute_whitening(self.tested_gram, sums_of_squares)
            self.dimension = len(self.tested_whitening)
            self.is_confounded = np.array([self.dimension == 0])

    def compute_nuisance_coefficients(self, columns: slice | list[int] = slice(None)) -> np.ndarray:
        """Of the regression of some tested columns on z."""
        return self.nuisance_space.compute_coefficients(self.zx[:, columns])
