"""Correct the log likelihood for binning, to first order around an approximate fit.

A new atom of small mass u at θ changes the log likelihood by u Σ_i L_i(θ) / m_i, where m_i is gene i's
mixture density. That sum over the genes, minus the same sum over the bins, is the correction c(θ).
"""

import numpy as np

from .._runtime import simd
from .binning import InterpolationGrid

_STRIDE, _EM_ITERATIONS = 3, 40  # the approximate fit: EM for the masses of atoms at every third tabulated θ
_MAX_CORRECTION = 0.2  # a larger correction is beyond the first order


def compute_binning_correction(
    bin_likelihood: np.ndarray, counts: np.ndarray, interpolation: InterpolationGrid, thetas: np.ndarray
) -> np.ndarray:
    """c(θ). `bin_likelihood` is θ x bins, with a maximum of 1 for each bin."""
    components = bin_likelihood[::_STRIDE]
    masses = np.ones(len(components))
    for _ in range(_EM_ITERATIONS):
        masses = np.maximum(masses * components.dot(counts / masses.dot(components)), 1e-6)
    node_likelihood = simd.exp_in_place(interpolation.nodes.tabulate_log_likelihood(thetas))
    node_mixture = node_likelihood @ np.bincount(np.arange(0, len(thetas), _STRIDE), masses, len(thetas))
    gene_sums = (interpolation.compute_node_weights() / node_mixture) @ node_likelihood
    bin_sums = bin_likelihood @ (counts / masses.dot(components))
    return (gene_sums - bin_sums).clip(-_MAX_CORRECTION, _MAX_CORRECTION)
