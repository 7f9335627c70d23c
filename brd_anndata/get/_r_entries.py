"""A stored result as the entries that an R object keeps in its metadata."""

from collections.abc import Callable
from io import BytesIO
from typing import Any

import anndata as ad
import h5py
import pandas as pd
from anndata import AnnData

from .._results import StoredResult
from .._validation import ensure_list
from ._df import df
from ._enrichment import enrichment
from ._gene_sets import gene_sets


def build_r_entries(adata: AnnData, key: str) -> dict[str, Any]:
    """The table of an analysis that has not been run is None."""
    result = StoredResult(adata, key)
    label_columns = ensure_list(result.params.get("groupby")) + ensure_list(result.params.get("within"))
    tables = df(adata, key=key).groupby("group", observed=True, sort=False)
    short_lists = {}
    for contrast in result.select_contrasts():
        genes = result.genes[contrast.select_short_list(None, None)]
        if len(genes) or not contrast.explain_empty_list(None):  # Otherwise the getter must run, to warn.
            short_lists[contrast.name] = genes
    return {
        key: dict(iter(tables)),
        f"{key}_enrichment": _get_optional_table(enrichment, adata, key),
        f"{key}_gene_sets": _get_optional_table(gene_sets, adata, key),
        # The R package returns `genes` and the tables while `labels` is unchanged. For other labels or
        # options, it passes `result` back to the getters.
        f"{key}_state": {
            "genes": short_lists,
            "labels": adata.obs.filter(items=label_columns),
            "result": _serialize_entry(result.exported_entry),
        },
    }


def _get_optional_table(getter: Callable, adata: AnnData, key: str) -> pd.DataFrame | None:
    try:
        return getter(adata, key=key)
    except KeyError:
        return None


def _serialize_entry(entry: Any) -> bytes:
    buffer = BytesIO()
    with h5py.File(buffer, "w") as file:
        ad.io.write_elem(file, "result", entry)
    return buffer.getvalue()


def deserialize_entry(content: bytes) -> Any:
    with h5py.File(BytesIO(content)) as file:
        return ad.io.read_elem(file["result"])
