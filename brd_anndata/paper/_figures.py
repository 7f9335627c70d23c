"""Figures 2 to 4 of the paper."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import stats

from ._experiments import LeukemiaResult
from ._scoring import ABS_STATISTIC, PRESETS

BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#777777"


def plot_leukemia(result: LeukemiaResult) -> Figure:
    figure, ax = _create_axes("Leukemia: the density of rank 1, and the genes above it", "z score", "density")
    heights, _, _ = ax.hist(result.z, bins=80, density=True, color="#cccccc")
    grid = np.linspace(result.z.min(), result.z.max(), 300)
    for preset, color, linestyle in zip(PRESETS, (BLUE, "black"), ("-", "--"), strict=True):
        sds = result.null_sds[preset]
        density = stats.norm.pdf(grid[:, None], scale=sds[:: max(1, sds.size // 2000)]).mean(axis=1)
        ax.plot(grid, density, color=color, linestyle=linestyle, label=f"rank 1, {preset} preset")
    # A rare, nearly empty cluster with a tiny variance gives the published model a spike at 0.
    ax.set_ylim(0, 1.3 * np.max(heights))
    fit = result.fits["BRD paper"]
    selected = result.z[fit.index[fit["selected"]]].sort_values()
    ax.plot(selected, np.zeros(len(selected)), "o", color=ORANGE, clip_on=False, label="rank_mode > 1")
    for index, (gene, z) in enumerate(selected.items()):
        ax.annotate(
            gene,
            (z, 0),
            (0, 14 + 13 * index),
            textcoords="offset points",
            ha="right",
            fontsize=8,
            arrowprops={"arrowstyle": "-", "color": GREY, "linewidth": 0.5, "relpos": (1, 0)},
        )
    ax.legend(frameon=False, loc="upper right")
    return figure


def plot_noise_levels(aucs: pd.DataFrame) -> Figure:
    figure, ax = _create_axes("Simulation 1 with growing noise", "σ", "mean AUC (%), with 95% interval")
    styles: dict[str, dict] = {
        "BDP": {"color": ORANGE, "marker": "s"},
        "BRD paper, rank_mean": {"color": BLUE, "marker": "o", "markersize": 9, "markerfacecolor": "white"},
        "BRD default, rank_mean": {"color": BLUE, "marker": ".", "linestyle": "none"},
        ABS_STATISTIC: {"color": "black", "linestyle": ":"},
    }
    for method, style in styles.items():
        _plot_means(ax, aucs[aucs["method"] == method], "sigma", "auc", label=method, **style)
    ax.legend(frameon=False)
    return figure


def plot_null_clusters(counts: pd.DataFrame) -> Figure:
    figure, ax = _create_axes(
        "Clusters when no gene is relevant",
        "a, where log γ ~ N(a, 2²)",
        "mean modal number, with 95% interval",
    )
    styles: dict[str, dict] = {
        "BRD paper": {"color": BLUE, "marker": "o"},
        "Gibbs": {"color": "black", "marker": "x", "linestyle": "none"},
    }
    for method, style in styles.items():
        _plot_means(ax, counts[counts["method"] == method], "a", "n_clusters", label=method, **style)
    default = counts.loc[counts["method"] == "BRD default", "n_clusters"].mean()
    ax.axhline(default, color=GREY, linestyle="--", label="BRD default, γ fixed")
    ax.plot([-3, 2], [1.03, 1.2], "s", color=ORANGE, label="published")
    ax.legend(frameon=False)
    return figure


def _create_axes(title: str, xlabel: str, ylabel: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(6.4, 3.8), dpi=100, layout="constrained")
    ax = figure.add_subplot(title=title, xlabel=xlabel, ylabel=ylabel)
    ax.spines[["top", "right"]].set_visible(False)
    return figure, ax


def _plot_means(ax: Axes, table: pd.DataFrame, x: str, y: str, **style: object) -> None:
    summary = table.groupby(x)[y].agg(["mean", "sem", "size"])
    half_width = summary["sem"] * stats.t.ppf(0.975, summary["size"] - 1)
    ax.errorbar(summary.index, summary["mean"], half_width, linewidth=1, **style)  # type: ignore[arg-type]
