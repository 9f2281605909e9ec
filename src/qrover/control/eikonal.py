"""Travel times on a grid, from the eikonal equation by fast sweeping (Zhao, 2005).

The outermost cells are never solved, so every solved cell has four neighbors.
"""

import math

from qrover.core.arrays import Array
from qrover.core.jit import inline, kernel

_SWEEP_COUNT = 8  # Two in each diagonal direction: enough to round a few discs, but not a maze.


@kernel
def solve_travel_times(costs: Array, times: Array) -> None:
    """Lower `times`, which is finite at the sources. `costs` is the time to cross each cell."""
    row_count, column_count = times.shape
    for sweep in range(_SWEEP_COUNT):
        for row_step in range(1, row_count - 1):
            row = row_step if sweep & 1 else row_count - 1 - row_step
            for column_step in range(1, column_count - 1):
                column = column_step if sweep & 2 else column_count - 1 - column_step
                cost = costs[row, column]
                first = min(times[row, column - 1], times[row, column + 1])
                second = min(times[row - 1, column], times[row + 1, column])
                time = min(first, second) + cost
                if time - 0.3 * cost < times[row, column]:  # A diagonal front saves at most this.
                    if abs(first - second) < cost:
                        time = (first + second + math.sqrt(2 * cost**2 - (first - second) ** 2)) / 2
                    times[row, column] = min(times[row, column], time)


@kernel
def trace_descent(
    grid: tuple[float, float, float], times: Array, x: float, y: float, route: Array
) -> int:
    """Fill `route` with the positions down `times` from next to (x, y), and return their count.

    `grid` is the x and y of the first cell, and the spacing.
    """
    left, bottom, cell = grid
    row, column = round((y - bottom) / cell), round((x - left) / cell)
    for count in range(len(route)):
        if not _is_interior(times, row, column):
            return count
        best_row, best_column = row, column
        for next_row in range(row - 1, row + 2):
            for next_column in range(column - 1, column + 2):
                if times[next_row, next_column] < times[best_row, best_column]:
                    best_row, best_column = next_row, next_column
        if times[best_row, best_column] == math.inf:
            return count
        route[count, 0], route[count, 1] = left + best_column * cell, bottom + best_row * cell
        if (best_row, best_column) == (row, column):
            return count + 1
        row, column = best_row, best_column
    return len(route)


@inline
def compute_descent(times: Array, row: int, column: int) -> tuple[float, float]:
    """Return the unit vector of steepest descent by upwind differences, or (0, 0)."""
    time = times[row, column]
    if time == math.inf or not _is_interior(times, row, column):
        return 0.0, 0.0
    dx = _compute_upwind_slope(time, times[row, column - 1], times[row, column + 1])
    dy = _compute_upwind_slope(time, times[row - 1, column], times[row + 1, column])
    length = math.sqrt(dx * dx + dy * dy)
    return (dx / length, dy / length) if length else (0.0, 0.0)


@inline
def _compute_upwind_slope(time: float, before: float, after: float) -> float:
    return max(time - after, 0.0) if after < before else -max(time - before, 0.0)


@inline
def _is_interior(times: Array, row: int, column: int) -> bool:
    return 0 < row < times.shape[0] - 1 and 0 < column < times.shape[1] - 1
