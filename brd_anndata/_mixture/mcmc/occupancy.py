"""The Gibbs step: which atoms contain genes, and new empty atoms given the occupied ones."""

import math

import numpy as np

from ..._runtime import simd
from ..._runtime.jit import jit_helper
from ..density import (
    EMPTY,
    LOG_MASS,
    LOG_OCCUPIED_MASS_THRESHOLD,
    MULTIPLE_GENES,
    Normal,
    add_scaled,
    fill_zeros,
)
from ..prior import EMPTY_ATOM_RATE, LOG_MIN_MASS, MAX_ATOMS
from .local_moves import draw_g0, insert_atom, remove_atom
from .uniform import RandomState, draw_uniform

SCRATCH_ROWS = 2  # at the start of a chain's `rows`


@jit_helper
def draw_occupancy(
    counts: np.ndarray,
    atoms: np.ndarray,
    size: int,
    slots: np.ndarray,
    rows: np.ndarray,
    occupancy: np.ndarray,
    random_state: RandomState,
) -> None:
    """Assign genes to the atoms that are light enough to be empty, skipping over all other genes."""
    has_low_mass_atom = False
    for j in range(size):
        occupancy[j] = EMPTY if atoms[j, LOG_MASS] < LOG_OCCUPIED_MASS_THRESHOLD else MULTIPLE_GENES
        has_low_mass_atom |= occupancy[j] == EMPTY
    if not has_low_mass_atom:
        return
    light, heavy = rows[0], rows[1]
    fill_zeros(light)
    fill_zeros(heavy)
    for j in range(size):
        add_scaled(light if occupancy[j] == EMPTY else heavy, math.exp(atoms[j, LOG_MASS]), rows[slots[j]])
    hazard = heavy
    for b in range(len(counts)):
        hazard[b] = -simd.log(max(heavy[b] / (heavy[b] + light[b]), 1e-16))
    waiting_time = -math.log(draw_uniform(random_state))
    for b in range(len(counts)):
        remaining_count = counts[b]
        while waiting_time < remaining_count * hazard[b]:
            remaining_count -= int(waiting_time / hazard[b]) + 1
            waiting_time = -math.log(draw_uniform(random_state))
            selector = draw_uniform(random_state) * light[b]
            for j in range(size):
                if atoms[j, LOG_MASS] < LOG_OCCUPIED_MASS_THRESHOLD:
                    selector -= math.exp(atoms[j, LOG_MASS]) * rows[slots[j], b]
                    if selector < 0:
                        occupancy[j] = b if occupancy[j] == EMPTY else MULTIPLE_GENES
                        break
        waiting_time -= remaining_count * hazard[b]


@jit_helper
def resample_empty_atoms(
    log_v: np.ndarray,
    g0: Normal,
    atoms: np.ndarray,
    size: int,
    occupancy: np.ndarray,
    random_state: RandomState,
) -> int:
    """Given the occupied atoms, the empty ones follow the prior. Returns the new number of atoms."""
    for j in range(size - 1, -1, -1):
        if occupancy[j] == EMPTY:
            remove_atom(atoms, size, j)
            size -= 1
    # P(m empty atoms) ∝ V(size + m) rate^m / m!. Reservoir sampling draws m in one pass.
    count, inverse_prob = 0, 1.0
    for m in range(1, MAX_ATOMS - size + 1):
        inverse_prob = (
            1 + inverse_prob * m * math.exp(log_v[size + m - 1] - log_v[size + m]) / EMPTY_ATOM_RATE
        )
        if inverse_prob > 1e8:
            break
        if draw_uniform(random_state) * inverse_prob < 1:
            count = m
    while count:
        log_mass = LOG_MIN_MASS + (LOG_OCCUPIED_MASS_THRESHOLD - LOG_MIN_MASS) * draw_uniform(random_state)
        if draw_uniform(random_state) < math.exp(-math.exp(log_mass)):
            insert_atom(atoms, size, log_mass, draw_g0(g0, random_state))
            size, count = size + 1, count - 1
    return size
