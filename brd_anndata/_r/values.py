"""Python values in R's data model, whether they are transferred through memory or through a file."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import sparse

NA_INTEGER = np.iinfo(np.int32).min
MAX_INTEGER = np.iinfo(np.int32).max
_NA_DOUBLE_BITS = 0x7FF0_0000_0000_07A2
_MAX_EXACT_DOUBLE = 2**53

type RType = Literal["NULL", "logical", "integer", "double", "character", "list", "raw", "S4"]


@dataclass(frozen=True)
class RValue:
    """`data` is a list of RValue or a 1-D array, in which NA is None, NaN or NA_INTEGER."""

    type: RType
    data: Any = ()
    attributes: dict[str, RValue] = field(default_factory=dict)

    def with_attributes(self, attributes: Mapping[str, Any]) -> RValue:
        return RValue(self.type, self.data, {name: encode_value(item) for name, item in attributes.items()})

    def copy_numbers(self, destination: np.ndarray) -> None:
        """Write `data` to an int32 or float64 buffer, with NaN as R's NA."""
        destination[:] = self.data
        if self.type == "double" and np.isnan(self.data.min(initial=0)):
            destination.view(np.uint64)[np.isnan(self.data)] = _NA_DOUBLE_BITS


def encode_value(value: Any) -> RValue:
    """Convert None, a scalar, bytes, an array, a Series, a sparse matrix, a DataFrame or a mapping."""
    if isinstance(value, RValue):
        return value
    if value is None:
        return RValue("NULL")
    if isinstance(value, bytes):
        return RValue("raw", np.frombuffer(value, np.uint8))
    if isinstance(value, Mapping | pd.DataFrame):
        attributes: dict[str, Any] = {"names": _encode_strings(np.array(list(map(str, value)), object))}
        if isinstance(value, pd.DataFrame):
            row_names = RValue("integer", np.array([NA_INTEGER, -len(value)]))
            attributes |= {"class": "data.frame", "row.names": row_names}
        return RValue("list", [encode_value(item) for _, item in value.items()]).with_attributes(attributes)
    if sparse.issparse(value):
        return _encode_sparse(value)
    if np.ndim(value) > 1:
        elements = np.asarray(value).ravel(order="F")
        vector = _encode_numbers(elements) if elements.dtype.kind in "biuf" else encode_value(elements)
        return vector.with_attributes({"dim": list(np.shape(value))})
    return _encode_column(pd.Series(value))


def _encode_column(column: pd.Series) -> RValue:
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes = column.cat.codes.to_numpy(np.int32)
        return RValue("integer", np.where(codes < 0, NA_INTEGER, codes + 1)).with_attributes(
            {
                "levels": _encode_strings(column.cat.categories.to_numpy(object)),
                "class": ["ordered", "factor"] if column.cat.ordered else "factor",
            }
        )
    if column.dtype == object:
        column = column.convert_dtypes()
    kind = column.dtype.kind
    is_integer = kind in "iu" and column.notna().any()
    magnitude = max(-int(column.min()), int(column.max())) if is_integer else 0
    if kind not in "biuf" or magnitude > _MAX_EXACT_DOUBLE:  # A double would round such identifiers.
        return _encode_strings(column.to_numpy(object))
    if not column.hasnans:
        return _encode_numbers(column.to_numpy())
    doubles = column.to_numpy(float, na_value=np.nan)
    if kind == "f" or magnitude > MAX_INTEGER:
        return RValue("double", doubles)
    return RValue("logical" if kind == "b" else "integer", np.nan_to_num(doubles, nan=NA_INTEGER))


def _encode_numbers(numbers: np.ndarray) -> RValue:
    kind = numbers.dtype.kind
    is_int32 = kind in "iu" and numbers.min(initial=0) > NA_INTEGER and numbers.max(initial=0) <= MAX_INTEGER
    return RValue("logical" if kind == "b" else "integer" if is_int32 else "double", numbers)


def _encode_strings(values: np.ndarray) -> RValue:
    strings = np.array(list(map(str, values)), object)
    if "\0" in "".join(strings):
        invalid = next(string for string in strings if "\0" in string)
        raise ValueError(f"{invalid!r} contains a NUL character, which R's strings cannot. Remove it.")
    strings[pd.isna(values)] = None
    return RValue("character", strings)


def _encode_sparse(matrix: Any) -> RValue:
    if matrix.nnz > MAX_INTEGER:
        raise ValueError(
            f"The matrix has {matrix.nnz:,} non-zero values, and R's limit is {MAX_INTEGER:,}. "
            "Pass a subset of the cells."
        )
    matrix = matrix.tocsc()
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    slots = {
        "i": RValue("integer", matrix.indices),
        "p": RValue("integer", matrix.indptr),
        "x": RValue("double", matrix.data),
        "Dim": list(matrix.shape),
    }
    return RValue("S4").with_attributes(slots)


def decode_value(value: RValue) -> Any:
    """Convert a vector, factor, matrix, dgCMatrix, data frame or list. The result owns its memory."""
    attributes = {name: decode_value(item) for name, item in value.attributes.items()}
    classes = set(attributes.get("class", ()))
    if value.type == "NULL":
        return None
    if value.type == "raw":
        return value.data.tobytes()
    if value.type == "S4":
        return sparse.csc_matrix(tuple(attributes[slot] for slot in "xip"), shape=tuple(attributes["Dim"]))
    if value.type == "list":
        items, names = list(map(decode_value, value.data)), list(attributes.get("names", ()))
        if "data.frame" in classes:
            return pd.DataFrame(dict(enumerate(items))).set_axis(names, axis=1)
        return dict(zip(names or range(len(items)), items, strict=True))
    if "factor" in classes:
        levels = pd.Index(attributes["levels"])
        codes = np.maximum(value.data, 0) - 1
        # R allows NA as a level; pandas does not.
        factor = pd.Categorical.from_codes(codes, levels.fillna("\0"), ordered="ordered" in classes)
        return factor.remove_categories("\0") if levels.hasnans else factor
    array = value.data.copy().reshape(attributes.get("dim", -1), order="F")
    return array if value.type == "character" else _decode_numbers(array, is_logical=value.type == "logical")


def _decode_numbers(numbers: np.ndarray, *, is_logical: bool) -> Any:
    if numbers.dtype.kind == "f":
        numbers[np.isnan(numbers)] = np.nan  # R's NA is a signalling NaN, which makes NumPy warn.
        return numbers
    is_missing = numbers == NA_INTEGER
    if not is_missing.any():
        return numbers.astype(bool) if is_logical else numbers
    if numbers.ndim > 1:
        return np.where(is_missing, np.nan, numbers)
    if is_logical:
        return pd.arrays.BooleanArray(numbers.astype(bool), is_missing)
    return pd.arrays.IntegerArray(numbers, is_missing)
