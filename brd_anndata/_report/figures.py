"""The report's figures, rendered to PNG files without pyplot."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib as mpl
import pandas as pd
from matplotlib.figure import Figure

from .. import pl
from .._formats.file_names import make_file_names
from .._pipeline.samples import open_fitted_matrix
from .._runtime import logging
from ..pl._enrichment import PANEL_WIDTH
from ..pl._expression import build_expression_panels
from ..pl._heatmap import compute_heatmap_size
from ..pl._panels import PANEL_SIZE, WIDE_PANEL_SIZE, Panel, apply_tight_layout, draw_panels
from ..pl._samples import build_samples_panel
from .content import ContrastReport, Report

_DPI = 150
_CHART_SIZE = PANEL_WIDTH, PANEL_SIZE[1]
_MAX_HEATMAP_CONTRASTS = 40


class Plot(NamedTuple):
    draw: Callable[..., object]  # takes `ax` and `show`
    size: tuple[float, float] = PANEL_SIZE


class FigurePaths(NamedTuple):
    """Paths by plot name: for the whole result, and for each plotted contrast."""

    overview: dict[str, Path]
    contrasts: dict[str, dict[str, Path]]


def save_result_figures(report: Report, directory: Path, max_figures: int) -> FigurePaths:
    """Write `<plot>.png` for the whole result, and `<contrast>.<plot>.png` for `max_figures` contrasts."""
    paths = FigurePaths({}, {})
    sections = sorted(report.contrasts, key=lambda section: -section.diagnostics["n_relevant"])
    if not (plotted := sections[:max_figures]):
        return paths
    overview_plots, expression_plots = _build_value_plots(report, plotted)
    if len(sections) > 1:
        overview_plots["heatmap"] = _build_heatmap(report, sections[:_MAX_HEATMAP_CONTRASTS])
    paths.overview.update(_save_plots(overview_plots, directory))
    stems = make_file_names(report.names)
    for section in logging.track_progress(plotted, len(plotted), "Plotting"):
        name, plots = section.contrast.name, _build_contrast_plots(report, section)
        if expression_plots:
            plots["expression"] = expression_plots[name]
        paths.contrasts[name] = _save_plots(plots, directory, f"{stems[name]}.")
    return paths


def save_chart_figure(chart: pd.DataFrame, directory: Path) -> Path:
    return _save_plots({"enrichment": Plot(partial(pl.enrichment, chart), _CHART_SIZE)}, directory)[
        "enrichment"
    ]


def _get_gene_options(report: Report) -> dict[str, Any]:
    return {"direction": report.options.direction, "gene_symbols": report.options.gene_symbols}


def _build_contrast_plots(report: Report, section: ContrastReport) -> dict[str, Plot]:
    def bind_contrast(function: Callable[..., object], **options: object) -> Callable[..., object]:
        return partial(function, report.adata, section.contrast.name, key=report.key, **options)

    plots = {
        function.__name__: Plot(bind_contrast(function, **_get_gene_options(report)))
        for function in (pl.volcano, pl.genes, pl.density)
    }
    plots |= {function.__name__: Plot(bind_contrast(function)) for function in (pl.ranks, pl.trace)}
    if section.chart is not None and len(section.chart):
        plots["enrichment"] = Plot(bind_contrast(pl.enrichment), _CHART_SIZE)
    return plots


def _build_value_plots(
    report: Report, sections: Sequence[ContrastReport]
) -> tuple[dict[str, Plot], dict[str, Plot]]:
    """The samples plot, and each contrast's expression plot. Both are empty without the fitted matrix."""
    contrasts = [section.contrast for section in sections]
    selections = [contrast.select_top_genes(6, report.options.direction) for contrast in contrasts]
    try:
        with open_fitted_matrix(report.adata, report.result) as fitted:
            panels = build_expression_panels(fitted, contrasts, selections)
            overview = {} if fitted.data.is_cells else {"samples": _wrap_panel(build_samples_panel(fitted))}
    except ValueError as error:
        logging.info(f"The report omits the sample and expression plots: {error}")
        return {}, {}
    return overview, {c.name: _wrap_panel(panel) for c, panel in zip(contrasts, panels, strict=True)}


def _wrap_panel(panel: Panel) -> Plot:
    return Plot(partial(draw_panels, "", [panel], 1), WIDE_PANEL_SIZE)


def _build_heatmap(report: Report, sections: Sequence[ContrastReport]) -> Plot:
    names = sorted((section.contrast.name for section in sections), key=report.names.index)
    draw = partial(pl.heatmap, report.adata, names, key=report.key, **_get_gene_options(report))
    return Plot(draw, compute_heatmap_size(_MAX_HEATMAP_CONTRASTS, len(names)))


def _save_plots(plots: dict[str, Plot], directory: Path, prefix: str = "") -> dict[str, Path]:
    directory.mkdir(exist_ok=True)
    paths = {name: directory / f"{prefix}{name}.png" for name in plots}
    with _use_startup_settings():
        for name, plot in plots.items():
            figure = Figure(plot.size, _DPI)
            plot.draw(ax=figure.add_subplot(), show=False)
            apply_tight_layout(figure)
            figure.savefig(paths[name], dpi=_DPI)
    return paths


@contextmanager
def _use_startup_settings() -> Iterator[None]:
    """Ignore the session's figure settings, so that Python and the command line write the same files."""
    scanpy = sys.modules.get("scanpy")
    with mpl.rc_context(), scanpy.settings.override(autosave=False) if scanpy else nullcontext():
        mpl.rc_file_defaults()
        yield
