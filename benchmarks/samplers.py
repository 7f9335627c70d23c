"""Effective samples per second on the leukemia study: the paper's Gibbs sampler against the package's.

Both run on one thread under the published prior, already compiled, with burn-in included. ArviZ gives
the bulk ESS of the two quantities that both record, over four chains; the smaller counts.
"""

from collections.abc import Callable
from functools import partial
from statistics import mean
from time import perf_counter

import numpy as np
from arviz_stats.base import array_stats

import brd_anndata as brd
from brd_anndata import paper

from .data import load_study
from .timing import print_timing

N_CHAINS, N_REPEATS, TARGET_ESS = 4, 2, 400


def sample_gibbs(data: np.ndarray | paper.TwoGroups, seed: int, **length: int) -> np.ndarray:
    """The number of clusters and the lowest variance, as quantities x chains x draws."""
    rngs = np.random.default_rng(seed).spawn(N_CHAINS)
    chains = [paper.gibbs(data, rng=rng, **length).clusters.groupby("draw") for rng in rngs]
    return np.array([[draws.size(), draws["variance"].min()] for draws in chains]).swapaxes(0, 1)


def sample_brd(fit: Callable[..., brd.Fit], seed: int) -> np.ndarray:
    draws = fit(preset="paper", n_jobs=1, rng=seed).draws
    return draws[["n_clusters", "log_variance"]].to_numpy().T.reshape(2, N_CHAINS, -1)


def measure_ess_per_second(draw: Callable[[int], np.ndarray], seed: int) -> float:
    start = perf_counter()
    draws = draw(seed)
    elapsed = perf_counter() - start
    return min(float(array_stats.ess(trace, chain_axis=0, draw_axis=1)) for trace in draws) / elapsed


def main() -> None:
    leukemia = load_study("leukemia")
    is_case = (leukemia.obs["label"] == "AML").to_numpy()
    z = paper.TwoGroups.from_matrix(leukemia.X, is_case).t
    log_data = paper.TwoGroups.from_matrix(np.arcsinh(leukemia.X) / np.log(2), is_case)
    models = {
        "z model": (z, partial(brd.fit_z, z)),
        "full model": (
            log_data,
            partial(brd.fit_effects, log_data.difference, log_data.se, leukemia.n_obs - 2),
        ),
    }
    for model, (data, fit) in models.items():
        sample_gibbs(data, 0, n_iter=2, burn_in=1)
        fit(n_draws=100)
        brd_rate, gibbs_rate = (
            mean(measure_ess_per_second(draw, seed) for seed in range(N_REPEATS))
            for draw in (partial(sample_brd, fit), partial(sample_gibbs, data))
        )
        name = f"leukemia, {model}: {TARGET_ESS} effective samples"
        print_timing(name, TARGET_ESS / brd_rate, {"paper.gibbs": TARGET_ESS / gibbs_rate})


if __name__ == "__main__":
    main()
