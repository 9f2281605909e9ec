"""Decides when to repair the value table, and whether to follow a new route or wait."""

import math

import numpy as np

from qrover.control.costmap import Costmap
from qrover.control.global_planner import GlobalPlanner, Guidance
from qrover.control.goals import GoalRegion
from qrover.control.landmark import compute_landmark_costs
from qrover.control.lattice import create_lattice
from qrover.control.local_table import WINDOW_RADIUS_M
from qrover.control.obstacle_field import compute_gap
from qrover.control.robot_profile import RobotProfile
from qrover.robot.dynamics import MotionState

# Work limits for the value table, in backups.
_FIRST_CALL_WORK = 3_000_000
_STANDSTILL_WORK = 70_000  # For each call while the robot waits for the table.
_WORK_PER_SECOND, _MAX_SAVED_WORK = 25_000, 20_000
_UNMAPPED_WORK_FACTOR = 2.5  # With no map, nearly every scan changes the costs.
_MAX_STALE_S = 0.55  # After this long unsolved, every call does the maximum of work.
_UPDATE_INTERVAL_S = 0.25  # Between updates of a solved table.

_GUIDANCE_BORDER_M = 1.0  # The robot can drive this far on old values while they are repaired.
_BLOCKED_WAIT_S = 3.0  # How long to wait for a route to clear before a detour or "no_path".
_CROWD_WAIT_S = 8.0  # The same before "no_path" where people are present.
_MIN_DETOUR_S = 3.0  # A smaller detour round a person is taken at once.
_RETRY_INTERVAL_S = 10.0  # With no route, obstacles out of sight for this long are forgotten.


def create_global_planner(
    profile: RobotProfile, costmap: Costmap, goal: GoalRegion, x: float, y: float
) -> GlobalPlanner:
    """Return an unsolved table over all obstacles that `costmap` holds, for a robot at (x, y)."""
    clearance_cost = profile.rollout_model.clearance_cost
    field = costmap.obstacles.field
    lattice = create_lattice(field, profile.footprint, clearance_cost, profile.motion_model)
    # The bounds hold only while obstacles stay. With no map, nearly all of them are walls.
    lasting_field = field if costmap.grid is None else costmap.static_field
    landmark_costs = compute_landmark_costs(lattice, lasting_field, goal, x, y)
    return GlobalPlanner(lattice, landmark_costs, goal, x, y)


class RouteManager:
    """Holds `guidance`: the values and the route that the robot follows, or None before any."""

    def __init__(self, profile: RobotProfile, costmap: Costmap, goal: GoalRegion) -> None:
        self.guidance: Guidance | None = None
        self._profile, self._costmap, self._goal = profile, costmap, goal
        self._global_planner: GlobalPlanner | None = None
        self._saved_work = float(_MAX_SAVED_WORK)
        self._solved_time = -math.inf
        self._blocked_time: float | None = None  # Since when the route has been blocked.
        self._retry_time = 0.0
        self._has_blocked_passage = False

    def discard_values(self) -> None:
        """Solve the table anew on the next call, with the obstacles as they are then."""
        self._costmap.obstacles.pop_changed_points()
        self._global_planner = self.guidance = None

    def update(self, time: float, elapsed: float, state: MotionState) -> str | None:
        """Repair the table for the robot at `state`. Returns the reason if there is no route."""
        is_solved = self._repair_values(time, elapsed, state)
        planner = self._global_planner
        assert planner is not None
        if is_solved:
            self._adopt_guidance(time, planner)
        if self.guidance is None:
            message = "the robot's pose is in an obstacle, a keepout zone or unexplored space"
            return message if planner.is_start_blocked else None
        if self.guidance.cost_to_go < math.inf:
            self._retry_time = time + _RETRY_INTERVAL_S
            return None
        if time >= self._retry_time:
            self._costmap.obstacles.forget_points(time - _RETRY_INTERVAL_S)
            self._retry_time = time + _RETRY_INTERVAL_S
            if self._has_blocked_passage:
                self._global_planner, self._has_blocked_passage = None, False
        radius = self._profile.footprint.inner_radius + self._profile.settings.margin
        if planner.is_goal_blocked:
            return f"the goal is in an obstacle or a keepout zone, or within {radius:.2f} m of one"
        return f"no route to the goal is {2 * radius:.2f} m wide, as the body and its margin need"

    def block_bottleneck(self) -> None:
        """Give up on the route's smallest gap among its next few poses."""
        if self.guidance is None or self._global_planner is None:
            return
        route, footprint, field = (
            self.guidance.route,
            self._profile.footprint,
            self._costmap.obstacles.field,
        )
        is_ahead = np.hypot(*(route[:, :2] - route[0, :2]).T) > 1.6 * self._profile.settings.cell
        poses = route[is_ahead][:4] if is_ahead.any() else route[-1:]
        gaps = [compute_gap(field, footprint, x, y, heading, math.inf) for x, y, heading in poses]
        self._global_planner.block_passage(*poses[np.argmin(gaps), :2].tolist())
        self._has_blocked_passage = True

    def _repair_values(self, time: float, elapsed: float, state: MotionState) -> bool:
        """Spend this call's work on the table, and return whether it has just been solved."""
        factor = _UNMAPPED_WORK_FACTOR if self._costmap.grid is None else 1
        self._saved_work = min(self._saved_work + _WORK_PER_SECOND * elapsed, _MAX_SAVED_WORK)
        unsolved_time = time - self._solved_time
        is_waiting = (
            unsolved_time > 2.0 and abs(state.linear) < 0.1 * self._profile.robot.max_linear_mps
        )
        is_first = self._global_planner is None
        if self._global_planner is None or self._should_restart(self._global_planner):
            self._costmap.obstacles.pop_changed_points()
            self._global_planner = create_global_planner(
                self._profile, self._costmap, self._goal, state.x, state.y
            )
            max_work = _FIRST_CALL_WORK if is_first else _STANDSTILL_WORK
        elif is_waiting or self.guidance is None:
            max_work = _STANDSTILL_WORK
        elif unsolved_time > _MAX_STALE_S:
            max_work = int(factor * _MAX_SAVED_WORK)
        elif unsolved_time > _UPDATE_INTERVAL_S and self._saved_work > 0:
            max_work = int(factor * self._saved_work)
        else:
            return False
        if batches := self._costmap.obstacles.pop_changed_points():
            self._global_planner.invalidate_costs(np.concatenate(batches))
        is_solved, work = self._global_planner.update(*state[:3], max_work)
        if max_work < _STANDSTILL_WORK:
            self._saved_work = max(self._saved_work - work / factor, -_MAX_SAVED_WORK / 2)
        self._solved_time = time if is_solved else self._solved_time
        return is_solved

    def _should_restart(self, planner: GlobalPlanner) -> bool:
        """With no map, a new table has tighter bounds, since they include the walls found since."""
        is_unmapped = self._costmap.grid is None
        return is_unmapped and planner.is_repair_long and not self._has_blocked_passage

    def _adopt_guidance(self, time: float, planner: GlobalPlanner) -> None:
        """Follow the solved table, unless it is better to wait for the old route to clear."""
        radius = self._profile.rollout_distance + _GUIDANCE_BORDER_M
        guidance = planner.get_guidance(max(radius, WINDOW_RADIUS_M))
        detour = guidance.cost_to_go - self.guidance.cost_to_go if self.guidance else 0.0
        if detour == math.inf or (detour > _MIN_DETOUR_S and self._is_person_on_route()):
            self._blocked_time = time if self._blocked_time is None else self._blocked_time
            is_crowded = detour == math.inf and self._costmap.tracker.are_people_present(time)
            if time - self._blocked_time < (_CROWD_WAIT_S if is_crowded else _BLOCKED_WAIT_S):
                return
        self.guidance, self._blocked_time = guidance, None

    def _is_person_on_route(self) -> bool:
        assert self.guidance is not None
        route = self.guidance.route[:, 0] + 1j * self.guidance.route[:, 1]
        radius = 2 * self._profile.footprint.outer_radius + 0.3
        tracks = self._costmap.tracker.tracks
        return any(np.abs(route - track.position).min() < track.radius + radius for track in tracks)
