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
_MIN_Z, _MAX_Z = 1e-12, 1e12  # smaller scores are rounding errors of 0, and larger ones are equivalent


class Posterior(NamedTuple):
    rank_probs: np.ndarray  # ranks x genes
    columns: dict[str, np.ndarray]
    draws: Draws
    diagnostics: Diagnostics
    dimension: int = 1
    effect_threshold: float = np.nan

    @property
    def n_clusters_probs(self) -> np.ndarray:
        return self.draws.n_clusters_probs


def fit_mixture(
    estimates: EffectEstimates, options: MixtureOptions, rng: Generator, thread_pool: OrderedThreadPool
) -> Posterior:
    """Fit the model that `options` names to one contrast. Genes that it cannot use get rank 1."""
    pval = compute_pvalues(estimates, thread_pool, options.min_effect)
    if options.model == "full":
        posterior = _fit_full_model(estimates, options, rng, thread_pool)
    else:
        is_t_normal = estimates.dimension == 1 and (
            not options.moderate_variance or np.isinf(estimates.df).all()
        )
        z = estimates.t if is_t_normal else compute_normal_scores(estimates, pval)
        posterior = _fit_z_model(z, options, rng, thread_pool)

    columns = posterior.columns
    columns |= {"estimate": estimates.estimate, "se": estimates.se, "df": estimates.df}
    is_tested = mask_tested(estimates.estimate, estimates.se)
    columns |= {"pval": pval, "pval_adj": pval.copy()}
    columns["pval_adj"][is_tested] = adjust_benjamini_hochberg(pval[is_tested])
    if "lfsr" in columns:
        columns["svalue"] = compute_svalues(columns["lfsr"])
    columns["relevant"], threshold = mask_relevant(columns, options, is_joint=estimates.dimension > 1)
    columns |= {name: np.full(len(pval), np.nan) for name in COLUMNS if name not in columns}
    return posterior._replace(dimension=estimates.dimension, effect_threshold=threshold)


def _fit_full_model(
    estimates: EffectEstimates, options: MixtureOptions, rng: Generator, thread_pool: OrderedThreadPool
) -> Posterior:
    genes = FullModel(estimates.estimate, estimates.se, estimates.df, estimates.dimension)
    is_inestimable = np.isnan(genes.estimate) | np.isnan(genes.se)
    mask = mask_tested(genes.estimate, genes.se)
    fit, lfsr, shrinkage, variance = None, *np.empty((3, 0))
    if mask.any():
        genes, prior = genes if mask.all() else genes[mask], options.resolve_prior(estimates.unit_variance)
        fit = fit_informative_genes(genes, prior, options, rng, thread_pool)
        effect_fit, moments = fit, fit.compute_effect_moments()
        (lfsr,) = fit.interpolate([moments.lfsr], thread_pool)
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
            )
            moments = effect_fit.compute_effect_moments()
        shrinkage, variance = effect_fit.interpolate([moments.shrinkage, moments.variance], thread_pool)

    posterior = _summarize_ranks(fit, mask, thread_pool)
    columns = posterior.columns
    columns["effect"] = estimates.estimate * _scatter_by_mask(np.minimum(shrinkage, 1), mask, 0.0)
    columns["effect_sd"] = estimates.se * _scatter_by_mask(np.sqrt(variance), mask, 0.0)
    columns["effect"][is_inestimable] = columns["effect_sd"][is_inestimable] = np.nan
    if estimates.dimension == 1:
        columns["lfsr"] = _scatter_by_mask(np.minimum(lfsr, 0.5), mask, 1.0)
    return posterior


def _fit_z_model(
    z: np.ndarray, options: MixtureOptions, rng: Generator, thread_pool: OrderedThreadPool
) -> Posterior:
    magnitude = np.minimum(np.abs(z), _MAX_Z)
    mask, fit = magnitude > _MIN_Z, None
    if mask.any():
        fit = fit_informative_genes(
            ZModel(magnitude[mask]), options.resolve_prior(1.0), options, rng, thread_pool
        )
    posterior = _summarize_ranks(fit, mask, thread_pool)
    posterior.columns["effect"] = z
    return posterior


def _summarize_ranks(fit: MixtureFit | None, mask: np.ndarray, thread_pool: OrderedThreadPool) -> Posterior:
    """`fit` covers the genes in `mask`, and is None if there are none."""
    fitted = fit.interpolate(fit.probs.ranks, thread_pool, normalize=True) if fit else np.empty((1, 0))
    columns = {
        "rank_mean": _scatter_by_mask(
            1 + np.einsum("r,rg->g", np.arange(float(len(fitted))), fitted), mask, 1.0
        ),
        "rank_mode": _scatter_by_mask(1 + fitted.argmax(axis=0), mask, 1),
        "v": _scatter_by_mask(np.minimum(fitted[1:].sum(axis=0), 1), mask, 0.0),
    }
    rank_probs = fitted
    if not mask.all():
        rank_probs = np.stack(
            [_scatter_by_mask(row, mask, float(rank == 0)) for rank, row in enumerate(fitted)]
        )
    return Posterior(rank_probs, columns, *((fit.draws, fit.diagnostics) if fit else (NO_DRAWS, NOT_SAMPLED)))


def _scatter_by_mask(values: np.ndarray, mask: np.ndarray, default: float) -> np.ndarray:
    """`values` at the true entries of `mask`, and `default` elsewhere."""
    if len(values) == len(mask):
        return values
    expanded = np.full(len(mask), default)
    expanded[mask] = values
    return expanded
