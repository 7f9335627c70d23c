"""Recognise a group by its observations, whatever its label."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._design.name_hashes import hash_names
from .._design.variables import CategoricalVariable
from .._validation import ensure_list
from .lazy import load_column
from .schema import decode_params


def compute_fingerprints(adata: AnnData, params: Mapping[str, Any]) -> pd.DataFrame:
    """A row for each label of `groupby` and `within`, with the sum of the hashes of its `obs_names`."""
    rows, params = [], decode_params(params)
    for parameter in ("within",) if params.get("continuous") else ("groupby", "within"):
        columns = ensure_list(params.get(parameter))
        if columns and all(column in adata.obs.columns for column in columns):
            variables = [
                CategoricalVariable.from_column(load_column(adata.obs, column)) for column in columns
            ]
            variable = (
                variables[0] if len(columns) == 1 else CategoricalVariable.combine(variables, adata.n_obs)
            )
            sums = np.zeros(len(variable.labels) + 1, np.int64)  # the last is for the code -1
            np.add.at(sums, variable.codes, hash_names(adata.obs_names))
            rows += [(parameter, *row) for row in zip(variable.labels, sums.tolist(), strict=False)]
    dtypes = {"parameter": "str", "label": "str", "fingerprint": "int64"}
    table = pd.DataFrame(rows, columns=list(dtypes))
    return table if rows else table.astype(dtypes)


def find_renamed_labels(stored: pd.DataFrame, current: pd.DataFrame, parameter: str) -> dict[str, str]:
    """Map the stored labels that have changed to their current ones."""
    stored_labels, current_labels = (_index_labels(table, parameter) for table in (stored, current))
    matches = {label: current_labels[key] for key, label in stored_labels.items() if key in current_labels}
    used_labels = set(matches.values())
    for label in stored["label"][stored["parameter"] == parameter].tolist():
        if label not in matches:
            matches[label] = label
            # The label of a changed group may now belong to a renamed one.
            while matches[label] in used_labels:
                matches[label] += " (as fitted)"
            used_labels.add(matches[label])
    return {old: new for old, new in matches.items() if old != new}


def find_reassigned_labels(stored: pd.DataFrame, current: pd.DataFrame, parameter: str) -> list[str]:
    """The labels that may now name another group: their observations have changed, and new labels exist.

    A subset of the observations changes the groups too, but adds no label.
    """
    stored_labels, current_labels = (_index_labels(table, parameter) for table in (stored, current))
    old = {label for key, label in stored_labels.items() if key not in current_labels}
    new = {label for key, label in current_labels.items() if key not in stored_labels}
    return sorted(old & new) if new - old else []


def has_fitted_groups(adata: AnnData, entry: Mapping[str, Any]) -> bool:
    """Whether each label has the observations that were fitted. Format 1 has no record, and passes."""
    if "fingerprints" not in entry:
        return True
    tables = entry["fingerprints"], compute_fingerprints(adata, entry["params"])
    stored, current = (set(table.itertuples(index=False)) for table in tables)
    return stored == current


def _index_labels(table: pd.DataFrame, parameter: str) -> dict[int, str]:
    """With repeated `obs_names`, groups can share a fingerprint. Those are never matched."""
    table = table[table["parameter"] == parameter].drop_duplicates("fingerprint", keep=False)
    return dict(zip(table["fingerprint"].tolist(), table["label"].tolist(), strict=True))
