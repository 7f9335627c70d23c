"""A set's score in a sample: its genes' mean standardised value, minus what is common to all genes."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from .score_kernel import CONTROL_COUNT

_ROUNDING_ERROR = 1e-13  # relative to a mean square
_VARIANCE_OFFSET = 0.25  # relative to the median variance; limits the weight of a nearly constant gene
_RIDGE = 0.2  # without it, a trend would absorb a set whose effect makes it the most abundant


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
    weights, controls = np.zeros(len(means)), np.zeros((len(means), CONTROL_COUNT))
    if is_included.any():
        # The total variance does not depend on the labels. With the residual variance, three samples
        # against three gave a false pathway three times as often, and one extreme gene moved every set.
        variances = (mean_squares - means**2)[is_included]
        weights[is_included] = 1 / np.sqrt(variances / np.median(variances) + _VARIANCE_OFFSET)
        controls[is_included] = _build_trends(means[is_included]) * weights[is_included, None]
    # A set of all genes has none to be compared with.
    has_score = members @ is_included.astype(float) < np.count_nonzero(is_included)
    inverse_sizes = has_score / np.maximum(members @ shares, 1)
    gram = controls.T @ controls + _RIDGE * np.diag(np.arange(CONTROL_COUNT) > 0)
    loadings = np.linalg.pinv(gram) @ (members @ (controls * shares[:, None])).T * inverse_sizes
    return ScoreWeights(
        np.where(is_included, means, 0),
        weights * shares,
        controls * weights[:, None],
        inverse_sizes,
        np.ascontiguousarray(loadings),
    )


def _build_trends(means: np.ndarray) -> np.ndarray:
    """Genes x the functions by which a row's depth and composition shift its log values.

    The shift is constant, except where log(1 + count) is not a logarithm. So the others are polynomials in
    2^-mean, which is flat for abundant genes. Values that can be negative have no such range.
    """
    scarcities = 2 * 2**-means - 1 if means.min() >= 0 else np.zeros(len(means))
    return np.polynomial.legendre.legvander(scarcities, CONTROL_COUNT - 1)
