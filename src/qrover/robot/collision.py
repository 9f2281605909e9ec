"""Exact collision checks of a disc or a polygon against occupied cells and against discs.

Positions are meters from the grid's lower-left corner.
"""

from numpy import uint64

from qrover.core.arrays import Array
from qrover.core.jit import inline, int64
from qrover.maps.grid import Pose2D
from qrover.maps.raycast import ObstacleGrid, get_cell_distance
from qrover.robot.footprint import Footprint, compute_signed_distance
from qrover.robot.kinematics import compute_cos_sin


@inline
def compute_squared_distance(row: int, column: int, size: float, x: float, y: float) -> float:
    """Return the squared distance from (x, y) to the square of a cell that is `size` wide."""
    dx = max(column * size - x, 0.0, x - (column + 1) * size)
    dy = max(row * size - y, 0.0, y - (row + 1) * size)
    return dx * dx + dy * dy


@inline
def get_index_range(center: float, distance: float, size: float, count: int) -> tuple[int, int]:
    """Return the start and stop of the cells, of `count` in a line, near `center`."""
    return max(int((center - distance) / size), 0), min(int((center + distance) / size) + 1, count)


@inline
def _polygon_overlaps_square(
    vertices: Array, yaw: float, x: float, y: float, half_width: float
) -> bool:
    """Test a rotated polygon against the axis-aligned square at (x, y) from the robot's center."""
    cos, sin = compute_cos_sin(yaw)
    for index in range(len(vertices)):
        # The separating axis test of one edge, by its midpoint and half of its vector.
        forward = (vertices[index, 0] + vertices[index - 1, 0]) / 2
        left = (vertices[index, 1] + vertices[index - 1, 1]) / 2
        half_forward, half_left = vertices[index, 0] - forward, vertices[index, 1] - left
        dx, dy = cos * forward - sin * left - x, sin * forward + cos * left - y
        half_x, half_y = cos * half_forward - sin * half_left, sin * half_forward + cos * half_left
        if (
            abs(dx) < half_width + abs(half_x)
            and abs(dy) < half_width + abs(half_y)
            and abs(dx * half_y - dy * half_x) < half_width * (abs(half_x) + abs(half_y))
        ):
            return True
    return compute_signed_distance(vertices, 0.0, cos * x + sin * y, cos * y - sin * x) < 0


@inline
def _find_occupied_cell(
    grid: ObstacleGrid, x: float, y: float, radius: float, first_row: int, first_column: int
) -> tuple[int, int]:
    """Return the next occupied cell that a disc overlaps, in row-major order, or (-1, -1)."""
    size = grid.resolution
    bottom, top = get_index_range(y, radius, size, grid.free_sizes.shape[0])
    left, right = get_index_range(x, radius, size, grid.free_sizes.shape[1])
    for row in range(max(bottom, first_row), top):
        column = max(left, first_column) if row == first_row else left
        while column < right:
            free_count = int64(grid.free_sizes[uint64(row), uint64(column), 0])
            if not free_count and compute_squared_distance(row, column, size, x, y) < radius**2:
                return row, column
            column += max(free_count, 1)
    return -1, -1


@inline
def disc_collides(grid: ObstacleGrid, x: float, y: float, radius: float) -> bool:
    """Return whether a disc overlaps an occupied cell. Off the grid it always does."""
    cell_distance = get_cell_distance(grid, x, y)
    if (cell_distance - 1) * grid.resolution >= radius:
        return False
    return cell_distance == 0 or _find_occupied_cell(grid, x, y, radius, 0, 0)[0] >= 0


@inline
def footprint_collides(grid: ObstacleGrid, pose: Pose2D, footprint: Footprint) -> bool:
    """Return whether a footprint overlaps an occupied cell. Off the grid it always does."""
    size, radius = grid.resolution, footprint.outer_radius
    if not disc_collides(grid, pose.x, pose.y, radius):
        return False
    if len(footprint.vertices) == 1 or not get_cell_distance(grid, pose.x, pose.y):
        return True
    row, column = _find_occupied_cell(grid, pose.x, pose.y, radius, 0, 0)
    while row >= 0:
        x, y = (column + 0.5) * size - pose.x, (row + 0.5) * size - pose.y
        if _polygon_overlaps_square(footprint.vertices, pose.yaw, x, y, size / 2):
            return True
        row, column = _find_occupied_cell(grid, pose.x, pose.y, radius, row, column + 1)
    return False


@inline
def footprint_hits_discs(discs: Array, pose: Pose2D, footprint: Footprint) -> bool:
    """Return whether a footprint overlaps any of `discs`, (n, 3) of x, y and radius."""
    cos, sin = compute_cos_sin(pose.yaw)
    for index in range(len(discs)):
        dx, dy = discs[index, 0] - pose.x, discs[index, 1] - pose.y
        distance = compute_signed_distance(
            footprint.vertices, footprint.padding, cos * dx + sin * dy, cos * dy - sin * dx
        )
        if distance < discs[index, 2]:
            return True
    return False
