"""The scores of latent factors: principal components of the standardised residuals in each level."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._design.design import SubsetDesign
from .._design.estimability import MIN_RESIDUAL_DF, FactorCount
from .._design.projection import RANK_TOLERANCE, ColumnSpace
from .._matrix.operator import extract_rows, multiply_rows
from .._preprocessing.prepared import PreparedData
from .._validation import Parameter, ParameterError

MAX_AUTO_FACTORS = 20
MIN_GENES_PER_FACTOR = 10
_SAMPLED_ROWS, _MIN_SAMPLED_ROWS = 4000, 500  # in all levels together, and in each
_MAX_EXACT_ROWS = 300  # beyond this, the components are found by subspace iteration
_ITERATIONS, _OVERSAMPLING = 4, 10
_SEED = 0  # fixed, since weak components would otherwise make the estimates depend on the caller's seed
_MIN_NONZERO_FRACTION = 0.05


class _Components(NamedTuple):
    scores: np.ndarray  # sampled rows x factors
    weights: np.ndarray  # factors x genes, which give any row's scores
    means: np.ndarray  # of the genes


def compute_factor_scores(
    data: PreparedData, subsets: list[SubsetDesign], n_factors: FactorCount
) -> np.ndarray:
    """Rows x factors, strongest first, in at most two passes. A level with fewer factors has zero columns."""
    levels: dict[str, list[SubsetDesign]] = {}
    for subset in subsets:
        levels.setdefault(subset.contrasts[0].within, []).append(subset)
    level_rows, models = zip(*map(_build_level_model, levels.values()), strict=True)
    sample_size = max(_SAMPLED_ROWS // len(levels), _MIN_SAMPLED_ROWS)
    is_sampled = np.zeros(data.matrix.shape[0], bool)
    for rows in level_rows:
        is_sampled[np.random.default_rng(_SEED).permutation(rows)[:sample_size]] = True
    stored, stored_indices = extract_rows(data.matrix, is_sampled), is_sampled.cumsum() - 1

    def compute_level_components(level: int) -> _Components:
        indices = np.flatnonzero(is_sampled[level_rows[level]])
        rows = level_rows[level][indices]
        values = data.transform.take(rows).apply(stored[stored_indices[rows]])
        space = ColumnSpace(models[level][indices])
        return _compute_components(values, space, data.gene_mask, n_factors)

    components = list(data.matrix.thread_pool.map(compute_level_components, range(len(levels))))
    factor_count = max(len(weights) for _, weights, _ in components)
    codes, weights = np.full(len(is_sampled), -1), np.zeros((len(levels), factor_count, len(data.gene_mask)))
    for level, rows in enumerate(level_rows):
        codes[rows] = level if len(rows) > sample_size else -1
        weights[level, : len(components[level].weights)] = components[level].weights
    scores = np.zeros((len(is_sampled), factor_count))
    if factor_count and codes.max() >= 0:
        means = np.array([level.means for level in components])
        scores = multiply_rows(data.matrix, data.transform, codes, weights, means)
    for rows, model, (sampled_scores, *_) in zip(level_rows, models, components, strict=True):
        if len(rows) > sample_size:
            scores[rows] = ColumnSpace(model).compute_residuals(scores[rows])
        else:
            scores[rows, : sampled_scores.shape[1]] = sampled_scores
    return scores


def get_max_factor_count(n_factors: FactorCount, df: int) -> int:
    """For a regression with `df` residual degrees of freedom."""
    max_count = min(MAX_AUTO_FACTORS, df // 2) if n_factors == "auto" else n_factors
    return max(0, min(max_count, df - MIN_RESIDUAL_DF))


def _build_level_model(subsets: list[SubsetDesign]) -> tuple[np.ndarray, sparse.csr_array]:
    """The rows of all `subsets`, and on them a design matrix that contains each subset's model."""
    rows = np.unique(np.concatenate([subset.rows for subset in subsets]))
    columns = np.unique(np.concatenate([subset.model_columns for subset in subsets]))
    return rows, subsets[0].design.matrix[rows][:, columns]


def _compute_components(
    values: Any, space: ColumnSpace, gene_mask: np.ndarray, n_factors: FactorCount
) -> _Components:
    row_count, nonzero_counts = values.shape[0], (values != 0).sum(axis=0)
    means, df = _fill_missing_values(values), row_count - space.rank

    def orthonormalize_residuals(vectors: np.ndarray) -> np.ndarray:
        return np.linalg.svd(space.compute_residuals(vectors), full_matrices=False).U[:, :df]

    if not sparse.issparse(values):
        values -= means  # a large offset would cost the sums of squares their precision
    squares = (values * values).sum(axis=0)
    products = space.matrix.T @ values
    rss = squares - (space.whiten(products.toarray() if sparse.issparse(products) else products) ** 2).sum(
        axis=0
    )
    genes = np.flatnonzero(gene_mask & (rss > RANK_TOLERANCE * squares))
    gene_count = len(genes)
    if n_factors != "auto" and gene_count < MIN_GENES_PER_FACTOR * n_factors:
        raise ParameterError(
            t"{Parameter('n_factors', n_factors)} needs {MIN_GENES_PER_FACTOR * n_factors} genes that vary, "
            t"but there are {gene_count}. Request fewer factors."
        )
    count = min(get_max_factor_count(n_factors, df), gene_count // MIN_GENES_PER_FACTOR)
    if not count:
        return _Components(np.zeros((row_count, 0)), np.zeros((0, len(means))), means)

    # Once standardised, rarely detected genes would make components of single cells.
    min_count = min(
        _MIN_NONZERO_FRACTION * row_count, np.quantile(nonzero_counts[genes], 0.9, method="lower")
    )
    genes = genes[nonzero_counts[genes] >= min_count]
    values, precisions = values[:, genes], 1 / rss[genes]
    if row_count <= _MAX_EXACT_ROWS:
        basis = orthonormalize_residuals(np.eye(row_count))
    else:
        basis = orthonormalize_residuals(
            np.random.default_rng(_SEED).normal(size=(row_count, count + _OVERSAMPLING))
        )
        for _ in range(_ITERATIONS):
            basis = orthonormalize_residuals(values @ (values.T @ basis * precisions[:, None]))
    loadings = values.T @ basis
    eigenvalues, eigenvectors = np.linalg.eigh(loadings.T @ (loadings * precisions[:, None]))
    if n_factors == "auto":
        count = min(count, int((eigenvalues > _compute_tracy_widom_threshold(len(genes), df)).sum()))
    eigenvectors = eigenvectors[:, ::-1][:, :count]
    weights = np.zeros((count, len(means)))
    weights[:, genes] = (loadings @ eigenvectors).T * precisions
    return _Components(basis @ eigenvectors, weights, means)


def _fill_missing_values(values: Any) -> np.ndarray:
    """Replace each non-finite value, in place, by its gene's mean. Return the means."""
    entries = values.data if sparse.issparse(values) else values.ravel()
    missing = np.flatnonzero(~np.isfinite(entries))
    genes = values.indices[missing] if sparse.issparse(values) else missing % values.shape[1]
    entries[missing] = 0
    means = values.sum(axis=0) / np.maximum(
        values.shape[0] - np.bincount(genes, minlength=values.shape[1]), 1
    )
    entries[missing] = means[genes]
    return means


def _compute_tracy_widom_threshold(gene_count: int, df: int) -> float:
    """Two Tracy-Widom units above the largest eigenvalue that independent noise is expected to have."""
    edge = np.sqrt(gene_count) + np.sqrt(df)
    return (edge**2 + 2 * edge * np.cbrt(1 / np.sqrt(gene_count) + 1 / np.sqrt(df))) / df
