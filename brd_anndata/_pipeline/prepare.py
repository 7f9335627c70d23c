"""The stages from an AnnData to the data that is fitted."""

from functools import partial
from typing import NamedTuple

import numpy as np
from anndata import AnnData

from .._design.build import build_design
from .._design.integer_codes import find_integer_codes
from .._matrix.chunked import ChunkedMatrix
from .._matrix.transform import ElementwiseTransform
from .._preprocessing.count_recovery import has_chosen_normalization
from .._preprocessing.data_type import Scale, Transform, infer_scale
from .._preprocessing.normalization import find_depths, read_gene_offsets, read_size_factors
from .._preprocessing.prepared import PreparedData
from .._preprocessing.preprocess import preprocess
from .._preprocessing.selection import MatrixSelection, load_obs, select_matrix
from .._preprocessing.source import CHOSEN_MATRIX_KEY, Source, prefer_counts
from .._preprocessing.value_sample import ValueSample, select_sample_rows
from .._runtime import logging
from .._runtime.thread_pool import OrderedThreadPool
from .._validation import Message, Parameter, check_memory, format_names
from .params import RankParams

_BYTES_PER_RESULT = 200  # for one gene in one contrast, with the sums that lead to it


class Preparation(NamedTuple):
    selection: MatrixSelection
    data: PreparedData


def prepare_data(adata: AnnData, params: RankParams, thread_pool: OrderedThreadPool) -> Preparation:
    if not isinstance(adata, AnnData):
        raise TypeError(
            f"adata must be an AnnData, not {type(adata).__name__}. brd.io.read reads one from a file."
        )
    selection, obs, spec = (
        select_matrix(adata, params.layer, params.use_raw, params.mask_var),
        load_obs(adata),
        params.design,
    )
    integer_codes = find_integer_codes(obs, spec)
    design = build_design(obs, spec, integer_codes)
    contrast_count = design.comparison.contrast_count * np.count_nonzero(
        np.bincount(design.level.codes[design.is_used])
    )
    check_memory(
        int(contrast_count),
        f"contrasts of {design.group.name!r}",
        int(selection.gene_mask.sum()),
        _BYTES_PER_RESULT,
    )
    warnings: list[Message] = [
        t"{name!r} has {obs[name].nunique()} replicated integer values, and is fitted as a category. "
        t"For a slope, convert it with {Parameter('numeric', name, python='.astype(float)')}."
        for name in integer_codes
        if obs[name].nunique() > 2
    ]
    if excluded_count := np.count_nonzero(~design.is_used):
        warnings.append(
            f"Excluded {excluded_count:,} of {adata.n_obs:,} observations with a missing label or covariate: "
            f"{format_names(obs.index[~design.is_used], 5)}."
        )

    make_matrix = partial(
        ChunkedMatrix,
        thread_pool=thread_pool,
        track_progress=partial(logging.track_progress, label="Reading"),
    )
    rows = select_sample_rows(adata.obs_names, design.is_used, len(selection.gene_names))

    def inspect(selection: MatrixSelection, transform: Transform = "auto") -> Source:
        log1p = adata.uns.get("log1p") if selection.layer is None else None
        recorded_base = 0.0 if log1p is None else float(np.log(log1p.get("base") or np.e))
        sample = ValueSample(make_matrix(selection.array), rows, int(design.is_used.sum()))
        return Source(selection, sample, infer_scale(sample, transform, recorded_base))

    source = inspect(selection, params.transform)
    if params.transform == "auto" and (source.scale.is_uncertain or not source.scale.has_counts):
        source, source_warnings = prefer_counts(source, _list_alternatives(adata, params, selection), inspect)
        warnings += source_warnings
    gene_offsets = None if params.transform in ("cells", "log") else read_gene_offsets(adata, source)
    if gene_offsets is not None:  # they belong to counts, and only the model of libraries applies them
        source = source._replace(scale=Scale("bulk", source.scale.decoder))
    size_factors = read_size_factors(adata, obs, params.size_factors, source, design.is_used)
    (selection, sample, scale), is_supplied = source, size_factors is not None
    data = PreparedData(
        sample.matrix,
        ElementwiseTransform.make_identity(adata.n_obs),
        design,
        scale,
        selection.obs_names,
        selection.gene_names,
        selection.gene_mask,
        source.is_cells,
        size_factors=size_factors if is_supplied else find_depths(adata, source, inspect),
        has_chosen_size_factors=is_supplied or has_chosen_normalization(sample, scale.decoder),
        gene_offsets=gene_offsets,
        warnings=warnings,
    )
    return Preparation(selection, preprocess(data, sample, filter_samples=params.transform != "none"))


def _list_alternatives(
    adata: AnnData, params: RankParams, selection: MatrixSelection
) -> list[MatrixSelection]:
    """The layers, and X if raw was only the default; none if the user named the matrix."""
    if params.layer is not None or adata.uns.get(CHOSEN_MATRIX_KEY):
        return []
    has_default_raw = selection.label == "raw" and params.use_raw is None
    names = [name for name in adata.layers if name is not None or has_default_raw]
    return [select_matrix(adata, name, False, params.mask_var) for name in names]
