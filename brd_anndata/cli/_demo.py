"""`brd demo`."""

from .. import tl
from .._report import DEFAULT_MAX_FIGURES, ListOptions, Provenance, Report, write_result_files
from ._console import record_warnings
from ._options import MaxFigures, Out, Overwrite, stage_output
from ._summary import format_result_summary, print_summary


def demo(
    out: Out = None, overwrite: Overwrite = False, max_figures: MaxFigures = DEFAULT_MAX_FIGURES
) -> None:
    """Find the markers of ten blood cell types in scanpy's example data. Needs no network."""
    import scanpy as sc

    with record_warnings() as warnings, stage_output(out, overwrite=overwrite) as directory:
        adata = sc.datasets.pbmc68k_reduced()
        tl.rank(adata, "bulk_labels")
        report = Report(adata, "brd", ListOptions(), Provenance("pbmc68k_reduced", dict(warnings)))
        if directory:
            write_result_files(report, directory, warnings.values(), max_figures)
    print_summary(format_result_summary(report), out)
