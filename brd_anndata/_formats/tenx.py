"""10x Genomics' matrix directories and HDF5 files, through scanpy."""

from pathlib import Path

import scanpy as sc
from anndata import AnnData

from .fields import format_fields
from .files import convert_read_errors, is_gzipped, make_parse_error

MATRIX_NAME = "matrix.mtx"


def find_10x_matrices(directory: Path) -> list[Path]:
    return sorted(directory.glob(f"*{MATRIX_NAME}*")) or sorted(directory.glob(f"*/*{MATRIX_NAME}*"))


def read_10x_matrix(path: Path) -> AnnData:
    """`path` is the matrix file, or a directory that contains exactly one."""
    matrix_path, *others = find_10x_matrices(path) if path.is_dir() else [path]
    if others:
        names = format_fields(matrix.relative_to(path) for matrix in (matrix_path, *others))
        raise make_parse_error(path, f"found several 10x matrices: {names}. Pass the path of one.")
    prefix, name, _ = matrix_path.name.rpartition(MATRIX_NAME)
    if not name:
        message = (
            f"Matrix Market files are supported only in 10x's layout, as {MATRIX_NAME}. Save an h5ad file."
        )
        raise make_parse_error(path, message)
    with convert_read_errors(path, "10x matrix"):
        return sc.io.read_10x_mtx(matrix_path.parent, prefix=prefix, compressed=is_gzipped(matrix_path))


def read_10x_h5(path: Path) -> AnnData:
    with convert_read_errors(path, "10x HDF5 file"):
        return sc.io.read_10x_h5(path)
