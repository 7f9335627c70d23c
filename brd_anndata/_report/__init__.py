"""The HTML report and the output directory, for Python and the command line."""

from .content import ContrastReport, ListOptions, Report, find_gene_symbols
from .david_lists import write_david
from .methods import describe_fit
from .output_directory import stage_output_directory
from .page import PAGE_FILE, format_digits, format_probability
from .provenance import Provenance
from .write import DEFAULT_MAX_FIGURES, RESULT_FILE, write_chart_files, write_result_files

__all__ = [
    "DEFAULT_MAX_FIGURES",
    "PAGE_FILE",
    "RESULT_FILE",
    "ContrastReport",
    "ListOptions",
    "Provenance",
    "Report",
    "describe_fit",
    "find_gene_symbols",
    "format_digits",
    "format_probability",
    "stage_output_directory",
    "write_chart_files",
    "write_david",
    "write_result_files",
]
