"""Splits the unmapped echoes of a lidar scan into person-sized segments, and fits discs to them."""

import math

from qrover.control.observation import View, get_free_range
from qrover.control.obstacle_field import ObstacleField, get_distance
from qrover.core.arrays import Array
from qrover.core.jit import inline, kernel

MIN_POINT_COUNT = 3
MAX_RANGE_M = 7.0
_MAX_POINT_GAP_M = 0.2  # Points farther apart belong to different segments.
_MIN_PROMINENCE_M = 0.05  # A local maximum of the range this high separates two bodies.
_MIN_RADIUS_M, _MAX_RADIUS_M = 0.25, 0.45  # From a person to a cart.
_FIT_ITERATION_COUNT = 8
_MIN_DISPLACEMENT_M, _MAX_DISPLACEMENT_M = 0.1, 0.8  # Of a moving body between the two views.
_MIN_MOVED_COUNT, _MIN_MOVED_FRACTION = 2, 0.3  # Of a segment's points.


@kernel
def find_segments(
    points: Array,
    view: View,
    earlier_view: View,
    static_field: ObstacleField,
    known_field: ObstacleField,
    segments: Array,
) -> int:
    """Fill `segments` from `points`, which are ordered by bearing, and return their count.

    A row is the x, y and radius of a disc, and two flags: whether it has moved since
    `earlier_view`, and whether `known_field` lacks all of its points.
    """
    count = start = 0
    while start < len(points):
        stop = _find_segment_stop(points, start, view, static_field)
        if stop - start >= MIN_POINT_COUNT:
            radius = max(_measure_span(points, start, stop - 1) / 2, _MIN_RADIUS_M)
            if radius < _MAX_RADIUS_M:
                segment = points[start:stop]
                x, y = _fit_center(segment, view, radius)
                has_moved, is_new = (
                    _has_moved(segment, view, earlier_view),
                    _is_new(segment, known_field),
                )
                segments[count] = x, y, radius, 1.0 * has_moved, 1.0 * is_new
                count += 1
        start = max(stop, start + 1)
    return count


@kernel
def select_points(
    points: Array, view: View, static_field: ObstacleField, discs: Array, margin: float, mask: Array
) -> None:
    """Fill `mask` with which `points` are unmapped, and within `margin` of any of `discs`."""
    for index in range(len(points)):
        is_near = False
        for disc in range(len(discs)):
            dx, dy = points[index, 0] - discs[disc, 0], points[index, 1] - discs[disc, 1]
            is_near |= dx * dx + dy * dy < (discs[disc, 2] + margin) ** 2
        mask[index] = is_near and not _is_mapped(points, index, view, static_field)


@inline
def _is_mapped(points: Array, index: int, view: View, static_field: ObstacleField) -> bool:
    distance = get_distance(static_field, points[index, 0], points[index, 1])
    return distance < 0.04 + 0.01 * _measure_range(points, index, view)


@inline
def _find_segment_stop(points: Array, start: int, view: View, static_field: ObstacleField) -> int:
    """Return the index after the segment's last point, or `start` if that point is mapped."""
    min_range, peak_range, peak_index = math.inf, math.inf, start
    for index in range(start, len(points)):
        distance = _measure_range(points, index, view)
        if distance > MAX_RANGE_M or _is_mapped(points, index, view, static_field):
            return index
        if index > start and _measure_span(points, index - 1, index) > _MAX_POINT_GAP_M:
            return index
        if start < peak_index and peak_range - max(distance, min_range) > _MIN_PROMINENCE_M:
            return peak_index
        if distance < min_range or distance > peak_range:
            min_range, peak_range, peak_index = min(min_range, distance), distance, index
    return len(points)


@inline
def _fit_center(points: Array, view: View, radius: float) -> tuple[float, float]:
    """Return the center of the least-squares circle of `radius` behind `points`."""
    middle = len(points) // 2
    scale = 1 + radius / _measure_range(points, middle, view)
    x = view.x + scale * (points[middle, 0] - view.x)
    y = view.y + scale * (points[middle, 1] - view.y)
    for _ in range(_FIT_ITERATION_COUNT):
        step_x = step_y = 0.0
        for index in range(len(points)):
            dx, dy = points[index, 0] - x, points[index, 1] - y
            residual = 1 - radius / math.sqrt(dx * dx + dy * dy + 1e-9)
            step_x, step_y = step_x + residual * dx, step_y + residual * dy
        x, y = x + step_x / len(points), y + step_y / len(points)
    return x, y


@inline
def _has_moved(points: Array, view: View, earlier_view: View) -> bool:
    """Return whether `points` have entered space that was free, or left space that is free now."""
    moved_count = 0
    for index in range(len(points)):
        x, y = points[index, 0], points[index, 1]
        distance = _measure_range(points, index, earlier_view)
        earlier_range = get_free_range(earlier_view, x, y, 0.0)
        if earlier_range > distance:
            moved_count += _is_in_free_space(earlier_view, x, y)
        elif _MIN_DISPLACEMENT_M < distance - earlier_range < _MAX_DISPLACEMENT_M:
            # The earlier reading, if it was an echo, may be of the same body as it walks away.
            fraction = earlier_range / distance
            x = earlier_view.x + fraction * (x - earlier_view.x)
            y = earlier_view.y + fraction * (y - earlier_view.y)
            has_reading = 0 < earlier_range < earlier_view.max_range
            moved_count += has_reading and _is_in_free_space(view, x, y)
    return moved_count >= max(_MIN_MOVED_COUNT, _MIN_MOVED_FRACTION * len(points))


@inline
def _is_in_free_space(view: View, x: float, y: float) -> bool:
    distance = math.sqrt((x - view.x) ** 2 + (y - view.y) ** 2)
    return get_free_range(view, x, y, _MIN_DISPLACEMENT_M / 2) > distance + _MIN_DISPLACEMENT_M


@inline
def _is_new(points: Array, known_field: ObstacleField) -> bool:
    for index in range(len(points)):
        if get_distance(known_field, points[index, 0], points[index, 1]) < _MIN_DISPLACEMENT_M:
            return False
    return True


@inline
def _measure_range(points: Array, index: int, view: View) -> float:
    return math.sqrt((points[index, 0] - view.x) ** 2 + (points[index, 1] - view.y) ** 2)


@inline
def _measure_span(points: Array, first: int, last: int) -> float:
    return math.sqrt(
        (points[last, 0] - points[first, 0]) ** 2 + (points[last, 1] - points[first, 1]) ** 2
    )
