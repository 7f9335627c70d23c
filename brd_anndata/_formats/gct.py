"""GCT 1.2 and 1.3."""

import re
from dataclasses import replace
from pathlib import Path

import pandas as pd
from anndata import AnnData

from .annotations import parse_annotations
from .assembly import build_anndata
from .delimited import split_table
from .files import make_parse_error
from .lines import Line
from .values import parse_matrix, read_text_columns

VERSION_LINE = re.compile(r'[\s"]*#\s*1[.,]([23])[\s",;]*')
CMAP_MISSING_VALUES = ("-666", "-666.0")


def find_version_index(lines: list[Line]) -> int | None:
    """Return the index of the version line, which a title may precede."""
    return next((i for i, line in enumerate(lines[:10]) if VERSION_LINE.fullmatch(line.text)), None)


def read_gct(path: Path, lines: list[Line], decimal: str | None) -> AnnData:
    """`lines` start at the version line."""
    if len(lines) < 4:
        raise make_parse_error(path, "the file is truncated before its first gene.", lines[-1].number)
    version_line, counts_line, *table_lines = lines
    has_annotations = "3" in version_line.text
    counts = [int(count) for count in re.findall(r"\d{1,12}", counts_line.text)]
    if not has_annotations:
        counts += [1, 0]
    if len(counts) != 4 or re.search(r'[^\d\s",;]', counts_line.text):
        expected = "genes and samples" + (", and of the annotations of each" if has_annotations else "")
        raise make_parse_error(path, f"expected the counts of {expected}.", counts_line.number)
    gene_count, sample_count, var_column_count, obs_column_count = counts
    table = split_table(path, table_lines)
    start, stop = 1 + var_column_count, max(i for i, name in enumerate(table.column_names) if name) + 1
    if stop - start != sample_count or not sample_count:
        raise table.make_error(
            f"declares {sample_count} samples, but line {table.header.number} lists {max(stop - start, 0)} "
            f"after {start} columns of gene names and descriptions. Correct the count or the header.",
            counts_line,
        )
    obs_rows = [row.split(table.delimiter) for row in table.rows[:obs_column_count]]
    table = replace(table, rows=table.rows[obs_column_count:])
    if len(table.rows) != gene_count or not gene_count:
        cause = "The file is truncated, or the count" if len(table.rows) < gene_count else "The count"
        raise table.make_error(
            f"declares {gene_count} genes, but {len(table.rows)} follow, up to line {lines[-1].number}. "
            f"{cause} is incorrect.",
            counts_line,
        )
    matrix = parse_matrix(table, list(range(start, stop)), decimal)
    text_columns = read_text_columns(table, [*range(start), *range(stop, len(table.column_names))])
    if any(any(fields) for index, fields in text_columns.items() if index >= stop):
        raise table.make_error("the rows have more fields than the header. Name every sample.")
    obs_columns = {
        row[0]: ["" if f in CMAP_MISSING_VALUES else f for f in row[start:stop]] for row in obs_rows
    }
    obs = parse_annotations(path, obs_columns, "\t", table.column_names[start:stop])
    var_names = table.column_names[1:start] if has_annotations else ["description"]
    var = pd.DataFrame({name: text_columns[i] for i, name in enumerate(var_names, 1)}, index=text_columns[0])
    return build_anndata(path, matrix, obs, var.mask(var.isin(CMAP_MISSING_VALUES)))
