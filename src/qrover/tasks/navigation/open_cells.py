"""The open cells of a `PoseGrid`: those in which every action has the same outcomes.

No action from an open cell can reach the margin of an obstacle, the goal or a split square.
"""

import math

import numpy as np
lazy from scipy import ndimage

from qrover.core.arrays import Array
from qrover.core.jit import kernel
from qrover.core.rng import MAX_NORMAL
from qrover.encoders.pose_encoder import PoseGrid
from qrover.robot.clearance import CONTACT_CLEARANCE
from qrover.tasks.navigation.simulator import NavigationSimulator

_MIN_MARGIN_CLEARANCE = 10  # The nearest sample's clearance can be too large by this much.


def locate_squares(grid: PoseGrid, cells: Array) -> Array:
    """Return the flat index in `grid.squares` of each `CELL_DTYPE` record."""
    row, column = (
        ((cells[edge] + cells["width"] / 2) / grid.size).astype(np.int32)
        for edge in ("bottom", "left")
    )
    squares: Array = row * grid.squares.shape[1] + column
    return squares


def find_open_cells(simulator: NavigationSimulator, grid: PoseGrid, margin: float) -> Array:
    """Return a mask of the open ones among `simulator.cells`. `margin` is in meters."""
    cells, clearance_map, actions = simulator.cells, simulator.clearance_map, simulator.actions
    min_clearance = CONTACT_CLEARANCE + max(
        CONTACT_CLEARANCE * margin / clearance_map.radius, _MIN_MARGIN_CLEARANCE
    )
    goal_x, goal_y, arrival = simulator.goal
    goal_distances = np.hypot(
        cells["left"] + grid.size / 2 - goal_x, cells["bottom"] + grid.size / 2 - goal_y
    )
    squares = locate_squares(grid, cells)
    is_clear = (grid.squares.flat[squares] > 0) & (goal_distances > arrival + grid.size)
    _exclude_low_clearance(
        clearance_map.values, clearance_map.samples_per_meter, cells, min_clearance, is_clear
    )
    is_clear_square = np.zeros(grid.squares.shape, bool)
    is_clear_square.flat[squares] = is_clear

    # How far outside its cell the robot's center, or its estimated axle, can be after an action.
    reach = actions.step * (1 + MAX_NORMAL * actions.step_slip) + abs(actions.axle)
    reach += MAX_NORMAL * simulator.pose_error.position_std
    window = 2 * math.ceil(reach / grid.size) + 1
    is_open: Array = ndimage.minimum_filter(is_clear_square, window, mode="constant").flat[squares]
    return is_open


@kernel
def _exclude_low_clearance(
    clearances: Array, samples_per_meter: float, cells: Array, min_clearance: float, mask: Array
) -> None:
    """Clear `mask` for each cell that has a point whose nearest sample is below `min_clearance`."""
    for index, cell in enumerate(cells):
        bottom, left = (
            int(cell.bottom * samples_per_meter + 0.5),
            int(cell.left * samples_per_meter + 0.5),
        )
        size, lowest = math.ceil(cell.width * samples_per_meter) + 1, 255
        for row in range(bottom, min(bottom + size, clearances.shape[0])):
            for clearance in clearances[row, left : left + size]:
                lowest = min(lowest, clearance)
        mask[index] &= lowest >= min_clearance
