"""Counts and size factors, from stored values that may be normalised and logged.

`log_of_base` is ln(base) of a log(1 + x), and 0 for no log. `bases` lists its candidates.
"""

from collections.abc import Sequence

import numpy as np

from .._matrix.count_decoder import CountDecoder
from .value_sample import ValueSample

MAX_LOG_VALUE = 40.0
MOST_FRACTION = 0.9
_INTEGER_TOLERANCE = 0.02  # admits logs that a file has rounded
_TESTED_VALUES, _MAX_TESTED_COUNT = 8, 1000  # in each row the smallest, since rounding errors grow
TIE_TOLERANCE, _FLOAT32_TOLERANCE = 1e-3, 1e-6  # relative
_ROUNDING_STEPS = 10.0 ** -np.arange(1, 7)
_MAX_SEARCHED_DEPTH, _CPM_TOTAL = 2**17, 1e6


def invert_log(values: np.ndarray, log_of_base: float) -> np.ndarray:
    return np.expm1(np.minimum(values, MAX_LOG_VALUE) * log_of_base) if log_of_base else values


def compute_totals(sample: ValueSample, log_of_base: float) -> np.ndarray:
    return np.array([invert_log(row, log_of_base).sum() for row in sample.positive_rows])


def compute_units(sample: ValueSample, log_of_base: float) -> np.ndarray:
    return invert_log(sample.row_percentiles[:, 0], log_of_base)


def compute_log_spread(values: np.ndarray) -> float:
    """The interquartile range of the logs."""
    return float(np.ptp(np.quantile(np.log(values), [0.25, 0.75])))


def find_logged_counts(sample: ValueSample, bases: Sequence[float]) -> CountDecoder | None:
    """The decoder under which most small values are integers."""
    is_above = sample.row_percentiles > sample.row_percentiles[:, :1]
    values = sample.row_percentiles[is_above & (is_above.cumsum(axis=1) <= _TESTED_VALUES)]
    for log_of_base in filter(None, bases if len(values) else ()):
        counts = invert_log(values, log_of_base)
        if np.median(np.abs(counts - np.rint(counts).clip(1, _MAX_TESTED_COUNT))) < _INTEGER_TOLERANCE:
            return CountDecoder(log_of_base)
    return None


def find_normalized_counts(sample: ValueSample, bases: Sequence[float]) -> CountDecoder | None:
    """The decoder under which each row is integer multiples of its smallest value."""
    if np.isclose(sample.percentiles[0], _ROUNDING_STEPS, _FLOAT32_TOLERANCE, 0).any():
        return None  # any values are such multiples after rounding
    rows = [row[np.diff(row, prepend=0) > 0][:_TESTED_VALUES] for row in sample.positive_rows]
    pairs = np.array([(row[0], value) for row in rows for value in row[1:]]).reshape(-1, 2)
    errors = {}
    for log_of_base in bases:
        units, values = invert_log(pairs, log_of_base).T
        if len(counts := (values / units)[values < (_TESTED_VALUES + 0.5) * units]) > len(rows):
            distances = np.abs(counts / np.maximum(np.rint(counts), 2) - 1)
            errors[log_of_base] = np.quantile(distances, MOST_FRACTION)
    if not errors or errors[log_of_base := min(errors, key=errors.__getitem__)] > _INTEGER_TOLERANCE:
        return None
    return CountDecoder(log_of_base, "minimum", _has_external_depth(sample, log_of_base))


def _has_external_depth(sample: ValueSample, log_of_base: float) -> bool:
    """Whether the rows' divisors are neither their totals, a constant, nor the centred log ratio's."""
    rows = [invert_log(row, log_of_base) for row in sample.positive_rows]
    units = np.array([row[0] for row in rows])
    mean_logs = np.array([np.log1p(row / row[0]).sum() for row in rows]) / sample.values.shape[1]
    spreads = map(compute_log_spread, (units, units * np.exp(mean_logs)))
    return min(spreads) > TIE_TOLERANCE and not _is_total_normalized(sample, log_of_base)


def find_normalized_base(sample: ValueSample, bases: Sequence[float], max_spread: float) -> float | None:
    """The `log_of_base` under which all rows have the same total."""
    spreads = [max(compute_log_spread(compute_totals(sample, base)), _FLOAT32_TOLERANCE) for base in bases]
    return bases[spreads.index(min(spreads))] if min(spreads) < max_spread else None


def make_approximate_decoder(sample: ValueSample, log_of_base: float) -> CountDecoder:
    """For normalised values that contain no integer counts. Their median is taken as one count."""
    means = compute_totals(sample, log_of_base) / [len(row) for row in sample.positive_rows]
    mean_count = float(np.median(means / invert_log(sample.row_percentiles[:, 50], log_of_base)))
    has_external_depth = log_of_base > 0 and not _is_total_normalized(sample, log_of_base)
    return CountDecoder(log_of_base, "mean", has_external_depth, mean_count)


def _is_total_normalized(sample: ValueSample, log_of_base: float) -> bool:
    """Whether the rows were divided by their own totals. Each batch may have its median as the target."""
    totals = np.sort(compute_totals(sample, log_of_base))
    is_tied = np.diff(np.log(totals), prepend=-np.inf, append=np.inf) < TIE_TOLERANCE
    is_median = np.abs(2 * totals - np.rint(2 * totals)) < _INTEGER_TOLERANCE
    return bool(np.mean(is_tied[1:] | is_tied[:-1] | is_median) >= MOST_FRACTION)


def has_chosen_normalization(sample: ValueSample, decoder: CountDecoder) -> bool:
    """Whether the decoder's size factors are other than the totals, also those before genes were filtered."""
    if decoder.unit != "minimum" or not decoder.has_external_depth:
        return False
    units = compute_units(sample, decoder.log_of_base)
    # Former totals are integers in the ratios of the size factors. Search for that of the shallowest row.
    depths = np.arange(1.0, _MAX_SEARCHED_DEPTH)
    for ratio in units.max() / np.sort(units):
        errors = np.abs((scaled := depths * ratio) - np.rint(scaled))
        depths = depths[errors < np.minimum(_FLOAT32_TOLERANCE * scaled, _INTEGER_TOLERANCE)]
    # Deeper rows may be in CPM, unless their size factors are centred at 1.
    target = depths[0] * units.max() if len(depths) else _CPM_TOTAL * (units.max() < 1)
    return bool(compute_totals(sample, decoder.log_of_base).max() > target * (1 + TIE_TOLERANCE))
