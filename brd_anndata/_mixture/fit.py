"""Fit the mixture to one set of genes."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from .._runtime import simd
from .._runtime.thread_pool import OrderedThreadPool
from .binning import InterpolationGrid, bin_genes
from .correction import compute_binning_correction
from .density import LikelihoodGrid, Normal, PosteriorDensity, convert_to_spline
from .laplace import average_modes, compute_max_v_sd, convert_to_draws, select_plausible_modes
from .likelihood import EffectMoments
from .mcmc.chains import NOT_SAMPLED, Diagnostics, sample_posterior
from .models import FullModel, GeneModel
from .modes import find_modes
from .options import MixtureOptions
from .prior import ResolvedPrior, compute_log_atom_count_prior
from .responsibilities import Draws, NullGene, PointPosterior, average_draws

MAX_UNBINNED_GENES = 256
# On real contrasts, the error of the modes' v is at most about 0.6 times v's largest standard deviation.
_MAX_UNSAMPLED_V_SD = 0.08
_MIN_LOG_LIKELIHOOD = -100.0  # so that squared likelihood ratios stay finite
_MIN_PROB = 1e-250


class MixtureFit(NamedTuple):
    """The posterior at points, which are either the genes or the nodes of `interpolation`."""

    points: GeneModel
    interpolation: InterpolationGrid | None
    posterior: PointPosterior
    draws: Draws
    diagnostics: Diagnostics

    def compute_effect_moments(self) -> EffectMoments:
        assert isinstance(self.points, FullModel)
        return self.points.compute_effect_moments(self.posterior.thetas, self.posterior.theta_probs)

    def interpolate(self, values: np.ndarray, thread_pool: OrderedThreadPool) -> np.ndarray:
        """From positive quantities x points to quantities x genes."""
        if not self.interpolation:
            return values
        # The logs are smooth, and keep tiny probabilities accurate.
        return self.interpolation.interpolate_logs(np.log(np.maximum(values, _MIN_PROB)), thread_pool)


def fit_informative_genes(
    genes: GeneModel,
    prior: ResolvedPrior,
    options: MixtureOptions,
    rng: Generator,
    thread_pool: OrderedThreadPool,
    search_penalty: float = 0.0,
) -> MixtureFit:
    """`genes` contains finite values, with se > 0 or z ≠ 0."""
    if is_binned := len(genes) > MAX_UNBINNED_GENES:
        coordinates = genes.compute_coordinates()
        (bins, counts), interpolation = bin_genes(genes, coordinates), InterpolationGrid(genes, coordinates)
    else:
        bins, counts, interpolation = genes, np.ones(len(genes)), None
    points = interpolation.nodes if interpolation else bins
    thetas = points.make_theta_grid()
    log_likelihood = bins.tabulate_log_likelihood(thetas).T.copy()
    likelihood = simd.exp_in_place(np.maximum(log_likelihood, _MIN_LOG_LIKELIHOOD))
    mass_penalty = np.ones(len(thetas))
    if interpolation and interpolation.has_se_axis:  # bins on a single axis are too narrow to need it
        mass_penalty -= compute_binning_correction(likelihood, counts, interpolation, thetas)
    density = PosteriorDensity(
        LikelihoodGrid(convert_to_spline(log_likelihood), thetas[0], -genes.dimension / 2),
        counts,
        convert_to_spline(mass_penalty),
        Normal(prior.g0_mean, prior.g0_sd),
        compute_log_atom_count_prior(len(genes), prior.log_concentration_mean, prior.log_concentration_sd),
    )
    null_gene = None
    if options.settings.anchor_rank_one:
        null_point = bins.make_null_gene(counts, genes.typical_se)
        null_gene = NullGene(thetas, null_point.compute_log_likelihood(thetas)[0])

    inference = options.resolved_inference
    if inference == "map" or (inference == "auto" and is_binned):
        all_modes = find_modes(density, likelihood, require_occupied=True, search_penalty=search_penalty)
        modes = select_plausible_modes(all_modes, null_gene)
        if inference == "map" or compute_max_v_sd(modes, likelihood, thetas[0]) < _MAX_UNSAMPLED_V_SD:
            posterior = average_modes(modes, points)
            return MixtureFit(points, interpolation, posterior, convert_to_draws(modes[0]), NOT_SAMPLED)

    draws, diagnostics = sample_posterior(
        density,
        find_modes(density, likelihood, require_occupied=False),
        null_gene,
        genes.typical_se**2,
        is_binned=is_binned,
        n_draws=options.n_draws,
        rng=rng,
        thread_pool=thread_pool,
    )
    grid = density.grid
    if is_binned:
        grid = grid._replace(
            log_likelihood=convert_to_spline(points.tabulate_log_likelihood(thetas).T.copy())
        )
    posterior = average_draws(grid, draws, None if is_binned else np.arange(len(genes)), thread_pool)
    return MixtureFit(points, interpolation, posterior, draws, diagnostics)
