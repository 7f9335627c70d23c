"""Correct the log likelihood for binning, to first order around an approximate fit.

A new atom of small mass u at θ changes the log likelihood by u Σ_i L_i(θ) / m_i, where m_i is gene i's
mixture density. That sum over the genes, minus the same sum over the bins, is the correction c(θ).
"""

import numpy as np

_STRIDE, _EM_ITERATIONS = 3, 40  # the approximate fit: EM for the masses of atoms at every third tabulated θ
_MAX_CORRECTION = 0.2  # a larger correction is beyond the first order


def compute_binning_correction(
    bin_log_likelihood: np.ndarray,
    counts: np.ndarray,
    node_log_likelihood: np.ndarray,
    node_weights: np.ndarray,
) -> np.ndarray:
    """c(θ), from log likelihoods as θ x points, each point's with a maximum of 0."""
    bins, nodes = (np.exp(np.maximum(logs, -600)) for logs in (bin_log_likelihood, node_log_likelihood))
    components = bins[::_STRIDE]
    masses = np.ones(len(components))
    for _ in range(_EM_ITERATIONS):
        masses = np.maximum(masses * components.dot(counts / masses.dot(components)), 1e-6)
    correction = nodes @ (node_weights / (masses @ nodes[::_STRIDE])) - bins @ (
        counts / (masses @ components)
    )
    return correction.clip(-_MAX_CORRECTION, _MAX_CORRECTION)
