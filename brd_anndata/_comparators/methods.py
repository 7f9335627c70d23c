"""One interface to the methods that `sc.tl.brd_compare` compares with BRD."""

from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from .._r.fdrtool import fdrtool
from .._runtime import logging
from .._validation import Parameter, ParameterError, check_choice
from .bdp import bdp
from .bodp import bodp
from .gibbs import gibbs
from .two_groups import TwoGroups

type Method = Literal["bdp", "bodp", "locfdr", "gibbs"]
METHODS: tuple[Method, ...] = get_args(Method.__value__)


def check_fdrtool() -> None:
    """Raise an `ImportError` with installation instructions unless R's fdrtool runs."""
    fdrtool(np.linspace(0.001, 1, 1000), statistic="pvalue")


def is_fdrtool_available() -> bool:
    """Emits a warning with installation instructions if it is not."""
    try:
        check_fdrtool()
    except ImportError as error:
        logging.warn(f"locFDR is omitted. {error}")
        return False
    return True


def resolve_methods(methods: list[Method] | None, model: str) -> list[Method]:
    """Validate `methods` before any of them runs. None selects those that are available for `model`."""
    if methods is None:
        is_available = {"bdp": True, "bodp": model == "full", "locfdr": is_fdrtool_available()}
        return [method for method in METHODS if is_available.get(method)]
    for method in methods:
        check_choice("methods", method, Method)
    if "bodp" in methods and model == "z":
        raise ParameterError(
            t"BODP has no model for z scores. Remove 'bodp' from {Parameter('methods', methods)}, "
            t"or pass {Parameter('model', 'full')}."
        )
    if "locfdr" in methods:
        check_fdrtool()
    return methods


def run_method(
    method: Method, groups: TwoGroups, model: str, **chain_options: Any
) -> tuple[pd.DataFrame, np.ndarray]:
    """Return the method's result columns, and its sort key for each gene: higher is more relevant."""
    data = groups if model == "full" else groups.t
    match method:
        case "bdp":
            table = bdp(data, **chain_options).table
            return table[["v"]], -table["null_prob"].to_numpy()
        case "bodp":
            table = bodp(groups, **chain_options).table
            return table[["r", "log_odp"]], -table["null_prob"].to_numpy()
        case "locfdr":
            table = fdrtool(groups.pvalues, statistic="pvalue")
            return table[["lfdr", "qval"]], -table["qval"].to_numpy()
        case "gibbs":
            table = gibbs(data, **chain_options).table
            return table, table["rank_mean"].to_numpy()
