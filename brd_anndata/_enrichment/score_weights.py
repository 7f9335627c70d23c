"""A set's score in a sample: its genes' mean standardised value, minus that of equally abundant genes."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._design.projection import RANK_TOLERANCE, compute_whitening
from .score_kernel import CONTROL_COUNT

_ROUNDING_ERROR = 1e-13  # relative to a mean square
_VARIANCE_OFFSET = 0.25  # relative to the median variance; limits the weight of a nearly constant gene


class ScoreWeights(NamedTuple):
    """In one level of `within`. The scores of a row y of log values are

    members @ (gene_weights * y) * inverse_sizes - y @ control_weights @ control_loadings.
    """

    means: np.ndarray  # of the columns; they replace missing values
    gene_weights: np.ndarray  # 0 for an excluded column
    control_weights: np.ndarray  # columns x CONTROL_COUNT
    inverse_sizes: np.ndarray  # 0 for a set without a score
    control_loadings: np.ndarray  # CONTROL_COUNT x sets


def mask_varying_columns(means: np.ndarray, mean_squares: np.ndarray) -> np.ndarray:
    return mean_squares - means**2 > _ROUNDING_ERROR * mean_squares


def compute_probe_shares(gene_codes: np.ndarray, is_included: np.ndarray) -> np.ndarray:
    """Each column's share of its gene, so that a gene counts once however many probes it has."""
    codes = np.where(is_included, gene_codes, -1) + 1
    return (codes > 0) / np.bincount(codes)[codes]


def compute_score_weights(
    means: np.ndarray,
    mean_squares: np.ndarray,
    is_included: np.ndarray,
    shares: np.ndarray,
    members: sparse.csr_array,
) -> ScoreWeights:
    """`members` is sets x columns, and the other arguments have an entry for each column."""
    weights, basis = np.zeros(len(means)), np.zeros((len(means), CONTROL_COUNT))
    if is_included.any():
        # The total variance does not depend on the labels. With the residual variance, three samples
        # against three gave a false pathway three times as often, and one extreme gene moved every set.
        variances = (mean_squares - means**2)[is_included]
        weights[is_included] = 1 / np.sqrt(variances / np.median(variances) + _VARIANCE_OFFSET)
        controls = _build_control_basis(means[is_included], weights[is_included])
        basis[is_included, : controls.shape[1]] = controls
    totals, loadings = members @ shares, members @ (basis * shares[:, None])
    # The controls reproduce a set that contains nearly all genes, whose score would be rounding errors.
    has_score = (loadings**2).sum(axis=1) < (1 - RANK_TOLERANCE) * (members @ shares**2)
    inverse_sizes = has_score / np.maximum(totals, 1)
    return ScoreWeights(
        np.where(is_included, means, 0),
        weights * shares,
        basis * weights[:, None],
        inverse_sizes,
        np.ascontiguousarray(loadings.T * inverse_sizes),
    )


def _build_control_basis(means: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Orthonormal columns for what a sample adds to all genes: a constant, and a smooth trend in abundance.

    Depth and composition shift log values by such a trend, which would otherwise move every abundant set.
    """
    abundances = 2 * (means - means.min()) / (np.ptp(means) or 1) - 1
    trends = np.polynomial.legendre.legvander(abundances, CONTROL_COUNT - 2)
    columns = np.column_stack([np.ones(len(means)), trends * weights[:, None]])
    return columns @ compute_whitening(columns.T @ columns).T
