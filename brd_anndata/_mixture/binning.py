"""Make the cost independent of the number of genes: fit on bins, and interpolate summaries from a grid."""

from typing import NamedTuple

import numpy as np

from .._runtime import simd
from .._runtime.jit import jit_cached, jit_helper
from .._runtime.thread_pool import OrderedThreadPool
from .models import Coordinates, GeneModel, GridSteps

_CHUNK_SIZE = 2**16  # genes that fit a processor's cache
_STENCIL = np.arange(-1, 3)


class _Positions(NamedTuple):
    """Where genes lie: their bins, and their coordinates in units of a step."""

    bin_indices: np.ndarray
    magnitude: np.ndarray
    log_se: np.ndarray


class _BinIndex:
    """Bins over df x magnitude x log se, with a margin for an interpolation stencil around each gene."""

    def __init__(self, coordinates: Coordinates, steps: GridSteps) -> None:
        self.coordinates, self.steps = coordinates, steps
        magnitude, log_se = coordinates.magnitude, coordinates.log_se
        self.first_magnitude = (np.floor(magnitude.min() / steps.magnitude) - 1) * steps.magnitude - 1e-9
        self.first_log_se = -steps.log_se - 1e-9 if len(log_se) else 0.0
        self.shape = (
            len(coordinates.bin_dfs),
            int((magnitude.max() - self.first_magnitude) * (1 / steps.magnitude)) + 4,
            int((log_se.max() - self.first_log_se) * (1 / steps.log_se)) + 4 if len(log_se) else 1,
        )
        self.size = self.shape[0] * self.shape[1] * self.shape[2]

    def locate_genes(self, chunk: slice) -> _Positions:
        magnitude = (self.coordinates.magnitude[chunk] - self.first_magnitude) * (1 / self.steps.magnitude)
        log_se = (self.coordinates.log_se[chunk] - self.first_log_se) * (1 / self.steps.log_se)
        bin_indices = magnitude.astype(np.int64)
        if self.shape[0] > 1:
            bin_indices += self.coordinates.df_bin[chunk] * self.shape[1]
        if self.shape[2] > 1:
            bin_indices = bin_indices * self.shape[2] + log_se.astype(np.int64)
        return _Positions(bin_indices, magnitude, log_se)


def make_chunk_slices(gene_count: int) -> list[slice]:
    return [slice(start, start + _CHUNK_SIZE) for start in range(0, gene_count, _CHUNK_SIZE)]


def bin_genes(genes: GeneModel, coordinates: Coordinates) -> tuple[GeneModel, np.ndarray]:
    """Bins and their gene counts. A bin takes its genes' root mean square, which is exact for a normal."""
    index = _BinIndex(coordinates, coordinates.bin_steps)
    sums = np.zeros((3, index.size))
    for chunk in make_chunk_slices(len(genes)):
        bin_indices = index.locate_genes(chunk).bin_indices
        for total, weights in zip(sums, [None, *genes.compute_squares(chunk)], strict=False):
            total += np.bincount(bin_indices, weights, len(total))
    occupied = np.flatnonzero(sums[0])
    counts = sums[0, occupied]
    df = coordinates.bin_dfs[np.unravel_index(occupied, index.shape)[0]]
    return genes.make_bins(np.sqrt(sums[1:].take(occupied, axis=1) / counts), df), counts


class InterpolationGrid:
    """Nodes around the genes, from which smooth functions are interpolated by cubics."""

    def __init__(self, genes: GeneModel, coordinates: Coordinates) -> None:
        index = _BinIndex(coordinates, coordinates.node_steps)
        self._gene_count = len(genes)
        self._positions = [index.locate_genes(chunk) for chunk in make_chunk_slices(len(genes))]
        is_occupied, is_node = np.zeros((2, index.size), bool)
        for positions in self._positions:
            is_occupied[positions.bin_indices] = True
        # A stencil consists of runs of four adjacent nodes: along log se if that is an axis.
        self.has_se_axis = index.shape[2] > 1
        self._run_offsets = _STENCIL * index.shape[2] - 1 if self.has_se_axis else _STENCIL[:1]
        is_node[np.flatnonzero(is_occupied)[:, None, None] + self._run_offsets[:, None] + np.arange(4)] = True
        self._node_indices = np.cumsum(is_node, dtype=np.uint32) - 1  # unsigned: numba omits sign checks
        df_bin, magnitude, log_se = np.unravel_index(np.flatnonzero(is_node), index.shape)
        self.nodes = genes.make_nodes(
            index.first_magnitude + magnitude * index.steps.magnitude,
            index.first_log_se + log_se * index.steps.log_se,
            coordinates.bin_dfs[df_bin],
        )

    def interpolate_logs(self, logs: np.ndarray, thread_pool: OrderedThreadPool) -> np.ndarray:
        """From the logs of quantities x nodes to the values of quantities x genes."""
        out = np.empty((len(logs), self._gene_count))

        def fill_chunk(index: int) -> None:
            positions = self._positions[index]
            _interpolate_cubic(
                logs, self._node_indices, self._run_offsets, *positions, out, index * _CHUNK_SIZE
            )

        list(thread_pool.map(fill_chunk, range(len(self._positions))))
        return simd.exp_in_place(out)

    def compute_node_weights(self) -> np.ndarray:
        """Weights that turn a sum over the nodes into the sum over the genes of the interpolated values."""
        out = np.zeros(len(self.nodes))
        for positions in self._positions:
            _accumulate_node_weights(self._node_indices, self._run_offsets, *positions, out)
        return out


def interpolate_logs_on_integers(logs: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """From the logs of a function at 0, 1, ... to its values at 1 <= `positions` < len(logs) - 2."""
    out, node_indices = np.empty((1, len(positions))), np.arange(len(logs), dtype=np.uint32)
    bin_indices = positions.astype(np.int64)
    _interpolate_cubic(logs[None], node_indices, _STENCIL[:1], bin_indices, positions, positions, out, 0)
    return simd.exp_in_place(out[0])


@jit_helper
def _compute_cubic_weights(position: float) -> tuple[float, float, float, float]:
    fraction = position - int(position)
    outer, inner = fraction * (fraction - 1) * (1 / 6), (fraction + 1) * (fraction - 2) * 0.5
    return outer * (2 - fraction), inner * (fraction - 1), -inner * fraction, outer * (fraction + 1)


@jit_helper
def _sum_run(values: np.ndarray, row: int, node: int, weights: tuple[float, float, float, float]) -> float:
    w0, w1, w2, w3 = weights
    return (
        w0 * values[row, node]
        + w1 * values[row, node + 1]
        + w2 * values[row, node + 2]
        + w3 * values[row, node + 3]
    )


@jit_cached
def _interpolate_cubic(
    values: np.ndarray,
    node_indices: np.ndarray,
    run_offsets: np.ndarray,
    bin_indices: np.ndarray,
    magnitude: np.ndarray,
    log_se: np.ndarray,
    out: np.ndarray,
    first_column: int,
) -> None:
    for i in range(len(bin_indices)):
        weights, n0 = _compute_cubic_weights(magnitude[i]), node_indices[bin_indices[i] + run_offsets[0]]
        if len(run_offsets) == 1:
            for row in range(len(out)):
                out[row, first_column + i] = _sum_run(values, row, n0, weights)
            continue
        n1, n2 = node_indices[bin_indices[i] + run_offsets[1]], node_indices[bin_indices[i] + run_offsets[2]]
        n3, inner = node_indices[bin_indices[i] + run_offsets[3]], _compute_cubic_weights(log_se[i])
        for row in range(len(out)):
            out[row, first_column + i] = (
                weights[0] * _sum_run(values, row, n0, inner)
                + weights[1] * _sum_run(values, row, n1, inner)
                + weights[2] * _sum_run(values, row, n2, inner)
                + weights[3] * _sum_run(values, row, n3, inner)
            )


@jit_cached
def _accumulate_node_weights(
    node_indices: np.ndarray,
    run_offsets: np.ndarray,
    bin_indices: np.ndarray,
    magnitude: np.ndarray,
    log_se: np.ndarray,
    out: np.ndarray,
) -> None:
    for i in range(len(bin_indices)):
        (w0, w1, w2, w3), outer = _compute_cubic_weights(log_se[i]), _compute_cubic_weights(magnitude[i])
        for run in range(4):
            node, weight = node_indices[bin_indices[i] + run_offsets[run]], outer[run]
            out[node] += weight * w0
            out[node + 1] += weight * w1
            out[node + 2] += weight * w2
            out[node + 3] += weight * w3
