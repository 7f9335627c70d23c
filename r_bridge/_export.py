"""AnnData and its BRD results as Bioconductor's containers."""

from os import PathLike
from typing import Any, Literal

import numpy as np
from anndata import AnnData
from scipy import sparse

from brd_anndata._formats.atomic_write import write_atomically
from brd_anndata._formats.r_parts import EMBEDDINGS, rename_embedding
from brd_anndata._r.convert import to_robject
from brd_anndata._r.session import start_r
from brd_anndata._r.values import MAX_INTEGER
from brd_anndata._validation import check_choice
from brd_anndata.get._r_entries import build_r_entries

from ._scripts import call_r


def to_sce(adata: AnnData, *, assay: str | None = None, key: str = "brd") -> Any:
    """Return a SingleCellExperiment, as an rpy2 object.

    `X` becomes the assay named `assay`: by default the name that it had in R, or else "X". Layers become
    further assays, `obsm` reducedDims, `obsp` colPairs and `raw` the altExp "raw".
    The results are in `rowData`, and `metadata(sce)[[key]]` contains each contrast's table.

    Examples
    --------
    >>> sce = r_bridge.to_sce(adata, assay="logcounts")
    """
    r_names = {scanpy_name: r_name for r_name, scanpy_name in EMBEDDINGS.items()}
    parts = _collect_parts(adata, _get_assay_name(adata) if assay is None else assay) | {
        "results": _collect_results(adata, key),
        "obsm": {
            rename_embedding(name, r_names, adata.obsm): m
            for name, m in adata.obsm.items()
            if np.ndim(m) == 2
        },
        "obsp": {name: sparse.csc_matrix(graph) for name, graph in adata.obsp.items()},
    }
    if adata.raw is not None:
        parts["raw"] = _collect_gene_parts(adata.raw, {"X": adata.raw.X}) | {
            "obs": adata.obs[[]],
            "obs_names": adata.obs_names,
        }
    return to_robject(call_r("as_sce", parts, packages=("SingleCellExperiment",)))


def to_eset(adata: AnnData, *, key: str = "brd") -> Any:
    """Return an ExpressionSet, as an rpy2 object.

    `X` becomes `exprs` and layers further elements of `assayData`, all dense. The results are in `fData`,
    and `notes(eset)[[key]]` contains each contrast's table.

    Examples
    --------
    >>> eset = r_bridge.to_eset(adata)
    """
    parts = _collect_parts(adata, "exprs")
    for axis in ("obs", "var"):
        if not parts[f"{axis}_names"].is_unique:
            raise ValueError(
                f"An ExpressionSet requires unique {axis}_names. Call adata.{axis}_names_make_unique() first."
            )
    if adata.n_obs * adata.n_vars > MAX_INTEGER:
        raise ValueError(f"An ExpressionSet is dense, and limited to {MAX_INTEGER:,} values. Use to_sce.")
    if adata.X is None:  # An ExpressionSet requires `exprs`.
        parts["assays"]["exprs"] = np.full(adata.shape[::-1], np.nan)
    annotation = adata.uns.get("annotation")
    parts |= {
        "assays": {name: m.toarray() if sparse.issparse(m) else m for name, m in parts["assays"].items()},
        "results": _collect_results(adata, key),
        "annotation": annotation if isinstance(annotation, str) else None,
    }
    return to_robject(call_r("as_eset", parts, packages=("Biobase",)))


def write_rds(
    data: Any, path: str | PathLike, *, kind: Literal["sce", "eset"] = "sce", key: str = "brd"
) -> None:
    """Write a file for R's `readRDS`: an AnnData as a container of this `kind`, or any R object unchanged.

    Examples
    --------
    >>> r_bridge.write_rds(adata, "study.rds", kind="eset")
    """
    check_choice("kind", kind, ("sce", "eset"))
    if isinstance(data, AnnData):
        data = to_sce(data, key=key) if kind == "sce" else to_eset(data, key=key)
    if not isinstance(data, start_r().Sexp):
        raise TypeError(f"data must be an AnnData or an R object, not {type(data).__name__}.")
    with write_atomically(path) as temporary_path:
        call_r("write_rds_file", data, str(temporary_path))


def _get_assay_name(adata: AnnData) -> str:
    """The name that `from_r` recorded, unless `X` has since been replaced by a transformed matrix."""
    name = adata.uns.get("X_name", "X")
    return "X" if name in adata.layers or (name == "counts" and "log1p" in adata.uns) else name


def _collect_parts(adata: AnnData, assay: str) -> dict[str, Any]:
    # anndata lists X among the layers, under None.
    layers = {name: layer for name, layer in adata.layers.items() if name is not None}
    if assay in layers:
        raise ValueError(f"X and a layer would both be named {assay!r} in R. Rename the layer.")
    assays = layers if adata.X is None else {assay: adata.X, **layers}
    return _collect_gene_parts(adata, assays) | {"obs": adata.obs, "obs_names": adata.obs_names}


def _collect_gene_parts(data: Any, assays: dict[str, Any]) -> dict[str, Any]:
    if not all(isinstance(matrix, np.ndarray) or sparse.issparse(matrix) for matrix in assays.values()):
        raise ValueError("Export to R requires in-memory matrices. Pass adata.to_memory().")
    return {"assays": {name: m.T for name, m in assays.items()}, "var": data.var, "var_names": data.var_names}


def _collect_results(adata: AnnData, key: str) -> dict[str, Any]:
    if key == "brd" and key not in adata.uns:
        return {}
    return {name: entry for name, entry in build_r_entries(adata, key).items() if entry is not None}
