"""Call R functions through rpy2. Data is transferred as memory, never as R source code."""

import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .session import load_scripts, require_packages, start_r
from .values import RValue, decode_value, encode_value

_DECODED_ATTRIBUTES = {"names", "dim", "levels", "class", "i", "p", "x", "Dim"}


def call_function(directory: Path, name: str, *args: Any, packages: Iterable[str] = ()) -> Any:
    """Call a function of the scripts in `directory`. R's errors and warnings become Python's."""
    require_packages(*packages)
    function = load_scripts(directory)[name]
    value, errors, messages = load_scripts()["call_with_conditions"](function, *map(to_r, args))
    for message in to_python(messages):
        warnings.warn(f"R: {message}", stacklevel=3)
    if len(errors):
        raise ValueError(to_python(errors)[0])
    return value


def to_r(value: Any) -> Any:
    return value if isinstance(value, start_r().Sexp) else _write_sexp(encode_value(value))


def to_python(sexp: Any) -> Any:
    return decode_value(_read_sexp(sexp))


def to_robject(sexp: Any) -> Any:
    """Wrap an R object in rpy2's high-level class, regardless of the user's active converters."""
    from rpy2 import robjects

    with robjects.default_converter.context():
        return robjects.default_converter.rpy2py(sexp)


def _write_sexp(value: RValue) -> Any:
    r = start_r()
    attributes = {name: _write_sexp(item) for name, item in value.attributes.items()}
    match value.type:
        case "NULL":
            return r.NULL
        case "S4":
            require_packages("Matrix")
            return load_scripts()["make_sparse_matrix"](**attributes)
        case "list":
            sexp = r.ListSexpVector(list(map(_write_sexp, value.data)))
        case "character":
            # One block of UTF-8 is fast, and independent of the locale.
            block = "".join([f"{string}\0" for string in value.data]).encode()
            raw = r.ByteSexpVector.from_memoryview(memoryview(block))
            sexp = load_scripts()["unpack_strings"](raw, to_r(pd.isna(value.data)))
        case "raw":
            sexp = r.ByteSexpVector.from_memoryview(memoryview(value.data.tobytes()))
        case _:
            sexp = r.baseenv["vector"](value.type, float(len(value.data)))
            value.copy_numbers(_get_buffer(sexp))
    if "dim" in attributes:  # In place, since `structure` would copy the matrix.
        sexp.do_slot_assign("dim", attributes.pop("dim"))
    return r.baseenv["structure"](sexp, **attributes) if attributes else sexp


def _read_sexp(sexp: Any) -> RValue:
    types = start_r().RTYPES
    if sexp.typeof == types.NILSXP:
        return RValue("NULL")
    names = _DECODED_ATTRIBUTES.intersection(sexp.list_attrs())
    attributes = {name: _read_sexp(sexp.do_slot(name)) for name in names}
    match sexp.typeof:
        case types.S4SXP:
            return RValue("S4", (), attributes)
        case types.VECSXP:
            return RValue("list", list(map(_read_sexp, sexp)), attributes)
        case types.STRSXP:
            block, is_missing = load_scripts()["pack_strings"](sexp)
            strings = np.array(_get_buffer(block).tobytes().decode().split("\0")[: len(sexp)], object)
            strings[_get_buffer(is_missing).astype(bool)] = None
            return RValue("character", strings, attributes)
        case types.LGLSXP:
            return RValue("logical", _get_buffer(sexp), attributes)
        case types.INTSXP:
            return RValue("integer", _get_buffer(sexp), attributes)
    return RValue("double", _get_buffer(sexp), attributes)


def _get_buffer(vector: Any) -> np.ndarray:
    """Return a 1-D view of R's memory, which is valid only while `vector` is alive."""
    if len(vector):
        return np.asarray(vector.memoryview()).ravel(order="F")
    return np.empty(0, float if vector.typeof == start_r().RTYPES.REALSXP else np.int32)
