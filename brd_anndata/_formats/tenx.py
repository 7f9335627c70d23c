"""10x Genomics' matrix directories and HDF5 files."""

from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.utils import make_index_unique
from scipy import sparse
from scipy.io import mmread

from .._runtime import logging
from .delimited import detect_delimiter
from .fields import format_fields
from .files import convert_read_errors, make_parse_error
from .lines import read_lines

MATRIX_NAME = "matrix.mtx"
GENE_TYPE = "Gene Expression"


def find_10x_matrices(directory: Path) -> list[Path]:
    return sorted(directory.glob(f"*{MATRIX_NAME}*")) or sorted(directory.glob(f"*/*{MATRIX_NAME}*"))


def read_10x_matrix(path: Path) -> AnnData:
    """`path` is the matrix file, or a directory that contains exactly one.

    scanpy's reader infers the compression and the columns from the file names, which GEO's files contradict.
    """
    matrix_path, *others = find_10x_matrices(path) if path.is_dir() else [path]
    if others:
        names = format_fields(matrix.relative_to(path) for matrix in (matrix_path, *others))
        raise make_parse_error(path, f"found several 10x matrices: {names}. Pass the path of one.")
    if MATRIX_NAME not in matrix_path.name:
        message = (
            f"Matrix Market files are supported only in 10x's layout, as {MATRIX_NAME}. Save an h5ad file."
        )
        raise make_parse_error(path, message)
    with convert_read_errors(path, "10x matrix"):
        barcodes = pd.read_csv(_find_file(matrix_path, "barcodes"), sep="\t", header=None, dtype=str)
        lines = read_lines(_find_file(matrix_path, "features", "genes"))
        delimiter = detect_delimiter(lines, "\t;,", min_fraction=0.5)
        features = pd.DataFrame([line.split(delimiter) for line in lines])
        var = features.rename(columns={0: "gene_ids", 2: "feature_types"}).filter(
            ["gene_ids", "feature_types"]
        )
        var.index = make_index_unique(pd.Index(features.get(1, features[0]).array))
        matrix = sparse.csr_matrix(mmread(matrix_path, spmatrix=False).T, dtype=np.float32)
        return _select_features(path, AnnData(matrix, pd.DataFrame(index=barcodes[0].array), var))


def _find_file(matrix_path: Path, *stems: str) -> Path:
    prefix = matrix_path.name.rpartition(MATRIX_NAME)[0]
    paths = [matrix_path.with_name(f"{prefix}{stem}.tsv{suffix}") for stem in stems for suffix in ("", ".gz")]
    if not (path := next(filter(Path.is_file, paths), None)):
        raise make_parse_error(
            matrix_path, f"its directory needs one of {format_fields(p.name for p in paths)}."
        )
    return path


def read_10x_h5(path: Path) -> AnnData:
    import scanpy as sc  # slow, and it would import this package

    with convert_read_errors(path, "10x HDF5 file"):
        return _select_features(path, sc.io.read_10x_h5(path, gex_only=False))


def _select_features(path: Path, adata: AnnData) -> AnnData:
    """Types of features differ in depth, so only one is kept: genes, or else the first."""
    types = list(dict.fromkeys(adata.var.get("feature_types", [GENE_TYPE])))
    if types == [GENE_TYPE]:
        return adata
    kept_type = GENE_TYPE if GENE_TYPE in types else types[0]
    logging.warn(f"{path} has features of type {format_fields(types)}. Those of type {kept_type!r} are read.")
    return adata[:, adata.var["feature_types"] == kept_type].copy()
