"""Split lines into a header and rows of equal length."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from .._validation import Message, Parameter, ParameterError
from .files import make_parse_error
from .header import find_header_index
from .lines import Line, split_fields

DELIMITERS = "\t;,| "  # in order of precedence
MAX_LINES_PER_FIELD = 50


@dataclass(frozen=True)
class DelimitedTable:
    """A table in which every row has one field for each column name."""

    path: Path
    delimiter: str
    header: Line
    column_names: list[str]
    rows: list[Line]

    def make_error(self, message: Message, row: Line | None = None) -> ParameterError:
        """Return an error located at `row`, by default at the header."""
        return make_parse_error(self.path, message, (row or self.header).number)


def detect_delimiter(lines: list[Line], candidates: str = DELIMITERS, *, min_fraction: float = 0) -> str:
    """Return the candidate that splits the most lines into the same number of fields, or else a tab.

    A candidate must split more than `min_fraction` of the lines.
    """
    if not lines or lines[0].values is not None:
        return "\t"
    texts = [line.text for line in dict.fromkeys(lines[:20] + lines[-40:])]
    # A line with an unpaired quote may be only a part of its row.
    texts = [text for text in texts if text.count('"') % 2 == 0] or texts
    scores = {}
    for delimiter in candidates:
        field_counts = [count for text in texts if (count := _count_fields(text, delimiter)) > 1]
        if len(field_counts) > min_fraction * len(texts):
            scores[delimiter] = max(Counter(field_counts).values())
    return max(scores, key=scores.__getitem__, default="\t")


def split_table(
    path: Path, lines: list[Line], *, has_preamble: bool = False, name_pattern: re.Pattern[str] | None = None
) -> DelimitedTable:
    """With `has_preamble`, search for the header, and prefer a row with a field matching `name_pattern`."""
    delimiter = detect_delimiter(lines)
    records = list(_iter_records(path, lines, delimiter))
    sheet_hint = t" If it is in another worksheet, pass {Parameter('sheet')}." if lines[0].values else ""
    if len(records) < 2:
        raise make_parse_error(path, t"the table needs a header and at least one row of data.{sheet_hint}")
    rows = [row for row, _ in records]
    column_count = Counter(field_count for _, field_count in records[:0:-1]).most_common(1)[0][0]
    if column_count < 2:
        hint = sheet_hint or " Delimit columns by tabs, commas or semicolons."
        raise make_parse_error(path, t"the table has only one column.{hint}")
    header_index = find_header_index(rows, delimiter, column_count, name_pattern) if has_preamble else 0
    (header, header_field_count), *body = records[header_index:]
    names = header.split(delimiter)
    while names and not names[-1]:
        names.pop()
    # R omits the field above the row names.
    is_r_header = has_preamble and len(names) == header_field_count == column_count - 1 and names[0]
    if is_r_header and any(row.split(delimiter)[-1] for row, _ in body[-20:]):
        names.insert(0, "")
    names += [""] * (column_count - len(names))
    table = DelimitedTable(path, delimiter, header, names, rows[header_index + 1 :])
    return replace(
        table, rows=[row if n == len(names) else _pad_or_trim_row(table, row, n) for row, n in body]
    )


def _count_fields(text: str, delimiter: str) -> int:
    """Return 0 if a quote is not closed. For speed, only the text up to the last quote is split."""
    if delimiter == " ":
        text = re.sub(" +", " ", text.strip())
    end = text.rfind('"') + 1
    if not end:
        return text.count(delimiter) + 1
    try:
        *fields, sentinel = split_fields(f"{text[:end]}{delimiter}.", delimiter)
    except ValueError:
        return 0
    return len(fields) + text.count(delimiter, end) if sentinel == "." else 0


def _iter_records(path: Path, lines: list[Line], delimiter: str) -> Iterator[tuple[Line, int]]:
    """Yield each row and its field count. A quoted field may span several lines."""
    remaining_lines = iter(lines)
    for line in remaining_lines:
        if delimiter == " ":
            line = line._replace(text=line.text.strip())
        field_count = len(line.values) if line.values else _count_fields(line.text, delimiter)
        yield (line, field_count) if field_count else _join_lines(path, line, remaining_lines, delimiter)


def _join_lines(path: Path, line: Line, next_lines: Iterator[Line], delimiter: str) -> tuple[Line, int]:
    """Append lines to `line` until its quote is closed."""
    text = line.text
    for next_line in islice(next_lines, MAX_LINES_PER_FIELD):
        text += "\n" + next_line.text
        if field_count := _count_fields(text, delimiter):
            spans_multiple_records = delimiter != " " and text.count(delimiter) >= 2 * (field_count - 1) > 2
            if spans_multiple_records:
                break
            return Line(line.number, text), field_count
    message = "a quote is not closed. Remove it, or check whether the file is truncated."
    raise make_parse_error(path, message, line.number)


def _pad_or_trim_row(table: DelimitedTable, row: Line, field_count: int) -> Line:
    """Adjust `row` to the header's length, provided that only unnamed, empty fields are added or removed."""
    column_count = len(table.column_names)
    if field_count < column_count and not any(table.column_names[field_count:]):
        return Line(row.number, row.text + table.delimiter * (column_count - field_count))
    if field_count > column_count and not any(row.split(table.delimiter)[column_count:]):
        return Line(row.number, row.text.rsplit(table.delimiter, field_count - column_count)[0])
    if field_count > column_count:
        hint = f"Quote fields that contain {table.delimiter!r}."
    elif row is table.rows[-1]:
        hint = "The file is truncated, or ends with a footer that must be removed."
    else:
        hint = "Write NA for a missing value."
    raise table.make_error(
        f"{field_count} fields, but the table (header on line {table.header.number}) has {column_count} "
        f"columns. {hint}",
        row,
    )
