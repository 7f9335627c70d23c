"""Tab-separated output: quoted for spreadsheets, or unquoted for DAVID and GSEA."""

import re
from collections.abc import Iterable
from os import PathLike

import pandas as pd

from .atomic_write import write_atomically

FORMULA_PREFIX = re.compile(r"\s*[=+\-@]|[\t\r]")


def escape_formula(value: object) -> object:
    """Prefix an apostrophe to a string that a spreadsheet would evaluate as a formula."""
    return f"'{value}" if isinstance(value, str) and FORMULA_PREFIX.match(value) else value


def write_tsv(table: pd.DataFrame, path: str | PathLike) -> None:
    """Write `table`, without its index, so that it is safe to open in a spreadsheet."""
    escaped = table.apply(
        lambda column: column if column.dtype.kind in "biufM" else column.map(escape_formula)
    ).rename(columns=escape_formula)
    with write_atomically(path) as temporary_path:
        # The writer quotes fields that contain a character of the line terminator; CRLF covers both.
        escaped.to_csv(temporary_path, sep="\t", index=False, lineterminator="\r\n")


def encode_tab_separated(rows: Iterable[Iterable[str]]) -> bytes:
    """Join the fields of each row verbatim, for formats without quoting."""
    lines = []
    for row in map(list, rows):
        line = "\t".join(row)
        if line.count("\t") >= len(row) or "\n" in line or "\r" in line:
            invalid_field = next(field for field in row if set(field) & set("\t\r\n"))
            raise ValueError(
                f"{invalid_field!r} contains a tab or a line break, which this format forbids. Rename it."
            )
        lines.append(f"{line}\n")
    return "".join(lines).encode()
