"""Dividing the free space into the cells of a `PoseGrid`."""

import math

import numpy as np
lazy from scipy import ndimage

from qrover.core.arrays import Array
from qrover.core.jit import kernel
from qrover.encoders.pose_encoder import BLOCK, Goal, PoseGrid
from qrover.tasks.navigation.free_space import FreeSpace

# A cell's lower-left corner and width, and a point in it at which the robot fits.
CELL_DTYPE = np.dtype([(name, "f4") for name in ("left", "bottom", "width", "safe_x", "safe_y")])
_ALIAS_DISTANCE_RADII = 1.5


def build_pose_grid(
    space: FreeSpace, size: float, sectors: int, split: int
) -> tuple[PoseGrid, Array]:
    """Return the grid, and a `CELL_DTYPE` record for each cell in order of cost from the goal.

    Squares near bottlenecks are divided into `split` × `split` boxes, and others are one box. A
    box with a reachable node is a cell. A box nearby, where only a pose estimate can lie, is an
    alias of the nearest cell.
    """
    while split > 1 and size / split < 0.999 * space.spacing:
        split //= 2
    alias_distance = _ALIAS_DISTANCE_RADII * space.robot.radius_m
    is_used = _mark_squares(space, size, space.reachable, math.ceil(alias_distance / size) + 1)
    is_split = is_used & (split > 1)
    is_split &= _mark_squares(
        space, size, space.bottlenecks, math.ceil(2 * space.robot.step_m / size)
    )

    sides = np.where(is_split[is_used], split, 1)
    first_boxes = np.zeros(is_used.shape, np.int32)
    first_boxes[is_used] = np.cumsum(sides**2) - sides**2
    box_squares = np.repeat(np.arange(len(sides)), sides**2)
    offsets = np.arange(len(box_squares)) - first_boxes[is_used][box_squares]
    widths = size / sides[box_squares]
    corners = np.argwhere(is_used)[box_squares] * size
    corners = (corners + np.stack(np.divmod(offsets, sides[box_squares]), 1) * widths[:, None])[
        :, ::-1
    ]

    def locate_boxes(points: Array) -> Array:
        x, y = (points * np.float32(split / size)).astype(np.int32).T
        square = y // split, x // split
        boxes: Array = first_boxes[square] + is_split[square] * (y % split * split + x % split)
        return boxes

    node_count = len(space.reachable)
    first_nodes = np.full(len(widths), node_count, np.int32)
    np.minimum.at(first_nodes, locate_boxes(space.reachable), np.arange(node_count, dtype=np.int32))
    boxes = np.argsort(first_nodes)[: np.count_nonzero(first_nodes < node_count)]
    box_cells = np.zeros(len(widths), np.int32)
    box_cells[boxes] = np.arange(1, len(boxes) + 1)

    empty = np.flatnonzero(box_cells == 0)
    nearest_nodes = np.zeros(len(empty), np.int32)
    _find_nearest_nodes(
        space.next_nodes.reshape(-1, space.lattice.width),
        np.ascontiguousarray(corners[empty] + widths[empty, None] / 2) / space.spacing,
        (alias_distance + widths[empty]) / space.spacing,
        nearest_nodes,
    )
    nearest_points = space.lattice.get_points(nearest_nodes[nearest_nodes > 0])
    box_cells[empty[nearest_nodes > 0]] = box_cells[locate_boxes(nearest_points)]

    squares = np.where(is_used, box_cells[first_boxes], 0)
    squares[is_split] = ~np.arange(np.count_nonzero(is_split))
    part = np.arange(BLOCK) * split // BLOCK
    blocks = box_cells[first_boxes[is_split][:, None, None] + part[:, None] * split + part]
    cells = np.column_stack([corners[boxes], widths[boxes], space.reachable[first_nodes[boxes]]])
    x, y = space.map.origin.to_map(*space.goal)
    goal = Goal(round(x, 9), round(y, 9), space.robot.arrival_m)
    grid = PoseGrid(space.map.origin, size, sectors, squares, blocks, space.robot.axle_m, goal)
    return grid, np.ascontiguousarray(cells, np.float32).view(CELL_DTYPE).ravel()


def _mark_squares(space: FreeSpace, size: float, points: Array, radius: int) -> Array:
    """Return a mask of the squares within `radius` squares of any of the (n, 2) `points`."""
    mask = np.zeros([math.ceil(length / size) for length in space.map.size[::-1]], bool)
    mask[tuple((points / size).astype(np.int32).T[::-1])] = True
    dilated: Array = ndimage.maximum_filter(mask, 2 * radius + 1)
    return dilated


@kernel
def _find_nearest_nodes(next_nodes: Array, points: Array, radii: Array, nearest: Array) -> None:
    """Write the nearest reachable node within each point's radius, in lattice spacings."""
    rows, columns = next_nodes.shape
    for index in range(len(points)):
        x, y, radius = points[index, 0], points[index, 1], radii[index]
        min_squared = radius * radius
        for row in range(max(int(y - radius), 0), min(int(y + radius) + 1, rows)):
            for column in range(max(int(x - radius), 0), min(int(x + radius) + 1, columns)):
                if next_nodes[row, column]:
                    squared = (column + 0.5 - x) ** 2 + (row + 0.5 - y) ** 2
                    if squared < min_squared:
                        min_squared, nearest[index] = squared, row * columns + column
