"""The elementwise transform that is applied as the matrix is read."""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from . import kernels, vectors


class ElementwiseTransform(NamedTuple):
    """x -> function(scale of the row * x), after a log1p in the stored values is inverted."""

    log_of_base: float  # of that log1p, or 0 to invert nothing
    scales: np.ndarray
    function_code: int

    @classmethod
    def make_identity(cls, row_count: int) -> Self:
        return cls(0.0, np.ones(row_count), vectors.IDENTITY)

    def take(self, rows: Any) -> Self:
        return self._replace(scales=self.scales[rows])

    def apply(self, values: Any) -> Any:
        """Return a transformed float64 copy of a dense or sparse matrix; a sparse one becomes CSR."""
        if sparse.issparse(values):
            result = sparse.csr_array(values, dtype=float, copy=True)
            result.sum_duplicates()
            flat, indptr = result.data, result.indptr.astype(np.int64)
        else:
            result = np.array(values, float, order="C")
            flat, indptr = result.ravel(), np.arange(len(result) + 1) * result.shape[1]
        kernels.transform_rows(flat, indptr, self.log_of_base, np.array(self.scales), self.function_code)
        return result
