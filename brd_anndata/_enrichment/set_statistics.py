"""One contrast's table of gene sets, from the fit of their scores."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from .._estimation.base import LinearFit, SubsetEstimator
from .._estimation.moderation import MIN_ROBUST_DF, moderate_variances
from .._mixture import adjust_benjamini_hochberg
from .._mixture.significance import compute_pvalues
from .._runtime.thread_pool import OrderedThreadPool
from .gene_sets import SizeLimits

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
_MAX_PRIOR_DF = 5
_MIN_MODERATED_SETS = 20  # fewer hardly determine a trend in size


class SetCollection(NamedTuple):
    terms: pd.DataFrame  # `category` and `term`
    members: sparse.csr_array  # sets x genes
    limits: SizeLimits


def tabulate_sets(
    estimator: SubsetEstimator,
    index: int,
    sets: SetCollection,
    genes: pd.DataFrame,
    thread_pool: OrderedThreadPool,
) -> pd.DataFrame:
    """The `SET_COLUMNS` by descending |t|. `genes` has the `estimate` and `t` of the columns of `members`."""
    fit, sizes = estimator.fit_contrast(index), np.diff(sets.members.indptr)
    is_tested = sets.limits.mask_term_sizes(sizes) & (fit.variance > 0) & np.isfinite(fit.estimate)
    rows = np.flatnonzero(is_tested)
    table, members = sets.terms.iloc[rows].reset_index(drop=True), sets.members[rows]
    t, pvalues, adjusted_pvalues = np.empty((3, len(rows)))
    for indices in table.groupby("category").indices.values():
        moderated = _moderate_scores(select_fit_columns(fit, rows[indices]), sizes[rows[indices]])
        estimates = estimator.compute_estimates(index, moderated, moderate=False)
        t[indices], pvalues[indices] = estimates.t, compute_pvalues(estimates, thread_pool)
        adjusted_pvalues[indices] = adjust_benjamini_hochberg(pvalues[indices])
    estimate_counts = members @ genes["estimate"].notna().to_numpy(float)
    table = table.assign(
        n_genes=sizes[rows],
        estimate=members @ genes["estimate"].fillna(0).to_numpy() / np.maximum(estimate_counts, 1),
        t=t,
        pval=pvalues,
        pval_adj=adjusted_pvalues,
        genes=_list_driving_genes(
            members, np.sign(t), genes["t"].fillna(0).to_numpy(), genes.index.to_numpy()
        ),
    )
    # Rounding makes sets with the same genes tie, whatever their order.
    return table.iloc[np.lexsort((table["term"].to_numpy(str), -np.abs(t).astype(np.float32)))]


def select_fit_columns(fit: LinearFit, indices: np.ndarray | slice) -> LinearFit:
    return LinearFit._make(np.asarray(field)[..., indices] if np.ndim(field) else field for field in fit)


def _moderate_scores(fit: LinearFit, sizes: np.ndarray) -> LinearFit:
    """Moderate as for genes, with a trend in the sets' sizes, and with at most `_MAX_PRIOR_DF`.

    The sets' variances rise and fall together, so their agreement overstates the prior's degrees of freedom.
    Without the limit, a fifth of the random splits of two samples against two had a significant pathway.
    """
    variance, prior_df = fit.variance, 0.0
    if len(sizes) >= _MIN_MODERATED_SETS:
        variance, prior_df = moderate_variances(variance, fit.df, np.log(sizes), max_prior_df=_MAX_PRIOR_DF)
    robust_variance = fit.variance * fit.robust_variance_ratio * (fit.df > MIN_ROBUST_DF)
    return fit._replace(variance=np.maximum(variance, robust_variance), df=fit.df + prior_df)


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
