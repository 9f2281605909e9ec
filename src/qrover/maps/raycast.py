"""Ray casting on an occupancy grid. Positions are meters from the grid's lower-left corner."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy import uint64

from qrover.core.arrays import Array, allocate_aligned_record
from qrover.core.jit import inline, int64, kernel
from qrover.maps.distance_fields import allocate_sparse

MAX_RAY_COUNT = 16  # Of one call to `cast_rays`. More would wait longer for the slowest.
# One record, with an element of each field for each ray. The caller sets the unit direction and
# `max_range`, and `cast_rays` sets `range`, all in meters. The other fields are scratch. All
# have one type, or the compiler would check at run time whether they overlap.
_RAYS_DTYPE = np.dtype(
    [(name, "f8", MAX_RAY_COUNT) for name in ("dx", "dy", "max_range", "range")]
    + [(name, "f8", MAX_RAY_COUNT) for name in ("inverse_dx", "inverse_dy", "offset_x", "offset_y")]
    + [(name, "f8", MAX_RAY_COUNT) for name in ("column", "row", "quadrant", "entry", "free_size")]
)
_EPSILON = 1e-6  # In cells. It carries a ray across a cell boundary.


class ObstacleGrid(NamedTuple):
    """An occupancy grid for ray casting and collision checking. Its border cells are occupied.

    `free_sizes[row, column, quadrant]` is the side, in cells and at most 255, of the largest free
    square that has the cell as a corner and extends into the quadrant; 0 if the cell is occupied.
    The quadrant of a direction is (dx < 0) + 2 × (dy < 0).
    """

    free_sizes: Array
    resolution: float


def make_obstacle_grid(occupied: Array, resolution: float) -> ObstacleGrid:
    """Return the grid for a boolean (rows, columns) mask. `Map.crop` adds an occupied border."""
    free_sizes = allocate_sparse((*occupied.shape, 4), np.uint8)
    _fill_free_sizes(np.ascontiguousarray(occupied, bool), free_sizes)
    return ObstacleGrid(free_sizes, float(resolution))


def allocate_rays() -> Array:
    """Return an array of one record for `cast_rays`."""
    return allocate_aligned_record(_RAYS_DTYPE).view(np.recarray)


@kernel
def _fill_free_sizes(occupied: Array, sizes: Array) -> None:
    rows, columns = occupied.shape
    for quadrant in range(4):
        dx, dy = -1 if quadrant & 1 else 1, -1 if quadrant & 2 else 1
        for row in range(1, rows - 1):
            i = rows - 1 - row if dy > 0 else row
            for column in range(1, columns - 1):
                j = columns - 1 - column if dx > 0 else column
                if not occupied[uint64(i), uint64(j)]:
                    size = min(sizes[i + dy, j, quadrant], sizes[i + dy, j + dx, quadrant], 254)
                    sizes[i, j, quadrant] = 1 + min(size, sizes[i, j + dx, quadrant])


@inline
def get_cell_distance(grid: ObstacleGrid, x: float, y: float) -> int:
    """Return the chessboard distance in cells to an occupied cell; 0 off the grid and for NaN."""
    row, column = y / grid.resolution, x / grid.resolution
    if 0 <= row < grid.free_sizes.shape[0] and 0 <= column < grid.free_sizes.shape[1]:
        sizes = grid.free_sizes[uint64(int64(row)), uint64(int64(column))]
        return int64(min(sizes[0], sizes[1], sizes[2], sizes[3]))
    return 0


@inline
def _aim_along_axis(origin: float, direction: float) -> tuple[float, float, float]:
    """Return a ray's direction, its inverse, and the range at which it would enter cell 0."""
    # Exactly along a cell boundary, a ray would advance by `_EPSILON` only.
    direction = direction if abs(direction) > 1e-7 else 1e-7
    inverse = 1 / direction
    return direction, inverse, ((direction < 0) - origin) * inverse


@inline
def _compute_exit_range(offset: float, inverse: float, index: float, size: float) -> float:
    """Return the range at which a ray in cell `index` has crossed `size` cells along one axis."""
    return offset + index * inverse + size * abs(inverse)


@inline
def cast_ray(
    occupied: Array, resolution: float, x: float, y: float, angle: float, max_range: float
) -> float:
    """Return the range to the first occupied cell or the grid's edge, at most `max_range`.

    It visits every cell of the mask `occupied`, so unlike `cast_rays` it suits one that changes.
    """
    column, row = x / resolution, y / resolution
    dx, inverse_dx, offset_x = _aim_along_axis(column, math.cos(angle))
    dy, inverse_dy, offset_y = _aim_along_axis(row, math.sin(angle))
    length = 0.0
    while length * resolution < max_range:
        u, v = column + length * dx, row + length * dy
        is_inside = 0 <= v < occupied.shape[0] and 0 <= u < occupied.shape[1]
        if not is_inside or occupied[int64(v), int64(u)]:
            return length * resolution
        exit_x = _compute_exit_range(offset_x, inverse_dx, int64(u), 1)
        exit_y = _compute_exit_range(offset_y, inverse_dy, int64(v), 1)
        length = max(min(exit_x, exit_y), length) + _EPSILON
    return max_range


@inline
def cast_rays(grid: ObstacleGrid, x: float, y: float, rays: Any, count: int) -> None:
    """Set each ray's `range` from (x, y) to the first occupied cell, or to at least `max_range`.

    Each iteration skips the free square ahead of the first `count` rays. They all advance together,
    so the arithmetic compiles to vector instructions; a multiple of 4 for `count` is fastest.
    """
    column, row = x / grid.resolution, y / grid.resolution
    for i in range(count):
        dx, rays.inverse_dx[i], rays.offset_x[i] = _aim_along_axis(column, rays.dx[i])
        dy, rays.inverse_dy[i], rays.offset_y[i] = _aim_along_axis(row, rays.dy[i])
        rays.dx[i], rays.dy[i], rays.range[i] = dx, dy, 0.0
        rays.quadrant[i] = (1.0 if dx < 0 else 0.0) + (2.0 if dy < 0 else 0.0)
        _set_cell(grid, rays, i, column, row)
    active_count = count if get_cell_distance(grid, x, y) else 0
    while active_count:
        active_count = 0
        for i in range(count):
            rays.free_size[i] = grid.free_sizes.flat[uint64(int64(rays.entry[i]))]
        for i in range(count):
            size, length = rays.free_size[i], rays.range[i]
            exit_x = _compute_exit_range(rays.offset_x[i], rays.inverse_dx[i], rays.column[i], size)
            exit_y = _compute_exit_range(rays.offset_y[i], rays.inverse_dy[i], rays.row[i], size)
            advance = (exit_x if exit_x < exit_y else exit_y) - length
            is_active = (size > 0) & (length * grid.resolution < rays.max_range[i])
            length += ((advance if advance > 0 else 0.0) + _EPSILON) if is_active else 0.0
            rays.range[i] = length
            _set_cell(grid, rays, i, column + length * rays.dx[i], row + length * rays.dy[i])
            active_count += is_active & (length * grid.resolution < rays.max_range[i])
    for i in range(count):
        rays.range[i] *= grid.resolution


@inline
def _set_cell(grid: ObstacleGrid, rays: Any, i: int, column: float, row: float) -> None:
    """Store the cell that ray `i` has reached, and the flat index of its entry in `free_sizes`."""
    column, row = np.floor(column), np.floor(row)
    rays.column[i], rays.row[i] = column, row
    rays.entry[i] = (row * grid.free_sizes.shape[1] + column) * 4 + rays.quadrant[i]
