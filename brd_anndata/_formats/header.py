"""Locate a table's header below a preamble of titles, comments and group names."""

import re
from collections.abc import Iterator
from itertools import zip_longest

from .fields import is_text
from .lines import Line

MAX_PREAMBLE_ROWS = 200


def find_header_index(
    rows: list[Line], delimiter: str, column_count: int, name_pattern: re.Pattern[str] | None
) -> int:
    """Return the index of the first full row that has a field matching `name_pattern`.

    Without a pattern, return that of the first full row that does not merely group the names below it.
    """
    full_rows = _iter_full_rows(rows, delimiter, column_count)
    last_index = len(rows) - 1
    if not name_pattern:
        for index, fields in full_rows:
            if index == last_index:
                break
            next_names = list(filter(None, rows[index + 1].split(delimiter)[1:]))
            has_more_distinct_names = len(set(next_names)) > len(set(fields[1:]) - {""})
            if not (has_more_distinct_names and all(map(is_text, next_names))):
                return index
        return 0
    candidates = dict(full_rows)
    # In a column with repeated values, "patient" is a label, not a column name.
    columns = [list(filter(None, column)) for column in zip_longest(*candidates.values())]
    unique_columns = [column for column in columns if len(set(column)) == len(column)]
    names = {field for column in unique_columns for field in column if name_pattern.fullmatch(field)}
    matches = [i for i, fields in candidates.items() if len(fields) > 1 and names.intersection(fields)]
    return next((index for index in [*matches, *candidates] if index < last_index), 0)


def _iter_full_rows(rows: list[Line], delimiter: str, column_count: int) -> Iterator[tuple[int, list[str]]]:
    """Yield the leading rows with more than half as many non-empty fields as the last rows have."""

    def count_non_empty(fields: list[str]) -> int:
        return sum(map(bool, fields[1:]))

    expected_count = max(count_non_empty(row.split(delimiter)) for row in rows[-5:])
    line_numbers = {row.number for row in rows[: MAX_PREAMBLE_ROWS + 1]}
    for index, row in enumerate(rows[:MAX_PREAMBLE_ROWS]):
        fields = row.split(delimiter)
        is_comment = len(fields) < column_count - 1 and fields[0].startswith("#")
        # R's header has one field fewer. So may a title, but an empty line usually follows a title.
        is_r_header = len(fields) == column_count - 1 and row.number + 1 in line_numbers
        if not is_comment and 2 * (count_non_empty(fields) + is_r_header) > expected_count:
            yield index, fields
