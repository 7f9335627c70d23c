"""The quasi-Poisson dispersion of counts in cells."""

import numpy as np

from .._preprocessing.aggregation import CellSums
from .count_model import ContrastModel, CountFit, take_genes

PRIOR_DF = 20
_MIN_RATE = 1e-30
_MIN_RARE_GENES, _MAX_RARE_FRACTION = 50, 0.2


def estimate_cell_dispersion(
    model: ContrastModel, fit: CountFit, sums: CellSums, genes: np.ndarray, floor: float
) -> np.ndarray:
    """Σ(y − μs)² / Σμs over the cells, shrunk towards `floor`.

    Under the null model's rates μ, a gene's largest cell bounds its z. For two groups, the dispersions within
    them count if they give the larger error, as in Welch's test.
    """
    squares, products, exposures, exposure_squares, cell_counts = (
        take_genes(array, genes)
        for array in (sums.squares, sums.products, sums.exposures, sums.exposure_squares, sums.cell_counts)
    )
    composition = np.divide(fit.exposures, exposures, out=np.zeros(fit.exposures.shape), where=exposures > 0)

    def compute_residual_squares(rates: np.ndarray) -> np.ndarray:
        rates = rates * composition
        return squares + rates * (rates * exposure_squares - 2 * products)

    def shrink(values: np.ndarray, df: np.ndarray, prior: np.ndarray | float) -> np.ndarray:
        return (values * df + prior * PRIOR_DF) / (df + PRIOR_DF)

    residual_squares, cell_count = compute_residual_squares(fit.null_rates), cell_counts.sum(axis=0)
    df = np.maximum(cell_count - model.null.rank, 1)
    if model.may_be_interaction:
        weights = _weigh_strata_by_evidence(fit)
        totals = np.maximum(
            *((weights * y).sum(axis=0) for y in (fit.counts, fit.null_rates * fit.exposures))
        )
        pooled = (weights * residual_squares).sum(axis=0) / totals * (cell_count / df)
        df = df * (weights * cell_counts).sum(axis=0) / cell_count
    else:
        pooled = residual_squares.sum(axis=0) / fit.counts.sum(axis=0) * (cell_count / df)
    dispersion = np.maximum(shrink(pooled, df, floor), floor)
    if model.dimension > 1:  # Williams' correction: the excess deviance of few counts adds up over components
        side_counts = fit.counts.sum(axis=0) / (model.dimension + 1) / dispersion
        return dispersion * (1 + 1 / (6 * np.maximum(side_counts, 1)))
    if model.sides is None:
        return dispersion
    sides = model.sides.astype(float)
    side_counts, weights = sides @ cell_counts, 1 / (sides @ fit.exposures)
    side_df, weights = np.maximum(side_counts - 1, 0.5), weights / weights.sum(axis=0)
    within = sides @ compute_residual_squares(fit.full_rates) / (sides @ fit.counts) * (side_counts / side_df)
    welch = (weights * np.maximum(within, floor)).sum(axis=0)
    # Overdispersion grows with depth, so a side that a few deep cells dominate expects more of it.
    depths = (weights * (sides @ exposure_squares) / (sides @ exposures)).sum(axis=0)
    expected = floor + (dispersion - floor) * (depths * exposures.sum(axis=0) / exposure_squares.sum(axis=0))
    return np.maximum(dispersion, shrink(welch, 1 / (weights**2 / side_df).sum(axis=0), expected))


def _weigh_strata_by_evidence(fit: CountFit) -> np.ndarray:
    """1 up to twice the typical rate at which the deviance arises, and falling beyond it.

    An interaction is limited by its weakest strata, whose cells are far less dispersed than the others.
    """
    null, full = (np.maximum(rates, _MIN_RATE) for rates in (fit.null_rates, fit.full_rates))
    deviances = np.maximum(fit.exposures * (full * np.log(full / null) - full + null), _MIN_RATE)
    return np.minimum(2 * (deviances * null).sum(axis=0) / deviances.sum(axis=0) / null, 1) ** 2


def estimate_reads_per_molecule(sums: CellSums) -> float:
    """From the non-zero values of the rarest genes: 1 for UMIs, and far more for amplified reads."""
    detections, totals = sums.nonzero_counts.sum(axis=0), sums.totals.sum(axis=0)
    is_rare = (detections > 0) & (detections < _MAX_RARE_FRACTION * sums.cell_counts.sum(axis=0))
    rare_count = np.count_nonzero(is_rare)
    # Counting is far quicker than a median, and settles the matter for UMIs.
    if rare_count < _MIN_RARE_GENES or 2 * np.count_nonzero(is_rare & (totals > 2 * detections)) < rare_count:
        return 1.0
    return max(1.0, float(np.median(totals[is_rare] / detections[is_rare])) - 1)
