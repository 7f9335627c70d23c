"""Read a gene list from a text file or a workbook."""

import re
from pathlib import Path

from .._formats.delimited import detect_delimiter
from .._formats.files import make_parse_error
from .._formats.lines import read_lines
from .._validation import format_names

_GENE_COLUMN_NAME = re.compile(
    r"(hgnc|gene|probe(.?set)?|feature|ensembl(.gene)?|entrez)s?[\W_]?(id|name|symbol|list)?s?|symbols?|names?|ids?|x",
    re.IGNORECASE,
)
_MAX_PREAMBLE_ROWS = 20


def read_gene_list(path: Path, encoding: str = "utf-8", sheet: str | None = None) -> list[str]:
    """Read one gene per line, all genes on one line, or a table's column with a name such as "gene"."""
    lines = [
        line for line in read_lines(path, encoding=encoding, sheet=sheet) if not line.text.startswith("#")
    ]
    # A space delimits only quoted fields, as R writes them. A delimiter in few lines is part of a name.
    candidates = "\t;, " if any('" ' in line.text for line in lines) else "\t;,"
    delimiter = detect_delimiter(lines, candidates, min_fraction=0.5)
    rows = [line.split(delimiter) for line in lines]
    if len(rows) == 1:
        return rows[0] if len(rows[0]) > 1 else rows[0][0].split()
    for header_index, header in enumerate(rows[:_MAX_PREAMBLE_ROWS]):
        names = list(filter(_GENE_COLUMN_NAME.fullmatch, header))
        if len(names) > 1:
            message = f"any of the columns {format_names(names)} could name the genes. Keep only one."
            raise make_parse_error(path, message, lines[header_index].number)
        if names:
            body = rows[header_index + 1 :]
            # R omits the header field above its row names.
            column_index = header.index(names[0]) + all(len(row) == len(header) + 1 for row in body)
            return [row[column_index] for row in body if len(row) > column_index]
    for line, row in zip(lines, rows, strict=True):
        if any(row[1:]):
            message = "several columns. Write one gene per line, or name the column of genes 'gene'."
            raise make_parse_error(path, message, line.number)
    return [row[0] for row in rows]
