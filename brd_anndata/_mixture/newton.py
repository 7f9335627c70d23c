"""Damped Newton ascent on the log posterior of a mixture with a fixed number of atoms."""

import math
from typing import NamedTuple

import numpy as np

from .._runtime.jit import jit_cached, jit_helper
from .density import (
    LOG_MASS,
    THETA,
    THETA_STEP,
    PosteriorDensity,
    add_scaled,
    compute_log_posterior,
    compute_spline_weights,
    copy_atoms,
    evaluate_likelihood,
    evaluate_spline,
    fill_zeros,
    locate_theta,
)

_MIN_LOG_MASS = math.log(0.3)  # an atom that shrinks below this explains no gene
_MAX_ITERATIONS, _TOLERANCE = 200, 1e-3
_MAX_STEP, _MAX_DAMPING = 1.5, 1e30


class LocalMaximum(NamedTuple):
    log_density: float  # -inf if an atom vanished
    atoms: np.ndarray
    negative_hessian: np.ndarray  # its lower half, over atoms.ravel()


def maximize_log_posterior(density: PosteriorDensity, start: np.ndarray) -> LocalMaximum:
    atoms, proposal = start.copy(), start.copy()
    negative_hessian, cholesky_factor = np.zeros((2, start.size, start.size))
    gradient, step = np.empty((2, start.size))
    rows = np.empty((start.size + 1, len(density.counts)))
    log_density = _run_newton(
        density, atoms, proposal, rows, gradient, step, negative_hessian, cholesky_factor
    )
    return LocalMaximum(log_density, atoms, negative_hessian)


@jit_cached
def _run_newton(
    density: PosteriorDensity,
    atoms: np.ndarray,
    proposal: np.ndarray,
    rows: np.ndarray,
    gradient: np.ndarray,
    step: np.ndarray,
    negative_hessian: np.ndarray,
    cholesky_factor: np.ndarray,
) -> float:
    """`rows` has a row over the bins for each parameter, and a last one for the mixture."""
    size, mixture = len(atoms), rows[len(rows) - 1]
    log_density, damping = -math.inf, 4.0
    for _ in range(_MAX_ITERATIONS):
        fill_zeros(mixture)
        is_sorted, is_below_min_mass = True, False
        for j in range(size):
            is_sorted &= j == 0 or proposal[j, THETA] > proposal[j - 1, THETA]
            is_below_min_mass |= proposal[j, LOG_MASS] < _MIN_LOG_MASS
            evaluate_likelihood(density.grid, proposal[j, THETA], rows[2 * j])
            add_scaled(mixture, math.exp(proposal[j, LOG_MASS]), rows[2 * j])
        proposed_log_density = compute_log_posterior(density, proposal, size, mixture)
        if is_sorted and proposed_log_density > log_density:
            if is_below_min_mass:
                return -math.inf
            copy_atoms(proposal, atoms, size)
            log_density, damping = proposed_log_density, max(damping / 4, 0.02)
            _compute_derivatives(density, atoms, rows, gradient, negative_hessian)
        else:
            damping *= 8
        gain = math.nan
        while damping < _MAX_DAMPING:
            gain = _solve_newton_step(negative_hessian, damping, gradient, cholesky_factor, step)
            if gain >= 0:
                break
            damping *= 4
        if not gain >= _TOLERANCE / max(damping, 1.0):
            break
        longest = _MAX_STEP
        for i in range(2 * size):
            longest = max(longest, abs(step[i]))
        for j in range(size):
            # A step that is linear in u keeps the total mass, which the data constrain tightly.
            change = step[2 * j] * _MAX_STEP / longest
            proposal[j, LOG_MASS] = atoms[j, LOG_MASS] + math.log(max(1 + change, 0.2))
            proposal[j, THETA] = atoms[j, THETA] + step[2 * j + 1] * _MAX_STEP / longest
    return log_density


@jit_helper
def _compute_derivatives(
    density: PosteriorDensity,
    atoms: np.ndarray,
    rows: np.ndarray,
    gradient: np.ndarray,
    negative_hessian: np.ndarray,
) -> None:
    """With respect to θ and relative changes of u. `rows` starts with each atom's L and the mixture."""
    counts, values, mixture = density.counts, density.grid.log_likelihood, rows[len(rows) - 1]
    for j in range(len(atoms)):
        mass, theta = math.exp(atoms[j, LOG_MASS]), atoms[j, THETA]
        row, fraction, excess = locate_theta(density.grid, theta)
        # Beyond the grid, log L is constant or linear.
        scale = 1 / THETA_STEP if excess == 0 else 0.0
        tail_slope = density.grid.tail_slope if excess > 0 else 0.0
        lower, upper = (1 - fraction) * scale * scale, fraction * scale * scale
        a0, a3 = -0.5 * scale * (1 - fraction) * (1 - fraction), 0.5 * scale * fraction * fraction
        a1 = scale * fraction * (1.5 * fraction - 2)
        a2, b1, b2 = -a0 - a1 - a3, upper - 2 * lower, lower - 2 * upper
        r0, r1, r2, r3 = values[row - 1], values[row], values[row + 1], values[row + 2]
        by_mass, by_theta = rows[2 * j], rows[2 * j + 1]
        expected_count = first_derivative = second_derivative = 0.0
        for b in range(len(counts)):
            responsibility = mass * by_mass[b] / mixture[b]
            log_first = tail_slope + a0 * r0[b] + a1 * r1[b] + a2 * r2[b] + a3 * r3[b]
            log_second = lower * r0[b] + b1 * r1[b] + b2 * r2[b] + upper * r3[b]
            count = counts[b] * responsibility
            expected_count += count
            first_derivative += count * log_first
            second_derivative += count * (log_first * log_first + log_second)
            by_mass[b], by_theta[b] = responsibility, responsibility * log_first
        for i in range(2 * j, 2 * j + 2):
            for k in range(i + 1):
                total = 0.0
                for b in range(len(counts)):
                    total += counts[b] * rows[i, b] * rows[k, b]
                negative_hessian[i, k] = total
        penalty, g0_precision = density.mass_penalty, 1 / (density.g0.sd * density.g0.sd)
        first_derivative -= mass * evaluate_spline(penalty, row, (a0, a1, a2, a3))
        second_derivative -= mass * evaluate_spline(penalty, row, (lower, b1, b2, upper))
        gradient[2 * j] = expected_count - mass * evaluate_spline(
            penalty, row, compute_spline_weights(fraction)
        )
        gradient[2 * j + 1] = first_derivative - (theta - density.g0.mean) * g0_precision
        negative_hessian[2 * j + 1, 2 * j] -= first_derivative
        negative_hessian[2 * j + 1, 2 * j + 1] += g0_precision - second_derivative


# numba's own linear algebra takes longer to compile than all the rest of this file.
@jit_helper
def _solve_newton_step(
    matrix: np.ndarray, damping: float, gradient: np.ndarray, cholesky_factor: np.ndarray, step: np.ndarray
) -> float:
    """Fill in `step`, and return the predicted increase, or NaN if the damped matrix is indefinite."""
    gain = 0.0
    for i in range(len(step)):
        diagonal, forward = matrix[i, i] + damping, gradient[i]
        for k in range(i):
            residual = matrix[i, k]
            for m in range(k):
                residual -= cholesky_factor[i, m] * cholesky_factor[k, m]
            entry = cholesky_factor[i, k] = residual / cholesky_factor[k, k]
            diagonal -= entry * entry
            forward -= entry * step[k]
        cholesky_factor[i, i] = math.sqrt(diagonal)
        step[i] = forward / cholesky_factor[i, i]
        gain += step[i] * step[i] / 2
    for i in range(len(step) - 1, -1, -1):
        step[i] /= cholesky_factor[i, i]
        for k in range(i):
            step[k] -= cholesky_factor[i, k] * step[i]
    return gain
