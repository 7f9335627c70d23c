"""Test gene sets with all their genes, under the design of a fit."""

import numpy as np
from anndata import AnnData

from .._enrichment.chart import DEFAULT_MAX_SIZE
from .._enrichment.gene_sets import SizeLimits
from .._pipeline.gene_sets import run_gene_set_tests
from .._results import ColumnRef, StoredResult, store_gene_sets
from .._runtime.thread_pool import OrderedThreadPool
from .._standalone.enrich import GeneSets, load_annotation


def gene_sets(
    adata: AnnData,
    gene_sets: GeneSets,
    *,
    gene_symbols: ColumnRef | None = None,
    min_size: int = 10,
    max_size: int | None = DEFAULT_MAX_SIZE,
    key: str = "brd",
    n_jobs: int | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Test whether each gene set changes relative to the other genes, in every contrast of a fit.

    Each sample or cell gets a score for each set, and the scores are tested under the fit's design. The
    p-values therefore include the correlation between genes. `adata` must contain the fitted matrix.

    Parameters
    ----------
    gene_sets
        A name such as "hallmark" (see `brd.datasets.gene_sets`), or any other form of `brd.enrich`.
    gene_symbols
        The column of `adata.var` that names the genes as the gene sets do, if `var_names` do not.
    min_size, max_size
        Test only the sets with this many fitted genes that vary; `max_size=None` sets no limit.
    key
        The `key_added` of `sc.tl.brd_rank`.
    n_jobs
        The number of threads; by default all cores.
    copy
        Return a copy, and do not modify `adata`.

    Returns
    -------
    Replaces `adata.uns[key]["gene_sets"]`, which `sc.get.brd_gene_sets` reads.

    Examples
    --------
    >>> adata = sc.datasets.pbmc68k_reduced()
    >>> sc.tl.brd_rank(adata, "bulk_labels", groups="CD19+ B")
    >>> signatures = {"B cell receptor": ["CD79A", "CD79B", "MS4A1", "BLK", "BANK1"]}
    >>> sc.tl.brd_gene_sets(adata, signatures, min_size=5)
    >>> sc.get.brd_gene_sets(adata)["term"].tolist()
    ['B cell receptor']
    """
    limits, result = SizeLimits(min_size, max_size), StoredResult(adata, key, gene_symbols)
    is_tested = np.logical_or.reduce([contrast.is_tested for contrast in result.select_contrasts()])
    annotation = load_annotation(gene_sets, result.symbols[is_tested], limits)
    with OrderedThreadPool(n_jobs) as thread_pool:
        tables = run_gene_set_tests(adata, result, annotation, limits, thread_pool)
    adata = adata.copy() if copy else adata
    store_gene_sets(adata, key, tables, vars(limits) | {"gene_symbols": result.gene_symbols})
    return adata if copy else None
