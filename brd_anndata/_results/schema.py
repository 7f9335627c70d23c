"""The layout of `uns[key]`, and the migrations from earlier layouts."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._estimation.base import EXPRESSION_COLUMNS
from .._mixture import RelevanceRule
from .._validation import ensure_list
from .ordering import argsort_genes, invert_permutation, mask_short_lists

type Entry = dict[str, Any]

FORMAT_VERSION = 3
_FORMAT_1_COLUMNS = (
    *("rank_mean", "rank_mode", "v", "effect", "effect_sd", "lfsr", "svalue", "relevant"),
    *("estimate", "se", "pval", "pval_adj"),
)
POSTERIOR_COLUMNS = (*_FORMAT_1_COLUMNS, "df")
VALUE_COLUMNS = (*POSTERIOR_COLUMNS, *EXPRESSION_COLUMNS)
TABLE_COLUMNS = (*VALUE_COLUMNS, "listed")  # of `brd_df`
LIST_DTYPES = {"position": np.int32, "listed_up": bool, "listed_down": bool, "listed_both": bool}
_REQUIRED_COLUMNS = {1: _FORMAT_1_COLUMNS, 2: VALUE_COLUMNS, 3: (*VALUE_COLUMNS, *LIST_DTYPES)}
# Later steps add these entries: each is a dict of `params` and of tables with a column `group`.
ANALYSIS_KEYS = ("enrichment", "gene_sets")
DIAGNOSTIC_COLUMNS = (
    *("n_clusters", "rhat", "ess", "n_draws", "v_error"),
    *("n_relevant", "n_group", "n_reference", "n_factors", "effect_threshold"),
)
# For each transform of format 1, the `scale` and the `effect_unit`.
_FORMAT_1_SCALES = {
    "none": ("values without transformation", ""),
    "log": ("intensities, log-transformed", "log2"),
    "cells": ("counts of cells, scaled to the median library size and log-transformed", "log1p"),
    "bulk": ("counts of samples, normalised for composition and log-transformed", "log2"),
}


def encode_params(params: Mapping[str, Any]) -> dict[str, Any]:
    """With `within`, make `groupby` name no column: scanpy's plots would group by it alone."""
    if not (params.get("groupby") and params.get("within")):
        return dict(params)
    description = f"{params['groupby']} within {', '.join(ensure_list(params['within']))}"
    return {**params, "groupby": description, "groupby_column": params["groupby"]}


def decode_params(params: Mapping[str, Any]) -> dict[str, Any]:
    """The inverse of `encode_params`."""
    arguments = dict(params)
    arguments["groupby"] = arguments.pop("groupby_column", params.get("groupby"))
    return arguments


def is_result(entry: object) -> bool:
    return isinstance(entry, Mapping) and {"format_version", "contrasts"} <= entry.keys()


def is_result_fragment(entry: object) -> bool:
    """Whether `brd_rank` wrote `entry`, complete or not. `ad.concat` keeps only what two results share."""
    params = entry.get("params") if isinstance(entry, Mapping) else None
    return is_result(entry) or (isinstance(params, Mapping) and str(params.get("method")) == "brd")


def check_entry(entry: Entry, key: str) -> None:
    """Reject a result of a later release, and an incomplete one."""
    version = entry.get("format_version", FORMAT_VERSION)
    if version > FORMAT_VERSION:
        raise ValueError(
            f"adata.uns[{key!r}] has format_version {version}, and this release reads versions up to "
            f"{FORMAT_VERSION}. Upgrade brd-anndata."
        )
    required_keys = {"format_version", "params", "genes", "contrasts", "table", "clusters"}
    required_columns = set(_REQUIRED_COLUMNS[version])
    if not (required_keys <= entry.keys() and required_columns <= entry["table"].keys()):
        raise KeyError(
            f"adata.uns[{key!r}] is an incomplete BRD result, as after ad.concat(..., uns_merge=...) of "
            "different fits. Run sc.tl.brd_rank on this object to replace it, or read the original objects."
        )


def migrate_entry(entry: Entry) -> Entry:
    """Return `entry` in the current layout, without modifying it. `format_version` stays as stored."""
    for version in range(entry["format_version"], FORMAT_VERSION):
        entry = _MIGRATIONS[version](entry)
    return entry


def _migrate_format_1(entry: Entry) -> Entry:
    params, contrasts = entry["params"], entry["contrasts"]
    scale, effect_unit = _FORMAT_1_SCALES[params["transform"]]
    added_params = dict.fromkeys(("design", "contrasts", "size_factors", "mask_var")) | {"version": "0.1.0"}
    missing_values = np.broadcast_to(np.nan, entry["table"]["effect"].shape)
    return {
        **entry,
        "params": {**added_params, "groups": "all", "scale": scale, "effect_unit": effect_unit, **params},
        "contrasts": contrasts.assign(kind="slope" if params["continuous"] else "groups", dimension=1),
        "table": dict.fromkeys(VALUE_COLUMNS, missing_values) | entry["table"],
        "warnings": [],
    }


def _migrate_format_2(entry: Entry) -> Entry:
    """Formats 1 and 2 derived the order and the lists from the ranks at each read."""
    table, contrasts = entry["table"], entry["contrasts"]
    is_paper = entry["format_version"] == 1 or entry["params"]["preset"] == "paper"
    rule: RelevanceRule = "rank_mean" if is_paper else "rank_mode"
    rows = []
    for index in range(len(contrasts)):
        columns = {name: values[index] for name, values in table.items()}
        rows.append(
            {"position": invert_permutation(argsort_genes(columns, rule)), **mask_short_lists(columns, rule)}
        )
    return {
        **entry,
        "params": {**entry["params"], "min_effect": None, "relevance_rule": rule},
        "contrasts": contrasts.assign(effect_threshold=np.nan),
        "table": table | {name: np.stack([row[name] for row in rows]) for name in LIST_DTYPES},
    }


_MIGRATIONS = {1: _migrate_format_1, 2: _migrate_format_2}
