"""A small value table around people, solved anew in each call.

People move too often for the goal's table to follow them. This one holds the travel time over
(x, y) to a set of source cells, plus the time to turn toward its gradient.
"""

import math

import numpy as np

from qrover.control.clearance_cost import ClearanceCost, compute_cost_factor
from qrover.control.eikonal import compute_descent, solve_travel_times, trace_descent
from qrover.control.global_planner import Guidance
from qrover.control.motion_model import HEADING_COUNT, HEADINGS
from qrover.control.obstacle_field import ObstacleField, fill_discs, get_distance, get_node_range
from qrover.control.people_model import PeopleModel, compute_max_speed
from qrover.control.robot_profile import RobotProfile
from qrover.control.value_table import ValueTable, interpolate_value
from qrover.core.arrays import Array
from qrover.core.jit import float32, kernel
from qrover.maps.grid import Pose2D
from qrover.robot.dynamics import MotionState

WINDOW_RADIUS_M = 3.0
_PASSING_COST_FACTOR = 1.3  # For the steering and the changes of speed that passing takes.
_GOAL_DISTANCE_M = 0.03  # A cell whose value is under this much driving is in the goal.
_TURN_LOSS = 0.57  # A turn by an angle a loses the time to turn by about this × (1 - cos a)².
_HEADING_COS, _HEADING_SIN = np.cos(HEADINGS, dtype="f4"), np.sin(HEADINGS, dtype="f4")
# Below 1, so that the nearest refuge is preferred, and of those the one nearer to the goal.
_REFUGE_GOAL_WEIGHT = 0.7
_MAX_REFUGE_LOSS_S = 3.0  # Stands for the loss of progress where the goal's table is unsolved.


class LocalTable:
    """The goal's values around the robot at `state`, and what it costs to cross each cell there."""

    def __init__(
        self, profile: RobotProfile, field: ObstacleField, guidance: Guidance, state: MotionState
    ) -> None:
        self._model, self._state = profile.rollout_model, state
        self._table = table = _crop_table(guidance.table, state.x, state.y)
        self._grid = table.origin.x, table.origin.y, table.cell
        self._goal_times, self._costs = np.empty((2, *table.values.shape[:2]))
        cell_time = table.cell / self._model.people_model.max_speed
        radius, cost = profile.footprint.inner_radius, self._model.clearance_cost
        _fill_cells(table, field, cost, radius, cell_time, self._goal_times, self._costs)
        self.direct_cost = min(guidance.cost_to_go, self._read_value(table))

    def plan_detour(self, blockers: Array, people: Array) -> Guidance | None:
        """Return guidance round the discs `people` to beyond `blockers`, if there is a way."""
        model = self._model.people_model
        padding = model.robot_radius + model.margin
        is_blocked = np.zeros(self._costs.shape)
        fill_discs(self._grid, blockers, padding, 1.0, is_blocked)
        # The goal's values stand in the cells from which its routes meet no blocker.
        threshold = self._goal_times.min(where=is_blocked > 0, initial=np.inf)
        if threshold == np.inf:
            return None
        is_kept = self._goal_times <= max(threshold, _GOAL_DISTANCE_M / model.max_speed)
        times = np.where(is_kept, self._goal_times, np.inf)
        fill_discs(self._grid, people, padding, np.inf, times)
        return self._solve(self._table.values.copy(), times, is_kept, people)

    def plan_refuge(self, paths: Array, people: Array) -> Guidance | None:
        """Return guidance round the discs `people` to where the body is outside the discs `paths`.

        There the robot turns toward its route. `cost_to_go` is relative to waiting where it is.
        """
        values, times = np.zeros_like(self._table.values), np.zeros(self._costs.shape)
        if self.direct_cost < np.inf:
            values, times = (
                _REFUGE_GOAL_WEIGHT * np.minimum(each - self.direct_cost, _MAX_REFUGE_LOSS_S)
                for each in (self._table.values, self._goal_times)
            )
        times[self._costs == np.inf] = np.inf
        padding = self._model.people_model.robot_radius + self._table.cell
        fill_discs(self._grid, paths, padding, np.inf, times)
        return self._solve(values, times, times < np.inf, people)

    def _solve(self, values: Array, times: Array, is_kept: Array, people: Array) -> Guidance | None:
        """Return guidance to the cells where `times` is finite. Cells `is_kept` keep `values`."""
        table, costs = self._table._replace(values=values), np.where(is_kept, np.inf, self._costs)
        _add_people_costs(table, self._model.people_model, people, costs)
        solve_travel_times(costs, times)
        route = np.zeros((2 * len(times), 3))
        route = route[: trace_descent(self._grid, times, self._state.x, self._state.y, route)]
        if not len(route):
            return None
        _fill_values(times, is_kept, self._model.seconds_per_radian, values)
        return Guidance(table, route, self._read_value(table))

    def _read_value(self, table: ValueTable) -> float:
        return _read_value(table, self._state, self._model.max_value_excess)


def _crop_table(table: ValueTable, x: float, y: float) -> ValueTable:
    (row_count, column_count, _), cell = table.values.shape, table.cell
    bottom, top = get_node_range(y - table.origin.y, WINDOW_RADIUS_M, cell, row_count)
    left, right = get_node_range(x - table.origin.x, WINDOW_RADIUS_M, cell, column_count)
    origin = Pose2D(table.origin.x + left * cell, table.origin.y + bottom * cell)
    return table._replace(values=table.values[bottom:top, left:right].copy(), origin=origin)


@kernel
def _read_value(table: ValueTable, state: MotionState, max_excess: float) -> float:
    return interpolate_value(table, state.x, state.y, state.heading, max_excess)


@kernel
def _fill_cells(
    table: ValueTable,
    field: ObstacleField,
    cost: ClearanceCost,
    radius: float,
    cell_time: float,
    goal_times: Array,
    costs: Array,
) -> None:
    """Fill in each cell's least value, and the seconds in which a disc crosses it, or inf."""
    for row in range(costs.shape[0]):
        for column in range(costs.shape[1]):
            least = table.values[row, column, 0]
            for heading in range(1, HEADING_COUNT):
                least = min(least, table.values[row, column, heading])
            goal_times[row, column] = least
            x, y = table.origin.x + column * table.cell, table.origin.y + row * table.cell
            gap = get_distance(field, x, y) - radius
            is_free = gap >= cost.margin
            costs[row, column] = cell_time * compute_cost_factor(cost, gap) if is_free else math.inf


@kernel
def _add_people_costs(table: ValueTable, model: PeopleModel, people: Array, costs: Array) -> None:
    """Raise `costs` to what the speed limit for passing the discs `people` allows."""
    for row in range(costs.shape[0]):
        for column in range(costs.shape[1]):
            x, y = table.origin.x + column * table.cell, table.origin.y + row * table.cell
            # The tangent's length is about the least stopping distance along a straight pass.
            squared_tangent = math.inf
            for index in range(len(people)):
                radius = people[index, 2] + model.robot_radius + model.margin
                squared_distance = (people[index, 0] - x) ** 2 + (people[index, 1] - y) ** 2
                squared_tangent = min(squared_tangent, squared_distance - radius**2)
            speed = compute_max_speed(model, math.sqrt(max(squared_tangent, 0.0)))
            costs[row, column] = max(costs[row, column], _PASSING_COST_FACTOR * table.cell / speed)


@kernel
def _fill_values(times: Array, is_kept: Array, seconds_per_radian: float, values: Array) -> None:
    """Fill `values` (rows, columns, headings) from `times`, except in the cells `is_kept`."""
    for row in range(times.shape[0]):
        for column in range(times.shape[1]):
            if not is_kept[row, column]:
                dx, dy = compute_descent(times, row, column)
                time, cos, sin = float32(times[row, column]), float32(dx), float32(dy)
                weight = float32(_TURN_LOSS * seconds_per_radian if dx or dy else 0.0)
                for index in range(HEADING_COUNT):
                    loss = float32(1) - cos * _HEADING_COS[index] - sin * _HEADING_SIN[index]
                    values[row, column, index] = time + weight * loss * loss
