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
from .score_matrix import ScoreMatrix
from .score_weights import ScoreWeights, compute_probe_shares, compute_score_weights, mask_varying_columns


class ScoredSets(NamedTuple):
    data: PreparedData  # with a column for each set
    shares: dict[str, np.ndarray]  # for each level of `within`, each fitted column's share of its gene


def score_gene_sets(
    data: PreparedData, subsets: list[SubsetDesign], members: sparse.csr_array, gene_codes: np.ndarray
) -> ScoredSets:
    """`members` is sets x genes. `gene_codes` has the gene of each column of the matrix, or -1."""
    level_codes: dict[str, int] = {}
    levels = np.full(data.matrix.shape[0], -1)
    for subset in subsets:
        levels[subset.rows] = level_codes.setdefault(subset.contrasts[0].within, len(level_codes))
    sums = aggregate_values(data.matrix, data.transform, levels)
    columns = (members @ make_indicators(gene_codes, members.shape[1]).T).tocsr()
    shares, weights = {}, []
    for level, code in level_codes.items():
        counts = np.maximum(sums.cell_counts[code], 1)
        means, mean_squares = (
            np.where(data.gene_mask, array[code] / counts, 0) for array in (sums.totals, sums.squares)
        )
        is_included = mask_varying_columns(means, mean_squares)
        shares[level] = compute_probe_shares(gene_codes, is_included)
        weights.append(compute_score_weights(means, mean_squares, is_included, shares[level], columns))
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
    return ScoredSets(scored, shares)
