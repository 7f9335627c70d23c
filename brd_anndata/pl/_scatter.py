"""One contrast's effects against another's."""

from functools import partial

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from .._enrichment.identifiers import make_gene_keys
from .._results import ColumnRef, StoredContrast, StoredResult, resolve_column
from .._validation import Parameter, ParameterError, check_integer, format_names
from ..get._sharing import CRITICAL_Z, EffectTable, check_signed, classify_sharing
from ._labels import PointLabels
from ._panels import MAX_LABELS, AxesResult, draw_panels
from ._placement import place_labels_greedily
from ._selection import Genes, find_gene_indices
from ._style import BLACK, BLUE, GREY, ORANGE, PLAIN_TEXT, add_side_legend, draw_placeholder, shorten_text

_PANEL_SIZE = (6.4, 4.8)  # inches
_NOT_RELEVANT = "not relevant"
_STYLES = {
    _NOT_RELEVANT: (GREY, "o"),
    "undecided": ("dimgrey", "o"),
    "shared": (BLUE, "s"),
    "specific": (ORANGE, "^"),
}


def scatter(
    adata: AnnData,
    x: object = None,
    y: object = None,
    *,
    other: AnnData | None = None,
    other_key: str | None = None,
    n_genes: int = 10,
    genes: Genes = None,
    gene_symbols: ColumnRef | None = None,
    key: str = "brd",
    ax: Axes | None = None,
    show: bool | None = None,
) -> AxesResult:
    """Plot each gene's `effect` in contrast `y` against that in `x`, marked as in `sc.get.brd_sharing`.

    Parameters
    ----------
    x, y
        The contrasts. The only contrast of a result needs no name.
    other, other_key
        Take `y` from this AnnData, or from this key. Genes are then matched by name, as in `brd.enrich`.
    n_genes
        Label this many relevant genes whose estimates differ most, by the difference's confidence bound.
    gene_symbols
        The column of `var` that names the genes, in either AnnData or in both.
    genes, key, ax, show
        As in `sc.pl.brd_volcano`, as is the return value.

    Examples
    --------
    >>> adata = sc.datasets.pbmc68k_reduced()
    >>> sc.tl.brd_rank(adata, "bulk_labels")
    >>> sc.pl.brd_scatter(adata, "CD14+ Monocyte", "Dendritic")
    """
    check_integer("n_genes", n_genes, 0, MAX_LABELS)
    gene_symbols = resolve_column(adata, "var", "gene_symbols", gene_symbols)
    sources = {"x": (adata, key, x), "y": (adata if other is None else other, other_key or key, y)}
    has_symbols = {axis: gene_symbols in source.var.columns for axis, (source, *_) in sources.items()}
    contrasts = []
    for axis, (source, source_key, name) in sources.items():
        column = gene_symbols if has_symbols[axis] or not any(has_symbols.values()) else None
        result = StoredResult(source, source_key, column)
        if name is None and len(result.names) > 1:
            raise ParameterError(t"Pass a contrast as {Parameter(axis)}: {format_names(result.names)}.")
        contrasts.append(result.find_contrast(name))
        check_signed(contrasts[-1:], axis)
    gene_indices = _match_genes(*contrasts)
    effects, x_result = EffectTable.from_contrasts(contrasts, gene_indices), contrasts[0].result
    if genes is None:
        labeled = _select_differing_genes(effects)[:n_genes]
    else:
        labeled = np.flatnonzero(np.isin(gene_indices[0], find_gene_indices(x_result, genes)))
    draw = partial(_draw_panel, contrasts, effects, labeled, x_result.labels[gene_indices[0][labeled]])
    return draw_panels("scatter", [("", draw)], 1, ax, show, _PANEL_SIZE)


def _match_genes(x: StoredContrast, y: StoredContrast) -> list[np.ndarray]:
    """Each contrast's indices of the genes that both tested. Between studies, a gene's best probe is used."""
    if np.array_equal(x.result.genes, y.result.genes):
        return [np.flatnonzero(x.is_tested & y.is_tested)] * 2
    columns = []
    for contrast in (x, y):
        order = contrast.sort_genes(contrast.is_tested)
        indices = pd.Series(order, make_gene_keys(contrast.result.labels[order]))
        columns.append(indices[indices.index.notna() & ~indices.index.duplicated()])
    if (matches := pd.concat(columns, axis=1, join="inner")).empty:
        raise ParameterError(
            t"The results have no tested gene in common. One has names such as "
            t"{format_names(x.result.labels[:3])}, the other such as {format_names(y.result.labels[:3])}. "
            t"{Parameter('gene_symbols')} selects another column of var."
        )
    return list(matches.to_numpy().T)


def _select_differing_genes(effects: EffectTable) -> np.ndarray:
    lower_bounds = np.abs(effects.estimate[1] - effects.estimate[0]) - CRITICAL_Z * np.hypot(*effects.se)
    indices = np.flatnonzero(effects.relevant.any(axis=0) & (lower_bounds > 0))
    return indices[np.argsort(-lower_bounds[indices], stable=True)]


def _draw_panel(
    contrasts: list[StoredContrast], effects: EffectTable, labeled: np.ndarray, labels: np.ndarray, ax: Axes
) -> None:
    points, is_relevant = effects.effect.T, effects.relevant.any(axis=0)
    if not len(points):
        return draw_placeholder(ax, "No gene varies in both contrasts")
    patterns = np.full(len(points), _NOT_RELEVANT, object)
    patterns[is_relevant] = classify_sharing(EffectTable(*(array[:, is_relevant] for array in effects)))[
        "pattern"
    ]
    for pattern, (color, marker) in _STYLES.items():
        if count := np.count_nonzero(patterns == pattern):
            ax.plot(
                *points[patterns == pattern].T,
                marker,
                color=color,
                markersize=2.2 if pattern == _NOT_RELEVANT else 3.6,
                markeredgewidth=0,
                rasterized=count > 1000,
                label=f"{pattern} ({count:,})",
            )
    low, high = points.min(initial=0), points.max(initial=0)
    limits = np.array([low, high]) + np.array([-0.15, 0.15]) * (high - low or 1)
    # A collection, since the labels avoid the points of every line.
    guides = [np.c_[limits, limits], np.c_[limits, [0, 0]], np.c_[[0, 0], limits]]
    ax.add_collection(LineCollection(guides, colors=GREY, linewidths=0.6, zorder=1))
    ax.set(xlim=limits, ylim=limits)
    for axis, contrast in zip((ax.xaxis, ax.yaxis), contrasts, strict=True):
        quantity = "score" if contrast.is_z_model else f"posterior {contrast.quantity}"
        axis.set_label_text(f"{shorten_text(contrast.title, 50)}\n{quantity}", **PLAIN_TEXT)
    add_side_legend(ax, reverse=True)
    ax.plot(*points[labeled].T, "o", markersize=6, markerfacecolor="none", color=BLACK, markeredgewidth=0.5)
    PointLabels(ax, labels, points[labeled], place_labels_greedily)
