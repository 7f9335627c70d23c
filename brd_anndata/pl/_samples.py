"""The samples' principal components and depths."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter

from .._design.variables import CategoricalVariable
from .._pipeline.samples import FittedMatrix, open_fitted_matrix
from .._results import StoredResult
from .._validation import Parameter, ParameterError
from ._labels import PointLabels
from ._panels import WIDE_PANEL_SIZE, AxesResult, Panel, draw_panels
from ._pca import compute_sample_pca, find_misclassified_samples
from ._placement import place_labels_greedily
from ._style import (
    BLACK,
    PLAIN_TEXT,
    add_side_legend,
    despine,
    draw_placeholder,
    get_group_style,
    shorten_text,
)

_MAX_POINT_LABELS, _MAX_BAR_LABELS, _MAX_LEGEND_GROUPS, _MAX_LISTED_DROPS = 12, 24, 16, 4


def samples(
    adata: AnnData, *, key: str = "brd", ax: Axes | None = None, show: bool | None = None
) -> AxesResult:
    """Plot a PCA of the samples or pseudobulk samples by group, beside their depths and those dropped.

    The PCA takes the 500 most variable genes on a log scale, centred in each pair or `within` level.
    A sample that lies with another group is circled and named. The plot needs the matrix that was fitted.
    The two plots are the `child_axes` of the panel; the options are as in `sc.pl.brd_volcano`.

    Examples
    --------
    >>> adata = sc.datasets.pbmc68k_reduced()
    >>> sc.tl.brd_rank(adata, "bulk_labels", sample_key="phase")
    >>> sc.pl.brd_samples(adata)
    """
    result = StoredResult(adata, key)
    no_samples_error = ParameterError(
        t"The result has no samples. Run sc.tl.brd_rank on samples, or with {Parameter('sample_key')}."
    )
    if result.samples is None and result.format_version > 1:
        raise no_samples_error
    with open_fitted_matrix(adata, result) as fitted:
        if fitted.data.is_cells:
            raise no_samples_error
        panel = build_samples_panel(fitted)
    return draw_panels("samples", [panel], 1, ax, show, WIDE_PANEL_SIZE)


def build_samples_panel(fitted: FittedMatrix) -> Panel:
    reference = fitted.result.contrasts["reference"].iloc[0]
    return "", partial(_draw_panel, fitted.read_values(), fitted.observations, reference)


def _draw_panel(values: np.ndarray, observations: pd.DataFrame, reference: str, ax: Axes) -> None:
    ax.set_axis_off()
    pca_ax, depth_ax = ax.inset_axes((0, 0, 0.42, 1)), ax.inset_axes((0.79, 0, 0.21, 1))
    table = observations.reset_index(drop=True)
    # The reference has the first colour, as in `brd_expression`.
    labels = sorted(
        CategoricalVariable.from_column(table["group"]).labels, key=lambda label: label != reference
    )
    table["group_index"] = pd.Index(labels).get_indexer(table["group"])
    is_used = table["used"].to_numpy(bool)
    _draw_pca(values[is_used], table[is_used], table[~is_used], pca_ax)
    _draw_depths(table.sort_values("group_index", kind="stable"), depth_ax)
    for child_ax in (pca_ax, depth_ax):
        despine(child_ax)


def _draw_pca(values: np.ndarray, table: pd.DataFrame, dropped: pd.DataFrame, ax: Axes) -> None:
    pca = compute_sample_pca(values, table)
    _, points, variance_fractions, block_name = pca
    group_indices = table["group_index"].to_numpy()
    groups = dict(sorted(zip(group_indices.tolist(), table["group"], strict=True)))
    labels = {}
    for index, group in groups.items():
        style: dict[str, Any] = get_group_style(index)._asdict() | {
            "markersize": 6 if len(table) <= 100 else 3
        }
        (line,) = ax.plot(*points[group_indices == index].T, linestyle="", markeredgewidth=0, **style)
        if len(groups) <= _MAX_LEGEND_GROUPS:
            labels[line] = shorten_text(group, 18)
    is_misclassified = find_misclassified_samples(pca, group_indices)
    if is_misclassified.any():
        (line,) = ax.plot(
            *points[is_misclassified].T, "o", markersize=13, markerfacecolor="none", color=BLACK
        )
        labels[line] = "lies with\nanother group"
    ax.margins(0.18)
    ax.set(xlabel=f"PC1 ({variance_fractions[0]:.0%})", ylabel=f"PC2 ({variance_fractions[1]:.0%})")
    ax.set_title(f"PCA, centred in each {block_name}" if block_name else "PCA", y=1)
    if labels:
        add_side_legend(ax, labels)
    named = np.argsort(~is_misclassified, stable=True)
    named = (named if len(table) <= _MAX_POINT_LABELS else named[is_misclassified[named]])[:_MAX_POINT_LABELS]
    PointLabels(ax, table["name"].iloc[named], points[named], place_labels_greedily)
    if len(dropped):
        rows = dropped.head(_MAX_LISTED_DROPS)
        lines = [
            f"{shorten_text(n, 30)}: {shorten_text(r, 60)}"
            for n, r in zip(rows["name"], rows["reason"], strict=True)
        ]
        text = "\n".join([f"Dropped {len(dropped):,}:", *lines, *["…"] * (len(dropped) > len(rows))])
        offset: dict[str, Any] = {"xytext": (0, -4), "textcoords": "offset points"}
        ax.annotate(
            text,
            (0, 0),
            xycoords=("axes fraction", ax.xaxis.label),
            va="top",
            size="small",
            **offset,
            **PLAIN_TEXT,
        )


def _draw_depths(table: pd.DataFrame, ax: Axes) -> None:
    depths, is_used, rows = (
        table["depth"].to_numpy(float),
        table["used"].to_numpy(bool),
        np.arange(len(table)),
    )
    if np.isnan(depths).all():
        return draw_placeholder(ax, "No depths:\nthe values are not counts")
    colors = [get_group_style(index).color for index in table["group_index"]]
    ax.hlines(rows, 0, depths, colors=colors, linewidth=min(8, 150 / len(table)))
    if not is_used.all():
        ax.plot(np.nan_to_num(depths[~is_used]), rows[~is_used], "x", color=BLACK, clip_on=False)
    named = rows if len(table) <= _MAX_BAR_LABELS else rows[:0]
    ax.set_yticks(
        named, [shorten_text(name, 32) for name in table["name"].iloc[named]], size="x-small", **PLAIN_TEXT
    )
    ax.set(xlim=(0, None), ylim=(len(table) - 0.4, -0.6), xlabel="total counts")
    ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    ax.set_title("depth" if is_used.all() else "depth (× dropped)", y=1)
