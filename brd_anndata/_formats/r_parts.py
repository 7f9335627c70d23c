"""Build an AnnData from the parts that `unpack_object` in r_bridge/brd/R/unpack.R returns."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._design.object_design import DESIGN_KEY
from .._preprocessing.source import CHOSEN_MATRIX_KEY, SIZE_FACTORS_KEY
from .._runtime import logging
from .assembly import set_gene_offsets
from .sample_sheet import read_sample_metadata

# Bioconductor's conventional names for scanpy's embeddings.
EMBEDDINGS = {"PCA": "X_pca", "TSNE": "X_tsne", "UMAP": "X_umap"}
_SEURAT_EMBEDDINGS = {name.lower(): key for name, key in EMBEDDINGS.items()}
_SIZE_FACTOR_COLUMN = "sizeFactor"


def build_adata(parts: Mapping[str, Any]) -> AnnData:
    """Without `assays`, the AnnData has no matrix, and the names are required."""
    layers = {name: matrix.T for name, matrix in parts.get("assays", {}).items()}
    main_assay = parts.get("main", ["X"])[0]
    matrix = layers.pop(main_assay, None)
    shape = (len(parts["obs_names"]), len(parts["var_names"])) if matrix is None else matrix.shape
    obs = _set_index(parts["obs"], parts.get("obs_names"), shape[0])
    embeddings = {
        name: values.set_axis(obs.index) if isinstance(values, pd.DataFrame) else values
        for name, values in parts.get("obsm", {}).items()
    }
    aliases = _SEURAT_EMBEDDINGS if "seurat_assay" in parts else EMBEDDINGS
    adata = AnnData(
        matrix,
        obs=obs,
        var=_set_index(parts["var"], parts.get("var_names"), shape[1]),
        layers=layers,
        obsm={rename_embedding(name, aliases, embeddings): values for name, values in embeddings.items()},
        obsp={name: graph.tocsr() for name, graph in parts.get("obsp", {}).items()},
    )
    has_names = all(parts.get("has_obs_names", [parts.get("obs_names") is not None]))
    for entry in parts.get("sample_tables", {}).values():
        _add_sample_table(adata, entry["table"], entry["row_names"], has_names)
    if main_assay != "X":
        adata.uns["X_name"] = main_assay
    if any(parts.get("annotation", ())):
        adata.uns["annotation"] = parts["annotation"][0]
    if "size_factors" in parts:
        adata.obs[_SIZE_FACTOR_COLUMN] = parts["size_factors"]
        adata.uns[SIZE_FACTORS_KEY] = _SIZE_FACTOR_COLUMN
    if "gene_offsets" in parts:
        set_gene_offsets(adata, parts["gene_offsets"].T)
    if any(parts.get("is_chosen", ())):
        adata.uns[CHOSEN_MATRIX_KEY] = True
    if design := parts.get("design"):
        adata.uns[DESIGN_KEY] = {
            "formula": design["formula"][0],
            "columns": design["columns"].rename(index=str),
        }
    for message in parts.get("warnings", ()):
        logging.warn(message)
    if "raw" in parts:
        adata.raw = build_adata(parts["raw"])
    return adata


def rename_embedding(name: str, aliases: Mapping[str, str], existing_names: Collection[str]) -> str:
    """Translate an embedding's name, unless that would overwrite another."""
    return aliases[name] if name in aliases and aliases[name] not in existing_names else name


def _add_sample_table(
    adata: AnnData, table: pd.DataFrame, row_names: np.ndarray | None, has_names: bool
) -> None:
    """Match the rows as those of a sample sheet, but keep R's order of levels."""
    table = _convert_missing_strings(table if row_names is None else table.set_axis(row_names))
    metadata = read_sample_metadata(table, encoding="utf-8", sheet=None)
    # In R, a table without row names is usually in the order of the matrix, and has integer covariates.
    has_text_keys = row_names is not None or any(
        table[name].is_unique for name in table.select_dtypes(exclude="number")
    )
    is_named = (
        has_names
        and adata.obs_names.is_unique
        and (has_text_keys or metadata.count_matches(list(adata.obs_names)))
    )
    key_columns = metadata.key_columns if is_named else {}
    replace(metadata, source="samples", key_columns=key_columns, ordered_columns=list(table)).add_to_obs(
        adata
    )


def _set_index(table: pd.DataFrame, names: np.ndarray | None, row_count: int) -> pd.DataFrame:
    index = pd.RangeIndex(row_count).astype(str) if names is None else pd.Index(names).fillna("NA")
    if table.columns.empty:
        return pd.DataFrame(index=index)
    return _convert_missing_strings(table).set_axis(index)


def _convert_missing_strings(table: pd.DataFrame) -> pd.DataFrame:
    """A character column that is entirely NA has dtype object, which h5ad cannot store."""
    return table.astype({name: str for name, dtype in table.dtypes.items() if dtype == np.object_})
