"""The Bayesian optimal discovery procedure of Cao and others (2009).

Controls are N(μ, σ²) and cases N(μ + d, σ²). d is 0, or N(0, 10²) with probability p_d. σ² is a shared σ₀²,
or the gene's own with probability p_v; both are IG(2, b), where b is the mean pooled variance.
"""

from dataclasses import dataclass
from math import exp, lgamma, log, sqrt

import numpy as np
import pandas as pd
from numpy.random import Generator

from .._runtime.jit import jit_cached
from .._validation import Parameter, ParameterError, Seed
from .chain import check_chain_length, run_interruptibly
from .two_groups import TwoGroups

PRIOR_VARIANCE = 100.0  # of μ, and of a d that is not 0
SHAPE = 2.0
MAX_GENES = 100_000  # the ODP statistic takes quadratic time in the gene count


@dataclass(frozen=True)
class BodpFit:
    """`table` has r = P(d ≠ 0), null_prob = 1 − r, the posterior means of μ, d and σ², and log_odp."""

    table: pd.DataFrame


def bodp(data: TwoGroups, *, n_iter: int = 4000, burn_in: int = 1000, rng: Seed = 0) -> BodpFit:
    """Fit the Bayesian optimal discovery procedure to the full data of at most 100,000 genes.

    Gene j's ODP statistic is Σᵢ f(yⱼ | μᵢ, dᵢ, σᵢ²) / Σᵢ (1 − rᵢ) f(yⱼ | μᵢ, 0, σᵢ²), taken at the
    posterior means.

    Examples
    --------
    >>> data = paper.TwoGroups.from_matrix(adata.X, adata.obs["label"] == "AML")
    >>> paper.bodp(data).table.nlargest(5, "log_odp")
    """
    check_chain_length(n_iter, burn_in)
    if not isinstance(data, TwoGroups):
        raise TypeError(
            f"data must be a TwoGroups, not {type(data).__name__}: BODP has no model for z scores. "
            "Pass TwoGroups.from_matrix(matrix, is_case)."
        )
    if data.difference.size > MAX_GENES:
        raise ParameterError(
            t"BODP supports at most {MAX_GENES:,} genes, but {Parameter('data')} has "
            t"{data.difference.size:,}. Filter the genes first."
        )
    gene_statistics = data.difference, data.squares, data.n_controls, data.n_cases
    b = data.pooled_variance.mean()
    null_prob, mu, d, sigma2 = run_interruptibly(_run_chain, rng, *gene_statistics, b, n_iter, burn_in)
    log_odp = _compute_log_mixture_density(*gene_statistics, np.ones_like(d), mu, d, sigma2)
    log_odp -= _compute_log_mixture_density(
        *gene_statistics, np.maximum(null_prob, np.finfo(float).tiny), mu, np.zeros_like(d), sigma2
    )
    columns = {"r": 1 - null_prob, "null_prob": null_prob, "mu": mu, "d": d, "sigma2": sigma2}
    return BodpFit(pd.DataFrame({**columns, "log_odp": log_odp}))


@jit_cached
def _run_chain(
    stop_flag: np.ndarray,
    rng: Generator,
    difference: np.ndarray,
    squares: np.ndarray,
    n_controls: int,
    n_cases: int,
    b: float,
    n_iter: int,
    burn_in: int,
) -> np.ndarray:
    """Return P(d = 0) and the posterior means of μ, d and σ². Indicators are drawn by collapsed Gibbs."""
    n_genes, n = difference.size, n_controls + n_cases
    sigma2 = squares / (n - 2)
    sigma2_shared, log_odds_d, log_odds_gene_variance = b, 0.0, 0.0
    gene_variance_constant = SHAPE * log(b) + lgamma(SHAPE + n / 2) - lgamma(SHAPE)
    means = np.zeros((4, n_genes))
    for draw in range(-burn_in, n_iter - burn_in):
        if stop_flag[0]:
            break
        n_shifted, gene_variance_count, shared_residual = 0, 0, 0.0
        shared_constant = -n / 2 * log(sigma2_shared)
        for i in range(n_genes):
            # With μ integrated out, the data give d a normal likelihood: precision and precision × mean.
            weight = n_cases / sigma2[i]
            mu_precision = n / sigma2[i] + 1 / PRIOR_VARIANCE
            information = weight * (1 - weight / mu_precision)
            precision, weighted_mean = information + 1 / PRIOR_VARIANCE, information * difference[i]
            log_odds = log_odds_d + 0.5 * (weighted_mean**2 / precision - log(precision * PRIOR_VARIANCE))
            null_prob = 1 / (1 + exp(log_odds))
            d = 0.0
            if rng.random() >= null_prob:
                d = rng.normal(weighted_mean / precision, 1 / sqrt(precision))
                n_shifted += 1
            mu = rng.normal(weight * (difference[i] - d) / mu_precision, 1 / sqrt(mu_precision))

            residual = squares[i] + n_controls * mu**2 + n_cases * (difference[i] - mu - d) ** 2
            gene_variance_log_weight = (
                log_odds_gene_variance + gene_variance_constant - (SHAPE + n / 2) * log(b + residual / 2)
            )
            if (
                rng.random()
                * (1 + exp(shared_constant - residual / (2 * sigma2_shared) - gene_variance_log_weight))
                < 1
            ):
                sigma2[i] = (2 * b + residual) / rng.chisquare(2 * SHAPE + n)
                gene_variance_count += 1
            else:
                sigma2[i] = np.nan  # replaced by the shared variance below
                shared_residual += residual
            if draw >= 0:
                expected_d = (1 - null_prob) * weighted_mean / precision
                means[0, i] += null_prob
                means[1, i] += weight * (difference[i] - expected_d) / mu_precision
                means[2, i] += expected_d
        sigma2_shared = (2 * b + shared_residual) / rng.chisquare(
            2 * SHAPE + n * (n_genes - gene_variance_count)
        )
        sigma2 = np.where(np.isnan(sigma2), sigma2_shared, sigma2)
        # The odds of a Beta(a, b) probability are a ratio of gamma variables.
        log_odds_d = log(rng.standard_gamma(1 + n_shifted) / rng.standard_gamma(1 + n_genes - n_shifted))
        log_odds_gene_variance = log(
            rng.standard_gamma(1 + gene_variance_count)
            / rng.standard_gamma(1 + n_genes - gene_variance_count)
        )
        if draw >= 0:
            means[3] += sigma2
    return means / (n_iter - burn_in)


@jit_cached
def _compute_log_mixture_density(
    difference: np.ndarray,
    squares: np.ndarray,
    n_controls: int,
    n_cases: int,
    weight: np.ndarray,
    mu: np.ndarray,
    d: np.ndarray,
    sigma2: np.ndarray,
) -> np.ndarray:
    """log Σᵢ weightᵢ f(yⱼ | μᵢ, dᵢ, σᵢ²) for each gene j, up to a constant."""
    half_precision, case_mean = 0.5 / sigma2, mu + d
    offset = (
        np.log(weight) - (n_controls + n_cases) / 2 * np.log(sigma2) - n_controls * mu**2 * half_precision
    )
    result = np.empty(difference.size)
    for j in range(difference.size):
        terms = offset - (squares[j] + n_cases * (difference[j] - case_mean) ** 2) * half_precision
        max_term, total = terms.max(), 0.0
        for term in terms:
            if term - max_term > -40:
                total += exp(term - max_term)
        result[j] = max_term + log(total)
    return result
