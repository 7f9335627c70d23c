"""The posterior density of a mixture. `atoms` has a row (log u, θ) for each atom, sorted by θ."""

import math
from typing import NamedTuple

import numpy as np

from .._runtime import simd
from .._runtime.jit import jit_helper

LOG_MASS, THETA = 0, 1  # the columns of `atoms`
THETA_STEP = 0.25  # between the tabulated values of θ
# An atom's occupancy is one of these, or else the bin index of its only gene.
EMPTY, MULTIPLE_GENES = -2, -1
LOG_OCCUPIED_MASS_THRESHOLD = math.log(16.0)  # a heavier atom is empty less than once in ten million draws

type SplineWeights = tuple[float, float, float, float]


class LikelihoodGrid(NamedTuple):
    """B-spline coefficients of log L(θ), with a column for each point, scaled to a maximum of 0."""

    log_likelihood: np.ndarray
    first_theta: float
    tail_slope: float  # of log L in θ, above the grid

    @property
    def thetas(self) -> np.ndarray:
        return self.first_theta + THETA_STEP * np.arange(len(self.log_likelihood))


class Normal(NamedTuple):
    mean: float
    sd: float


class PosteriorDensity(NamedTuple):
    """The binned data and the prior."""

    grid: LikelihoodGrid
    counts: np.ndarray  # genes in each bin
    mass_penalty: np.ndarray  # 1 - c(θ), with c the binning correction: B-spline coefficients over the grid
    g0: Normal
    log_v: np.ndarray


def convert_to_spline(values: np.ndarray) -> np.ndarray:
    """In place, the coefficients of a cubic B-spline that passes through the values along the first axis."""
    second_difference = values[:-2] + values[2:]
    second_difference -= values[1:-1]
    second_difference -= values[1:-1]
    second_difference /= 6
    values[1:-1] -= second_difference
    return values


@jit_helper
def locate_theta(offset: float, row_count: int) -> tuple[int, float, float]:
    """From θ - `first_theta`: the row at or below θ, the fraction above it, and θ's clamped excess."""
    position = offset / THETA_STEP
    clamped = min(max(position, 2.0), row_count - 4.0)
    return int(clamped), clamped - int(clamped), (position - clamped) * THETA_STEP


@jit_helper
def compute_spline_weights(fraction: float) -> SplineWeights:
    """The weights of the rows from one below the located row to two above it."""
    square, complement = fraction * fraction, 1 - fraction
    w0, w3 = complement * complement * complement * (1 / 6), square * fraction * (1 / 6)
    w1 = 2 / 3 - square + 3 * w3
    return w0, w1, 1 - w0 - w1 - w3, w3


@jit_helper
def evaluate_spline(coefficients: np.ndarray, row: int, weights: SplineWeights) -> float:
    w0, w1, w2, w3 = weights
    return (
        w0 * coefficients[row - 1]
        + w1 * coefficients[row]
        + w2 * coefficients[row + 1]
        + w3 * coefficients[row + 2]
    )


@jit_helper
def evaluate_likelihood(grid: LikelihoodGrid, theta: float, out: np.ndarray) -> None:
    row, fraction, excess = locate_theta(theta - grid.first_theta, len(grid.log_likelihood))
    w0, w1, w2, w3 = compute_spline_weights(fraction)
    values, offset = grid.log_likelihood, grid.tail_slope * max(excess, 0.0)
    for p in range(len(out)):
        r0, r1, r2, r3 = values[row - 1, p], values[row, p], values[row + 1, p], values[row + 2, p]
        out[p] = simd.exp(offset + w0 * r0 + w1 * r1 + w2 * r2 + w3 * r3)


@jit_helper
def add_scaled(total: np.ndarray, factor: float, values: np.ndarray) -> None:
    for p in range(len(total)):
        total[p] += factor * values[p]


@jit_helper
def fill_zeros(values: np.ndarray) -> None:
    for p in range(len(values)):
        values[p] = 0.0


@jit_helper
def copy_atoms(source: np.ndarray, destination: np.ndarray, size: int) -> None:
    for j in range(size):
        destination[j, LOG_MASS], destination[j, THETA] = source[j, LOG_MASS], source[j, THETA]


@jit_helper
def compute_log_g0(g0: Normal, theta: float) -> float:
    standard_score = (theta - g0.mean) / g0.sd
    return -0.5 * standard_score * standard_score - math.log(g0.sd * math.sqrt(2 * math.pi))


@jit_helper
def compute_log_posterior(
    density: PosteriorDensity, atoms: np.ndarray, size: int, mixture: np.ndarray
) -> float:
    """`mixture` contains Σ_j u_j L(θ_j) for each bin."""
    counts, total = density.counts, density.log_v[size]
    for b in range(len(counts)):
        total += counts[b] * simd.log(mixture[b])
    for j in range(size):
        row, fraction, _ = locate_theta(atoms[j, THETA] - density.grid.first_theta, len(density.mass_penalty))
        penalty = evaluate_spline(density.mass_penalty, row, compute_spline_weights(fraction))
        total += compute_log_g0(density.g0, atoms[j, THETA]) - math.exp(atoms[j, LOG_MASS]) * penalty
    return total
