"""Standard errors from variances that are shrunk across genes, as in limma-trend (Smyth 2004)."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import digamma, zeta

from .._estimates import MAX_T, EffectEstimates
from .base import LinearFit

MIN_ROBUST_DF = 30  # above this, the unequal-variance se is used if it is larger


def compute_standard_errors(
    fit: LinearFit, tested_variance: float, min_se_squared: np.ndarray | float = 0, *, moderate: bool
) -> EffectEstimates:
    """`min_se_squared` applies after moderation, since a floor would hide how much the variances differ."""
    estimate, variance, df = fit.estimate, fit.variance, fit.df
    if moderate:
        variance, df = _moderate_variances(fit)
        variance = np.maximum(variance, fit.variance * fit.robust_variance_ratio * (fit.df > MIN_ROBUST_DF))
    se = np.maximum(
        np.sqrt(np.maximum(variance * fit.unscaled_variance, min_se_squared)), np.abs(estimate) / MAX_T
    )
    se[(estimate == 0) & (fit.variance == 0)] = 0
    variances = fit.variance[fit.variance > 0]
    if not len(variances):
        variances = np.append(estimate[np.abs(estimate) > 0] ** 2 * tested_variance, 1)
    return EffectEstimates(
        estimate, se, df, float(np.median(variances)) / tested_variance, len(fit.coefficients)
    )


def _moderate_variances(fit: LinearFit) -> tuple[np.ndarray, np.ndarray]:
    """Posterior variances and their df, under a scaled inverse χ² prior that is fitted by moments."""
    is_varying = fit.variance > 0
    gene_count = np.count_nonzero(is_varying)
    if gene_count < 3:
        return fit.variance, fit.df
    dfs = fit.df[is_varying]
    half_df = (dfs[:1] if dfs.min() == dfs.max() else dfs) / 2
    logs = np.log(fit.variance[is_varying]) - (digamma(half_df) - np.log(half_df))
    trend, rank = fit_trend(fit.mean[is_varying], logs, fit.mean)
    excess_variance = ((logs - trend[is_varying]) ** 2).sum() / (gene_count - rank) - zeta(2, half_df).mean()
    if excess_variance < 1e-9:
        return np.exp(trend) + 0 * fit.variance, np.full(len(trend), dfs.sum())
    half_prior_df = brentq(lambda x: zeta(2, x) - excess_variance, 1e-6, 1e10)
    prior_variance = np.exp(trend + digamma(half_prior_df) - np.log(half_prior_df))
    total_df = fit.df + 2 * half_prior_df
    with np.errstate(invalid="ignore", divide="ignore"):
        variance = (fit.df * fit.variance + 2 * half_prior_df * prior_variance) / total_df
    return variance, np.minimum(total_df, dfs.sum())


def fit_trend(x: np.ndarray, y: np.ndarray, new_x: np.ndarray) -> tuple[np.ndarray, int]:
    """A natural cubic spline with knots at quantiles of x, constant beyond them, at `new_x`; and its df."""
    knot_count = 2 + (len(x) >= 6) + (len(x) >= 30)
    knots = np.unique(np.sort(x)[np.linspace(0, len(x) - 1, knot_count).round().astype(int)])
    if len(knots) < 2:
        return np.full(len(new_x), y.mean()), 1
    basis = _build_spline_basis(x, knots)
    # einsum avoids BLAS, whose threads would compete with those of the contrasts.
    gram, moments = np.einsum("ig,jg->ij", basis, basis), np.einsum("ig,g->i", basis, y)
    coefficients, _, rank, _ = np.linalg.lstsq(gram, moments)
    new_basis = basis if np.array_equal(new_x, x) else _build_spline_basis(new_x, knots)
    return np.einsum("i,ig->g", coefficients, new_basis), int(rank)


def _build_spline_basis(x: np.ndarray, knots: np.ndarray) -> np.ndarray:
    x, knots = (
        (values - knots[0]) / (knots[-1] - knots[0]) for values in (x.clip(knots[0], knots[-1]), knots)
    )
    truncated = np.maximum(x - knots[:-1, None], 0)
    cubes = truncated * truncated * truncated / (1 - knots[:-1, None])
    return np.vstack([np.ones(len(x)), x, cubes[:-1] - cubes[-1]])
