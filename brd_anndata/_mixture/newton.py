"""Damped Newton ascent on the log posterior of a mixture with a fixed number of atoms.

The kernel takes plain arrays and no slices of them, which halves its compile time. `parameters` is
atoms.ravel(), and `rows` has a row over the bins for each parameter, and a last one for the mixture.
"""

import math
from typing import NamedTuple

import numpy as np

from .._runtime import simd
from .._runtime.jit import jit_cached, jit_inline
from .density import (
    THETA_STEP,
    Normal,
    PosteriorDensity,
    compute_log_g0,
    compute_spline_weights,
    evaluate_spline,
    locate_theta,
)

_MIN_LOG_MASS = math.log(0.3)  # an atom that shrinks below this explains no gene
_MAX_ITERATIONS, _TOLERANCE = 200, 1e-3
_MAX_STEP, _MAX_DAMPING = 1.5, 1e30
_PROPOSAL, _GRADIENT, _STEP = range(3)  # the rows of `vectors`


class LocalMaxima(NamedTuple):
    """Each field has an entry for each start."""

    log_densities: np.ndarray  # -inf if an atom vanished
    atoms: np.ndarray
    negative_hessians: np.ndarray  # the lower half, over atoms.ravel()


def maximize_log_posterior(density: PosteriorDensity, starts: np.ndarray) -> LocalMaxima:
    """`starts` is starts x atoms x 2."""
    count, size, _ = starts.shape
    maxima = LocalMaxima(np.empty(count), starts.copy(), np.zeros((count, 2 * size, 2 * size)))
    _run_newton(
        *density.grid,
        density.counts,
        density.mass_penalty,
        density.g0,
        np.empty((2 * size + 1, len(density.counts))),
        np.empty((3, 2 * size)),
        np.empty((2 * size, 2 * size)),
        maxima.log_densities,
        maxima.atoms.reshape(count, -1),
        maxima.negative_hessians,
    )
    return maxima._replace(log_densities=maxima.log_densities + density.log_v[size])


@jit_cached
def _run_newton(
    table: np.ndarray,
    first_theta: float,
    tail_slope: float,
    counts: np.ndarray,
    penalty: np.ndarray,
    g0: Normal,
    rows: np.ndarray,
    vectors: np.ndarray,
    cholesky_factor: np.ndarray,
    log_densities: np.ndarray,
    parameters: np.ndarray,
    negative_hessians: np.ndarray,
) -> None:
    width = len(cholesky_factor)

    for start in range(len(parameters)):
        log_density, damping, step_scale = -math.inf, 4.0, 0.0
        for i in range(width):
            vectors[_STEP, i] = 0.0
        for _ in range(_MAX_ITERATIONS):
            proposed_log_density, min_log_mass = _evaluate_proposal(
                table,
                first_theta,
                tail_slope,
                counts,
                penalty,
                g0,
                rows,
                vectors,
                parameters,
                start,
                step_scale,
            )
            if not proposed_log_density > log_density:
                damping *= 8
            elif min_log_mass < _MIN_LOG_MASS:
                log_density = -math.inf
                break
            else:
                log_density, damping = proposed_log_density, max(damping / 4, 0.02)
                for i in range(0, width, 2):
                    _accept_atom(
                        table,
                        first_theta,
                        tail_slope,
                        counts,
                        penalty,
                        g0,
                        rows,
                        vectors,
                        parameters,
                        negative_hessians,
                        start,
                        i,
                    )
            gain = math.nan
            while damping < _MAX_DAMPING:
                gain = _factorize(negative_hessians, vectors, cholesky_factor, start, damping)
                if gain >= 0:
                    break
                damping *= 4
            if not gain >= _TOLERANCE / max(damping, 1.0):
                break
            step_scale = _substitute_backward(vectors, cholesky_factor)
        log_densities[start] = log_density


@jit_inline
def _evaluate_proposal(
    table: np.ndarray,
    first_theta: float,
    tail_slope: float,
    counts: np.ndarray,
    penalty: np.ndarray,
    g0: Normal,
    rows: np.ndarray,
    vectors: np.ndarray,
    parameters: np.ndarray,
    start: int,
    step_scale: float,
) -> tuple[float, float]:
    """Its log density without log V, or -inf if its atoms are out of order; and its smallest log u."""
    width, log_density, previous_theta, min_log_mass = vectors.shape[1], 0.0, -math.inf, 0.0
    for b in range(len(counts)):
        rows[width, b] = 0.0
    for i in range(0, width, 2):
        # A step that is linear in u keeps the total mass, which the data constrain tightly.
        log_mass = parameters[start, i] + math.log(max(1 + step_scale * vectors[_STEP, i], 0.2))
        theta = parameters[start, i + 1] + step_scale * vectors[_STEP, i + 1]
        vectors[_PROPOSAL, i], vectors[_PROPOSAL, i + 1] = log_mass, theta
        row, fraction, excess = locate_theta(theta - first_theta, len(table))
        weights, offset = compute_spline_weights(fraction), log_mass + tail_slope * max(excess, 0.0)
        w0, w1, w2, w3 = weights
        for b in range(len(counts)):
            r0, r1, r2, r3 = table[row - 1, b], table[row, b], table[row + 1, b], table[row + 2, b]
            term = rows[i, b] = simd.exp(offset + w0 * r0 + w1 * r1 + w2 * r2 + w3 * r3)
            rows[width, b] += term
        log_density += compute_log_g0(g0, theta) if theta > previous_theta else -math.inf
        log_density -= math.exp(log_mass) * evaluate_spline(penalty, row, weights)
        previous_theta, min_log_mass = theta, min(min_log_mass, log_mass)
    for b in range(len(counts)):
        log_density += counts[b] * simd.log(rows[width, b])
    return log_density, min_log_mass


@jit_inline
def _accept_atom(
    table: np.ndarray,
    first_theta: float,
    tail_slope: float,
    counts: np.ndarray,
    penalty: np.ndarray,
    g0: Normal,
    rows: np.ndarray,
    vectors: np.ndarray,
    parameters: np.ndarray,
    negative_hessians: np.ndarray,
    start: int,
    i: int,
) -> None:
    """Copy an atom from the proposal, and differentiate by its θ and by a relative change of its u."""
    log_mass, theta = vectors[_PROPOSAL, i], vectors[_PROPOSAL, i + 1]
    parameters[start, i], parameters[start, i + 1], mass = log_mass, theta, math.exp(log_mass)
    row, fraction, excess = locate_theta(theta - first_theta, len(table))
    # Beyond the grid, log L is constant or linear.
    scale, slope = 1 / THETA_STEP if excess == 0 else 0.0, tail_slope if excess > 0 else 0.0
    lower, upper = (1 - fraction) * scale * scale, fraction * scale * scale
    a0, a3 = -0.5 * scale * (1 - fraction) * (1 - fraction), 0.5 * scale * fraction * fraction
    a1 = scale * fraction * (1.5 * fraction - 2)
    a2, b1, b2 = -a0 - a1 - a3, upper - 2 * lower, lower - 2 * upper
    by_mass = -mass * evaluate_spline(penalty, row, compute_spline_weights(fraction))
    by_theta = -mass * evaluate_spline(penalty, row, (a0, a1, a2, a3))
    curvature = -mass * evaluate_spline(penalty, row, (lower, b1, b2, upper))
    for b in range(len(counts)):
        r0, r1, r2, r3 = table[row - 1, b], table[row, b], table[row + 1, b], table[row + 2, b]
        responsibility, score = (
            rows[i, b] / rows[vectors.shape[1], b],
            slope + a0 * r0 + a1 * r1 + a2 * r2 + a3 * r3,
        )
        count = counts[b] * responsibility
        by_mass += count
        by_theta += count * score
        curvature += count * (score * score + lower * r0 + b1 * r1 + b2 * r2 + upper * r3)
        rows[i, b], rows[i + 1, b] = responsibility, responsibility * score
    for k in range(i + 2):
        mass_total = theta_total = 0.0
        for b in range(len(counts)):
            weighted = counts[b] * rows[k, b]
            mass_total += weighted * rows[i, b]
            theta_total += weighted * rows[i + 1, b]
        negative_hessians[start, i, k], negative_hessians[start, i + 1, k] = mass_total, theta_total
    precision = 1 / (g0.sd * g0.sd)
    vectors[_GRADIENT, i], vectors[_GRADIENT, i + 1] = by_mass, by_theta - (theta - g0.mean) * precision
    negative_hessians[start, i + 1, i] -= by_theta
    negative_hessians[start, i + 1, i + 1] += precision - curvature


# numba's own linear algebra takes longer to compile than all the rest of this file.
@jit_inline
def _factorize(
    negative_hessians: np.ndarray,
    vectors: np.ndarray,
    cholesky_factor: np.ndarray,
    start: int,
    damping: float,
) -> float:
    """With forward substitution. The predicted increase, or NaN if the damped matrix is indefinite."""
    gain = 0.0
    for i in range(len(cholesky_factor)):
        diagonal, forward = negative_hessians[start, i, i] + damping, vectors[_GRADIENT, i]
        for k in range(i):
            residual = negative_hessians[start, i, k]
            for m in range(k):
                residual -= cholesky_factor[i, m] * cholesky_factor[k, m]
            entry = cholesky_factor[i, k] = residual / cholesky_factor[k, k]
            diagonal -= entry * entry
            forward -= entry * vectors[_STEP, k]
        root = cholesky_factor[i, i] = math.sqrt(diagonal)
        step = vectors[_STEP, i] = forward / root
        gain += step * step / 2
    return gain


@jit_inline
def _substitute_backward(vectors: np.ndarray, cholesky_factor: np.ndarray) -> float:
    """Complete the step, and return the factor that limits it to `_MAX_STEP`."""
    longest = _MAX_STEP
    for i in range(len(cholesky_factor) - 1, -1, -1):
        step = vectors[_STEP, i] = vectors[_STEP, i] / cholesky_factor[i, i]
        longest = max(longest, abs(step))
        for k in range(i):
            vectors[_STEP, k] -= cholesky_factor[i, k] * step
    return _MAX_STEP / longest
