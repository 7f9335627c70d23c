"""What the matrix contains: one decision table, with exact evidence first."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from .._matrix.count_decoder import CountDecoder
from .._matrix.sufficient_statistics import compute_sufficient_statistics
from .._matrix.transform import ElementwiseTransform
from .._validation import Parameter, ParameterError
from . import count_recovery as recovery
from .value_sample import ValueSample

type Transform = Literal["auto", "none", "log", "counts", "cells", "bulk"]
type DataType = Literal["none", "log", "cells", "bulk"]

_COMMON_BASES = (0.0, 1.0, float(np.log(2)), float(np.log(10)))  # as ln(base), and 0 for no log
# Around _MANY_ROWS, the models of cells and of libraries give nearly the same table.
_FEW_ROWS, _MANY_ROWS, _MAX_SAMPLES, _MIN_BULK_DEPTH = 16, 300, 50_000, 50_000
_MAX_SAMPLE_DROPOUT_RATE = 0.05
_MIN_SATURATED_DEPTH, _MAX_SATURATED_DROPOUT_RATE = 500_000, 0.02  # at which counting explains no dropout
RARE_FRACTION = 0.01  # of a row's values
_MIN_CENTRED_NEGATIVES, _MIN_RESIDUAL_NEGATIVES = 0.4, 0.6  # likewise
_MIN_DETECTION_LIMIT, _MIN_INTENSITY = 20, 1000  # of the 1st percentile; counts start lower
_MAX_LOG_OF_CELLS = 20  # log2 of a million
_MIN_BOUND_FRACTION = 0.6  # the 99th percentile of proportions, over their bound
_MIN_CORRECTED_RANGE, _MAX_CELL_SIGNAL = 10, 2  # the 99th percentile over the median; a mean over its sd
_MIN_SHALLOW_RANGE, _MIN_DENOISED_ROWS = 5, 100  # the 99th percentile over the median
_MIN_FLOOR_RATIO = 10  # the values at a floor, over those within two counts of it
WEAK_GENES, STRONG_GENES = (0, 0.1), (0.5, 1)  # these and the next are quantiles of the genes' means
_LOW_GENES, _MIDDLE_GENES, _HIGH_GENES, _TOP_GENES = (0, 0.3), (0.4, 0.6), (0.7, 0.9), (0.95, 1)
_MIN_SKEW = 3.5  # the mean of the top genes over that of the middle ones
_MIN_LINEAR_SLOPE = 0.35  # of log sd on log mean: 0.5 for Poisson noise, about 0 for logs
_MAX_NORMALIZED_SLOPE = -0.2  # of a row's log lower quartile on its log number of detected genes
_MIN_COUNT_DISPERSION, _MAX_COUNT_DISPERSION = 0.4, 20  # variance over mean, of the weak genes
_MAX_NORMALIZED_SPREAD, _MIN_DEPTH_SPREAD = 0.05, 0.1  # of the rows' log totals
_VARIANCE_TOLERANCE, _MIN_SCALED_GENES = 1e-3, 0.25  # clipping changes the variance of the other genes


@dataclass(frozen=True)
class Scale:
    data_type: DataType
    decoder: CountDecoder = field(default_factory=CountDecoder)  # for "cells" and "bulk"
    log_of_base: float = 0.0  # for "none": ln(base) if the values are known to be log(1 + x)
    zero_is_missing: bool = False
    is_standardized: bool = False  # each gene is scaled, so that differences are no fold changes
    is_uncertain: bool = False  # dense fractional values that only their noise identifies as counts

    @property
    def has_counts(self) -> bool:
        """Whether counts are stored or recovered, not merely approximated."""
        return self.data_type in ("cells", "bulk") and self.decoder.unit != "mean"


def _classify_values(sample: ValueSample, recorded_base: float) -> Scale:
    """The decision table: the first rule that holds decides."""
    is_small = sample.percentiles[100] < recovery.MAX_LOG_VALUE
    bases = tuple(dict.fromkeys((*_COMMON_BASES, recorded_base))) if is_small else (0.0,)
    # Integration leaves the rows of its reference batch as they were, so two signed rows suffice.
    is_nonnegative = np.count_nonzero(sample.row_negative_fractions > RARE_FRACTION) < 2
    has_zeros, has_limit = sample.zero_fraction > 0, _has_detection_limit(sample)

    if sample.is_empty or (is_nonnegative and (_is_binary(sample) or _is_proportion(sample))):
        return Scale("none")
    if is_nonnegative and not has_limit and _is_integer(sample):
        return _make_count_scale(sample, CountDecoder())
    if is_nonnegative and (decoder := recovery.find_logged_counts(sample, bases)):
        return Scale("none") if _has_floor(sample, decoder) else _make_count_scale(sample, decoder)
    if is_nonnegative and has_zeros and (decoder := recovery.find_normalized_counts(sample, bases)):
        return _make_count_scale(sample, decoder)
    if _is_standardized(sample):
        return Scale("none", is_standardized=True)
    if sample.negative_fraction > _MIN_CENTRED_NEGATIVES or (is_small and not is_nonnegative):
        return Scale("none")
    if is_nonnegative and not has_limit and _has_dropouts(sample):
        return Scale("cells", _approximate_counts(sample, bases, recorded_base))
    normalized_base = has_zeros and recovery.find_normalized_base(sample, bases, recovery.TIE_TOLERANCE)
    if (log_of_base := normalized_base or recorded_base * is_small) or not _is_unlogged(sample):
        return Scale("none", log_of_base=float(log_of_base * has_zeros), zero_is_missing=has_limit)
    if is_nonnegative and not has_limit and _has_counting_noise(sample):
        return replace(_make_count_scale(sample, CountDecoder()), is_uncertain=True)
    return Scale("log", zero_is_missing=has_limit)


def infer_scale(sample: ValueSample, requested: Transform, recorded_base: float = 0.0) -> Scale:
    """`recorded_base` is the ln(base) of scanpy's log1p. It may be stale, so exact evidence overrides it."""
    if requested in ("counts", "cells", "bulk") and (sample.values < 0).any():
        raise ParameterError(
            t"{Parameter('transform', requested)} needs counts, but the matrix has negative values. "
            t"Pass the {Parameter('layer')} that contains the counts, or {Parameter('transform', 'auto')}."
        )
    if requested == "log":
        return Scale("log", zero_is_missing=_has_detection_limit(sample))
    scale = _classify_values(sample, recorded_base)
    if requested == "none":
        log_of_base = scale.decoder.log_of_base or scale.log_of_base
        return Scale("none", log_of_base=log_of_base, is_standardized=scale.is_standardized)
    if requested == "counts":
        return _make_count_scale(sample, scale.decoder)
    return scale if requested == "auto" else Scale(requested, scale.decoder)


def is_single_cell(sample: ValueSample, scale: Scale) -> bool:
    """Whether the rows are cells, whatever their scale."""
    if scale.data_type != "none" or sample.row_count > _MAX_SAMPLES:
        return scale.data_type == "cells" or sample.row_count > _MAX_SAMPLES
    if sample.row_count <= _MANY_ROWS or sample.negative_fraction < RARE_FRACTION < sample.zero_fraction:
        return _has_dropouts(sample) and not _has_detection_limit(sample)
    # Correction and denoising leave the former zeros near 0, or a typical gene as variable as it is high.
    (median, upper), (mean, sd) = sample.percentiles[[50, 99]], sample.compute_band(_MIDDLE_GENES)
    is_noisy = mean < _MAX_CELL_SIGNAL * sd and sample.negative_fraction < _MIN_CENTRED_NEGATIVES
    return bool(scale.is_standardized or upper > _MIN_CORRECTED_RANGE * median or is_noisy)


def is_near_detection_limit(sample: ValueSample) -> bool:
    """Whether most values of many rows are logs near 0, as in denoised cells, and so depend on depth."""
    (median, upper, maximum), (mean, sd) = sample.percentiles[[50, 99, 100]], sample.compute_band(_TOP_GENES)
    is_shallow = _MIN_SHALLOW_RANGE * median < upper and maximum < _MAX_LOG_OF_CELLS and mean > sd
    return bool(is_shallow and sample.row_count > _MIN_DENOISED_ROWS)


def _make_count_scale(sample: ValueSample, decoder: CountDecoder) -> Scale:
    """Full-length reads of cells are as deep as libraries, but have dropouts."""
    if sample.row_count > _MAX_SAMPLES or _has_dropouts(sample):
        return Scale("cells", decoder)
    units = 1 if decoder.unit == "stored" else recovery.compute_units(sample, decoder.log_of_base)
    depth = np.median(recovery.compute_totals(sample, decoder.log_of_base) / units)
    if depth >= _MIN_SATURATED_DEPTH and _has_dropouts(sample, _MAX_SATURATED_DROPOUT_RATE):
        return Scale("cells", decoder)
    return Scale("bulk" if depth >= _MIN_BULK_DEPTH or sample.row_count <= _MANY_ROWS else "cells", decoder)


def _approximate_counts(sample: ValueSample, bases: tuple[float, ...], recorded_base: float) -> CountDecoder:
    """For cells without integer counts, as after ambient correction, or in TPM."""
    bases = (0.0, recorded_base) if recorded_base else bases
    if (log_of_base := recovery.find_normalized_base(sample, bases, _MAX_NORMALIZED_SPREAD)) is not None:
        return recovery.make_approximate_decoder(sample, log_of_base)
    # After normalisation, a cell with more detected genes has smaller values.
    logs = np.log([(len(row), row[len(row) // 4]) for row in sample.positive_rows]).T
    middle = np.median(logs[0])
    steps = np.median(logs[:, logs[0] >= middle], axis=1) - np.median(logs[:, logs[0] <= middle], axis=1)
    is_normalized = steps[1] < _MAX_NORMALIZED_SLOPE * steps[0]
    is_logged = sample.percentiles[100] < _MAX_LOG_OF_CELLS and (
        is_normalized or recorded_base or _compute_sd_slope(sample) < _MIN_LINEAR_SLOPE
    )
    if not is_logged and not is_normalized:
        return CountDecoder()
    decoder = recovery.make_approximate_decoder(sample, (recorded_base or 1.0) * bool(is_logged))
    return decoder if is_normalized else decoder._replace(has_external_depth=False)


def _is_binary(sample: ValueSample) -> bool:
    return bool(np.mean([row[0] == row[-1] == 1 for row in sample.positive_rows]) > recovery.MOST_FRACTION)


def _is_integer(sample: ValueSample) -> bool:
    return bool(np.median(np.mean(sample.row_percentiles % 1 == 0, axis=1)) >= recovery.MOST_FRACTION)


def _has_dropouts(sample: ValueSample, max_rate: float = _MAX_SAMPLE_DROPOUT_RATE) -> bool:
    return sample.row_count > _FEW_ROWS and sample.dropout_rate > max_rate


def _is_proportion(sample: ValueSample) -> bool:
    """Whether the values approach a bound of 1 or 100, and vary less near it, as methylation does."""
    upper, maximum = sample.percentiles[99:]
    is_bounded = any(maximum <= bound < upper / _MIN_BOUND_FRACTION for bound in (1, 100))
    return is_bounded and _compute_sd_slope(sample) < 0


def _has_floor(sample: ValueSample, decoder: CountDecoder) -> bool:
    """Whether the integers are array intensities, of which the smallest were raised to a floor."""
    counts = recovery.invert_log(sample.values[:, (sample.values > 0).any(axis=0)], decoder.log_of_base)
    steps = np.rint(counts - np.fmin.reduce(counts, axis=1, keepdims=True))
    floor, above = np.median(np.mean([steps == 0, (steps == 1) | (steps == 2)], axis=2), axis=1)
    return bool(floor > _MIN_FLOOR_RATIO * above + RARE_FRACTION) and not _has_dropouts(sample)


def _has_detection_limit(sample: ValueSample) -> bool:
    """Whether a wide gap separates 0 from the positive values, as in mass spectrometry or its logs."""
    lower, upper = sample.percentiles[[1, 99]].tolist()
    is_logged = upper < min(2 * lower, recovery.MAX_LOG_VALUE)
    if (limit := 2**lower if is_logged else lower) < _MIN_DETECTION_LIMIT or sample.negative_fraction > 0:
        return False
    has_gap = sample.zero_fraction + sample.missing_fraction > (0 if is_logged else RARE_FRACTION)
    return lower >= _MIN_INTENSITY or (has_gap and (limit >= _MIN_INTENSITY or not _has_dropouts(sample)))


def _is_standardized(sample: ValueSample) -> bool:
    """Whether the genes are centred sparse values, such as Pearson residuals, or have a variance of 1."""
    mean, sd = sample.compute_band(_TOP_GENES)
    if mean < sd and sample.negative_fraction > _MIN_RESIDUAL_NEGATIVES:
        return True
    if not (mean < sd or _has_dropouts(sample)) or abs(np.log2(sample.compute_band(_HIGH_GENES)[1])) > 1:
        return False
    row_count = sample.matrix.shape[0]  # only these candidates cost a pass over the matrix
    identity = ElementwiseTransform.make_identity(row_count)
    sums = compute_sufficient_statistics(sample.matrix, identity, np.zeros(row_count, np.int64))
    with np.errstate(invalid="ignore", over="ignore"):
        squares = sums.squares[0] - sums.totals[0] ** 2 / row_count
    errors = np.minimum(np.abs(squares - row_count), np.abs(squares - (row_count - 1))) / row_count
    return bool(np.sum(errors < _VARIANCE_TOLERANCE) > _MIN_SCALED_GENES * np.sum(squares > 0))


def _is_unlogged(sample: ValueSample) -> bool:
    """Two of three: large values, skewed means, and an sd that grows with the mean."""
    is_skewed = bool(sample.compute_band(_TOP_GENES)[0] > _MIN_SKEW * sample.compute_band(_MIDDLE_GENES)[0])
    if sample.percentiles[99] > recovery.MAX_LOG_VALUE:
        return is_skewed or _compute_sd_slope(sample, (_LOW_GENES, _HIGH_GENES)) > _MIN_LINEAR_SLOPE
    return is_skewed and _compute_sd_slope(sample) > _MIN_LINEAR_SLOPE


def _compute_sd_slope(sample: ValueSample, bands: tuple = (_HIGH_GENES, _TOP_GENES)) -> float:
    mean_step, sd_step = np.log(sample.compute_band(bands[1]) / sample.compute_band(bands[0]))
    return float(sd_step / mean_step) if mean_step else 0.0


def _has_counting_noise(sample: ValueSample) -> bool:
    """Whether the weakest genes vary as Poisson counts do. FPKM and TPM vary less."""
    (mean, sd), (strong_mean, strong_sd) = map(sample.compute_band, (WEAK_GENES, STRONG_GENES))
    excess_variance = sd**2 - (mean * strong_sd / strong_mean) ** 2
    is_poisson = _MIN_COUNT_DISPERSION * max(mean, sd**2) < excess_variance < _MAX_COUNT_DISPERSION * mean
    depth_spread = recovery.compute_log_spread(recovery.compute_totals(sample, 0.0))
    return is_poisson and (sample.zero_fraction > 0 or depth_spread > _MIN_DEPTH_SPREAD)
