"""What `brd_enrich` stores in `uns[key]["enrichment"]`.

Contrasts are values of a `group` column, since h5ad and zarr cannot take every label as a key.
"""

from collections.abc import Collection, Mapping
from typing import Any

import pandas as pd
from anndata import AnnData

from .._enrichment.chart import CHART_COLUMNS, CLUSTER_COLUMNS
from .._validation import format_names
from .renaming import store_renames
from .schema import Entry


def store_enrichment(
    adata: AnnData,
    key: str,
    *,
    charts: Mapping[str, pd.DataFrame],
    clusters: Mapping[str, pd.DataFrame],
    match_rates: Mapping[str, float],
    params: Mapping[str, Any],
) -> None:
    tables = {
        "lists": pd.DataFrame({"group": list(match_rates), "match_rate": list(match_rates.values())}),
        "chart": stack_tables(charts),
    }
    if clusters:
        tables["clusters"] = stack_tables(clusters)
    store_analysis(adata, key, "enrichment", tables, params)


def store_analysis(
    adata: AnnData, key: str, name: str, tables: Mapping[str, pd.DataFrame], params: Mapping[str, Any]
) -> None:
    stored_params = {parameter: value for parameter, value in params.items() if value is not None}
    store_renames(adata, key)  # the tables use the current labels
    # A new dict, because a view shares the old one with its parent.
    adata.uns[key] = {**adata.uns[key], name: {**tables, "params": stored_params}}


def stack_tables(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat([table.assign(group=group) for group, table in tables.items()], ignore_index=True)


def read_enrichment(entry: Entry, key: str, group: str | None, *, clusters: bool) -> pd.DataFrame:
    enrichment = entry.get("enrichment")
    if enrichment is None:
        raise KeyError(f"adata.uns[{key!r}] contains no enrichment. Run sc.tl.brd_enrich first.")
    if clusters and "clusters" not in enrichment:
        raise KeyError("The terms were not clustered. Run sc.tl.brd_enrich with clusters=True.")
    match_rates = dict(zip(enrichment["lists"]["group"], enrichment["lists"]["match_rate"], strict=True))
    table = enrichment["clusters" if clusters else "chart"]
    if group is not None:
        check_enriched(group, match_rates)
        table, match_rates = table[table["group"] == group], {group: match_rates[group]}
    columns = {"group": str, **(CLUSTER_COLUMNS if clusters else CHART_COLUMNS)}
    table = table[list(columns)].astype(columns).reset_index(drop=True)
    table.attrs["match_rate"] = match_rates
    return table


def check_enriched(group: str, enriched_names: Collection[str]) -> None:
    if group not in enriched_names:
        raise KeyError(
            f"There is no enrichment for {group!r}, only for {format_names(enriched_names)}. "
            "Include it in the `groups` of sc.tl.brd_enrich."
        )
