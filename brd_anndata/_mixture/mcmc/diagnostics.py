"""Rank-normalised split R-hat and bulk ESS (Vehtari et al. 2021), for several quantities at once."""

from functools import lru_cache

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft
from scipy.special import ndtri


def compute_diagnostics(traces: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """R-hat, bulk ESS and the Monte Carlo error of the mean, from quantities x chains x draws."""
    half = traces.shape[2] // 2
    split = np.concatenate([traces[..., :half], traces[..., -half:]], axis=1)
    flat = split.reshape(len(split), -1)
    folded = np.abs(flat - np.median(flat, axis=1, keepdims=True))
    scores = _compute_normal_scores(np.concatenate([flat, folded])).reshape(-1, *split.shape[1:])
    with np.errstate(invalid="ignore", divide="ignore"):
        within, overall = _compute_variances(scores)
        rhat = np.sqrt(np.where(overall > 0, overall / within, 1.0)).reshape(2, -1).max(axis=0)
        bulk_ess, mean_ess = _compute_ess(np.concatenate([scores[: len(split)], split])).reshape(2, -1)
    return rhat, bulk_ess, flat.std(axis=1) / np.sqrt(mean_ess)


@lru_cache(maxsize=8)
def _tabulate_normal_scores(count: int) -> np.ndarray:
    return ndtri((np.arange(2 * count + 1) / 2 + 1 / 8) / (count + 1 / 4))


def _compute_normal_scores(rows: np.ndarray) -> np.ndarray:
    scores, by_half_rank = np.empty(rows.shape), _tabulate_normal_scores(rows.shape[1])
    for row, out in zip(rows, scores, strict=True):
        _, inverse, ties = np.unique(row, return_inverse=True, return_counts=True)
        out[:] = by_half_rank[2 * ties.cumsum() - ties][inverse] if len(ties) > 1 else 0
    return scores


def _compute_variances(chains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The variance within chains, and the estimate of the posterior's that counts their disagreement."""
    within = chains.var(axis=2, ddof=1).mean(axis=1)
    return within, within * (1 - 1 / chains.shape[2]) + chains.mean(axis=2).var(axis=1, ddof=1)


def _compute_ess(chains: np.ndarray) -> np.ndarray:
    length, total = chains.shape[2], chains[0].size
    within, overall = _compute_variances(chains)
    padded = next_fast_len(2 * length, real=True)
    spectrum = rfft(chains - chains.mean(axis=2, keepdims=True), padded)
    covariance = irfft((spectrum.real**2 + spectrum.imag**2).mean(axis=1), padded)[:, :length] / length
    correlation = 1 - (within[:, None] - covariance) / overall[:, None]
    correlation[:, 0] = 1
    # Geyer's rule: sums of neighbouring lags are positive and never grow.
    pairs = correlation[:, : length - 1 : 2] + correlation[:, 1::2]
    autocorrelation_time = 2 * np.minimum.accumulate(np.maximum(pairs, 0), axis=1).sum(axis=1) - 1
    return np.where(overall > 0, total / np.maximum(autocorrelation_time, 1 / np.log10(total)), total)
