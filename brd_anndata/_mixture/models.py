"""The data and likelihood of the full model and of the z model, for genes, bins or grid nodes."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .._estimates import EffectEstimates
from .._runtime import simd
from .density import THETA_STEP
from .likelihood import EffectMoments, compute_effect_moments, compute_log_likelihood

type GeneModel = FullModel | ZModel

_DF_STEP = 0.01  # along 1 / sqrt(df)
_MEDIAN_NULL_SCORE = 0.6745
_UNUSED = np.empty(0)


class GridSteps(NamedTuple):
    magnitude: float
    log_se: float = 1.0


class Coordinates(NamedTuple):
    """Axes along which a gene's posterior changes smoothly. An unused axis is an empty array."""

    bin_steps: GridSteps
    node_steps: GridSteps
    magnitude: np.ndarray
    log_se: np.ndarray = _UNUSED
    df_bin: np.ndarray = np.empty(0, np.int64)
    bin_dfs: np.ndarray = np.full(1, np.inf)


class _Points:
    def compute_log_likelihood(self, thetas: np.ndarray) -> np.ndarray:
        """Points x θ, up to a constant for each point."""
        raise NotImplementedError

    def tabulate_log_likelihood(self, thetas: np.ndarray) -> np.ndarray:
        """The same for a result of `make_theta_grid`, with a maximum of 0 for each point."""
        return _subtract_row_maxima(self.compute_log_likelihood(thetas))


@dataclass(frozen=True)
class FullModel(_Points):
    """Each of an estimate's `dimension` components is N(0, τ² + se² r), where df / r ~ χ²(df).

    `t` is their root mean square over se. Only genes have a `magnitude`, which is asinh t.
    """

    t: np.ndarray
    se: np.ndarray
    df: np.ndarray
    dimension: int
    magnitude: np.ndarray = field(default_factory=lambda: _UNUSED)

    @classmethod
    def from_estimates(cls, estimates: EffectEstimates, gene_indices: np.ndarray | slice) -> FullModel:
        estimate, se, df = (values[gene_indices] for values in estimates[:3])
        t = np.abs(estimate) / se
        magnitude = np.log(t + np.sqrt(t * t + 1))  # `np.arcsinh` is several times slower on most processors
        return cls(t, se, df, estimates.dimension, magnitude)

    def __len__(self) -> int:
        return len(self.t)

    def standardize(self) -> FullModel:
        """The same genes, each in units of its own se."""
        return replace(self, se=np.ones(len(self)))

    @cached_property
    def typical_se(self) -> float:
        """The median. `np.median` takes ten times as long, to look for NaN."""
        se = np.partition(self.se, middle := len(self) // 2)
        return float(se[middle] if len(se) % 2 else (se[:middle].max() + se[middle]) / 2)

    def compute_coordinates(self) -> Coordinates:
        scale = self.dimension**-0.5  # the width of the likelihood
        if (min_se := self.se.min()) == self.se.max():
            coordinates = Coordinates(GridSteps(0.05 * scale), GridSteps(0.1 * scale), self.magnitude)
        else:
            bin_steps, node_steps = (
                GridSteps(0.25 * scale, 0.2 * scale),
                GridSteps(0.2 * scale, THETA_STEP * scale),
            )
            # Relative to the smallest se, the bins do not depend on the data's unit.
            coordinates = Coordinates(bin_steps, node_steps, self.magnitude, np.log(self.se / min_se))
        if self.df.min() == self.df.max():
            return coordinates._replace(bin_dfs=self.df[:1])
        df_bin = np.unique((self.df**-0.5 / _DF_STEP).astype(np.int64), return_inverse=True)[1]
        with np.errstate(divide="ignore"):
            bin_dfs = np.bincount(df_bin) / np.bincount(df_bin, 1 / self.df)
        return coordinates._replace(df_bin=df_bin, bin_dfs=bin_dfs)

    def compute_squares(self, chunk: slice) -> list[np.ndarray]:
        """The statistics that are averaged within a bin."""
        return [self.t[chunk] ** 2, self.se[chunk] ** 2]

    def make_bins(self, root_mean_squares: np.ndarray, df: np.ndarray) -> FullModel:
        t, se = root_mean_squares
        return FullModel(t, se, df, self.dimension)

    def make_nodes(self, magnitude: np.ndarray, log_se: np.ndarray, df: np.ndarray) -> FullModel:
        node_type = _AlignedNodes if self.dimension == 1 else FullModel
        return node_type(np.sinh(magnitude), self.se.min() * np.exp(log_se), df, self.dimension)

    def make_null_gene(self, counts: np.ndarray, typical_se: float) -> FullModel:
        """The most probable estimate without an effect, which in one dimension is 0."""
        t = np.array([(1 - 1 / self.dimension) ** 0.5])
        return FullModel(t, np.array([typical_se]), self.df[[counts.argmax()]], self.dimension)

    def make_theta_grid(self) -> np.ndarray:
        """The values of θ between which L is neither constant nor a power of τ."""
        max_log_square = 2 * math.log((np.hypot(self.t, 1) * self.se).max())
        return _make_range(2 * math.log(self.se.min()) - 10, max_log_square + 8)

    def compute_log_likelihood(self, thetas: np.ndarray) -> np.ndarray:
        return compute_log_likelihood(self.t, _compute_signal(thetas, self.se), self.df, self.dimension)

    def compute_effect_moments(self, thetas: np.ndarray, theta_probs: np.ndarray) -> EffectMoments:
        """`theta_probs` is points x the θ of a discrete posterior. `thetas` broadcasts to that shape."""
        signal = _compute_signal(thetas, self.se)
        return compute_effect_moments(self.t, signal, self.df, self.dimension, theta_probs)


class _AlignedNodes(FullModel):
    """Grid nodes, in runs of equal t and df, whose values of log se² differ by multiples of `THETA_STEP`."""

    def tabulate_log_likelihood(self, thetas: np.ndarray) -> np.ndarray:
        # L depends on θ and se only through θ - log se², so the nodes of a run share one shifted row.
        t, max_se = self.t, self.se.max(keepdims=True)
        shifts = np.rint(2 * np.log(max_se / self.se) / THETA_STEP).astype(np.int64)
        starts_run = np.append(True, (t[1:] != t[:-1]) | (self.df[1:] != self.df[:-1]))
        extended = _make_range(thetas[0], thetas[-1] + THETA_STEP * (shifts.max() + 0.5))
        signal = _compute_signal(extended, max_se).repeat(starts_run.sum(), axis=0)
        rows = compute_log_likelihood(t[starts_run], signal, self.df[starts_run], self.dimension)
        windows = sliding_window_view(_subtract_row_maxima(rows), len(thetas), axis=1)
        return windows[starts_run.cumsum() - 1, shifts]


@dataclass(frozen=True)
class ZModel(_Points):
    """z ~ N(0, τ²), without its sign. The magnitude is log z."""

    z: np.ndarray

    dimension = 1
    typical_se = 0.0

    def __len__(self) -> int:
        return len(self.z)

    def compute_coordinates(self) -> Coordinates:
        return Coordinates(GridSteps(0.04), GridSteps(0.1), np.log(self.z))

    def compute_squares(self, chunk: slice) -> list[np.ndarray]:
        return [self.z[chunk] ** 2]

    def make_bins(self, root_mean_squares: np.ndarray, df: np.ndarray) -> ZModel:
        return ZModel(root_mean_squares[0])

    def make_nodes(self, magnitude: np.ndarray, log_se: np.ndarray, df: np.ndarray) -> ZModel:
        return ZModel(np.exp(magnitude))

    def make_null_gene(self, counts: np.ndarray, typical_se: float) -> ZModel:
        # A score of exactly 0 would select any few genes that happen to lie near it.
        median = np.quantile(self.z, [0.5], weights=counts, method="inverted_cdf")
        return ZModel(np.minimum(median, _MEDIAN_NULL_SCORE))

    def make_theta_grid(self) -> np.ndarray:
        log_square = 2 * np.log(self.z)
        return _make_range(log_square.min() - 5, log_square.max() + 8)

    def compute_log_likelihood(self, thetas: np.ndarray) -> np.ndarray:
        return -0.5 * (thetas + np.outer(self.z**2, np.exp(-thetas)))


def _subtract_row_maxima(values: np.ndarray) -> np.ndarray:
    values -= values.max(axis=1, keepdims=True)
    return values


def _compute_signal(thetas: np.ndarray, se: np.ndarray) -> np.ndarray:
    """τ² / se², as points x θ, capped so that its inverse stays a normal float."""
    return simd.exp_in_place(np.minimum(thetas - 2 * np.log(se)[:, None], 690, order="C"))


def _make_range(min_theta: float, max_theta: float) -> np.ndarray:
    """Its length is a multiple of the SIMD width, which spares the kernels their scalar remainder loops."""
    return min_theta + THETA_STEP * np.arange(math.ceil((max_theta - min_theta) / THETA_STEP / 8) * 8)
