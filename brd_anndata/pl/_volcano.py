"""Effect size against significance, coloured by rank."""

from functools import partial
from typing import Any

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes

from .._mixture import MAX_PVAL_ADJ
from .._results import ColumnRef, Direction, StoredContrast, StoredResult
from ._labels import PointLabels
from ._panels import AxesResult, draw_panels
from ._placement import place_labels_greedily
from ._selection import Genes, select_genes
from ._style import BLACK, add_side_legend, draw_placeholder, format_title, get_rank_style

_MIN_P_VALUE = 1e-300


def volcano(
    adata: AnnData,
    group: object = None,
    *,
    n_genes: int = 10,
    direction: Direction | None = None,
    genes: Genes = None,
    gene_symbols: ColumnRef | None = None,
    key: str = "brd",
    ncols: int = 4,
    ax: Axes | None = None,
    show: bool | None = None,
) -> AxesResult:
    """Plot each gene's `estimate` against its p-value, with a colour and a shape for its `rank_mode`.

    Dashed lines mark the bounds of relevance: Benjamini-Hochberg's cutoff, and the threshold. The latter
    applies to `effect`, so a gene whose `estimate` is just beyond it may not be relevant.

    Parameters
    ----------
    group
        A contrast, or a list of them; by default all, each in a panel.
    n_genes, direction
        Label the genes that `sc.get.brd_genes` returns for these options.
    genes
        Label these genes instead.
    gene_symbols
        The column of `adata.var` that names the genes, if `var_names` do not.
    key
        The `key_added` of `sc.tl.brd_rank`.
    ncols
        Panels in a row.
    ax
        Draw one contrast here.
    show
        Show the figure; by default according to `sc.settings.autoshow`.

    Returns
    -------
    Unless the figure is shown, its axes: one, or a list for several panels.

    Examples
    --------
    >>> adata = sc.datasets.pbmc68k_reduced()
    >>> sc.tl.brd_rank(adata, "bulk_labels")
    >>> sc.pl.brd_volcano(adata, "CD19+ B")
    """
    panels = []
    for contrast in StoredResult(adata, key, gene_symbols).select_contrasts(group):
        gene_indices = select_genes(contrast, n_genes, direction, genes, relevant_only=True)
        panels.append((format_title(contrast), partial(_draw_panel, contrast, gene_indices)))
    return draw_panels("volcano", panels, ncols, ax, show)


def _draw_panel(contrast: StoredContrast, gene_indices: np.ndarray, ax: Axes) -> None:
    is_tested, ranks = contrast.is_tested, contrast["rank_mode"]
    if not is_tested.any():
        return draw_placeholder(ax, "No gene varies")
    points = np.c_[contrast["estimate"], -np.log10(np.maximum(contrast["pval"], _MIN_P_VALUE))]
    counts = np.bincount(ranks[is_tested])
    for rank in np.flatnonzero(counts).tolist():
        ax.plot(
            *points[is_tested & (ranks == rank)].T,
            **get_rank_style(rank)._asdict(),
            linestyle="",
            markersize=2.2 if counts[rank] > 1000 else 3.2 if counts[rank] > 50 else 5.5,
            markeredgewidth=0,
            rasterized=counts[rank] > 1000,
            zorder=2 - counts[rank] / len(ranks),  # smaller ranks on top
            label=f"rank {rank}",
        )
    _draw_bounds(contrast, ax)
    max_x, max_y = np.abs(points[is_tested]).max(axis=0)
    max_x = np.fmax(max_x, contrast.effect_threshold)
    cap_note = ", at most 300" * bool((contrast["pval"] < _MIN_P_VALUE).any())
    ax.set(
        xlim=np.array([0 if contrast.kind == "joint" else -1.45, 1.45]) * (max_x or 1),
        ylim=np.array([-0.02, 1.15]) * (max_y or 1),
    )
    ax.set(xlabel=f"estimated {contrast.quantity}", ylabel=f"−log10 p{cap_note}")
    add_side_legend(ax, reverse=True)
    gene_indices = gene_indices[is_tested[gene_indices]]
    ax.plot(
        *points[gene_indices].T, "o", markersize=6, markerfacecolor="none", color=BLACK, markeredgewidth=0.5
    )
    PointLabels(ax, contrast.result.labels[gene_indices], points[gene_indices], place_labels_greedily)


def _draw_bounds(contrast: StoredContrast, ax: Axes) -> None:
    if np.isnan(threshold := contrast.effect_threshold):
        return
    style: dict[str, Any] = {"color": "dimgrey", "linestyle": "--", "linewidth": 0.6, "zorder": 2}
    ax.axvline(threshold, label=f"threshold\n{threshold:.3g}", **style)
    if contrast.kind != "joint":
        ax.axvline(-threshold, **style)
    if significant_count := contrast.is_significant.sum():
        ax.axhline(-np.log10(MAX_PVAL_ADJ * significant_count / contrast.is_tested.sum()), **style)
