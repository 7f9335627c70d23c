"""p-values, false discovery rates and s-values."""

from functools import lru_cache

import numpy as np
from scipy.special import fdtrc, ndtri, stdtr

from .._estimates import EffectEstimates
from .._runtime.thread_pool import OrderedThreadPool
from .binning import interpolate_logs_on_integers, make_chunk_slices
from .sorting import argsort_non_negative

_MAX_DF = 1e12  # represents infinity
_MIN_PVALUE = 1e-300
_T_STEP, _MAX_INTERPOLATED_T, _MIN_INTERPOLATED_COUNT = 1 / 80, 10.0, 2000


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
    max_df = np.fmax.reduce(df)
    is_interpolated = (magnitude < _MAX_INTERPOLATED_T) & (df == max_df)
    if np.count_nonzero(is_interpolated) < _MIN_INTERPOLATED_COUNT:
        pval = 2 * stdtr(df, -magnitude)
    else:
        positions = np.fmin(magnitude, _MAX_INTERPOLATED_T) / _T_STEP + 1
        pval = np.minimum(interpolate_logs_on_integers(_tabulate_log_pvalues(max_df), positions), 1)
        others = np.flatnonzero(~is_interpolated)
        pval[others] = 2 * stdtr(df[others], -magnitude[others])
    pval[magnitude == 0] = 1  # also where df is NaN
    return pval


@lru_cache(maxsize=64)
def _tabulate_log_pvalues(df: float) -> np.ndarray:
    return np.log(2 * stdtr(df, -_T_STEP * np.arange(-1, _MAX_INTERPOLATED_T / _T_STEP + 3)))


def compute_normal_scores(estimates: EffectEstimates, pval: np.ndarray) -> np.ndarray:
    """The normal deviates that have the two-sided p-values `pval`, with the estimates' signs."""
    t, df, dimension = estimates.t, np.minimum(estimates.df, _MAX_DF), estimates.dimension
    # Where the p-value underflows, this is right to the first order.
    asymptote = np.sqrt(df * np.log1p(dimension * t * t / df))
    return np.sign(t) * np.where(pval < _MIN_PVALUE, asymptote, -ndtri(pval / 2))


def adjust_benjamini_hochberg(pval: np.ndarray) -> np.ndarray:
    """Adjusted p-values. Unlike in SciPy, NaN passes through and does not count as a test."""
    order = argsort_non_negative(pval)
    ascending, test_count = pval[order], len(pval) - np.count_nonzero(np.isnan(pval))
    ascending[:test_count] *= test_count / np.arange(1.0, test_count + 1)
    return _unsort_suffix_minima(ascending, order)


def compute_svalues(lfsr: np.ndarray) -> np.ndarray:
    """The mean of all the values up to each one. Tied genes get the same s-value."""
    order = argsort_non_negative(lfsr)
    ascending = lfsr[order]
    means = ascending.cumsum() / np.arange(1.0, len(lfsr) + 1)
    means[:-1][ascending[:-1] == ascending[1:]] = np.inf
    return _unsort_suffix_minima(means, order)


def _unsort_suffix_minima(values: np.ndarray, order: np.ndarray) -> np.ndarray:
    out = np.empty(len(values))
    out[order[::-1]] = np.fmin.accumulate(values[::-1])
    return out
