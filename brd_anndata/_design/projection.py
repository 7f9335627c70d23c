"""The linear algebra of a design that all genes share."""

import numpy as np
from scipy import sparse

RANK_TOLERANCE = 1e-9  # a column that keeps a smaller fraction of its sum of squares is linearly dependent


def compute_whitening(gram: np.ndarray, sums_of_squares: np.ndarray | None = None) -> np.ndarray:
    """W such that W'W is a generalised inverse of `gram`, with a row for each dimension.

    The rank is judged against `sums_of_squares`, by default the diagonal of `gram`.
    """
    norms = np.sqrt(gram.diagonal() if sums_of_squares is None else sums_of_squares)
    norms[norms == 0] = 1
    eigenvalues, eigenvectors = np.linalg.eigh(gram / np.outer(norms, norms))
    is_positive = eigenvalues > RANK_TOLERANCE / 10
    return (eigenvectors[:, is_positive] / np.sqrt(eigenvalues[is_positive])).T / norms


class Projection:
    """The tested columns x after the nuisance columns z are projected out."""

    def __init__(
        self, nuisance: sparse.csr_array, tested: sparse.csr_array, *, is_joint: bool = False
    ) -> None:
        self.whitening = compute_whitening((nuisance.T @ nuisance).toarray())
        self.zx = self.whitening @ (nuisance.T @ tested).toarray()
        sums_of_squares = np.bincount(tested.indices, tested.data**2, tested.shape[1])
        self.xx = sums_of_squares - (self.zx**2).sum(axis=0)
        self.is_confounded = self.xx <= RANK_TOLERANCE * sums_of_squares  # for each contrast
        self.dimension = 1
        if is_joint:
            self.tested_gram = (tested.T @ tested).toarray() - self.zx.T @ self.zx
            self.tested_whitening = compute_whitening(self.tested_gram, sums_of_squares)
            self.dimension = len(self.tested_whitening)
            self.is_confounded = np.array([self.dimension == 0])

    @property
    def nuisance_rank(self) -> int:
        return len(self.whitening)

    def compute_nuisance_coefficients(self, columns: slice | list[int] = slice(None)) -> np.ndarray:
        """Of the regression of some tested columns on z."""
        return self.whitening.T @ self.zx[:, columns]
