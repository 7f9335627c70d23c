"""The regression of each gene on the factors' scores, in quantities that have no unit."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._design.design import SubsetDesign
from .._design.estimability import FactorCount
from .._design.projection import RANK_TOLERANCE, ColumnSpace, compute_whitening
from .._matrix.extraction import split_gene_batches
from .._preprocessing.prepared import PreparedData
from .accumulators import SubsetSums, compute_subset_sums
from .factor_scores import get_max_factor_count
from .gaussian import read_genes


class Loadings(NamedTuple):
    """One contrast, with a row for each gene. The scores' residuals are orthonormal in the subset."""

    slopes: np.ndarray  # on the scores; without missing values, the partial correlations with them
    covariance: np.ndarray  # of `slopes`, unscaled
    explained: np.ndarray  # the scores' fraction of the residual sum of squares
    imbalance: np.ndarray  # the scores' standardised coefficients on the contrast, in the observed rows


def build_factor_regressions(
    data: PreparedData, subsets: list[SubsetDesign], scores: np.ndarray, n_factors: FactorCount
) -> list[FactorRegression]:
    """Genes with missing values or a large offset are read once more, for all subsets."""
    subset_sums = compute_subset_sums(data, subsets, scores)
    genes = np.flatnonzero(~np.all([sums.moments.is_well_conditioned for sums in subset_sums], axis=0))
    values = np.empty((len(scores), len(genes)))
    for batch in split_gene_batches(np.arange(len(genes)), len(scores)):
        values[:, batch] = read_genes(data, genes[batch], np.arange(len(scores)))
    return [
        FactorRegression(subset, scores[subset.rows], sums, (genes, values), n_factors)
        for subset, sums in zip(subsets, subset_sums, strict=True)
    ]


class FactorRegression:
    """A subset has its own loadings on the scores of its level, and as many factors as its df allow."""

    def __init__(
        self,
        subset: SubsetDesign,
        scores: np.ndarray,
        sums: SubsetSums,
        dense: tuple[np.ndarray, np.ndarray],
        n_factors: FactorCount,
    ) -> None:
        space = ColumnSpace(subset.get_columns(subset.model_columns))
        scores = scores[:, : get_max_factor_count(n_factors, len(scores) - space.rank)]
        residuals = space.compute_residuals(scores)
        rotation = compute_whitening(residuals.T @ residuals).T
        self._subset, self._scores, self.factor_count = subset, scores @ rotation, rotation.shape[1]
        columns = sparse.hstack([space.matrix, sparse.csr_array(self._scores)], "csr")
        self._gram = (columns.T @ columns).toarray()
        score_products = sums.compute_cross_products(subset.design.matrix.shape[1] + np.arange(len(rotation)))
        self._products = np.vstack(
            [sums.compute_cross_products(subset.model_columns), rotation.T @ score_products]
        ).T
        self._squares, self._dense = sums.moments.squares, dense

    def compute_loadings(self, index: int) -> Loadings:
        subset, (dense_genes, dense_values) = self._subset, self._dense
        model_columns = np.append(subset.nuisance_columns, subset.get_tested_columns(index))
        selected = np.append(
            (model_columns[:, None] == subset.model_columns).argmax(axis=1),
            len(subset.model_columns) + np.arange(self.factor_count),
        )
        gram = self._gram[np.ix_(selected, selected)]
        loadings = self._regress_on_scores(gram, gram, self._products[:, selected], self._squares)
        if not len(dense_genes):
            return loadings
        loadings = Loadings(*map(np.array, loadings))
        columns = np.hstack([subset.get_columns(model_columns).toarray(), self._scores])
        for batch in split_gene_batches(np.arange(len(dense_genes)), max(gram.size, len(columns))):
            sums = _sum_observed_rows(columns, dense_values[np.ix_(subset.rows, batch)])
            for array, values in zip(loadings, self._regress_on_scores(gram, *sums), strict=True):
                array[dense_genes[batch]] = values
        return loadings

    @np.errstate(invalid="ignore", divide="ignore", over="ignore")
    def _regress_on_scores(
        self, complete_gram: np.ndarray, gram: np.ndarray, products: np.ndarray, squares: np.ndarray
    ) -> Loadings:
        """The columns are x, which ends with the tested ones, and the scores z. `gram` may be per gene."""
        x, z = slice(-self.factor_count), slice(-self.factor_count, None)
        multiply = np.matmul if gram.ndim == 2 else np.vecmat
        inverse = _invert_gram(gram[..., x, x])
        score_coefficients = inverse @ gram[..., x, z]
        score_inverse = _invert_gram(gram[..., z, z] - gram[..., z, x] @ score_coefficients)
        rss = squares - np.vecdot(products[:, x], multiply(products[:, x], inverse))
        rss[rss <= RANK_TOLERANCE * squares] = np.inf
        residual_products = (products[:, z] - multiply(products[:, x], score_coefficients)) / np.sqrt(rss)[
            :, None
        ]
        slopes = multiply(residual_products, score_inverse)
        # Missing values raise a gene's se but not its bias, which is then smaller in units of se.
        unscaled_variance = _invert_gram(complete_gram[x, x])[-1, -1]
        precision = (unscaled_variance / inverse[..., -1, -1])[..., None]
        # The components of a joint contrast are in the estimator's own basis, which is unknown here.
        imbalance = score_coefficients[..., -1, :] / np.sqrt(unscaled_variance) * (not self._subset.is_joint)
        return Loadings(
            slopes * np.sqrt(precision),
            np.broadcast_to(score_inverse * precision[..., None], (*slopes.shape, self.factor_count)),
            np.vecdot(slopes, residual_products),
            np.broadcast_to(imbalance, slopes.shape),
        )


def _sum_observed_rows(columns: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each gene's Gram matrix, products and sum of squares."""
    centered = np.ma.masked_invalid(values).anom(axis=0).filled(0)
    grams = np.array([columns[mask].T @ columns[mask] for mask in np.isfinite(values).T])
    return grams, centered.T @ columns, (centered**2).sum(axis=0)


def _invert_gram(gram: np.ndarray) -> np.ndarray:
    """Generalised inverses, whose rank does not depend on the columns' units."""
    norms = np.sqrt(np.abs(np.linalg.diagonal(gram)))
    scales = norms[..., None] * norms[..., None, :]
    scales[scales == 0] = 1
    return np.linalg.pinv(gram / scales, rtol=RANK_TOLERANCE / 10, hermitian=True) / scales
