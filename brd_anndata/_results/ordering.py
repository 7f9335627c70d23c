"""The order of genes in tables, lists and plots, and the short list."""

from collections.abc import Mapping

import numpy as np

from .._mixture import MAX_PVAL_ADJ, RelevanceRule, argsort_non_negative

type Columns = Mapping[str, np.ndarray]

_ORDER_COLUMNS = ("rank_mean", "rank_mode", "effect", "pval_adj")
_MIN_WEIGHT = 1e-100  # keeps genes with pval_adj = 1 in the order of their effects
_MIN_LIST_LENGTH, _MAX_LIST_LENGTH = 10, 50


def argsort_genes(columns: Columns, rule: RelevanceRule) -> np.ndarray:
    """Indices of one contrast's genes, most relevant first. Inestimable genes are last."""
    if rule == "rank_mean":
        return argsort_descending(columns["rank_mean"], np.fmax(np.abs(columns["effect"]), -1))
    order = argsort_non_negative(_compute_weighted_effects(columns), descending=True)
    if rule == "effect":
        return order
    # On 16-bit integers, the stable sort is a radix sort.
    return order[np.argsort(-columns["rank_mode"][order].astype(np.int16), stable=True)]


def compute_scores(columns: Columns, rule: RelevanceRule) -> np.ndarray:
    """Signed scores whose absolute value decreases along `argsort_genes`; 0 for inestimable genes."""
    magnitudes = columns["rank_mean"] - 1 if rule == "rank_mean" else _compute_weighted_effects(columns)
    if rule == "rank_mode":
        magnitudes = columns["rank_mode"] - 1 + magnitudes / (1 + magnitudes)
    scores = np.sign(columns["effect"]) * magnitudes
    return np.where(np.isnan(scores), 0, scores)


def _compute_weighted_effects(columns: Columns) -> np.ndarray:
    return np.abs(columns["effect"]) * np.fmax(1 - columns["pval_adj"], _MIN_WEIGHT)


def mask_candidates(columns: Columns, rule: RelevanceRule) -> np.ndarray:
    """The genes that a list of any length is taken from."""
    return columns["pval_adj"] <= MAX_PVAL_ADJ if rule == "effect" else columns["relevant"]


def mask_short_lists(columns: Columns, rule: RelevanceRule) -> dict[str, np.ndarray]:
    """The stored columns `listed_up`, `listed_down` and `listed_both`."""
    indices = np.flatnonzero(mask_candidates(columns, rule))
    indices = indices[argsort_genes({name: columns[name][indices] for name in _ORDER_COLUMNS}, rule)]
    effects, masks = columns["effect"][indices], {}
    for direction, candidates in (
        ("up", indices[effects > 0]),
        ("down", indices[effects < 0]),
        ("both", indices),
    ):
        masks[f"listed_{direction}"] = mask = np.zeros(len(columns["effect"]), bool)
        mask[_truncate_list(candidates, columns, rule)] = True
    return masks


def _truncate_list(candidates: np.ndarray, columns: Columns, rule: RelevanceRule) -> np.ndarray:
    if rule == "effect":
        relevant_count = int(np.count_nonzero(columns["relevant"][candidates]))
        return candidates[: min(max(relevant_count, _MIN_LIST_LENGTH), _MAX_LIST_LENGTH)]
    ranks = columns["rank_mode"][candidates]
    is_listed = ranks == ranks.max(initial=1)
    if rule == "rank_mode":  # a top rank of one or two genes is not reproducible between subsamples
        is_listed[:_MIN_LIST_LENGTH] = True
    return candidates[is_listed]


def invert_permutation(permutation: np.ndarray) -> np.ndarray:
    """Convert an order of the genes to each gene's position in it, or back."""
    inverse = np.empty(len(permutation), np.int32)
    inverse[permutation] = np.arange(len(permutation), dtype=np.int32)
    return inverse


def argsort_descending(primary: np.ndarray, secondary: np.ndarray) -> np.ndarray:
    """A descending `np.lexsort`. It is faster, because the stable sort covers only the ties."""
    order = np.argsort(-primary)
    equals_next = np.diff(primary[order]) == 0
    if len(tie_indices := np.flatnonzero(np.append(equals_next, False) | np.append(False, equals_next))):
        tied = np.sort(order[tie_indices])
        order[tie_indices] = tied[np.lexsort((-secondary[tied], -primary[tied]))]
    return order
