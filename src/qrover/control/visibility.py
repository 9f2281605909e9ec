"""When each point near the robot was last observed to be free."""

from typing import NamedTuple

import numpy as np

from qrover.control.observation import BIN_COUNT, BIN_WIDTH, NO_READING, OUT_OF_VIEW, View
from qrover.control.obstacle_field import (
    ObstacleField,
    get_chord_range,
    get_distance,
    get_node_range,
)
from qrover.core.arrays import Array
from qrover.core.jit import inline, kernel
from qrover.robot.kinematics import compute_cos_sin

TICKS_PER_SECOND = 10


class VisibilityLayer(NamedTuple):
    """`ticks[row, column]` is when a node was last seen free; 0 if never. Nodes are a field's."""

    ticks: Array  # uint32
    x: float
    y: float
    spacing: float


def create_visibility_layer(field: ObstacleField) -> VisibilityLayer:
    """Return a layer over the nodes of `field`, none of which has been seen."""
    return VisibilityLayer(np.zeros(field.squared.shape, np.uint32), *field[1:4])


def convert_to_tick(time: float) -> int:
    """Return the tick of a time in seconds since the first call; at least 1."""
    return max(int(time * TICKS_PER_SECOND), 0) + 1


@inline
def is_seen_since(layer: VisibilityLayer, x: float, y: float, tick: int) -> bool:
    """Return whether the node nearest to (x, y) was seen free at `tick` or later."""
    row, column = _find_node(layer, x, y)
    return row >= 0 and bool(layer.ticks[row, column] >= tick)


@kernel
def mark_seen(
    layer: VisibilityLayer,
    view: View,
    field: ObstacleField,
    range_min: float,
    max_range: float,
    tick: int,
) -> None:
    """Record the free space of `view` up to `max_range`.

    A bearing with no reading may have an obstacle nearer than `range_min`. Unless `field` has one
    there, that part of the bearing becomes unseen.
    """
    step = 0.7 * layer.spacing  # Under spacing / √2, so that no node is skipped.
    stride = max(int(step / (max_range * BIN_WIDTH)), 1)
    for is_erasing in (True, False):
        for index in range(0, BIN_COUNT, stride):
            free_range = view.free_ranges[index]
            if free_range == OUT_OF_VIEW or (free_range == NO_READING) != is_erasing:
                continue
            bearing = view.heading + (index + 0.5) * BIN_WIDTH
            cos, sin = compute_cos_sin(bearing)
            dx, dy = step * cos, step * sin
            step_count = int((range_min if is_erasing else min(free_range, max_range)) / step)
            if is_erasing and _meets_obstacle(field, view.x, view.y, dx, dy, step_count + 2):
                continue
            for count in range(step_count + 1):
                row, column = _find_node(layer, view.x + count * dx, view.y + count * dy)
                if row >= 0:
                    layer.ticks[row, column] = 0 if is_erasing else tick


@kernel
def renew_seen(
    layer: VisibilityLayer, x: float, y: float, radius: float, previous_tick: int, tick: int
) -> None:
    """Renew the nodes within `radius` of (x, y) that were free at `previous_tick`.

    Nobody steps that near to the robot, so they stay free while they are out of view.
    """
    bottom, top = get_node_range(y - layer.y, radius, layer.spacing, layer.ticks.shape[0])
    for row in range(bottom, top):
        offset = layer.y + row * layer.spacing - y
        left, right = get_chord_range(
            x - layer.x, offset, radius, layer.spacing, layer.ticks.shape[1]
        )
        for column in range(left, right):
            if layer.ticks[row, column] >= previous_tick:
                layer.ticks[row, column] = tick


@inline
def _find_node(layer: VisibilityLayer, x: float, y: float) -> tuple[int, int]:
    """Return the row and column of the nearest node, or (-1, -1) outside the layer."""
    scale = 1 / layer.spacing
    u, v = (x - layer.x) * scale + 0.5, (y - layer.y) * scale + 0.5
    if 0 <= u < layer.ticks.shape[1] and 0 <= v < layer.ticks.shape[0]:
        return int(v), int(u)
    return -1, -1


@inline
def _meets_obstacle(
    field: ObstacleField, x: float, y: float, dx: float, dy: float, step_count: int
) -> bool:
    for count in range(step_count + 1):
        if get_distance(field, x + count * dx, y + count * dy) < 1.5 * field.spacing:
            return True
    return False
