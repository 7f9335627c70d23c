"""The options that several commands share."""

from collections.abc import Collection
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer
from anndata import AnnData

from .._enrichment.term_clusters import parse_stringency
from .._formats.download import COLLECTIONS
from .._report import stage_output_directory
from .._results import Direction
from .._validation import format_names


def declare_option(help_text: str, metavar: str | None = None, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=help_text, metavar=metavar, **settings)


def declare_file_option(help_text: str, metavar: str = "FILE") -> Any:
    return declare_option(help_text, metavar, exists=True, dir_okay=False)


Out = Annotated[
    Path | None, declare_option("Write the tables, figures and report.html here.", "DIR", "--out", "-o")
]
Overwrite = Annotated[bool, declare_option("Replace the results in --out.", None, "--overwrite")]
MaxFigures = Annotated[
    int, declare_option("Include figures and sample values for this many contrasts.", "N", min=0)
]

Sheet = Annotated[str | None, declare_option("The worksheet to read; by default the first.", "NAME")]
Encoding = Annotated[str, declare_option("The encoding of the text files.", "NAME")]

Groups = Annotated[
    list[str] | None, declare_option("A group to select; by default all. Repeat for more.", "GROUP")
]
MinRank = Annotated[
    int | None,
    declare_option(
        "List the relevant genes from this rank up instead of the short list; 1 lists all.", "N", min=1
    ),
]
ListDirection = Annotated[
    Direction | None,
    declare_option("The genes to list. By default up against the rest, and otherwise both."),
]
GeneSymbols = Annotated[str | None, declare_option("The gene annotation that names the genes.", "COLUMN")]

GENE_SETS_OPTION = declare_option(
    f"Test the gene sets of a GMT file, or of {', '.join(COLLECTIONS)}. Repeat for more.", "GMT|NAME"
)
MinCount = Annotated[
    int, declare_option("Keep DAVID's terms with at least this many relevant genes.", "N", min=1)
]
MaxEase = Annotated[float, declare_option("Keep terms with at most this EASE score.", "P", min=0, max=1)]
MinSize = Annotated[
    int | None,
    declare_option(
        "Test terms with at least this many tested genes; by default 10, and 1 for DAVID's test.", "N", min=1
    ),
]
MaxSize = Annotated[
    int, declare_option("Test terms with at most this many tested genes; 0 for no limit.", "N", min=0)
]
AnnotatedOnly = Annotated[
    bool,
    declare_option(
        "Count only the genes that a GMT file names, as DAVID does. Turn off for a few signatures."
    ),
]
Clusters = Annotated[bool, declare_option("Also cluster the terms.")]
Stringency = Annotated[
    list[str] | None,
    declare_option("Set a threshold of the clustering, as in kappa=0.35. Repeat for more.", "NAME=VALUE"),
]


def parse_stringency_options(assignments: list[str] | None) -> dict[str, float]:
    thresholds = {}
    for assignment in assignments or ():
        name, _, value = assignment.partition("=")
        try:
            thresholds[name.replace("-", "_")] = int(value) if value.isdecimal() else float(value)
        except ValueError:
            raise ValueError(f"--stringency {assignment!r} must be NAME=NUMBER, as in kappa=0.35.") from None
    parse_stringency(thresholds)  # raises before the fit starts
    return thresholds


def stage_output(
    out: Path | None, *, overwrite: bool, input_paths: Collection[Path] = ()
) -> AbstractContextManager[Path | None]:
    """`stage_output_directory`, or None without `--out`."""
    return stage_output_directory(out, overwrite=overwrite, input_paths=input_paths) if out else nullcontext()


def check_column(option_name: str, column: str | None, columns: Collection[str]) -> None:
    if column is not None and column not in columns:
        raise ValueError(f"{option_name} {column!r} is not a column. Choose from {format_names(columns)}.")


def check_gene_symbols(adata: AnnData, column: str | None) -> None:
    raw_columns = () if adata.raw is None else adata.raw.var
    check_column("--gene-symbols", column, dict.fromkeys([*adata.var, *raw_columns]))
