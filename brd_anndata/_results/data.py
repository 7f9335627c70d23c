"""Load `uns[key]`, whether it was just fitted or read from a file."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._mixture import RelevanceRule
from .._validation import format_names
from .accessors import ColumnRef, resolve_column
from .fingerprints import has_fitted_groups
from .lazy import load_lazy_values
from .renaming import apply_label_renames
from .schema import check_entry, decode_params, is_result, is_result_fragment, migrate_entry
from .symbols import look_up_symbols


def find_result_keys(adata: AnnData) -> list[str]:
    return [key for key, entry in adata.uns.items() if is_result(entry)]


class ResultData:
    """A result in the current layout. `labels` names the genes by `gene_symbols`, where they have one."""

    def __init__(self, adata: AnnData, key: str, gene_symbols: ColumnRef | None = None) -> None:
        if not is_result_fragment(adata.uns.get(key)):
            keys = find_result_keys(adata)
            hint = f"Pass one of {format_names(keys)} as key." if keys else "Run sc.tl.brd_rank first."
            raise KeyError(f"adata.uns[{key!r}] contains no BRD result. {hint}")
        check_entry(adata.uns[key], key)
        # For saving elsewhere: in its stored format, with the current labels.
        self.exported_entry = apply_label_renames(adata, load_lazy_values(adata.uns[key]))
        self.key, self.entry = key, migrate_entry(self.exported_entry)
        # Saving turns lists into arrays.
        self.params: dict[str, Any] = {
            name: value.tolist() if isinstance(value, np.ndarray) else value
            for name, value in decode_params(self.entry["params"]).items()
        }
        self.warnings: list[str] = list(map(str, self.entry.get("warnings", ())))
        self.samples: pd.DataFrame | None = self.entry.get("samples")
        self.format_version = int(self.entry["format_version"])  # as stored
        self.size_factor_quantiles: np.ndarray | None = self.entry.get("size_factor_quantiles")
        self.relevance_rule: RelevanceRule = self.params["relevance_rule"]
        self.contrasts: pd.DataFrame = self.entry["contrasts"]
        self.names: list[str] = self.contrasts["name"].tolist()
        self.genes = self.labels = np.asarray(self.entry["genes"], object)
        self.symbols = self.genes  # missing where a gene has no symbol
        self.gene_symbols: str | None = resolve_column(adata, "var", "gene_symbols", gene_symbols)
        if self.gene_symbols is not None:
            symbols = look_up_symbols(adata, self.gene_symbols, self.entry)
            self.symbols = symbols.to_numpy()
            self.labels = np.where(symbols.isna() | (symbols == ""), self.genes, self.symbols)

    def has_fitted_groups(self, adata: AnnData) -> bool:
        """Whether each label has the observations that were fitted. Format 1 has no record, and passes."""
        return has_fitted_groups(adata, self.entry)
