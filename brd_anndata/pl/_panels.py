"""One panel for each contrast, shown, saved or returned as scanpy's plots are."""

from collections.abc import Callable, Sequence
from pathlib import Path

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import TightLayoutEngine

from .._runtime.scanpy_settings import get_scanpy_setting
from .._validation import Parameter, ParameterError, check_integer
from ._style import PLAIN_TEXT, despine

type AxesResult = Axes | list[Axes] | None
type Panel = tuple[str, Callable[[Axes], None]]  # a title, and the function that draws the content

MAX_PANELS = 60
MAX_LABELS = 200  # of genes or terms in a panel
PANEL_SIZE = (5.4, 4.1)  # inches, for 10-point text
WIDE_PANEL_SIZE = (10.0, 4.1)


def compute_panel_height(row_count: int) -> float:
    return max(PANEL_SIZE[1], 1.1 + 0.18 * row_count)


def check_panel_count(panel_count: int, ax: Axes | None) -> None:
    if not panel_count:
        raise ParameterError(t"{Parameter('group')} is empty. Specify at least one contrast.")
    if panel_count > (capacity := MAX_PANELS if ax is None else 1):
        raise ParameterError(
            t"There are {panel_count} contrasts, and the limit for {'a figure' if ax is None else '`ax`'} is "
            t"{capacity}. Select contrasts with {Parameter('group')}."
        )


def draw_panels(
    plot_name: str,
    panels: Sequence[Panel],
    ncols: int,
    ax: Axes | None,
    show: bool | None,
    panel_size: tuple[float, float] = PANEL_SIZE,
) -> AxesResult:
    check_integer("ncols", ncols, 1, MAX_PANELS)
    check_panel_count(len(panels), ax)
    axes = _create_grid(len(panels), min(ncols, len(panels)), panel_size) if ax is None else [ax]
    for panel_ax, (title, draw) in zip(axes, panels, strict=True):
        despine(panel_ax)
        # With an explicit y, matplotlib does not search for the title's position at every layout.
        panel_ax.set_title(title, y=1, **PLAIN_TEXT)
        draw(panel_ax)
    figure = axes[0].get_figure(root=True)
    assert figure is not None
    if ax is None:
        apply_tight_layout(figure)
    if autosave := get_scanpy_setting("autosave", False):
        _save_figure(figure, plot_name)
    if (get_scanpy_setting("autoshow", True) and not autosave) if show is None else show:
        plt.show()
        return None
    return axes[0] if len(axes) == 1 else axes


def apply_tight_layout(figure: Figure) -> None:
    """Run the engine once: attached to the figure, it would double the time of every draw."""
    TightLayoutEngine(pad=0.8, h_pad=1.5, w_pad=1.5).execute(figure)


def _create_grid(panel_count: int, ncols: int, panel_size: tuple[float, float]) -> list[Axes]:
    nrows, scale = -(-panel_count // ncols), plt.rcParams["font.size"] / 10
    figure = plt.figure(figsize=(ncols * panel_size[0] * scale, nrows * panel_size[1] * scale), layout="none")
    grid = figure.add_gridspec(nrows, ncols)
    return [figure.add_subplot(grid[index]) for index in range(panel_count)]


def _save_figure(figure: Figure, plot_name: str) -> None:
    import scanpy as sc

    directory = Path(sc.settings.figdir)
    directory.mkdir(parents=True, exist_ok=True)
    figure.savefig(directory / f"brd_{plot_name}{sc.settings.plot_suffix}.{sc.settings.file_format_figs}")
