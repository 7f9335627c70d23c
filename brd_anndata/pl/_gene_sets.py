"""The top gene sets of one contrast or of several."""

from functools import partial
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes

from .._enrichment.set_statistics import GENE_SEPARATOR
from .._mixture import MAX_PVAL_ADJ
from .._results import StoredContrast, StoredResult, read_gene_sets
from .._validation import Parameter, ParameterError, check_integer
from ._enrichment import PANEL_WIDTH
from ._panels import MAX_LABELS, AxesResult, compute_panel_height, draw_panels
from ._style import BLACK, BLUE, GREY, ORANGE, PLAIN_TEXT, draw_placeholder, format_title, shorten_text

_TERM_KEY = ["category", "term"]
_MAX_OVERLAP = 0.5  # of the driving genes of the smaller of two terms


def gene_sets(
    adata: AnnData,
    group: object = None,
    *,
    n_terms: int = 15,
    key: str = "brd",
    ax: Axes | None = None,
    show: bool | None = None,
) -> AxesResult:
    """Plot the `t` of the top gene sets: as bars for one contrast, and as terms by contrasts for several.

    `n_terms` is the total, to which the contrasts contribute in turn. A term is omitted if it shares most of
    its driving genes with a term that is shown. The other options are as in `sc.pl.brd_volcano`.

    Examples
    --------
    >>> adata = sc.datasets.pbmc68k_reduced()
    >>> sc.tl.brd_rank(adata, "bulk_labels")
    >>> signatures = {"B cell receptor": ["CD79A", "CD79B", "MS4A1"], "cytotoxic": ["GNLY", "NKG7", "GZMB"]}
    >>> sc.tl.brd_gene_sets(adata, signatures, min_size=3)
    >>> sc.pl.brd_gene_sets(adata)
    """
    check_integer("n_terms", n_terms, 1, MAX_LABELS)
    result = StoredResult(adata, key)
    contrasts = result.select_contrasts(group)
    if len(contrasts) > MAX_LABELS:
        raise ParameterError(
            t"There are {len(contrasts):,} contrasts, and the limit for a figure is {MAX_LABELS}. "
            t"Select contrasts with {Parameter('group')}."
        )
    table = read_gene_sets(result, contrasts)
    terms = select_distinct_terms(table, n_terms)
    size = PANEL_WIDTH, compute_panel_height(len(terms))
    if terms.empty:
        panel = "", partial(draw_placeholder, message="No gene set was tested")
    elif len(contrasts) == 1:
        panel = format_title(contrasts[0]), partial(_draw_bars, contrasts[0], terms)
    else:
        panel = "", partial(_draw_grid, contrasts, table, terms)
        size = max(size[0], 5.5 + 0.25 * len(contrasts)), size[1] + 1
    return draw_panels("gene_sets", [panel], 1, ax, show, size)


def select_distinct_terms(table: pd.DataFrame, count: int) -> pd.DataFrame:
    """Rows of `brd_gene_sets` without near-duplicates: each contrast's best in turn, significant first."""
    turns = table.groupby("group").cumcount()
    order = np.lexsort((-table["t"].abs(), turns, table["pval_adj"] > MAX_PVAL_ADJ))
    candidates = table.iloc[order].drop_duplicates(_TERM_KEY)
    selected: dict[int, set[str]] = {}
    for index, names in enumerate(candidates["genes"]):
        genes = set(names.split(GENE_SEPARATOR)) - {""}
        overlaps = (
            len(genes & other) > _MAX_OVERLAP * min(len(genes), len(other)) for other in selected.values()
        )
        if not any(overlaps):
            selected[index] = genes
        if len(selected) == count:
            break
    return candidates.iloc[list(selected)]


def _label_terms(terms: pd.DataFrame, ax: Axes) -> None:
    labels = [shorten_text(term, 48) for term in terms["term"]]
    ax.set_yticks(range(len(terms)), labels, size="small", **PLAIN_TEXT)


def _draw_bars(contrast: StoredContrast, terms: pd.DataFrame, ax: Axes) -> None:
    colors = np.where(terms["t"] > 0, ORANGE, BLUE)
    fills = np.where(terms["pval_adj"] <= MAX_PVAL_ADJ, colors, "white")
    ax.barh(range(len(terms)), terms["t"], height=0.7, color=fills, edgecolor=colors)
    ax.axvline(0, color=BLACK, linewidth=0.6)
    _label_terms(terms, ax)
    limit, is_joint = 1.05 * terms["t"].abs().max() or 1, contrast.kind == "joint"
    ax.set(xlim=(0 if is_joint else -limit, limit), ylim=(max(len(terms), 5) - 0.4, -0.6))
    ax.set_xlabel(f"{'√F' if is_joint else '← down    t    up →'}\nfilled: pval_adj ≤ {MAX_PVAL_ADJ}")


def _draw_grid(contrasts: list[StoredContrast], table: pd.DataFrame, terms: pd.DataFrame, ax: Axes) -> None:
    names = [contrast.name for contrast in contrasts]
    shown = terms[_TERM_KEY].assign(row=range(len(terms))).merge(table.drop_duplicates(["group", *_TERM_KEY]))
    t, pval_adj = (
        shown.pivot(index="row", columns="group", values=name).reindex(columns=names).to_numpy()
        for name in ("t", "pval_adj")
    )
    # With cells, the top t can be 50 times a clearly significant one, which a linear scale would leave white.
    limit = max(np.nanmax(np.abs(t)), 5)
    norm = mpl.colors.AsinhNorm(5, -limit, limit)
    edges = (np.arange(count + 1) - 0.5 for count in t.shape[::-1])
    mesh = ax.pcolormesh(*edges, t, cmap=mpl.colormaps["RdBu_r"].with_extremes(bad=GREY), norm=norm)
    rows, columns = np.nonzero(pval_adj <= MAX_PVAL_ADJ)
    ax.plot(columns, rows, "o", color=BLACK, markersize=4, markeredgecolor="white", markeredgewidth=0.6)
    _label_terms(terms, ax)
    rotation: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    labels = [shorten_text(name, 32) for name in names]
    ax.set_xticks(range(len(names)), labels, size="small", **rotation, **PLAIN_TEXT)
    ax.set_ylim(len(terms) - 0.5, -0.5)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    ax.set_title(f"dots: pval_adj ≤ {MAX_PVAL_ADJ}", y=1, size="small")
    ticks = [sign * tick for tick in (0, 3, 10, 30, 100, 300) if tick <= limit for sign in (-1, 1)]
    colorbar = ax.figure.colorbar(
        mesh, ax=ax, label="t", ticks=sorted(set(ticks)), format="%g", fraction=0.06
    )
    colorbar.minorticks_off()
