"""Labels for points, placed at each draw so that they never overlap at any figure size."""

from collections.abc import Iterable

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase

from ._placement import LabelLayoutInput, PlacementFunction
from ._style import BLACK, PLAIN_TEXT, shorten_text


class PointLabels(Artist):
    """Earlier labels have priority. A label for which no box is free is hidden."""

    zorder = -10  # so that the labels are positioned before they are drawn

    def __init__(
        self,
        ax: Axes,
        names: Iterable[object],
        points: np.ndarray,
        place_labels: PlacementFunction,
        rotation: float = 0,
    ) -> None:
        """`points` are rows of data coordinates."""
        super().__init__()
        self._ax, self._points, self._place_labels = ax, points, place_labels
        style = {
            "ha": "center",
            "va": "center",
            "size": "small",
            "color": BLACK,
            "rotation": rotation,
            **PLAIN_TEXT,
        }
        self._texts = [
            ax.text(x, y, shorten_text(name, 24), **style) for name, (x, y) in zip(names, points, strict=True)
        ]
        self._leaders = ax.plot([], [], color="dimgrey", linewidth=0.5, scalex=False, scaley=False)[0]
        for artist in (self, self._leaders, *self._texts):
            artist.set_in_layout(False)
        ax.add_artist(self)

    def draw(self, renderer: RendererBase) -> None:
        ax, pixels_per_point = self._ax, renderer.points_to_pixels(1.0)
        anchors, frame = (
            ax.transData.transform(self._points) / pixels_per_point,
            ax.bbox.get_points() / pixels_per_point,
        )
        visible = np.flatnonzero(((anchors >= frame[0]) & (anchors <= frame[1])).all(axis=1))
        boxes = np.full((len(anchors), 2, 2), np.nan)
        if len(visible):
            for text in self._texts:
                text.set_visible(True)
            sizes = (
                np.array([self._texts[i].get_window_extent(renderer).size for i in visible])
                / pixels_per_point
                + 2
            )
            obstacles = np.concatenate([line.get_xydata() for line in ax.lines if line is not self._leaders])
            boxes[visible] = self._place_labels(
                LabelLayoutInput(
                    frame, anchors[visible], sizes, ax.transData.transform(obstacles) / pixels_per_point
                )
            )

        to_data, leaders = ax.transData.inverted().transform, []
        for text, anchor, box in zip(
            self._texts, anchors * pixels_per_point, boxes * pixels_per_point, strict=True
        ):
            text.set_visible(is_placed := not np.isnan(box).any())
            if is_placed:
                text.set_position(tuple(to_data(box.mean(axis=0))))
                leaders += [*to_data([anchor, anchor.clip(*box)]), (np.nan, np.nan)]
        self._leaders.set_data(np.reshape(leaders, (-1, 2)).T)
