"""The whole result as one table."""

import numpy as np
import pandas as pd
from anndata import AnnData

from .._results import TABLE_COLUMNS, ColumnRef, StoredResult


def df(
    adata: AnnData, group: object = None, *, gene_symbols: ColumnRef | None = None, key: str = "brd"
) -> pd.DataFrame:
    """Return one row for each contrast and gene, most relevant first within each contrast.

    Parameters
    ----------
    group
        A contrast, or a list of them; by default all. In a comparison of two groups, naming the other
        group gives the reversed contrast.
    gene_symbols
        The column of `adata.var` for `names`. A gene without a symbol keeps its `var_name`.
    key
        The `key_added` of `sc.tl.brd_rank`.

    Returns
    -------
    The columns `group`, `names`, `rank_mean`, `rank_mode`, `v`, `effect`, `effect_sd`, `lfsr`, `svalue`,
    `relevant`, `estimate`, `se`, `pval`, `pval_adj`, `df`, `mean_group`, `mean_reference`, `pct_group`,
    `pct_reference` and `listed`.

    Examples
    --------
    >>> adata = sc.datasets.pbmc68k_reduced()
    >>> sc.tl.brd_rank(adata, "bulk_labels")
    >>> table = sc.get.brd_df(adata, "CD19+ B")
    """
    result = StoredResult(adata, key, gene_symbols)
    contrasts = result.select_contrasts(group)
    orders = np.stack([contrast.sort_genes() for contrast in contrasts])
    table = {
        "group": pd.array([contrast.name for contrast in contrasts], str).repeat(len(result.genes)),
        "names": pd.array(result.labels, str).take(orders.ravel()),
    }
    for name in TABLE_COLUMNS:
        values = np.empty(orders.shape, contrasts[0][name].dtype)
        for contrast, order, row in zip(contrasts, orders, values, strict=True):
            contrast[name].take(order, out=row, mode="clip")  # "raise" would buffer the output
        table[name] = values.ravel()
    return pd.DataFrame(table, copy=False)
