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
from .._runtime import logging
from ..pl._enrichment import PANEL_WIDTH
from ..pl._heatmap import compute_heatmap_size
from ..pl._panels import PANEL_SIZE, WIDE_PANEL_SIZE, Panel, apply_tight_layout, draw_panels
from .content import ContrastReport, Report
from .sample_values import SampleValues

_DPI = 150
_PNG_COMPRESSION = 3  # faster than the default of 6, for slightly larger files
_CHART_SIZE = PANEL_WIDTH, PANEL_SIZE[1]
_GRID_SIZE = WIDE_PANEL_SIZE[0], 6.0  # terms x contrasts
_MAX_OVERVIEW_CONTRASTS = 40


class Plot(NamedTuple):
    draw: Callable[..., object]  # takes `ax` and `show`
    size: tuple[float, float] = PANEL_SIZE


class FigurePaths(NamedTuple):
    """Paths by plot name: for the whole result, and for each plotted contrast."""

    overview: dict[str, Path]
    contrasts: dict[str, dict[str, Path]]


def save_result_figures(
    report: Report, sections: Sequence[ContrastReport], values: SampleValues | None, directory: Path
) -> FigurePaths:
    """Write `<plot>.png` for the whole result, and `<contrast>.<plot>.png` for each of `sections`."""
    paths = FigurePaths({}, {})
    if not sections:
        return paths
    overview_plots = {}
    if values and values.samples_panel:
        overview_plots["samples"] = _wrap_panel(values.samples_panel)
    if len(report.contrasts) > 1:
        overview_plots["heatmap"] = _build_heatmap(report)
    if report.gene_sets is not None:
        draw = partial(pl.gene_sets, report.adata, _select_overview_names(report), key=report.key)
        overview_plots["gene_sets"] = Plot(draw, _CHART_SIZE if len(report.names) == 1 else _GRID_SIZE)
    paths.overview.update(_save_plots(overview_plots, directory))
    stems = make_file_names(report.names)
    for section in logging.track_progress(sections, len(sections), "Plotting"):
        name, plots = section.contrast.name, _build_contrast_plots(report, section)
        if values and name in values.expression_panels:
            plots["expression"] = _wrap_panel(values.expression_panels[name])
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
    plots["ranks"] = Plot(bind_contrast(pl.ranks))
    if section.diagnostics["n_draws"]:
        plots["trace"] = Plot(bind_contrast(pl.trace))
    if section.chart is not None and len(section.chart):
        plots["enrichment"] = Plot(bind_contrast(pl.enrichment), _CHART_SIZE)
    return plots


def _wrap_panel(panel: Panel) -> Plot:
    return Plot(partial(draw_panels, "", [panel], 1), WIDE_PANEL_SIZE)


def _select_overview_names(report: Report) -> list[str]:
    sections = report.select_top_contrasts(_MAX_OVERVIEW_CONTRASTS)
    return sorted((section.contrast.name for section in sections), key=report.names.index)


def _build_heatmap(report: Report) -> Plot:
    names = _select_overview_names(report)
    draw = partial(pl.heatmap, report.adata, names, key=report.key, **_get_gene_options(report))
    return Plot(draw, compute_heatmap_size(_MAX_OVERVIEW_CONTRASTS, len(names)))


def _save_plots(plots: dict[str, Plot], directory: Path, prefix: str = "") -> dict[str, Path]:
    directory.mkdir(exist_ok=True)
    paths = {name: directory / f"{prefix}{name}.png" for name in plots}
    with _use_startup_settings():
        for name, plot in plots.items():
            figure = Figure(plot.size, _DPI)
            plot.draw(ax=figure.add_subplot(), show=False)
            apply_tight_layout(figure)
            figure.savefig(paths[name], dpi=_DPI, pil_kwargs={"compress_level": _PNG_COMPRESSION})
    return paths


@contextmanager
def _use_startup_settings() -> Iterator[None]:
    """Ignore the session's figure settings, so that Python and the command line write the same files."""
    scanpy = sys.modules.get("scanpy")
    with mpl.rc_context(), scanpy.settings.override(autosave=False) if scanpy else nullcontext():
        mpl.rc_file_defaults()
        yield
