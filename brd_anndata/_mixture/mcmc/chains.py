"""Run several chains, and extend them until the reported quantities have converged."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ..._runtime.thread_pool import OrderedThreadPool
from ..._validation import Parameter, ParameterError
from ..density import LOG_MASS, THETA, PosteriorDensity
from ..modes import Mode
from ..prior import LOG_MIN_MASS, MAX_ATOMS
from ..responsibilities import NO_DRAWS, Draws, NullGene, make_draws, trace_ranks
from .diagnostics import compute_diagnostics
from .independence import IndependenceProposals, build_proposals
from .local_moves import make_move_scales
from .sampler import Chain, ChainOutput

N_CHAINS = 4
MAX_RHAT, MIN_ESS, MAX_V_ERROR = 1.01, 400, 0.01
MAX_DRAWS = 200_000
_WARM_UP, _FIRST_ROUND = 20, 250  # draws in each chain
_MAX_GROWTH = 3.0  # of the chains' length in one round
_MIN_GROWTH_TO_ADAPT = 2.0  # with less left to sample, fitting the proposals costs more than it saves
_WORK_PER_CALL = 500_000  # draws x bins: little enough that Ctrl-C is noticed in time


class Diagnostics(NamedTuple):
    """The worst values over the number of clusters, and over v and the mean rank of the monitored genes."""

    rhat: float
    ess: float
    v_error: float
    n_draws: int

    @property
    def converged(self) -> bool:
        return self.rhat <= MAX_RHAT and self.ess >= MIN_ESS and self.v_error < MAX_V_ERROR


NOT_SAMPLED = Diagnostics(np.nan, np.nan, np.nan, 0)


def sample_posterior(
    density: PosteriorDensity,
    modes: list[Mode],
    null_gene: NullGene | None,
    noise_variance: float,
    *,
    is_binned: bool,
    n_draws: int | None,
    rng: Generator,
    thread_pool: OrderedThreadPool,
) -> tuple[Draws, Diagnostics]:
    """All draws, chain after chain."""
    best_modes = sorted(modes, key=lambda mode: -mode.log_evidence)[:N_CHAINS]
    scales = make_move_scales(density, noise_variance)
    chains = [
        Chain(density, scales, _draw_overdispersed_start(best_modes[index % len(best_modes)], stream), stream)
        for index, stream in enumerate(rng.spawn(N_CHAINS))
    ]
    batch_size = max(20, _WORK_PER_CALL // (len(density.counts) + 200))
    outputs: list[list[ChainOutput]] = [[] for _ in chains]

    def extend_chains(proposals: IndependenceProposals, count: int) -> None:
        for start in range(0, count, batch_size):
            advance = partial(Chain.advance, proposals=proposals, draw_count=min(batch_size, count - start))
            for batches, batch in zip(outputs, thread_pool.map(advance, chains), strict=True):
                batches.append(batch)
                if batch.atom_counts.mean() > 0.8 * MAX_ATOMS:
                    raise ParameterError(
                        t"{Parameter('prior')} allows too many clusters. Lower its log_concentration."
                    )

    proposals, is_adapted = build_proposals(modes, NO_DRAWS), False
    extend_chains(proposals, _WARM_UP)
    max_length = math.ceil((n_draws or MAX_DRAWS) / N_CHAINS)
    length, target_length = 0, min(_FIRST_ROUND, max_length)
    while True:
        if length == 0:
            outputs = [[] for _ in chains]  # all draws so far were warm-up
        extend_chains(proposals, target_length - length)
        length = target_length
        fields = zip(*(batch for batches in outputs for batch in batches), strict=True)
        atom_counts, atoms, occupancy = map(np.concatenate, fields)
        draws = make_draws(atom_counts, atoms, occupancy, null_gene)
        diagnostics = _diagnose_draws(density, draws, is_binned=is_binned)
        if length == max_length or (n_draws is None and diagnostics.converged):
            return draws, diagnostics
        growth = max(MIN_ESS / diagnostics.ess, (diagnostics.v_error / MAX_V_ERROR) ** 2, 1.25)
        target_length = math.ceil(length * min(1.1 * growth, _MAX_GROWTH))
        # The proposals change only between rounds, whose lengths grow geometrically.
        if growth > _MIN_GROWTH_TO_ADAPT:
            proposals = build_proposals(modes, draws)
            if not is_adapted and length == _FIRST_ROUND:
                length, target_length = 0, 3 * _FIRST_ROUND // 2
            is_adapted = True
        target_length = max_length if n_draws else min(target_length, max_length)


def _draw_overdispersed_start(mode: Mode, rng: Generator) -> np.ndarray:
    """A start with twice the posterior's standard deviation."""
    offset = mode.covariance_factor @ rng.normal(0, 2, mode.atoms.size)
    atoms = mode.atoms + (offset / max(1, np.abs(offset).max() / 2)).reshape(-1, 2)
    atoms[:, LOG_MASS] = np.maximum(atoms[:, LOG_MASS], LOG_MIN_MASS + 1)
    return atoms[atoms[:, THETA].argsort()]


def _diagnose_draws(density: PosteriorDensity, draws: Draws, *, is_binned: bool) -> Diagnostics:
    """Monitor the bins whose v and mean rank vary most from draw to draw, and the one with most genes."""
    all_bins = np.arange(len(density.counts))
    v, rank = trace_ranks(density.grid, draws.thin(128), None if is_binned else all_bins)
    monitored_bins = np.array([v.var(axis=0).argmax(), density.counts.argmax(), rank.var(axis=0).argmax()])
    grid = density.grid._replace(log_likelihood=density.grid.log_likelihood.take(monitored_bins, axis=1))
    v, rank = trace_ranks(grid, draws, None if is_binned else monitored_bins)
    traces = np.stack([v[:, 0], v[:, 1], rank[:, 2], draws.n_clusters])
    rhat, ess, error = compute_diagnostics(traces.reshape(len(traces), N_CHAINS, -1))
    return Diagnostics(float(rhat.max()), float(ess.min()), float(error[:2].max()), len(draws.atom_counts))
