"""DAVID's fuzzy clustering of terms that contain the same listed genes (Huang et al. 2007).

A set of terms is a bitset, so that intersections are a few machine words each.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from .._validation import Parameter, ParameterError, format_names

MAX_TERMS = 30_000
BLOCK_SIZE = 256


@dataclass(frozen=True)
class Stringency:
    """The clustering thresholds. The defaults are DAVID's medium stringency."""

    kappa: float = 0.5
    overlap: int = 3
    initial_size: int = 3
    final_size: int = 3
    linkage: float = 0.5

    def __post_init__(self) -> None:
        if not (0 < self.kappa <= 1 and 0 < self.linkage <= 1):
            raise ValueError(f"kappa={self.kappa} and linkage={self.linkage} must be > 0 and <= 1.")
        if not (self.overlap >= 1 and self.initial_size >= 2 and self.final_size >= 1):
            raise ValueError(
                f"overlap={self.overlap} and final_size={self.final_size} must be >= 1, "
                f"and initial_size={self.initial_size} must be >= 2."
            )


def parse_stringency(overrides: Mapping[str, Any] | None) -> Stringency:
    if not isinstance(overrides, Mapping | None):
        raise ValueError(f"stringency={overrides!r} must be a dict, such as {{'kappa': 0.35}}.")
    names = vars(Stringency())
    if unknown_names := [name for name in overrides or () if name not in names]:
        raise ParameterError(
            t"{Parameter('stringency')} has no threshold {format_names(unknown_names)}. "
            t"Choose from {format_names(names)}."
        )
    return Stringency(**(overrides or {}))


def cluster_terms(hits: sparse.csr_array, stringency: Stringency) -> list[np.ndarray]:
    """Return each cluster's rows of `hits`, a terms x listed genes matrix with the best terms first."""
    gene_count = int(np.count_nonzero(hits.sum(axis=0)))
    eligible = np.flatnonzero(np.diff(hits.indptr) >= stringency.overlap)
    if len(eligible) > MAX_TERMS:
        raise ParameterError(
            t"Clustering supports at most {MAX_TERMS:,} terms, and the list has {len(eligible):,}. "
            t"Use fewer gene sets or a shorter list, or pass {Parameter('clusters', False)}."
        )
    if not len(eligible):
        return []
    groups = _select_seeds(
        _find_neighbors(hits[eligible].astype(np.int32), gene_count, stringency), stringency
    )
    while len(merged := _merge_groups(groups, stringency.linkage)) < len(groups):
        groups = merged
    return [
        eligible[_unpack_indices(group)] for group in groups if _count_bits(group) >= stringency.final_size
    ]


def _find_neighbors(hits: sparse.csr_array, gene_count: int, stringency: Stringency) -> np.ndarray:
    """For each term, the bitset of terms (itself included) that meet the `overlap` and `kappa` thresholds."""
    term_count = hits.shape[0]
    sizes = np.diff(hits.indptr).astype(np.int64)
    transposed_hits = hits.T.tocsr()
    blocks = []
    for start in range(0, term_count, BLOCK_SIZE):
        overlaps = (hits[start : start + BLOCK_SIZE] @ transposed_hits).tocoo()
        has_min_overlap = overlaps.data >= stringency.overlap
        rows, columns = overlaps.row[has_min_overlap], overlaps.col[has_min_overlap]
        overlap_counts = overlaps.data[has_min_overlap].astype(np.int64)
        a, b = sizes[start + rows], sizes[columns]
        # Without a division, two terms that both contain every gene (0 / 0) are neighbors.
        numerator, denominator = 2 * (overlap_counts * gene_count - a * b), gene_count * (a + b) - 2 * a * b
        has_min_kappa = numerator >= stringency.kappa * denominator
        block = np.zeros((overlaps.shape[0], -(-term_count // 64) * 64), bool)
        block[rows[has_min_kappa], columns[has_min_kappa]] = True
        blocks.append(np.packbits(block, axis=1).view(np.uint64))
    return np.concatenate(blocks)


def _select_seeds(neighbors: np.ndarray, stringency: Stringency) -> np.ndarray:
    """Select the neighborhoods of at least `initial_size` terms in which most pairs are neighbors."""
    # Terms with the same neighbors give the same seed, and short lists have thousands of them.
    candidates = {row.tobytes(): row for row in neighbors[_count_bits(neighbors) >= stringency.initial_size]}
    seeds = []
    for group in candidates.values():
        members = _unpack_indices(group)
        neighbor_count = len(members) - 1
        # Exclude self-edges, and the edges to and from the seed's own term.
        edge_count = _count_bits(neighbors[members] & group).sum() - len(members) - 2 * neighbor_count
        if neighbor_count == 1 or edge_count > neighbor_count * (neighbor_count - 1) / 2:
            seeds.append(group)
    return np.array(seeds, np.uint64).reshape(-1, neighbors.shape[1])


def _merge_groups(groups: np.ndarray, linkage: float) -> np.ndarray:
    """Merge each group into the earlier one with the largest overlap coefficient, if above `linkage`."""
    merged, sizes, merged_count = np.empty_like(groups), np.empty(len(groups)), 0
    for group in groups:
        words = np.flatnonzero(group)
        coefficients = _count_bits(merged[:merged_count, words] & group[words]) / np.minimum(
            sizes[:merged_count], _count_bits(group)
        )
        if merged_count and (coefficients.max() > linkage or coefficients.max() == 1):
            target = int(coefficients.argmax())
            merged[target] |= group
        else:
            target, merged_count = merged_count, merged_count + 1
            merged[target] = group
        sizes[target] = _count_bits(merged[target])
    return merged[:merged_count]


def _count_bits(bits: np.ndarray) -> np.ndarray:
    return np.bitwise_count(bits).sum(axis=-1, dtype=np.int64)


def _unpack_indices(bits: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.unpackbits(bits.view(np.uint8)))
