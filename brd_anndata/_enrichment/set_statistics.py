"""One contrast's table of gene sets, from the fit of their scores."""

from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import sparse

from .._estimates import EffectEstimates
from .._mixture import adjust_benjamini_hochberg
from .._mixture.significance import compute_pvalues
from .._runtime.thread_pool import OrderedThreadPool

SET_COLUMNS = {
    "category": str,
    "term": str,
    "n_genes": np.int64,
    "estimate": float,
    "t": float,
    "pval": float,
    "pval_adj": float,
    "genes": str,
}
GENE_SEPARATOR = ", "


def tabulate_sets(
    scores: EffectEstimates, members: sparse.csr_array, genes: pd.DataFrame, thread_pool: OrderedThreadPool
) -> pd.DataFrame:
    """A row for each set of one category. `genes` has the `estimate` and `t` of the columns of `members`."""
    pvalues = np.where(scores.se > 0, compute_pvalues(scores, thread_pool), np.nan)
    estimates, t = genes["estimate"].to_numpy(), genes["t"].to_numpy()
    columns = {
        "n_genes": np.diff(members.indptr),
        "estimate": members @ np.nan_to_num(estimates) / np.maximum(members @ (1.0 - np.isnan(estimates)), 1),
        "t": scores.t,
        "pval": pvalues,
        "pval_adj": adjust_benjamini_hochberg(pvalues),
        "genes": _list_driving_genes(members, np.sign(scores.t), np.nan_to_num(t), genes.index.to_numpy()),
    }
    return pd.DataFrame(columns)


def _list_driving_genes(
    members: sparse.csr_array, signs: np.ndarray, t: np.ndarray, names: np.ndarray
) -> list[str]:
    """In each set's direction, its k strongest genes, where k maximises the sum of their t over √k."""
    sizes, starts = np.diff(members.indptr), members.indptr[:-1]
    rows = np.repeat(np.arange(len(sizes)), sizes)
    ranks = np.argsort(np.argsort(-t, stable=True))[members.indices]
    genes = members.indices[np.argsort(rows * len(t) + np.where(signs[rows] < 0, len(t) - 1 - ranks, ranks))]
    values, positions = t[genes] * signs[rows], np.arange(len(rows)) - starts[rows]
    sums = np.cumsum(values)
    strengths = (sums - (sums - values)[starts][rows]) / np.sqrt(positions + 1)
    is_best = strengths == np.maximum.reduceat(strengths, starts)[rows]
    is_driving = (positions <= np.maximum.reduceat(positions * is_best, starts)[rows]) & (values > 0)
    driving_names = names[genes[is_driving]].tolist()
    bounds = np.searchsorted(rows[is_driving], np.arange(len(sizes) + 1)).tolist()
    return [GENE_SEPARATOR.join(driving_names[start:stop]) for start, stop in pairwise(bounds)]
