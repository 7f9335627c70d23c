"""A contrast's genes as input to Bioconductor's enrichment tools."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

import brd_anndata as brd
from brd_anndata._r.convert import to_python, to_robject
from brd_anndata._results import Direction
from brd_anndata._validation import format_names

from ._annotation import find_organism_package, map_ids
from ._scripts import call_r

GOANA_COLUMNS = {"GO": str, "Term": str, "Ont": str, "N": np.int64, "DE": np.int64, "P.DE": float}


def gene_list(
    adata: AnnData,
    group: str | None = None,
    *,
    min_rank: int | None = None,
    direction: Direction | None = None,
    gene_symbols: str | None = None,
    source: str = "SYMBOL",
    target: str | None = None,
    org: str = "org.Hs.eg.db",
    key: str = "brd",
) -> Any:
    """Return an R list of the inputs of clusterProfiler and fgsea, for one contrast.

    `scores` is every tested gene's posterior effect, named and in decreasing order; `genes` is the list that
    `min_rank` and `direction` select; `universe` is the tested genes. With a `target` such as "ENTREZID",
    the genes are translated as `map_ids` does, and unknown genes are omitted.

    Examples
    --------
    >>> r_bridge.write_rds(r_bridge.gene_list(adata, "CD19+ B", target="ENTREZID"), "b_cells.rds")
    """
    background = brd.get.background(
        adata, group, min_rank=min_rank, direction=direction, gene_symbols=gene_symbols, key=key
    )
    if target is not None:
        background = _map_gene_table(background, source, target, org)
    scores = background["effect"].sort_values(ascending=False, kind="stable")
    return to_robject(call_r("make_gene_list", scores, scores.index, background.index[background["listed"]]))


def goana(
    adata: AnnData,
    group: str | None = None,
    *,
    min_rank: int | None = None,
    direction: Direction | None = None,
    gene_symbols: str | None = None,
    source: str = "SYMBOL",
    org: str = "org.Hs.eg.db",
    key: str = "brd",
) -> pd.DataFrame:
    """Run limma's `goana` on one contrast's list, with the tested genes as the universe.

    The list is selected as in `sc.tl.brd_enrich`, and `source` is its type of ID. Returns `GO`, `Term`,
    `Ont`, `N` (tested genes in the term), `DE` (selected ones) and `P.DE` (Fisher's test), sorted by `P.DE`.

    Examples
    --------
    >>> r_bridge.goana(adata, "CD19+ B").head()
    """
    background = brd.get.background(
        adata, group, min_rank=min_rank, direction=direction, gene_symbols=gene_symbols, key=key
    )
    background = _map_gene_table(background, source, "ENTREZID", org)
    selected_genes = background.index[background["listed"]]
    if selected_genes.empty:
        warnings.warn(f"The list contains no gene of org={org!r}, so the table is empty.", stacklevel=2)
        return pd.DataFrame(columns=list(GOANA_COLUMNS)).astype(GOANA_COLUMNS)
    organism = find_organism_package(org)
    species, packages = organism.split(".")[1], ["limma", "GO.db", organism]
    table = to_python(call_r("run_goana", selected_genes, background.index, species, packages=packages))
    return table[list(GOANA_COLUMNS)].astype(GOANA_COLUMNS).sort_values(["P.DE", "GO"], ignore_index=True)


def _map_gene_table(background: pd.DataFrame, source: str, target: str, org: str) -> pd.DataFrame:
    ids = map_ids(background.index, source=source, target=target, org=org)
    if ids.notna().mean() < 0.5:
        warnings.warn(
            f"Only {ids.count():,} of {len(ids):,} genes have an ID of type {target} in org={org!r}. "
            f"Unmatched: {format_names(ids.index[ids.isna()], 3)}. "
            f"Check source={source!r}, org and gene_symbols.",
            stacklevel=3,
        )
    return background.groupby(ids, sort=False).agg({"effect": "first", "listed": "any"})
