"""`brd exchange`, which the R package runs. r_bridge/brd/R/command.R is the client."""

import inspect
import json
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from anndata import AnnData

from .. import get, tl
from .._formats.r_parts import build_adata
from .._mixture import Prior
from .._r.serialization import read_serialized, write_serialized
from .._r.values import RValue, decode_value, encode_value
from .._validation import Parameter, ParameterError, format_message, format_names
from ..io._r_results import build_r_entries, deserialize_entry

PROTOCOL_VERSION = 1
_FUNCTIONS: dict[str, Callable] = {"rank": tl.rank, "df": get.df, "genes": get.genes}


def exchange(directory: Path) -> None:
    """Read the R package's request from DIRECTORY, and write the response there."""
    response: dict[str, Any] = {}
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        # anndata's remedy does not apply in R, and results are stored by position.
        warnings.filterwarnings("ignore", "(Variable|Observation) names are not unique")
        try:
            response["value"] = encode_value(_run_request(read_serialized(directory / "request")))
        except Exception as error:
            response["error"] = _format_condition(error)
    response["warnings"] = list(dict.fromkeys(_format_condition(warning.message) for warning in caught))
    write_serialized(encode_value(response), directory / "response")


def _run_request(request: RValue) -> Any:
    fields = dict(zip(request.attributes["names"].data, request.data, strict=True))
    if (version := _decode_option(fields["version"])) != PROTOCOL_VERSION:
        raise ValueError(
            f"The R package uses protocol version {version}, and the brd command {PROTOCOL_VERSION}. "
            "Install both from the same release."
        )
    function = _FUNCTIONS[_decode_option(fields["function_name"])]
    options = _decode_option(fields["options"])
    _check_option_names(function, options)
    adata = build_adata(decode_value(fields["parts"]))
    if function is tl.rank:
        return _rank_genes(adata, options)
    adata.uns[options["key"]] = deserialize_entry(decode_value(fields["stored_result"]))
    return function(adata, **options)


def _check_option_names(function: Callable, options: dict[str, Any]) -> None:
    valid_names = [name for name in inspect.signature(function).parameters if name not in {"adata", "copy"}]
    if unknown_names := [name for name in options if name not in valid_names]:
        raise ParameterError(
            f"Unknown options: {format_names(unknown_names)}. Choose from {', '.join(valid_names)}."
        )


def _rank_genes(adata: AnnData, options: dict[str, Any]) -> dict[str, Any]:
    if isinstance(prior := options.get("prior"), dict):
        _check_option_names(Prior, prior)
        options["prior"] = Prior(**{name: pair and tuple(pair) for name, pair in prior.items()})
    key, original_var = options.setdefault("key_added", "brd"), adata.var.copy()
    tl.rank(adata, **options)
    changed_columns = [name for name in adata.var if not adata.var[name].equals(original_var.get(name))]
    return {"entries": build_r_entries(adata, key), "columns": adata.var[changed_columns]}


def _decode_option(value: RValue) -> Any:
    """R has no scalars, and its literals are doubles: one element becomes a scalar, and 2 an int."""
    if value.type == "NULL":
        return None
    if value.type == "list":
        items = list(map(_decode_option, value.data))
        if "names" not in value.attributes:
            return items
        names = value.attributes["names"].data
        if "" in names or len(set(names)) < len(names):
            raise ValueError(f"The names of a list must be unique and non-empty: {format_names(names)}.")
        return dict(zip(names, items, strict=True))
    items = [
        int(item) if isinstance(item, float) and item.is_integer() else item
        for item in decode_value(value).tolist()
    ]
    return items[0] if len(items) == 1 else items


def _format_condition(condition: Exception | str) -> str:
    if isinstance(condition, KeyError):  # str() would quote the message
        return str(condition.args[0])
    return format_message(
        getattr(condition, "template", str(condition) or repr(condition)), _format_parameter
    )


def _format_parameter(parameter: Parameter) -> str:
    return (
        parameter.name if parameter.value is ... else f"{parameter.name} = {_format_r_value(parameter.value)}"
    )


def _format_r_value(value: object) -> str:
    match value:
        case None:
            return "NULL"
        case bool():
            return str(value).upper()
        case str():
            return json.dumps(value, ensure_ascii=False)
        case list() | tuple():
            return f"c({', '.join(map(_format_r_value, value))})"
    return str(value)
