"""The most probable mixtures of each size, and Laplace's approximation around them."""

import math
from functools import cache
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from .density import LOG_MASS, LOG_OCCUPIED_MASS_THRESHOLD, THETA, THETA_STEP, PosteriorDensity
from .newton import LocalMaxima, maximize_log_posterior

MAX_CLUSTERS = 16
_LOG_EVIDENCE_CUTOFF = 3.0  # the search ends at a size that is this far below the best
# A second mode of one size is at most this much lower, and at least so many standard deviations away.
_MAX_LOG_DENSITY_GAP, _MIN_MAHALANOBIS_DISTANCE = 3.0, 4.0
_RIDGE = 0.05  # stands in for the bounds of directions in which the density is flat
_SPLIT_OFFSETS = (-0.4, -0.7), (-1.1, 0.7)

type Atom = tuple[float, float]  # log u and θ


class Mode(NamedTuple):
    atoms: np.ndarray
    covariance_factor: np.ndarray  # times its transpose, the covariance of atoms.ravel()
    log_evidence: float


def find_modes(
    density: PosteriorDensity, likelihood: np.ndarray, *, require_occupied: bool, search_penalty: float = 0.0
) -> list[Mode]:
    """Modes with 1, 2, ... atoms, each initialised from the previous one, until the evidence drops.

    `likelihood` is θ x bins. With `require_occupied`, there is one mode of each size, and the search ends at
    a low-mass atom that is the most probable one for no gene. The drop is judged after subtracting
    `search_penalty` for each atom.
    """
    log_likelihood, thetas = density.grid.log_likelihood, density.grid.thetas
    first_atom = math.log(density.counts.sum()), thetas[log_likelihood.dot(density.counts).argmax()]
    starts, modes, max_score = np.array([[first_atom]]), list[Mode](), -math.inf
    squared_likelihood = likelihood * likelihood
    log_g0 = -0.5 * ((thetas - density.g0.mean) / density.g0.sd) ** 2
    for _ in range(MAX_CLUSTERS):
        maxima = maximize_log_posterior(density, starts)
        new_modes = _select_distinct_modes(maxima, max_count=1 if require_occupied else len(starts))
        if not new_modes:
            return modes or [Mode(maxima.atoms[0], np.eye(2), maxima.log_densities[0])]
        atoms = new_modes[0].atoms
        rows = [round((theta - thetas[0]) / THETA_STEP) for theta in atoms[:, THETA].tolist()]
        log_terms = log_likelihood.take(rows, axis=0, mode="clip") + atoms[:, LOG_MASS, None]
        light_atoms = np.flatnonzero(atoms[:, LOG_MASS] < LOG_OCCUPIED_MASS_THRESHOLD).tolist()
        if (
            require_occupied
            and light_atoms
            and not set(light_atoms) <= set(log_terms.argmax(axis=0).tolist())
        ):
            break
        modes += new_modes
        score = new_modes[0].log_evidence - search_penalty * len(atoms)
        if score < (max_score := max(max_score, score)) - _LOG_EVIDENCE_CUTOFF:
            break
        worst_bin = log_terms.max(axis=0).argmin()
        new_atoms = [(0.5, thetas[log_likelihood[:, worst_bin].argmax()])]
        masses = np.exp(atoms[:, LOG_MASS])
        mixture = (masses / masses.sum()).dot(likelihood.take(rows, axis=0, mode="clip"))
        gains, new_masses = _score_new_atoms(density.counts, likelihood, squared_likelihood, mixture)
        if gains[best := (gains + log_g0).argmax()] > 1:
            new_atoms.append((math.log(max(new_masses[best], 1)), thetas[best]))
        starts = _make_initial_mixtures(atoms.tolist(), new_atoms)
    return modes


def _select_distinct_modes(maxima: LocalMaxima, max_count: int) -> list[Mode]:
    """The highest proper maximum, and lower ones outside the normal approximations of those before them."""
    modes: list[Mode] = []
    precision_factors: list[np.ndarray] = []
    min_log_density = -math.inf
    for index in (-maxima.log_densities).argsort(stable=True).tolist():
        log_density, atoms = float(maxima.log_densities[index]), maxima.atoms[index]
        if log_density <= min_log_density or len(modes) == max_count:
            break
        offsets = (
            (atoms - mode.atoms).ravel() @ factor
            for mode, factor in zip(modes, precision_factors, strict=True)
        )
        if any(offset @ offset < _MIN_MAHALANOBIS_DISTANCE**2 for offset in offsets):
            continue
        precision = maxima.negative_hessians[index] + _make_ridge(atoms.size)
        precision_factor, is_indefinite = dpotrf(precision, lower=True)
        if not is_indefinite:
            covariance_factor = dtrtri(precision_factor, lower=True)[0].T
            modes.append(
                Mode(atoms, covariance_factor, log_density + _compute_log_volume(atoms, covariance_factor))
            )
            precision_factors.append(precision_factor)
            min_log_density = max(min_log_density, log_density - _MAX_LOG_DENSITY_GAP)
    return modes


@cache
def _make_ridge(width: int) -> np.ndarray:
    return _RIDGE * np.eye(width)


def _compute_log_volume(atoms: np.ndarray, covariance_factor: np.ndarray) -> float:
    """Of the normal approximation, minus the part in which atoms would be out of order."""
    # For so few atoms, lists are faster than arrays.
    thetas, loadings = atoms[:, THETA].tolist(), covariance_factor[THETA::2].tolist()
    log_volume = len(atoms) * math.log(2 * math.pi) + sum(
        map(math.log, covariance_factor.diagonal().tolist())
    )
    for j in range(1, len(thetas)):
        scores = ((thetas[j] - thetas[k]) / math.dist(loadings[j], loadings[k]) for k in range(j))
        log_volume -= math.log1p(sum(math.erfc(score / math.sqrt(2)) for score in scores))
    return log_volume


def _score_new_atoms(
    counts: np.ndarray, likelihood: np.ndarray, squared_likelihood: np.ndarray, mixture: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For a new atom at each θ, the gain in log likelihood of one Newton step for its mass, and that mass."""
    gene_count, weights = counts.sum(), counts / mixture
    gradients = likelihood.dot(weights) - gene_count  # the sum of L / mixture - 1
    curvatures = squared_likelihood.dot(weights / mixture) - 2 * gradients - gene_count  # and of its squares
    gradients = np.maximum(gradients, 0)
    fractions = np.minimum(gradients / (curvatures + 1), 0.5)
    return gradients * fractions / 2, gene_count * fractions


def _make_initial_mixtures(atoms: list[Atom], new_atoms: list[Atom]) -> np.ndarray:
    """Mixtures with one more atom: each one split, or one of `new_atoms` added."""
    starts = [
        [*atoms[:j], *((log_mass + a, theta + b) for a, b in _SPLIT_OFFSETS), *atoms[j + 1 :]]
        for j, (log_mass, theta) in enumerate(atoms)
    ]
    starts += [[*atoms, atom] for atom in new_atoms]
    return np.array([sorted(start, key=itemgetter(THETA)) for start in starts])
