"""Choose the matrix, its scale and its size factors from what the AnnData contains."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData

from .._design.variables import get_column, is_numeric_column
from .._matrix.chunked import ChunkedMatrix
from .._matrix.row_statistics import compute_row_statistics
from .._validation import Message, Parameter, ParameterError
from .count_recovery import compute_relative_spread, invert_log
from .data_type import Scale, Transform, infer_scale
from .selection import MatrixSelection
from .value_sample import ValueSample

SIZE_FACTORS_KEY = "brd_size_factors"  # in uns: the column of obs that an importer filled


class Source(NamedTuple):
    selection: MatrixSelection
    matrix: ChunkedMatrix
    sample: ValueSample
    scale: Scale


type SourceInspector = Callable[[MatrixSelection, Transform], Source]


def inspect_source(
    adata: AnnData,
    make_matrix: Callable[[Any], ChunkedMatrix],
    is_used: np.ndarray,
    selection: MatrixSelection,
    transform: Transform,
) -> Source:
    log1p = adata.uns.get("log1p") if selection.layer is None else None
    recorded_log_of_base = 0.0 if log1p is None else float(np.log(log1p.get("base") or np.e))
    matrix = make_matrix(selection.array)
    sample = ValueSample(matrix, is_used)
    return Source(selection, matrix, sample, infer_scale(matrix, sample, transform, recorded_log_of_base))


def replace_standardized_source(
    source: Source, alternatives: list[MatrixSelection], inspect: SourceInspector
) -> tuple[Source, Message]:
    """Prefer stored counts to recovered ones, and those to scaled values."""
    counts = [
        s
        for s in (inspect(selection, "auto") for selection in alternatives)
        if s.scale.data_type in ("cells", "bulk")
    ]
    if not counts:
        return source, (
            t"{source.selection.label} is scaled by gene, so its differences are not fold changes and "
            t"logfoldchanges is NaN. Keep the counts in a {Parameter('layer')} to rank on them."
        )
    best = min(
        counts, key=lambda s: (s.scale.decoder.unit != "stored", "count" not in s.selection.label.lower())
    )
    return best, (
        t"{source.selection.label} is scaled by gene, so the counts in {best.selection.label!r} are ranked "
        t"instead. Pass {Parameter('transform', 'none')} to rank the scaled values."
    )


def read_size_factors(
    adata: AnnData, obs: pd.DataFrame, name: str | None, source: Source, is_used: np.ndarray
) -> np.ndarray | None:
    """Those that `name` or an importer specifies."""
    scale, parameter = source.scale, Parameter("size_factors", name)
    if name is None:
        name = adata.uns.get(SIZE_FACTORS_KEY)
        if (
            not isinstance(name, str)
            or name not in obs.columns
            or scale.data_type not in ("cells", "bulk")
            or scale.decoder.unit != "stored"
        ):
            return None
    if scale.data_type == "none" or scale.decoder.unit == "mean":
        raise ParameterError(
            t"{parameter} needs counts or intensities, but {source.selection.label} is already normalised or "
            t"logged. Pass the {Parameter('layer')} that contains the counts."
        )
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
    return np.where(is_used, values, 0)


def infer_size_factors_from_other_matrix(
    source: Source, alternatives: list[MatrixSelection], inspect: SourceInspector
) -> np.ndarray | None:
    """If the counts are a subset of the genes, raw or a normalised X may still contain each cell's depth."""
    counts, names = source.sample.values, source.selection.gene_names
    totals = np.where(counts > 0, counts, 0).sum(axis=1)
    for selection in alternatives:
        other_names = selection.gene_names
        if not (other_names.equals(names) or (other_names.is_unique and names.isin(other_names).all())):
            continue
        try:
            other = inspect(selection, "auto")
        except ParameterError:  # an ambiguous matrix is of no use
            continue
        decoder = other.scale.decoder
        if other.scale.data_type != "cells" or not np.array_equal(other.sample.rows, source.sample.rows):
            continue
        values = invert_log(np.nan_to_num(other.sample.values), decoder.log_of_base)
        shared = values if other_names.equals(names) else values[:, other_names.get_indexer(names)]
        if not (is_filled := (totals > 0) & (shared.sum(axis=1) > 0)).any():
            continue
        # A stale matrix, which is not proportional to the counts in each cell, would give wrong depths.
        scales = totals[is_filled] / shared[is_filled].sum(axis=1)
        is_proportional = np.isclose(
            shared[is_filled] * scales[:, None], np.nan_to_num(counts[is_filled]), rtol=0.02
        ).all(axis=1)
        depths = scales * (1 if decoder.has_external_depth else values[is_filled].sum(axis=1))
        if is_proportional.mean() < 0.9 or compute_relative_spread(depths / totals[is_filled]) < 1e-3:
            continue
        if not other_names.equals(names):
            return decoder.compute_row_factors(other.matrix)[:, 1]
        normalized_totals = compute_row_statistics(other.matrix, decoder.log_of_base).total
        return compute_row_statistics(source.matrix).total / np.where(
            normalized_totals > 0, normalized_totals, 1
        )
    return None
