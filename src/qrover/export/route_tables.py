"""A navigator's value table reduced to one driving direction for each position.

The direction of a node is the lattice heading with the lowest cost to go. Moving along it reaches
another node of lower cost, so following the directions ends at the goal. Nodes are stored in 8 × 8
tiles, in Z-order within a tile, so that the pages of `pack_arrays` are compact areas.
"""

from typing import NamedTuple

import numpy as np

from qrover.control.motion_model import COLUMN_STEPS, HEADING_COUNT, MAX_STEP, ROW_STEPS
from qrover.core.arrays import Array

TILE_SIDE = 8
_UNIFORM_BLOCK_SIZES = (64, 16, 4)  # In nodes: squares with sides of 8, 4 and 2.


class RouteTable(NamedTuple):
    """Flat arrays in tile order.

    `progress` is (nodes, headings): the decrease in cost per metre along each heading, as a
    fraction of that along `best_directions`. It is 1 where the direction does not matter.
    """

    has_route: Array
    best_directions: Array
    progress: Array


def build_route_table(values: Array, is_terminal: Array) -> RouteTable:
    """Reduce (rows, columns, headings) costs to go. Rows and columns are multiples of 8.

    `is_terminal` marks the nodes from which the robot drives straight to the goal.
    """
    costs, best_directions = values.min(axis=2), values.argmin(axis=2)
    has_route = np.isfinite(costs)
    rows, columns = np.nonzero(has_route & ~is_terminal)
    padded = np.pad(costs, MAX_STEP, constant_values=np.inf)

    def get_neighbor_costs(row_step: int, column_step: int) -> Array:
        neighbors: Array = padded[rows + MAX_STEP + row_step, columns + MAX_STEP + column_step]
        return neighbors

    slopes = np.zeros((len(rows), HEADING_COUNT), np.float32)
    for heading, (row_step, column_step) in enumerate(zip(ROW_STEPS, COLUMN_STEPS, strict=True)):
        # The two nodes beside the move's midpoint must have routes, or it could cross a wall.
        row_half, column_half = row_step // 2, column_step // 2
        is_open = np.isfinite(
            get_neighbor_costs(row_half, column_step - column_half)
            + get_neighbor_costs(row_step - row_half, column_half)
        )
        decrease = costs[rows, columns] - get_neighbor_costs(row_step, column_step)
        slopes[is_open, heading] = decrease[is_open].clip(0) / np.hypot(row_step, column_step)
    best = np.arange(len(rows)), best_directions[rows, columns]
    best_slopes = np.where(slopes[best] > 0, slopes[best], np.inf)
    progress = np.ones(values.shape, np.float32)
    progress[rows, columns] = slopes / best_slopes[:, None]
    progress[rows, columns, best[1]] = 1
    return RouteTable(*map(_to_tile_order, (has_route, best_directions, progress)))


def select_directions(table: RouteTable, min_progress: float) -> Array:
    """Return each node's heading index. A lower `min_progress` gives larger uniform blocks.

    A block gets a single direction if that has at least `min_progress` at each of its nodes.
    """
    directions = table.best_directions.copy()
    for block_size in reversed(_UNIFORM_BLOCK_SIZES):
        worst = table.progress.reshape(-1, block_size, HEADING_COUNT).min(axis=1)
        is_uniform = worst.max(axis=1) >= min_progress
        directions.reshape(-1, block_size)[is_uniform] = worst[is_uniform].argmax(axis=1)[:, None]
    return directions


def _to_tile_order(array: Array) -> Array:
    row_count, column_count, *rest = array.shape
    bits = array.reshape(row_count // TILE_SIDE, 2, 2, 2, column_count // TILE_SIDE, 2, 2, 2, -1)
    return bits.transpose(0, 4, 1, 5, 2, 6, 3, 7, 8).reshape(-1, *rest)
