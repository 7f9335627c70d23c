"""Colours, markers and text formatting that all plots share."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from matplotlib.axes import Axes

from .._results import StoredContrast

GREY, BLACK, BLUE, ORANGE = "#c9c9c9", "#222222", "#1f5f99", "#d55e00"
# Users' text is neither mathtext nor LaTeX.
PLAIN_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
_MARKERS = "s^Dv<>p"
# From rank 2 up: consecutive colours differ in hue.
_RANK_COLORS = ("#3fa0dc", "#d55e00", "#009e73", "#9c1c8f", "#14248f", "#3d1f00", "#000000")
# Okabe and Ito's palette without yellow.
_GROUP_COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", BLACK)


class MarkerStyle(NamedTuple):
    color: str
    marker: str


def get_rank_style(rank: int) -> MarkerStyle:
    """Higher ranks are darker and have another marker, so that neither cue needs colour vision."""
    if rank == 1:
        return MarkerStyle(GREY, "o")
    return MarkerStyle(
        _RANK_COLORS[min(rank - 2, len(_RANK_COLORS) - 1)], _MARKERS[(rank - 2) % len(_MARKERS)]
    )


def get_group_style(index: int) -> MarkerStyle:
    markers = f"o{_MARKERS}"
    return MarkerStyle(_GROUP_COLORS[index % len(_GROUP_COLORS)], markers[index % len(markers)])


def shorten_text(text: object, width: int) -> str:
    """One line of at most `width` characters. The middle is cut, as names often differ only at the end."""
    line, suffix_length = " ".join(str(text).split()), width // 3
    return line if len(line) <= width else f"{line[: width - suffix_length - 1]}…{line[-suffix_length:]}"


def format_title(contrast: StoredContrast) -> str:
    """The contrast's title, on two lines if it is long."""
    name, suffix = shorten_text(contrast.name, 40), shorten_text(contrast.title[len(contrast.name) :], 43)
    return f"{name}{' ' if len(name + suffix) < 40 else '\n'}{suffix}".strip()


def despine(ax: Axes) -> None:
    ax.grid(False)
    ax.spines[["top", "right"]].set_visible(False)


def draw_placeholder(ax: Axes, message: str) -> None:
    ax.set(xticks=[], yticks=[])
    ax.text(0.5, 0.5, message, ha="center", va="center", color="dimgrey", transform=ax.transAxes)


def add_side_legend(ax: Axes, labels: Mapping[Any, str] | None = None, *, reverse: bool = False) -> None:
    """A legend to the right of the panel, where it covers no data."""
    spacing: dict[str, Any] = {
        "handlelength": 1.2,
        "handletextpad": 0.4,
        "borderaxespad": 0.2,
        "borderpad": 0,
    }
    # Passed explicitly, a label may start with an underscore.
    entries = () if labels is None else (list(labels), list(labels.values()))
    legend = ax.legend(
        *entries,
        loc="upper left",
        bbox_to_anchor=(1, 1),
        reverse=reverse,
        frameon=False,
        fontsize="small",
        **spacing,
    )
    for handle in legend.get_lines():
        handle.set_markersize(6)
    for text in legend.get_texts():
        text.set(**PLAIN_TEXT)
