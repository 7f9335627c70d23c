"""How each contrast was fitted."""

import pandas as pd
from anndata import AnnData

from .._results import DIAGNOSTIC_COLUMNS, StoredResult


def diagnostics(adata: AnnData, *, key: str = "brd") -> pd.DataFrame:
    """Return one row for each contrast, indexed by `group`.

    Returns
    -------
    `n_clusters`, the most probable number of mixture clusters; the worst `rhat` and `ess` of the monitored
    quantities; `n_draws` over all chains; `v_error`, the Monte Carlo error of v; `n_relevant` genes;
    `n_group` and `n_reference`, the observations or pseudobulk samples compared; the hidden `n_factors`
    adjusted for; and `effect_threshold`, the smallest relevant effect. For a contrast that was not sampled,
    `n_draws` is 0 and `rhat`, `ess` and `v_error` are NaN.

    Examples
    --------
    >>> adata = sc.datasets.pbmc68k_reduced()
    >>> sc.tl.brd_rank(adata, "bulk_labels")
    >>> max_rhat = sc.get.brd_diagnostics(adata)["rhat"].max()
    """
    result = StoredResult(adata, key)
    return result.contrasts[list(DIAGNOSTIC_COLUMNS)].set_axis(pd.Index(result.names, name="group"))
