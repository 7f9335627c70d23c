"""The two tests that `--gene-sets` runs."""

from collections.abc import Collection
from typing import Any

from anndata import AnnData

from .. import tl
from .._enrichment.chart import ChartOptions
from .._report import ListOptions
from .._runtime import logging
from .._validation import ParameterError
from ._options import parse_stringency_options


def build_enrich_options(
    min_count: int,
    max_ease: float,
    min_size: int | None,
    max_size: int,
    annotated_only: bool,
    stringency: list[str] | None,
) -> dict[str, Any]:
    """Checked before the fit starts. Without `min_size`, each test takes its own default."""
    options = vars(ChartOptions(min_count, max_ease, min_size or 1, max_size or None, annotated_only)).copy()
    if min_size is None:
        del options["min_size"]
    return options | {"stringency": parse_stringency_options(stringency)}


def run_pathway_tests(
    adata: AnnData,
    gene_sets: Any,
    key: str,
    list_options: ListOptions,
    enrich_options: dict[str, Any],
    *,
    clusters: bool,
    groups: str | Collection[str] = "all",
) -> None:
    options = vars(list_options) | enrich_options
    tl.enrich(adata, gene_sets, groups=groups, clusters=clusters, key=key, **options)
    if not adata.n_obs:  # result.h5ad has no matrix
        return
    set_options = {
        name: options[name] for name in ("gene_symbols", "min_size", "max_size") if name in options
    }
    try:
        tl.gene_sets(adata, gene_sets, key=key, **set_options)
    except ParameterError as error:
        logging.warn(t"Only the relevant genes were tested for enrichment. {error.template}")
