"""The stages from an AnnData to the data that is fitted."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from anndata import AnnData

from .._design.build import build_design
from .._design.integer_codes import find_integer_codes
from .._matrix.chunked import ChunkedMatrix
from .._preprocessing.prepared import PreparedData
from .._preprocessing.preprocess import preprocess
from .._preprocessing.selection import MatrixSelection, load_obs, select_matrix
from .._preprocessing.source import (
    infer_size_factors_from_other_matrix,
    inspect_source,
    read_size_factors,
    replace_standardized_source,
)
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
        t"{name!r} looks like numbered patients or batches, and is fitted as a category. For a slope, "
        t"convert it with {Parameter('numeric', name, python='.astype(float)')}."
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
    inspect = partial(inspect_source, adata, make_matrix, design.is_used)
    source = inspect(selection, params.transform)
    if source.scale.is_standardized and params.transform == "auto":
        layers = [] if params.layer else [name for name in adata.layers if name is not None]
        alternatives = [select_matrix(adata, name, None, params.mask_var) for name in layers]
        source, message = replace_standardized_source(source, alternatives, inspect)
        warnings.append(message)
    size_factors = read_size_factors(adata, obs, params.size_factors, source, design.is_used)
    if size_factors is None and source.scale.data_type == "cells" and source.scale.decoder.unit == "stored":
        size_factors = infer_size_factors_from_other_matrix(
            source, _list_depth_sources(adata, source.selection), inspect
        )
    data = preprocess(source, design, size_factors, filter_samples=params.transform != "none")
    return Preparation(source.selection, replace(data, warnings=[*warnings, *data.warnings]))


def _list_depth_sources(adata: AnnData, selection: MatrixSelection) -> list[MatrixSelection]:
    """raw and X, unless they are fitted. Their genes need no alignment with `var`."""
    return [
        selection._replace(label=label, array=container.X, gene_names=container.var_names)
        for label, container in (("raw", adata.raw), ("X", adata))
        if (selection.layer or label != selection.label) and container is not None and container.X is not None
    ]
