"""Local false discovery rates from R's fdrtool."""

from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .convert import call_function, to_python
from .session import SCRIPT_DIRECTORY


def fdrtool(x: ArrayLike, statistic: Literal["normal", "pvalue"] = "normal") -> pd.DataFrame:
    """Run R's `fdrtool` on z scores (`"normal"`) or p-values (`"pvalue"`).

    Returns `pval`, `qval` and `lfdr` in the order of `x`, with its index if it is a Series.
    NaN values are excluded from the fit, and are NaN in the result.

    Examples
    --------
    >>> table = sc.get.brd_df(adata)
    >>> table["lfdr"] = r_bridge.fdrtool(table["pval"], statistic="pvalue")["lfdr"]
    """
    if statistic not in ("normal", "pvalue"):
        raise ValueError(f"statistic={statistic!r} is unknown. Choose from 'normal', 'pvalue'.")
    if np.ndim(x) != 1:
        raise ValueError(f"x must be a 1-D array with one value for each gene, but has shape {np.shape(x)}.")
    series = pd.Series(x)
    values = series.to_numpy(float, na_value=np.nan)
    valid_indices = np.flatnonzero(~np.isnan(values))
    values = values[valid_indices]
    if len(values) < 2:
        raise ValueError(f"x must contain at least 2 values that are not NaN, but contains {len(values)}.")
    if np.isinf(values).any():
        raise ValueError("x contains infinite values. Set them to NaN to exclude them.")
    if statistic == "pvalue" and (values.min() < 0 or values.max() > 1):
        raise ValueError(
            f"x ranges from {values.min():g} to {values.max():g}, but p-values are between 0 and 1. "
            "For z scores, pass statistic='normal'."
        )
    table = to_python(call_function(SCRIPT_DIRECTORY, "run_fdrtool", values, statistic, packages=["fdrtool"]))
    return table.set_axis(valid_indices).reindex(range(len(series))).set_axis(series.index)
