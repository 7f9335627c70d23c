"""The input and the output of an enrichment analysis."""

import numpy as np
import pandas as pd
from anndata import AnnData

from .._enrichment.identifiers import make_gene_keys, normalize_gene_ids
from .._results import ColumnRef, Direction, StoredContrast, StoredResult
from .._runtime import logging


def enrichment(
    adata: AnnData, group: object = None, *, clusters: bool = False, key: str = "brd"
) -> pd.DataFrame:
    """Return the chart that `sc.tl.brd_enrich` stored: `group`, then DAVID's columns, sorted by `PValue`.

    Parameters
    ----------
    group
        One contrast. By default all, concatenated.
    clusters
        Return the term clustering report instead, with `Cluster` and `Enrichment Score` after `group`.

    Returns
    -------
    The table. `attrs["match_rate"]` has the fraction of each contrast's list that the gene sets annotate.

    Examples
    --------
    >>> adata = sc.datasets.pbmc68k_reduced()
    >>> sc.tl.brd_rank(adata, "bulk_labels")
    >>> gene_sets = {"B cell receptor": ["CD79A", "CD79B", "MS4A1"], "all": adata.var_names}
    >>> sc.tl.brd_enrich(adata, gene_sets, groups="CD19+ B")
    >>> chart = sc.get.brd_enrichment(adata, "CD19+ B")
    """
    return StoredResult(adata, key).read_enrichment(group, clusters=clusters)


def background(
    adata: AnnData,
    group: object = None,
    *,
    min_rank: int | None = None,
    direction: Direction | None = None,
    gene_symbols: ColumnRef | None = None,
    key: str = "brd",
) -> pd.DataFrame:
    """Return the genes that one contrast tested, in the order of `sc.get.brd_df`, for enrichment tools.

    Each gene occurs once, without Ensembl version. Genes with no name or no standard error are excluded.

    Parameters
    ----------
    group, min_rank, direction
        As in `sc.get.brd_genes`, but the list contains all relevant genes in the direction.
    gene_symbols
        The column of `adata.var` that names the genes, if `var_names` do not.

    Returns
    -------
    A table indexed by gene, with the `effect` of its best-ranked probe and whether any probe is `listed`.

    Examples
    --------
    >>> adata = sc.datasets.pbmc68k_reduced()
    >>> sc.tl.brd_rank(adata, "bulk_labels")
    >>> universe = sc.get.brd_background(adata, "CD19+ B").index
    """
    result = StoredResult(adata, key, gene_symbols)
    return _build_backgrounds([result.find_contrast(group)], min_rank, direction).popitem()[1]


def get_backgrounds(
    adata: AnnData,
    groups: object,
    key: str,
    *,
    min_rank: int | None = None,
    direction: Direction | None = None,
    gene_symbols: ColumnRef | None = None,
) -> dict[str, pd.DataFrame]:
    """Return the `background` of "all" contrasts, of one, or of several."""
    is_all = isinstance(groups, str) and groups == "all"
    contrasts = StoredResult(adata, key, gene_symbols).select_contrasts(None if is_all else groups, "groups")
    return _build_backgrounds(contrasts, min_rank, direction)


def _build_backgrounds(
    contrasts: list[StoredContrast], min_rank: int | None, direction: Direction | None
) -> dict[str, pd.DataFrame]:
    symbols = contrasts[0].result.symbols
    gene_codes = pd.factorize(np.array(make_gene_keys(symbols), object))[0]  # -1 without a name
    identifiers = pd.Index(normalize_gene_ids(symbols), dtype=str, name="gene")
    tables = {}
    for contrast in contrasts:
        listed_codes = gene_codes[contrast.select_relevant_genes(direction, min_rank)]
        if unnamed_count := np.count_nonzero(listed_codes < 0):
            logging.info(
                f"{unnamed_count:,} of {len(listed_codes):,} listed features were excluded: no gene name."
            )
        order = contrast.sort_genes(contrast.is_tested & (gene_codes >= 0))
        order = order[~pd.Index(gene_codes[order]).duplicated()]
        columns = {"effect": contrast["effect"][order], "listed": np.isin(gene_codes[order], listed_codes)}
        tables[contrast.name] = pd.DataFrame(columns, index=identifiers[order])
    return tables
