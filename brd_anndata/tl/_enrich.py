"""DAVID's chart and term clusters for every contrast of a fit."""

from collections.abc import Collection, Mapping
from typing import Any

import pandas as pd
from anndata import AnnData

from .._enrichment.chart import DEFAULT_MAX_SIZE, ChartOptions
from .._enrichment.term_clusters import parse_stringency
from .._results import ColumnRef, Direction, StoredResult, resolve_column, store_enrichment
from .._runtime import logging
from .._standalone.enrich import GeneSets, load_annotation, score_gene_list
from ..get._enrichment import get_backgrounds


def enrich(
    adata: AnnData,
    gene_sets: GeneSets,
    *,
    groups: str | Collection[str] = "all",
    min_rank: int | None = None,
    direction: Direction | None = None,
    genes: Mapping[str, Collection] | None = None,
    gene_symbols: ColumnRef | None = None,
    min_count: int = 2,
    max_ease: float = 0.1,
    min_size: int = 1,
    max_size: int | None = DEFAULT_MAX_SIZE,
    annotated_only: bool = True,
    clusters: bool = True,
    stringency: Mapping[str, float] | None = None,
    key: str = "brd",
    copy: bool = False,
) -> AnnData | None:
    """Test each contrast's relevant genes for enrichment, against the genes that the contrast tested.

    Parameters
    ----------
    gene_sets, min_count, max_ease, min_size, max_size, annotated_only, stringency
        As in `brd.enrich`.
    groups
        The contrasts to analyse.
    min_rank, direction
        Restrict the relevant genes, as in `sc.get.brd_genes`.
    genes
        Custom lists, as `{contrast: genes}`, named as the gene sets name them.
    gene_symbols
        The column of `adata.var` that names the genes as the gene sets do, if `var_names` do not.
    clusters
        Also cluster the terms.
    key
        The `key_added` of `sc.tl.brd_rank`.
    copy
        Return a copy, and do not modify `adata`.

    Returns
    -------
    Replaces `adata.uns[key]["enrichment"]`, which `sc.get.brd_enrichment` reads.

    Examples
    --------
    >>> adata = sc.datasets.pbmc68k_reduced()
    >>> sc.tl.brd_rank(adata, "bulk_labels", groups="CD19+ B", inference="map")
    >>> signatures = {"B cell receptor": ["CD79A", "CD79B", "MS4A1", "BLK", "BANK1"]}
    >>> sc.tl.brd_enrich(adata, signatures, annotated_only=False)
    >>> sc.get.brd_enrichment(adata)["Term"].tolist()
    ['B cell receptor']
    """
    options = ChartOptions(min_count, max_ease, min_size, max_size, annotated_only)
    thresholds = parse_stringency(stringency)
    if genes is not None:
        if not isinstance(genes, Mapping):
            raise TypeError(f"genes must be a dict of contrast: list of genes, not {type(genes).__name__}.")
        if min_rank is not None or direction is not None or not (isinstance(groups, str) and groups == "all"):
            raise ValueError(
                "genes specifies the contrasts and their lists. Omit groups, min_rank and direction."
            )
        result = StoredResult(adata, key)
        groups = genes = {result.find_contrast(group).name: names for group, names in genes.items()}
    gene_symbols = resolve_column(adata, "var", "gene_symbols", gene_symbols)
    selection: dict[str, Any] = {"min_rank": min_rank, "direction": direction, "gene_symbols": gene_symbols}
    background_tables = get_backgrounds(adata, groups, key, **selection)
    background = pd.concat(background_tables.values()).index.unique()
    annotation = load_annotation(gene_sets, background, options.size_limits, annotated_only=annotated_only)

    charts, cluster_tables, match_rates = {}, {}, {}
    for group, table in logging.track_progress(
        background_tables.items(), len(background_tables), "Enrichment"
    ):
        terms, match_rates[group] = score_gene_list(
            table.index[table["listed"]] if genes is None else genes[group],
            annotation.restrict_background(table.index),
            options,
            f"The list of {group!r}",
        )
        charts[group] = terms.build_chart(max_ease)
        if clusters:
            cluster_tables[group] = terms.build_clusters(thresholds)

    params = vars(options) | vars(thresholds) | {"custom_lists": genes is not None}
    adata = adata.copy() if copy else adata
    store_enrichment(
        adata, key, charts=charts, clusters=cluster_tables, match_rates=match_rates, params=selection | params
    )
    return adata if copy else None
