"""The estimator for values on a log scale: least squares with moderated variances."""

from functools import lru_cache

import numpy as np

from .._design.design import SubsetDesign
from .._estimates import EffectEstimates
from .._matrix.extraction import MAX_VALUE, check_finite, extract_dense, split_gene_batches
from .._preprocessing.prepared import PreparedData
from .accumulators import SubsetSums, compute_subset_sums
from .base import LinearFit
from .detection_limit import estimate_detection_limit
from .least_squares import SharedRegression
from .moderation import compute_standard_errors
from .weighted import PerGeneRegression


def build_gaussian_estimators(data: PreparedData, subsets: list[SubsetDesign]) -> list[GaussianEstimator]:
    sums = compute_subset_sums(data, subsets)
    return list(
        data.matrix.thread_pool.map(
            lambda pair: GaussianEstimator(data, *pair), zip(subsets, sums, strict=True)
        )
    )


class GaussianEstimator:
    """Fits from sums, except for genes with missing values or a large offset."""

    def __init__(self, data: PreparedData, subset: SubsetDesign, sums: SubsetSums) -> None:
        self.subset, self._shared_regression = subset, SharedRegression(subset, sums)
        moments = sums.moments
        with np.errstate(invalid="ignore", over="ignore"):
            is_well_conditioned = moments.is_well_conditioned
        per_gene_indices = np.flatnonzero(~(is_well_conditioned & (moments.squares < MAX_VALUE**2)))
        batches = split_gene_batches(per_gene_indices, len(subset.rows))
        read_batch = lru_cache(1)(lambda index: read_genes(data, batches[index], subset.rows))
        means, missing_fractions = moments.total / moments.n, np.zeros(len(moments.total))
        for index, genes in enumerate(batches):
            values = np.ma.masked_invalid(read_batch(index))
            means[genes], missing_fractions[genes] = (
                values.mean(axis=0).filled(np.nan),
                1 - values.count(axis=0) / moments.n,
            )
        limit = estimate_detection_limit(means, missing_fractions) if missing_fractions.any() else np.nan
        self._per_gene_fits = [
            (genes, PerGeneRegression(subset, read_batch(index), limit))
            for index, genes in enumerate(batches)
        ]

    def fit_contrast(self, index: int) -> LinearFit:
        fit = self._shared_regression.fit_contrast(index)
        for genes, regression in self._per_gene_fits:
            for array, values in zip(fit, regression.fit_contrast(index), strict=True):
                if isinstance(array, np.ndarray):
                    array[..., genes] = values
        return fit

    def compute_estimates(self, index: int, fit: LinearFit, *, moderate: bool) -> EffectEstimates:
        return compute_standard_errors(fit, self.subset.tested_variance, moderate=moderate)


def read_genes(data: PreparedData, genes: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Transformed values. `genes` are indices among the fitted genes."""
    columns = np.flatnonzero(data.gene_mask)[genes]
    values = data.transform.take(rows).apply(extract_dense(data.matrix, columns, rows))
    check_finite(values, data.gene_names[columns] if len(columns) < len(data.gene_names) else data.gene_names)
    return values
