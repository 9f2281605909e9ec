"""Lower bounds on the cost between two states, from one landmark (Goldberg and Harrelson, 2005).

Each cell gets the least cost from the landmark for a disc that fits inside the body, on the map
alone. By the triangle inequality, the difference between two cells bounds the robot's cost between
them. Unlike the straight-line distance it accounts for walls, so far fewer states are solved.
"""

import math

import numpy as np

from qrover.control.clearance_cost import compute_cost_factor
from qrover.control.goals import GoalRegion
from qrover.control.lattice import INFINITE_COST, Lattice, get_position
from qrover.control.motion_model import COLUMN_STEPS, HEADING_COUNT, MAX_STEP, ROW_STEPS
from qrover.control.obstacle_field import ObstacleField, get_distance
from qrover.control.priority_queue import pop_entry, push_entry
from qrover.core.arrays import Array
from qrover.core.jit import inline, kernel
from qrover.robot.footprint import compute_signed_distances

_DISCOUNT = 0.99  # Allows for rounding, and for a move whose midpoint is cheaper than its ends.
_SEARCH_FACTOR = 1.1  # The search ends at this multiple of the goal's cost.


def compute_landmark_costs(
    lattice: Lattice, static_field: ObstacleField, goal: GoalRegion, x: float, y: float
) -> Array:
    """Return each cell's cost from a landmark at (x, y), capped a little above the goal's."""
    footprint, cell_count = lattice.footprint, lattice.row_count * lattice.column_count
    [depth] = compute_signed_distances(footprint.vertices, footprint.padding, np.zeros((1, 2)))
    costs = np.full(cell_count, INFINITE_COST, np.int32)
    cells = _find_cell(lattice, x, y), _find_cell(lattice, goal.x, goal.y)
    factors, queue = np.zeros(cell_count, np.float32), np.zeros(cell_count + 64, np.int64)
    max_cost = _run_dijkstra(lattice, static_field, -depth, cells, costs, factors, queue)
    return costs.clip(max=max_cost)


def _find_cell(lattice: Lattice, x: float, y: float) -> int:
    row = min(max(round((y - lattice.field.y) / lattice.cell), 0), lattice.row_count - 1)
    column = min(max(round((x - lattice.field.x) / lattice.cell), 0), lattice.column_count - 1)
    return row * lattice.column_count + column


@kernel
def _run_dijkstra(
    lattice: Lattice,
    field: ObstacleField,
    radius: float,
    cells: tuple[int, int],
    costs: Array,
    factors: Array,
    queue: Array,
) -> int:
    """Fill `costs` from `cells[0]` to past `cells[1]`, and return the largest exact cost."""
    start_cell, goal_cell = cells
    costs[start_cell], factors[start_cell], cost = 0, 1.0, 0
    push_entry(queue, start_cell)
    while 0 < queue[0] < len(queue) - HEADING_COUNT and cost <= _SEARCH_FACTOR * costs[goal_cell]:
        cost, cell = divmod(pop_entry(queue), 2**32)
        row, column = divmod(cell, lattice.column_count)
        border = min(row, column, lattice.row_count - 1 - row, lattice.column_count - 1 - column)
        if cost > costs[cell] or border < MAX_STEP:
            continue
        for heading in range(HEADING_COUNT):
            neighbor = cell + ROW_STEPS[heading] * lattice.column_count + COLUMN_STEPS[heading]
            if costs[neighbor] > cost:
                if not factors[neighbor]:
                    factors[neighbor] = _evaluate_factor(lattice, field, radius, neighbor)
                factor = _DISCOUNT * (factors[cell] + factors[neighbor]) / 2
                total = cost + factor * lattice.durations[heading, 0]
                if total < costs[neighbor]:
                    costs[neighbor] = int(total)
                    push_entry(queue, int(total) << 32 | neighbor)
    return cost


@inline
def _evaluate_factor(lattice: Lattice, field: ObstacleField, radius: float, cell: int) -> float:
    """Return at most the cost factor of any state in `cell`, or inf if all are blocked."""
    cost = lattice.clearance_cost
    gap = get_distance(field, *get_position(lattice, cell * HEADING_COUNT)) - radius
    if gap < cost.margin - lattice.cell / 2:
        return math.inf
    return compute_cost_factor(cost, max(gap, cost.margin))
