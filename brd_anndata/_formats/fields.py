"""Parse the text of a field as a number, a missing value or a label."""

import re
from collections.abc import Iterable
from typing import Literal

import numpy as np

from .._validation import format_names

type DecimalMark = Literal[".", ","]

# "null" and "None" are missing values in a numeric column, but as labels they are a genotype and a treatment.
MISSING_LABELS = frozenset({"", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan"})
MISSING_VALUES = MISSING_LABELS | {"Na", "NAN", "null", "NULL", "Null", "None", "none", "-", "."}

# The names that R and pandas give to a column of row numbers.
ROW_NUMBER_COLUMN = re.compile(r"|x|unnamed: 0|\.\.\.1|index", re.IGNORECASE)

_NUMBER = re.compile(r"[-+]?((\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?|inf|infinity)", re.IGNORECASE)
# A superset of _NUMBER: a column of "1 234,5" or "12%" must raise an error, not become an annotation.
_NUMBER_LIKE = re.compile(r"[-+−(<>]?([.,]?\d[\d.,'\s]*(e[-+]?\d+)?|inf|infinity)[-)%]?", re.IGNORECASE)
_GROUPED_DIGITS = re.compile(r"[-+]?[1-9]\d{0,2}([.,]\d{3})+")


def is_number_like(field: str) -> bool:
    return _NUMBER_LIKE.fullmatch(field) is not None


def is_text(field: str) -> bool:
    return field not in MISSING_VALUES and not is_number_like(field)


def parse_number(field: str, decimal: str = ".") -> float | None:
    """Return NaN for a missing value, and None if `field` is not a number."""
    if field in MISSING_VALUES:
        return np.nan
    if decimal == "," and "." in field:
        return None
    field = field.replace(decimal, ".").replace("−", "-")
    return float(field) if _NUMBER.fullmatch(field) else None


def detect_decimal_mark(fields: Iterable[str], delimiter: str) -> str | None:
    """Return the decimal mark of `fields`, or None if it could also be a thousands separator."""
    numbers = [field for field in fields if field not in MISSING_VALUES]
    with_point, with_comma = ([number for number in numbers if mark in number] for mark in ".,")
    mark, marked_numbers = (",", with_comma) if len(with_comma) > len(with_point) else (".", with_point)
    if not marked_numbers or not all(map(_GROUPED_DIGITS.fullmatch, marked_numbers)):
        return mark
    # Numbers with three decimals throughout are common, but 1.200 beside 980 is probably a count.
    has_counts = 10 <= max((float(n) for n in numbers if n.isdecimal()), default=0) < 1000
    conventional_mark = "," if delimiter == ";" else "."
    return None if has_counts or mark != conventional_mark else mark


def is_row_numbering(fields: list[str]) -> bool:
    return fields[:1] in (["0"], ["1"]) and fields == [str(int(fields[0]) + i) for i in range(len(fields))]


def unquote_field(field: str) -> str:
    """Remove enclosing quotes, for formats in which a quote does not protect delimiters."""
    is_quoted = len(field) > 1 and field[0] == field[-1] == '"'
    return field[1:-1].replace('""', '"') if is_quoted else field


def format_fields(fields: Iterable[object], max_count: int = 5) -> str:
    """Quote the first fields for a message. Each is truncated, since a field can be arbitrarily long."""
    return format_names((str(field)[:60] for field in fields), max_count)
