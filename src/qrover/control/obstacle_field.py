"""A truncated distance field that takes new obstacles incrementally, and gaps measured in it."""

import math
from typing import NamedTuple

import numpy as np

from qrover.core.arrays import Array
from qrover.core.jit import float32, inline, kernel
from qrover.robot.footprint import Footprint
from qrover.robot.kinematics import compute_cos_sin


class ObstacleField(NamedTuple):
    """`squared[row, column]` is the squared distance from a node to the nearest obstacle.

    The node is at (x + column × spacing, y + row × spacing). Distances stop at `max_distance`.
    """

    squared: Array  # float32
    x: float
    y: float
    spacing: float
    max_distance: float


def create_field(
    x: float, y: float, shape: tuple[int, int], spacing: float, max_distance: float
) -> ObstacleField:
    """Return a field with no obstacle."""
    return ObstacleField(np.full(shape, max_distance**2, np.float32), x, y, spacing, max_distance)


def copy_window(field: ObstacleField, x: float, y: float, radius: float) -> ObstacleField:
    """Return a copy of the nodes within `radius` of (x, y) along both axes."""
    row_count, column_count = field.squared.shape
    bottom, top = get_node_range(y - field.y, radius, field.spacing, row_count)
    left, right = get_node_range(x - field.x, radius, field.spacing, column_count)
    x, y = field.x + left * field.spacing, field.y + bottom * field.spacing
    return ObstacleField(field.squared[bottom:top, left:right].copy(), x, y, *field[3:])


@inline
def get_node_range(center: float, radius: float, spacing: float, count: int) -> tuple[int, int]:
    """Return the start and stop of the indices under `count` that lie within `radius`."""
    start = min(max(math.ceil((center - radius) / spacing), 0), count)
    return start, max(min(math.floor((center + radius) / spacing) + 1, count), start)


@inline
def get_chord_range(
    center: float, offset: float, radius: float, spacing: float, count: int
) -> tuple[int, int]:
    """Return `get_node_range` for the row that is `offset` from the center of a disc."""
    return get_node_range(center, math.sqrt(max(radius**2 - offset**2, 0.0)), spacing, count)


@kernel
def fill_discs(
    grid: tuple[float, float, float], discs: Array, padding: float, value: float, nodes: Array
) -> None:
    """Set the `nodes` within `padding` of `discs`, whose rows start with x, y and radius.

    `grid` is the x and y of the first node, and the spacing.
    """
    spacing = grid[2]
    for index in range(len(discs)):
        x, y, radius = (
            discs[index, 0] - grid[0],
            discs[index, 1] - grid[1],
            discs[index, 2] + padding,
        )
        bottom, top = get_node_range(y, radius, spacing, nodes.shape[0])
        for row in range(bottom, top):
            left, right = get_chord_range(x, row * spacing - y, radius, spacing, nodes.shape[1])
            for column in range(left, right):
                nodes[row, column] = value


@kernel
def add_square(field: ObstacleField, x: float, y: float, half_width: float) -> None:
    """Add an axis-aligned square obstacle; a point if `half_width` is 0."""
    radius, row_count, column_count = field.max_distance + half_width, *field.squared.shape
    bottom, top = get_node_range(y - field.y, radius, field.spacing, row_count)
    left, right = get_node_range(x - field.x, radius, field.spacing, column_count)
    # The inner loop is in float32 from index 0, so that it compiles to vector instructions.
    first_dx = float32(field.x + left * field.spacing - x)
    spacing, inset = float32(field.spacing), float32(half_width)
    for row in range(bottom, top):
        dy = float32(max(abs(field.y + row * field.spacing - y) - half_width, 0.0))
        line = field.squared[row, left:right]
        for index in range(len(line)):
            dx = max(abs(first_dx + float32(np.int32(index)) * spacing) - inset, float32(0))
            line[index] = min(line[index], dx * dx + dy * dy)


@kernel
def add_squares(field: ObstacleField, centers: Array, half_width: float) -> None:
    """Call `add_square` for each of the (n, 2) `centers`."""
    for index in range(len(centers)):
        add_square(field, centers[index, 0], centers[index, 1], half_width)


@inline
def get_distance(field: ObstacleField, x: float, y: float) -> float:
    """Return a lower bound on the distance from (x, y) to an obstacle; 0 outside the field.

    The squared distance is interpolated bilinearly, less that method's error for a parabola. The
    result is exact near a single point, and low by at most spacing / √2 between two obstacles.
    """
    squared, scale = field.squared, 1 / field.spacing
    u, v = (x - field.x) * scale, (y - field.y) * scale
    if not (0 <= u < squared.shape[1] - 1 and 0 <= v < squared.shape[0] - 1):
        return 0.0
    column, row = np.uint32(u), np.uint32(v)
    u, v = u - column, v - row
    next_column, next_row = np.uint32(column + 1), np.uint32(row + 1)
    low = squared[row, column] + u * (squared[row, next_column] - squared[row, column])
    high = squared[next_row, column] + u * (
        squared[next_row, next_column] - squared[next_row, column]
    )
    error = field.spacing**2 * (u * (1 - u) + v * (1 - v))
    return math.sqrt(max(low + v * (high - low) - error, 0.0))


@inline
def compute_gap(
    field: ObstacleField, footprint: Footprint, x: float, y: float, heading: float, max_gap: float
) -> float:
    """Return a lower bound on the gap between the body and obstacles, up to `max_gap`."""
    circle_gap = get_distance(field, x, y) - footprint.outer_radius
    if circle_gap >= max_gap or len(footprint.discs) == 1:
        return min(circle_gap, max_gap)
    (cos, sin), discs, gap = compute_cos_sin(heading), footprint.discs, max_gap
    for index in range(len(discs)):
        disc_x = x + discs[index, 0] * cos - discs[index, 1] * sin
        disc_y = y + discs[index, 0] * sin + discs[index, 1] * cos
        gap = min(gap, get_distance(field, disc_x, disc_y) - discs[index, 2])
    return max(gap, circle_gap)
