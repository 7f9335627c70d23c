"""Find failed samples."""

import numpy as np

from .._design.design import Design
from .size_factors import compute_row_medians

MIN_RELATIVE_DEPTH = 0.05  # of the median in a library's group
_EXTREME_DISTANCE = 7.0  # in typical distances from the median profile
_MAX_FAILED_SAMPLES = 10
_MIN_GENES = 5
_MIN_PROFILE_GENES = 50


def find_low_depth_libraries(size_factors: np.ndarray, design: Design) -> np.ndarray:
    """A mask of the libraries with so few reads that their zeros would be fitted as expression levels."""
    is_low = size_factors == 0
    for stratum in range(design.strata.max() + 1):
        depths = size_factors[rows := design.strata == stratum]
        is_low[rows] |= depths < MIN_RELATIVE_DEPTH * np.median(depths)
    return is_low


@np.errstate(invalid="ignore")
def find_outlying_samples(values: np.ndarray, design: Design) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the samples that do not resemble the median profile, and of those that must be dropped.

    `values` is rows x genes on the fitted scale. A biological outlier differs from the profile by much less
    than genes differ from each other. A sample is dropped if it is also extreme, or doubles the variances.
    """
    is_outlying, is_failed = np.zeros((2, len(values)), bool)
    values = values[design.is_used]
    profile = compute_row_medians(values.T)
    distances = compute_row_medians(np.abs(values - profile))
    profile = profile[np.isfinite(profile)]
    if len(profile) < _MIN_GENES or not (typical := np.nanmedian(distances)) > 0:
        return is_outlying, is_failed
    gene_spread = np.median(np.abs(profile - np.median(profile)))
    # Centred genes have no profile to resemble, and a few genes a noisy one, so the limit is then higher.
    limit = max(3 * typical, 0.6 * gene_spread) if gene_spread > 1.5 * typical else 100 * typical
    limit = limit if len(profile) >= _MIN_PROFILE_GENES else max(limit, 10 * typical)
    is_distant = ~(distances <= limit)
    # If most of a group or many rows are distant, that is a group effect or a subpopulation.
    strata = design.strata[design.is_used]
    is_distant &= (2 * np.bincount(strata, is_distant) <= np.bincount(strata))[strata]
    is_distant &= is_distant.sum() <= max(_MAX_FAILED_SAMPLES, len(values) / 100)
    is_outlying[design.is_used] = is_distant
    is_failed[design.is_used] = is_distant & ~(
        distances <= typical * min(np.sqrt(len(values)), _EXTREME_DISTANCE)
    )
    return is_outlying, is_failed
