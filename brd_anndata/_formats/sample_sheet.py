"""Read sample annotations from a sample sheet, a CLS file, a GEO series matrix or a DataFrame."""

import re
from enum import IntEnum
from pathlib import Path
from typing import Any

import pandas as pd

from .._validation import Parameter, ParameterError
from .annotations import parse_annotations
from .cls import is_cls, read_cls
from .delimited import split_table
from .fields import ROW_NUMBER_COLUMN, format_fields, is_row_numbering
from .files import get_extension
from .geo import is_series_matrix, read_series_metadata
from .lines import Line, read_lines
from .sample_metadata import SampleMetadata

SAMPLE_COLUMN = re.compile(
    r"(sample|cell|array|patient|subject|file)s?[\W_]?(id|name)?s?|barcodes?|id|name", re.IGNORECASE
)
EXPLICIT_SAMPLE_COLUMN = re.compile(r"samples?[\W_]*(id|name|number|num|no|nr)?s?\W*", re.IGNORECASE)
ORDER_COLUMN = re.compile(r".*(order|position|rank)|row[\W_]?(number|no)?|#|no\.?|nr\.?", re.IGNORECASE)


class KeyPriority(IntEnum):
    """How strongly a column's name suggests that it contains the sample names."""

    ORDER = -1
    OTHER = 0
    SYNONYM = 1
    SAMPLE = 2


def read_sample_metadata(labels: Path | pd.DataFrame, *, encoding: str, sheet: str | None) -> SampleMetadata:
    if isinstance(labels, pd.DataFrame):
        return _convert_dataframe(labels)
    lines = read_lines(labels, encoding=encoding, sheet=sheet)
    if get_extension(labels) == ".cls" or is_cls(lines):
        return SampleMetadata(str(labels), read_cls(labels, lines), {}, [], ordered_columns=["label"])
    if is_series_matrix(labels, lines):
        return read_series_metadata(labels, lines)
    return _parse_sample_sheet(labels, lines)


def _parse_sample_sheet(path: Path, lines: list[Line]) -> SampleMetadata:
    sheet = split_table(path, lines, has_preamble=True, name_pattern=SAMPLE_COLUMN)
    rows = [row.split(sheet.delimiter) for row in sheet.rows]
    columns: dict[str, list[str]] = {}
    for index, (name, *fields) in enumerate(zip(sheet.column_names, *rows, strict=True)):
        if name in columns:
            raise sheet.make_error(f"two columns are named {name!r}. Rename one.")
        if name or any(fields):
            columns[name or f"column {index + 1}"] = fields
    table = parse_annotations(path, columns, sheet.delimiter)
    key_columns, priorities = _rank_key_columns(columns)
    return SampleMetadata(str(path), table, key_columns, [f"line {r.number}" for r in sheet.rows], priorities)


def _convert_dataframe(table: pd.DataFrame) -> SampleMetadata:
    source = t"{Parameter('labels')}"
    if table.columns.has_duplicates:
        duplicates = format_fields(table.columns[table.columns.duplicated()])
        raise ParameterError(t"{source} has two columns named {duplicates}. Rename one.")
    columns = {name: [str(value).strip() for value in table[name]] for name in table}
    # An index of consecutive integers can be a RangeIndex even if it came from a named column.
    if table.index.name is not None or not isinstance(table.index, pd.RangeIndex):
        columns = {table.index.name: [str(name).strip() for name in table.index]} | columns
    elif not any(SAMPLE_COLUMN.fullmatch(str(name)) or _is_identifier_column(table[name]) for name in table):
        columns = {}
    key_columns, priorities = _rank_key_columns(columns)
    row_locations = [f"row {i + 1}" for i in range(len(table))]
    ordered_columns = list(table.select_dtypes("category"))
    return SampleMetadata(source, table, key_columns, row_locations, priorities, ordered_columns)


def _is_identifier_column(column: pd.Series) -> bool:
    return column.dtype.kind != "f" and column.nunique() > 0.75 * len(column)


def _rank_key_columns(columns: dict[Any, list[str]]) -> tuple[dict[object, list[str]], dict[object, int]]:
    """Return the columns that may contain the sample names, and their priorities."""
    priorities = {name: _get_key_priority(str(name)) for name in columns}
    for name, sample_names in columns.items():
        if priorities[name] is KeyPriority.SAMPLE and len(set(sample_names)) > 0.75 * len(sample_names):
            # Samples named 1 to n match any numbering, which would hide a mismatch in the sample column.
            is_numeric = 2 * sum(map(str.isdecimal, sample_names)) > len(sample_names)
            excluded = {
                other
                for other, fields in columns.items()
                if priorities[other] < KeyPriority.SAMPLE
                and _is_numbering(fields)
                and (is_numeric or priorities[other] is KeyPriority.ORDER or _is_default_name(other))
            }
            return {name: columns[name] for name in columns if name not in excluded}, dict(priorities)
    return columns, dict(priorities)


def _get_key_priority(name: str) -> KeyPriority:
    if EXPLICIT_SAMPLE_COLUMN.fullmatch(name):
        return KeyPriority.SAMPLE
    if ORDER_COLUMN.fullmatch(name):
        return KeyPriority.ORDER
    # "id" and "name" could describe the row as well as the sample.
    is_synonym = SAMPLE_COLUMN.fullmatch(name) and name.lower() not in {"id", "name"}
    return KeyPriority.SYNONYM if is_synonym else KeyPriority.OTHER


def _is_default_name(name: object) -> bool:
    return name is None or name == "column 1" or bool(ROW_NUMBER_COLUMN.fullmatch(str(name)))


def _is_numbering(fields: list[str]) -> bool:
    return is_row_numbering(sorted(fields, key=lambda field: (len(field), field)))
