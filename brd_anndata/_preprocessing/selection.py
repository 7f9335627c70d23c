"""Which of an AnnData's matrices and genes are fitted."""

from typing import Any, NamedTuple

import h5py
import numpy as np
import pandas as pd
import zarr
from anndata import AnnData
from anndata.abc import CSCDataset, CSRDataset
from anndata.utils import make_index_unique
from numpy.typing import ArrayLike

from .._runtime import logging
from .._validation import Parameter, ParameterError, format_names

_LAYER, _MASK_VAR = Parameter("layer"), Parameter("mask_var")


class MatrixSelection(NamedTuple):
    label: str  # "X", "raw" or the layer's name
    layer: str | None
    array: Any
    obs_names: pd.Index
    gene_names: pd.Index  # of all columns of `array`
    gene_mask: np.ndarray  # the columns to fit
    gene_indices: np.ndarray  # for each row of `var`, its index among the fitted genes, or -1


def select_matrix(
    adata: AnnData, layer: str | None, use_raw: bool | None, mask_var: str | ArrayLike | None
) -> MatrixSelection:
    layers = format_names(filter(None, adata.layers))
    if use_raw and layer is not None:
        raise ParameterError(
            t"Both {_LAYER} and {Parameter('use_raw', True)} select a matrix. Pass only one."
        )
    if use_raw and adata.raw is None:
        raise ParameterError(
            t"{Parameter('use_raw', True)}, but adata.raw is not set. Omit it to use adata.X."
        )
    if layer is not None and layer not in adata.layers:
        raise ParameterError(t"{Parameter('layer', layer)} is unknown. Choose from {layers}.")
    is_raw = layer is None and adata.raw is not None and (use_raw is None or bool(use_raw))
    adata_or_raw = adata.raw if is_raw else adata
    array = adata_or_raw.X if layer is None else adata.layers[layer]
    if array is None:
        raise ParameterError(t"adata.X is empty. Pass {_LAYER}, one of {layers}.")
    if 0 in array.shape:
        raise ValueError(f"The matrix is empty, with shape {array.shape}. Check the filters of obs and var.")
    if array.dtype.kind not in "biuf":
        raise ValueError(f"The matrix has dtype {array.dtype}. Convert it with .astype(float).")

    names = adata_or_raw.var_names
    columns = _align_with_raw(adata.var_names, names) if is_raw else np.arange(len(names))
    mask = _resolve_mask(adata, adata_or_raw, mask_var, columns)
    indices = np.append(np.where(mask, mask.cumsum() - 1, -1), -1)[columns]
    return MatrixSelection(
        "raw" if is_raw else layer or "X", layer, array, adata.obs_names, names, mask, indices
    )


def is_on_disk(adata: AnnData) -> bool:
    """Whether a matrix is an open HDF5 or zarr object, which `AnnData.copy` cannot copy."""
    arrays = [] if adata.isbacked else adata.layers.values()
    return adata.isbacked or any(
        isinstance(a, h5py.Dataset | zarr.Array | CSRDataset | CSCDataset) for a in arrays
    )


def load_obs(adata: AnnData) -> pd.DataFrame:
    """The `obs` of an AnnData from `read_lazy` is not a DataFrame."""
    return adata.obs if isinstance(adata.obs, pd.DataFrame) else adata.obs.to_memory()


def _align_with_raw(names: pd.Index, raw_names: pd.Index) -> np.ndarray:
    """The column of raw for each gene of var, or -1."""
    if names.equals(raw_names):
        return np.arange(len(names))
    columns = make_index_unique(raw_names).get_indexer(make_index_unique(names))
    # If var kept only some duplicates of a name, their columns are ambiguous, unless they were renamed.
    kept_counts = pd.Series(raw_names[columns[columns >= 0]]).value_counts()
    ambiguous = kept_counts.index[kept_counts < raw_names.value_counts()[kept_counts.index]]
    was_renamed = (~names.isin(raw_names) & (columns >= 0)).any()
    if not was_renamed:
        columns[names.isin(ambiguous)] = -1
    if len(unmatched := names[columns < 0]):
        logging.warn(
            t"{len(unmatched):,} genes of var match no single gene of raw, such as "
            t"{format_names(unmatched, 3)}. Their var columns are NaN; sc.get.brd_df has every gene of raw. "
            t"Use the same unique names in both, or pass {Parameter('use_raw', False)}."
        )
    return columns


def _resolve_mask(
    adata: AnnData, adata_or_raw: Any, mask_var: str | ArrayLike | None, columns: np.ndarray
) -> np.ndarray:
    gene_count = len(adata_or_raw.var_names)
    if mask_var is None:
        return np.ones(gene_count, bool)
    if isinstance(mask_var, str):
        var = adata.var if mask_var in adata.var.columns else adata_or_raw.var
        if mask_var not in var.columns:
            raise ParameterError(
                t"{Parameter('mask_var', mask_var)} is not a column of var. "
                t"Choose from {format_names(adata.var.columns)}."
            )
        mask_var = var[mask_var]
    elif isinstance(mask_var, pd.Series):
        mask_var = _reindex_mask(mask_var, adata.var_names, adata_or_raw.var_names)
    mask = np.asarray(mask_var)
    if mask.dtype != bool or mask.shape not in ((gene_count,), columns.shape):
        raise ParameterError(
            t"{_MASK_VAR} has {mask.size:,} values of dtype {mask.dtype}. "
            t"Pass True or False for each of the {len(columns):,} genes."
        )
    if mask.shape == columns.shape:
        mask = np.isin(np.arange(gene_count), columns[mask])
    if not mask.any():
        raise ParameterError(t"{_MASK_VAR} is False for every gene. Set it to True for the genes to fit.")
    return mask


def _reindex_mask(mask: pd.Series, *indexes: pd.Index) -> pd.Series:
    """A mask that is indexed by gene is matched by name."""
    if isinstance(mask.index, pd.RangeIndex) or any(map(mask.index.equals, indexes)):
        return mask
    for names in indexes:
        if mask.index.is_unique and names.isin(mask.index).all():
            return mask.loc[names]
    raise ParameterError(
        t"The index of {_MASK_VAR}, which starts with {format_names(mask.index, 3)}, does not contain "
        t"each gene once. Reindex it by var_names, or pass an array in their order."
    )
