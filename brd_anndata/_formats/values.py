"""Parse the body of a table: numeric columns into a matrix, and the other columns as strings."""

import io
import os
import re
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd

from .._validation import Parameter, ParameterError
from .delimited import DelimitedTable
from .fields import MISSING_VALUES, detect_decimal_mark, format_fields, is_number_like, parse_number
from .lines import Line, split_fields
from .workbook import FieldValue

SAMPLED_FIELD_COUNT = 20_000
FIELDS_PER_BLOCK = 250_000
THREAD_COUNT = min(4, os.process_cpu_count() or 1)


def sample_columns(table: DelimitedTable) -> list[tuple[str, ...]]:
    """Return the fields of each column in an evenly spaced subset of the rows."""
    row_count = min(len(table.rows), max(8, SAMPLED_FIELD_COUNT // len(table.column_names)))
    indices = np.linspace(0, len(table.rows) - 1, row_count).round().astype(int)
    return list(zip(*(table.rows[i].split(table.delimiter) for i in indices), strict=True))


def read_text_columns(table: DelimitedTable, indices: list[int]) -> dict[int, list[str]]:
    """Split each row only up to the last of `indices`."""
    delimiter, field_count = table.delimiter, max(indices) + 1
    prefix = _compile_prefix_pattern(delimiter, field_count)
    columns: dict[int, list[str]] = {index: [] for index in indices}
    for row in table.rows:
        if row.values is None and delimiter != " " and '"' not in row.text:
            fields = row.text.split(delimiter, field_count)
        else:
            match = None if row.values else prefix.match(row.text)
            fields = split_fields(match[0], delimiter) if match else row.split(delimiter)
        for index, column in columns.items():
            column.append(fields[index].strip())
    return columns


def _compile_prefix_pattern(delimiter: str, field_count: int) -> re.Pattern[str]:
    """Match the first fields of a row, each with its delimiter, by the csv module's rules for quotes."""
    escaped = re.escape(delimiter)
    return re.compile(f'(?: *+(?:"[^"]*+")*+[^{escaped}]*+{escaped}){{{field_count}}}')


def parse_matrix(table: DelimitedTable, numeric_indices: list[int], decimal: str | None) -> np.ndarray:
    """Return columns x rows. Raise an error if a field is neither a number nor a missing value."""
    parser = _BlockParser(table, numeric_indices, decimal)
    matrix = np.empty((len(numeric_indices), len(table.rows)))
    block_size = max(1, FIELDS_PER_BLOCK // len(table.column_names))

    def parse_block(start: int) -> None:
        matrix[:, start : start + block_size] = parser.parse_rows(table.rows[start : start + block_size]).T

    with ThreadPoolExecutor(THREAD_COUNT) as executor:
        list(executor.map(parse_block, range(0, len(table.rows), block_size)))
    return matrix


class _BlockParser:
    def __init__(self, table: DelimitedTable, numeric_indices: list[int], decimal: str | None) -> None:
        self.table, self.numeric_indices = table, numeric_indices
        # The numbers of a worksheet are already parsed, so they say nothing about the decimal mark.
        columns = [] if table.header.values else sample_columns(table)
        self.sampled_fields = {field for i in numeric_indices if columns for field in columns[i]}
        # If the sampled fields have no mark, a block that has one takes the slow path, which detects it.
        has_mark = any("." in field or "," in field for field in self.sampled_fields - MISSING_VALUES)
        self.decimal = decimal or (self._detect_decimal_mark([]) if has_mark else None)

    def parse_rows(self, rows: list[Line]) -> np.ndarray:
        values = self._parse_csv(rows) if rows[0].values is None else None
        return (self._parse_fields(rows) if values is None else values).reshape(len(rows), -1)

    def _parse_csv(self, rows: list[Line]) -> np.ndarray | None:
        """The fast path. Return None unless pandas reads every numeric field."""
        delimiter, start = self.table.delimiter, self.numeric_indices[0]
        prefix = _compile_prefix_pattern(delimiter, start)
        texts = [row.text[match.end() :] for row in rows if (match := prefix.match(row.text))]
        is_text_field = np.ones((len(rows), len(self.table.column_names)), bool)
        is_text_field[:, self.numeric_indices] = False
        # Each field is read as a line of one long column, because pandas has a fixed cost for each column.
        values = pd.read_csv(
            io.BytesIO(delimiter.join([*texts, ""]).encode()),
            sep="\0",
            lineterminator=delimiter,
            names=["value"],
            skiprows=np.flatnonzero(is_text_field[:, start:]).tolist() or None,
            skip_blank_lines=False,
            decimal=self.decimal or "\1",
            na_values=MISSING_VALUES,
            keep_default_na=False,
            low_memory=False,
        )["value"]
        is_valid = values.dtype.kind in "iuf" and len(values) == len(rows) * len(self.numeric_indices)
        return values.to_numpy(float) if is_valid else None

    def _parse_fields(self, rows: list[Line]) -> np.ndarray:
        """Parse the rows of a worksheet, or rows with unusual fields, and locate an invalid field."""
        fields = np.array([row.values or row.split(self.table.delimiter) for row in rows], object)
        codes, distinct_fields = pd.factorize(fields[:, self.numeric_indices].ravel())
        decimal = self.decimal or self._detect_decimal_mark(distinct_fields)
        numbers = [parse_number(f, decimal) if isinstance(f, str) else f for f in distinct_fields]
        if None in numbers:
            row_index, column = divmod(
                int(np.argmax(codes == numbers.index(None))), len(self.numeric_indices)
            )
            raise self._make_number_error(rows[row_index], self.numeric_indices[column], decimal)
        return np.array(numbers, float)[codes]

    def _detect_decimal_mark(self, block_values: Iterable[FieldValue]) -> str:
        fields = sorted(self.sampled_fields.union(value for value in block_values if isinstance(value, str)))
        if mark := detect_decimal_mark(fields, self.table.delimiter):
            return mark
        example = max(fields, key=lambda field: is_number_like(field) and not field.lstrip("-").isdigit())
        raise self.table.make_error(
            t"{example!r} could contain a decimal mark or a thousands separator. Save the numbers without "
            t"thousands separators, or pass {Parameter('decimal', ',')} or {Parameter('decimal', '.')}.",
            next(row for row in self.table.rows if example in row.text),
        )

    def _make_number_error(self, row: Line, column_index: int, decimal: str) -> ParameterError:
        fields = row.split(self.table.delimiter)
        if is_number_like(fields[column_index]):
            hint = t"Write numbers like -1234{decimal}5, with one decimal mark throughout."
        elif row is self.table.rows[0] and not any(map(is_number_like, fields[1:])):
            hint = t"Remove this second header row; sample annotations belong in a sample sheet."
        else:
            hint = t"Write NA for a missing value, or list the column in {Parameter('annotations')}."
        field, column_name = format_fields([fields[column_index]]), self.table.column_names[column_index]
        return self.table.make_error(t"{field} in column {column_name!r} is not a number. {hint}", row)
