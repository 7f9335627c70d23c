"""The genes' estimates and the predictive density of rank 1."""

from functools import partial

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator
from scipy.special import chdtr, chdtri, ndtr, stdtridf

from .._results import ColumnRef, Direction, StoredContrast, StoredResult
from ._labels import PointLabels
from ._panels import AxesResult, draw_panels
from ._placement import place_labels_in_row
from ._selection import Genes, select_genes
from ._style import BLACK, GREY, ORANGE, draw_placeholder, format_title

_BIN_COUNT = 81  # odd, so that 0 is the centre of a bin
_QUANTILE_LEVELS = (np.arange(128) + 0.5) / 128  # of the quantiles that represent a distribution


def density(
    adata: AnnData,
    group: object = None,
    *,
    n_genes: int = 5,
    direction: Direction | None = None,
    genes: Genes = None,
    gene_symbols: ColumnRef | None = None,
    log: bool = False,
    key: str = "brd",
    ncols: int = 4,
    ax: Axes | None = None,
    show: bool | None = None,
) -> AxesResult:
    """Plot a histogram of the estimates, or of the z model's scores, under rank 1's predictive density.

    The curve is scaled to the number of genes in rank 1. `log` puts the counts on a log scale, which
    shows the tails. The other options and the return value are as in `sc.pl.brd_volcano`.

    Examples
    --------
    >>> adata = sc.datasets.pbmc68k_reduced()
    >>> sc.tl.brd_rank(adata, "bulk_labels")
    >>> sc.pl.brd_density(adata, "CD19+ B")
    """
    panels = []
    for contrast in StoredResult(adata, key, gene_symbols).select_contrasts(group):
        gene_indices = select_genes(contrast, n_genes, direction, genes, relevant_only=True)
        panels.append((format_title(contrast), partial(_draw_panel, contrast, gene_indices, log)))
    return draw_panels("density", panels, ncols, ax, show)


def _draw_panel(contrast: StoredContrast, gene_indices: np.ndarray, log: bool, ax: Axes) -> None:
    is_tested, values = contrast.is_tested, contrast["effect" if contrast.is_z_model else "estimate"]
    if not is_tested.any() or contrast.clusters.empty:
        return draw_placeholder(ax, "No gene varies")
    x_limit = 1.05 * np.abs(values[is_tested]).max() or 1
    x_range = np.array([0 if contrast.kind == "joint" else -x_limit, x_limit])
    counts, edges = np.histogram(values[is_tested], _BIN_COUNT, tuple(x_range))
    x, width = np.linspace(x_range[0], x_limit, 3 * _BIN_COUNT), edges[1] - edges[0]
    expected = is_tested.sum() * _compute_rank_1_probability(contrast, x - width / 2, x + width / 2)
    ax.stairs(counts, edges, fill=True, color=GREY, label="all genes")
    ax.plot(x, expected, color=BLACK, linewidth=1.2, label="rank 1, predicted")
    peak = max(counts.max(), expected.max())
    if log:
        ax.set(yscale="log", ylim=(0.5, 3 * peak))
        ax.yaxis.set_minor_locator(NullLocator())
    else:
        ax.set_ylim(0, 1.1 * peak)
    ax.set(xlim=1.15 * x_range, ylabel="genes")
    ax.set_xlabel("score" if contrast.is_z_model else f"estimated {contrast.quantity}")
    ax.legend(loc="upper right", frameon=False, fontsize="small", handlelength=1, borderaxespad=0)
    gene_indices = gene_indices[is_tested[gene_indices]]
    points = np.c_[values[gene_indices], np.full(len(gene_indices), 0.7 if log else 0.02 * peak)]
    ax.plot(*points.T, "v", color=ORANGE, markersize=5)
    PointLabels(ax, contrast.result.labels[gene_indices], points, place_labels_in_row, rotation=90)


def _compute_rank_1_probability(contrast: StoredContrast, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """The posterior predictive probability that a gene has rank 1 and a value between the bounds."""
    rank_1_clusters = contrast.clusters.query("rank == 1")
    variances = _compute_quantiles(
        np.exp(rank_1_clusters["log_variance"]), rank_1_clusters["weight"].to_numpy()
    )
    if not contrast.is_z_model:
        variances = _compute_quantiles(np.add.outer(variances, _compute_noise_variances(contrast)))
    # The median ignores the draws in which a single outlier forms the lowest cluster.
    weight = rank_1_clusters.groupby(["chain", "draw"])["weight"].sum().median()
    sds = np.sqrt(variances)[:, None]
    if contrast.kind == "joint":
        # The size of a normal vector is chi-distributed. A score stands for one component.
        dimension = 1 if contrast.is_z_model else contrast.get_field("dimension")
        below, above = (chdtr(dimension, dimension * (np.maximum(x, 0) / sds) ** 2) for x in (lower, upper))
        return weight * (above - below).mean(axis=0)
    return weight * (ndtr(upper / sds) - ndtr(lower / sds)).mean(axis=0)


def _compute_noise_variances(contrast: StoredContrast) -> np.ndarray:
    """Each gene's se², times the ratio of its true to its estimated variance."""
    estimate, se, pval, df = (contrast[name][contrast.is_tested] for name in ("estimate", "se", "pval", "df"))
    if np.isnan(df).all():
        # Format 1 lacks the degrees of freedom, but a t statistic and its p-value determine them.
        usable = np.flatnonzero((pval > 1e-200) & (pval < 0.9))[: len(_QUANTILE_LEVELS)]
        df = stdtridf(pval[usable] / 2, -np.abs(estimate / se)[usable])
    median_df = np.median(df) if len(df) else np.inf
    ratios = median_df / chdtri(median_df, _QUANTILE_LEVELS) if median_df < 1e6 else 1.0
    return _compute_quantiles(np.outer(_compute_quantiles(se**2), ratios))


def _compute_quantiles(values: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    return np.quantile(values, _QUANTILE_LEVELS, weights=weights, method="inverted_cdf")
