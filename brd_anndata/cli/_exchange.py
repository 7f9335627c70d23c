"""`brd exchange`, which the R package runs. r_bridge/brd/R/command.R is the client.

A request names a public function, such as "get.df". Its module determines what the response contains.
"""

import inspect
import os
import warnings
from collections.abc import Callable, Collection
from importlib import import_module
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._formats.atomic_write import write_atomically
from .._formats.download import COLLECTIONS
from .._formats.r_parts import build_adata
from .._mixture import Prior
from .._r.serialization import read_serialized, write_serialized
from .._r.values import RValue, decode_value, encode_value
from .._standalone.fit import fit_effects
from .._validation import ParameterError, check_choice, format_names
from ..get._r_entries import build_r_entries, deserialize_entry
from ._r_messages import format_condition

PROTOCOL_VERSION = 2
_PYTHON_ONLY_PARAMETERS = {"adata", "copy", "ax", "show", "estimate", "se", "df"}
_PLOT_DPI = 200
_PLOT_EXTENSIONS = (".pdf", ".png", ".svg", ".jpg", ".tiff")

type Options = dict[str, Any]


def exchange(directory: Path) -> None:
    """Read the R package's request from DIRECTORY, and write the response there."""
    answer_request(directory)
    os._exit(0)  # R waits for the process, and the interpreter's shutdown would take a sixth of its time.


def answer_request(directory: Path) -> None:
    response: dict[str, Any] = {}
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        # anndata's remedy does not apply in R, and results are stored by position.
        warnings.filterwarnings("ignore", "(Variable|Observation) names are not unique")
        try:
            response["value"] = encode_value(_run_request(read_serialized(directory / "request")))
        except Exception as error:
            response["error"] = format_condition(error)
    response["warnings"] = list(dict.fromkeys(format_condition(warning.message) for warning in caught))
    write_serialized(encode_value(response), directory / "response")


def _run_request(request: RValue) -> Any:
    fields = dict(zip(request.attributes["names"].data, request.data, strict=True))
    if (version := _decode_option(fields["version"])) != PROTOCOL_VERSION:
        raise ValueError(
            f"The R package uses protocol version {version}, and the brd command {PROTOCOL_VERSION}. "
            "Install both from the same release."
        )
    options, parts = _decode_options(fields["options"]), decode_value(fields["parts"])
    if (stored_result := decode_value(fields["stored_result"])) is None:
        adata = build_adata(parts)
    else:
        with warnings.catch_warnings(action="ignore"):  # The fit has warned about the object.
            adata = build_adata(parts)
        adata.uns[options["key"]] = deserialize_entry(stored_result)

    module_name, _, name = _decode_option(fields["function_name"]).partition(".")
    if module_name == "fit_effects":
        return _rank_estimates(parts["estimates"].set_axis(adata.var_names), options)
    module = import_module(f"brd_anndata.{module_name}")
    if module_name == "pl":
        check_choice("kind", name, module.__all__)
    run = {"tl": _run_tool, "get": _run_getter, "pl": _run_plot, "io": _run_writer}[module_name]
    return run(getattr(module, name), adata, options)


def _run_tool(function: Callable, adata: AnnData, options: Options) -> dict[str, Any]:
    original_var = adata.var.copy()
    _call(function, adata, **options)
    key = options.get("key") or options.get("key_added", "brd")
    changed_columns = [name for name in adata.var if not adata.var[name].equals(original_var.get(name))]
    return {"entries": build_r_entries(adata, key), "columns": adata.var[changed_columns]}


def _rank_estimates(estimates: pd.DataFrame, options: Options) -> dict[str, Any]:
    name, key = options.pop("name"), options.pop("key_added", "brd")
    fit = _call(fit_effects, estimates["estimate"], estimates["se"], estimates["df"], **options)
    adata = fit.to_anndata(name, key_added=key)
    return {"entries": build_r_entries(adata, key), "columns": adata.var}


def _run_getter(function: Callable, adata: AnnData, options: Options) -> Any:
    value = _call(function, adata, **options)
    # The index may repeat a name, which R's row names cannot.
    has_index = isinstance(value, pd.DataFrame) and value.index.name is not None
    return value.reset_index(allow_duplicates=True) if has_index else value


def _run_plot(function: Callable, adata: AnnData, options: Options) -> np.ndarray | None:
    """Save the figure as `file`, or else return its width x height pixels, packed as in R's nativeRaster."""
    import matplotlib.pyplot as plt

    plt.switch_backend("agg")
    if (path := options.pop("file")) is not None:
        check_choice("The extension of file", Path(path).suffix.lower(), _PLOT_EXTENSIONS)
    _check_option_names(function, options)
    function(adata, show=False, **options)
    figure = plt.gcf()
    plt.close(figure)
    if path is not None:
        with write_atomically(path) as temporary_path:
            figure.savefig(temporary_path, dpi=_PLOT_DPI, bbox_inches="tight")
        return None
    figure.savefig(buffer := BytesIO(), format="png", dpi=_PLOT_DPI, bbox_inches="tight")
    buffer.seek(0)
    return np.rint(255 * plt.imread(buffer)).astype(np.uint8).view(np.int32)[..., 0].T


def _run_writer(function: Callable, adata: AnnData, options: Options) -> str:
    return str(_call(function, adata, **options))


def _call(function: Callable, /, *arguments: Any, **options: Any) -> Any:
    _check_option_names(function, options)
    return function(*arguments, **options)


def _check_option_names(function: Callable, names: Collection[str]) -> None:
    valid_names = [
        name for name in inspect.signature(function).parameters if name not in _PYTHON_ONLY_PARAMETERS
    ]
    if unknown_names := [name for name in names if name not in valid_names]:
        raise ParameterError(
            f"Unknown options: {format_names(unknown_names)}. Choose from {', '.join(valid_names)}."
        )


def _decode_options(value: RValue) -> Options:
    options = _decode_option(value)
    if isinstance(prior := options.get("prior"), dict):
        options["prior"] = _call(Prior, **{name: pair and tuple(pair) for name, pair in prior.items()})
    for name in options.keys() & {"genes", "gene_sets"}:
        options[name] = _restore_gene_lists(options[name])
    return options


def _restore_gene_lists(value: Any) -> Any:
    """In a named list, a scalar is a list of one gene, unless it names a GMT file or a collection."""
    if not isinstance(value, dict):
        return value
    return {
        name: _restore_gene_lists(item) if _is_collection(item) else [item] for name, item in value.items()
    }


def _is_collection(value: Any) -> bool:
    return not np.isscalar(value) or value in COLLECTIONS or ".gmt" in str(value).lower()


def _decode_option(value: RValue) -> Any:
    """R has no scalars, and its literals are doubles: one element becomes a scalar, and 2 an int."""
    if value.type == "NULL":
        return None
    if value.type == "list":
        if "class" in value.attributes:  # a data frame
            return decode_value(value)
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
