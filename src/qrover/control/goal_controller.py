"""Drives to one goal: plans along the route, checks safety, recovers, and detects arrival."""

import numpy as np

from qrover.control.command import Command, Status
from qrover.control.costmap import Costmap
from qrover.control.crowd_planner import CrowdPlanner
from qrover.control.global_planner import Guidance
from qrover.control.goals import GoalRegion
from qrover.control.local_planner import LocalPlanner
from qrover.control.localization import Pose, extrapolate_pose, limit_pose_offset
from qrover.control.recovery import Recovery
from qrover.control.robot_profile import RobotProfile
from qrover.control.rollout import Problem, create_retreat_problem
from qrover.control.route_manager import RouteManager
from qrover.control.safety import select_safe_command
from qrover.core.arrays import Array
from qrover.robot.dynamics import MotionState, approach_velocity

_SEEN_TIMEOUT_S = 2.0
_PEOPLE_WAIT_S = 3.0  # Added to the stall timeout, since most people move on by themselves.
_PERSON_GAP_M = 0.4  # A person this near may be unable to leave unless the robot retreats.
_DEPARTURE_SCALE = 1.5  # After arriving, it drives again beyond this multiple of the tolerances.


class GoalController:
    """The state of one drive. Poses are in the grid frame, and times on the navigator's clock."""

    def __init__(self, profile: RobotProfile, costmap: Costmap, goal: GoalRegion) -> None:
        self.goal = goal
        self.routes = RouteManager(profile, costmap, goal)
        self._profile, self._costmap = profile, costmap
        self._local_planner = LocalPlanner(profile.step_count, profile.settings.rollouts)
        self._recovery = Recovery(profile)
        self._crowd_planner = CrowdPlanner(profile, costmap)
        self._has_arrived = False

    @property
    def predicted_positions(self) -> Array:
        """The (n, 2) positions of the current plan."""
        return self._local_planner.positions

    def cancel_plan(self, time: float) -> None:
        """Note that a zero command was sent in place of the plan."""
        self._local_planner.clear_plan()
        self._recovery.restart_timer(time)

    def compute_command(
        self,
        time: float,
        elapsed: float,
        poses: tuple[Pose, Pose],
        state: MotionState,
        previous: tuple[float, float],
    ) -> Command:
        """Return the next command.

        `poses` are the filtered and the given pose. `state` is predicted for when the command
        reaches the wheels, and `previous` is the last command.
        """
        pose, given_pose = poses
        # The goal is in the localizer's frame, so near it the filter may differ only a little.
        goal = self.goal
        limits = 0.4 * goal.tolerance, 0.4 * goal.heading_tolerance
        goal_pose = limit_pose_offset(pose, given_pose, *limits)
        goal = goal._replace(
            x=goal.x + pose[0] - goal_pose[0],
            y=goal.y + pose[1] - goal_pose[1],
            heading=goal.heading + pose[2] - goal_pose[2],
        )
        if self._update_arrival(goal, pose, given_pose, state):
            self.cancel_plan(time)
            self.routes.discard_values()
            return Command(0.0, 0.0, "arrived")
        blockage, guidance = self.routes.update(time, elapsed, state), self.routes.guidance
        if guidance is None:
            self.cancel_plan(time)
            status: Status = "no_path" if blockage else "active"
            return Command(0.0, 0.0, status, blockage or "solving the value table")
        self._update_recovery(time, pose, state.linear, has_route=blockage is None)
        is_retreating = self._recovery.is_retreating(time)
        if blockage and not is_retreating:
            self._local_planner.clear_plan()
            return Command(0.0, 0.0, "no_path", blockage)

        start = state._replace(linear=previous[0], angular=previous[1])
        problem = self._create_problem(time, start, goal, guidance)
        problem = self._crowd_planner.adapt_problem(problem, guidance, time, is_retreating)
        is_yielding = self._crowd_planner.is_yielding
        message = "making way for a person" if is_yielding else ""
        if is_retreating:
            problem = create_retreat_problem(problem, keeps_table=is_yielding)
            message = "retreating from a stall"
        target, safety = self._local_planner.update_plan(problem, elapsed), problem.model.safety
        desired = approach_velocity(safety.limits, previous, target, elapsed)
        hold_time = max(elapsed, self._profile.robot.control_period_s)
        linear, angular = select_safe_command(
            safety, problem.surroundings, state, previous, desired, elapsed, hold_time
        )
        return Command(linear, angular, "active", message)

    def _create_problem(
        self, time: float, start: MotionState, goal: GoalRegion, guidance: Guidance
    ) -> Problem:
        profile = self._profile
        surroundings = self._costmap.get_surroundings(
            start.x,
            start.y,
            max(profile.rollout_distance, profile.stopping_distance),
            time + profile.robot.latency_s,
            time - self._get_seen_timeout(time),
        )
        workspace = np.empty((len(surroundings.people), 2))
        model, (table, route, _) = profile.rollout_model, guidance
        return Problem(model, surroundings, table, route, goal, start, workspace)

    def _get_seen_timeout(self, time: float) -> float:
        """Return for how many seconds space that was seen free is trusted to stay free."""
        if self._costmap.tracker.are_people_present(time):
            return 0.0  # Only the latest scan counts: someone may have stepped in behind.
        return time if self._recovery.is_recovering(time) else _SEEN_TIMEOUT_S

    def _update_arrival(
        self, goal: GoalRegion, pose: Pose, given_pose: Pose, state: MotionState
    ) -> bool:
        """Return whether the robot is at the goal, and a zero command will leave it there."""
        if self._has_arrived:
            self._has_arrived = goal.contains_pose(*pose, _DEPARTURE_SCALE)
        elif goal.contains_pose(*pose) and self.goal.contains_pose(*given_pose):
            limits = self._profile.rollout_model.safety.limits
            # Braking covers as much as half the stopping time at a constant velocity.
            distance = state.linear * abs(state.linear) / (2 * limits.linear_accel)
            rotation = state.angular * abs(state.angular) / (2 * limits.angular_accel)
            final_pose = extrapolate_pose(state[:3], distance, rotation, 1.0)
            self._has_arrived = goal.contains_pose(*final_pose, 0.9)
        return self._has_arrived

    def _update_recovery(self, time: float, pose: Pose, linear: float, has_route: bool) -> None:
        """Start a retreat if the robot has stalled on a route or next to a person."""
        has_people = self._costmap.tracker.are_people_present(time)
        if not self._recovery.update(time, pose[:2], linear, _PEOPLE_WAIT_S if has_people else 0.0):
            return
        position, radius = complex(*pose[:2]), self._profile.footprint.outer_radius
        tracks = self._costmap.tracker.tracks
        is_person_near = any(each.compute_gap(position, radius) < _PERSON_GAP_M for each in tracks)
        if is_person_near or has_route:
            has_failed_before = self._recovery.start_retreat(time)
            if has_failed_before and not (has_people and is_person_near):
                self.routes.block_bottleneck()
