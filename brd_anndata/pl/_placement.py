"""Label placement. Lengths are in points; a box is its lower and its upper corner, or NaN if unplaced."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression

_OFFSETS = np.array([6, 10, 15, 22, 31, 42, 55, 70, 90, 115])  # between an anchor and its label
_ANGLES = np.linspace(0, 2 * np.pi, 24, endpoint=False)
_DIRECTIONS = np.tile(np.c_[np.cos(_ANGLES), np.sin(_ANGLES)], (len(_OFFSETS), 1))
_CANDIDATE_DISTANCES = np.repeat(_OFFSETS, len(_ANGLES))
_GRID_SIZE = 64  # pixels on each side of the obstacle raster
_CONFLICT_COST, _OCCLUSION_COST = 50, 25  # as distances
_ANCHOR_MARGIN = 4.5


class LabelLayoutInput(NamedTuple):
    frame: np.ndarray
    anchors: np.ndarray
    sizes: np.ndarray
    obstacle_points: np.ndarray  # covering one has a cost


type PlacementFunction = Callable[[LabelLayoutInput], np.ndarray]


def place_labels_in_row(layout: LabelLayoutInput) -> np.ndarray:
    """Place labels side by side above their anchors, in the anchors' order, with the least displacement."""
    (left, bottom), (right, top) = layout.frame
    spacing = layout.sizes[:, 0].max()
    order = np.argsort(layout.anchors[: int((right - left) // spacing), 0])
    offsets = spacing * np.arange(len(order))
    starts = isotonic_regression(layout.anchors[order, 0] - spacing / 2 - offsets).x
    x = starts.clip(left, right - spacing * len(order)) + offsets
    corners = np.c_[x, np.full(len(x), bottom + 0.2 * (top - bottom))]
    boxes = np.full((len(layout.anchors), 2, 2), np.nan)
    boxes[order] = np.stack([corners, corners + layout.sizes[order]], axis=1)
    return boxes


def place_labels_greedily(layout: LabelLayoutInput) -> np.ndarray:
    """Give each label the free box of least cost. A second pass accounts for the labels placed later."""
    anchors, count_obstacles = layout.anchors, _make_obstacle_counter(layout)
    anchor_boxes = np.stack([anchors - _ANCHOR_MARGIN, anchors + _ANCHOR_MARGIN], axis=1)
    boxes = np.full((len(anchors), 2, 2), np.nan)
    for index in 2 * list(range(len(anchors))):
        anchor, size = anchors[index], layout.sizes[index]
        boxes[index] = np.nan
        is_placed = ~np.isnan(boxes[:, 0, 0])
        occupied = np.concatenate([anchor_boxes, boxes[is_placed]])
        centres = (
            anchor + _DIRECTIONS * _CANDIDATE_DISTANCES[:, None] + (2 * _DIRECTIONS).clip(-1, 1) * size / 2
        )
        candidates = np.stack([centres - size / 2, centres + size / 2], axis=1)
        is_disjoint = (candidates[:, None, 0] > occupied[:, 1]) | (candidates[:, None, 1] < occupied[:, 0])
        is_free = is_disjoint.any(axis=2).all(axis=1)
        is_free &= _is_inside(candidates, layout.frame[None]).all(axis=(1, 2))
        if not len(candidates := candidates[is_free]):
            continue
        other_boxes = occupied[~_is_inside(anchor, occupied)]
        other_leaders = _sample_leaders(anchors[is_placed], boxes[is_placed])
        distances = np.linalg.norm(anchors.clip(candidates[:, :1], candidates[:, 1:]) - anchors, axis=2)
        is_ambiguous = distances.min(axis=1) < np.minimum(distances[:, index] - 1, _OFFSETS[1])
        conflict_count = (
            _is_inside(_sample_leaders(anchor, candidates), other_boxes).any(axis=1).sum(axis=1)
            + _is_inside(other_leaders, candidates).any(axis=1).sum(axis=0)
            + is_ambiguous
            + 2 * _count_leader_crossings(anchor, candidates, anchors[is_placed], boxes[is_placed])
        )
        costs = _CONFLICT_COST * conflict_count + _OCCLUSION_COST * count_obstacles(candidates)
        boxes[index] = candidates[(costs + _CANDIDATE_DISTANCES[is_free]).argmin()]
    return boxes


def _sample_leaders(anchors: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Points along the leader line from an anchor to each box."""
    return np.linspace(anchors, anchors.clip(boxes[:, 0], boxes[:, 1]), 12, axis=1)[:, 1:]


def _count_leader_crossings(
    anchor: np.ndarray, candidates: np.ndarray, anchors: np.ndarray, boxes: np.ndarray
) -> np.ndarray:
    """How many of the other labels' leader lines each candidate's leader line intersects."""
    ends, other_ends = (
        anchor.clip(candidates[:, :1], candidates[:, 1:]),
        anchors.clip(boxes[:, 0], boxes[:, 1]),
    )
    splits_other = _compute_orientation(anchor, ends, anchors) * _compute_orientation(
        anchor, ends, other_ends
    )
    is_split = _compute_orientation(anchors, other_ends, anchor) * _compute_orientation(
        anchors, other_ends, ends
    )
    return ((splits_other < 0) & (is_split < 0)).sum(axis=1)


def _compute_orientation(start: np.ndarray, end: np.ndarray, point: np.ndarray) -> np.ndarray:
    """The cross product, whose sign tells the side of the line that `point` is on."""
    to_end, to_point = end - start, point - start
    return to_end[..., 0] * to_point[..., 1] - to_end[..., 1] * to_point[..., 0]


def _make_obstacle_counter(layout: LabelLayoutInput) -> Callable[[np.ndarray], np.ndarray]:
    """A function that counts the occupied pixels under each box, from a summed-area table."""
    lower, upper = layout.frame

    def to_pixels(points: np.ndarray) -> np.ndarray:
        return ((points - lower) / (upper - lower) * _GRID_SIZE).clip(0, _GRID_SIZE).astype(int).T

    raster, points = np.zeros((_GRID_SIZE + 2, _GRID_SIZE + 2)), layout.obstacle_points
    raster[*(to_pixels(points[np.isfinite(points).all(axis=1)]) + 1)] = 1
    sums = raster.cumsum(axis=0).cumsum(axis=1)

    def count_obstacles(boxes: np.ndarray) -> np.ndarray:
        (left, bottom), (right, top) = to_pixels(boxes[:, 0]), to_pixels(boxes[:, 1]) + 1
        return sums[right, top] - sums[left, top] - sums[right, bottom] + sums[left, bottom]

    return count_obstacles


def _is_inside(points: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Whether each point is in each box, with the boxes along a last axis."""
    x, y = points[..., 0, None], points[..., 1, None]
    return (x >= boxes[:, 0, 0]) & (x <= boxes[:, 1, 0]) & (y >= boxes[:, 0, 1]) & (y <= boxes[:, 1, 1])
