"""Keeps the value table for one goal up to date, within a work limit for each call."""

import math
from typing import NamedTuple

import numpy as np

from qrover.control.goals import GoalRegion
from qrover.control.lattice import (
    COST_PER_SECOND,
    INFINITE_COST,
    Lattice,
    find_start_states,
    get_interior_range,
)
from qrover.control.motion_model import HEADING_COUNT, HEADINGS
from qrover.control.obstacle_field import get_node_range
from qrover.control.value_solver import (
    MAX_INFLATION,
    QUEUE_RESERVE,
    Solver,
    queue_goal_states,
    rebuild_queue,
    refresh_costs,
    run_backups,
    trace_route,
)
from qrover.control.value_table import ValueTable
from qrover.core.arrays import Array
from qrover.core.jit import kernel
from qrover.maps.grid import Pose2D

_MIN_QUEUE_CAPACITY = 2**17
_MAX_PRIORITY_OFFSET = 2**28  # Keeps priorities within 31 bits.
_SLACK_S = 1.0  # Routes this much costlier than the best are solved too, for rollouts to use.
_SETUP_WORK_PER_CELL, _LONG_REPAIR_FRACTION = 0.1, 0.4
_WORK_PER_REFRESHED_CELL = 6  # In backups, for a disc.


class Guidance(NamedTuple):
    """What the local planner reads: a solved window of the table, and the route through it."""

    table: ValueTable  # In the grid frame.
    route: Array  # (n, 3) poses, from the robot toward the goal.
    cost_to_go: float  # Seconds; inf if there is no route.


class GlobalPlanner:
    """The value table for one goal. Work is counted in backups, so results are reproducible."""

    def __init__(
        self, lattice: Lattice, landmark_costs: Array, goal: GoalRegion, x: float, y: float
    ) -> None:
        """Prepare to solve for `goal`, with the robot at (x, y)."""
        state_count = len(lattice.factors)
        goal_state_count = HEADING_COUNT * (2 * goal.tolerance / lattice.cell + 3) ** 2
        queue_capacity = _MIN_QUEUE_CAPACITY + int(min(goal_state_count, state_count))
        self._solver = Solver(
            lattice,
            goal,
            np.full(state_count, INFINITE_COST, np.int32),
            np.full(state_count, INFINITE_COST, np.int32),
            np.zeros(queue_capacity, np.int64),
            0.99 * float(lattice.durations[0, 0] - 1) / lattice.cell,
            landmark_costs,
            np.array([x, y, 0.0, 0.0]),
        )
        self._start_states = np.zeros(0, np.int64)
        self._is_cell_stale = np.zeros(lattice.row_count * lattice.column_count, bool)
        self._stale_cells: list[Array] = []
        self._is_solved = False
        self._first_work: int | None = None  # The work of the first solution.
        self._pending_work = 0  # The work since the table was last solved.
        self.is_goal_blocked = queue_goal_states(self._solver) == 0
        self._compact_queue()

    @property
    def is_start_blocked(self) -> bool:
        """Whether the last pose given to `update` is too close to obstacles to have a state."""
        return not len(self._start_states)

    @property
    def is_repair_long(self) -> bool:
        """Whether the current repair has taken a good part of the work of solving from scratch."""
        if self._first_work is None:
            return False
        setup_work = _SETUP_WORK_PER_CELL * len(self._is_cell_stale)
        return self._pending_work > _LONG_REPAIR_FRACTION * (self._first_work + setup_work)

    def invalidate_costs(self, points: Array) -> None:
        """Note that the field has changed around the (n, 2) `points`."""
        lattice = self._solver.lattice
        # A move's midpoint is up to 1.2 cells from its state. Costs near `max_gap` are negligible.
        cost = lattice.clearance_cost
        radius = max(0.6 * cost.max_gap, cost.margin + lattice.cell / 2)
        radius += lattice.footprint.outer_radius + 1.2 * lattice.cell
        capacity = len(points) * int(2 * radius / lattice.cell + 2) ** 2
        cells = np.empty(min(capacity, len(self._is_cell_stale)), np.int64)
        if count := _mark_cells(lattice, points, radius, self._is_cell_stale, cells):
            self._stale_cells.append(cells[:count].copy())

    def block_passage(self, x: float, y: float) -> None:
        """Treat the cells around (x, y) as blocked, whatever the field says."""
        lattice, point = self._solver.lattice, np.array([[x, y]])
        _mark_cells(
            lattice, point, 1.6 * lattice.cell, lattice.is_impassable, np.empty(16, np.int64)
        )
        self.invalidate_costs(point)

    def update(self, x: float, y: float, heading: float, max_work: int) -> tuple[bool, int]:
        """Repair the table for a robot pose. Returns whether it is solved, and the work done.

        Changed costs wait until the previous repair has finished, so that a stream of changes
        cannot keep the table unsolved.
        """
        solver, work = self._solver, 0
        if self._stale_cells and (self._is_solved or self.is_start_blocked):
            work = self._refresh_stale_cells()
        states = np.empty(8, np.int64)
        self._start_states = states[: find_start_states(solver.lattice, x, y, heading, states)]
        if self.is_start_blocked:
            return False, work
        self._move_focus(x, y)
        self._is_solved, backup_count = self._solve(self._start_states, max(max_work - work, 64))
        self._pending_work += backup_count
        if self._is_solved:
            self._first_work, self._pending_work = self._first_work or self._pending_work, 0
        return self._is_solved, work + backup_count

    def solve_all(self) -> ValueTable:
        """Solve every state, and return the table in the grid frame."""
        self._solve(np.zeros(0, np.int64), 2**62)
        lattice = self._solver.lattice
        return self._copy_table(slice(0, lattice.row_count), slice(0, lattice.column_count))

    def get_guidance(self, radius: float) -> Guidance:
        """Return the values and the route within `radius` of the robot, after a solved `update`."""
        solver, lattice = self._solver, self._solver.lattice
        x, y = solver.focus[0] - lattice.field.x, solver.focus[1] - lattice.field.y
        table = self._copy_table(
            slice(*get_node_range(y, radius, lattice.cell, lattice.row_count)),
            slice(*get_node_range(x, radius, lattice.cell, lattice.column_count)),
        )
        route = np.empty((int(radius / lattice.cell) + HEADING_COUNT, 3))
        cost = int(solver.values[self._start_states].min())
        return Guidance(
            table,
            route[: trace_route(solver, self._start_states, route)],
            cost / COST_PER_SECOND if cost < INFINITE_COST else math.inf,
        )

    def _move_focus(self, x: float, y: float) -> None:
        """Measure priorities from the start states, which are around (x, y)."""
        solver = self._solver
        last_x, last_y, offset, last_cost = solver.focus.tolist()
        cost = int(solver.landmark_costs[self._start_states // HEADING_COUNT].min())
        distance = math.dist((last_x, last_y), (x, y))
        offset += max(distance * solver.cost_per_metre, (1 + MAX_INFLATION) * abs(cost - last_cost))
        solver.focus[:] = x, y, offset, cost

    def _solve(self, start_states: Array, max_work: int) -> tuple[bool, int]:
        slack, work = int(_SLACK_S * COST_PER_SECOND), 0
        is_done = False
        while not is_done and work < max_work:
            self._ensure_queue_space()
            is_done, count = run_backups(self._solver, start_states, slack, max_work - work)
            work += count
        return is_done, work

    def _refresh_stale_cells(self) -> int:
        cells = np.concatenate(self._stale_cells)
        self._is_cell_stale[cells], self._stale_cells = False, []
        done_count = 0
        while done_count < len(cells):
            self._ensure_queue_space()
            done_count += refresh_costs(self._solver, cells[done_count:])
        return len(cells) * (_WORK_PER_REFRESHED_CELL + len(self._solver.lattice.footprint.discs))

    def _ensure_queue_space(self) -> None:
        queue = self._solver.queue
        if queue[0] + QUEUE_RESERVE >= len(queue) or self._solver.focus[2] > _MAX_PRIORITY_OFFSET:
            self._compact_queue()

    def _compact_queue(self) -> None:
        """Drop duplicate and outdated entries, and enlarge the queue if it is still half full."""
        queue = self._solver.queue
        states = np.unique(queue[1 : queue[0] + 1] % 2**32)
        rebuild_queue(self._solver, states)
        if queue[0] > len(queue) // 2:
            self._solver = self._solver._replace(queue=np.pad(queue, (0, len(queue))))

    def _copy_table(self, rows: slice, columns: slice) -> ValueTable:
        lattice = self._solver.lattice
        costs = self._solver.values.reshape(lattice.row_count, -1)
        shape = rows.stop - rows.start, columns.stop - columns.start, HEADING_COUNT
        values = np.empty(shape, np.float32)
        _convert_to_seconds(costs, rows.start, columns.start, values.reshape(len(values), -1))
        origin = Pose2D(
            lattice.field.x + columns.start * lattice.cell,
            lattice.field.y + rows.start * lattice.cell,
        )
        return ValueTable(values, HEADINGS, lattice.cell, origin)


@kernel
def _convert_to_seconds(costs: Array, first_row: int, first_column: int, values: Array) -> None:
    """Fill `values` from a window of `costs`. Both have one row for each row of cells."""
    for row in range(len(values)):
        source, target = costs[first_row + row, first_column * HEADING_COUNT :], values[row]
        for index in range(len(target)):
            seconds = np.float32(source[index]) * np.float32(1 / COST_PER_SECOND)
            target[index] = seconds if source[index] < INFINITE_COST else np.float32(np.inf)


@kernel
def _mark_cells(
    lattice: Lattice, points: Array, radius: float, is_marked: Array, cells: Array
) -> int:
    """Mark the cells within `radius` of `points`, list the new ones in `cells`, and count them."""
    count, cell = 0, lattice.cell
    for index in range(len(points)):
        x, y = points[index, 0] - lattice.field.x, points[index, 1] - lattice.field.y
        bottom, top = get_interior_range(y, radius, cell, lattice.row_count)
        for row in range(bottom, top):
            half_width = math.sqrt(max(radius**2 - (row * cell - y) ** 2, 0.0))
            left, right = get_interior_range(x, half_width, cell, lattice.column_count)
            for cell_index in range(
                row * lattice.column_count + left, row * lattice.column_count + right
            ):
                if not is_marked[cell_index]:
                    is_marked[cell_index], cells[count], count = True, cell_index, count + 1
    return count
