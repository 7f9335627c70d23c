"""Gene symbols from a column of `var`."""

import pandas as pd
from anndata import AnnData

from .._validation import Parameter, ParameterError, format_names
from .lazy import load_column
from .schema import Entry


def look_up_symbols(adata: AnnData, column: str, entry: Entry) -> pd.Series:
    """Search `var`, and then `raw.var`, which keeps the genes that were filtered out after the fit."""
    parameter, names = Parameter("gene_symbols", column), pd.Index(entry["genes"])
    tables = [adata.var] if adata.raw is None else [adata.var, adata.raw.var]
    columns = [load_column(table, column).astype(object) for table in tables if column in table.columns]
    if not columns:
        raise KeyError(f"{parameter} is not among the columns of var: {format_names(adata.var.columns)}.")
    if not names.is_unique or not columns[0].index.is_unique:
        raise ParameterError(
            t"{parameter} requires unique var_names. Call adata.var_names_make_unique() before the fit."
        )
    symbols = pd.concat(columns)
    symbols = symbols[~symbols.index.duplicated()]
    is_missing = symbols.index.get_indexer(names) < 0
    if len(missing := names[is_missing][(entry["table"]["se"][:, is_missing] > 0).any(axis=0)]):
        raise ValueError(
            f"var[{column!r}] lacks {len(missing):,} of the genes tested ({format_names(missing, 3)}). "
            "Pass the AnnData with all fitted genes, or run sc.tl.brd_rank again."
        )
    return symbols.reindex(names)
