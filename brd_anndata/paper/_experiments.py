"""The paper's experiments. Each returns a long table, with a row for each data set and method."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import Prior, fit_z
from .._comparators.bdp import bdp
from .._comparators.gibbs import gibbs
from .._comparators.two_groups import TwoGroups
from .._mixture import PresetName
from .._r.fdrtool import fdrtool
from .._runtime import logging
from .._runtime.thread_pool import OrderedThreadPool
from . import _simulations as simulations
from ._scoring import (
    PRESETS,
    Scores,
    SimulationConfig,
    compute_auc,
    compute_welch_pvalues,
    run_locfdr,
    run_table_1_methods,
    run_z_methods,
)

SIGMAS = (0.25, 0.5, 1.0, 1.5, 2.0, 2.5)
LOG_CONCENTRATIONS = (-3, -2, -1, 0, 1, 2)


@dataclass(frozen=True)
class LeukemiaResult:
    z: pd.Series
    null_sds: dict[PresetName, np.ndarray]  # by preset, of rank 1 in each draw
    fits: dict[str, pd.DataFrame]  # by method, sorted by relevance, with a column `selected`


@dataclass(frozen=True)
class Experiments:
    config: SimulationConfig
    seed: int
    thread_pool: OrderedThreadPool
    with_locfdr: bool

    def run_table_1(self, p53: AnnData) -> pd.DataFrame:
        """The AUCs of Simulations 1 to 6, and of 5 and 6 on z scores."""
        generators: dict[int, Callable[..., simulations.Simulated]] = {
            1: simulations.simulation_1,
            2: simulations.simulation_2,
            3: partial(simulations.simulation_3, p53),
            4: partial(simulations.simulation_4, p53),
            5: partial(simulations.simulation_5, p53),
            6: partial(simulations.simulation_6, p53),
        }
        tables, z_tables = [], []
        for simulation_number, simulate in generators.items():
            data_sets = [simulate(rng=rng) for rng in self._spawn_rngs(simulation_number, self.config.n_sets)]
            tables.append(
                self._tabulate_aucs(
                    str(simulation_number),
                    data_sets,
                    self._score_data_sets(run_table_1_methods, data_sets, simulation_number),
                )
            )
            if self.with_locfdr:  # R must stay on the main thread
                tables.append(
                    self._tabulate_aucs(str(simulation_number), data_sets, map(run_locfdr, data_sets))
                )
            if simulation_number >= 5:
                z_tables.append(
                    self._tabulate_aucs(
                        f"{simulation_number} on z",
                        data_sets,
                        self._score_data_sets(run_z_methods, data_sets, simulation_number),
                    )
                )
        return pd.concat(tables + z_tables, ignore_index=True)

    def run_noise_levels(self) -> pd.DataFrame:
        """The AUCs of Simulation 1 as its sd grows."""
        tables = []
        for index, sigma in enumerate(SIGMAS):
            rngs = self._spawn_rngs(10 + index, self.config.n_sets_per_sigma)
            data_sets = [simulations.simulation_1(sigma=sigma, rng=rng) for rng in rngs]
            tables.append(
                self._tabulate_aucs(
                    "1", data_sets, self._score_data_sets(run_z_methods, data_sets, 1)
                ).assign(sigma=sigma)
            )
        return pd.concat(tables, ignore_index=True)

    def count_null_clusters(self) -> pd.DataFrame:
        """The modal number of clusters among 500 standard normal scores. `a` is the prior mean of log γ."""

        def count_clusters(item: tuple[int, np.random.Generator]) -> list[tuple]:
            index, rng = item
            z, options = rng.standard_normal(500), self.config.get_fit_options(index)
            fits: dict = {
                ("BRD paper", a): fit_z(z, preset="paper", prior=Prior(log_concentration=(a, 2)), **options)
                for a in LOG_CONCENTRATIONS
            }
            for a in LOG_CONCENTRATIONS[0], LOG_CONCENTRATIONS[-1]:
                fits["Gibbs", a] = gibbs(z, log_concentration=(a, 2), **self.config.get_chain_options(index))
            fits["BRD default", np.nan] = fit_z(z, **options)
            fits["BDP", np.nan] = bdp(z, **self.config.get_chain_options(index))
            return [(index, *key, fit.n_clusters_probs.argmax() + 1) for key, fit in fits.items()]

        counts = self.thread_pool.map(count_clusters, enumerate(self._spawn_rngs(20, self.config.n_sets)))
        rows = [
            row for rows in logging.track_progress(counts, self.config.n_sets, "Null scores") for row in rows
        ]
        return pd.DataFrame(rows, columns=["data_set", "method", "a", "n_clusters"])

    def fit_leukemia(self, study: AnnData) -> LeukemiaResult:
        matrix, is_case = np.asarray(study.X, float), simulations.get_case_mask(study)
        groups = TwoGroups.from_matrix(matrix, is_case)
        z = pd.Series(groups.t, study.var_names)
        brd = {
            preset: fit_z(z, preset=preset, **self.config.get_fit_options(self.seed)) for preset in PRESETS
        }
        ranked = {f"BRD {preset}": fit.table for preset, fit in brd.items()}
        ranked["Gibbs"] = gibbs(z, **self.config.get_chain_options(self.seed)).table.set_axis(z.index)
        fits = {
            name: table.assign(selected=table["rank_mode"] > 1).sort_values("rank_mean", ascending=False)
            for name, table in ranked.items()
        }
        table = bdp(z, **self.config.get_chain_options(self.seed)).table.set_axis(z.index)
        fits["BDP"] = table.assign(selected=table["v"] > 0.99).sort_values("null_prob")
        if self.with_locfdr:
            pvalues = {
                "Welch p-values": compute_welch_pvalues(matrix, is_case),
                "pooled t p-values": groups.pvalues,
            }
            tables = {name: fdrtool(p, statistic="pvalue") for name, p in pvalues.items()}
            for name, table in (tables | {"z scores": fdrtool(z, statistic="normal")}).items():
                table = table.set_axis(z.index).sort_values(["qval", "pval"])
                fits[f"locFDR, {name}"] = table.assign(selected=table["qval"] <= 0.05)
        sds = {preset: np.exp(fit.draws["log_variance"].to_numpy() / 2) for preset, fit in brd.items()}
        return LeukemiaResult(z, sds, fits)

    def _spawn_rngs(self, experiment: int, count: int) -> list[np.random.Generator]:
        return np.random.default_rng([self.seed, experiment]).spawn(count)

    def _score_data_sets(
        self, run_methods: Callable[..., Scores], data_sets: list, simulation_number: int
    ) -> Iterable[Scores]:
        scores = self.thread_pool.map(
            lambda index: run_methods(data_sets[index], self.config, index), range(len(data_sets))
        )
        return logging.track_progress(scores, len(data_sets), f"Simulation {simulation_number}")

    @staticmethod
    def _tabulate_aucs(simulation: str, data_sets: list, scores: Iterable[Scores]) -> pd.DataFrame:
        rows = [
            (simulation, index, method, compute_auc(score, data.relevant))
            for index, (data, by_method) in enumerate(zip(data_sets, scores, strict=True))
            for method, score in by_method.items()
        ]
        return pd.DataFrame(rows, columns=["simulation", "data_set", "method", "auc"])
