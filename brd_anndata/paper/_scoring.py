"""Run every method on one simulated data set, and compute the AUC of its scores."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike
from scipy import stats

from .. import fit_z, get, tl
from .._comparators.bdp import bdp
from .._comparators.bodp import bodp
from .._comparators.chain import make_chain_options
from .._comparators.gibbs import gibbs
from .._comparators.two_groups import TwoGroups
from .._mixture import MixtureOptions, Model, PresetName
from .._r.fdrtool import fdrtool
from .._results import argsort_genes
from ._simulations import Simulated, SimulatedSamples

PRESETS: tuple[PresetName, ...] = ("paper", "default")
ABS_STATISTIC, ABS_DIFFERENCE = "size of z or t", "size of the difference"
TABLE_ORDER = "BRD default, table order"

Scores = dict[str, ArrayLike]  # by method; the higher, the more relevant


@dataclass(frozen=True)
class SimulationConfig:
    """Data set counts and chain lengths. With `n_draws=None`, BRD samples until convergence."""

    n_sets: int = 100
    n_sets_per_sigma: int = 20
    n_iter: int = 4000
    n_draws: int | None = None

    def get_chain_options(self, seed: int) -> dict:
        return {**make_chain_options(self.n_iter), "rng": seed}

    def get_fit_options(self, seed: int) -> dict:
        return {"inference": "mcmc", "n_draws": self.n_draws, "n_jobs": 1, "rng": seed}


def compute_auc(score: ArrayLike, relevant: np.ndarray) -> float:
    """The area under the ROC curve in percent. A tie counts as half, and an area under 50 is not folded."""
    n, n_null = relevant.sum(), (~relevant).sum()
    return 100 * (stats.rankdata(score)[relevant].sum() - n * (n + 1) / 2) / (n * n_null)


def run_z_methods(data: Simulated, config: SimulationConfig, seed: int) -> Scores:
    """BDP and BRD on one score for each gene."""
    scores: Scores = {
        ABS_STATISTIC: np.abs(data.z),
        "BDP": -bdp(data.z, **config.get_chain_options(seed)).table["null_prob"],
    }
    for preset in PRESETS:
        if isinstance(data, SimulatedSamples):
            table = _rank_samples(data, model="z", preset=preset, **config.get_fit_options(seed))
        else:
            table = fit_z(data.z, preset=preset, **config.get_fit_options(seed)).table
        scores |= _extract_brd_scores(preset, "z", table)
    return scores


def run_table_1_methods(data: Simulated, config: SimulationConfig, seed: int) -> Scores:
    """Every method except locFDR, on the full data if the simulation has samples."""
    chain_options = config.get_chain_options(seed)
    if not isinstance(data, SimulatedSamples):
        return run_z_methods(data, config, seed) | _extract_scores(
            "Gibbs", gibbs(data.z, **chain_options).table
        )
    groups = TwoGroups.from_matrix(data.matrix, data.is_case)
    bodp_table = bodp(groups, **chain_options).table
    scores: Scores = {
        ABS_STATISTIC: np.abs(data.z),
        ABS_DIFFERENCE: np.abs(groups.difference),
        "BODP, r": -bodp_table["null_prob"],
        "BODP, ODP": bodp_table["log_odp"],
        "BDP": -bdp(groups, **chain_options).table["null_prob"],
    }
    for preset in PRESETS:
        scores |= _extract_brd_scores(
            preset, "full", _rank_samples(data, preset=preset, **config.get_fit_options(seed))
        )
    return scores | _extract_scores("Gibbs", gibbs(groups, **chain_options).table)


def run_locfdr(data: Simulated) -> Scores:
    if isinstance(data, SimulatedSamples):
        table = fdrtool(compute_welch_pvalues(data.matrix, data.is_case), statistic="pvalue")
    else:
        table = fdrtool(data.z, statistic="normal")
    return {"locFDR, lfdr": -table["lfdr"], "locFDR, q": -table["qval"]}


def compute_welch_pvalues(matrix: np.ndarray, is_case: np.ndarray) -> np.ndarray:
    return stats.ttest_ind(matrix[is_case], matrix[~is_case], equal_var=False).pvalue


def _extract_scores(name: str, table: pd.DataFrame) -> Scores:
    return {f"{name}, {measure}": table[measure] for measure in ("v", "rank_mean")}


def _extract_brd_scores(preset: str, model: Model, table: pd.DataFrame) -> Scores:
    scores = _extract_scores(f"BRD {preset}", table)
    if preset == "default":  # the paper preset's tables are ordered by rank_mean
        columns = {str(name): column.to_numpy() for name, column in table.items()}
        order = argsort_genes(columns, MixtureOptions(model=model).relevance_rule)
        scores[TABLE_ORDER] = -np.argsort(order)
    return scores


def _rank_samples(data: SimulatedSamples, **options: object) -> pd.DataFrame:
    adata = AnnData(data.matrix)
    adata.obs["is_case"] = data.is_case
    tl.rank(adata, "is_case", transform="none", **options)  # type: ignore[arg-type]
    return get.df(adata).set_index("names").loc[adata.var_names]
