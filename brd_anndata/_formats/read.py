"""Detect the format of an expression file, and dispatch to its reader."""

from collections.abc import Callable, Collection
from functools import partial
from os import PathLike
from pathlib import Path

import pandas as pd
from anndata import AnnData

from .._validation import Parameter, check_choice, ensure_list
from .cls import is_cls
from .count_directory import read_count_files
from .count_file import check_multiple_samples
from .expression_table import SampleAxis, read_expression_table
from .fields import DecimalMark
from .files import check_encoding, get_extension, is_workbook, make_parse_error
from .gct import find_version_index, read_gct
from .geo import is_series_matrix, read_series_matrix
from .lines import Line, read_lines
from .loom import read_loom
from .rds import read_rds
from .sample_sheet import read_sample_metadata
from .stores import is_store, read_store
from .tenx import find_10x_matrices, read_10x_h5, read_10x_matrix

type Reader = Callable[[Path], AnnData]

READER_BY_EXTENSION: dict[str, Reader] = {
    ".h5": read_10x_h5,
    ".hdf5": read_10x_h5,
    ".loom": read_loom,
    ".mtx": read_10x_matrix,
    ".rds": read_rds,
}


def read(
    path: str | PathLike[str],
    *,
    labels: str | PathLike[str] | pd.DataFrame | None = None,
    backed: bool = False,
    samples: SampleAxis | None = None,
    annotations: str | Collection[str] = (),
    decimal: DecimalMark | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    assay: str | None = None,
) -> AnnData:
    """Read an expression file as samples x genes.

    Parameters
    ----------
    path
        A GCT file, a GEO series matrix, a table (CSV, TSV or xlsx), MaxQuant's protein groups, h5ad, zarr,
        loom, a 10x matrix, an R object (.rds), or a directory with one file of counts for each
        sample. Text files and h5ad may be gzipped.
    labels
        A CLS file, whose labels become `obs["label"]`; or a sample sheet (CSV, TSV or xlsx), a GEO
        series matrix or a DataFrame, whose rows are matched to the samples by name and whose columns
        are added to `obs`. A sheet that lists only some of the samples selects them, except in a
        backed store.
    backed
        Keep `X`, the layers and `raw.X` of h5ad and zarr on disk. Other formats are always loaded.
    samples
        Whether a table has its samples in "columns" or "rows". By default this is inferred from `labels`.
    annotations
        Columns of a table that are numeric but are not expression values.
    decimal
        The decimal mark, if it cannot be inferred from the numbers.
    sheet
        The name of the worksheet to read from `path` or, if only `labels` is a workbook, from `labels`.
    encoding
        The encoding of the text files, `labels` included. The default is UTF-8.
    assay
        The assay to read from an R object.

    Returns
    -------
    An AnnData. Missing values are NaN, and genes with duplicate names are all kept.

    Raises
    ------
    ValueError
        If a file is truncated, inconsistent or ambiguous. The message states the line and the fix.

    Examples
    --------
    >>> pd.DataFrame({"s1": [10, 7], "s2": [40, 3]}, index=["TP53", "MYC"]).to_csv("counts.csv")
    >>> sheet = pd.DataFrame({"sample": ["s2", "s1"], "group": ["treated", "control"]})
    >>> adata = brd.io.read("counts.csv", labels=sheet)
    """
    if samples is not None:
        check_choice("samples", samples, SampleAxis)
    if decimal is not None:
        check_choice("decimal", decimal, DecimalMark)
    check_encoding(encoding := encoding or "utf-8")
    path = Path(path).expanduser()
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist.")
    if not isinstance(labels, str | PathLike | pd.DataFrame | None):
        raise TypeError(f"labels must be a path or a DataFrame, not {type(labels).__name__}.")
    labels_path = Path(labels).expanduser() if isinstance(labels, str | PathLike) else None
    if sheet is not None and not is_workbook(path) and not (labels_path and is_workbook(labels_path)):
        raise make_parse_error(path, t"{Parameter('sheet', sheet)} applies only to xlsx files. Omit it.")
    if assay is not None and get_extension(path) != ".rds":
        raise make_parse_error(path, t"{Parameter('assay', assay)} applies only to rds files. Omit it.")
    metadata = None
    if labels is not None:
        labels_sheet = None if is_workbook(path) else sheet
        metadata = read_sample_metadata(labels_path or labels, encoding=encoding, sheet=labels_sheet)
    annotations = ensure_list(annotations)
    reader = partial(read_rds, assay=assay) if assay else _select_reader(path, backed, labels_path, encoding)
    if reader is None:
        lines = read_lines(path, encoding=encoding, sheet=sheet)
        reader = _select_text_reader(path, lines, decimal)
    if reader is None:
        adata = read_expression_table(
            path, lines, metadata, samples=samples, annotations=annotations, decimal=decimal
        )
    elif samples or annotations:
        raise make_parse_error(
            path,
            t"this format has a fixed layout. Omit {Parameter('samples')} and {Parameter('annotations')}.",
        )
    else:
        adata = reader(path)
    if metadata:
        if not (backed and is_store(path)):  # a subset would load the matrix
            adata = metadata.subset_anndata(adata)
        metadata.add_to_obs(adata)
    return adata


def _select_reader(path: Path, backed: bool, labels_path: Path | None, encoding: str) -> Reader | None:
    """Return the reader of a directory or a binary file, and None for a text file or a workbook."""
    if is_store(path):
        return partial(read_store, backed=backed)
    if not path.is_dir():
        return READER_BY_EXTENSION.get(get_extension(path))
    if find_10x_matrices(path):
        return read_10x_matrix
    return partial(read_count_files, labels_path=labels_path, encoding=encoding)


def _select_text_reader(path: Path, lines: list[Line], decimal: DecimalMark | None) -> Reader | None:
    """Return None for a plain table."""
    if (start := find_version_index(lines)) is not None:
        return partial(read_gct, lines=lines[start:], decimal=decimal)
    if is_series_matrix(path, lines):
        return partial(read_series_matrix, lines=lines, decimal=decimal)
    if get_extension(path) == ".gct":
        message = "a GCT file starts with '#1.2' or '#1.3'. Use the extension .tsv for a plain table."
        raise make_parse_error(path, message, lines[0].number)
    if is_cls(lines):
        raise make_parse_error(
            path, t"this is a CLS file. Pass it as {Parameter('labels')}, with the expression file."
        )
    check_multiple_samples(path, lines)
    return None
