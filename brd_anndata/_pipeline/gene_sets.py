"""The stages from a stored result and its matrix to the tests of gene sets."""

from dataclasses import replace

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from .._design.design import SubsetDesign
from .._design.estimability import select_estimable_subsets
from .._enrichment.gene_sets import Annotation, SizeLimits
from .._enrichment.set_factors import adjust_sets_for_factors
from .._enrichment.set_scores import score_gene_sets
from .._enrichment.set_statistics import SetCollection, tabulate_sets
from .._estimation.base import SubsetEstimator
from .._estimation.gaussian import build_gaussian_estimators
from .._matrix.extraction import extract_dense
from .._preprocessing.prepared import PreparedData
from .._results import StoredContrast, StoredResult
from .._runtime import logging
from .._runtime.thread_pool import OrderedThreadPool
from .._validation import ParameterError, format_names
from .samples import load_fitted_data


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
        n_factors = result.params["n_factors"]
        subsets, _ = select_estimable_subsets(data.design, n_factors)
        _check_contrasts_are_unchanged(data, columns, subsets, result)
    except (KeyError, ValueError) as error:
        raise ParameterError(
            t"Testing gene sets requires the fitted matrix. {error.args[0]} sc.tl.brd_enrich tests the "
            t"relevant genes, and needs only the stored result."
        ) from error

    members = sparse.vstack(list(annotation.members.values()), "csr")
    terms = pd.concat(
        pd.DataFrame({"category": category, "term": names}) for category, names in annotation.terms.items()
    )
    gene_codes = np.full(len(data.gene_names), -1)
    gene_codes[columns] = annotation.find_genes(result.symbols)
    scored = score_gene_sets(data, subsets, members, gene_codes, limits)
    members, terms = members[scored.indices], terms.iloc[scored.indices]
    estimators: list[SubsetEstimator] = [*build_gaussian_estimators(scored.data, subsets)]
    if n_factors:
        estimators = adjust_sets_for_factors(data, scored.data, estimators, n_factors)
    tasks = {
        contrast.name: (estimator, index)
        for estimator in estimators
        for index, contrast in enumerate(estimator.subset.contrasts)
    }

    def tabulate_contrast(name: str) -> pd.DataFrame:
        estimator, index = tasks[name]
        shares = scored.shares[estimator.subset.contrasts[index].within][columns]
        genes = _average_probes(result.find_contrast(name), gene_codes[columns], shares)
        sets = SetCollection(terms, members[:, genes.index], limits)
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
    if data.gene_offsets is not None:
        counts = extract_dense(data.matrix, np.arange(data.matrix.shape[1]))
        data = replace(data, matrix=replace(data.matrix, array=counts / data.gene_offsets))
    return replace(data, gene_mask=np.isin(np.arange(len(live)), columns)), columns


def _check_contrasts_are_unchanged(
    data: PreparedData, columns: np.ndarray, subsets: list[SubsetDesign], result: StoredResult
) -> None:
    """Changed counts have other size factors. Other values have none, and their means are compared."""
    if (name := subsets[0].contrasts[0].name) not in result.names:
        raise ValueError(f"The design has changed since the fit, which had no contrast {name!r}.")
    if data.scale.data_type in ("none", "log") and result.format_version > 1:
        fit = build_gaussian_estimators(data, subsets[:1])[0].fit_contrast(0)
        stored_means = result.find_contrast(name)["mean_group"][np.argsort(columns)]
        if not np.allclose(fit.expression[0], stored_means, atol=1e-5, equal_nan=True):
            raise ValueError("Its values or their labels have changed since the fit.")


def _average_probes(contrast: StoredContrast, gene_codes: np.ndarray, shares: np.ndarray) -> pd.DataFrame:
    """The `estimate` and the centred `t` of each gene that has a share, indexed by its code."""
    t = contrast["estimate"] / np.where(contrast.is_tested, contrast["se"], np.nan)
    genes = pd.DataFrame({"estimate": contrast["estimate"], "t": t})[shares > 0]
    return genes.assign(t=genes["t"] - genes["t"].median()).groupby(gene_codes[shares > 0]).mean()
