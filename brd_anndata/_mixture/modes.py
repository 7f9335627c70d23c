"""The most probable mixtures of each size, and Laplace's approximation around them."""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri
from scipy.special import erfc

from .density import LOG_MASS, LOG_OCCUPIED_MASS_THRESHOLD, THETA, PosteriorDensity
from .newton import LocalMaximum, maximize_log_posterior

MAX_CLUSTERS = 16
_LOG_EVIDENCE_CUTOFF = 3.0  # the search ends at a size that is this far below the best
# A second mode of one size is at most this much lower, and at least so many standard deviations away.
_MAX_LOG_DENSITY_GAP, _MIN_MAHALANOBIS_DISTANCE = 3.0, 4.0
_RIDGE = 0.05  # stands in for the bounds of directions in which the density is flat
_MIN_LOG_LIKELIHOOD = -100.0  # so that squared likelihood ratios stay finite
_FIXED_DEVIATES = np.random.default_rng(0).standard_normal((64, 2 * MAX_CLUSTERS))
_SPLIT_OFFSETS = np.array([[-0.4, -0.7], [-1.1, 0.7]])


class Mode(NamedTuple):
    atoms: np.ndarray
    covariance_factor: np.ndarray  # times its transpose, the covariance of atoms.ravel()
    log_evidence: float


def find_modes(density: PosteriorDensity, *, require_occupied: bool) -> list[Mode]:
    """Modes with 1, 2, ... atoms, each initialised from the previous one, until the evidence drops.

    With `require_occupied`, there is one mode of each size, and the search ends at a low-mass atom that is
    the most probable one for no gene.
    """
    log_likelihood, thetas = density.grid.log_likelihood, density.grid.thetas
    starts = [
        np.array([[math.log(density.counts.sum()), thetas[(log_likelihood @ density.counts).argmax()]]])
    ]
    likelihood = np.exp(np.maximum(log_likelihood, _MIN_LOG_LIKELIHOOD))
    modes: list[Mode] = []
    for _ in range(MAX_CLUSTERS):
        maxima = [maximize_log_posterior(density, start) for start in starts]
        new_modes = _select_distinct_modes(maxima, max_count=1 if require_occupied else len(maxima))
        if not new_modes:
            return modes or [Mode(maxima[0].atoms, np.eye(2), maxima[0].log_density)]
        atoms = new_modes[0].atoms
        rows = np.abs(atoms[:, THETA, None] - thetas).argmin(axis=1)
        log_terms = log_likelihood[rows] + atoms[:, LOG_MASS, None]
        is_unoccupied = atoms[:, LOG_MASS] < LOG_OCCUPIED_MASS_THRESHOLD
        is_unoccupied[log_terms.argmax(axis=0)] = False
        if require_occupied and is_unoccupied.any():
            break
        modes += new_modes
        if new_modes[0].log_evidence < max(mode.log_evidence for mode in modes) - _LOG_EVIDENCE_CUTOFF:
            break
        worst_bin = log_terms.max(axis=0).argmin()
        outlier_atom = [0.5, thetas[log_likelihood[:, worst_bin].argmax()]]
        masses = np.exp(atoms[:, LOG_MASS])
        mixture = masses @ likelihood[rows] / masses.sum()
        starts = _make_initial_mixtures(
            atoms, [outlier_atom, *_find_missing_atom(density, likelihood, mixture)]
        )
    return modes


def draw_around_mode(mode: Mode) -> np.ndarray:
    """The atoms of fixed draws from Laplace's approximation, one draw after another."""
    offsets = _FIXED_DEVIATES[:, : mode.atoms.size] @ mode.covariance_factor.T
    return (mode.atoms.ravel() + np.concatenate([offsets, -offsets])).reshape(-1, 2)


def _select_distinct_modes(maxima: list[LocalMaximum], max_count: int) -> list[Mode]:
    """The highest proper maximum, and lower ones outside the normal approximations of those before them."""
    modes: list[Mode] = []
    precision_factors: list[np.ndarray] = []
    min_log_density = -math.inf
    for log_density, atoms, negative_hessian in sorted(maxima, key=lambda maximum: -maximum.log_density):
        if log_density <= min_log_density or len(modes) == max_count:
            break
        offsets = (
            (atoms - mode.atoms).ravel() @ factor
            for mode, factor in zip(modes, precision_factors, strict=True)
        )
        if any(offset @ offset < _MIN_MAHALANOBIS_DISTANCE**2 for offset in offsets):
            continue
        precision_factor, is_indefinite = dpotrf(negative_hessian + _RIDGE * np.eye(atoms.size), lower=True)
        if not is_indefinite:
            covariance_factor = dtrtri(precision_factor, lower=True)[0].T
            modes.append(
                Mode(atoms, covariance_factor, log_density + _compute_log_volume(atoms, covariance_factor))
            )
            precision_factors.append(precision_factor)
            min_log_density = max(min_log_density, log_density - _MAX_LOG_DENSITY_GAP)
    return modes


def _compute_log_volume(atoms: np.ndarray, covariance_factor: np.ndarray) -> float:
    """Of the normal approximation, minus the part in which atoms would be out of order."""
    loadings, thetas = covariance_factor[THETA::2], atoms[:, THETA]
    gaps, gap_variances = thetas[:, None] - thetas, ((loadings[:, None] - loadings) ** 2).sum(axis=2)
    swap_probs = (erfc(gaps / np.sqrt(2 * gap_variances + 1e-300)) * (gaps > 0)).sum(axis=1)
    log_determinant = np.log(covariance_factor.diagonal()).sum()
    return len(atoms) * math.log(2 * math.pi) + log_determinant - np.log1p(swap_probs).sum()


def _find_missing_atom(
    density: PosteriorDensity, likelihood: np.ndarray, mixture: np.ndarray
) -> list[list[float]]:
    """The new atom that increases the log posterior most in one Newton step for its mass, if any does."""
    gene_count, thetas = density.counts.sum(), density.grid.thetas
    scores = likelihood * (1 / mixture) - 1
    gradients = np.maximum(scores @ density.counts, 0)
    fractions = np.minimum(gradients / ((scores * scores) @ density.counts + 1), 0.5)
    gains = gradients * fractions / 2
    best = (gains - ((thetas - density.g0.mean) / density.g0.sd) ** 2 / 2).argmax()
    return [[math.log(max(gene_count * fractions[best], 1)), thetas[best]]] if gains[best] > 1 else []


def _make_initial_mixtures(atoms: np.ndarray, new_atoms: list[list[float]]) -> list[np.ndarray]:
    """Mixtures with one more atom: each one split, or one of `new_atoms` added."""
    starts = [
        np.concatenate([atoms[:j], atoms[j] + _SPLIT_OFFSETS, atoms[j + 1 :]]) for j in range(len(atoms))
    ]
    starts += [np.concatenate([atoms, [atom]]) for atom in new_atoms]
    return [start[start[:, THETA].argsort()] for start in starts]
