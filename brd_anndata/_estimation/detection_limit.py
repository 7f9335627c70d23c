"""Bounds for genes that are detected in one group and missing throughout another."""

import numpy as np

from .._design.design import SubsetDesign
from .._design.variables import make_indicators

_MIN_DETECTED_FRACTION = 0.75  # of a group that has values
_MIN_GENES = 10


def estimate_detection_limit(means: np.ndarray, missing_fractions: np.ndarray) -> float:
    """The typical level of the genes that are often missing; NaN unless missingness follows intensity."""
    is_partial = (missing_fractions > 0) & (missing_fractions < 1) & np.isfinite(means)
    complete_means = means[missing_fractions == 0]
    if is_partial.sum() < _MIN_GENES or len(complete_means) < _MIN_GENES:
        return np.nan
    # Under random missingness, an incomplete gene is below a complete one half of the time.
    below_fraction = 1 - np.searchsorted(np.sort(complete_means), means[is_partial]).mean() / len(
        complete_means
    )
    standard_error = np.sqrt((1 / is_partial.sum() + 1 / len(complete_means)) / 12)
    if below_fraction < 0.5 + max(0.1, 3 * standard_error):
        return np.nan
    return float(np.median(means[is_partial]))


@np.errstate(invalid="ignore")
def impute_detection_limit(y: np.ndarray, subset: SubsetDesign, limit: float) -> np.ndarray:
    """Set groups without any value to `limit`, in place, if the gene is detected above it in another group.

    Rows with equal tested columns are a group. Returns each gene's maximum of the residual
    degrees of freedom, to which imputed values add nothing.
    """
    keys = subset.tested @ np.sqrt(np.pi + np.arange(subset.tested.shape[1]))
    if (sides := subset.compute_sides(0)) is not None and subset.reference_column is not None:
        keys -= sides[1]
    _, codes, sizes = np.unique(keys.round(9), return_inverse=True, return_counts=True)
    members, sizes = make_indicators(codes, len(sizes)).T, sizes[:, None]
    counts = members @ ~np.isnan(y)
    is_detected = (counts >= np.maximum(2, _MIN_DETECTED_FRACTION * sizes)) & (
        members @ np.nan_to_num(y) / counts > limit
    )
    is_absent = (counts == 0) & (sizes >= 2) & is_detected.any(axis=0)
    y[is_absent[codes]] = limit
    return np.where(is_absent.any(axis=0), np.maximum(counts - 1, 0).sum(axis=0), np.inf)
