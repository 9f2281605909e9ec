"""The distance field of what never changes: the map and the keepout mask."""

import math

import numpy as np

from qrover.control.obstacle_field import ObstacleField, add_squares, create_field
from qrover.core.arrays import Array
from qrover.core.jit import kernel
from qrover.maps.grid import FREE, Map, Pose2D

_MIN_KEEPOUT_VALUE = 99  # Nav2 treats lower values of a mask as passable, and unknown as free.


def add_map(field: ObstacleField, frame: Pose2D, grid: Map) -> None:
    """Add every cell of `grid` that is not free. `frame` is the field's frame in the map frame."""
    _add_blocked_cells(field, frame, grid, grid.cells != FREE)


def add_keepout_mask(field: ObstacleField, frame: Pose2D, mask: Map) -> None:
    """Add the keepout zones of `mask`, which may have any origin and resolution."""
    _add_blocked_cells(field, frame, mask, mask.cells >= _MIN_KEEPOUT_VALUE)


def rasterize_keepout_mask(mask: Map, grid: Map) -> Array:
    """Return which cells of `grid` have a keepout zone of `mask` within half a cell."""
    radius = grid.resolution / 2
    field = create_field(radius, radius, grid.cells.shape, grid.resolution, grid.resolution)
    add_keepout_mask(field, grid.origin, mask)
    is_kept_out: Array = field.squared < 0.99 * radius**2
    return is_kept_out


def _add_blocked_cells(field: ObstacleField, frame: Pose2D, grid: Map, blocked: Array) -> None:
    origin = Pose2D(*frame.to_grid(grid.origin.x, grid.origin.y), grid.origin.yaw - frame.yaw)
    padded = np.pad(blocked, 1)
    is_interior = padded[:-2, 1:-1] & padded[2:, 1:-1] & padded[1:-1, :-2] & padded[1:-1, 2:]
    rows, columns = np.nonzero(blocked & ~is_interior)
    centers = origin.to_map((columns + 0.5) * grid.resolution, (rows + 0.5) * grid.resolution)
    half_width = grid.resolution / 2 * (abs(math.cos(origin.yaw)) + abs(math.sin(origin.yaw)))
    add_squares(field, np.column_stack(centers), half_width)
    _fill_interior(field, np.ascontiguousarray(blocked), origin, float(grid.resolution))


@kernel
def _fill_interior(field: ObstacleField, blocked: Array, origin: Pose2D, pixel: float) -> None:
    """Set the distance to 0 at the nodes that lie in a blocked cell."""
    cos, sin = math.cos(origin.yaw) / pixel, math.sin(origin.yaw) / pixel
    for row in range(field.squared.shape[0]):
        dy = field.y + row * field.spacing - origin.y
        for column in range(field.squared.shape[1]):
            dx = field.x + column * field.spacing - origin.x
            u, v = dx * cos + dy * sin, dy * cos - dx * sin
            if 0 <= u < blocked.shape[1] and 0 <= v < blocked.shape[0] and blocked[int(v), int(u)]:
                field.squared[row, column] = 0
