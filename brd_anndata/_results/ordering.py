"""The order of genes in tables, lists and plots."""

from collections.abc import Mapping

import numpy as np

ORDER_COLUMNS = ("rank_mean", "rank_mode", "effect", "pval_adj")
_MIN_WEIGHT = 1e-100  # keeps genes with pval_adj = 1 in the order of their effects


def argsort_genes(columns: Mapping[str, np.ndarray], preset: str) -> np.ndarray:
    """Indices of one contrast's genes, most relevant first. Inestimable genes are last."""
    if preset == "paper":
        return argsort_descending(columns["rank_mean"], np.fmax(np.abs(columns["effect"]), -1))
    order = argsort_magnitudes(_compute_weighted_effects(columns))
    # On 16-bit integers, the stable sort is a radix sort.
    return order[np.argsort(-columns["rank_mode"][order].astype(np.int16), stable=True)]


def compute_scores(columns: Mapping[str, np.ndarray], preset: str) -> np.ndarray:
    """Signed scores whose absolute value decreases along `argsort_genes`; 0 for inestimable genes."""
    if preset == "paper":
        magnitudes = columns["rank_mean"] - 1
    else:
        weighted_effects = _compute_weighted_effects(columns)
        magnitudes = columns["rank_mode"] - 1 + weighted_effects / (1 + weighted_effects)
    scores = np.sign(columns["effect"]) * magnitudes
    return np.where(np.isnan(scores), 0, scores)


def _compute_weighted_effects(columns: Mapping[str, np.ndarray]) -> np.ndarray:
    return np.abs(columns["effect"]) * np.fmax(1 - columns["pval_adj"], _MIN_WEIGHT)


def argsort_magnitudes(magnitudes: np.ndarray) -> np.ndarray:
    """A stable descending argsort of non-negative values, with NaN last.

    Non-negative floats order as their bit patterns do. So the indices replace the lowest bits, and a plain
    sort, which is several times faster, gives nearly the order. Timsort then corrects it in linear time.
    """
    keys, index_mask = np.fmax(magnitudes, -1, dtype=float), (1 << len(magnitudes).bit_length()) - 1
    order = np.sort(~keys.view(np.int64) & ~index_mask | np.arange(len(keys))) & index_mask
    return order[np.argsort(-keys[order], stable=True)]


def argsort_descending(primary: np.ndarray, secondary: np.ndarray) -> np.ndarray:
    """A descending `np.lexsort`. It is faster, because the stable sort covers only the ties."""
    order = np.argsort(-primary)
    equals_next = np.diff(primary[order]) == 0
    if len(tie_indices := np.flatnonzero(np.append(equals_next, False) | np.append(False, equals_next))):
        tied = np.sort(order[tie_indices])
        order[tie_indices] = tied[np.lexsort((-secondary[tied], -primary[tied]))]
    return order
