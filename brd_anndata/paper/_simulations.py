"""The paper's six simulations. Each call draws one data set; the relevant genes come first."""

from dataclasses import dataclass

import numpy as np
from anndata import AnnData
from numpy.random import Generator
from scipy.special import ndtri
from scipy.stats import zscore

from .._comparators.two_groups import TwoGroups
from .._validation import Seed

N_NULL = 460


@dataclass(frozen=True)
class Simulated:
    """One data set: `z` scores, and which genes are `relevant`."""

    z: np.ndarray
    relevant: np.ndarray


@dataclass(frozen=True)
class SimulatedSamples(Simulated):
    """A data set with its `matrix` of samples by genes, and `is_case`. `z` is the pooled t statistic."""

    matrix: np.ndarray
    is_case: np.ndarray


def simulation_1(*, sigma: float = 1.0, rng: Seed = 0) -> Simulated:
    """500 normal scores with sd `sigma`: ten each with mean −1, 1, 2 and 3, and the rest with mean 0.

    Examples
    --------
    >>> data = paper.simulation_1(sigma=0.5, rng=1)
    >>> data.z[data.relevant]
    """
    rng = np.random.default_rng(rng)
    return _concatenate_scores(rng.normal(np.repeat([-1, 1, 2, 3], 10), sigma), rng.normal(0, sigma, N_NULL))


def simulation_2(*, rng: Seed = 0) -> Simulated:
    """The normal quantiles of 5 to 10 p-values from Beta(6, 40), and of 460 from Beta(6, 4).

    Examples
    --------
    >>> brd.fit_z(paper.simulation_2(rng=1).z).table
    """
    rng = np.random.default_rng(rng)
    return _concatenate_scores(ndtri(rng.beta(6, 40, rng.integers(5, 11))), ndtri(rng.beta(6, 4, N_NULL)))


def simulation_3(p53: AnnData, *, rng: Seed = 0) -> Simulated:
    """Scores of the p53 study: 40 to 80 of the 400 largest, and 460 from rank 501 down.

    Examples
    --------
    >>> paper.simulation_3(brd.datasets.p53(), rng=1).z
    """
    rng, z = np.random.default_rng(rng), _compute_sorted_scores(p53)
    return _concatenate_scores(
        _sample_subset(rng, z[:400], 40, 80), rng.choice(z[500:], N_NULL, replace=False)
    )


def simulation_4(p53: AnnData, *, rng: Seed = 0) -> Simulated:
    """p53 scores: 5 to 10 of the top 100, 20 to 30 of ranks 201 to 400, and 460 from rank 501 down.

    Examples
    --------
    >>> paper.simulation_4(brd.datasets.p53(), rng=1).z
    """
    rng, z = np.random.default_rng(rng), _compute_sorted_scores(p53)
    relevant = np.concatenate([_sample_subset(rng, z[:100], 5, 10), _sample_subset(rng, z[200:400], 20, 30)])
    return _concatenate_scores(relevant, rng.choice(z[500:], N_NULL, replace=False))


def simulation_5(p53: AnnData, *, rng: Seed = 0) -> SimulatedSamples:
    """250 genes in 7 cases and 3 controls. Five shift by −1, or with probability 0.3 by 2.

    Examples
    --------
    >>> paper.simulation_5(brd.datasets.p53(), rng=1).matrix
    """
    rng = np.random.default_rng(rng)
    return _simulate_shifted_samples(rng, p53, 7, 3, rng.choice([-1.0, 2.0], 5, p=[0.7, 0.3]))


def simulation_6(p53: AnnData, *, rng: Seed = 0) -> SimulatedSamples:
    """250 genes in 14 cases and 6 controls. Five shift by a standard normal amount.

    Examples
    --------
    >>> paper.simulation_6(brd.datasets.p53(), rng=1).matrix
    """
    rng = np.random.default_rng(rng)
    return _simulate_shifted_samples(rng, p53, 14, 6, rng.standard_normal(5))


def get_case_mask(study: AnnData) -> np.ndarray:
    """The cases of a study: ALL in leukemia, and the mutants in p53."""
    labels = study.obs["label"].to_numpy()
    return labels == min(labels)


def _concatenate_scores(relevant: np.ndarray, null: np.ndarray) -> Simulated:
    z = np.concatenate([relevant, null])
    return Simulated(z, np.arange(z.size) < relevant.size)


def _compute_sorted_scores(study: AnnData) -> np.ndarray:
    z = TwoGroups.from_matrix(study.X, get_case_mask(study)).t
    return z[np.argsort(-np.abs(z), kind="stable")]


def _sample_subset(rng: Generator, values: np.ndarray, min_count: int, max_count: int) -> np.ndarray:
    return rng.choice(values, rng.integers(min_count, max_count + 1), replace=False)


def _simulate_shifted_samples(
    rng: Generator, study: AnnData, n_cases: int, n_controls: int, shifts: np.ndarray
) -> SimulatedSamples:
    """Sample rows regardless of label, which permutes the labels. Genes are standardised over the study."""
    values = np.asarray(study.X, dtype=float)
    samples = rng.choice(study.n_obs, n_cases + n_controls, replace=False)
    within_group_range = np.ptp(values[samples[:n_cases]], axis=0) + np.ptp(values[samples[n_cases:]], axis=0)
    matrix = zscore(values[:, rng.choice(np.flatnonzero(within_group_range), 250, replace=False)], ddof=1)[
        samples
    ]
    matrix[:n_cases, : shifts.size] += shifts
    is_case = np.arange(len(matrix)) < n_cases
    z = TwoGroups.from_matrix(matrix, is_case).t
    return SimulatedSamples(z, np.arange(z.size) < shifts.size, matrix, is_case)
