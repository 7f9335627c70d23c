"""Statistics of a few rows of the matrix, which depend on the order of neither rows nor genes."""

from functools import cached_property

import numpy as np
import pandas as pd

from .._design.name_hashes import hash_names
from .._matrix.chunked import ChunkedMatrix
from .._matrix.extraction import read_rows

_MIN_ROWS, _MAX_ROWS, _TARGET_VALUES = 8, 32, 2**19
_MAX_MATRIX_ROWS = 2**17  # a longer matrix may be on disk, where each row costs a chunk
_MAX_DEPTH_RATIO = 4  # to the median; a row beyond it may have failed


def select_sample_rows(names: pd.Index, is_used: np.ndarray, gene_count: int) -> np.ndarray:
    """The used rows whose names have the smallest hashes, in increasing order."""
    rows = np.flatnonzero(is_used)
    count = np.clip(_TARGET_VALUES // gene_count * (len(rows) < _MAX_MATRIX_ROWS), _MIN_ROWS, _MAX_ROWS)
    if len(rows) <= count:
        return rows
    hashes = hash_names(names).view(np.uint64)[rows]
    return np.sort(rows[np.argpartition(hashes, count)[:count]])


class ValueSample:
    """Each statistic is a median over rows or genes, so that one value or one sample does not decide it."""

    def __init__(self, matrix: ChunkedMatrix, rows: np.ndarray, row_count: int) -> None:
        """`rows` are drawn from `row_count` used rows."""
        self.matrix, self.rows, self.row_count, self.values = matrix, rows, row_count, read_rows(matrix, rows)
        has_positives = ((self.values > 0) & (self.values < np.inf)).any(axis=1)
        self.is_empty = not has_positives.any()
        self._values = values = self.values.compress((self.values != 0).any(axis=0), axis=1)[has_positives]
        values[np.isinf(values)] = np.nan
        self.positive_rows = [np.sort(row.compress(row > 0)) for row in values] or [np.zeros(1)]
        # A row's largest value is excluded, since it may be an error code.
        self.row_percentiles = np.array(
            [row[(np.arange(101) * max(len(row) - 2, 0) + 50) // 100] for row in self.positive_rows]
        )
        self.percentiles = np.median(self.row_percentiles, axis=0)
        masks = values == 0, np.isnan(values), values < 0
        fractions = np.array([[int(np.count_nonzero(x)) / len(x) for x in mask] or [0.0] for mask in masks])
        self.zero_fraction, self.missing_fraction, self.negative_fraction = np.median(fractions, 1).tolist()
        self.row_negative_fractions = fractions[2]

    @cached_property
    def dropout_rate(self) -> float:
        """How often a gene that reaches the upper quartile of one row is 0 in another."""
        if self.is_empty:
            return 0.0
        is_high = self._values >= self.row_percentiles[:, [75]]
        zero_counts = (self._values == 0) @ is_high.sum(axis=0, dtype=float)
        return float(np.median(zero_counts / np.maximum(is_high.sum() - is_high.sum(axis=1), 1)))

    @cached_property
    def _gene_moments(self) -> np.ndarray:
        """The means and sds at equal depth, sorted by the mean, of the genes for which both are positive."""
        depths = self.row_percentiles[: len(self._values), [90]] / (self.percentiles[90] or 1)
        values = (self._values / depths)[np.abs(np.log(depths[:, 0])) < np.log(_MAX_DEPTH_RATIO)]
        counts = np.maximum((~np.isnan(values)).sum(axis=0), 2)
        means = np.nansum(values, axis=0) / counts
        sds = np.sqrt(np.nansum((values - means) ** 2, axis=0) / (counts - 1))
        moments = np.array([means, sds]).compress((means > 0) & (sds > 0), axis=1)
        # In float32, the order of summation breaks no ties.
        return moments[:, np.lexsort(moments[::-1].clip(0, 1e30).astype(np.float32))]

    def compute_band(self, quantiles: tuple[float, float]) -> np.ndarray:
        """The median mean and sd of the genes between two quantiles of the mean."""
        first, last = (int(quantile * (self._gene_moments.shape[1] - 1)) for quantile in quantiles)
        band = self._gene_moments[:, first : last + 1]
        return np.median(band, axis=1) if band.size else np.ones(2)
