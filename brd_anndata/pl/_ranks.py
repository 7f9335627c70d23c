"""The number of genes in each rank."""

from functools import partial

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from .._results import StoredContrast, StoredResult
from ._panels import AxesResult, draw_panels
from ._style import format_title, get_rank_style


def ranks(
    adata: AnnData,
    group: object = None,
    *,
    key: str = "brd",
    ncols: int = 4,
    ax: Axes | None = None,
    show: bool | None = None,
) -> AxesResult:
    """Plot the number of genes with each `rank_mode`, on a log scale.

    `group`, `key`, `ncols`, `ax`, `show` and the return value are as in `sc.pl.brd_volcano`.

    Examples
    --------
    >>> adata = sc.datasets.pbmc68k_reduced()
    >>> sc.tl.brd_rank(adata, "bulk_labels")
    >>> sc.pl.brd_ranks(adata, "CD19+ B")
    """
    contrasts = StoredResult(adata, key).select_contrasts(group)
    panels = [(format_title(contrast), partial(_draw_panel, contrast)) for contrast in contrasts]
    return draw_panels("ranks", panels, ncols, ax, show)


def _draw_panel(contrast: StoredContrast, ax: Axes) -> None:
    counts = np.bincount(contrast["rank_mode"])[1:]
    rank_values = range(1, len(counts) + 1)
    ax.bar(
        rank_values,
        counts,
        width=0.7,
        color=[get_rank_style(rank).color for rank in rank_values],
    )
    for rank, count in zip(rank_values, counts, strict=True):
        size = "small" if len(counts) < 9 else "xx-small"
        ax.text(rank, max(count, 0.5) * 1.1, f"{count:,}", ha="center", va="bottom", size=size)
    ax.set(yscale="log", ylim=(0.5, 3 * counts.max()), xlim=(0.4, max(len(counts), 3) + 0.6))
    ax.set(xticks=rank_values, xlabel="rank (posterior mode)", ylabel="genes")
    ax.yaxis.set_major_formatter("{x:,.0f}")
    ax.yaxis.set_minor_locator(NullLocator())
