"""The values behind the top genes."""

from functools import partial
from math import ceil, sqrt
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.lines import Line2D
from scipy.ndimage import gaussian_filter1d

from .._pipeline.samples import FittedMatrix, open_fitted_matrix
from .._results import ColumnRef, Direction, StoredContrast, StoredResult
from ._panels import WIDE_PANEL_SIZE, AxesResult, Panel, check_panel_count, draw_panels
from ._sample_layout import SampleLayout, build_sample_layout
from ._selection import Genes, select_genes
from ._style import (
    BLACK,
    GREY,
    PLAIN_TEXT,
    add_side_legend,
    despine,
    draw_placeholder,
    format_title,
    get_group_style,
    shorten_text,
)

_MAX_LEGEND_LEVELS, _VIOLIN_BIN_COUNT = 16, 64


def expression(
    adata: AnnData,
    group: object = None,
    *,
    n_genes: int = 6,
    direction: Direction | None = None,
    genes: Genes = None,
    gene_symbols: ColumnRef | None = None,
    key: str = "brd",
    ncols: int = 2,
    ax: Axes | None = None,
    show: bool | None = None,
) -> AxesResult:
    """Plot the top genes' values: a point for each sample, with lines between pairs, or violins for cells.

    For a slope or a spline, each gene is drawn along the variable, with the design's least-squares curve,
    in one of the panel's `child_axes`. The values are read from the matrix that was fitted, and are not
    adjusted for covariates. Where no gene is relevant, the first genes are shown. The options and the
    return value are as in `sc.pl.brd_volcano`.

    Examples
    --------
    >>> adata = sc.datasets.pbmc68k_reduced()
    >>> sc.tl.brd_rank(adata, "bulk_labels")
    >>> sc.pl.brd_expression(adata, "CD19+ B")
    """
    contrasts = StoredResult(adata, key, gene_symbols).select_contrasts(group)
    check_panel_count(len(contrasts), ax)
    selections = [select_genes(c, n_genes, direction, genes, relevant_only=False) for c in contrasts]
    with open_fitted_matrix(adata, contrasts[0].result) as fitted:
        panels = build_expression_panels(fitted, contrasts, selections)
    return draw_panels("expression", panels, ncols, ax, show, WIDE_PANEL_SIZE)


def build_expression_panels(
    fitted: FittedMatrix, contrasts: list[StoredContrast], selections: list[np.ndarray]
) -> list[Panel]:
    """A panel for each contrast and its selection of gene indices, from one pass over the matrix."""
    loaded_indices = np.unique(np.concatenate(selections))
    values = fitted.read_values(loaded_indices)
    return [
        (
            format_title(c),
            partial(_draw_panel, c, indices, fitted, values, loaded_indices.searchsorted(indices)),
        )
        for c, indices in zip(contrasts, selections, strict=True)
    ]


def _draw_panel(
    contrast: StoredContrast,
    gene_indices: np.ndarray,
    fitted: FittedMatrix,
    loaded_values: np.ndarray,
    columns: np.ndarray,
    ax: Axes,
) -> None:
    layout = build_sample_layout(contrast, fitted)
    if not len(gene_indices) or not layout.levels:
        return draw_placeholder(ax, "No gene to show")
    names = [
        shorten_text(label, 18) + "\n(not relevant)" * (not is_relevant)
        for label, is_relevant in zip(
            contrast.result.labels[gene_indices], contrast["relevant"][gene_indices], strict=True
        )
    ]
    if layout.trend:
        labels = _draw_trends(loaded_values[:, columns], names, layout, ax)
    else:
        labels = _draw_levels(loaded_values[:, columns], names, layout, fitted, ax)
    ax.set_ylabel(fitted.value_name)
    if any(labels.values()) and len(labels) <= _MAX_LEGEND_LEVELS:
        add_side_legend(ax, labels)


def _draw_trends(values: np.ndarray, names: list[str], layout: SampleLayout, ax: Axes) -> dict[Line2D, str]:
    """Draw each gene in a child of `ax`, and return the legend's entries."""
    codes, levels, trend = layout
    assert trend is not None
    ax.set(xticks=[], yticks=[], frame_on=False)
    ax.set_xlabel(shorten_text(trend.variable_name, 40), **PLAIN_TEXT)
    row_count = round(sqrt(len(names) / 2))
    column_count, order = ceil(len(names) / row_count), np.argsort(trend.x)
    is_dense = np.count_nonzero(codes >= 0) > 200
    point_style: dict[str, Any] = (
        {"markersize": 2, "alpha": 0.4, "rasterized": True} if is_dense else {"markersize": 4.5}
    )
    labels = {}
    for index, (name, gene_values) in enumerate(zip(names, values.T, strict=True)):
        row, column = divmod(index, column_count)
        bounds = np.array([column + 0.12, row_count - row - 0.86, 0.86, 0.7])
        gene_ax = ax.inset_axes(tuple(bounds / np.tile([column_count, row_count], 2)))
        despine(gene_ax)
        gene_ax.set_title(name.replace("\n", " "), y=1, pad=2, size="small", **PLAIN_TEXT)
        gene_ax.tick_params(labelsize="x-small")
        curve = trend.fit_curve(gene_values, codes)
        for code, level in enumerate(levels):
            rows, style = order[codes[order] == code], get_group_style(code)
            gene_ax.plot(trend.x[rows], gene_values[rows], ls="", mew=0, **style._asdict(), **point_style)
            (line,) = gene_ax.plot(
                trend.x[rows], curve[rows], color=style.color if level else BLACK, zorder=3
            )
            if not index:
                labels[line] = shorten_text(level, 22)
    return labels


def _draw_levels(
    values: np.ndarray, names: list[str], layout: SampleLayout, fitted: FittedMatrix, ax: Axes
) -> dict[Line2D, str]:
    """Draw the genes side by side, and return the legend's entries."""
    codes, levels, _ = layout
    width = 0.8 / len(levels)
    # Levels x genes.
    positions = np.add.outer(width * (np.arange(len(levels)) - (len(levels) - 1) / 2), np.arange(len(names)))
    pair_rows = (
        np.zeros((0, 2), int) if fitted.data.is_cells else _find_pair_rows(fitted.observations["pair"], codes)
    )
    if len(pair_rows):
        segments = np.stack([positions[codes[pair_rows]], values[pair_rows]], axis=-1).swapaxes(1, 2)
        ax.add_collection(
            LineCollection(list(segments.reshape(-1, 2, 2)), colors=GREY, linewidths=0.8, zorder=1)
        )
    labels = {}
    for code, level in enumerate(levels):
        level_values, style = values[codes == code], get_group_style(code)
        if fitted.data.is_cells:
            _draw_violins(level_values, positions[code], 0.9 * width, style.color, ax)
            (line,) = ax.plot([], [], "s", color=style.color)
        else:
            # Evenly spread instead of random, so that the figure is reproducible.
            jitter = (np.arange(len(level_values)) * 0.618 + 0.5) % 1 - 0.5
            x = positions[code] + (0 if len(pair_rows) else 0.6 * width) * jitter[:, None]
            size = 5 if len(level_values) <= 20 and len(levels) <= 4 else 3
            (line,) = ax.plot(
                x.ravel(),
                level_values.ravel(),
                linestyle="",
                markersize=size,
                markeredgewidth=0,
                **style._asdict(),
            )
        labels[line] = shorten_text(level, 22)
    ax.set_xticks(range(len(names)), names, size="small", rotation=0 if len(names) <= 6 else 90, **PLAIN_TEXT)
    ax.set_xlim(-0.5, len(names) - 0.5)
    return labels


def _find_pair_rows(pairs: pd.Series, codes: np.ndarray) -> np.ndarray:
    """The rows at the ends of each line: a pair's samples in consecutive levels, if it has one in each."""
    table = pd.DataFrame({"pair": pairs.to_numpy(), "code": codes})
    table = (
        table[(table["pair"] != "") & (codes >= 0)].drop_duplicates(keep=False).sort_values(["pair", "code"])
    )
    rows, labels = table.index.to_numpy(), table["pair"].to_numpy()
    return np.c_[rows[:-1], rows[1:]][labels[:-1] == labels[1:]]


def _draw_violins(values: np.ndarray, positions: np.ndarray, width: float, color: str, ax: Axes) -> None:
    """Smoothed histograms, which take linear time, with a mark at each mean."""
    outlines, means = [], np.full(len(positions), np.nan)
    for index, column in enumerate(values.T):
        if len(column := column[np.isfinite(column)]):
            bounds = column.min(), max(column.max(), np.nextafter(np.float32(column.min() + 1e-3), np.inf))
            counts, edges = np.histogram(column.astype(float), _VIOLIN_BIN_COUNT, bounds)
            density = gaussian_filter1d(counts.astype(float), 3)
            x, y = width / 2 * density / density.max(), np.linspace(edges[0], edges[-1], len(density))
            outlines.append(np.c_[positions[index] + np.append(x, -x[::-1]), np.append(y, y[::-1])])
            means[index] = column.mean()
    ax.add_collection(PolyCollection(outlines, facecolors=color, edgecolors=color, linewidths=0.6))
    ax.plot(positions, means, "o", markersize=4, markerfacecolor="white", color=BLACK)
