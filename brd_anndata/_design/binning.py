"""Strata of cells with similar rows of the design, on whose sums a count model is fitted."""

import numpy as np

from .design import Design
from .variables import combine_codes

_TARGET_STRATUM_COUNT = 1024
_MAX_DEPTH = 5


def assign_strata(design: Design) -> tuple[np.ndarray, np.ndarray]:
    """Each row's stratum, and its pattern of covariates, which strata of different groups may share.

    Numeric variables are binned by a k-d tree in each categorical stratum. A stratum then takes the mean
    of its rows, which keeps each group's mean covariate exact: coarse bins cost precision but add no bias.
    """
    row_count, variable_count = design.measurements.shape
    strata = combine_codes([design.strata, design.covariate_codes], row_count)
    if not variable_count:
        return strata, design.covariate_codes
    rows = np.flatnonzero(strata >= 0)
    depth = int(np.clip(np.log2(_TARGET_STRATUM_COUNT / (strata.max() + 1)), 1, _MAX_DEPTH))
    # If one tree has too few nodes for all variables, each pattern starts at another variable.
    offsets = design.covariate_codes[rows] * (2**depth - 1) * (2**depth <= variable_count)
    nodes = np.ones(row_count, np.int64)  # the root splits the last variable, which a slope tests
    for _ in range(depth):
        codes, values = strata[rows], design.measurements[rows, -(nodes[rows] + offsets) % variable_count]
        # Splitting at the mean gives the tail of a skewed variable its own bins.
        nodes[rows] = 2 * nodes[rows] + (values > (np.bincount(codes, values) / np.bincount(codes))[codes])
        strata = combine_codes([strata, nodes], row_count)
    return strata, combine_codes([design.covariate_codes, nodes], row_count)
