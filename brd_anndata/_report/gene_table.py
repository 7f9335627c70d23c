"""The statistics that the page shows for each gene: in a short list, and in the table of all genes."""

from base64 import b64encode
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from .._results import StoredContrast
from .content import ContrastReport, Report
from .page import MIN_PROBABILITY

MAX_TABLE_ROWS = 200_000  # genes x contrasts, at about 50 bytes each
_MAX_LIST_ROWS, _MIN_ROWS_PER_LIST, _MAX_ROWS_PER_LIST = 5000, 5, 100
_UPPER_QUANTILE = 0.975


def compute_intervals(contrast: StoredContrast, indices: np.ndarray) -> dict[str, np.ndarray]:
    """`effect`, and the bounds of its 95% interval. The z model has no posterior, and uses `estimate`."""
    if contrast.is_z_model:
        df = np.nan_to_num(contrast["df"][indices], nan=np.inf, posinf=np.inf)  # format 1 stores no df
        effect, margin = contrast["estimate"][indices], contrast["se"][indices] * stdtrit(df, _UPPER_QUANTILE)
    else:
        effect, margin = contrast["effect"][indices], contrast["effect_sd"][indices] * ndtri(_UPPER_QUANTILE)
    minimum = 0 if contrast.kind == "joint" else -np.inf
    return {"effect": effect, "low": np.maximum(effect - margin, minimum), "high": effect + margin}


def select_shown_genes(report: Report, section: ContrastReport) -> np.ndarray:
    """The start of the short list. A longer one, which `min_rank` selects, is in the table of all genes."""
    count = np.clip(_MAX_LIST_ROWS // len(report.contrasts), _MIN_ROWS_PER_LIST, _MAX_ROWS_PER_LIST)
    return section.short_list[:count]


def build_list_rows(report: Report, section: ContrastReport) -> list[dict[str, Any]]:
    """`size` is the effect as it is printed, and `bar` its interval in percent of the longest one."""
    contrast, indices = section.contrast, select_shown_genes(report, section)
    effect, low, high = compute_intervals(contrast, indices).values()
    signed = np.c_[effect, low, high]
    magnitudes = np.where(effect[:, None] < 0, -signed[:, [0, 2, 1]], signed)
    names = ("pval_adj", "relevant", "mean_group", "mean_reference", "pct_group", "pct_reference")
    columns = {
        "index": indices,
        "gene": contrast.result.labels[indices],
        "direction": np.where(effect < 0, "down", "up"),
        "size": list(np.exp2(magnitudes.clip(max=1000)) if section.has_fold_changes else signed),
        "bar": list(100 * magnitudes.clip(min=0) / magnitudes.max(initial=1e-300)),
        **{name: contrast[name][indices] for name in names},
    }
    return pd.DataFrame(columns).to_dict("records")


def build_table_data(report: Report) -> dict[str, Any]:
    """What explorer.js reads. Past `MAX_TABLE_ROWS`, only significant genes, and then only the first."""
    masks = [section.contrast.is_tested for section in report.contrasts]
    scope = "tested"
    if sum(map(np.count_nonzero, masks)) > MAX_TABLE_ROWS:
        masks, scope = [s.contrast.is_significant | s.is_listed for s in report.contrasts], "significant"
    max_count = MAX_TABLE_ROWS
    if sum(map(np.count_nonzero, masks)) > MAX_TABLE_ROWS:
        max_count, scope = MAX_TABLE_ROWS // len(masks), "first"
    tables, result = [], report.result
    is_named = np.zeros(len(result.genes), bool)
    for section, mask in zip(report.contrasts, masks, strict=True):
        mask = mask.copy()
        mask[section.contrast.sort_genes(mask)[max_count:]] = False
        mask[select_shown_genes(report, section)] = True
        is_named |= mask
        tables.append(_encode_contrast(section, section.contrast.sort_genes(mask)))
    labels, identifiers = (np.where(is_named, names, "") for names in (result.labels, result.genes))
    return {
        "scope": scope,
        "maxCount": max_count,
        "genes": list(map(str, labels)),
        "identifiers": None if result.gene_symbols is None else list(map(str, identifiers)),
        "contrasts": tables,
    }


def _encode_contrast(section: ContrastReport, indices: np.ndarray) -> dict[str, Any]:
    contrast = section.contrast
    flags = contrast.is_significant + 2 * contrast["relevant"] + 4 * section.is_listed
    columns = {
        "gene": indices,
        **compute_intervals(contrast, indices),
        "logP": -np.log10(np.maximum(contrast["pval_adj"][indices], MIN_PROBABILITY)),
        "flags": flags[indices],
        "rank": contrast["rank_mode"][indices],
        **{side: contrast[f"mean_{side}"][indices] for side in section.side_names},
    }
    threshold = contrast.effect_threshold
    return {
        "title": contrast.title,
        "effectName": section.effect_name,
        "sides": section.side_names,
        "isSigned": contrast.kind != "joint",
        "threshold": None if np.isnan(threshold) else threshold,
        "columns": {name: encode_floats(values) for name, values in columns.items()},
    }


def encode_floats(values: np.ndarray) -> str:
    """Base64 of a Float32Array, which is shorter and faster than decimals, and has NaN."""
    return b64encode(np.asarray(values, "<f4").tobytes()).decode()
