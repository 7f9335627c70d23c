"""Load what `anndata.experimental.read_lazy` leaves on disk."""

from collections.abc import Mapping
from typing import Any

import pandas as pd


def load_lazy_values(value: Any) -> Any:
    """Replace dask arrays and lazy tables by NumPy arrays and DataFrames, also in nested mappings."""
    if isinstance(value, pd.DataFrame):
        return value
    if hasattr(value, "to_memory"):
        table = value.to_memory()
        return table.astype(dict.fromkeys(table.select_dtypes("string"), str))
    if isinstance(value, Mapping):
        return {name: load_lazy_values(item) for name, item in value.items()}
    return value.compute() if hasattr(value, "compute") else value


def load_column(table: Any, name: str) -> pd.Series:
    """A column of `obs` or `var`."""
    return table[name] if isinstance(table, pd.DataFrame) else table[[name]].to_memory()[name]
