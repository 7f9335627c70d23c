"""The one step that modifies the user's AnnData."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._validation import Parameter, ParameterError
from .fingerprints import compute_fingerprints
from .schema import Entry, encode_params, is_result_fragment

# The columns of `var`, with the value of a gene that was not fitted.
_VAR_DEFAULTS = dict.fromkeys(("rank_mean", "rank_mode", "v", "effect", "svalue"), np.nan) | {
    "relevant": False
}


def check_key(adata: AnnData, key: str) -> None:
    """Reject a `key_added` that cannot be saved, or that would overwrite other data."""
    parameter = Parameter("key_added", key)
    if not isinstance(key, str) or not key.strip(".") or "/" in key:
        raise ParameterError(t'{parameter} cannot be saved as h5ad or zarr. Pass a name without "/".')
    if key in adata.uns and not is_result_fragment(adata.uns[key]):
        raise ParameterError(
            t"adata.uns[{key!r}] exists and is not a BRD result. Choose another {Parameter('key_added')}."
        )


def store_result(adata: AnnData, key: str, entry: Entry, gene_indices: np.ndarray) -> None:
    """Set `uns[key]` and the columns of `var`, and drop the unused categories of `groupby`, atomically.

    `gene_indices` has, for each row of `var`, its index among the fitted genes, or -1.
    """
    params, var = entry["params"], adata.var.assign(**_build_var_columns(entry, key, gene_indices))
    obs, colors = _drop_unused_categories(adata, params["groupby"])
    entry = entry | {"params": encode_params(params), "fingerprints": compute_fingerprints(adata, params)}
    old_obs, old_var, old_uns = adata.obs, adata.var, dict(adata.uns)
    try:
        adata.var = var
        if obs is not old_obs:
            adata.obs = obs
        adata.uns.update({**colors, key: entry})
    except BaseException:
        adata.var, adata.uns = old_var, old_uns
        if obs is not old_obs:
            adata.obs = old_obs
        raise


def _drop_unused_categories(adata: AnnData, column: str | None) -> tuple[Any, dict[str, np.ndarray]]:
    """`obs` and scanpy's colours without unused categories, on which its dot plot raises KeyError."""
    obs = adata.obs
    if not isinstance(obs, pd.DataFrame) or column is None or obs[column].dtype != "category":
        return obs, {}
    if (is_used := obs[column].cat.categories.isin(obs[column].unique())).all():
        return obs, {}
    colors = np.asarray(adata.uns.get(color_key := f"{column}_colors", ()))
    used_colors = {color_key: colors[is_used]} if colors.shape == is_used.shape else {}
    return obs.assign(**{column: obs[column].cat.remove_unused_categories()}), used_colors


def _build_var_columns(entry: Entry, key: str, gene_indices: np.ndarray) -> dict[str, Any]:
    contrast_indices, is_fitted = _select_var_contrasts(entry)[gene_indices], gene_indices >= 0
    columns: dict[str, Any] = {}
    for name, default in _VAR_DEFAULTS.items():
        values = entry["table"][name][contrast_indices, gene_indices]
        columns[name] = values if is_fitted.all() else np.where(is_fitted, values, default)
    columns["group"] = pd.Categorical.from_codes(
        np.where(is_fitted, contrast_indices, -1), entry["contrasts"]["name"].tolist()
    )
    return {f"{key}_{name}": values for name, values in columns.items()}


def _select_var_contrasts(entry: Entry) -> np.ndarray:
    """For each gene, the contrast of largest effect, among those in which it is relevant if there are any.

    Against the rest, the largest effect is the most positive one, so that the gene marks the group.
    """
    table, contrasts, gene_count = entry["table"], entry["contrasts"], len(entry["genes"])
    is_against_rest = ((contrasts["reference"] == "rest") & (contrasts["mirror"] == "")).tolist()
    indices, max_effects = np.zeros(gene_count, np.int64), np.full(gene_count, -np.inf)
    has_hit = np.zeros(gene_count, bool)
    for index, (effect, is_relevant) in enumerate(zip(table["effect"], table["relevant"], strict=True)):
        effect = effect if is_against_rest[index] else np.abs(effect)
        is_hit = is_relevant & (effect > 0)
        update_indices = np.flatnonzero((is_hit > has_hit) | ((is_hit == has_hit) & (effect > max_effects)))
        indices[update_indices], max_effects[update_indices] = index, effect[update_indices]
        has_hit |= is_hit
    return indices
