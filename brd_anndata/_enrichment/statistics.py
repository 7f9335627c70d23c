"""The statistics in DAVID's chart."""

import numpy as np
from scipy.special import gammaln

from .._mixture import adjust_benjamini_hochberg


def compute_ease_scores(
    count: np.ndarray, list_total: int, pop_hits: np.ndarray, pop_total: int
) -> np.ndarray:
    """Return Fisher's one-sided p-value after one hit is removed from the list.

    This is `hypergeom.sf(count - 2, pop_total, pop_hits, list_total - 1)`, summed for all terms at once.
    """
    draw_count = list_total - 1
    pvalues = np.ones(len(count))
    is_nontrivial = count - 1 > np.maximum(0, draw_count + pop_hits - pop_total)
    if not is_nontrivial.any():
        return pvalues
    lower_bounds, hits = count[is_nontrivial] - 1, pop_hits[is_nontrivial]
    lengths = np.minimum(hits, draw_count) - lower_bounds + 1
    starts = np.cumsum(lengths) - lengths
    support = np.arange(lengths.sum()) + np.repeat(lower_bounds - starts, lengths)
    hits = np.repeat(hits, lengths)
    log_factorial = gammaln(np.arange(pop_total + 1) + 1)

    def log_choose(n: np.ndarray | int, k: np.ndarray | int) -> np.ndarray:
        return log_factorial[n] - log_factorial[k] - log_factorial[n - k]

    log_mass = log_choose(hits, support) + log_choose(pop_total - hits, draw_count - support)
    pvalues[is_nontrivial] = np.add.reduceat(np.exp(log_mass - log_choose(pop_total, draw_count)), starts)
    return np.minimum(pvalues, 1)


def adjust_pvalues(pvalues: np.ndarray) -> dict[str, np.ndarray]:
    """Adjust for `len(pvalues)` tests. DAVID's "Bonferroni" is Šidák's formula."""
    test_count, benjamini = len(pvalues), adjust_benjamini_hochberg(pvalues)
    null_fraction = estimate_true_null_count(pvalues) / max(test_count, 1)
    with np.errstate(divide="ignore"):
        sidak = -np.expm1(test_count * np.log1p(-pvalues))
    return {"Bonferroni": sidak, "Benjamini": benjamini, "FDR": null_fraction * benjamini}


def estimate_true_null_count(pvalues: np.ndarray) -> int:
    """Estimate the number of true null hypotheses by the lowest slope (Benjamini and Hochberg 2000)."""
    test_count = len(pvalues)
    slopes = (1 - np.sort(pvalues)) / np.arange(test_count, 0, -1)
    decrease_indices = np.flatnonzero(np.diff(slopes) < 0)
    slope = slopes[decrease_indices[0] + 1] if len(decrease_indices) else 0
    return test_count if slope * test_count <= 1 else int(np.ceil(1 / slope))


def compute_chart_columns(
    count: np.ndarray, list_total: int, pop_hits: np.ndarray, pop_total: int, list_size: int
) -> dict[str, np.ndarray]:
    """Return the numeric columns for one category, given every term that contains a listed gene."""
    pvalues = compute_ease_scores(count, list_total, pop_hits, pop_total)
    return {
        "Count": count,
        "%": 100 * count / list_size,
        "PValue": pvalues,
        "List Total": np.full(len(count), list_total),
        "Pop Hits": pop_hits,
        "Pop Total": np.full(len(count), pop_total),
        "Fold Enrichment": (count / list_total) / (pop_hits / pop_total),
        **adjust_pvalues(pvalues),
    }


def compute_enrichment_score(pvalues: np.ndarray) -> float:
    """Return a cluster's score: the mean of −log10 EASE over its terms."""
    return float(np.mean(-np.log10(np.maximum(pvalues, np.finfo(float).tiny)))) + 0.0
