"""The estimator for cells: quasi-Poisson rates, which do not depend on sequencing depth."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._design.design import SubsetDesign
from .._design.projection import Projection
from .._design.variables import make_indicators
from .._estimates import MAX_T, EffectEstimates
from .._preprocessing.aggregation import CellSums
from .._preprocessing.prepared import PreparedData
from .base import LinearFit, compute_group_ratios
from .dispersion import PRIOR_DF, estimate_dispersion, estimate_reads_per_molecule
from .gaussian import check_finite
from .poisson_regression import fit_log_rates

_RATE_OFFSET = (
    0.1  # counts in a cell of median depth; without it, rare on/off genes would have the largest effects
)
_MIN_REFERENCE_GENES = 50
_MIN_Z = 1e-2  # below this, estimate / z is mostly rounding error


def build_cell_count_estimators(data: PreparedData, subsets: list[SubsetDesign]) -> list[CellCountEstimator]:
    sums = data.cell_sums
    assert sums is not None
    if not data.gene_mask.all():
        sums = CellSums._make(array[:, data.gene_mask] if array.shape[1] > 1 else array for array in sums)
    check_finite(sums.totals, data.gene_names[data.gene_mask])
    rate_offset = _RATE_OFFSET * estimate_reads_per_molecule(sums)
    return [CellCountEstimator(subset, sums, rate_offset) for subset in subsets]


class _Model(NamedTuple):
    """The regression of one contrast, with a row for each stratum."""

    sums: CellSums
    tested: np.ndarray  # the tested columns, after the nuisance columns are projected out
    operator: np.ndarray  # from log rates to their coefficients on `tested`
    is_group: np.ndarray | None
    null_matrix: sparse.csr_array | None = None
    full_matrix: sparse.csr_array | None = None
    null_rank: int = 1


class CellCountEstimator:
    """The subset's rows are strata of cells."""

    def __init__(self, subset: SubsetDesign, sums: CellSums, rate_offset: float) -> None:
        self.subset, self._sums, self._rate_offset = subset, sums, rate_offset

    def fit_contrast(self, index: int) -> LinearFit:
        model, df = self._build_model(index), self.subset.residual_df
        sums = model.sums
        with np.errstate(invalid="ignore", divide="ignore"):
            coefficients, variance, mean = _fit_model(
                model,
                self._rate_offset,
                corrects_composition=not self.subset.tests_indicators
                and self.subset.contrasts[0].kind != "slope",
            )
        expression = np.vstack(
            [
                compute_group_ratios(sums.totals, sums.exposures, model.is_group),
                compute_group_ratios(sums.nonzero_counts, sums.cell_counts, model.is_group),
            ]
        )
        ones = np.ones(len(mean))
        return LinearFit(coefficients, variance, df * ones, ones, ones, mean, expression)

    def compute_estimates(self, index: int, fit: LinearFit, *, moderate: bool) -> EffectEstimates:
        estimate = fit.estimate
        se = np.maximum(np.sqrt(fit.variance * fit.unscaled_variance), np.abs(estimate) / MAX_T)
        return EffectEstimates(
            estimate, se, fit.df + PRIOR_DF, 1 / self.subset.tested_variance, len(fit.coefficients)
        )

    @cached_property
    def _patterns(self) -> tuple[np.ndarray, CellSums]:
        """Each row's pattern of covariates, and the sums over the rows of each pattern."""
        rows = self.subset.rows
        codes = np.unique(self.subset.design.covariate_codes[rows], return_inverse=True)[1]
        members = sparse.csr_array(
            (np.ones(len(rows)), (codes, rows)), (codes.max() + 1, len(self._sums.totals))
        )
        return codes, CellSums._make(members @ array for array in self._sums)

    def _build_model(self, index: int) -> _Model:
        subset, rows = self.subset, self.subset.rows
        contrast, averaging_matrix = subset.contrasts[index], None
        is_group: np.ndarray | None
        if contrast.kind == "groups":
            is_group = subset.design.group.codes[rows] == subset.design.group.labels.index(contrast.group)
        else:
            is_group = subset.compute_group_mask(index)
        if contrast.kind == "groups" and len(subset.model_columns) - len(subset.nuisance_columns) > 2:
            assert is_group is not None
            sums, averaging_matrix = self._merge_reference_groups(is_group)
            is_group = np.arange(len(sums.totals)) < is_group.sum()
        else:
            sums = CellSums._make(array[rows] for array in self._sums)
        weights = sums.exposures.max(axis=1) / sums.exposures.max(axis=1).sum()
        if subset.is_two_sample and len(weights) == 2:
            assert is_group is not None
            return _Model(sums, (is_group - weights @ is_group)[:, None], 2.0 * is_group[None] - 1, is_group)

        nuisance = subset.nuisance if averaging_matrix is None else averaging_matrix @ subset.nuisance
        tested = subset.tested if is_group is None else sparse.csr_array(is_group[:, None].astype(float))
        roots = sparse.diags_array(np.sqrt(weights), format="csr")
        projection = Projection(roots @ nuisance, roots @ tested, is_joint=subset.is_joint)
        residuals = tested.toarray() - nuisance @ projection.compute_nuisance_coefficients()
        if subset.is_joint:  # scaled so that two balanced groups have the coefficient of their difference
            residuals = residuals @ projection.tested_whitening.T / 2
        operator = residuals.T * weights / (weights @ residuals**2)[:, None]
        full_matrix = sparse.hstack([nuisance, tested], "csr")
        return _Model(sums, residuals, operator, is_group, nuisance, full_matrix, projection.nuisance_rank)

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
        if self.subset.is_two_sample:
            return sums, None
        targets = np.where(is_group, is_group.cumsum() - 1, is_group.sum() + is_present.cumsum()[codes] - 1)
        averaging_matrix = make_indicators(targets, len(sums.totals))
        exposures = self._sums.exposures[rows].max(axis=1)
        averaging_matrix.data = exposures / np.bincount(targets, exposures)[targets]
        return sums, averaging_matrix.T.tocsr()


def _fit_model(
    model: _Model, rate_offset: float, *, corrects_composition: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Damped log2 coefficients, the se² that gives them the quasi-likelihood ratio's z, and the mean rate."""
    counts, exposures, dimension = model.sums.totals, model.sums.exposures, len(model.operator)
    full_logs = fit_log_rates(model.full_matrix, model.null_rank + dimension, counts, exposures)
    rates, mean = np.exp(full_logs), counts.sum(axis=0) / exposures.sum(axis=0)
    if corrects_composition:
        offsets = _estimate_composition_offsets(model, full_logs)
        exposures, full_logs = exposures * np.exp(offsets), full_logs - offsets
    null_logs = fit_log_rates(model.null_matrix, model.null_rank, counts, exposures)
    deviance = 2 * (counts * (full_logs - null_logs)).sum(axis=0)
    fractions = exposures / exposures.sum(axis=0)
    leverages = (model.tested.T * model.operator).sum(axis=0)[:, None] / dimension
    dispersion = estimate_dispersion(model.sums, rates, mean, leverages)

    if (
        model.null_rank > 1 or corrects_composition
    ):  # the rates that the contrast alone would give, around the gene's mean
        effects = model.tested @ (model.operator @ full_logs)
        rates = np.exp(effects - effects.max(axis=0))
        rates *= mean / (fractions * rates).sum(axis=0)
    coefficients = model.operator @ np.log2(rates + rate_offset)
    z_squared = deviance / (dimension * dispersion)
    norms = (model.operator**2).mean(axis=0)[:, None]
    wald_variance = (
        dispersion * mean / ((mean + rate_offset) * np.log(2)) ** 2 * (norms / exposures).sum(axis=0)
    )
    is_resolved = z_squared > _MIN_Z**2
    variance = np.where(is_resolved, (coefficients**2).mean(axis=0) / z_squared, wald_variance)
    influence = model.sums.compute_outlier_influence(counts / model.sums.exposures, rate_offset)
    variance = np.maximum(variance, (norms * influence**2).sum(axis=0))
    return coefficients * is_resolved, np.where(mean == 0, 0, variance), mean


def _estimate_composition_offsets(model: _Model, log_rates: np.ndarray) -> np.ndarray:
    """The contrast's effect on the median well-measured gene, for each stratum.

    Genes with equal fold changes in two cell types take different fractions of their totals, which would give
    all other genes an interaction.
    """
    counts = model.sums.totals
    gene_count = max(_MIN_REFERENCE_GENES, np.count_nonzero(counts.any(axis=0)) // 5)
    if counts.shape[1] < 2 * _MIN_REFERENCE_GENES:
        return np.zeros((len(counts), 1))
    genes = np.argsort((model.operator**2).sum(axis=0) @ (1 / (counts + 0.5)), stable=True)[:gene_count]
    medians = np.nanmedian(model.tested @ (model.operator @ log_rates[:, genes]), axis=1, keepdims=True)
    return model.tested @ (model.operator @ medians)
