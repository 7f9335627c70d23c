"""The stages from a stored result and its matrix to the tests of gene sets."""

from dataclasses import replace

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from .._design.estimability import select_estimable_subsets
from .._enrichment.gene_sets import Annotation, SizeLimits
from .._enrichment.set_factors import adjust_sets_for_factors
from .._enrichment.set_scores import ScoredSets, score_gene_sets
from .._enrichment.set_statistics import SetCollection, tabulate_sets
from .._estimation.base import SubsetEstimator
from .._estimation.gaussian import build_gaussian_estimators
from .._preprocessing.prepared import PreparedData
from .._preprocessing.rows import group_subsets_by_rows
from .._results import StoredContrast, StoredResult
from .._runtime import logging
from .._runtime.thread_pool import OrderedThreadPool
from .._validation import Parameter, ParameterError, format_names
from .estimate import build_estimators
from .samples import load_fitted_data

_CHECKED_COUNT_GENES = 100


def run_gene_set_tests(
    adata: AnnData,
    result: StoredResult,
    annotation: Annotation,
    limits: SizeLimits,
    thread_pool: OrderedThreadPool,
) -> dict[str, pd.DataFrame]:
    """Each contrast's table of `SET_COLUMNS`, by descending |t|."""
    try:
        data, columns = _load_fitted_genes(adata, result, thread_pool)
    except (KeyError, ValueError) as error:
        raise ParameterError(
            t"Testing gene sets requires the fitted matrix. {error.args[0]} sc.tl.brd_enrich tests the "
            t"relevant genes, and needs only the stored result."
        ) from error
    members = sparse.vstack(list(annotation.members.values()), "csr")
    terms = pd.concat(
        pd.DataFrame({"category": category, "term": names}) for category, names in annotation.terms.items()
    )
    gene_codes, n_factors = np.full(len(data.gene_names), -1), result.params["n_factors"]
    gene_codes[columns] = annotation.find_genes(result.symbols)

    tasks: dict[str, tuple[ScoredSets, SubsetEstimator, int]] = {}
    for rows_data, subsets in group_subsets_by_rows(
        data, select_estimable_subsets(data.design, n_factors)[0]
    ):
        scored = score_gene_sets(rows_data, subsets, members, gene_codes, limits)
        if not len(scored.indices):
            continue
        estimators: list[SubsetEstimator] = [*build_gaussian_estimators(scored.data, subsets)]
        if n_factors:
            estimators = adjust_sets_for_factors(rows_data, scored.data, estimators, n_factors)
        for estimator in estimators:
            for index, contrast in enumerate(estimator.subset.contrasts):
                tasks[contrast.name] = scored, estimator, index
    if not tasks:
        raise ParameterError(
            t"No gene set is within {Parameter('min_size', limits.min_size)} and "
            t"{Parameter('max_size', limits.max_size)}: the largest has {np.diff(members.indptr).max():,} "
            t"tested genes. Change these limits."
        )

    def tabulate_contrast(name: str) -> pd.DataFrame:
        scored, estimator, index = tasks[name]
        shares = scored.shares[estimator.subset.contrasts[index].within][columns]
        genes = _average_probes(result.find_contrast(name), gene_codes[columns], shares)
        sets = SetCollection(terms.iloc[scored.indices], members[scored.indices][:, genes.index], limits)
        return tabulate_sets(
            estimator, index, sets, genes.set_axis(annotation.names[genes.index]), thread_pool
        )

    names = [name for name in result.names if name in tasks]
    tables = logging.track_progress(thread_pool.map(tabulate_contrast, names), len(names), "Gene sets")
    return dict(zip(names, tables, strict=True))


def _load_fitted_genes(
    adata: AnnData, result: StoredResult, thread_pool: OrderedThreadPool
) -> tuple[PreparedData, np.ndarray]:
    """The data with the fitted genes as its `gene_mask`, and the column of each of `result.genes`."""
    data = load_fitted_data(adata, result, thread_pool)
    live, fitted = data.gene_names, pd.Index(result.genes)
    if not live.is_unique:  # repeated names are matched in their order
        live, fitted = (
            pd.MultiIndex.from_arrays([names, names.groupby(names).cumcount()])
            for names in map(pd.Series, (live, fitted))
        )
    if ((columns := live.get_indexer(fitted)) < 0).any():
        raise ValueError(f"The matrix lacks the fitted genes {format_names(result.genes[columns < 0], 3)}.")
    data = replace(data, gene_mask=np.isin(np.arange(len(live)), columns))
    _check_first_contrast(data, columns, result)
    return data, columns


def _check_first_contrast(data: PreparedData, columns: np.ndarray, result: StoredResult) -> None:
    """Compare its means with the stored ones, since a change need not show in the scale or size factors."""
    subsets, _ = select_estimable_subsets(data.stratum_design or data.design, result.params["n_factors"])
    # Format 1 does not record `groups`, so its design can have further contrasts.
    located = {c.name: (subset, index) for subset in subsets for index, c in enumerate(subset.contrasts)}
    if (name := result.names[0]) not in located:
        raise ValueError(f"The design has changed since the fit, and has no contrast {name!r}.")
    if result.format_version < 3:  # those releases computed the means differently
        return
    genes = np.argsort(columns)
    if data.scale.data_type in ("bulk", "cells"):  # whose model takes longer than the test of the sets
        genes = genes[result.find_contrast(name).is_tested[genes]]
        genes = genes[:: 1 + len(genes) // _CHECKED_COUNT_GENES]
    data = replace(data, gene_mask=np.isin(np.arange(len(data.gene_mask)), columns[genes]))
    subset, index = located[name]
    means = build_estimators(data, [subset], 0)[0].fit_contrast(index).expression[0]
    if not np.allclose(
        means, result.find_contrast(name)["mean_group"][genes], rtol=1e-3, atol=1e-5, equal_nan=True
    ):
        raise ValueError("Its values or their labels have changed since the fit.")


def _average_probes(contrast: StoredContrast, gene_codes: np.ndarray, shares: np.ndarray) -> pd.DataFrame:
    """The `estimate` and the centred `t` of each gene that has a share, indexed by its code."""
    t = contrast["estimate"] / np.where(contrast.is_tested, contrast["se"], np.nan)
    genes = pd.DataFrame({"estimate": contrast["estimate"], "t": t})[shares > 0]
    return genes.assign(t=genes["t"] - genes["t"].median()).groupby(gene_codes[shares > 0]).mean()
