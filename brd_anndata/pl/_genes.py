"""The top genes' effects, with their intervals."""

from functools import partial

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes

from .._results import ColumnRef, Direction, StoredContrast, StoredResult
from ._panels import PANEL_SIZE, AxesResult, compute_panel_height, draw_panels
from ._selection import Genes, select_genes
from ._style import (
    BLACK,
    PLAIN_TEXT,
    add_side_legend,
    draw_placeholder,
    format_title,
    get_rank_style,
    shorten_text,
)

_Z_95 = 1.96


def genes(
    adata: AnnData,
    group: object = None,
    *,
    n_genes: int = 15,
    direction: Direction | None = None,
    genes: Genes = None,
    gene_symbols: ColumnRef | None = None,
    key: str = "brd",
    ncols: int = 4,
    ax: Axes | None = None,
    show: bool | None = None,
) -> AxesResult:
    """Plot the top genes' posterior `effect` ± 1.96 `effect_sd`, or their scores in the z model.

    Genes that are not relevant are drawn hollow. The options and the return value are as in
    `sc.pl.brd_volcano`.

    Examples
    --------
    >>> adata = sc.datasets.pbmc68k_reduced()
    >>> sc.tl.brd_rank(adata, "bulk_labels")
    >>> sc.pl.brd_genes(adata, "CD19+ B")
    """
    panels, row_count = [], 0
    for contrast in StoredResult(adata, key, gene_symbols).select_contrasts(group):
        gene_indices = select_genes(contrast, n_genes, direction, genes, relevant_only=False)
        panels.append((format_title(contrast), partial(_draw_panel, contrast, gene_indices)))
        row_count = max(row_count, len(gene_indices))
    return draw_panels("genes", panels, ncols, ax, show, (PANEL_SIZE[0], compute_panel_height(row_count)))


def _draw_panel(contrast: StoredContrast, gene_indices: np.ndarray, ax: Axes) -> None:
    if not len(gene_indices):
        return draw_placeholder(ax, "No gene to show")
    effect, sd, relevant = (contrast[name][gene_indices] for name in ("effect", "effect_sd", "relevant"))
    rows, ranks = np.arange(len(gene_indices)), np.where(relevant, contrast["rank_mode"][gene_indices], 0)
    ax.axvline(0, color="dimgrey", linewidth=0.6)
    has_intervals = np.isfinite(sd).any()
    if has_intervals:
        lower = np.maximum(effect - _Z_95 * sd, 0 if contrast.kind == "joint" else -np.inf)
        ax.hlines(rows, lower, effect + _Z_95 * sd, color=BLACK, linewidth=1)
    for rank in np.unique(ranks)[::-1]:
        if rank:
            style = {**get_rank_style(rank)._asdict(), "label": f"rank {rank}"}
        else:
            style = {"marker": "o", "color": BLACK, "markerfacecolor": "white", "label": "not\nrelevant"}
        ax.plot(effect[ranks == rank], rows[ranks == rank], linestyle="", markersize=6, **style)
    ax.set_yticks(
        rows,
        [shorten_text(name, 24) for name in contrast.result.labels[gene_indices]],
        size="small",
        **PLAIN_TEXT,
    )
    ax.set_ylim(max(len(gene_indices), 5) - 0.4, -0.6)
    ax.set_xlabel(
        "score"
        if contrast.is_z_model
        else f"posterior {contrast.quantity}{', 95% interval' * bool(has_intervals)}"
    )
    add_side_legend(ax)
