"""From draws of the mixture to ranks. Only atoms that contain genes count as clusters."""

import math
from typing import NamedTuple, Self

import numpy as np

from .._runtime.jit import jit_cached
from .density import (
    EMPTY,
    LOG_MASS,
    THETA,
    LikelihoodGrid,
    add_scaled,
    evaluate_likelihood,
    fill_zeros,
    locate_theta,
)


class Draws(NamedTuple):
    atom_counts: np.ndarray  # atoms in each draw
    atoms: np.ndarray  # (log u, θ), draw after draw
    occupancy: np.ndarray  # for each atom
    null_atom_index: np.ndarray  # for each draw, the highest atom with rank 1

    def select(self, mask: np.ndarray) -> Self:
        """The draws that a boolean mask marks."""
        atom_mask = np.repeat(mask, self.atom_counts)
        return type(self)._make(
            (
                self.atom_counts[mask],
                self.atoms[atom_mask],
                self.occupancy[atom_mask],
                self.null_atom_index[mask],
            )
        )

    def split(self, count: int) -> list[Self]:
        """Into runs of `count` draws."""
        boundaries = np.arange(count, len(self.atom_counts), count)
        split_indices = (boundaries, self.starts[boundaries], self.starts[boundaries], boundaries)
        return list(map(type(self)._make, zip(*map(np.split, self, split_indices, strict=True), strict=True)))

    def thin(self, count: int) -> Self:
        return self.select(np.arange(len(self.atom_counts)) % -(-len(self.atom_counts) // count) == 0)

    @property
    def n_clusters(self) -> np.ndarray:
        return np.add.reduceat(self.occupancy != EMPTY, self.starts, dtype=np.int64)

    @property
    def n_clusters_probs(self) -> np.ndarray:
        """For 1, 2, ... clusters. Without any draws, all genes are alike."""
        return (
            np.bincount(self.n_clusters)[1:] / len(self.atom_counts) if len(self.atom_counts) else np.ones(1)
        )

    @property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.atom_counts) - self.atom_counts

    @property
    def rank_one_rows(self) -> np.ndarray:
        """For each draw, the row in `atoms` of the highest cluster with rank 1."""
        occupied = np.flatnonzero(self.occupancy != EMPTY)
        return occupied[np.searchsorted(occupied, self.starts + self.null_atom_index)]

    @property
    def rank_one_thetas(self) -> np.ndarray:
        return self.atoms[self.rank_one_rows, THETA]


NO_DRAWS = Draws(np.zeros(0, np.int64), np.zeros((0, 2)), np.zeros(0, np.int64), np.zeros(0, np.int64))


class NullGene(NamedTuple):
    """The log likelihood of a gene without evidence of an effect."""

    thetas: np.ndarray
    log_likelihood: np.ndarray


def make_draws(
    atom_counts: np.ndarray, atoms: np.ndarray, occupancy: np.ndarray, null_gene: NullGene | None
) -> Draws:
    """Draws in which rank 1 extends up to the most probable cluster of `null_gene`, if there is one."""
    draws = Draws(atom_counts, atoms, occupancy, np.zeros(len(atom_counts), np.int64))
    if null_gene is None:
        return draws
    starts, log_weights = draws.starts, atoms[:, LOG_MASS] + np.interp(atoms[:, THETA], *null_gene)
    log_weights[occupancy == EMPTY] = -np.inf
    best_rows = np.flatnonzero(log_weights == np.maximum.reduceat(log_weights, starts).repeat(atom_counts))
    return draws._replace(null_atom_index=best_rows[np.searchsorted(best_rows, starts)] - starts)


class ResponsibilitySums(NamedTuple):
    """Sums over draws, with a column for each point."""

    ranks: np.ndarray
    thetas: np.ndarray  # over the intervals between the grid's rows
    theta_offsets: np.ndarray  # the same, times the fractional offset of θ within its interval


def sum_responsibilities(
    grid: LikelihoodGrid, draws: Draws, bin_indices: np.ndarray | None
) -> ResponsibilitySums:
    """`bin_indices` is each point's bin if every bin is one gene, and else None."""
    thetas = np.zeros((2, *grid.log_likelihood.shape))
    return ResponsibilitySums(_compute_rank_probs(grid, draws, bin_indices, 1, thetas)[0], *thetas)


def trace_ranks(
    grid: LikelihoodGrid, draws: Draws, bin_indices: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """v and the mean rank minus 1, each as draws x points."""
    probs = _compute_rank_probs(grid, draws, bin_indices, len(draws.atom_counts), np.empty((0, 0, 0)))
    return np.einsum("drp->dp", probs[:, 1:]), np.einsum("drp,r->dp", probs, np.arange(float(probs.shape[1])))


def _compute_rank_probs(
    grid: LikelihoodGrid, draws: Draws, bin_indices: np.ndarray | None, output_count: int, thetas: np.ndarray
) -> np.ndarray:
    """Outputs x ranks x points, with either one output for each draw or one for their sum."""
    point_count, max_atom_count = grid.log_likelihood.shape[1], draws.atom_counts.max()
    ranks, rows = (
        np.zeros((output_count, max_atom_count, point_count)),
        np.empty((max_atom_count + 1, point_count)),
    )
    bin_indices = np.empty(0, np.int64) if bin_indices is None else bin_indices
    _accumulate_responsibilities(grid, *draws, bin_indices, np.empty_like(bin_indices), rows, ranks, thetas)
    return ranks


@jit_cached
def _accumulate_responsibilities(
    grid: LikelihoodGrid,
    atom_counts: np.ndarray,
    atoms: np.ndarray,
    occupancy: np.ndarray,
    null_atom_index: np.ndarray,
    bin_indices: np.ndarray,
    gene_ranks: np.ndarray,
    rows: np.ndarray,
    ranks: np.ndarray,
    thetas: np.ndarray,
) -> None:
    mixture, stop = rows[len(rows) - 1], 0
    for draw in range(len(atom_counts)):
        start, stop, output = stop, stop + atom_counts[draw], ranks[draw % len(ranks)]
        fill_zeros(mixture)
        for j in range(stop - start):
            evaluate_likelihood(grid, atoms[start + j, THETA], rows[j])
            add_scaled(mixture, math.exp(atoms[start + j, LOG_MASS]), rows[j])
        for p in range(len(mixture)):
            mixture[p] = 1 / mixture[p]
        rank = 0
        for j in range(stop - start):
            responsibilities, mass = rows[j], math.exp(atoms[start + j, LOG_MASS])
            for p in range(len(mixture)):
                responsibilities[p] *= mass * mixture[p]
            if len(thetas):
                row, fraction, _ = locate_theta(grid, atoms[start + j, THETA])
                add_scaled(thetas[0, row], 1.0, responsibilities)
                add_scaled(thetas[1, row], fraction, responsibilities)
            ends_rank = occupancy[start + j] != EMPTY and j >= null_atom_index[draw]
            if len(bin_indices) == 0:
                add_scaled(output[rank], 1.0, responsibilities)
            # An atom whose only gene is this one is empty once the gene is assigned to a higher atom.
            for p in range(len(bin_indices)):
                gene_rank = gene_ranks[p] if j else 0
                output[gene_rank, p] += responsibilities[p]
                gene_ranks[p] = gene_rank + (ends_rank and occupancy[start + j] != bin_indices[p])
            rank += ends_rank
