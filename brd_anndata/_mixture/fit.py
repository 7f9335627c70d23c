"""Fit the mixture to one set of genes."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy.special import softmax

from .._runtime.thread_pool import OrderedThreadPool
from .binning import InterpolationGrid, bin_genes, make_chunk_slices
from .correction import compute_binning_correction
from .density import MULTIPLE_GENES, THETA_STEP, LikelihoodGrid, Normal, PosteriorDensity, convert_to_spline
from .likelihood import EffectMoments
from .mcmc.chains import NOT_SAMPLED, Diagnostics, sample_posterior
from .models import FullModel, GeneModel, tabulate_log_likelihood
from .modes import Mode, draw_around_mode, find_modes
from .options import MixtureOptions
from .prior import ResolvedPrior, compute_log_atom_count_prior
from .responsibilities import Draws, NullGene, ResponsibilitySums, make_draws, sum_responsibilities

MAX_UNBINNED_GENES = 256
_BATCH_SIZE = 1000  # draws
_MIN_MODE_WEIGHT = 0.01
_MIN_PROB = 1e-300


@dataclass(frozen=True)
class MixtureFit:
    """The posterior at points, which are either the genes or the nodes of `interpolation`."""

    gene_count: int
    points: GeneModel
    interpolation: InterpolationGrid | None
    thetas: np.ndarray
    probs: ResponsibilitySums  # averaged over the draws
    draws: Draws
    diagnostics: Diagnostics

    def compute_effect_moments(self) -> EffectMoments:
        assert isinstance(self.points, FullModel)
        support = np.flatnonzero(self.probs.thetas.any(axis=1))
        probs, offsets = self.probs.thetas[support].T.copy(), self.probs.theta_offsets[support].T.copy()
        mean_thetas = self.thetas[support] + THETA_STEP * offsets / np.maximum(probs, _MIN_PROB)
        return self.points.compute_effect_moments(mean_thetas, probs)

    def interpolate(
        self, values: ArrayLike, thread_pool: OrderedThreadPool, *, normalize: bool = False
    ) -> np.ndarray:
        """From positive quantities x points to quantities x genes. `normalize` makes each column sum to 1."""
        # The logs are smooth, and keep tiny probabilities accurate.
        logs = np.log(np.maximum(values, _MIN_PROB))
        out = np.empty((len(logs), self.gene_count))

        def fill_chunk(chunk: slice) -> None:
            gene_logs = self.interpolation.interpolate(logs, chunk) if self.interpolation else logs[:, chunk]
            if normalize:
                gene_logs -= gene_logs.max(axis=0)
            gene_values = np.exp(gene_logs, out=out[:, chunk])
            if normalize:
                gene_values /= gene_values.sum(axis=0)

        list(thread_pool.map(fill_chunk, make_chunk_slices(self.gene_count)))
        return out


def fit_informative_genes(
    genes: GeneModel,
    prior: ResolvedPrior,
    options: MixtureOptions,
    rng: Generator,
    thread_pool: OrderedThreadPool,
) -> MixtureFit:
    """`genes` contains finite values, with se > 0 or z ≠ 0."""
    if is_binned := len(genes) > MAX_UNBINNED_GENES:
        coordinates = genes.compute_coordinates()
        (bins, counts), interpolation = bin_genes(genes, coordinates), InterpolationGrid(genes, coordinates)
    else:
        bins, counts, interpolation = genes.drop_signs(), np.ones(len(genes)), None
    points = interpolation.nodes if interpolation else bins
    thetas = points.make_theta_grid()
    point_table = bin_table = tabulate_log_likelihood(points, thetas)
    mass_penalty = np.ones(len(thetas))
    if interpolation:
        bin_table = tabulate_log_likelihood(bins, thetas)
        if interpolation.has_se_axis:  # bins on a single axis are narrow enough to need no correction
            node_weights = interpolation.compute_node_weights()
            mass_penalty -= compute_binning_correction(bin_table, counts, point_table, node_weights)
        convert_to_spline(bin_table)
    grid = LikelihoodGrid(convert_to_spline(point_table), thetas[0], -genes.dimension / 2)
    log_v = compute_log_atom_count_prior(len(genes), prior.log_concentration_mean, prior.log_concentration_sd)
    g0 = Normal(prior.g0_mean, prior.g0_sd)
    density = PosteriorDensity(
        grid._replace(log_likelihood=bin_table), counts, convert_to_spline(mass_penalty), g0, log_v
    )
    null_gene = None
    if options.settings.anchor_rank_one:
        null_gene = NullGene(
            thetas, bins.make_null_gene(counts, genes.typical_se).compute_log_likelihood(thetas)[0]
        )

    modes = find_modes(density, require_occupied=options.inference == "map")
    if options.inference == "map":
        batches = _weight_modes(modes, null_gene)
        draws, diagnostics = batches[0][0], NOT_SAMPLED
    else:
        draws, diagnostics = sample_posterior(
            density,
            modes,
            null_gene,
            genes.typical_se**2,
            is_binned=is_binned,
            n_draws=options.n_draws,
            rng=rng,
            thread_pool=thread_pool,
        )
        batches = [(batch, 1 / len(draws.atom_counts)) for batch in draws.split(_BATCH_SIZE)]

    probs = _average_draws(grid, batches, None if is_binned else np.arange(len(genes)), thread_pool)
    return MixtureFit(len(genes), points, interpolation, thetas, probs, draws, diagnostics)


def _weight_modes(modes: list[Mode], null_gene: NullGene | None) -> list[tuple[Draws, float]]:
    """Each plausible mode as single draws with their posterior probabilities, the most probable mode first.

    A mode has a draw for each plausible extent of rank 1, since a small change of the atoms can switch that.
    """
    modes = sorted(modes, key=lambda mode: -mode.log_evidence)
    batches = []
    for mode, weight in zip(modes, softmax([mode.log_evidence for mode in modes]), strict=True):
        if weight < _MIN_MODE_WEIGHT:
            break
        size, atoms = len(mode.atoms), draw_around_mode(mode)
        sizes, occupancy = np.full(len(atoms) // size, size), np.full(len(atoms), MULTIPLE_GENES)
        probs = np.bincount(make_draws(sizes, atoms, occupancy, null_gene).null_atom_index) / len(sizes)
        batches += [
            (Draws(sizes[:1], mode.atoms, occupancy[:size], np.array([index])), weight * probs[index])
            for index in np.argsort(-probs, stable=True)[: np.count_nonzero(probs)]
        ]
    total = sum(weight for _, weight in batches)
    return [(draws, weight / total) for draws, weight in batches]


def _average_draws(
    grid: LikelihoodGrid,
    batches: list[tuple[Draws, float]],
    bin_indices: np.ndarray | None,
    thread_pool: OrderedThreadPool,
) -> ResponsibilitySums:
    """Each point's posterior over ranks and over θ, from batches of draws with the weight of each draw."""
    ranks = np.zeros((max(draws.atom_counts.max() for draws, _ in batches), grid.log_likelihood.shape[1]))
    thetas = np.zeros((2, *grid.log_likelihood.shape))
    for sums, weight in thread_pool.map(
        lambda batch: (sum_responsibilities(grid, batch[0], bin_indices), batch[1]), batches
    ):
        for total, values in zip((ranks, *thetas), sums, strict=True):
            total[: len(values)] += weight * values
    return ResponsibilitySums(ranks[: np.flatnonzero(ranks.any(axis=1))[-1] + 1], *thetas)
