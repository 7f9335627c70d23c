"""Infer what the matrix contains from the bulk of its values and their mean-variance relation."""

from dataclasses import dataclass, field
from typing import Literal

from .._matrix.chunked import ChunkedMatrix
from .._matrix.count_decoder import CountDecoder
from .._validation import Parameter, ParameterError
from .count_recovery import (
    MAX_LOG_VALUE,
    find_exact_decoder,
    find_normalized_log_of_base,
    invert_log,
    list_positive_values,
    make_approximate_decoder,
)
from .value_patterns import (
    MIN_LINEAR_SLOPE,
    has_counting_noise,
    has_detection_limit,
    has_dropouts,
    is_bulk,
    is_proportion,
    is_standardized,
)
from .value_sample import ValueSample

type Transform = Literal["auto", "none", "log", "counts", "cells", "bulk"]
type DataType = Literal["none", "log", "cells", "bulk"]


@dataclass(frozen=True)
class Scale:
    data_type: DataType
    decoder: CountDecoder = field(default_factory=CountDecoder)  # for cells
    log_of_base: float = 0.0  # for "none": ln(base) if the values are known to be log(1 + x)
    zero_is_missing: bool = False
    is_standardized: bool = False  # each gene is scaled, so that differences are no fold changes


def infer_scale(
    matrix: ChunkedMatrix, sample: ValueSample, requested: Transform, recorded_log_of_base: float
) -> Scale:
    """`recorded_log_of_base` comes from scanpy's log1p. It may be stale, so it only breaks ties."""
    if requested in ("counts", "cells", "bulk") and (sample.values < 0).any():
        raise ParameterError(
            t"{Parameter('transform', requested)} needs counts, but the matrix has negative values. "
            t"Pass the {Parameter('layer')} that contains the counts, or {Parameter('transform', 'auto')}."
        )
    if requested == "bulk":
        return Scale("bulk")
    if requested == "log":
        return _make_log_scale(sample)
    if sample.is_empty:
        return Scale("none" if requested in ("auto", "none") else "cells")
    if requested in ("counts", "cells"):
        scale = _infer_from_sparse_values(sample, 0.0) if sample.integer_fraction < 0.9 else None
        if scale and scale.data_type == "cells":
            return scale
        return Scale("bulk" if requested == "counts" and is_bulk(sample, sample.values) else "cells")
    scale = _infer_from_values(matrix, sample, recorded_log_of_base)
    if requested == "none":
        log_of_base = (
            scale.decoder.log_of_base if scale and scale.data_type == "cells" else scale and scale.log_of_base
        )
        return Scale(
            "none", log_of_base=log_of_base or 0.0, is_standardized=bool(scale and scale.is_standardized)
        )
    if scale is None:
        raise ParameterError(
            t"The matrix may or may not be on a log scale: its values are skewed like intensities, but their "
            t"variance does not grow with the mean. Pass {Parameter('transform', 'log')} to log it, "
            t"{Parameter('transform', 'counts')} for counts, or {Parameter('transform', 'none')} "
            t"to fit it as it is."
        )
    return scale


def _infer_from_values(
    matrix: ChunkedMatrix, sample: ValueSample, recorded_log_of_base: float
) -> Scale | None:
    """None if the scale is ambiguous."""
    is_nonnegative, is_integer = sample.negative_fraction < 0.005, sample.integer_fraction >= 0.9
    if is_nonnegative and is_proportion(sample):
        return Scale("none")
    if (
        is_nonnegative
        and is_integer
        and not is_bulk(sample, sample.values)
        and not has_detection_limit(sample)
    ):
        return Scale("cells")
    if is_nonnegative and sample.zero_fraction > 0.02 and not is_integer:
        if scale := _infer_from_sparse_values(sample, recorded_log_of_base, matrix):
            return scale
    elif is_standardized(matrix, sample):
        return Scale("none", is_standardized=True)

    lower, median, upper = map(sample.compute_quantile, (0.01, 0.5, 0.99))
    is_large = upper > MAX_LOG_VALUE
    is_skewed = sample.compute_band(0.95, 1)[0] > 3.5 * sample.compute_band(0.4, 0.6)[0]
    slope = sample.mean_sd_slope if is_skewed else sample.overall_mean_sd_slope
    is_proportional = slope >= MIN_LINEAR_SLOPE or (is_integer and has_counting_noise(sample))
    # Batch correction makes logs of cells dense and slightly negative, and leaves them skewed.
    if sample.negative_fraction > 0.4 or (recorded_log_of_base and not is_large and not is_nonnegative):
        return Scale("none")
    if is_large + is_proportional + is_skewed < 2:
        if is_skewed and is_nonnegative and sample.zero_fraction <= 0.02 and upper > 20 * median:
            return None
        has_gap = is_nonnegative and 0 < sample.zero_fraction < 0.6 and 2 * lower > upper > lower
        return Scale("none", zero_is_missing=has_gap)
    if is_nonnegative and not has_detection_limit(sample) and has_counting_noise(sample):
        return Scale("bulk" if is_bulk(sample, sample.values) else "cells")
    return _make_log_scale(sample)


def _infer_from_sparse_values(
    sample: ValueSample, recorded_log_of_base: float, matrix: ChunkedMatrix | None = None
) -> Scale | None:
    """For fractional values with many zeros. None unless they are cells, logs of bulk counts or scaled."""
    rows, gene_count = list_positive_values(sample), sample.values.shape[1]
    if decoder := find_exact_decoder(rows, gene_count):
        counts = [invert_log(row, decoder.log_of_base) for row in rows]
        if not is_bulk(sample, [row / row[0] for row in counts]):
            return Scale("cells", decoder)
        return Scale("none", log_of_base=decoder.log_of_base) if decoder.log_of_base else None
    log_of_base = find_normalized_log_of_base(rows)
    is_normalized = log_of_base is not None or sample.is_depth_normalized
    if log_of_base is None:
        if matrix and is_standardized(matrix, sample):
            return Scale("none", is_standardized=True)
        if has_detection_limit(sample):
            return None
        is_compressed = sample.compute_quantile(0.99) < min(20, 7 * sample.compute_quantile(0.5))
        is_logged = is_compressed and (is_normalized or (recorded_log_of_base and sample.mean_sd_slope < 0.6))
        log_of_base = (recorded_log_of_base or 1.0) if is_logged else 0.0
    if not has_dropouts(sample):
        return Scale("none", log_of_base=log_of_base) if log_of_base else None
    if is_normalized:
        return Scale("cells", make_approximate_decoder(rows, log_of_base, gene_count))
    return None if not log_of_base and is_bulk(sample, rows) else Scale("cells", CountDecoder(log_of_base))


def _make_log_scale(sample: ValueSample) -> Scale:
    return Scale("log", zero_is_missing=sample.negative_fraction == 0 and has_detection_limit(sample))
