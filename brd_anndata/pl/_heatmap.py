"""The top genes' effects in all contrasts."""

from functools import partial
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes

from .._results import ColumnRef, Direction, StoredContrast, StoredResult
from .._validation import Parameter, ParameterError
from ._panels import MAX_LABELS, AxesResult, draw_panels
from ._selection import Genes, find_gene_indices, select_genes
from ._style import BLACK, GREY, PLAIN_TEXT, draw_placeholder, shorten_text

_DEFAULT_GENE_COUNT, _MAX_GENES_PER_CONTRAST = 40, 20
_DARK_FRACTION = 0.6  # of the colour limit, above which a rank is printed in white


def heatmap(
    adata: AnnData,
    group: object = None,
    *,
    n_genes: int | None = None,
    direction: Direction | None = None,
    genes: Genes = None,
    gene_symbols: ColumnRef | None = None,
    key: str = "brd",
    ax: Axes | None = None,
    show: bool | None = None,
) -> AxesResult:
    """Plot the `effect` of each contrast's top genes in all contrasts, with the rank where it is relevant.

    `n_genes` is per contrast; by default about 40 genes are shown in all. A contrast with an empty list
    contributes its first genes. The other options and the return value are as in `sc.pl.brd_volcano`.

    Examples
    --------
    >>> adata = sc.datasets.pbmc68k_reduced()
    >>> sc.tl.brd_rank(adata, "bulk_labels")
    >>> sc.pl.brd_heatmap(adata, n_genes=3)
    """
    result = StoredResult(adata, key, gene_symbols)
    contrasts = result.select_contrasts(group)
    if len(contrasts) > MAX_LABELS:
        raise ParameterError(
            t"There are {len(contrasts):,} contrasts, and the limit for a heat map is {MAX_LABELS}. "
            t"Select contrasts with {Parameter('group')}."
        )
    if n_genes is None:
        n_genes = min(max(_DEFAULT_GENE_COUNT // len(contrasts), 1), _MAX_GENES_PER_CONTRAST)
    if genes is None:
        top_genes = [select_genes(c, n_genes, direction, None, relevant_only=False) for c in contrasts]
        gene_indices = pd.unique(np.concatenate(top_genes))
    else:
        gene_indices = find_gene_indices(result, genes)
    if len(gene_indices) > MAX_LABELS:
        raise ParameterError(
            t"The contrasts have {len(gene_indices):,} top genes, and the limit for a heat map is "
            t"{MAX_LABELS}. Reduce {Parameter('n_genes', n_genes)}."
        )
    panel = "", partial(_draw_panel, contrasts, gene_indices)
    return draw_panels(
        "heatmap", [panel], 1, ax, show, compute_heatmap_size(len(gene_indices), len(contrasts))
    )


def compute_heatmap_size(gene_count: int, contrast_count: int) -> tuple[float, float]:
    """Width and height in inches."""
    column_width = 0.4 if contrast_count <= 20 else 0.17
    return max(4.5, 3 + column_width * contrast_count), max(4.1, 2 + 0.17 * gene_count)


def _draw_panel(contrasts: list[StoredContrast], gene_indices: np.ndarray, ax: Axes) -> None:
    if not len(gene_indices):
        return draw_placeholder(ax, "No gene to show")
    effects, standard_errors, ranks, is_relevant = (
        np.stack([contrast[name][gene_indices] for contrast in contrasts], axis=1)
        for name in ("effect", "se", "rank_mode", "relevant")
    )
    # Without a lower bound, the shrunken effects of a null result would saturate the colours.
    min_limit = (
        0
        if is_relevant.any() or contrasts[0].is_z_model
        else 2 * np.fmax.reduce(standard_errors, axis=None, initial=0)
    )
    limit = np.fmax.reduce(np.abs(effects), axis=None, initial=min_limit) or 1
    is_unsigned = all(contrast.kind == "joint" for contrast in contrasts)
    colormap = mpl.colormaps["Reds" if is_unsigned else "RdBu_r"].with_extremes(bad=GREY)
    edges = (np.arange(count + 1) - 0.5 for count in effects.shape[::-1])
    mesh = ax.pcolormesh(*edges, effects, cmap=colormap, vmin=0 if is_unsigned else -limit, vmax=limit)
    is_dark = np.abs(effects) > _DARK_FRACTION * limit
    for rank in np.unique(ranks[is_relevant]):
        for color, mask in (("white", is_dark), (BLACK, ~is_dark)):
            rows, columns = np.nonzero(is_relevant & (ranks == rank) & mask)
            # As markers, any number of digits is one artist.
            style: dict[str, Any] = {
                "marker": f"${rank}$",
                "markersize": 6,
                "markeredgewidth": 0,
                "color": color,
            }
            ax.plot(columns, rows, linestyle="", label=f"rank {rank}", **style)

    gene_labels = [shorten_text(label, 24) for label in contrasts[0].result.labels[gene_indices]]
    ax.set_yticks(range(len(gene_labels)), gene_labels, size="small", **PLAIN_TEXT)
    contrast_labels = [shorten_text(contrast.name, 32) for contrast in contrasts]
    rotation: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(range(len(contrasts)), contrast_labels, size="small", **rotation, **PLAIN_TEXT)
    ax.set_ylim(len(gene_indices) - 0.5, -0.5)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    ax.set_title(
        "digits: rank, where relevant" if is_relevant.any() else "none is relevant", y=1, size="small"
    )
    quantities = {contrast.quantity for contrast in contrasts}
    label = (
        "score"
        if contrasts[0].is_z_model
        else f"posterior {quantities.pop() if len(quantities) == 1 else 'effect'}"
    )
    ax.figure.colorbar(mesh, ax=ax, label=label, shrink=min(1, 20 / len(gene_indices)), fraction=0.06)
