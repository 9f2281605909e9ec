"""Decides whether to pass the people on the route, to wait for them, or to let them pass first."""

import math

import numpy as np

from qrover.control.costmap import Costmap
from qrover.control.global_planner import Guidance
from qrover.control.local_table import WINDOW_RADIUS_M, LocalTable
from qrover.control.people_model import PERSONAL_SPACE_M, PeopleModel, predict_stop
from qrover.control.robot_profile import RobotProfile
from qrover.control.rollout import Problem, remove_goal
from qrover.core.arrays import Array
from qrover.core.jit import kernel
from qrover.robot.dynamics import MotionState

_ENCOUNTER_RANGE_M = WINDOW_RADIUS_M - 0.7  # Leaves room in the local table to pass.
_MAX_PASSING_SPEED_MPS = 1.0
_MAX_DETOUR_S = 4.0  # Most people move on before a longer detour would end.
_MAX_REFUGE_COST_S = 1.8  # A refuge this near is a better place to wait than face to face.
_REFUGE_WEIGHT = 2.0  # Makes a short move to a refuge outweigh the cost of steering.
_PATH_OFFSETS_M, _PATH_GAP_M = np.linspace(-2.0, 2.0, 17), PERSONAL_SPACE_M + 0.05
_CLEAR_DELAY_S = 0.35  # The route counts as clear once nobody has blocked it for this long.
_STALL_DISTANCE_M, _STALL_TIMEOUT_S = 0.15, 2.6
_MIN_YIELD_S, _MAX_YIELD_S = 1.5, 8.0
_EVASION_GAP_M, _EVASION_SMOOTHING = 1.5, 0.5  # Near a person, agility beats smoothness.
# Once someone has stopped for the robot within this gap, it mostly keeps going for this long.
_PRIORITY_GAP_M, _PRIORITY_TIMEOUT_S, _PRIORITY_COST_FACTOR = 1.0, 30.0, 0.07
_STOPPED_S = 0.25


class CrowdPlanner:
    """The state of one drive among people. Times are on the navigator's clock."""

    def __init__(self, profile: RobotProfile, costmap: Costmap) -> None:
        self.is_yielding = False  # Whether the last problem leads out of someone's way.
        self._profile, self._costmap = profile, costmap
        self._encounter_time = -math.inf  # When someone was last on the route.
        self._blocked_time = -math.inf  # When there was also no way to pass.
        self._progress_time, self._progress_position = 0.0, (0.0, 0.0)
        self._stall_time = -math.inf  # When the current stall began, if there is one.
        self._priority_time = -math.inf  # When someone last stopped for the robot.

    def adapt_problem(
        self, problem: Problem, guidance: Guidance, time: float, must_yield: bool
    ) -> Problem:
        """Return `problem` with the table, the route and the weights for the people in it.

        With `must_yield`, the robot leaves their paths even if nobody is on its route.
        """
        self.is_yielding = False
        if not len(problem.surroundings.people):
            return problem
        problem = self._adapt_weights(problem, time)
        people, state = problem.surroundings.people, problem.start
        chosen = self._choose_guidance(guidance, people, state, time, must_yield)
        problem = problem._replace(table=chosen.table, route=chosen.route)
        return remove_goal(problem) if self.is_yielding else problem

    def _adapt_weights(self, problem: Problem, time: float) -> Problem:
        """Give way to everyone until someone stops for the robot, since then both would wait."""
        model, position = problem.model, complex(*problem.start[:2])
        min_gap = math.inf
        for track in self._costmap.tracker.tracks:
            gap = track.compute_gap(position, model.people_model.robot_radius)
            min_gap = min(min_gap, gap)
            if gap < _PRIORITY_GAP_M and track.direction and time > track.moved_time + _STOPPED_S:
                self._priority_time = time
        if time - self._priority_time < _PRIORITY_TIMEOUT_S:
            weight = _PRIORITY_COST_FACTOR * model.people_model.weight
            model = model._replace(people_model=model.people_model._replace(weight=weight))
        if min_gap < _EVASION_GAP_M:
            model = model._replace(smoothing_cost=_EVASION_SMOOTHING * model.smoothing_cost)
        return problem._replace(model=model)

    def _choose_guidance(
        self, guidance: Guidance, people: Array, state: MotionState, time: float, must_yield: bool
    ) -> Guidance:
        """Return a detour, a refuge, or else `guidance`, which leads up to the people."""
        stops, blockers = self._predict_stops(guidance.route, people, state)
        is_stalled = self._update_stall(state, bool(len(blockers)), time) or must_yield
        if not len(blockers) and not is_stalled:
            return guidance
        table = LocalTable(self._profile, self._costmap.obstacles.field, guidance, state)
        if len(blockers):
            detour = table.plan_detour(blockers, stops)
            if detour is None or detour.cost_to_go > table.direct_cost + _MAX_DETOUR_S:
                self._blocked_time = time
            elif not is_stalled:
                return detour
        refuge = table.plan_refuge(self._list_path_discs(state), people)
        if refuge is None or not (is_stalled or refuge.cost_to_go < _MAX_REFUGE_COST_S):
            return guidance
        self.is_yielding = True
        refuge.table.values[:] *= _REFUGE_WEIGHT
        return refuge

    def _predict_stops(
        self, route: Array, people: Array, state: MotionState
    ) -> tuple[Array, Array]:
        """Return the discs where people will stand, and those of them that are on `route`."""
        model, stops = self._profile.rollout_model.people_model, people.copy()
        is_stopped, is_blocking = np.empty((2, len(people)), bool)
        _find_stops(model, route, state, stops, is_stopped, is_blocking)
        return stops[is_stopped], stops[is_blocking]

    def _update_stall(self, state: MotionState, is_encounter: bool, time: float) -> bool:
        """Return whether the robot has stalled in front of people, and must let them pass."""
        is_new_encounter = time - self._encounter_time > _CLEAR_DELAY_S
        self._encounter_time = time if is_encounter else self._encounter_time
        is_blocked = time - self._blocked_time < _CLEAR_DELAY_S
        if time - self._stall_time > (_MAX_YIELD_S if is_blocked else _MIN_YIELD_S):
            self._stall_time = -math.inf
        has_moved = math.dist(state[:2], self._progress_position) > _STALL_DISTANCE_M
        if is_new_encounter or has_moved or self._stall_time > -math.inf:
            self._progress_time, self._progress_position = time, (state.x, state.y)
        elif time - self._progress_time > _STALL_TIMEOUT_S:
            self._stall_time = time
        return self._stall_time > -math.inf

    def _list_path_discs(self, state: MotionState) -> Array:
        """Return (n, 3) discs that cover the line along which each nearby person last walked."""
        discs = [
            (position.real, position.imag, track.radius + _PATH_GAP_M)
            for track in self._costmap.tracker.tracks
            if abs(track.position - complex(state.x, state.y)) < _ENCOUNTER_RANGE_M
            for position in (track.position + track.direction * _PATH_OFFSETS_M).tolist()
        ]
        return np.array(discs).reshape(-1, 3)


@kernel
def _find_stops(
    model: PeopleModel,
    route: Array,
    state: MotionState,
    people: Array,
    is_stopped: Array,
    is_blocking: Array,
) -> None:
    """Move `people` to where they stop for a robot that follows `route`, and fill in the flags."""
    route = route[_find_nearest_index(route, state.x, state.y) :]
    speed = min(model.max_speed, _MAX_PASSING_SPEED_MPS)
    for index in range(len(people)):
        person = people[index]
        is_stopped[index] = predict_stop(model, person, route, state.x, state.y, speed)
        nearest = route[_find_nearest_index(route, person[0], person[1])]
        gap = math.hypot(nearest[0] - person[0], nearest[1] - person[1]) - person[2]
        is_blocking[index] = (
            is_stopped[index]
            and gap < model.robot_radius + 2 * model.margin
            and math.hypot(person[0] - state.x, person[1] - state.y) < _ENCOUNTER_RANGE_M
        )


@kernel
def _find_nearest_index(route: Array, x: float, y: float) -> int:
    nearest, min_squared = 0, math.inf
    for index in range(len(route)):
        squared = (route[index, 0] - x) ** 2 + (route[index, 1] - y) ** 2
        if squared < min_squared:
            nearest, min_squared = index, squared
    return nearest
