"""The posterior without sampling: an average over the plausible modes, and a measure of its accuracy."""

import math
from typing import NamedTuple

import numpy as np

from .density import LOG_MASS, MULTIPLE_GENES, THETA, THETA_STEP
from .models import GeneModel
from .modes import MAX_CLUSTERS, Mode
from .responsibilities import Draws, NullGene, PointPosterior

_MIN_MODE_WEIGHT = 0.01
# Antithetic pairs, so that the draws are centered on the mode.
_DEVIATES = np.random.default_rng(0).standard_normal((64, 2 * MAX_CLUSTERS)).repeat(2, axis=0)
_DEVIATES[1::2] *= -1
_SD_DRAW_COUNT = 32


class WeightedMode(NamedTuple):
    weight: float
    atoms: np.ndarray
    draws: np.ndarray  # draws x atoms x 2: fixed draws from Laplace's approximation
    null_atom_indices: np.ndarray  # for each draw, the highest atom with rank 1


def select_plausible_modes(modes: list[Mode], null_gene: NullGene | None) -> list[WeightedMode]:
    """The modes with a posterior probability of at least `_MIN_MODE_WEIGHT`, the most probable one first."""
    modes = sorted(modes, key=lambda mode: -mode.log_evidence)
    weights = [math.exp(mode.log_evidence - modes[0].log_evidence) for mode in modes]
    weights = [weight for weight in weights if weight >= _MIN_MODE_WEIGHT * sum(weights)]
    plausible = []
    for weight, (atoms, covariance_factor, _) in zip(weights, modes, strict=False):
        draws = atoms + (_DEVIATES[:, : atoms.size] @ covariance_factor.T).reshape(-1, *atoms.shape)
        null_atom_indices = np.zeros(len(draws), np.int64)
        if null_gene:
            null_atom_indices = null_gene.compute_log_weights(draws).argmax(axis=1)
        plausible.append(WeightedMode(weight / sum(weights), atoms, draws, null_atom_indices))
    return plausible


def compute_max_v_sd(modes: list[WeightedMode], likelihood: np.ndarray, first_theta: float) -> float:
    """The largest posterior standard deviation of a bin's v. `likelihood` is θ x bins."""
    draw_indices = np.arange(_SD_DRAW_COUNT)
    mean, mean_square = np.zeros((2, likelihood.shape[1]))
    for mode in modes:
        draws = mode.draws[:_SD_DRAW_COUNT]
        thetas, masses = draws[..., THETA], np.exp(draws[..., LOG_MASS])
        is_above = thetas > thetas[draw_indices, mode.null_atom_indices[:_SD_DRAW_COUNT], None]
        # Each atom's mass is divided between the two nearest rows, which interpolates L linearly.
        positions = np.minimum(np.maximum((thetas - first_theta) / THETA_STEP, 0), len(likelihood) - 2)
        rows = positions.astype(np.int64)
        upper_masses = masses * (positions - rows)
        row_masses = np.hstack([masses - upper_masses, upper_masses])
        weights = np.stack([row_masses, row_masses * np.hstack([is_above, is_above])], axis=1)
        sums = weights @ likelihood.take(np.hstack([rows, rows + 1]), axis=0)
        v = sums[:, 1] / sums[:, 0]
        mean += mode.weight / _SD_DRAW_COUNT * v.sum(axis=0)
        mean_square += mode.weight / _SD_DRAW_COUNT * (v * v).sum(axis=0)
    return math.sqrt(max((mean_square - mean * mean).max(), 0))


def average_modes(modes: list[WeightedMode], points: GeneModel) -> PointPosterior:
    """A mode contributes each plausible extent of rank 1, since a small change of atoms can switch that."""
    atoms = np.concatenate([mode.atoms for mode in modes])
    probs = np.add(points.compute_log_likelihood(atoms[:, THETA]).T, atoms[:, LOG_MASS, None], order="C")
    rank_weights, start = np.zeros((MAX_CLUSTERS, len(atoms))), 0  # from atoms to ranks
    for mode in modes:
        mode_probs = probs[start : start + len(mode.atoms)]
        np.exp(mode_probs - mode_probs.max(axis=0), out=mode_probs)
        mode_probs *= mode.weight / mode_probs.sum(axis=0)
        for null_atom_index, count in enumerate(np.bincount(mode.null_atom_indices).tolist()):
            for j in range(len(mode.atoms) if count else 0):
                rank_weights[max(j - null_atom_index, 0), start + j] += count / len(mode.draws)
        start += len(mode.atoms)
    return PointPosterior(rank_weights[rank_weights.any(axis=1)] @ probs, atoms[:, THETA], probs.T)


def convert_to_draws(mode: WeightedMode) -> Draws:
    """A single draw at the mode, with the most probable extent of rank 1."""
    size, null_atom_index = len(mode.atoms), np.bincount(mode.null_atom_indices).argmax(keepdims=True)
    return Draws(np.array([size]), mode.atoms, np.full(size, MULTIPLE_GENES), null_atom_index)
