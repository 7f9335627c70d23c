"""Principal components of samples, for `brd_samples`."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

_GENE_COUNT = 500
_MIN_PLOT_DISTANCE_RATIO, _MIN_GENE_DISTANCE_RATIO, _MAX_MISCLASSIFIED_FRACTION = 2, 1.25, 1 / 3


class SamplePCA(NamedTuple):
    values: np.ndarray  # samples x the most variable genes, centred
    points: np.ndarray  # the scores on two components
    variance_fractions: np.ndarray
    block_name: str  # what was centred, or ""


def compute_sample_pca(values: np.ndarray, samples: pd.DataFrame) -> SamplePCA:
    """Pairs and `within` levels are centred, or they would dominate both components."""
    levels, pairs = (pd.factorize(samples[name], use_na_sentinel=False)[0] for name in ("within", "pair"))
    blocks = pd.factorize(levels * len(samples) + pairs)[0]
    residuals = _subtract_means(values, levels)
    is_paired = (samples["pair"] != "").to_numpy() & (np.bincount(blocks)[blocks] > 1)
    if is_paired.any():
        residuals[is_paired] = _subtract_means(residuals[is_paired], blocks[is_paired])
    residuals[~np.isfinite(residuals)] = 0
    variable = residuals[:, np.argsort(-np.einsum("ij,ij->j", residuals, residuals))[:_GENE_COUNT]]
    left_vectors, singular_values, _ = np.linalg.svd(variable, full_matrices=False)
    points, variances = np.zeros((len(values), 2)), np.append(singular_values**2, 0)
    points[:, : len(singular_values)] = (left_vectors * singular_values)[:, :2]
    block_name = "pair" if is_paired.any() else "within level" if levels.any() else ""
    return SamplePCA(variable, points, variances[:2] / (variances.sum() or 1), block_name)


def _subtract_means(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    return values - pd.DataFrame(values, copy=False).groupby(codes).transform("mean").to_numpy()


def find_misclassified_samples(pca: SamplePCA, group_indices: np.ndarray) -> np.ndarray:
    """A mask of the samples that are much nearer to another group's median than to their own.

    In two dimensions that happens by chance where two groups coincide, so it must hold over the genes too.
    The mask is empty if many samples are nearest to another group.
    """
    own_distances, min_distances = _compute_median_distances(pca.points, group_indices)
    are_separated = np.mean(own_distances > min_distances) <= _MAX_MISCLASSIFIED_FRACTION
    own_gene_distances, min_gene_distances = _compute_median_distances(pca.values, group_indices)
    is_confirmed = own_gene_distances > _MIN_GENE_DISTANCE_RATIO * min_gene_distances
    return (own_distances > _MIN_PLOT_DISTANCE_RATIO * min_distances) & is_confirmed & are_separated


def _compute_median_distances(points: np.ndarray, group_indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's distance to the median of its own group, and to the nearest median."""
    medians = pd.DataFrame(points).groupby(group_indices).median()
    distances = cdist(points, medians)
    return distances[np.arange(len(points)), medians.index.get_indexer(group_indices)], distances.min(axis=1)
