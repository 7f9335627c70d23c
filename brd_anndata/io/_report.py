"""The output directory of `brd rank`, from Python."""

from dataclasses import replace
from os import PathLike
from pathlib import Path

from anndata import AnnData

from .._report import (
    DEFAULT_MAX_FIGURES,
    PAGE_FILE,
    ListOptions,
    Provenance,
    Report,
    stage_output_directory,
    write_result_files,
)
from .._results import ColumnRef, Direction
from .._validation import check_integer


def write_report(
    adata: AnnData,
    output_directory: str | PathLike,
    *,
    title: str | None = None,
    min_rank: int | None = None,
    direction: Direction | None = None,
    gene_symbols: ColumnRef | None = None,
    max_figures: int = DEFAULT_MAX_FIGURES,
    overwrite: bool = False,
    key: str = "brd",
) -> Path:
    """Write report.html and the other files of `brd rank --out` for a stored result and its pathways.

    The samples' values and their plots need the matrix that was fitted, and are omitted without it.

    Parameters
    ----------
    title
        The heading of the page.
    min_rank, direction, gene_symbols
        Select and name each contrast's list, as in `sc.get.brd_genes`. By default as `sc.tl.brd_enrich` did.
    max_figures
        Include figures and sample values for this many contrasts: those with most relevant genes.
    overwrite
        Replace an earlier report. Other files in `output_directory` are preserved.
    key
        The `key_added` of `sc.tl.brd_rank`.

    Returns
    -------
    The path of report.html. If the call fails or is interrupted, no file changes.

    Examples
    --------
    >>> adata = sc.datasets.pbmc68k_reduced()
    >>> sc.tl.brd_rank(adata, "bulk_labels", groups="CD19+ B", inference="map")
    >>> brd.io.write_report(adata, "b_cells", title="B cell markers").name
    'report.html'
    """
    check_integer("max_figures", max_figures, 0)
    provenance = Provenance.read(adata, "BRD results")
    options = ListOptions(min_rank, direction, gene_symbols)
    report = Report(adata, key, options, replace(provenance, source=title or provenance.source))
    target = Path(output_directory).expanduser()
    input_paths = [adata.filename] if adata.isbacked else []
    with stage_output_directory(target, overwrite=overwrite, input_paths=input_paths) as directory:
        write_result_files(report, directory, (), max_figures)
    return target / PAGE_FILE
