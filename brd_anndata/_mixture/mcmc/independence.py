"""Independence proposals: a mixture of multivariate t distributions over mixtures of several sizes."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import poch

from ..._runtime.jit import jit_helper
from ..density import LOG_MASS, THETA, add_scaled, fill_zeros
from ..modes import Mode
from ..responsibilities import Draws
from .uniform import RandomState, draw_uniform

_DF = 8
_LAPLACE_WEIGHT = 0.1  # of the modes' components, once others have been fitted to draws
_MAX_COMPONENTS, _DRAWS_PER_COMPONENT, _MAX_FITTED_DRAWS = 8, 60, 2000  # for each size
_EM_ITERATIONS = 4
_PRIOR_DRAW_COUNT = 2.0


class Components(NamedTuple):
    """t distributions over atoms.ravel(), for mixtures of one size."""

    weights: np.ndarray
    centers: np.ndarray
    scale_matrices: np.ndarray


class IndependenceProposals(NamedTuple):
    """Components of all sizes. Their vectors and matrices are padded to the largest."""

    atom_counts: np.ndarray  # increasing
    cumulative_weights: np.ndarray
    centers: np.ndarray
    cholesky_factors: np.ndarray
    # (atoms.ravel(), 1) times this matrix gives the whitened offsets from all centers, one after another.
    whitening: np.ndarray
    peak_densities: np.ndarray  # weight x density at the center
    log_evidence: float  # an estimate of the log normalising constant of the posterior


def build_proposals(modes: list[Mode], draws: Draws) -> IndependenceProposals:
    """Components at the modes, and components that are fitted to `draws`, if there are enough."""
    log_evidences = np.array([mode.log_evidence for mode in modes])
    # Laplace's approximation is rough, so the lesser modes get more than their posterior probability.
    weights = np.exp(0.6 * (log_evidences - log_evidences.max()))
    groups = [
        Components(
            np.array([weight]),
            mode.atoms.reshape(1, -1),
            (mode.covariance_factor @ mode.covariance_factor.T)[None],
        )
        for mode, weight in zip(modes, _LAPLACE_WEIGHT * weights / weights.sum(), strict=True)
    ]
    # A Gibbs step draws the empty atoms, so proposals need not.
    sizes = np.where(draws.n_clusters == draws.atom_counts, draws.atom_counts, 0)
    for size, first_group in {
        len(mode.atoms): group for mode, group in zip(modes[::-1], groups[::-1], strict=True)
    }.items():
        starts = draws.starts[sizes == size]
        if len(starts) >= _DRAWS_PER_COMPONENT:
            rows = starts[:: -(-len(starts) // _MAX_FITTED_DRAWS), None] + np.arange(size)
            fitted = _fit_components(draws.atoms[rows].reshape(len(rows), -1), first_group.scale_matrices[0])
            groups.append(fitted._replace(weights=fitted.weights * len(starts) / len(sizes)))
    return _pack_components(groups, float(np.logaddexp.reduce(log_evidences)))


def _fit_components(points: np.ndarray, prior_covariance: np.ndarray) -> Components:
    """A normal mixture by EM, starting from slices along the first principal component."""
    count = min(len(points) // _DRAWS_PER_COMPONENT, _MAX_COMPONENTS, points.shape[1])
    mean = points.mean(axis=0)
    points = points - mean
    standardized = points / (points.std(axis=0) + 1e-300)
    scores = standardized @ np.linalg.eigh(standardized.T @ standardized).eigenvectors[:, -1]
    responsibilities = np.eye(count)[:, scores.argsort().argsort() * count // len(points)]
    products = np.einsum("ni,nj->nij", points, points).reshape(len(points), -1)
    for iteration in range(_EM_ITERATIONS + 1):
        totals = responsibilities.sum(axis=1) + 1e-9
        centers = responsibilities @ points / totals[:, None]
        scatter = (responsibilities @ products).reshape(count, *prior_covariance.shape)
        scatter -= totals[:, None, None] * centers[:, :, None] * centers[:, None]
        covariances = (scatter + _PRIOR_DRAW_COUNT * prior_covariance) / (totals + _PRIOR_DRAW_COUNT)[
            :, None, None
        ]
        if iteration < _EM_ITERATIONS:
            precisions = np.linalg.inv(covariances)
            shifts = np.einsum("cij,cj->ci", precisions, centers)
            constants = (
                2 * np.log(totals) - np.linalg.slogdet(covariances).logabsdet - (shifts * centers).sum(axis=1)
            )
            logs = shifts @ points.T + (constants[:, None] - precisions.reshape(count, -1) @ products.T) / 2
            responsibilities = np.exp(logs - logs.max(axis=0))
            responsibilities /= responsibilities.sum(axis=0)
    return Components(totals / totals.sum(), centers + mean, covariances)


def _pack_components(groups: list[Components], log_evidence: float) -> IndependenceProposals:
    groups = sorted(groups, key=lambda group: group.centers.shape[1])
    weights = np.concatenate([group.weights for group in groups])
    weights /= weights.sum()
    widths = np.concatenate([[group.centers.shape[1]] * len(group.weights) for group in groups])
    centers = np.zeros((len(weights), widths.max()))
    scale_matrices = np.tile(np.eye(widths.max()), (len(weights), 1, 1))
    stop = 0
    for group in groups:
        (count, width), start = group.centers.shape, stop
        stop += count
        centers[start:stop, :width], scale_matrices[start:stop, :width, :width] = (
            group.centers,
            group.scale_matrices,
        )
    factors, sizes = np.linalg.cholesky(scale_matrices), widths // 2
    normalizers = (
        poch(_DF / 2, sizes) / (_DF * np.pi) ** sizes / factors.diagonal(axis1=1, axis2=2).prod(axis=1)
    )
    inverses = np.linalg.inv(factors)
    whitening = (
        np.concatenate([inverses, -inverses @ centers[:, :, None]], axis=2).reshape(centers.size, -1).T.copy()
    )
    return IndependenceProposals(
        sizes, weights.cumsum(), centers, factors, whitening, weights * normalizers, log_evidence
    )


def draw_deviates(proposals: IndependenceProposals, count: int, rng: Generator) -> np.ndarray:
    """Rows from the standard multivariate t distribution."""
    deviates = rng.standard_normal((count, proposals.centers.shape[1]))
    deviates *= np.sqrt(_DF / rng.chisquare(_DF, (count, 1)))
    return deviates


@jit_helper
def propose_independence(
    proposals: IndependenceProposals, deviates: np.ndarray, atoms: np.ndarray, random_state: RandomState
) -> int:
    """Overwrite `atoms` with a random component's transform of `deviates`, and return their number."""
    component, selector = 0, draw_uniform(random_state)
    while component + 1 < len(proposals.atom_counts) and proposals.cumulative_weights[component] < selector:
        component += 1
    size, center, factor = (
        proposals.atom_counts[component],
        proposals.centers[component],
        proposals.cholesky_factors[component],
    )
    for j in range(size):
        log_mass, theta = center[2 * j], center[2 * j + 1]
        for k in range(2 * j + 2):
            log_mass += factor[2 * j, k] * deviates[k]
            theta += factor[2 * j + 1, k] * deviates[k]
        atoms[j, LOG_MASS], atoms[j, THETA] = log_mass, theta
    return size


@jit_helper
def compute_log_proposal_density(
    proposals: IndependenceProposals, atoms: np.ndarray, size: int, scratch: np.ndarray
) -> float:
    first = last = 0
    for atom_count in proposals.atom_counts:
        first, last = first + (atom_count < size), last + (atom_count <= size)
    if first == last:
        return -math.inf
    width = len(proposals.whitening) - 1
    offsets = scratch[: (last - first) * width]
    fill_zeros(offsets)
    for k in range(2 * size + 1):
        factor, row = (atoms[k // 2, k % 2], k) if k < 2 * size else (1.0, width)
        add_scaled(offsets, factor, proposals.whitening[row, first * width :])
    total = 0.0
    for component in range(last - first):
        squared_distance = 0.0
        for offset in offsets[component * width : component * width + 2 * size]:
            squared_distance += offset * offset
        total += proposals.peak_densities[first + component] / (1 + squared_distance / _DF) ** (
            _DF // 2 + size
        )
    return math.log(total)
