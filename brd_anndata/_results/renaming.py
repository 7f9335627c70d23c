"""Make a result follow renamed categories."""

from collections.abc import Mapping, Sequence
from functools import wraps
from typing import Any

import pandas as pd
from anndata import AnnData

from .._runtime import logging
from .._validation import ensure_list, format_names
from .fingerprints import compute_fingerprints, find_reassigned_labels, find_renamed_labels
from .scanpy_layout import get_field_names, rename_fields
from .schema import ANALYSIS_KEYS, FORMAT_VERSION, Entry, decode_params, is_result

type LabelMap = Mapping[str, str]


def apply_label_renames(adata: AnnData, entry: Entry) -> Entry:
    """Return `entry` with the current labels of all groups whose observations are unchanged."""
    if "fingerprints" not in entry:
        return entry
    stored, current = entry["fingerprints"], compute_fingerprints(adata, entry["params"])
    if current.empty or stored.equals(current):
        return entry
    for parameter in ("groupby", "within"):
        if reassigned := find_reassigned_labels(stored, current, parameter):
            logging.warn(
                f"The labels of {decode_params(entry['params'])[parameter]!r} have changed since the fit. "
                f"In this result, {format_names(reassigned, 10)} name the groups as fitted. "
                "Run sc.tl.brd_rank again."
            )
    groups, levels = (find_renamed_labels(stored, current, name) for name in ("groupby", "within"))
    if not groups and not levels:
        return entry
    params, is_group = dict(entry["params"]), stored["parameter"] == "groupby"
    for name in params.keys() & {"groups", "reference"}:
        labels = [groups.get(str(label), label) for label in ensure_list(params[name])]
        params[name] = labels[0] if isinstance(params[name], str) else labels or params[name]
    labels = _rename_labels(stored["label"], groups).where(is_group, _rename_labels(stored["label"], levels))
    renamed = entry | {
        "params": params,
        "fingerprints": stored.assign(label=labels),
        "contrasts": _rename_contrasts(entry, groups, levels),
    }
    if (samples := entry.get("samples")) is not None:
        renamed["samples"] = samples.assign(
            group=_rename_labels(samples["group"], groups), within=_rename_labels(samples["within"], levels)
        )
    names = _map_contrast_names(entry, renamed)
    for analysis_key in entry.keys() & ANALYSIS_KEYS:
        renamed[analysis_key] = {
            name: table if name == "params" else table.assign(group=_rename_labels(table["group"], names))
            for name, table in entry[analysis_key].items()
        }
    return rename_fields(renamed)


def store_renames(adata: AnnData, key: str) -> None:
    """Write the current labels to `uns[key]` and to `var`."""
    entry = adata.uns[key]
    if (renamed := apply_label_renames(adata, entry)) is not entry:
        if (column := f"{key}_group") in adata.var:
            names = _map_contrast_names(entry, renamed)
            adata.var[column] = adata.var[column].map(lambda name: names.get(name, name))
        adata.uns[key] = renamed


def extend_rename_categories() -> None:
    """Wrap `AnnData.rename_categories`, which renames scanpy's record arrays but not `pts`.

    scanpy's getter and plots raise KeyError when the two disagree. anndata has deprecated the method.
    """
    if (rename_categories := getattr(AnnData, "rename_categories", None)) is None:
        return

    @wraps(rename_categories)
    def rename_categories_and_results(self: AnnData, key: str, categories: Sequence[Any]) -> None:
        result_keys = [name for name, entry in self.uns.items() if _is_renamable(entry)]
        # This gives the arrays their own dtypes, which anndata renames in place although copies share them.
        _synchronize_fields(self, result_keys)
        rename_categories(self, key, categories)
        _synchronize_fields(self, result_keys)
        for result_key in result_keys:
            store_renames(self, result_key)

    AnnData.rename_categories = rename_categories_and_results


def _is_renamable(entry: Any) -> bool:
    required_keys = {"fingerprints", "table", "genes"}
    return is_result(entry) and entry["format_version"] <= FORMAT_VERSION and required_keys <= entry.keys()


def _synchronize_fields(adata: AnnData, result_keys: list[str]) -> None:
    for key in result_keys:
        adata.uns[key] = rename_fields(adata.uns[key], get_field_names(adata.uns[key]))


def _rename_labels(labels: pd.Series, label_map: LabelMap) -> pd.Series:
    return labels.astype(str).map(lambda label: label_map.get(label, label)).astype(str)


def _rename_contrasts(entry: Entry, groups: LabelMap, levels: LabelMap) -> pd.DataFrame:
    contrasts, references = entry["contrasts"], list(map(str, ensure_list(entry["params"].get("reference"))))
    joined = {" + ".join(references): " + ".join(groups.get(label, label) for label in references)}
    group, within = _rename_labels(contrasts["group"], groups), _rename_labels(contrasts["within"], levels)
    reference = _rename_labels(contrasts["reference"], {**joined, **groups})
    old_prefix, prefix = (_format_prefixes(column) for column in (contrasts["within"].astype(str), within))
    # Other kinds are named by a term or by the user, and their `group` describes the coefficient.
    terms = list(map(str.removeprefix, contrasts["name"], old_prefix, strict=True))
    name = prefix + group.where(contrasts["kind"] == "groups", terms)
    mirror = (prefix + reference).where(contrasts["mirror"] != "", "")
    return contrasts.assign(name=name, mirror=mirror, group=group, reference=reference, within=within)


def _format_prefixes(levels: pd.Series) -> pd.Series:
    return (levels + ": ").where(levels != "", "")


def _map_contrast_names(old: Entry, new: Entry) -> dict[str, str]:
    return {
        old_name: new_name
        for column in ("mirror", "name")
        for old_name, new_name in zip(old["contrasts"][column], new["contrasts"][column], strict=True)
    }
