"""Which genes a plot names."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from .._results import Direction, ResultData, StoredContrast
from .._validation import Parameter, ParameterError, check_integer, ensure_list, format_names
from ._panels import MAX_LABELS

type Genes = str | Iterable[str] | None


def select_genes(
    contrast: StoredContrast, n_genes: int, direction: Direction | None, genes: Genes, *, relevant_only: bool
) -> np.ndarray:
    """Indices of `genes` or, without them, of the contrast's top genes."""
    check_integer("n_genes", n_genes, 0, MAX_LABELS)
    if genes is not None:
        return find_gene_indices(contrast.result, genes)
    return (
        contrast.select_candidates(direction)[:n_genes]
        if relevant_only
        else contrast.select_top_genes(n_genes, direction)
    )


def find_gene_indices(result: ResultData, genes: Genes) -> np.ndarray:
    """A name matches every probe that has it as its label or its identifier."""
    names = ensure_list(genes)
    check_integer("len(genes)", len(names), 0, MAX_LABELS)
    matches = [np.flatnonzero((result.labels == name) | (result.genes == name)) for name in names]
    if unknown := [name for name, indices in zip(names, matches, strict=True) if not len(indices)]:
        raise ParameterError(
            t"The result has no gene {format_names(unknown, 5)}. {Parameter('genes')} takes names such as "
            t"{format_names(result.labels[:3])}."
        )
    return pd.unique(np.concatenate([np.zeros(0, np.int64), *matches]))
