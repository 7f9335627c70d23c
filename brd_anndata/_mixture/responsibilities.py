"""From draws of the mixture to ranks. Only atoms that contain genes count as clusters."""

import math
from typing import NamedTuple, Self

import numpy as np

from .._runtime.jit import jit_cached
from .._runtime.thread_pool import OrderedThreadPool
from .density import (
    EMPTY,
    LOG_MASS,
    THETA,
    THETA_STEP,
    LikelihoodGrid,
    add_scaled,
    evaluate_likelihood,
    fill_zeros,
    locate_theta,
)

_BATCH_SIZE = 1000  # draws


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

    def compute_log_weights(self, atoms: np.ndarray) -> np.ndarray:
        """log u + log L(θ), which is largest at this gene's most probable atom."""
        return atoms[..., LOG_MASS] + np.interp(atoms[..., THETA], self.thetas, self.log_likelihood)


def make_draws(
    atom_counts: np.ndarray, atoms: np.ndarray, occupancy: np.ndarray, null_gene: NullGene | None
) -> Draws:
    """Draws in which rank 1 extends up to the most probable cluster of `null_gene`, if there is one."""
    draws = Draws(atom_counts, atoms, occupancy, np.zeros(len(atom_counts), np.int64))
    if null_gene is None:
        return draws
    starts, log_weights = draws.starts, null_gene.compute_log_weights(atoms)
    log_weights[occupancy == EMPTY] = -np.inf
    best_rows = np.flatnonzero(log_weights == np.maximum.reduceat(log_weights, starts).repeat(atom_counts))
    return draws._replace(null_atom_index=best_rows[np.searchsorted(best_rows, starts)] - starts)


class PointPosterior(NamedTuple):
    rank_probs: np.ndarray  # ranks x points
    thetas: np.ndarray  # broadcasts to the shape of `theta_probs`
    theta_probs: np.ndarray  # points x θ


def average_draws(
    grid: LikelihoodGrid, draws: Draws, bin_indices: np.ndarray | None, thread_pool: OrderedThreadPool
) -> PointPosterior:
    """`bin_indices` is each point's bin if every bin is one gene, and else None."""

    def sum_batch(batch: Draws) -> tuple[np.ndarray, np.ndarray]:
        # For each interval of θ: the responsibilities, and their products with θ's fractional offset in it.
        interval_sums = np.zeros((2, *grid.log_likelihood.shape))
        return _compute_rank_probs(grid, batch, bin_indices, 1, interval_sums)[0], interval_sums

    ranks = np.zeros((draws.atom_counts.max(), grid.log_likelihood.shape[1]))
    intervals = np.zeros((2, *grid.log_likelihood.shape))
    for rank_sums, interval_sums in thread_pool.map(sum_batch, draws.split(_BATCH_SIZE)):
        ranks[: len(rank_sums)] += rank_sums
        intervals += interval_sums
    support = np.flatnonzero(intervals[0].any(axis=1))
    sums, offsets = intervals[:, support].transpose(0, 2, 1)
    return PointPosterior(
        ranks[: np.flatnonzero(ranks.any(axis=1))[-1] + 1] / len(draws.atom_counts),
        grid.thetas[support] + THETA_STEP * offsets / np.maximum(sums, 1e-300),
        sums / len(draws.atom_counts),
    )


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
                row, fraction, _ = locate_theta(atoms[start + j, THETA] - grid.first_theta, thetas.shape[1])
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
