"""Trace plots of the chains."""

from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from .._results import StoredContrast, StoredResult
from ._panels import AxesResult, draw_panels
from ._style import BLACK, BLUE, ORANGE, add_side_legend, despine, draw_placeholder, format_title

_CHAIN_STYLES = ((BLACK, "-"), (ORANGE, "--"), (BLUE, ":"), ("#8fbfe0", "-."))


def trace(
    adata: AnnData,
    group: object = None,
    *,
    key: str = "brd",
    ncols: int = 4,
    ax: Axes | None = None,
    show: bool | None = None,
) -> AxesResult:
    """Plot each chain's stored draws: the log variance of rank 1 above, and the mixture's components below.

    A contrast that was not sampled shows its most probable mixture as one point. The two plots are the
    `child_axes` of a panel. The options and the return value are as in `sc.pl.brd_volcano`.

    Examples
    --------
    >>> adata = sc.datasets.pbmc68k_reduced()
    >>> sc.tl.brd_rank(adata, "bulk_labels")
    >>> sc.pl.brd_trace(adata, "CD19+ B")
    """
    contrasts = StoredResult(adata, key).select_contrasts(group)
    panels = [(format_title(contrast), partial(_draw_panel, contrast)) for contrast in contrasts]
    return draw_panels("trace", panels, ncols, ax, show)


def _draw_panel(contrast: StoredContrast, ax: Axes) -> None:
    clusters, diagnostics = contrast.clusters, contrast.diagnostics
    if clusters.empty:
        return draw_placeholder(ax, "No gene varies")
    ax.set_axis_off()
    variance_ax = ax.inset_axes((0, 0.36, 1, 0.64))
    count_ax = ax.inset_axes((0, 0, 1, 0.3), sharex=variance_ax)
    cluster_counts = clusters.groupby(["chain", "draw"]).size()
    # Rank 1 includes any small cluster of lower variance.
    variances = clusters[clusters["rank"] == 1].groupby(["chain", "draw"])["log_variance"].max()
    chains, is_sampled = cluster_counts.index.unique("chain"), diagnostics["n_draws"] > 0
    for chain, (color, dashes) in zip(chains, cycle(_CHAIN_STYLES)):
        style: dict[str, Any] = {
            "color": color,
            "linestyle": dashes,
            "linewidth": 0.9,
            "marker": "" if is_sampled else "o",
        }
        variance_ax.plot(
            variances[chain].index, variances[chain].to_numpy(), label=f"chain {chain + 1}", **style
        )
        # Chains with the same count would overlap.
        offset = 0.08 * (chain - np.mean(chains))
        count_ax.step(
            cluster_counts[chain].index, cluster_counts[chain].to_numpy() + offset, where="mid", **style
        )
    variance_ax.set_ylabel("log τ² of rank 1")
    variance_ax.tick_params(labelbottom=False)
    count_ax.set(ylabel="components", ylim=(cluster_counts.min() - 0.5, cluster_counts.max() + 0.5))
    count_ax.yaxis.set_major_locator(MaxNLocator(4, integer=True, min_n_ticks=1))
    if is_sampled:
        count_ax.set_xlabel(f"draw (R-hat {diagnostics['rhat']:.3f}, ESS {diagnostics['ess']:,.0f})")
        add_side_legend(variance_ax)
    else:
        count_ax.set(xticks=[], xlabel="not sampled: the most probable mixture")
    for child_ax in (variance_ax, count_ax):
        despine(child_ax)
