"""What the loops over the matrix do to one row or column, in float64."""

import math

import numpy as np

from .._runtime import simd
from .._runtime.jit import jit_helper

# Elementwise functions, all of which map 0 to 0. ROUND removes rounding errors from recovered counts.
IDENTITY, ROUND, LOG2P, ASINH2 = range(4)
# What stands for one count in a row. With PRESET, its scale and size factor are known already.
PRESET, STORED, MINIMUM, MEAN = range(4)
_LOG2_E = 1 / math.log(2)
_MAX_EXPONENT = 40.0  # keeps an outlier among logs finite
_ROUNDING_TOLERANCE = 1e-4
_INFINITY_BITS = 0x7FF0000000000000

type DecoderArguments = tuple[int, bool, float]  # the unit's code, has_external_depth and mean_count


@jit_helper
def get_minor_index(indices: np.ndarray | None, start: int, k: int) -> np.uint64:
    """Unsigned, which avoids numba's check for a negative index."""
    if indices is None:
        return np.uint64(k)
    return np.uint64(np.uint32(indices[np.uint64(start + k)]))


@jit_helper
def load_vector(
    data: np.ndarray, indices: np.ndarray | None, start: int, last_seen: np.ndarray, out: np.ndarray
) -> None:
    """Copy a row or column, summing the duplicate entries that sparse formats allow."""
    for k in range(len(data)):
        out[k] = data[k]
    if indices is None:
        return
    unsorted_count = 0
    for k in range(len(data) - 1):
        unsorted_count += get_minor_index(indices, start, k + 1) <= get_minor_index(indices, start, k)
    if unsorted_count:
        for k in range(len(data)):
            last_seen[get_minor_index(indices, start, k)] = k
        for k in range(len(data)):
            last = last_seen[get_minor_index(indices, start, k)]
            if last != k:
                out[last] += out[k]
                out[k] = 0.0


@jit_helper
def get_max_length(indptr: np.ndarray, major_indices: np.ndarray) -> int:
    max_length = 0
    for index in major_indices:
        max_length = max(max_length, indptr[index + 1] - indptr[index])
    return max_length


@jit_helper
def invert_log1p(values: np.ndarray, log_of_base: float) -> None:
    """Replace each x by base^x - 1, unless `log_of_base` is 0. Non-finite values stay."""
    for k in range(len(values) if log_of_base else 0):
        x = values[k]
        values[k] = simd.exp(min(x * log_of_base, _MAX_EXPONENT)) - 1 if abs(x) < math.inf else x


@jit_helper
def transform_in_place(values: np.ndarray, scale: float, function_code: int) -> None:
    """Replace each x by function(x * scale). Non-finite values stay."""
    if function_code == ASINH2:
        for k in range(len(values)):
            x = values[k] * scale
            result = math.copysign(simd.log(abs(x) + math.sqrt(1 + x * x)) * _LOG2_E, x)
            values[k] = result if abs(x) < math.inf else x
    elif function_code == LOG2P:
        for k in range(len(values)):
            x = values[k] * scale
            values[k] = simd.log(1 + max(x, 0.0)) * _LOG2_E if abs(x) < math.inf else x
    else:
        tolerance = _ROUNDING_TOLERANCE if function_code == ROUND else -1.0
        for k in range(len(values)):
            x = values[k] * scale
            values[k] = np.rint(x) if abs(x - np.rint(x)) < tolerance * abs(x) else x


@jit_helper
def summarize_positive_values(values: np.ndarray) -> tuple[float, float, float]:
    """The sum, count and minimum of the finite positive values."""
    total, count, min_bits = 0.0, np.int64(0), np.int64(_INFINITY_BITS)
    for k in range(len(values)):
        # Positive floats order as their bit patterns do, and a minimum over integers vectorises.
        bits = np.float64(values[k]).view(np.int64)
        is_positive = (bits > 0) & (bits < _INFINITY_BITS)
        total += values[k] if is_positive else 0.0
        count += is_positive
        min_bits = min(min_bits, bits if is_positive else np.int64(_INFINITY_BITS))
    return total, float(count), np.int64(min_bits).view(np.float64)


@jit_helper
def decode_row(
    decoder: DecoderArguments, statistics: tuple[float, float, float], factors: np.ndarray
) -> None:
    """Set `factors` to the row's scale to counts and, if it is still NaN, its size factor."""
    (unit, has_external_depth, mean_count), (total, count, minimum) = decoder, statistics
    factors[0] = (
        1.0 if unit == STORED or not count else 1 / minimum if unit == MINIMUM else mean_count * count / total
    )
    if math.isnan(factors[1]):
        depth = factors[0] * (min(count, 1.0) if has_external_depth else total)
        factors[1] = np.rint(depth) if unit == MINIMUM and not has_external_depth else depth
