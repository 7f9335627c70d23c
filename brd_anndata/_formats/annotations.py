"""Parse sample annotations into numeric and categorical columns."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from .._runtime import logging
from .fields import (
    MISSING_LABELS,
    MISSING_VALUES,
    detect_decimal_mark,
    format_fields,
    is_number_like,
    parse_number,
)

# Missing values in a column that is otherwise numeric. In any other column they are labels.
UNKNOWN_VALUE = re.compile(
    r"unk(nown)?|missing|undetermined|n\W?[ad]\.?|n\.?k\.?|\?+|-+|tbd|"
    r"\[?not[\W_]?(available|applicable|known|determined|reported|recorded|measured|collected)\]?",
    re.IGNORECASE,
)


def parse_annotations(
    path: Path, columns: Mapping[str, Sequence[str]], delimiter: str, index: Sequence[str] | None = None
) -> pd.DataFrame:
    parsed = {name: _parse_column(f"{path}: column {name!r}", f, delimiter) for name, f in columns.items()}
    return pd.DataFrame(parsed, index=index)


def _parse_column(location: str, fields: Sequence[str], delimiter: str) -> np.ndarray | pd.Categorical:
    labels = set(fields) - MISSING_LABELS
    placeholders = {label for label in labels if label in MISSING_VALUES or UNKNOWN_VALUE.fullmatch(label)}
    values = labels - placeholders
    decimal = detect_decimal_mark(values, delimiter)
    is_zero_padded = any(re.match(r"0\d", value) for value in values)
    numbers = {value: parse_number(value, decimal) for value in values} if decimal else {}
    if not numbers or None in numbers.values() or is_zero_padded:
        _warn_if_mostly_numeric(location, values, len(fields))
        return pd.Categorical([unicodedata.normalize("NFC", f) if f in labels else None for f in fields])
    if placeholders:
        logging.warn(f"{location} is numeric, so {format_fields(sorted(placeholders))} is read as missing.")
    column = np.array([numbers.get(field, np.nan) for field in fields], float)
    is_integer = (np.abs(column) < 2**53).all() and (column == column.round()).all()
    return column.astype(int) if is_integer else column


def _warn_if_mostly_numeric(location: str, values: set[str], row_count: int) -> None:
    """A few numbers beside a word, as in "control, 10, 20", are ordinary labels."""
    number_count = sum(map(is_number_like, values))
    is_mostly_numeric = number_count > min(row_count / 2, 4) and 3 * number_count >= 2 * len(values)
    if is_mostly_numeric and not all(map(str.isdecimal, values)):
        example = max(sorted(values), key=lambda value: (parse_number(value) is None, len(value)))
        logging.warn(
            f"{location} is read as text, since {format_fields([example])} is not an unambiguous number. "
            "Write numbers like 1234.5, and NA for a missing value."
        )
