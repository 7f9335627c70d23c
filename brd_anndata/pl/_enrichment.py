"""The best terms of an enrichment chart."""

from functools import partial

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes

from .._results import StoredResult, check_enriched
from .._validation import check_integer, ensure_list, format_names
from ._panels import MAX_LABELS, AxesResult, compute_panel_height, draw_panels
from ._style import BLUE, PLAIN_TEXT, draw_placeholder, shorten_text

PANEL_WIDTH = 7.2  # inches; term names are long
_COLUMNS = ["Term", "Count", "Pop Hits", "PValue", "Benjamini"]
_SIGNIFICANCE_LEVEL = 0.05


def enrichment(
    adata: AnnData | pd.DataFrame,
    group: object = None,
    *,
    n_terms: int = 15,
    key: str = "brd",
    ncols: int = 2,
    ax: Axes | None = None,
    show: bool | None = None,
) -> AxesResult:
    """Plot the EASE scores of the `n_terms` best terms, with filled bars where `Benjamini` is at most 0.05.

    `adata` contains the result of `sc.tl.brd_enrich`, or is a chart from `brd.enrich`, `brd.io.read_david` or
    `sc.get.brd_enrichment`. The other options and the return value are as in `sc.pl.brd_volcano`.

    Examples
    --------
    >>> adata = sc.datasets.pbmc68k_reduced()
    >>> sc.tl.brd_rank(adata, "bulk_labels")
    >>> gene_sets = {"B cell receptor": ["CD79A", "CD79B", "MS4A1"], "all": adata.var_names}
    >>> sc.tl.brd_enrich(adata, gene_sets, groups="CD19+ B")
    >>> sc.pl.brd_enrichment(adata)
    """
    check_integer("n_terms", n_terms, 1, MAX_LABELS)
    chart = adata if isinstance(adata, pd.DataFrame) else StoredResult(adata, key).read_enrichment()
    if missing := [name for name in _COLUMNS if name not in chart]:
        raise ValueError(
            f"The chart lacks the columns {format_names(missing)}. Pass a table from brd.enrich."
        )
    tables = {
        name: terms.sort_values("PValue", kind="stable").head(n_terms)
        for name, terms in _split_by_group(chart, group).items()
    }
    panels = [(shorten_text(name, 40), partial(_draw_panel, terms)) for name, terms in tables.items()]
    panel_size = PANEL_WIDTH, compute_panel_height(max(map(len, tables.values()), default=0))
    return draw_panels("enrichment", panels, ncols, ax, show, panel_size)


def _split_by_group(chart: pd.DataFrame, group: object) -> dict[str, pd.DataFrame]:
    if "group" not in chart:
        return {"" if group is None else str(group): chart}
    # The match rates also name the contrasts that have no term.
    enriched_names = list(chart.attrs.get("match_rate", chart["group"].unique()))
    names = enriched_names if group is None else list(map(str, ensure_list(group)))
    for name in names:
        check_enriched(name, enriched_names)
    return {name: chart[chart["group"] == name] for name in names}


def _draw_panel(terms: pd.DataFrame, ax: Axes) -> None:
    if terms.empty:
        return draw_placeholder(ax, "No enriched term")
    rows, lengths = np.arange(len(terms)), -np.log10(np.maximum(terms["PValue"].to_numpy(), 1e-300))
    fills = np.where(terms["Benjamini"] <= _SIGNIFICANCE_LEVEL, BLUE, "white")
    ax.barh(rows, lengths, height=0.7, color=fills, edgecolor=BLUE)
    for row, length, count, size in zip(
        rows.tolist(), lengths, terms["Count"], terms["Pop Hits"], strict=True
    ):
        ax.text(length, row, f" {count} of {size}", va="center", size="x-small", in_layout=False)
    ax.set_yticks(rows, [shorten_text(term, 42) for term in terms["Term"]], size="small", **PLAIN_TEXT)
    ax.set(ylim=(max(len(terms), 5) - 0.4, -0.6), xlim=(0, 1.22 * lengths.max() or 1))
    ax.set_xlabel(f"−log10 EASE score (filled: Benjamini ≤ {_SIGNIFICANCE_LEVEL})")
