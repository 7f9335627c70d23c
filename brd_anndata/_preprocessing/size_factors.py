"""Normalisation of intensities for loading."""

import numpy as np

from .._matrix.chunked import ChunkedMatrix
from .._matrix.extraction import extract_dense
from .._matrix.sufficient_statistics import compute_sufficient_statistics
from .._matrix.transform import ElementwiseTransform

_MAX_REFERENCE_GENES, _MAX_REFERENCE_VALUES = 2**12, 2**24
_MIN_INTENSITY_GENES = 50  # in a smaller panel most genes may differ


def read_reference_genes(matrix: ChunkedMatrix) -> np.ndarray:
    """Rows x genes that most rows express, evenly spaced and sorted by level, whatever their stored order."""
    row_count, gene_count = matrix.shape
    identity = ElementwiseTransform.make_identity(row_count)
    sums = compute_sufficient_statistics(matrix, identity, np.zeros(row_count, np.int64))
    genes = np.flatnonzero(2 * sums.nonzero_counts[0] >= row_count)
    genes = genes if len(genes) >= _MIN_INTENSITY_GENES else np.arange(gene_count)
    count = max(1, min(_MAX_REFERENCE_GENES, _MAX_REFERENCE_VALUES // row_count))
    # In float32, the order of summation breaks no ties.
    levels = sums.totals[0, genes].clip(-1e30, 1e30).astype(np.float32)
    genes = genes[
        np.lexsort((sums.squares[0, genes].clip(0, 1e30).astype(np.float32), levels))[
            :: -(-len(genes) // count)
        ]
    ]
    return extract_dense(matrix, np.sort(genes)).take(genes.argsort().argsort(), axis=1)


def compute_row_medians(values: np.ndarray) -> np.ndarray:
    """`np.nanmedian` along the rows, several times faster. NaN for an empty row."""
    ordered, counts = np.sort(values, axis=1), values.shape[1] - np.isnan(values).sum(axis=1)
    rows = np.arange(len(values))
    return (
        ordered[rows, (counts - 1) // 2] + ordered[rows, np.minimum(counts // 2, values.shape[1] - 1)]
    ) / 2


def _compute_log_ratios(values: np.ndarray) -> np.ndarray:
    """To each gene's geometric mean, for the better-expressed half. A zero has no ratio, and gets NaN."""
    is_positive = (values > 0) & (values < np.inf)
    logs, counts = np.log(np.where(is_positive, values, 1)), np.count_nonzero(is_positive, axis=0)
    means = logs.sum(axis=0) / np.maximum(counts, 1)
    levels = np.exp(means) * counts**2
    return np.where(is_positive, logs - means, np.nan).compress(levels >= np.median(levels), axis=1)


def estimate_intensity_size_factors(values: np.ndarray) -> np.ndarray:
    """Median ratios, shrunk to 1 by their error, so that normalised data stays as it is."""
    medians = compute_row_medians(ratios := _compute_log_ratios(values))
    if values.shape[1] < _MIN_INTENSITY_GENES or np.isfinite(medians).sum() < 2:
        return np.ones(len(values))
    deviations = compute_row_medians(np.abs(ratios[:, :: 1 + ratios.shape[1] // 256] - medians[:, None]))
    # A median's se is 1.25 sd / sqrt(n), and the sd is 1.48 MAD.
    error_variance = np.nanmedian(1.86 * deviations) ** 2 / ratios.shape[1]
    noise_variance = 3 * error_variance + _compute_background_ratio(values) ** 2
    medians -= np.nanmedian(medians)
    shrinkage = max(0, 1 - noise_variance / max(np.nanmean(medians**2), 1e-300))
    return np.exp(np.nan_to_num(shrinkage * medians))


def _compute_background_ratio(values: np.ndarray) -> float:
    """How far an error in the subtracted background, whose size negative values show, can move a ratio."""
    if np.count_nonzero(is_negative := values < 0) < 0.005 * values.size:
        return 0.0
    return float(-values[is_negative].mean() / np.nanquantile(values[:, :: 1 + values.size // 2**13], 0.75))
