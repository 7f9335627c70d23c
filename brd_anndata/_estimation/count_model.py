"""One contrast in the log-linear model whose rows are libraries, pseudobulk samples or strata of cells."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from .._design.projection import Projection
from .._preprocessing.composition import select_reference_genes
from .._runtime.thread_pool import OrderedThreadPool
from .log_linear import LogLinearModel, compute_log_likelihood

MIN_Z = 0.05  # below this, estimate / z is no measure of the error
_PSEUDOCOUNT = 1e-6  # spread over the rows, which keeps the log rate of a group without counts finite
_MIN_EXPOSURE = 1e-30  # stands for a missing value
_BATCH_VALUES, _MIN_BATCH_GENES = 2**16, 128  # rows x genes that fit the cache


class Counts(NamedTuple):
    """Rows x genes. `exposures` has one column if all genes share it, and is 0 where a value is missing."""

    values: np.ndarray
    exposures: np.ndarray


class CountFit(NamedTuple):
    """Of a batch of genes. The rates are per unit of exposure, and broadcast to rows x genes."""

    counts: np.ndarray
    exposures: np.ndarray
    null_rates: np.ndarray
    full_rates: np.ndarray
    deviance: np.ndarray  # between the two models, for each dimension of the contrast


@dataclass(frozen=True)
class ContrastModel:
    null: LogLinearModel
    full: LogLinearModel
    sizes: np.ndarray  # each row's size factor, or their sum
    tested: np.ndarray  # rows x components, after the nuisance columns are projected out
    sides: np.ndarray | None  # (group, reference) x rows, if the contrast compares two
    thread_pool: OrderedThreadPool

    @classmethod
    def from_columns(
        cls,
        nuisance: sparse.csr_array,
        tested: sparse.csr_array,
        sizes: np.ndarray,
        sides: np.ndarray | None,
        thread_pool: OrderedThreadPool,
    ) -> Self:
        """Several `tested` columns are a joint contrast."""
        roots, is_joint = sparse.diags_array(np.sqrt(sizes / sizes.sum()), format="csr"), tested.shape[1] > 1
        projection = Projection(roots @ nuisance, roots @ tested, is_joint=is_joint)
        residuals = tested.toarray() - nuisance @ projection.compute_nuisance_coefficients()
        if is_joint:  # scaled so that two balanced groups have the coefficient of their difference
            residuals = residuals @ projection.tested_whitening.T / 2
        rank = projection.nuisance_space.rank
        full = LogLinearModel(sparse.hstack([nuisance, tested], "csr"), rank + projection.dimension)
        return cls(LogLinearModel(nuisance, rank), full, sizes, residuals, sides, thread_pool)

    @classmethod
    def from_two_rows(cls, sizes: np.ndarray, sides: np.ndarray, thread_pool: OrderedThreadPool) -> Self:
        """What `from_columns` gives for two groups without covariates."""
        tested = sides[0] - sizes @ sides[0] / sizes.sum()
        return cls(
            LogLinearModel(None, 1), LogLinearModel(None, 2), sizes, tested[:, None], sides, thread_pool
        )

    @property
    def dimension(self) -> int:
        return self.tested.shape[1]

    @property
    def may_be_interaction(self) -> bool:
        """Whether the null model lets the compared rows differ, other than by covariates of two sides."""
        return self.sides is None and self.null.rank > 1

    @cached_property
    def operator(self) -> np.ndarray:
        """From fitted log rates to the contrast's components."""
        return self.tested.T * self.sizes / (self.sizes @ self.tested**2)[:, None]

    @cached_property
    def smaller_size(self) -> float:
        """The total size factor of the smaller side or, in a joint contrast, of an average one."""
        if self.dimension > 1:
            return self.sizes.sum() / (self.dimension + 1)
        signs = np.sign((self.tested[:, 0] / np.abs(self.tested).max()).round(9))
        return min(self.sizes[signs > 0].sum(), self.sizes[signs < 0].sum())

    def map_genes(
        self, function: Callable[..., np.ndarray], counts: Counts, gene_mask: np.ndarray
    ) -> np.ndarray:
        """Join `function(genes, their counts, their exposures)` over batches, along the last axis."""
        genes, batch_size = np.flatnonzero(gene_mask), max(_MIN_BATCH_GENES, _BATCH_VALUES // len(self.sizes))
        # Genes of similar abundance take a similar number of iterations.
        order = np.argsort(counts.values.sum(axis=0)[genes]) if len(self.sizes) > 2 else None
        genes = genes if order is None else genes[order]

        def process_batch(start: int) -> np.ndarray:
            batch = genes[start : start + batch_size]
            exposures = np.maximum(take_genes(counts.exposures, batch), _MIN_EXPOSURE)
            values = counts.values.take(batch, axis=1)
            values += exposures * (_PSEUDOCOUNT / exposures.sum(axis=0))
            return function(batch, values, exposures)

        batches = list(self.thread_pool.map(process_batch, range(0, max(len(genes), 1), batch_size)))
        result = batches[0] if len(batches) == 1 else np.concatenate(batches, axis=-1)
        return result if order is None else result.take(np.argsort(order), axis=-1)

    def align_sides(self, counts: Counts) -> Counts:
        """Rescale the exposures so that the contrast is 0 for the median well-measured gene."""
        # One rare group can determine a part of an interaction or a joint contrast.
        max_leverage = (self.tested**2 @ (1 / (self.sizes @ self.tested**2))).max()
        fraction = min(self.smaller_size, 1 / max_leverage) / self.sizes.sum()
        is_reference = select_reference_genes(counts.values.sum(axis=0), fraction)
        if counts.exposures.shape[1] > 1:
            is_reference &= self.count_residual_df(counts.exposures) >= 0
        if not is_reference.any():
            return counts
        components = self.map_genes(
            lambda _, values, exposures: self.operator @ self.full.fit_log_rates(values, exposures, 0.0),
            counts,
            is_reference,
        )
        # The median of each row's effect does not depend on the basis of a joint contrast.
        medians = (
            np.median(components, axis=1)
            if self.dimension == 1
            else self.operator @ np.median(self.tested @ components, axis=1)
        )
        factors = np.exp(self.tested @ medians)
        factors *= self.sizes.sum() / (self.sizes @ factors)
        return counts._replace(exposures=counts.exposures * factors[:, None])

    def count_residual_df(self, exposures: np.ndarray) -> np.ndarray:
        """For each column of `exposures`; NaN where missing values leave the contrast inestimable."""
        df = np.full(exposures.shape[1], len(self.sizes) - self.full.rank, float)
        if len(genes := np.flatnonzero(~exposures.all(axis=0))):
            is_observed = exposures[:, genes] > 0
            null_rank, full_rank = (
                model.compute_observed_rank(is_observed) for model in (self.null, self.full)
            )
            df[genes] = np.where(
                full_rank - null_rank == self.dimension, is_observed.sum(axis=0) - full_rank, np.nan
            )
        return df

    def fit(self, counts: np.ndarray, exposures: np.ndarray, alpha: float) -> CountFit:
        rates, likelihoods = [], []
        for model in self.null, self.full:
            log_rates = model.fit_log_rates(counts, exposures, alpha)
            rates.append(np.exp(log_rates))
            likelihoods.append(compute_log_likelihood(counts, log_rates, rates[-1] * exposures, alpha))
        deviance = np.maximum(likelihoods[1] - likelihoods[0], 0) * (2 / self.dimension)
        return CountFit(counts, exposures, rates[0], rates[1], deviance)

    def estimate_size(
        self, fit: CountFit, alpha: float, rate_offset: float, dispersion: np.ndarray | float = 1.0
    ) -> np.ndarray:
        """The log2 components with `rate_offset` added to each rate, and last their se² at a dispersion of 1.

        The se is the one that gives the estimate the z of the deviance, unless z is under `MIN_Z`.
        """
        counts, exposures, null_rates, full_rates, deviance = fit
        # Relative to the null model's damped rates, since damping alone would look like an interaction.
        damped_counts = counts + rate_offset * exposures
        components = self.operator @ self.full.fit_log_rates(
            damped_counts, (null_rates + rate_offset) * exposures, alpha
        )
        if self.may_be_interaction:
            # A null model that fits badly has arbitrary rates, so take the median of three estimates.
            log_rates = self.full.fit_log_rates(damped_counts, exposures, alpha), np.log(full_rates + 1e-300)
            candidates = np.array([components, *(self.operator @ values for values in log_rates)])
            sizes = candidates[:, 0] if self.dimension == 1 else (candidates**2).sum(axis=1)
            choices = np.argsort(sizes, axis=0)[1] * (deviance > dispersion)
            components = np.take_along_axis(candidates, choices[None, None], axis=0)[0]
        components /= np.log(2)
        squares, min_deviance = (components**2).mean(axis=0), MIN_Z**2 * dispersion
        rate, norms = counts.sum(axis=0) / exposures.sum(axis=0), (self.operator**2).mean(axis=0)
        wald_variance = rate * (norms @ (1 / self.sizes) + alpha * norms.sum() * rate)
        wald_variance *= (deviance < min_deviance) / ((rate + rate_offset) * np.log(2)) ** 2
        return np.vstack(
            [components, np.maximum(squares / np.maximum(deviance, min_deviance), wald_variance)]
        )


def expand_genes(
    results: np.ndarray, is_fitted: np.ndarray, df: np.ndarray, gene_mask: np.ndarray
) -> np.ndarray:
    """From the fitted genes to those of `gene_mask`: 0 for a gene without counts, and NaN where `df` is."""
    padded = np.zeros((len(results), results.shape[1] + 2))
    padded[:, 0], padded[:, 2:] = np.nan, results
    indices = np.where(is_fitted, is_fitted.cumsum() + 1, 1) * (df >= 0)
    return padded.take(indices[gene_mask], axis=1)


def take_genes(array: np.ndarray, genes: np.ndarray) -> np.ndarray:
    """Columns of an array that has one for each gene, or a single one for all."""
    return array.take(genes, axis=1) if array.shape[1] > 1 else array
