"""p-values, false discovery rates and s-values."""

from typing import cast

import numpy as np
from scipy.special import fdtrc, ndtri, stdtr

from .._estimates import EffectEstimates
from .._runtime.thread_pool import OrderedThreadPool
from .binning import InterpolationGrid, make_chunk_slices
from .models import Coordinates, FullModel, GridSteps, compute_asinh

_MAX_DF = 1e12  # represents infinity
_MIN_PVALUE = 1e-300
_PVALUE_STEPS, _MAX_INTERPOLATED_T, _MIN_INTERPOLATED_COUNT = GridSteps(0.005), 10.0, 2000


def compute_pvalues(
    estimates: EffectEstimates, thread_pool: OrderedThreadPool, min_effect: float | None = None
) -> np.ndarray:
    """Of the t test of |effect| > `min_effect` (McCarthy and Smyth 2009), or of a joint contrast's F test."""
    magnitude, df, dimension = np.abs(estimates.t), estimates.df, estimates.dimension

    def compute_chunk(chunk: slice) -> np.ndarray:
        if min_effect:
            se, t = estimates.se[chunk], magnitude[chunk]
            bound = min_effect / np.where(se == 0, 1.0, se)
            tails = stdtr(df[chunk], bound - t) + stdtr(df[chunk], -bound - t)
            return np.where(t == 0, 1.0, np.minimum(tails, 1))
        if dimension == 1:
            return _compute_t_pvalues(magnitude[chunk], df[chunk])
        return fdtrc(dimension, np.minimum(df[chunk], _MAX_DF), magnitude[chunk] ** 2)

    return np.concatenate(list(thread_pool.map(compute_chunk, make_chunk_slices(len(df)))))


def _compute_t_pvalues(magnitude: np.ndarray, df: np.ndarray) -> np.ndarray:
    """For genes with the largest df, which usually all have, this interpolates SciPy's to a relative 2e-8."""
    pval = np.ones(len(df))
    is_interpolated = (magnitude > 0) & (magnitude < _MAX_INTERPOLATED_T) & (df == np.fmax.reduce(df))
    if np.count_nonzero(is_interpolated) < _MIN_INTERPOLATED_COUNT:
        is_interpolated[:] = False
    else:
        t, shared_df = magnitude[is_interpolated], df[[is_interpolated.argmax()]]
        genes = FullModel(t, np.broadcast_to(1.0, t.shape), np.broadcast_to(shared_df, t.shape), 1)
        grid = InterpolationGrid(
            genes, Coordinates(_PVALUE_STEPS, _PVALUE_STEPS, compute_asinh(t), bin_dfs=shared_df)
        )
        nodes = cast(FullModel, grid.nodes)
        log_pval = grid.interpolate(np.log(2 * stdtr(shared_df, -nodes.estimate))[None], slice(0, len(t)))[0]
        pval[is_interpolated] = np.exp(np.minimum(log_pval, 0))
    others = np.flatnonzero(~is_interpolated & (magnitude != 0))
    pval[others] = 2 * stdtr(df[others], -magnitude[others])
    return pval


def compute_normal_scores(estimates: EffectEstimates, pval: np.ndarray) -> np.ndarray:
    """The normal deviates that have the two-sided p-values `pval`, with the estimates' signs."""
    t, df, dimension = estimates.t, np.minimum(estimates.df, _MAX_DF), estimates.dimension
    # Where the p-value underflows, this is right to the first order.
    asymptote = np.sqrt(df * np.log1p(dimension * t * t / df))
    return np.sign(t) * np.where(pval < _MIN_PVALUE, asymptote, -ndtri(pval / 2))


def adjust_benjamini_hochberg(pval: np.ndarray) -> np.ndarray:
    """Adjusted p-values. Unlike in SciPy, NaN passes through and does not count as a test."""
    order = np.argsort(pval)
    ascending, test_count = pval[order], len(pval) - np.count_nonzero(np.isnan(pval))
    tests = ascending[:test_count]
    tests *= test_count
    tests /= np.arange(1.0, test_count + 1)
    np.minimum.accumulate(tests[::-1], out=tests[::-1])
    adjusted = np.empty(len(pval))
    adjusted[order] = ascending
    return adjusted


def compute_svalues(lfsr: np.ndarray) -> np.ndarray:
    """The mean of all the values up to each one. Tied genes get the same s-value."""
    values, inverse, ties = np.unique(lfsr, return_inverse=True, return_counts=True)
    return ((values * ties).cumsum() / ties.cumsum())[inverse]
