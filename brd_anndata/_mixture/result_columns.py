"""The result table of one contrast: the posterior beside the classical test."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from .._estimates import EffectEstimates
from .._runtime.thread_pool import OrderedThreadPool
from .fit import MixtureFit, fit_informative_genes
from .mcmc.chains import NOT_SAMPLED, Diagnostics
from .models import FullModel, ZModel
from .options import MixtureOptions
from .relevance import mask_relevant, mask_tested
from .responsibilities import NO_DRAWS, Draws
from .significance import adjust_benjamini_hochberg, compute_normal_scores, compute_pvalues, compute_svalues

COLUMNS = (
    *("rank_mean", "rank_mode", "v", "effect", "effect_sd", "lfsr", "svalue", "relevant"),
    *("estimate", "se", "df", "pval", "pval_adj"),
)
# γ = 1. The ranks' 0.01 leaves a study's only hit no cluster of its own, and shrinks it to a third.
_EFFECT_LOG_CONCENTRATION = 0.0, 0.0
# Under that γ the evidence stays level over many more atoms, which change no effect.
_EFFECT_SEARCH_PENALTY = 5.0
_MIN_Z, _MAX_Z = 1e-12, 1e12  # smaller scores are rounding errors of 0, and larger ones are equivalent

type GeneIndices = np.ndarray | slice


class Posterior(NamedTuple):
    fitted_rank_probs: np.ndarray  # ranks x the genes in `fitted_indices`
    fitted_indices: GeneIndices
    columns: dict[str, np.ndarray]
    draws: Draws
    diagnostics: Diagnostics
    dimension: int = 1
    effect_threshold: float = np.nan

    @property
    def n_clusters_probs(self) -> np.ndarray:
        return self.draws.n_clusters_probs

    def compute_rank_probs(self, gene_count: int) -> np.ndarray:
        """Genes x ranks."""
        probs = np.zeros((len(self.fitted_rank_probs), gene_count))
        probs[0] = 1
        probs[:, self.fitted_indices] = self.fitted_rank_probs
        return probs.T


def fit_mixture(
    estimates: EffectEstimates, options: MixtureOptions, rng: Generator, thread_pool: OrderedThreadPool
) -> Posterior:
    """Fit the model that `options` names to one contrast. Genes that it cannot use get rank 1."""
    pval = compute_pvalues(estimates, thread_pool, options.min_effect)
    tested = _convert_to_indices(mask_tested(estimates.estimate, estimates.se))
    if options.model == "full":
        posterior = _fit_full_model(estimates, tested, options, rng, thread_pool)
    else:
        is_t_normal = estimates.dimension == 1 and (
            not options.moderate_variance or np.isinf(estimates.df).all()
        )
        z = estimates.t if is_t_normal else compute_normal_scores(estimates, pval)
        posterior = _fit_z_model(z, options, rng, thread_pool)

    columns = posterior.columns
    columns |= {"estimate": estimates.estimate, "se": estimates.se, "df": estimates.df}
    columns |= {"pval": pval, "pval_adj": pval.copy()}
    columns["pval_adj"][tested] = adjust_benjamini_hochberg(pval[tested])
    if "lfsr" in columns:
        columns["svalue"] = compute_svalues(columns["lfsr"])
    columns["relevant"], threshold = mask_relevant(columns, options, is_joint=estimates.dimension > 1)
    columns |= {name: np.full(len(pval), np.nan) for name in COLUMNS if name not in columns}
    return posterior._replace(dimension=estimates.dimension, effect_threshold=threshold)


def _fit_full_model(
    estimates: EffectEstimates,
    tested: GeneIndices,
    options: MixtureOptions,
    rng: Generator,
    thread_pool: OrderedThreadPool,
) -> Posterior:
    genes, gene_count = FullModel.from_estimates(estimates, tested), len(estimates.se)
    fit, rank_probs, lfsr, shrinkage, variance = None, np.empty((1, 0)), *np.empty((3, 0))
    if len(genes):
        prior = options.resolve_prior(estimates.unit_variance)
        fit = fit_informative_genes(genes, prior, options, rng, thread_pool)
        effect_fit, moments = fit, fit.compute_effect_moments()
        probs = fit.interpolate(np.vstack([fit.posterior.rank_probs, moments.lfsr]), thread_pool)
        rank_probs, lfsr = probs[:-1], probs[-1]
        if options.settings.standardize_effects:
            # Real effects grow with a gene's own noise, which a prior on estimate / se allows for.
            mean, sd = (options.prior and options.prior.log_concentration) or _EFFECT_LOG_CONCENTRATION
            effect_fit = fit_informative_genes(
                genes.standardize(),
                prior.rescale(genes.typical_se)._replace(
                    log_concentration_mean=mean, log_concentration_sd=sd
                ),
                replace(options, inference="map", n_draws=None),
                rng,
                thread_pool,
                _EFFECT_SEARCH_PENALTY,
            )
            moments = effect_fit.compute_effect_moments()
        shrinkage, variance = effect_fit.interpolate(np.array(moments[:2]), thread_pool)

    posterior = _summarize_ranks(fit, rank_probs, tested, gene_count)
    columns = posterior.columns
    untested_effects = 0 * (np.abs(estimates.estimate) + estimates.se)  # 0 if constant, NaN if inestimable
    columns["effect"], columns["effect_sd"] = untested_effects, untested_effects.copy()
    columns["effect"][tested] = estimates.estimate[tested] * np.minimum(shrinkage, 1)
    columns["effect_sd"][tested] = genes.se * np.sqrt(variance)
    if estimates.dimension == 1:
        columns["lfsr"] = _scatter_values(np.minimum(lfsr, 0.5), tested, gene_count, 1.0)
    return posterior


def _fit_z_model(
    z: np.ndarray, options: MixtureOptions, rng: Generator, thread_pool: OrderedThreadPool
) -> Posterior:
    magnitude = np.minimum(np.abs(z), _MAX_Z)
    indices = _convert_to_indices(magnitude > _MIN_Z)
    fit, rank_probs = None, np.empty((1, 0))
    if len(genes := ZModel(magnitude[indices])):
        fit = fit_informative_genes(genes, options.resolve_prior(1.0), options, rng, thread_pool)
        rank_probs = fit.interpolate(fit.posterior.rank_probs, thread_pool)
    posterior = _summarize_ranks(fit, rank_probs, indices, len(z))
    posterior.columns["effect"] = z
    return posterior


def _summarize_ranks(
    fit: MixtureFit | None, rank_probs: np.ndarray, indices: GeneIndices, gene_count: int
) -> Posterior:
    """This normalises the interpolated `rank_probs` in place. `fit` is None if `indices` is empty."""
    rank_probs *= 1 / rank_probs.sum(axis=0)
    v, mean_excess = np.zeros((2, rank_probs.shape[1]))
    for probs in rank_probs[:0:-1]:
        v += probs
        mean_excess += v
    # `argmax` along the first axis takes four times as long.
    ranks = np.arange(1, len(rank_probs) + 1, dtype=np.int16)[:, None]
    rank_mode = (ranks * (rank_probs == rank_probs.max(axis=0))).max(axis=0).astype(np.int64)
    columns = {
        "rank_mean": _scatter_values(1 + mean_excess, indices, gene_count, 1.0),
        "rank_mode": _scatter_values(rank_mode, indices, gene_count, 1),
        "v": _scatter_values(np.minimum(v, 1), indices, gene_count, 0.0),
    }
    draws, diagnostics = (fit.draws, fit.diagnostics) if fit else (NO_DRAWS, NOT_SAMPLED)
    return Posterior(rank_probs, indices, columns, draws, diagnostics)


def _convert_to_indices(mask: np.ndarray) -> GeneIndices:
    return slice(None) if mask.all() else np.flatnonzero(mask)


def _scatter_values(values: np.ndarray, indices: GeneIndices, length: int, default: float) -> np.ndarray:
    """`values` at `indices`, and `default` elsewhere."""
    if len(values) == length:
        return values
    expanded = np.full(length, default)
    expanded[indices] = values
    return expanded
