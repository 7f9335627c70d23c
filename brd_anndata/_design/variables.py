"""Columns of `obs` as categorical or numeric variables."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from natsort import natsorted
from pandas.api.types import is_bool_dtype, is_integer_dtype, is_numeric_dtype
from scipy import sparse

from .._matrix.sufficient_statistics import renumber_codes
from .._validation import Parameter, ParameterError, format_names

_MAX_NUMERIC_LABELS = 10
# Ages and QC metrics can have few, replicated values too; only the name distinguishes them from codes.
_MEASUREMENT_NAME = re.compile(r"(?i:(?<![a-z])age(?![a-z])|_counts$)|^n(_|[A-Z])")


@dataclass(frozen=True)
class CategoricalVariable:
    """The code -1 is a missing label."""

    name: str
    codes: np.ndarray
    labels: list[str]

    @classmethod
    def from_column(cls, column: pd.Series) -> Self:
        is_ordered = column.dtype == "category" or is_numeric_dtype(column)
        codes, values = pd.factorize(column, sort=is_ordered)
        # An Index would convert float32's 0.1 to 0.10000000149.
        array = np.asarray(values)
        texts = [str(value) for value in (array if array.dtype == np.float32 else values)]
        labels = [text for text in dict.fromkeys(texts if is_ordered else natsorted(texts)) if text.strip()]
        return cls(str(column.name), np.append(pd.Index(labels).get_indexer(texts), -1)[codes], labels)

    @classmethod
    def combine(cls, variables: Sequence[CategoricalVariable], row_count: int) -> Self:
        """The combinations that occur. Without any variable, that is the single label ""."""
        codes = combine_codes([variable.codes for variable in variables], row_count)
        labels = [
            ", ".join(variable.labels[variable.codes[row]] for variable in variables)
            for row in find_first_rows(codes)
        ]
        return cls(", ".join(variable.name for variable in variables), codes, labels)

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(self.name, self.codes[rows], self.labels)

    def get_column_names(self) -> list[str]:
        return [f"{self.name}[{label}]" for label in self.labels]

    def get_row_labels(self) -> np.ndarray:
        return np.array([*self.labels, ""], object)[self.codes]


type Variable = CategoricalVariable | np.ndarray


def combine_codes(code_arrays: Sequence[np.ndarray], row_count: int) -> np.ndarray:
    """Number the distinct combinations in lexicographic order; -1 where any code is -1."""
    combined = np.zeros(row_count, np.int64)
    for codes in code_arrays:
        is_valid = (combined >= 0) & (codes >= 0)
        keys = np.where(is_valid, combined * (codes.max() + 1) + codes, -1)
        if keys.max() < 4 * row_count:
            combined = renumber_codes(keys)[1]
        else:
            combined = pd.factorize(keys, sort=True)[0] - (not is_valid.all())
    return combined


def find_first_rows(codes: np.ndarray) -> np.ndarray:
    """The first row with each code from 0 up."""
    first_rows = np.zeros(codes.max() + 2, np.int64)
    first_rows[codes[::-1]] = np.arange(len(codes))[::-1]
    return first_rows[:-1]


def make_indicators(codes: np.ndarray, code_count: int | np.integer) -> sparse.csr_array:
    """Rows x codes, with an empty row where the code is -1."""
    is_valid = codes >= 0
    return sparse.csr_array(
        (np.ones(is_valid.sum()), codes[is_valid], np.append(0, is_valid.cumsum())), (len(codes), code_count)
    )


def get_column(obs: pd.DataFrame, name: str) -> pd.Series:
    if not isinstance(name, str | int) or name not in obs.columns:
        raise ValueError(f"{name!r} is not a column of obs. Choose from {format_names(obs.columns)}.")
    if not isinstance(obs[name], pd.Series):
        raise ValueError(f"obs has several columns named {name!r}. Rename all but one.")
    return obs[name]


def is_numeric_column(column: pd.Series) -> bool:
    return is_numeric_dtype(column) and not is_bool_dtype(column)


def encode_variable(column: pd.Series, *, is_code: bool = False) -> Variable:
    is_numeric = is_numeric_column(column) and not is_code
    return convert_to_float(column) if is_numeric else CategoricalVariable.from_column(column)


def is_present(variable: Variable) -> np.ndarray:
    return variable.codes >= 0 if isinstance(variable, CategoricalVariable) else ~np.isnan(variable)


def is_integer_coded(column: pd.Series) -> bool:
    """Whether an integer column numbers patients or batches: few values, nearly all of them replicated."""
    if not is_integer_dtype(column) or _MEASUREMENT_NAME.search(str(column.name)):
        return False
    counts = column.value_counts()
    if len(counts) < 2 or (counts > 1).mean() < 0.75:
        return False
    is_balanced = counts.value_counts().max() >= 0.8 * len(counts)
    return len(counts) <= _MAX_NUMERIC_LABELS or is_balanced or _is_enumeration(counts.index.to_numpy())


def _is_enumeration(values: np.ndarray) -> bool:
    """Whether distinct values count from 0 or 1, as the numbers of clusters do."""
    return not (values % 1).any() and abs(values.min()) <= 1 and values.max() <= 2 * len(values)


def convert_to_float(column: pd.Series) -> np.ndarray:
    try:
        values = column.astype(float).to_numpy()
    except (TypeError, ValueError) as error:
        raise ParameterError(
            t"{Parameter('continuous', True)} needs numbers, but {column.name!r} contains "
            t"{format_names(column.unique(), 4)}. Convert it to numbers, or omit {Parameter('continuous')} "
            t"to compare groups."
        ) from error
    if np.isinf(values).any():
        raise ValueError(f"The column {column.name!r} has infinite values. Set them to NaN to exclude them.")
    return values


def check_categorical(column: pd.Series) -> None:
    """Numbers pass as labels if they are few, or if they count from 0 or 1 as clusters do."""
    if not is_numeric_column(column):
        return
    values = column.dropna().unique().astype(float)
    is_unreplicated = len(values) > max(column.count() / 2, 3)
    if len(values) <= _MAX_NUMERIC_LABELS and not is_unreplicated:
        return
    if is_unreplicated or not _is_enumeration(values):
        conversion = Parameter("categorical", column.name, python='.astype("category")')
        raise ParameterError(
            t"{column.name!r} contains {len(values):,} distinct numbers. Pass "
            t"{Parameter('continuous', True)} for a slope, or convert it with {conversion} if they are "
            t"groups."
        )
