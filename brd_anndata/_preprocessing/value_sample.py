"""Robust features of a few rows of the matrix. Each is a median over rows or genes."""

from functools import cached_property

import numpy as np

from .._matrix.chunked import ChunkedMatrix
from .._matrix.extraction import read_rows

_RUN_COUNT, _RUN_LENGTH = 8, 4  # consecutive rows are cheap to read from disk
MAX_SAMPLED_VALUES = 2**22
_MAX_GENES = 2048  # for features that need no complete rows


def select_sample_rows(is_used: np.ndarray, gene_count: int) -> np.ndarray:
    rows = np.flatnonzero(is_used)
    length = int(np.clip(MAX_SAMPLED_VALUES // (gene_count * _RUN_COUNT), 1, _RUN_LENGTH))
    if len(rows) <= _RUN_COUNT * length:
        return rows
    starts = np.linspace(0, len(rows) - length, _RUN_COUNT).astype(np.int64)
    return rows[(starts[:, None] + np.arange(length)).ravel()]


class ValueSample:
    """With `is_complete`, it has all rows and genes, so that no feature depends on their order."""

    def __init__(self, matrix: ChunkedMatrix, is_used: np.ndarray, *, is_complete: bool = False) -> None:
        self.rows = np.flatnonzero(is_used) if is_complete else select_sample_rows(is_used, matrix.shape[1])
        self.row_count = int(is_used.sum())
        subsample = self.values = read_rows(matrix, self.rows)
        if not is_complete:  # evenly spaced genes, enough of them to contain many non-zero values
            density = max(np.count_nonzero(subsample[:, ::7]) / subsample[:, ::7].size, 0.01)
            subsample = subsample[:, :: max(1, int(subsample.shape[1] * density) // _MAX_GENES)]
        subsample = np.where(np.isfinite(subsample), subsample, np.nan)
        is_informative = (subsample > 0).any(axis=1) | (subsample < 0).any(axis=1)
        self._subsample = subsample[is_informative] if is_informative.any() else subsample
        self.is_empty = not is_informative.any()

    def _compute_fraction(self, mask: np.ndarray, denominator_mask: np.ndarray) -> float:
        return float(np.median(mask.sum(axis=1) / np.maximum(denominator_mask.sum(axis=1), 1)))

    @cached_property
    def zero_fraction(self) -> float:
        return self._compute_fraction(self._subsample == 0, ~np.isnan(self._subsample))

    @cached_property
    def negative_fraction(self) -> float:
        return self._compute_fraction(self._subsample < 0, ~np.isnan(self._subsample))

    @cached_property
    def integer_fraction(self) -> float:
        """Among the positive values."""
        is_positive = self._subsample > 0
        return self._compute_fraction(
            is_positive & (self._subsample == np.rint(self._subsample)), is_positive
        )

    @cached_property
    def mean_negative(self) -> float:
        sums = np.where(self._subsample < 0, self._subsample, 0).sum(axis=1)
        return float(np.median(sums / np.maximum((self._subsample < 0).sum(axis=1), 1)))

    @cached_property
    def _sorted_positives(self) -> tuple[np.ndarray, np.ndarray]:
        is_positive = self._subsample > 0
        return np.sort(np.where(is_positive, self._subsample, np.inf), axis=1), is_positive.sum(axis=1)

    def compute_row_quantiles(self, quantile: float) -> np.ndarray:
        """Of each row's positive values. The largest is excluded, as it may be an error code."""
        values, counts = self._sorted_positives
        indices = np.clip(np.rint(quantile * (counts - 1)), 0, np.maximum(counts - 2, 0)).astype(np.int64)
        return np.where(counts > 0, values[np.arange(len(values)), indices], 0)

    def compute_quantile(self, quantile: float) -> float:
        return float(np.median(self.compute_row_quantiles(quantile)))

    @cached_property
    def row_totals(self) -> np.ndarray:
        return np.where(self._subsample > 0, self._subsample, 0).sum(axis=1)

    @cached_property
    def is_depth_normalized(self) -> bool:
        """After normalisation, a row with more detected genes has smaller values."""
        counts, quartiles = self._sorted_positives[1], self.compute_row_quantiles(0.25)
        if not counts.all() or np.log(counts).std() < 0.05 or np.ptp(quartiles) == 0:
            return False
        correlation = np.corrcoef(counts.argsort().argsort(), quartiles.argsort().argsort())[0, 1]
        # Subtracting ambient counts lowers them too, but only slightly.
        return bool(correlation < -0.5 and np.log(quartiles).std() > 0.2 * np.log(counts).std())

    @cached_property
    def dropout_rate(self) -> float:
        """How often a gene that is above the median in one row is 0 in the next: near 0 in bulk data."""
        is_high = self._subsample > self.compute_row_quantiles(0.5)[:, None]
        return self._compute_fraction(is_high & (np.roll(self._subsample, 1, axis=0) == 0), is_high)

    @cached_property
    def gene_moments(self) -> tuple[np.ndarray, np.ndarray]:
        """The means and sds of the varying genes with a positive mean, at equal depth, sorted by the mean."""
        ratios = self.compute_row_quantiles(0.9) / (self.compute_quantile(0.9) or 1)
        is_typical = (ratios > 1 / 4) & (ratios < 4)  # excludes a failed sample
        values = (
            self._subsample[is_typical] / ratios[is_typical, None]
            if is_typical.sum() > 1
            else self._subsample
        )
        is_observed = ~np.isnan(values)
        counts, values = np.maximum(is_observed.sum(axis=0), 2), np.where(is_observed, values, 0)
        means = values.sum(axis=0) / counts
        sds = np.sqrt((((values - means) * is_observed) ** 2).sum(axis=0) / (counts - 1))
        order = np.argsort(means)
        order = order[(means[order] > 0) & (sds[order] > 0)]
        return means[order], sds[order]

    def compute_band(self, lower: float, upper: float) -> tuple[float, float]:
        """The median mean and sd of the genes between two quantiles of the mean."""
        means, sds = self.gene_moments
        if not len(means):
            return 1.0, 1.0
        band = slice(int(lower * (len(means) - 1)), int(upper * (len(means) - 1)) + 1)
        return float(np.median(means[band])), float(np.median(sds[band]))

    @cached_property
    def mean_sd_slope(self) -> float:
        """Of log sd on log mean in the upper half: 0.5 to 1 for unlogged values, about 0 or less for logs."""
        bands = np.log([self.compute_band(*band) for band in ((0.4, 0.7), (0.7, 0.9), (0.9, 1))])
        steps = np.diff(bands, axis=0)
        return float((steps[:, 1] / np.maximum(steps[:, 0], 0.25)).min())

    @cached_property
    def overall_mean_sd_slope(self) -> float:
        """The same between the lowest and the highest genes, for means whose upper half is too narrow."""
        mean_step, sd_step = np.log(self.compute_band(0.7, 1)) - np.log(self.compute_band(0, 0.3))
        return float(sd_step / max(mean_step, 0.25))
