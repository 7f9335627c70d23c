"""Replace the genes of prepared data by the scores of gene sets."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from .._design.design import SubsetDesign
from .._design.variables import make_indicators
from .._matrix.transform import ElementwiseTransform
from .._preprocessing.aggregation import aggregate_values
from .._preprocessing.prepared import PreparedData
from .gene_sets import SizeLimits
from .score_matrix import ScoreMatrix
from .score_weights import ScoreWeights, compute_probe_shares, compute_score_weights, mask_varying_columns


class ScoredSets(NamedTuple):
    data: PreparedData  # with a column for each of `indices`
    indices: np.ndarray  # of the sets that are within the size limits in some level
    shares: dict[str, np.ndarray]  # for each level of `within`, each fitted column's share of its gene


def score_gene_sets(
    data: PreparedData,
    subsets: list[SubsetDesign],
    members: sparse.csr_array,
    gene_codes: np.ndarray,
    limits: SizeLimits,
) -> ScoredSets:
    """`members` is sets x genes. `gene_codes` has the gene of each column of the matrix, or -1."""
    level_codes: dict[str, int] = {}
    levels = np.full(data.matrix.shape[0], -1)
    for subset in subsets:
        levels[subset.rows] = level_codes.setdefault(subset.contrasts[0].within, len(level_codes))
    sums = aggregate_values(data.matrix, data.transform, levels)
    columns = (members @ make_indicators(gene_codes, members.shape[1]).T).tocsr()
    means, mean_squares = (
        np.where(data.gene_mask, array / np.maximum(sums.cell_counts, 1), 0)
        for array in (sums.totals, sums.squares)
    )
    is_included = mask_varying_columns(means, mean_squares)
    shares = np.array([compute_probe_shares(gene_codes, mask) for mask in is_included])
    indices = np.flatnonzero(limits.mask_term_sizes(np.rint(columns @ shares.T)).any(axis=1))
    columns = columns[indices]
    weights = [
        compute_score_weights(*level, columns)
        for level in zip(means, mean_squares, is_included, shares, strict=True)
    ]
    matrix = ScoreMatrix(
        None,
        data.matrix.thread_pool,
        source=data.matrix,
        transform=data.transform,
        levels=levels,
        members=columns.tocsc(),
        weights=ScoreWeights._make(map(np.stack, zip(*weights, strict=True))),
    )
    scored = replace(
        data,
        matrix=matrix,
        transform=ElementwiseTransform.make_identity(len(levels)),
        gene_names=pd.RangeIndex(matrix.shape[1]),
        gene_mask=np.ones(matrix.shape[1], bool),
    )
    return ScoredSets(scored, indices, dict(zip(level_codes, shares, strict=True)))
