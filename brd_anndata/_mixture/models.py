"""The data and likelihood of the full model and of the z model, for genes, bins or grid nodes."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .density import THETA_STEP
from .likelihood import EffectMoments, compute_effect_moments, compute_log_likelihood

type GeneModel = FullModel | ZModel

_DF_STEP = 0.01  # along 1 / sqrt(df)
_MEDIAN_NULL_SCORE = 0.6745


class GridSteps(NamedTuple):
    magnitude: float
    log_se: float = 1.0


class Coordinates(NamedTuple):
    """Axes along which a gene's posterior changes smoothly. An unused axis is an empty array."""

    bin_steps: GridSteps
    node_steps: GridSteps
    magnitude: np.ndarray
    log_se: np.ndarray = np.empty(0)
    df_bin: np.ndarray = np.empty(0, np.int64)
    bin_dfs: np.ndarray = np.full(1, np.inf)


@dataclass(frozen=True)
class FullModel:
    """Each of `dimension` components is N(0, τ² + se² r), where df / r ~ χ²(df).

    With several components, `estimate` is their root mean square. The magnitude is asinh |estimate / se|.
    """

    estimate: np.ndarray
    se: np.ndarray
    df: np.ndarray
    dimension: int

    def __len__(self) -> int:
        return len(self.estimate)

    def __getitem__(self, index: np.ndarray | slice) -> FullModel:
        return FullModel(self.estimate[index], self.se[index], self.df[index], self.dimension)

    def drop_signs(self) -> FullModel:
        return replace(self, estimate=np.abs(self.estimate))

    def standardize(self) -> FullModel:
        """The same genes, each in units of its own se."""
        return replace(self, estimate=self.estimate / self.se, se=np.ones(len(self)))

    @cached_property
    def typical_se(self) -> float:
        return float(np.median(self.se))

    def compute_coordinates(self) -> Coordinates:
        magnitude = compute_asinh(np.abs(self.estimate) / self.se)
        scale = self.dimension**-0.5  # the width of the likelihood
        if (min_se := self.se.min()) == self.se.max():
            coordinates = Coordinates(GridSteps(0.05 * scale), GridSteps(0.1 * scale), magnitude)
        else:
            bin_steps, node_steps = (
                GridSteps(0.25 * scale, 0.2 * scale),
                GridSteps(0.2 * scale, THETA_STEP * scale),
            )
            # Relative to the smallest se, the bins do not depend on the data's unit.
            coordinates = Coordinates(bin_steps, node_steps, magnitude, np.log(self.se / min_se))
        if self.df.min() == self.df.max():
            return coordinates._replace(bin_dfs=self.df[:1])
        df_bin = np.unique((self.df**-0.5 / _DF_STEP).astype(np.int64), return_inverse=True)[1]
        with np.errstate(divide="ignore"):
            bin_dfs = np.bincount(df_bin) / np.bincount(df_bin, 1 / self.df)
        return coordinates._replace(df_bin=df_bin, bin_dfs=bin_dfs)

    def compute_squares(self) -> list[np.ndarray]:
        """The statistics that are averaged within a bin."""
        return [(self.estimate / self.se) ** 2, self.se**2]

    def make_bins(self, root_mean_squares: np.ndarray, df: np.ndarray) -> FullModel:
        t, se = root_mean_squares
        return FullModel(t * se, se, df, self.dimension)

    def make_nodes(self, magnitude: np.ndarray, log_se: np.ndarray, df: np.ndarray) -> FullModel:
        se = self.se.min() * np.exp(log_se)
        node_type = _AlignedNodes if self.dimension == 1 else FullModel
        return node_type(np.sinh(magnitude) * se, se, df, self.dimension)

    def make_null_gene(self, counts: np.ndarray, typical_se: float) -> FullModel:
        """The most probable estimate without an effect, which in one dimension is 0."""
        se = np.array([typical_se])
        return FullModel(se * (1 - 1 / self.dimension) ** 0.5, se, self.df[[counts.argmax()]], self.dimension)

    def make_theta_grid(self) -> np.ndarray:
        """The values of θ between which L is neither constant nor a power of τ."""
        max_log_square = 2 * np.log(np.hypot(self.estimate, self.se).max())
        return _make_range(2 * np.log(self.se.min()) - 10, max_log_square + 8)

    def compute_log_likelihood(self, thetas: np.ndarray) -> np.ndarray:
        """Points x θ."""
        signal = _compute_signal(thetas, self.se)
        return compute_log_likelihood(self.estimate / self.se, signal, self.df, self.dimension)

    def compute_effect_moments(self, thetas: np.ndarray, theta_probs: np.ndarray) -> EffectMoments:
        """Both arguments are points x the θ of a discrete posterior."""
        signal = _compute_signal(thetas, self.se)
        return compute_effect_moments(self.estimate / self.se, signal, self.df, self.dimension, theta_probs)


class _AlignedNodes(FullModel):
    """Grid nodes, in runs of equal t and df, whose values of log se² differ by multiples of `THETA_STEP`."""

    def compute_log_likelihood(self, thetas: np.ndarray) -> np.ndarray:
        # L depends on θ and se only through θ - log se², so the nodes of a run share one shifted row.
        t, max_se = self.estimate / self.se, self.se.max(keepdims=True)
        shifts = np.rint(2 * np.log(max_se / self.se) / THETA_STEP).astype(np.int64)
        starts_run = np.append(True, (np.abs(t[1:] - t[:-1]) > 1e-6) | (self.df[1:] != self.df[:-1]))
        extended = _make_range(thetas[0], thetas[-1] + THETA_STEP * (shifts.max() + 0.5))
        signal = _compute_signal(extended, max_se).repeat(starts_run.sum(), axis=0)
        rows = compute_log_likelihood(t[starts_run], signal, self.df[starts_run], self.dimension)
        return sliding_window_view(rows, len(thetas), axis=1)[starts_run.cumsum() - 1, shifts]


@dataclass(frozen=True)
class ZModel:
    """z ~ N(0, τ²). The magnitude is log |z|."""

    z: np.ndarray

    dimension = 1
    typical_se = 0.0

    def __len__(self) -> int:
        return len(self.z)

    def __getitem__(self, index: np.ndarray | slice) -> ZModel:
        return ZModel(self.z[index])

    def drop_signs(self) -> ZModel:
        return ZModel(np.abs(self.z))

    def compute_coordinates(self) -> Coordinates:
        return Coordinates(GridSteps(0.04), GridSteps(0.1), np.log(np.abs(self.z)))

    def compute_squares(self) -> list[np.ndarray]:
        return [self.z**2]

    def make_bins(self, root_mean_squares: np.ndarray, df: np.ndarray) -> ZModel:
        return ZModel(root_mean_squares[0])

    def make_nodes(self, magnitude: np.ndarray, log_se: np.ndarray, df: np.ndarray) -> ZModel:
        return ZModel(np.exp(magnitude))

    def make_null_gene(self, counts: np.ndarray, typical_se: float) -> ZModel:
        # A score of exactly 0 would select any few genes that happen to lie near it.
        median = np.quantile(self.z, [0.5], weights=counts, method="inverted_cdf")
        return ZModel(np.minimum(median, _MEDIAN_NULL_SCORE))

    def make_theta_grid(self) -> np.ndarray:
        log_square = 2 * np.log(np.abs(self.z))
        return _make_range(log_square.min() - 5, log_square.max() + 8)

    def compute_log_likelihood(self, thetas: np.ndarray) -> np.ndarray:
        return -0.5 * (thetas + np.outer(self.z**2, np.exp(-thetas)))


def compute_asinh(values: np.ndarray) -> np.ndarray:
    """For moderate values >= 0. `np.arcsinh` is several times slower on most processors."""
    return np.log(values + np.sqrt(values * values + 1))


def _compute_signal(thetas: np.ndarray, se: np.ndarray) -> np.ndarray:
    """τ² / se², as points x θ, capped so that its inverse stays a normal float."""
    return np.exp(np.minimum(thetas - 2 * np.log(se)[:, None], 690))


def _make_range(min_theta: float, max_theta: float) -> np.ndarray:
    """Its length is a multiple of the SIMD width, which spares the kernels their scalar remainder loops."""
    return min_theta + THETA_STEP * np.arange(math.ceil((max_theta - min_theta) / THETA_STEP / 8) * 8)


def tabulate_log_likelihood(points: GeneModel, thetas: np.ndarray) -> np.ndarray:
    """θ x points, with a maximum of 0 for each point."""
    log_likelihood = points.compute_log_likelihood(thetas)
    return np.subtract(log_likelihood.T, log_likelihood.max(axis=1), order="C")
