"""The samples of a fit."""

import pandas as pd
from anndata import AnnData

from .._results import StoredResult


def samples(adata: AnnData, *, key: str = "brd") -> pd.DataFrame:
    """Return one row for each sample or pseudobulk sample, those that were dropped included.

    Returns
    -------
    The columns `name`, `group`, `within`, `sample`, `n_cells`, `depth`, `size_factor`, `used`, and the
    `reason` why a sample was not used.

    Examples
    --------
    >>> adata = sc.datasets.pbmc68k_reduced()
    >>> sc.tl.brd_rank(adata, "bulk_labels", sample_key="phase")
    >>> dropped = sc.get.brd_samples(adata).query("not used")
    """
    result = StoredResult(adata, key)
    if result.samples is None:
        raise ValueError(
            f"adata.uns[{key!r}] has no table of samples. Single cells have one only with sample_key; "
            "a result of format 1 or of Fit.to_anndata has none. Run sc.tl.brd_rank on samples."
        )
    return result.samples.copy()
