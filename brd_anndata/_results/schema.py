"""The layout of `uns[key]`, and the migrations from earlier layouts."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._estimation.base import EXPRESSION_COLUMNS

type Entry = dict[str, Any]

FORMAT_VERSION = 2
_FORMAT_1_COLUMNS = (
    *("rank_mean", "rank_mode", "v", "effect", "effect_sd", "lfsr", "svalue", "relevant"),
    *("estimate", "se", "pval", "pval_adj"),
)
POSTERIOR_COLUMNS = (*_FORMAT_1_COLUMNS, "df")
TABLE_COLUMNS = (*POSTERIOR_COLUMNS, *EXPRESSION_COLUMNS)
DIAGNOSTIC_COLUMNS = (
    *("n_clusters", "rhat", "ess", "n_draws", "v_error"),
    *("n_relevant", "n_group", "n_reference", "n_factors"),
)
# For each transform of format 1, the `scale` and the `effect_unit`.
_FORMAT_1_SCALES = {
    "none": ("values without transformation", ""),
    "log": ("intensities, log-transformed", "log2"),
    "cells": ("counts of cells, scaled to the median library size and log-transformed", "log1p"),
    "bulk": ("counts of samples, normalised for composition and log-transformed", "log2"),
}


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
    required_columns = set(_FORMAT_1_COLUMNS if version == 1 else TABLE_COLUMNS)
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
    added_params = dict.fromkeys(("design", "contrasts", "size_factors", "mask_var"))
    missing_values = np.broadcast_to(np.nan, entry["table"]["effect"].shape)
    return {
        **entry,
        "params": {**added_params, "groups": "all", "scale": scale, "effect_unit": effect_unit, **params},
        "contrasts": contrasts.assign(kind="slope" if params["continuous"] else "groups", dimension=1),
        "table": dict.fromkeys(TABLE_COLUMNS, missing_values) | entry["table"],
        "warnings": [],
    }


_MIGRATIONS = {1: _migrate_format_1}
