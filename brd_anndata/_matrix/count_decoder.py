"""How a row of stored values gives its counts and its size factor."""

from typing import Literal, NamedTuple

import numpy as np

from . import kernels, vectors
from .chunked import ChunkedMatrix
from .row_statistics import compute_row_statistics
from .transform import ElementwiseTransform

_UNIT_CODES = {"stored": vectors.STORED, "minimum": vectors.MINIMUM, "mean": vectors.MEAN}


class CountDecoder(NamedTuple):
    """After the log is inverted, a row is its counts times a unit.

    The unit is 1 for "stored" counts, and the row's smallest positive value for "minimum". Where no counts
    can be recovered it is the "mean" positive value over `mean_count`, which affects only precision.
    """

    log_of_base: float = 0.0
    unit: Literal["stored", "minimum", "mean"] = "stored"
    has_external_depth: bool = False  # normalised by something other than the totals of these genes
    mean_count: float = 1.0

    @property
    def kernel_arguments(self) -> vectors.DecoderArguments:
        return _UNIT_CODES[self.unit], self.has_external_depth, self.mean_count

    def make_transform(self, scales: np.ndarray) -> ElementwiseTransform:
        function_code = vectors.ROUND if self.unit == "minimum" else vectors.IDENTITY
        return ElementwiseTransform(self.log_of_base, scales, function_code)

    def compute_row_factors(
        self, matrix: ChunkedMatrix, size_factors: np.ndarray | None = None
    ) -> np.ndarray:
        """Rows x (scale to counts, size factor), in one pass. Known `size_factors` are kept."""
        factors = allocate_row_factors(matrix.shape[0], size_factors)
        kernels.decode_rows(
            self.kernel_arguments, np.array(compute_row_statistics(matrix, self.log_of_base)), factors
        )
        return factors


def allocate_row_factors(row_count: int, size_factors: np.ndarray | None) -> np.ndarray:
    return np.column_stack(
        [np.ones(row_count), np.full(row_count, np.nan) if size_factors is None else size_factors]
    )
