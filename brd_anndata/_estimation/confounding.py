"""The bias that latent factors give a contrast, which is estimated across the genes."""

import numpy as np
from scipy.special import fdtri

from .._estimates import EffectEstimates
from .base import LinearFit
from .factor_loadings import Loadings

_BISQUARE, _MAD_TO_SD = 4.685, 1.4826
_MAX_ITERATIONS, _TOLERANCE = 50, 1e-4


def remove_confounding(fit: LinearFit, loadings: Loadings) -> LinearFit:
    """A factor that is correlated with the contrast biases each gene in proportion to its loading."""
    factor_count = loadings.slopes.shape[1]
    is_adjusted = (
        (fit.variance > 0) & np.isfinite(fit.estimate) & (fit.df > factor_count) & (loadings.explained < 1)
    )
    is_adjusted &= np.isfinite(loadings.slopes).all(axis=1) & np.isfinite(loadings.imbalance).all(axis=1)
    if not is_adjusted.any():
        return fit
    genes = np.flatnonzero(is_adjusted)
    variance, unscaled_variance, df = fit.variance[genes], fit.unscaled_variance[genes], fit.df[genes]
    explained, imbalance = loadings.explained[genes], loadings.imbalance[genes]
    x = loadings.slopes[genes] * np.sqrt(variance * unscaled_variance * df)[:, None]
    y = fit.coefficients[:, genes] - np.vecdot(x, imbalance)
    se_squared = variance * unscaled_variance * (1 - explained) * df / (df - factor_count)
    # Adding the median keeps a gene whose variance is tiny by chance from dominating.
    scale = np.sqrt(se_squared + np.median(se_squared))
    scaled_x, scaled_y = np.ascontiguousarray(x.T / scale), y / scale
    confounding = np.array([_fit_bisquare(scaled_x, row) for row in scaled_y])
    weight = _compute_adjustment_weight(scaled_x, scaled_y, confounding, np.median(df) - factor_count)

    shifts = weight * (confounding[:, None] + imbalance)  # components x genes x factors
    adjusted = LinearFit._make(np.array(values, float) for values in fit)
    adjusted.coefficients[:, genes] -= np.vecdot(x, shifts)
    adjusted.df[genes] -= weight * factor_count
    adjusted.variance[genes] *= (1 - weight * explained) * df / adjusted.df[genes]
    adjusted.unscaled_variance[genes] *= 1 + np.vecdot(
        shifts, np.matvec(loadings.covariance[genes], shifts)
    ).mean(axis=0)
    return adjusted


def apply_genomic_control(estimates: EffectEstimates, residual_df: np.ndarray) -> EffectEstimates:
    """Inflate the standard errors for the factors that were not found, as the median |t| measures them."""
    if not (is_tested := (estimates.se > 0) & (residual_df > 0)).any():
        return estimates
    null_median = _compute_null_median(estimates.dimension, np.median(estimates.df[is_tested]))
    inflation_factor = np.median(np.abs(estimates.t[is_tested])) / null_median
    max_inflation = _compute_max_inflation(np.median(residual_df[is_tested]))
    if inflation_factor > max_inflation:  # decreasing continuously, since dense signal needs no correction
        inflation_factor = max_inflation**2 / inflation_factor
    return estimates._replace(se=estimates.se * max(inflation_factor, 1))


def _compute_null_median(dimension: int, df: float) -> float:
    """Of |t|, or of the root of F."""
    return np.sqrt(fdtri(dimension, df, 0.5))


def _compute_max_inflation(residual_df: float) -> float:
    """Few samples reveal few factors. An inflation of the median |t| beyond this is taken as real signal."""
    return 1 + 2 / np.sqrt(residual_df)


def _compute_adjustment_weight(x: np.ndarray, y: np.ndarray, confounding: np.ndarray, df: float) -> float:
    """1 if only noise is left after the regression, and 0 if as much signal is left as was fitted.

    Dense real effects resemble the loadings, since genes that vary together also respond together.
    """
    fitted, leverages = confounding @ x, (x * x).sum(axis=0)
    if not fitted.any():
        return 1.0
    fitted_size, residual_size = (
        np.quantile((values**2).mean(axis=0), 0.5, weights=leverages, method="inverted_cdf")
        for values in (fitted, y - fitted)
    )
    noise_size = (_compute_null_median(len(y), df) * _compute_max_inflation(df)) ** 2
    signal_size = residual_size - noise_size * (1 + (confounding**2).sum(axis=1).mean())
    return 1.0 if signal_size <= 0 else 1 - (signal_size / max(fitted_size, signal_size)) ** 2


def _fit_bisquare(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Tukey's bisquare regression, which gives no weight to real effects. `x` is factors x genes."""
    slopes = np.zeros(len(x))
    for _ in range(_MAX_ITERATIONS):
        residuals = y - slopes @ x
        cutoff = _BISQUARE * _MAD_TO_SD * np.median(np.abs(residuals))
        if cutoff == 0:
            break
        weighted_x = x * np.maximum(1 - (residuals / cutoff) ** 2, 0) ** 2
        step = np.linalg.lstsq(weighted_x @ x.T, weighted_x @ residuals)[0]
        slopes += step
        if np.linalg.norm(step) <= _TOLERANCE * np.linalg.norm(slopes):
            break
    return slopes
