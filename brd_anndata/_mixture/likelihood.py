"""L(θ): the density of an estimate given θ = log τ², with α, β and σ² integrated out.

The kernels integrate over the ratio r of true to estimated variance, where df / r ~ χ²(df). They work in
units of se: `signal` is τ² / se², and t is estimate / se, a root mean square if `dimension` exceeds 1.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .._runtime import simd
from .._runtime.jit import jit_cached

_MAX_RUN_LENGTH = 2048  # points in one call of a kernel, so that Ctrl-C is noticed in time


class Quadrature(NamedTuple):
    ratios: np.ndarray  # increasing
    log_weights: np.ndarray


class EffectMoments(NamedTuple):
    """Posterior summaries of β, for each point."""

    shrinkage: np.ndarray  # E[β] / estimate
    variance: np.ndarray  # Var[β] / se²
    lfsr: np.ndarray


@lru_cache(maxsize=256)
def _make_quadrature(df: float, dimension: int) -> Quadrature:
    if df > 1e4 * dimension:
        return Quadrature(np.ones(1), np.zeros(1))
    if df > 500 * dimension**2:  # log r is nearly normal, so three Gauss-Hermite nodes suffice
        log_ratio = 1 / df + math.sqrt(6 / df) * np.array([-1, 0, 1])
        return Quadrature(np.exp(log_ratio), np.log([1 / 6, 2 / 3, 1 / 6]))
    extra = dimension - 1
    step = min(1.2 * math.sqrt(2 / (df + extra)), 0.6)
    log_ratio = np.arange(-8 - 2 * extra, 80 + 2 * extra) * step
    log_weight = -df / 2 * (log_ratio + np.expm1(-log_ratio))
    # An outlying estimate draws on large ratios, and a small one in many dimensions on small ratios.
    max_log_gain = np.where(log_ratio > 0, np.minimum((50 + extra) * log_ratio, 25), -extra / 2 * log_ratio)
    mask = log_weight + max_log_gain > -13
    return Quadrature(np.exp(log_ratio[mask]), log_weight[mask] - np.log(np.exp(log_weight[mask]).sum()))


def _split_by_df(df: np.ndarray, dimension: int) -> list[tuple[slice, Quadrature]]:
    """Each run of points with equal df, and its quadrature."""
    starts = sorted({*range(0, len(df), _MAX_RUN_LENGTH), *((df[1:] != df[:-1]).nonzero()[0] + 1).tolist()})
    stops = [*starts[1:], len(df)]
    return [(slice(a, b), _make_quadrature(df[a], dimension)) for a, b in zip(starts, stops, strict=True)]


def compute_log_likelihood(t: np.ndarray, signal: np.ndarray, df: np.ndarray, dimension: int) -> np.ndarray:
    """log L up to a constant for each point. It has the shape of `signal`: points x θ."""
    out = np.zeros(signal.shape)
    scratch = np.empty(signal.shape[1])
    for run, quadrature in _split_by_df(df, dimension):
        _integrate_log_density(t[run], signal[run], dimension / 2, *quadrature, scratch, out[run])
    return out


def compute_effect_moments(
    t: np.ndarray, signal: np.ndarray, df: np.ndarray, dimension: int, probs: np.ndarray
) -> EffectMoments:
    """`probs` is each point's posterior over its values of `signal`."""
    log_weights = np.log(np.maximum(probs, 1e-300, order="C")) - compute_log_likelihood(
        t, signal, df, dimension
    )
    out = np.empty((len(t), len(EffectMoments._fields)))
    for run, quadrature in _split_by_df(df, dimension):
        _integrate_effect_moments(t[run], signal[run], dimension / 2, *quadrature, log_weights[run], out[run])
    return EffectMoments(*out.T)


@jit_cached
def _integrate_log_density(
    t: np.ndarray,
    signal: np.ndarray,
    half_dimension: float,
    ratios: np.ndarray,
    log_weights: np.ndarray,
    max_exponent: np.ndarray,
    out: np.ndarray,
) -> None:
    for p in range(len(t)):
        square, min_ratio, max_ratio = t[p] * t[p], ratios[0], ratios[-1]
        for g in range(len(max_exponent)):
            best_variance = min(max(square, signal[p, g] + min_ratio), signal[p, g] + max_ratio)
            max_exponent[g] = -half_dimension * (simd.log(best_variance) + square / best_variance)
        for q in range(len(ratios)):
            ratio, log_weight = ratios[q], log_weights[q]
            for g in range(len(max_exponent)):
                precision = 1 / (signal[p, g] + ratio)
                exponent = half_dimension * (simd.log(precision) - square * precision)
                out[p, g] += simd.exp(log_weight + exponent - max_exponent[g])
        for g in range(len(max_exponent)):
            out[p, g] = simd.log(out[p, g]) + max_exponent[g]


@jit_cached
def _integrate_effect_moments(
    t: np.ndarray,
    signal: np.ndarray,
    half_dimension: float,
    ratios: np.ndarray,
    ratio_log_weights: np.ndarray,
    log_weights: np.ndarray,
    out: np.ndarray,
) -> None:
    for p in range(len(t)):
        square, magnitude = t[p] * t[p], abs(t[p])
        total = mean_shrinkage = mean_complement = mean_squared_complement = variance = sign_error = 0.0
        for q in range(len(ratios)):
            ratio, ratio_log_weight = ratios[q], ratio_log_weights[q]
            half_inverse_ratio = 0.5 / ratio
            for g in range(signal.shape[1]):
                precision = 1 / (signal[p, g] + ratio)
                exponent = half_dimension * (simd.log(precision) - square * precision)
                prob = simd.exp(log_weights[p, g] + ratio_log_weight + exponent)
                shrinkage, complement = signal[p, g] * precision, ratio * precision
                total += prob
                mean_shrinkage += prob * shrinkage
                mean_complement += prob * complement
                mean_squared_complement += prob * complement * complement
                variance += prob * shrinkage * ratio
                sign_error += prob * simd.erfc(magnitude * math.sqrt(shrinkage * half_inverse_ratio))
        shrinkage_variance = max(mean_squared_complement - mean_complement * mean_complement / total, 0.0)
        lfsr = sign_error / (2 * total)
        out[p, 0] = mean_shrinkage / total
        out[p, 1] = (variance + square * shrinkage_variance) / total
        out[p, 2] = lfsr if t[p] >= 0 else 1 - lfsr  # smooth across 0, for interpolation
