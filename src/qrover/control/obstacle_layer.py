"""Obstacles that scans have shown and the map lacks, kept until a scan sees through them."""

import math

import numpy as np

from qrover.control.observation import View, get_free_range
from qrover.control.obstacle_field import (
    ObstacleField,
    add_square,
    add_squares,
    get_distance,
    get_node_range,
)
from qrover.core.arrays import Array
from qrover.core.jit import inline, kernel

_CAPACITY = 2**16  # Points; about 2.5 km of wall. Beyond it, those seen longest ago are dropped.
_TOLERANCE_PER_METRE = 0.012  # Heading error displaces a point in proportion to its range.
_MIN_LIFETIME_S = 1.5

# What the latest scan says about a remembered point.
_HIDDEN, _CONFIRMED, _CLEARED = 0, 1, 2


class ObstacleLayer:
    """Remembered points, and `field`: the distance to them and to the static obstacles."""

    def __init__(self, static_field: ObstacleField, tolerance: float) -> None:
        """`tolerance` is the distance in metres within which two echoes are the same obstacle."""
        self.points = np.zeros((0, 2))
        self._tolerance = tolerance
        self._added_times, self._seen_times = np.zeros(0), np.zeros(0)
        self._is_hidden = np.zeros(0, bool)
        self._changed_points: list[Array] = []
        self.set_static_field(static_field)

    def set_static_field(self, static_field: ObstacleField) -> None:
        """Rebuild `field` on a new static field."""
        self._static_field = static_field
        self.field = static_field._replace(squared=static_field.squared.copy())
        add_squares(self.field, self.points, 0.0)

    def update(
        self,
        view: View,
        earlier_view: View,
        echoes: Array,
        ranges: tuple[float, float],
        time: float,
    ) -> None:
        """Remove the points that `view` sees through, and add the new ones among `echoes`.

        An echo is added if it is nearer than `ranges[0]`, or nearer than `ranges[1]` and also in
        `earlier_view`. That keeps out most people who are not yet tracked.
        """
        if len(self.points):
            classifications = np.empty(len(self.points), np.uint8)
            cleared_count = _classify_points(
                self.points, view, self._tolerance, time, self._seen_times, classifications
            )
            self._is_hidden = classifications == _HIDDEN
            if cleared_count:
                self._remove_points(classifications == _CLEARED)
        added = np.empty_like(echoes)
        count = _add_new_points(
            self.field, echoes, view, earlier_view, ranges, self._tolerance, added
        )
        if count:
            self._append_points(added[:count].copy(), time)

    def forget_points(self, seen_before: float) -> None:
        """Remove the points that no scan has confirmed since the time `seen_before`."""
        self._remove_points(self._seen_times < seen_before)

    def forget_transient_points(self, x: float, y: float, min_distance: float) -> None:
        """Remove the hidden points that were seen too briefly to tell them from a person.

        Those within `min_distance` of (x, y) stay, since the body could touch them.
        """
        is_transient = self._is_hidden & (self._seen_times - self._added_times < _MIN_LIFETIME_S)
        if is_transient.any():
            distances = abs(self.points.view(complex)[:, 0] - complex(x, y))
            self._remove_points(is_transient & (distances > min_distance))

    def get_hidden_points(self) -> Array:
        """Return the remembered points that the latest scan neither shows nor rules out."""
        hidden: Array = self.points.compress(self._is_hidden, axis=0)
        return hidden

    def pop_changed_points(self) -> list[Array]:
        """Return the (n, 2) arrays of points that were added or removed since the last call."""
        batches, self._changed_points = self._changed_points, []
        return batches

    def _append_points(self, points: Array, time: float) -> None:
        self.points = np.concatenate([self.points, points])
        self._added_times = np.concatenate([self._added_times, np.full(len(points), time)])
        self._seen_times = np.concatenate([self._seen_times, np.full(len(points), time)])
        self._is_hidden = np.concatenate([self._is_hidden, np.zeros(len(points), bool)])
        self._changed_points.append(points)
        if len(self.points) > _CAPACITY:
            self._remove_points(self._seen_times <= np.quantile(self._seen_times, 0.05))

    def _remove_points(self, is_removed: Array) -> None:
        if not is_removed.any():
            return
        removed, is_kept = self.points[is_removed], ~is_removed
        self.points = self.points.compress(is_kept, axis=0)
        self._added_times = self._added_times[is_kept]
        self._seen_times, self._is_hidden = self._seen_times[is_kept], self._is_hidden[is_kept]
        _erase_points(self.field, self._static_field.squared, removed, self.points)
        self._changed_points.append(removed)


@inline
def _classify_point(view: View, x: float, y: float, tolerance: float) -> int:
    distance = math.sqrt((x - view.x) ** 2 + (y - view.y) ** 2)
    excess = get_free_range(view, x, y, tolerance / 2) - distance
    limit = tolerance + _TOLERANCE_PER_METRE * distance
    return _CLEARED if excess > limit else _CONFIRMED if excess > -limit else _HIDDEN


@kernel
def _classify_points(
    points: Array,
    view: View,
    tolerance: float,
    time: float,
    seen_times: Array,
    classifications: Array,
) -> int:
    """Fill `classifications`, note `time` for the confirmed points, and count the cleared ones."""
    max_range, cleared_count = 0.0, 0
    for free_range in view.free_ranges:
        max_range = max(max_range, free_range + tolerance)
    for index in range(len(points)):
        x, y = points[index, 0], points[index, 1]
        is_in_range = (x - view.x) ** 2 + (y - view.y) ** 2 < max_range**2
        classifications[index] = _classify_point(view, x, y, tolerance) if is_in_range else _HIDDEN
        seen_times[index] = time if classifications[index] == _CONFIRMED else seen_times[index]
        cleared_count += classifications[index] == _CLEARED
    return cleared_count


@kernel
def _add_new_points(
    field: ObstacleField,
    points: Array,
    view: View,
    earlier_view: View,
    ranges: tuple[float, float],
    tolerance: float,
    added: Array,
) -> int:
    """Add the points that `field` lacks, copy them to `added`, and return their count."""
    count = 0
    for index in range(len(points)):
        x, y = points[index, 0], points[index, 1]
        distance = math.sqrt((x - view.x) ** 2 + (y - view.y) ** 2)
        if (
            distance > ranges[1]
            or get_distance(field, x, y) < tolerance + _TOLERANCE_PER_METRE * distance
        ):
            continue
        if distance < ranges[0] or _classify_point(earlier_view, x, y, 2 * tolerance) == _CONFIRMED:
            add_square(field, x, y, 0.0)
            added[count, 0], added[count, 1], count = x, y, count + 1
    return count


@kernel
def _erase_points(field: ObstacleField, static: Array, removed: Array, kept: Array) -> None:
    """Restore the `static` distances around `removed`, and add the `kept` points nearby again."""
    radius = field.max_distance
    for index in range(len(removed)):
        x, y = removed[index, 0] - field.x, removed[index, 1] - field.y
        bottom, top = get_node_range(y, radius, field.spacing, static.shape[0])
        left, right = get_node_range(x, radius, field.spacing, static.shape[1])
        for row in range(bottom, top):
            source, target = static[row, left:right], field.squared[row, left:right]
            for column in range(len(target)):
                target[column] = source[column]
    for index in range(len(kept)):
        x, y = kept[index, 0], kept[index, 1]
        for other in range(len(removed)):
            if max(abs(x - removed[other, 0]), abs(y - removed[other, 1])) <= 2 * radius:
                add_square(field, x, y, 0.0)
                break
