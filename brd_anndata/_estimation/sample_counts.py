"""The count model for libraries and pseudobulk samples: negative binomial, with quasi-likelihood factors."""

import numpy as np

from .._design.design import SubsetDesign
from .._estimates import MAX_T, EffectEstimates
from .._preprocessing.prepared import PreparedData
from .base import LinearFit, compute_side_ratios
from .cell_counts import CellCountEstimator
from .count_model import MIN_Z, ContrastModel, CountFit, Counts, expand_genes
from .moderation import moderate_variances

# Reads in the smaller side. With fewer, weak genes would have the largest effects.
_READ_OFFSET = 8.0
_ABUNDANT_FRACTION = 0.2  # of the genes, which give α
_ALPHA_MARGIN, _MIN_ALPHA = 1.3, 1e-4  # the median of moment estimates lies below their mean
_MIN_FACTOR, _MIN_TREND_MEAN = 1e-4, 0.5  # below these, a fit is exact or nearly all zeros
_MAX_LEVERAGE = 0.9
_MAX_OUTLIER_PRIOR_DF = 6.0
_ROBUST_PRIOR_DF = 2.0  # not that of the genes, whose likeness says nothing of outlying samples
_MIN_MEAN = 1e-9  # a spline can take a fitted mean to 0
_MIN_PRIOR_MEAN = 10.0  # reads; the factors of weaker genes vary less than their df imply


def build_sample_count_estimators(
    data: PreparedData, subsets: list[SubsetDesign]
) -> list[SampleCountEstimator]:
    return [SampleCountEstimator(data, subset) for subset in subsets]


class SampleCountEstimator:
    def __init__(self, data: PreparedData, subset: SubsetDesign) -> None:
        self.subset, self._data = subset, data

    @np.errstate(invalid="ignore", divide="ignore")
    def fit_contrast(self, index: int) -> LinearFit:
        data, subset, (model, counts) = self._data, self.subset, self._build_model(index)
        totals, df = counts.values.sum(axis=0), model.count_residual_df(counts.exposures)
        df = np.broadcast_to(np.where(df < 1, np.nan, df), totals.shape)
        alpha = _estimate_alpha(model, counts, np.where(df > 0, totals, 0), df)
        row_weights = _compute_row_weights(subset, index)

        def fit_batch(genes: np.ndarray, values: np.ndarray, exposures: np.ndarray) -> np.ndarray:
            fit = model.fit(values, exposures, alpha)
            size = model.estimate_size(fit, alpha, _READ_OFFSET / model.smaller_size)
            *factors, poisson_factors = _estimate_quasi_likelihood_factors(fit, alpha, df[genes], row_weights)
            return np.vstack([size, *factors, poisson_factors * size[-1]])

        is_fitted = data.gene_mask & (totals > 0) & (df > 0)
        result = model.map_genes(fit_batch, counts, is_fitted)
        if data.cell_sums is not None:  # pseudobulk is never more certain than its cells
            z = CellCountEstimator(data, subset.select_compared_rows()).compute_z(index, is_fitted)
            squares = (result[: model.dimension] ** 2).mean(axis=0)
            result[-1] = np.maximum(result[-1], squares / np.maximum(z, MIN_Z) ** 2)
        result = expand_genes(result, is_fitted, df, data.gene_mask)
        unscaled_variance, factors, robust_ratios, df_fractions, min_se_squared = result[model.dimension :]
        df, mean, *expression = np.vstack(
            [
                df,
                totals / np.count_nonzero(counts.exposures, axis=0),
                compute_side_ratios(counts.values, counts.exposures, model.sides),
                compute_side_ratios(counts.values > 0, np.ones((len(subset.rows), 1)), model.sides),
            ]
        ).compress(data.gene_mask, axis=1)
        return LinearFit(
            result[: model.dimension],
            factors,
            unscaled_variance,
            df,
            mean,
            np.array(expression),
            robust_ratios,
            df_fractions,
            min_se_squared,
        )

    def compute_estimates(self, index: int, fit: LinearFit, *, moderate: bool) -> EffectEstimates:
        estimate, factors, df = fit.estimate, fit.variance, fit.df
        if moderate:
            factors, prior_df = moderate_variances(
                factors,
                df * fit.df_fraction,
                np.log1p(fit.mean),
                is_informative=(factors > _MIN_FACTOR) & (fit.mean >= _MIN_TREND_MEAN),
                is_typical=fit.mean >= _MIN_PRIOR_MEAN,
            )
            # However alike the other genes are, one with an outlier keeps a part of its own variance.
            own_df = fit.df * fit.df_fraction
            factors = np.maximum(factors, fit.variance * own_df / (own_df + _MAX_OUTLIER_PRIOR_DF))
            # The rows that weigh most, as those of a small group do, count if they vary more than the others.
            shares, corrections = _compute_row_weights(self.subset, index)
            robust_df, excess = (
                1 / (shares @ corrections),
                fit.variance * np.maximum(fit.robust_variance_ratio - 1, 0),
            )
            factors, df = factors + excess * (robust_df / (robust_df + _ROBUST_PRIOR_DF)), df + prior_df
        variance = _match_tail(
            estimate,
            factors * fit.unscaled_variance,
            df - fit.df * (1 - fit.df_fraction),
            df,
            len(fit.coefficients),
        )
        variance = np.maximum(variance, fit.min_se_squared)
        se = np.maximum(np.sqrt(variance), np.abs(estimate) / MAX_T)
        # The variance of one sample's log2 value, were the sides balanced.
        unit_variance = np.median(variance[se > 0]) * len(self.subset.rows) / 4 if (se > 0).any() else 1.0
        return EffectEstimates(estimate, se, df, float(unit_variance), len(fit.coefficients))

    def _build_model(self, index: int) -> tuple[ContrastModel, Counts]:
        data, subset = self._data, self.subset
        assert data.library_counts is not None
        assert data.size_factors is not None
        values, sizes = data.library_counts[subset.rows], data.size_factors[subset.rows]
        exposures = sizes[:, None] * (1.0 if data.gene_offsets is None else data.gene_offsets[subset.rows])
        if (is_missing := np.isnan(values)).any():
            values[is_missing], exposures = 0, exposures * ~is_missing
        tested = subset.tested if subset.is_joint else subset.tested[:, [index]]
        model = ContrastModel.from_columns(
            subset.nuisance, tested, sizes, subset.compute_sides(index), data.matrix.thread_pool
        )
        counts = Counts(values, exposures)
        return model, counts if data.has_chosen_size_factors else model.align_sides(counts)


@np.errstate(invalid="ignore", divide="ignore")
def _match_tail(
    estimate: np.ndarray, variance: np.ndarray, effective_df: np.ndarray, df: np.ndarray, dimension: int
) -> np.ndarray:
    """The se² that has, at the genes' shared `df`, about the p-value of `variance` at `effective_df`."""
    squares = dimension * estimate**2 / variance
    matched = df * np.expm1(np.log1p(squares / effective_df) * (effective_df / df))
    return np.where(matched > 0, variance * (squares / matched), variance)


def _estimate_alpha(model: ContrastModel, counts: Counts, totals: np.ndarray, df: np.ndarray) -> float:
    """From the most abundant genes, whose Poisson noise is smallest."""
    if not totals.any():
        return _MIN_ALPHA

    def compute_moment_estimates(genes: np.ndarray, values: np.ndarray, exposures: np.ndarray) -> np.ndarray:
        means = np.exp(model.full.fit_log_rates(values, exposures, 0.0)) * exposures
        # A row weighs less where its Poisson noise would hide α.
        inflation, weights = (
            np.count_nonzero(means > 1e-20, axis=0) / df[genes],
            1 / (means + _MIN_PRIOR_MEAN) ** 2,
        )
        excess = ((values - means) ** 2 * inflation - means) * weights
        return excess.sum(axis=0) / (means**2 * weights).sum(axis=0)

    is_abundant = totals >= np.quantile(totals[totals > 0], 1 - _ABUNDANT_FRACTION, method="lower")
    estimates = model.map_genes(compute_moment_estimates, counts, is_abundant)
    return max(_ALPHA_MARGIN * float(np.median(estimates)), _MIN_ALPHA)


def _compute_row_weights(subset: SubsetDesign, index: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's share of the contrast's variance; and that, corrected for the row's leverage."""
    projection, columns = subset.projection, slice(None) if subset.is_joint else [index]
    residuals = subset.tested[:, columns] - subset.nuisance @ projection.compute_nuisance_coefficients(
        columns
    )
    squares = ((residuals @ projection.tested_whitening.T if subset.is_joint else residuals) ** 2).sum(axis=1)
    shares = squares / squares.sum()
    leverages = shares * projection.dimension + projection.nuisance_space.rank / len(shares)
    return shares, shares / (1 - np.minimum(leverages, _MAX_LEVERAGE))


def _estimate_quasi_likelihood_factors(
    fit: CountFit, alpha: float, df: np.ndarray, row_weights: tuple[np.ndarray, np.ndarray]
) -> tuple[np.ndarray, ...]:
    """Each gene's factor, the row-weighted one over it, the fraction of `df` behind it, and Poisson's."""
    counts, means = fit.counts, np.maximum(fit.full_rates * fit.exposures, _MIN_MEAN)
    row_count, (shares, corrected_shares) = np.count_nonzero(fit.exposures > 1e-20, axis=0), row_weights
    excess = alpha * (counts - means) / (1 + alpha * means)
    half_deviances = counts * np.log(counts / means) - (counts + 1 / alpha) * np.log(1 + excess)
    weights = np.array([np.ones(len(counts)), corrected_shares])
    squares = np.maximum(2 * weights @ half_deviances, weights @ (excess * (counts - means) / means) / alpha)
    # A sample whose mean is near 0 has no residual to speak of.
    information = 1 - np.exp(-2 * np.minimum(means, 20))
    df_fraction = information.sum(axis=0) / row_count
    factors, robust_factors = squares[0] / (df * df_fraction), squares[1] / (shares @ information)
    robust_ratio = np.divide(robust_factors, factors, out=np.ones(len(factors)), where=factors > 0)
    return factors, robust_ratio, df_fraction, 1 / (1 + alpha * counts.sum(axis=0) / row_count)
