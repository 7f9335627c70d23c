"""Standard errors from variances that are shrunk across genes, as in limma-trend (Smyth 2004)."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import digamma, fdtri, zeta

from .._estimates import MAX_T, EffectEstimates
from .base import LinearFit

MIN_ROBUST_DF = 30  # above this, the unequal-variance se is used if it is larger
_MIN_TYPICAL_GENES = 20
_TAIL_QUANTILES, _MIN_TAIL_GENES = (0.9, 0.999), 6  # so that no single gene sets the prior


def compute_standard_errors(fit: LinearFit, tested_variance: float, *, moderate: bool) -> EffectEstimates:
    estimate, variance, df = fit.estimate, fit.variance, fit.df
    if moderate:
        variance, prior_df = moderate_variances(variance, df, fit.mean)
        variance = np.maximum(variance, fit.variance * fit.robust_variance_ratio * (df > MIN_ROBUST_DF))
        df = df + prior_df
    se = np.maximum(np.sqrt(variance * fit.unscaled_variance), np.abs(estimate) / MAX_T)
    se[(estimate == 0) & (fit.variance == 0)] = 0
    variances = fit.variance[fit.variance > 0]
    if not len(variances):
        variances = np.append(estimate[np.abs(estimate) > 0] ** 2 * tested_variance, 1)
    return EffectEstimates(
        estimate, se, df, float(np.median(variances)) / tested_variance, len(fit.coefficients)
    )


def moderate_variances(
    variances: np.ndarray,
    df: np.ndarray,
    levels: np.ndarray,
    *,
    is_informative: np.ndarray | None = None,
    is_typical: np.ndarray | None = None,
    max_prior_df: float = np.inf,
) -> tuple[np.ndarray, float]:
    """Posterior variances and the prior's df, under a scaled inverse χ² prior that is fitted by moments.

    The informative genes, by default all that vary, give its trend in `levels`, and the typical ones its df.
    With `is_typical`, the df must also allow for the largest variances, which moments of logs hardly see.
    """
    is_informative = variances > 0 if is_informative is None else is_informative
    if np.count_nonzero(is_informative) < 3:
        return variances, 0.0
    # The special functions are slow, and most genes share their df.
    distinct, inverse = np.unique(df[is_informative].round(2), return_inverse=True)
    half_df = np.maximum(distinct, 0.01) / 2
    logs = np.log(variances[is_informative]) - (digamma(half_df) - np.log(half_df))[inverse]
    trend, rank = _fit_trend(levels[is_informative], logs, levels)
    squares = (logs - trend[is_informative]) ** 2 * (len(logs) / (len(logs) - rank))
    excess = squares - zeta(2, half_df)[inverse]
    max_prior_df = min(max_prior_df, df[is_informative].sum() - df[is_informative].max())
    if is_typical is not None:
        mask = is_typical[is_informative]
        mask |= np.count_nonzero(mask) < _MIN_TYPICAL_GENES
        log_ratios = (logs - trend[is_informative])[mask]
        excess = excess[mask]
        max_prior_df = _estimate_tail_df(log_ratios, np.median(df[is_informative][mask]), max_prior_df)
    if (excess_variance := excess.mean()) <= zeta(2, max_prior_df / 2):
        half_prior_df = max_prior_df / 2
    else:
        half_prior_df = brentq(lambda x: zeta(2, x) - excess_variance, 1e-6, max_prior_df / 2)
    prior_variances = np.exp(trend + digamma(half_prior_df) - np.log(half_prior_df))
    with np.errstate(invalid="ignore", divide="ignore"):
        variances = (df * variances + 2 * half_prior_df * prior_variances) / (df + 2 * half_prior_df)
    return variances, 2 * half_prior_df


def _estimate_tail_df(log_ratios: np.ndarray, df: float, max_prior_df: float) -> float:
    """The prior df at which an F distribution has the distance of a high quantile from the median."""
    quantiles = np.array([0.5, np.clip(1 - _MIN_TAIL_GENES / len(log_ratios), *_TAIL_QUANTILES)])
    candidates = np.geomspace(max_prior_df, min(1, max_prior_df), 64)
    distances = np.diff(np.log(fdtri(df, candidates[:, None], quantiles)))[:, 0]
    return float(np.exp(np.interp(np.ptp(np.quantile(log_ratios, quantiles)), distances, np.log(candidates))))


def _fit_trend(x: np.ndarray, y: np.ndarray, new_x: np.ndarray) -> tuple[np.ndarray, int]:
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
