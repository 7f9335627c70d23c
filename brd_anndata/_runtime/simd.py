"""exp, log and erfc in plain arithmetic. Loops over them vectorise, which calls into libm prevent."""

from functools import partial

import numpy as np

from .jit import jit_cached, jit_helper

_LN2 = 0.6931471805599453
_ROUNDER = 1.5 * 2.0**52 + 1023  # adding it leaves a biased binary exponent in the lowest bits
_SQRT_HALF_BITS = 0x3FE6A09E667F3BCD
# Reordering would cancel the rounding trick, so these allow fused multiply-adds and no more.
_inlined = partial(jit_helper, fastmath={"contract"}, forceinline=True)


@_inlined
def exp(x: float) -> float:
    """e^x for x < 700, to a relative 1e-12. It stops falling at e^-600, so products stay positive."""
    x = x if x > -600.0 else -600.0
    rounded = np.float64(x * (1 / _LN2) + _ROUNDER)
    r = x - (rounded - _ROUNDER) * _LN2
    r2 = r * r
    even = 1 + r2 * (1 / 2 + r2 * (1 / 24 + r2 * (1 / 720 + r2 * (1 / 40320 + r2 * (1 / 3628800)))))
    odd = 1 + r2 * (1 / 6 + r2 * (1 / 120 + r2 * (1 / 5040 + r2 * (1 / 362880))))
    return (even + r * odd) * np.int64(rounded.view(np.int64) << 52).view(np.float64)


@_inlined
def log(x: float) -> float:
    """The natural log of a positive, finite, normal x, to 1e-13."""
    bits = np.float64(x).view(np.int64)
    power = (bits - _SQRT_HALF_BITS) >> 52
    mantissa = np.int64(bits - (power << 52)).view(np.float64)
    s = (mantissa - 1) / (mantissa + 1)
    s2 = s * s
    tail = 2 / 9 + s2 * (2 / 11 + s2 * (2 / 13 + s2 * (2 / 15)))
    return np.int32(power) * _LN2 + s * (2 + s2 * (2 / 3 + s2 * (2 / 5 + s2 * (2 / 7 + s2 * tail))))


@_inlined
def erfc(x: float) -> float:
    """The complementary error function for x >= 0, to a relative 1e-5."""
    # The polynomial interpolates erfc(x) exp(x²) / u at the Chebyshev nodes of 0 < u < 1.
    u = 3 / (3 + x)
    tail = 0.243746622 + u * (-0.156524031 + u * (0.337046163 - u * 0.108864485))
    return (
        exp(-x * x) * u * (0.188064527 + u * (0.187892328 + u * (0.181232492 + u * (0.127406643 + u * tail))))
    )


def exp_in_place(values: np.ndarray) -> np.ndarray:
    """`exp` of a C-contiguous array. Without AVX-512, this is four times as fast as NumPy's."""
    _exp_vector(values.reshape(-1, copy=False))
    return values


@jit_cached
def _exp_vector(values: np.ndarray) -> None:
    for i in range(len(values)):
        values[i] = exp(values[i])
