"""Metropolis-Hastings moves that change one or two atoms.

A move edits a copy of the atoms, and returns their new number and the log of its proposal ratio.
"""

import math
from typing import NamedTuple

import numpy as np

from ..._runtime.jit import jit_helper
from ..density import LOG_MASS, THETA, Normal, PosteriorDensity, compute_log_g0
from ..prior import LOG_MIN_MASS
from .uniform import RandomState, draw_uniform

_REJECTED = (0, 0.0)
_LOGIT_SCALE, _GAP_SCALE = 1.5, 0.7  # of a split's logit of the mass fraction, and of its gap


class MoveScales(NamedTuple):
    g0: Normal
    noise_variance: float  # the typical se²
    # An atom is born with a uniform log u, and with a θ that is uniform or drawn from G0.
    min_theta: float
    theta_span: float
    log_mass_span: float


def make_move_scales(density: PosteriorDensity, noise_variance: float) -> MoveScales:
    thetas, max_mass = density.grid.thetas, 4 * math.sqrt(density.counts.sum()) + 8
    return MoveScales(
        density.g0, noise_variance, thetas[0], thetas[-1] - thetas[0], math.log(max_mass) - LOG_MIN_MASS
    )


@jit_helper
def propose_local_move(
    scales: MoveScales, atoms: np.ndarray, size: int, random_state: RandomState
) -> tuple[int, float]:
    selector, j = draw_uniform(random_state), int(draw_uniform(random_state) * size)
    if selector < 0.2:
        return size, _propose_random_walk(atoms, j, random_state)
    if selector < 0.4:
        return _propose_birth_or_death(scales, atoms, size, j, selector < 0.3, random_state)
    # The likelihood depends on τ² + se², so pair moves use its log as well as θ.
    noise_variance = scales.noise_variance if draw_uniform(random_state) < 0.6 else 0.0
    size_change = 1 if selector < 0.575 else -1 if selector < 0.75 else 0
    return _propose_pair_move(atoms, size, size_change, noise_variance, random_state)


@jit_helper
def draw_g0(g0: Normal, random_state: RandomState) -> float:
    return g0.mean + g0.sd * math.sqrt(-2 * math.log(draw_uniform(random_state))) * math.cos(
        math.pi * draw_uniform(random_state)
    )


@jit_helper
def insert_atom(atoms: np.ndarray, size: int, log_mass: float, theta: float) -> None:
    j = size
    while j > 0 and atoms[j - 1, THETA] > theta:
        atoms[j, LOG_MASS], atoms[j, THETA] = atoms[j - 1, LOG_MASS], atoms[j - 1, THETA]
        j -= 1
    atoms[j, LOG_MASS], atoms[j, THETA] = log_mass, theta


@jit_helper
def remove_atom(atoms: np.ndarray, size: int, j: int) -> None:
    for k in range(j, size - 1):
        atoms[k, LOG_MASS], atoms[k, THETA] = atoms[k + 1, LOG_MASS], atoms[k + 1, THETA]


@jit_helper
def _draw_logistic(random_state: RandomState) -> float:
    uniform = draw_uniform(random_state)
    return math.log(uniform / (1 - uniform))


@jit_helper
def _draw_step_size(log_count: float, random_state: RandomState) -> float:
    """A step size between 1 and the standard error that so many genes give."""
    return math.exp(-0.5 * max(log_count, 0.0) * draw_uniform(random_state))


@jit_helper
def _propose_random_walk(atoms: np.ndarray, j: int, random_state: RandomState) -> float:
    deviate = _draw_logistic(random_state)
    if draw_uniform(random_state) < 0.6:
        atoms[j, THETA] += 1.5 * _draw_step_size(atoms[j, LOG_MASS], random_state) * deviate
        return 0.0
    # A mass is Poisson-like, so the variance of its square root is about constant.
    log_factor = math.log(abs(1 + 0.6 * deviate * math.exp(-atoms[j, LOG_MASS] / 2)))
    atoms[j, LOG_MASS] += 2 * log_factor
    return -log_factor


@jit_helper
def _propose_birth_or_death(
    scales: MoveScales, atoms: np.ndarray, size: int, j: int, is_birth: bool, random_state: RandomState
) -> tuple[int, float]:
    if is_birth:
        log_mass = LOG_MIN_MASS + scales.log_mass_span * draw_uniform(random_state)
        is_uniform = draw_uniform(random_state) < 0.5
        theta = (
            scales.min_theta + scales.theta_span * draw_uniform(random_state)
            if is_uniform
            else draw_g0(scales.g0, random_state)
        )
        insert_atom(atoms, size, log_mass, theta)
    else:
        log_mass, theta = atoms[j, LOG_MASS], atoms[j, THETA]
        remove_atom(atoms, size, j)
    if log_mass > LOG_MIN_MASS + scales.log_mass_span:
        return _REJECTED
    uniform_density = (0 <= theta - scales.min_theta <= scales.theta_span) / scales.theta_span
    birth_density = (math.exp(compute_log_g0(scales.g0, theta)) + uniform_density) / (
        2 * scales.log_mass_span
    )
    log_death_ratio = math.log((size + is_birth) * birth_density)
    return (size + 1, -log_death_ratio) if is_birth else (size - 1, log_death_ratio)


@jit_helper
def _propose_pair_move(
    atoms: np.ndarray, size: int, size_change: int, noise_variance: float, random_state: RandomState
) -> tuple[int, float]:
    """Split an atom, merge two neighbours, or walk them, at a fixed total mass and center.

    A pair's other coordinates are the logit of the upper atom's mass fraction, and the gap. Center and gap
    are on the scale φ = log(e^θ + noise_variance). A φ that no θ reaches gives NaN, which is rejected.
    """
    if size < 2 and size_change < 1:
        return _REJECTED
    j = int(draw_uniform(random_state) * (size - (size_change < 1)))
    log_mass, center = atoms[j, LOG_MASS], math.log(math.exp(atoms[j, THETA]) + noise_variance)
    log_ratio = atoms[j, THETA] - center  # accumulates log |dφ/dθ|
    if size_change == 1:
        logit, gap = (
            _LOGIT_SCALE * _draw_logistic(random_state),
            _GAP_SCALE * abs(_draw_logistic(random_state)),
        )
        insert_atom(atoms, size, log_mass, atoms[j, THETA])
    else:
        upper = math.log(math.exp(atoms[j + 1, THETA]) + noise_variance)
        logit, gap = atoms[j + 1, LOG_MASS] - log_mass, upper - center
        log_mass += math.log(1 + math.exp(logit))
        center = upper - gap / (1 + math.exp(logit))
        log_ratio += atoms[j + 1, THETA] - upper

    if size_change == 0:
        step_size = _draw_step_size(log_mass - 2, random_state)
        logit += step_size * _draw_logistic(random_state)
        gap += 0.4 * step_size * _draw_logistic(random_state)
    else:
        split_density = 2 / (16 * _LOGIT_SCALE * _GAP_SCALE)
        root = math.cosh(logit / (2 * _LOGIT_SCALE)) * math.cosh(gap / (2 * _GAP_SCALE))
        log_ratio -= size_change * math.log(split_density / (root * root))

    if size_change == -1:
        remove_atom(atoms, size, j + 1)
    else:
        lower_fraction = 1 / (1 + math.exp(logit))
        upper = center + lower_fraction * gap
        log_mass, center = log_mass + math.log(lower_fraction), upper - gap
        atoms[j + 1, LOG_MASS], atoms[j + 1, THETA] = (
            log_mass + logit,
            math.log(math.exp(upper) - noise_variance),
        )
        log_ratio -= atoms[j + 1, THETA] - upper
    atoms[j, LOG_MASS], atoms[j, THETA] = log_mass, math.log(math.exp(center) - noise_variance)
    return size + size_change, log_ratio - (atoms[j, THETA] - center)
