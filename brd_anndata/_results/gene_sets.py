"""What `brd_gene_sets` stores in `uns[key]["gene_sets"]`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._enrichment.set_statistics import SET_COLUMNS
from .contrast import StoredContrast
from .enrichment import stack_tables, store_analysis
from .read import StoredResult

_COLUMNS = {"group": str, **SET_COLUMNS}


def store_gene_sets(
    adata: AnnData, key: str, tables: Mapping[str, pd.DataFrame], params: Mapping[str, Any]
) -> None:
    store_analysis(
        adata, key, "gene_sets", {"table": stack_tables(tables)[[*_COLUMNS]].astype(_COLUMNS)}, params
    )


def get_gene_set_params(result: StoredResult) -> dict[str, Any]:
    """Empty unless `brd_gene_sets` has run."""
    return result.entry.get("gene_sets", {}).get("params", {})


def read_gene_sets(result: StoredResult, contrasts: list[StoredContrast]) -> pd.DataFrame:
    if "gene_sets" not in result.entry:
        raise KeyError(f"adata.uns[{result.key!r}] contains no gene sets. Run sc.tl.brd_gene_sets first.")
    table = result.entry["gene_sets"]["table"]
    rows_by_name = table.groupby("group").indices
    rows = [rows_by_name.get(result.names[contrast.index], np.zeros(0, np.int64)) for contrast in contrasts]
    table, counts = table.iloc[np.concatenate(rows)].reset_index(drop=True), list(map(len, rows))
    signs = np.repeat([contrast.sign for contrast in contrasts], counts)
    names = np.repeat(np.array([contrast.name for contrast in contrasts], object), counts)
    table = table.assign(group=names, estimate=table["estimate"] * signs, t=table["t"] * signs)
    return table[[*_COLUMNS]].astype(_COLUMNS)
