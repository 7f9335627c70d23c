"""The clusters of thinned draws, for storing and plotting."""

import numpy as np

from .density import EMPTY, LOG_MASS, THETA
from .mcmc.chains import N_CHAINS
from .result_columns import Posterior

_STORED_DRAWS = 100  # of each chain


def tabulate_clusters(posterior: Posterior) -> dict[str, np.ndarray]:
    """The occupied atoms of evenly spaced draws."""
    draws = posterior.draws
    length = max(len(draws.atom_counts) // N_CHAINS, 1)
    chain, draw = np.divmod(np.arange(len(draws.atom_counts)), length)
    is_stored = draw % -(-length // _STORED_DRAWS) == 0
    thinned = draws.select(is_stored)
    atoms = np.flatnonzero(thinned.occupancy != EMPTY)
    draw_indices = np.repeat(np.arange(len(thinned.atom_counts)), thinned.atom_counts)[atoms]
    masses = np.exp(thinned.atoms[atoms, LOG_MASS])
    above_first = np.arange(len(atoms)) - np.searchsorted(atoms, thinned.rank_one_rows)[draw_indices]
    return {
        "chain": chain[is_stored][draw_indices],
        "draw": draw[is_stored][draw_indices],
        "rank": 1 + np.maximum(above_first, 0),
        "weight": masses / np.bincount(draw_indices, masses)[draw_indices],
        "log_variance": thinned.atoms[atoms, THETA],
    }
