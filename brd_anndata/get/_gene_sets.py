"""The stored tests of gene sets."""

import pandas as pd
from anndata import AnnData

from .._results import StoredResult, read_gene_sets


def gene_sets(adata: AnnData, group: object = None, *, key: str = "brd") -> pd.DataFrame:
    """Return the tests of `sc.tl.brd_gene_sets`, by descending |t| within each contrast.

    `group` and `key` are as in `sc.get.brd_df`.

    Returns
    -------
    The columns `group`, `category`, `term`, `n_genes`, `estimate` (the mean of the genes' estimates), `t`
    (positive if the set rises relative to the other genes), `pval`, `pval_adj` (within the contrast and
    category) and `genes` (those that drive the set, strongest first).

    Examples
    --------
    >>> adata = sc.datasets.pbmc68k_reduced()
    >>> sc.tl.brd_rank(adata, "bulk_labels")
    >>> sc.tl.brd_gene_sets(adata, {"B cell receptor": ["CD79A", "CD79B", "MS4A1"]}, min_size=3)
    >>> table = sc.get.brd_gene_sets(adata, "CD19+ B")
    """
    result = StoredResult(adata, key)
    return read_gene_sets(result, result.select_contrasts(group))
