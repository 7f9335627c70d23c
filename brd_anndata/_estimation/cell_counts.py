"""The count model for cells: its rows are strata, and the cells within them give the dispersion."""

from functools import cached_property

import numpy as np
from scipy import sparse

from .._design.design import SubsetDesign
from .._design.variables import make_indicators
from .._estimates import MAX_T, EffectEstimates
from .._matrix.extraction import check_finite
from .._preprocessing.aggregation import CellSums
from .._preprocessing.prepared import PreparedData
from .base import LinearFit, compute_side_ratios
from .cell_dispersion import PRIOR_DF, estimate_cell_dispersion, estimate_reads_per_molecule
from .count_model import ContrastModel, Counts, expand_genes

# Counts in a cell of median depth. Without it, rare on/off genes would have the largest effects.
_RATE_OFFSET = 0.1


def build_cell_count_estimators(data: PreparedData, subsets: list[SubsetDesign]) -> list[CellCountEstimator]:
    assert data.cell_sums is not None
    check_finite(
        data.cell_sums.totals.sum(axis=0, keepdims=True)[:, data.gene_mask], data.gene_names[data.gene_mask]
    )
    return [CellCountEstimator(data, subset) for subset in subsets]


class CellCountEstimator:
    """The subset's rows are strata of cells, or pseudobulk samples."""

    def __init__(self, data: PreparedData, subset: SubsetDesign) -> None:
        assert data.cell_sums is not None
        self.subset, self._data, self._sums = subset, data, data.cell_sums

    @np.errstate(invalid="ignore", divide="ignore")
    def fit_contrast(self, index: int) -> LinearFit:
        (model, sums, counts), depth = self._build_model(index), self._median_size_factor
        reads_per_molecule = estimate_reads_per_molecule(sums)

        def fit_batch(genes: np.ndarray, values: np.ndarray, exposures: np.ndarray) -> np.ndarray:
            fit = model.fit(values, exposures, 0.0)
            dispersion = estimate_cell_dispersion(model, fit, sums, genes, reads_per_molecule)
            result = model.estimate_size(fit, 0.0, _RATE_OFFSET * reads_per_molecule / depth, dispersion)
            result[-1] *= dispersion
            return result

        totals, gene_mask = sums.totals.sum(axis=0), self._data.gene_mask
        is_fitted = gene_mask & (totals > 0)
        df = model.count_residual_df(sums.exposures)
        result = expand_genes(model.map_genes(fit_batch, counts, is_fitted), is_fitted, df, gene_mask)
        expression = np.vstack(
            [
                totals / sums.exposures.sum(axis=0),
                compute_side_ratios(sums.totals, counts.exposures / depth, model.sides),
                compute_side_ratios(sums.nonzero_counts, sums.cell_counts, model.sides),
            ]
        ).compress(gene_mask, axis=1)
        ones = np.ones(result.shape[1])
        return LinearFit(
            result[:-1], result[-1], ones, self.subset.residual_df * ones, expression[0], expression[1:]
        )

    def compute_estimates(self, index: int, fit: LinearFit, *, moderate: bool) -> EffectEstimates:
        estimate = fit.estimate
        se = np.maximum(np.sqrt(fit.variance * fit.unscaled_variance), np.abs(estimate) / MAX_T)
        return EffectEstimates(
            estimate, se, fit.df + PRIOR_DF, 1 / self.subset.tested_variance, len(fit.coefficients)
        )

    def compute_z(self, index: int, gene_mask: np.ndarray) -> np.ndarray:
        """|z| alone, for genes that have counts."""
        model, sums, counts = self._build_model(index)
        reads_per_molecule = estimate_reads_per_molecule(sums)

        def compute_batch(genes: np.ndarray, values: np.ndarray, exposures: np.ndarray) -> np.ndarray:
            fit = model.fit(values, exposures, 0.0)
            return np.sqrt(
                fit.deviance / estimate_cell_dispersion(model, fit, sums, genes, reads_per_molecule)
            )

        return model.map_genes(compute_batch, counts, gene_mask)

    @cached_property
    def _median_size_factor(self) -> float:
        return float(
            np.median(np.concatenate([self._data.stratum_size_factors[row] for row in self.subset.rows]))
        )

    @cached_property
    def _patterns(self) -> tuple[np.ndarray, CellSums]:
        """Each row's pattern of covariates, and the sums over the rows of each pattern."""
        rows = self.subset.rows
        codes = np.unique(self.subset.design.covariate_codes[rows], return_inverse=True)[1]
        shape = codes.max() + 1, len(self._sums.totals)
        members = sparse.csr_array((np.ones(len(rows)), (codes, rows)), shape)
        return codes, CellSums._make(members @ array for array in self._sums)

    def _build_model(self, index: int) -> tuple[ContrastModel, CellSums, Counts]:
        subset, sides, averaging_matrix = self.subset, self.subset.compute_sides(index), None
        has_several_references = len(subset.model_columns) - len(subset.nuisance_columns) > 2
        if sides is not None and has_several_references and subset.design.sample is None:
            sums, averaging_matrix = self._merge_reference_groups(sides[0])
            is_group = np.arange(len(sums.totals)) < sides[0].sum()
            sides = np.array([is_group, ~is_group])
        else:
            sums = CellSums._make(array[subset.rows] for array in self._sums)
        sizes, thread_pool = sums.exposures.max(axis=1), self._data.matrix.thread_pool
        if sides is not None and len(sizes) == 2:
            model = ContrastModel.from_two_rows(sizes, sides, thread_pool)
        else:
            nuisance = subset.nuisance if averaging_matrix is None else averaging_matrix @ subset.nuisance
            tested = subset.tested if sides is None else sparse.csr_array(sides[:1].T.astype(float))
            model = ContrastModel.from_columns(nuisance, tested, sizes, sides, thread_pool)
        counts = Counts(sums.totals, sums.exposures)
        return model, sums, counts if self._data.has_chosen_size_factors else model.align_sides(counts)

    def _merge_reference_groups(self, is_group: np.ndarray) -> tuple[CellSums, sparse.csr_array | None]:
        """The group's rows, then one row for each pattern of the others; and their averaging matrix."""
        rows, (codes, pattern_sums) = self.subset.rows, self._patterns
        is_present = np.bincount(codes[~is_group], minlength=len(pattern_sums.totals)) > 0

        def merge_reference_rows(array: np.ndarray, totals: np.ndarray) -> np.ndarray:
            # Subtraction keeps the cost independent of the number of groups.
            own, others = array[rows[is_group]], totals.copy()
            others[codes[is_group]] -= own
            return np.vstack([own, np.maximum(others[is_present], 0)])

        sums = CellSums._make(map(merge_reference_rows, self._sums, pattern_sums, strict=True))
        if len(sums.totals) == 2:
            return sums, None
        targets = np.where(is_group, is_group.cumsum() - 1, is_group.sum() + is_present.cumsum()[codes] - 1)
        averaging_matrix = make_indicators(targets, len(sums.totals))
        exposures = self._sums.exposures[rows].max(axis=1)
        averaging_matrix.data = exposures / np.bincount(targets, exposures)[targets]
        return sums, averaging_matrix.T.tocsr()
