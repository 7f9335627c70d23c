"""One Markov chain. A draw is a Gibbs step for the empty atoms, local moves, and independence proposals."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ..._runtime.jit import jit_cached, jit_helper
from ..density import (
    LOG_MASS,
    THETA,
    PosteriorDensity,
    add_scaled,
    compute_log_posterior,
    copy_atoms,
    evaluate_likelihood,
    fill_zeros,
)
from ..prior import LOG_MIN_MASS, MAX_ATOMS
from .independence import (
    IndependenceProposals,
    compute_log_proposal_density,
    draw_deviates,
    propose_independence,
)
from .local_moves import MoveScales, propose_local_move
from .occupancy import SCRATCH_ROWS, draw_occupancy, resample_empty_atoms
from .uniform import RandomState, draw_uniform, make_random_state

_LOCAL_MOVES, _INDEPENDENCE_MOVES = 24, 4  # for each draw
# A local move is made with a probability that grows with the state's importance weight, posterior density
# over proposal density. So local moves cost little except in states that the proposals seldom reach.
_MIN_LOCAL_RATE, _LOCAL_RATE_PER_WEIGHT = 0.06, 0.06


class ChainOutput(NamedTuple):
    atom_counts: np.ndarray  # for each draw
    atoms: np.ndarray  # draw after draw
    occupancy: np.ndarray  # for each atom


class Chain:
    def __init__(
        self, density: PosteriorDensity, scales: MoveScales, start: np.ndarray, rng: Generator
    ) -> None:
        self._density, self._scales, self._atoms, self._rng = density, scales, start, rng

    def advance(self, proposals: IndependenceProposals, draw_count: int) -> ChainOutput:
        atoms, proposal = np.empty((2, MAX_ATOMS + 1, 2))
        proposal[: len(self._atoms)] = self._atoms
        capacity = draw_count * MAX_ATOMS
        output = ChainOutput(
            np.empty(draw_count, np.int64), np.empty((capacity, 2)), np.empty(capacity, np.int64)
        )
        rows = np.empty((2 * MAX_ATOMS + SCRATCH_ROWS, len(self._density.counts)))
        deviates = draw_deviates(proposals, draw_count * _INDEPENDENCE_MOVES, self._rng)
        stop = _run_chain(
            self._density,
            self._scales,
            proposals,
            deviates,
            atoms,
            proposal,
            len(self._atoms),
            rows,
            np.empty(proposals.centers.size),
            np.zeros((3, 2 * MAX_ATOMS + SCRATCH_ROWS), np.int64),
            *output,
            make_random_state(self._rng),
        )
        self._atoms = atoms[: output.atom_counts[-1]]
        return ChainOutput(output.atom_counts, output.atoms[:stop].copy(), output.occupancy[:stop].copy())


@jit_cached
def _run_chain(
    density: PosteriorDensity,
    scales: MoveScales,
    proposals: IndependenceProposals,
    deviates: np.ndarray,
    atoms: np.ndarray,
    proposal: np.ndarray,
    start_size: int,
    rows: np.ndarray,
    offsets: np.ndarray,
    slot_table: np.ndarray,
    atom_counts: np.ndarray,
    drawn_atoms: np.ndarray,
    occupancy: np.ndarray,
    random_state: RandomState,
) -> int:
    """Start from `proposal`, fill in the draws, and return their total number of atoms.

    An atom keeps its slot in `rows`, with its likelihood in each bin, for as long as it keeps its θ.
    """
    slots, proposal_slots, slot_versions, mixture = slot_table[0], slot_table[1], slot_table[2], rows[0]
    size, stop, version = 0, 0, 1  # a slot is in use if it has the current state's version
    log_density = log_proposal_density = local_rate = 0.0
    for draw in range(len(atom_counts)):
        for move in range(1 + _LOCAL_MOVES + _INDEPENDENCE_MOVES):
            is_local, log_ratio = 0 < move <= _LOCAL_MOVES, math.inf  # a Gibbs step is always accepted
            if move > _LOCAL_MOVES:
                if log_proposal_density == -math.inf:
                    break
                row = draw * _INDEPENDENCE_MOVES + move - _LOCAL_MOVES - 1
                new_size = propose_independence(proposals, deviates[row], proposal, random_state)
            elif is_local and draw_uniform(random_state) >= local_rate:
                continue
            else:
                copy_atoms(atoms, proposal, size)
                if is_local:
                    new_size, log_ratio = propose_local_move(scales, proposal, size, random_state)
                elif draw:
                    new_size = resample_empty_atoms(
                        density.log_v, density.g0, proposal, size, occupancy[stop - size :], random_state
                    )
                else:
                    new_size = start_size
            if not _is_in_support(proposal, new_size):
                continue

            fill_zeros(mixture)
            j, free_slot = 0, SCRATCH_ROWS
            for k in range(new_size):
                while j < size and atoms[j, THETA] < proposal[k, THETA]:
                    j += 1
                if j < size and atoms[j, THETA] == proposal[k, THETA]:
                    proposal_slots[k] = slots[j]
                else:
                    while slot_versions[free_slot] == version:
                        free_slot += 1
                    evaluate_likelihood(density.grid, proposal[k, THETA], rows[free_slot])
                    proposal_slots[k], free_slot = free_slot, free_slot + 1
                add_scaled(mixture, math.exp(proposal[k, LOG_MASS]), rows[proposal_slots[k]])

            new_log_density = compute_log_posterior(density, proposal, new_size, mixture)
            new_log_proposal_density = compute_log_proposal_density(proposals, proposal, new_size, offsets)
            weight = math.exp(new_log_density - new_log_proposal_density - proposals.log_evidence)
            new_local_rate = min(_MIN_LOCAL_RATE + _LOCAL_RATE_PER_WEIGHT * weight, 1.0)
            if is_local:
                log_ratio += math.log(new_local_rate / local_rate)
            elif move:
                log_ratio = log_proposal_density - new_log_proposal_density
            if math.log(draw_uniform(random_state)) < new_log_density - log_density + log_ratio:
                copy_atoms(proposal, atoms, new_size)
                size, version, local_rate = new_size, version + 1, new_local_rate
                log_density, log_proposal_density = new_log_density, new_log_proposal_density
                for j in range(size):
                    slots[j] = proposal_slots[j]
                    slot_versions[slots[j]] = version
        draw_occupancy(density.counts, atoms, size, slots, rows, occupancy[stop:], random_state)
        copy_atoms(atoms, drawn_atoms[stop:], size)
        atom_counts[draw] = size
        stop += size
    return stop


@jit_helper
def _is_in_support(atoms: np.ndarray, size: int) -> bool:
    previous_theta = -math.inf
    for j in range(size):
        if not (atoms[j, LOG_MASS] >= LOG_MIN_MASS and atoms[j, THETA] > previous_theta):
            return False
        previous_theta = atoms[j, THETA]
    return 0 < size <= MAX_ATOMS
