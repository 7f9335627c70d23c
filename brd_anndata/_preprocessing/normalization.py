"""The size factors and offsets that the caller or the AnnData supplies."""

from dataclasses import replace

import numpy as np
import pandas as pd
from anndata import AnnData

from .._design.variables import get_column, is_numeric_column
from .._matrix.extraction import read_rows
from .._matrix.row_statistics import compute_row_statistics
from .._validation import Parameter, ParameterError
from .count_recovery import invert_log
from .data_type import Scale
from .source import GENE_OFFSETS_KEY, SIZE_FACTORS_KEY, Source, SourceInspector

_DEPTH_TOLERANCE, _COUNT_TOLERANCE, _MIN_MATCHING_ROWS = 1e-3, 0.02, 0.9


def read_size_factors(
    adata: AnnData, obs: pd.DataFrame, name: str | None, source: Source, is_used: np.ndarray
) -> np.ndarray | None:
    """The column `name`, or else an importer's, unless those are the totals or the matrix has its own."""
    scale, is_explicit = source.scale, name is not None
    if is_explicit and not scale.has_counts and scale.data_type != "log":
        raise ParameterError(
            t"{Parameter('size_factors', name)} needs counts or intensities, but {source.selection.label} is "
            t"already normalised or logged. Pass the {Parameter('layer')} that contains the counts."
        )
    if name is None:
        name = str(adata.uns.get(SIZE_FACTORS_KEY))
        if name not in obs.columns or not scale.has_counts or scale.decoder.has_external_depth:
            return None
    column = get_column(obs, name)
    values = (
        column.to_numpy(float, na_value=np.nan) if is_numeric_column(column) else np.full(len(obs), np.nan)
    )
    if (is_invalid := is_used & ~((values >= 0) & (values < np.inf))).any():
        raise ParameterError(
            t"{Parameter('size_factors', name)} must contain finite numbers >= 0, but has "
            t"{column.iloc[is_invalid.argmax()]} for {obs.index[is_invalid.argmax()]!r}. "
            t"Correct or drop that observation."
        )
    is_total = _is_proportional(values[source.sample.rows], _decode_sample(source).sum(axis=1))
    return np.where(is_used, values, 0) if is_explicit or not is_total else None


def _decode_sample(source: Source) -> np.ndarray:
    """The counts of the sampled rows."""
    decoder = source.scale.decoder
    values = invert_log(np.nan_to_num(source.sample.values, posinf=0).clip(0), decoder.log_of_base)
    units = values.min(axis=1, where=values > 0, initial=np.inf, keepdims=True)
    return values / units if decoder.unit == "minimum" else values


def _is_proportional(first: np.ndarray, second: np.ndarray, tolerance: float = _DEPTH_TOLERANCE) -> bool:
    return np.allclose(first * second.sum(), second * first.sum(), tolerance)


def find_depths(adata: AnnData, source: Source, inspect: SourceInspector) -> np.ndarray | None:
    """If `source` is a subset of the genes, raw or a normalised X may still contain each cell's depth."""
    selection, names = source.selection, source.selection.gene_names
    for container in (adata.raw, adata) if source.scale == Scale("cells") else ():
        if container is None or container.X is None or container.X is selection.array:
            continue
        has_same_genes = (other_names := container.var_names).equals(names)
        if not has_same_genes and not (other_names.is_unique and names.isin(other_names).all()):
            continue
        other = inspect(selection._replace(layer=None, array=container.X, gene_names=other_names))
        decoder = other.scale.decoder
        if other.scale.data_type != "cells" or (has_same_genes and not decoder.has_external_depth):
            continue
        # A stale matrix, which is not proportional to the counts in each cell, would give wrong depths.
        shared = _decode_sample(other)[:, slice(None) if has_same_genes else other_names.get_indexer(names)]
        row_pairs = zip(shared, _decode_sample(source), strict=True)
        if np.mean([_is_proportional(*pair, _COUNT_TOLERANCE) for pair in row_pairs]) < _MIN_MATCHING_ROWS:
            continue
        if not has_same_genes:
            return decoder.compute_row_factors(other.sample.matrix)[:, 1]
        totals = compute_row_statistics(other.sample.matrix, decoder.log_of_base).total
        return compute_row_statistics(source.sample.matrix).total / np.where(totals > 0, totals, 1)
    return None


def read_gene_offsets(adata: AnnData, source: Source) -> np.ndarray | None:
    """An importer's factors for each library and gene. Estimated counts in X may look like intensities."""
    name, selection = adata.uns.get(GENE_OFFSETS_KEY), source.selection
    has_counts = source.scale.has_counts or (source.scale.data_type, selection.label) == ("log", "X")
    if not isinstance(name, str) or name not in adata.layers or not has_counts:
        return None
    offsets = read_rows(replace(source.sample.matrix, array=adata.layers[name]), np.arange(adata.n_obs))
    if not selection.gene_names.equals(adata.var_names) or not ((offsets > 0) & (offsets < np.inf)).all():
        raise ValueError(
            f"uns[{GENE_OFFSETS_KEY!r}] names the layer {name!r}, which must contain a finite number > 0 for "
            f"each gene of {selection.label}. Correct the layer, or delete that key."
        )
    return offsets
