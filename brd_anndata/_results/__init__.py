"""The only code that depends on the layout of `var` and `uns`. docs/stored.md describes it."""

from .accessors import ColumnRef, LayerRef, resolve_column, resolve_layer
from .contrast import Direction, StoredContrast
from .data import ResultData, find_result_keys
from .enrichment import check_enriched, store_enrichment
from .gene_sets import get_gene_set_params, read_gene_sets, store_gene_sets
from .ordering import argsort_descending, argsort_genes, mask_short_lists
from .read import StoredResult
from .renaming import extend_rename_categories
from .schema import DIAGNOSTIC_COLUMNS, TABLE_COLUMNS
from .store import check_key, store_result
from .write import ResultCollector

__all__ = [
    "DIAGNOSTIC_COLUMNS",
    "TABLE_COLUMNS",
    "ColumnRef",
    "Direction",
    "LayerRef",
    "ResultCollector",
    "ResultData",
    "StoredContrast",
    "StoredResult",
    "argsort_descending",
    "argsort_genes",
    "check_enriched",
    "check_key",
    "extend_rename_categories",
    "find_result_keys",
    "get_gene_set_params",
    "mask_short_lists",
    "read_gene_sets",
    "resolve_column",
    "resolve_layer",
    "store_enrichment",
    "store_gene_sets",
    "store_result",
]
