"""Counts and size factors of cells, from stored values that may be normalised and logged."""

import numpy as np

from .._matrix.count_decoder import CountDecoder
from .value_sample import ValueSample

_LOGS_OF_COMMON_BASES = (1.0, float(np.log(2)), float(np.log(10)))
_MAX_TESTED_COUNT, _INTEGER_TOLERANCE, _MIN_INTEGER_FRACTION = 8, 0.02, 0.9
_MAX_SUBSET_GENES = 6000  # with more, the totals are as good a measure of depth as any
MAX_LOG_VALUE = 40.0


def list_positive_values(sample: ValueSample) -> list[np.ndarray]:
    """Those of each sampled row that has some, sorted."""
    rows = (np.sort(row[(row > 0) & (row < np.inf)]) for row in sample.values)
    return [row for row in rows if len(row)]


def invert_log(values: np.ndarray, log_of_base: float) -> np.ndarray:
    return np.expm1(np.minimum(values, MAX_LOG_VALUE) * log_of_base) if log_of_base else values


def compute_relative_spread(values: np.ndarray | list[float]) -> float:
    """The interquartile range over the median."""
    lower, median, upper = np.quantile(values, [0.25, 0.5, 0.75])
    return float((upper - lower) / median)


def find_exact_decoder(rows: list[np.ndarray], gene_count: int) -> CountDecoder | None:
    """The decoder under which each row is integer multiples of its smallest value, if there is one."""
    distinct = [np.unique(row)[: 2 * _MAX_TESTED_COUNT] for row in rows]
    if not (distinct := [row for row in distinct if len(row) > 1]):
        return None
    values = np.full((len(distinct), 2 * _MAX_TESTED_COUNT), np.nan)
    for padded, row in zip(values, distinct, strict=True):
        padded[: len(row)] = row
    candidates = [0.0, *_LOGS_OF_COMMON_BASES * _may_be_logs(rows)]
    errors = [_compute_integer_error(values, candidate) for candidate in candidates]
    # A solved base fits the second value by construction, so it counts only if no common base does.
    if min(errors) > _INTEGER_TOLERANCE and len(candidates) > 1:
        candidates.append(_solve_log_of_base(values))
        errors.append(_compute_integer_error(values, candidates[-1]))
    index = int(np.argmin(errors))
    if errors[index] > _INTEGER_TOLERANCE:
        return None
    unlogged = [invert_log(row, candidates[index]) for row in rows]
    units = np.array([row[0] for row in unlogged])
    return CountDecoder(candidates[index], "minimum", _has_external_depth(unlogged, units, gene_count))


def _has_external_depth(rows: list[np.ndarray], units: np.ndarray, gene_count: int) -> bool:
    """Whether the rows were normalised by a depth other than their own totals, as a subset of genes is."""
    log_totals, log_depths = np.log([row.sum() for row in rows]), -np.log(units)
    # Totals are tied if these genes were normalised, even to another target in each batch.
    is_tied = np.diff(np.sort(log_totals)) < 1e-4
    if gene_count > _MAX_SUBSET_GENES or len(rows) < 3 or is_tied.mean() > 0.5 or log_depths.std() < 1e-3:
        return False
    # Totals still grow with a divisor that is not proportional to depth, such as that of the CLR.
    correlation = np.corrcoef(log_totals, log_depths)[0, 1]
    return not (correlation > 0.7 and correlation * log_totals.std() > 1.5 * log_depths.std())


def _may_be_logs(rows: list[np.ndarray]) -> bool:
    return bool(np.median([row[-1] for row in rows]) < MAX_LOG_VALUE)


def _compute_integer_error(values: np.ndarray, log_of_base: float) -> float:
    """A high quantile of the relative distance of small counts from integers."""
    unlogged = invert_log(values, log_of_base)
    counts = unlogged[:, 1:] / unlogged[:, :1]
    counts = counts[counts < _MAX_TESTED_COUNT + 0.5]
    if len(counts) < 1.2 * len(values):  # one value in each row proves nothing
        return np.inf
    nearest = np.maximum(np.rint(counts), 2)
    return float(np.quantile(np.abs(counts / nearest - 1), _MIN_INTEGER_FRACTION))


def _solve_log_of_base(values: np.ndarray) -> float:
    """The ln(base) at which the second smallest value is twice the smallest, by bisection."""
    lower, upper = np.full(len(values), 0.05), np.full(len(values), 10.0)
    for _ in range(45):
        middle = (lower + upper) / 2
        is_too_large = np.expm1(np.minimum(middle * values[:, 1], 600)) > 2 * np.expm1(
            np.minimum(middle * values[:, 0], 600)
        )
        lower, upper = np.where(is_too_large, lower, middle), np.where(is_too_large, middle, upper)
    return float(np.median(lower))


def find_normalized_log_of_base(rows: list[np.ndarray]) -> float | None:
    """The ln(base), or 0 for no log, under which all rows have the same total, if there is one."""
    for log_of_base in (0.0, *_LOGS_OF_COMMON_BASES * _may_be_logs(rows)) if len(rows) > 2 else ():
        if compute_relative_spread([invert_log(row, log_of_base).sum() for row in rows]) < 1e-3:
            return log_of_base
    return None


def make_approximate_decoder(rows: list[np.ndarray], log_of_base: float, gene_count: int) -> CountDecoder:
    """For normalised values that contain no integer counts. Their median is taken as one count."""
    unlogged = [invert_log(row, log_of_base) for row in rows]
    means, medians = np.array([(row.mean(), np.median(row)) for row in unlogged]).T
    has_external_depth = bool(log_of_base) and _has_external_depth(unlogged, means, gene_count)
    return CountDecoder(log_of_base, "mean", has_external_depth, float(np.median(means / medians)))
