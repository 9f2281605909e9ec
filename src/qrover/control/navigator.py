"""`Navigator`: the public interface, which checks every input and decides the status."""

import logging
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from qrover.control.actuation import CommandHistory
from qrover.control.command import Command
from qrover.control.costmap import NODES_PER_CELL, Costmap
from qrover.control.goal_controller import GoalController
from qrover.control.goals import GoalPose, GoalRegion, load_goals, validate_goal
from qrover.control.input_monitor import SCAN_TIMEOUT_S, InputMonitor
from qrover.control.inputs import InputFaultError, convert_pose, convert_times, convert_velocity
from qrover.control.localization import Pose, PoseFilter, extrapolate_pose
from qrover.control.observation import Observation, create_observation
from qrover.control.robot_profile import create_profile, face_sensor
from qrover.control.route_manager import create_global_planner
from qrover.control.settings import resolve_navigator_settings
from qrover.control.value_table import ValueTable
from qrover.control.warm_up import warm_up_kernels
from qrover.core.arrays import Array
from qrover.core.errors import InputError, format_unknown_name
from qrover.core.settings import SettingsLike
from qrover.maps.grid import Map, Pose2D
from qrover.maps.load import resolve_map
from qrover.robot.laser_scan import EmptyScanError
from qrover.robot.spec import Robot, load_robot

_OBSTACLE_TIMEOUT_S = 60.0  # A new goal forgets unmapped obstacles out of sight for this long.


class Navigator:
    """Drives a differential-drive robot to any goal, around obstacles and people.

    `map` is a map file, a built-in name or a `Map`; with None the navigator builds its own from
    scans. `keepout` is a mask in the same format. `goals` maps names to (x, y) or (x, y, heading),
    as a dict or a YAML file. `resolution` and `yaw` are passed to the map reader.

    The same calls give the same commands. An instance must be used by one thread at a time.
    """

    _goal: GoalPose | None
    _controller: GoalController | None

    def __init__(
        self,
        map: str | Path | Map | None,
        robot: str | Path | Robot | Mapping[str, Any] | None = None,
        *,
        settings: SettingsLike = None,
        keepout: str | Path | Map | None = None,
        goals: str | Path | Mapping[str, Any] | None = None,
        resolution: float | None = None,
        yaw: str | None = None,
    ) -> None:
        self.map = None if map is None else resolve_map(map, resolution, yaw)
        self.keepout = None if keepout is None else resolve_map(keepout, yaw=yaw)
        self.robot = load_robot(robot)
        self.goals = load_goals(goals)
        for name, goal in self.goals.items():
            self._check_on_map(goal, f"goal {name!r}")
        # Internally the robot always drives toward its sensor's side; see `face_sensor`.
        facing_robot, self._direction = face_sensor(self.robot)
        self._heading_offset = 0.0 if self._direction > 0 else math.pi
        profile = create_profile(facing_robot, resolve_navigator_settings(self.robot, settings))
        self.settings = profile.settings._asdict()
        self._profile = profile
        self._costmap = Costmap(
            self.map,
            self.keepout,
            profile.robot,
            profile.footprint,
            profile.settings.cell,
            profile.rollout_model.clearance_cost.max_gap,
            profile.stopping_distance,
        )
        self._reset_inputs()
        self.cancel_goal()
        warm_up_kernels(Navigator)

    @property
    def goal(self) -> GoalPose | None:
        """The current goal as (x, y) or (x, y, heading), or None."""
        return self._goal

    @property
    def distance_to_goal(self) -> float:
        """The straight-line distance from the last pose to the goal; NaN without either."""
        if self._goal is None or self._position is None:
            return math.nan
        return math.dist(self._position, self._goal[:2])

    @property
    def predicted_path(self) -> Array:
        """The (n, 2) positions that the robot is to pass in the next seconds; empty if stopped."""
        if self._controller is None:
            return np.zeros((0, 2))
        return self._convert_to_map(self._controller.predicted_positions)

    @property
    def obstacle_points(self) -> Array:
        """The (n, 2) remembered points of obstacles that the map lacks."""
        return self._convert_to_map(self._costmap.obstacles.points)

    def set_goal(
        self, x: float | str, y: float | None = None, heading: float | None = None
    ) -> None:
        """Drive to (x, y), to (x, y, heading), or to the goal with the name `x`.

        An invalid goal raises `InputError`, and cancels the previous one.
        """
        previous_goal, controller = self._goal, self._controller
        self.cancel_goal()
        goal = self._resolve_goal(x, y, heading)
        if goal != previous_goal:
            controller = GoalController(self._profile, self._costmap, self._create_region(goal))
            if self.map is not None:
                self._costmap.obstacles.forget_points(self._monitor.clock - _OBSTACLE_TIMEOUT_S)
        self._goal, self._controller = goal, controller

    def cancel_goal(self) -> None:
        """Drop the goal. The status is "idle" until the next one."""
        self._goal = None
        self._controller = None

    def reset(self) -> None:
        """Return to the state of a new navigator: no goal, no obstacles and no history."""
        self._costmap.reset()
        self._reset_inputs()
        self.cancel_goal()

    def compute_command(
        self,
        time: float,
        pose: Any,
        velocity: Any,
        scan: Any = None,
        scan_time: float | None = None,
    ) -> Command:
        """Return the velocity to send now. It never raises: a failure gives a zero command.

        `time` is in seconds. `pose` is (x, y, heading) in the map frame, and `velocity` the
        measured (linear, angular). `scan` has the fields of a ROS `LaserScan`, or is None if none
        has arrived since the last call. `scan_time` is when it was taken, if earlier than `time`.
        """
        try:
            command = self._compute_command(time, pose, velocity, scan, scan_time)
        except Exception as error:
            logging.getLogger(__name__).exception("compute_command failed")
            command = Command(0.0, 0.0, "sensor_fault", f"{type(error).__name__}: {error}")
        if self._controller is None:
            command = Command(0.0, 0.0, "idle", command.message)
        elif command.status in ("sensor_fault", "localization_fault"):
            self._controller.cancel_plan(self._monitor.clock)
        self._history.record_command(self._monitor.clock, command.linear, command.angular)
        return command if self._direction > 0 else command._replace(linear=0.0 - command.linear)

    def solve_values(
        self, x: float | str | None = None, y: float | None = None, heading: float | None = None
    ) -> ValueTable:
        """Return the whole value table for a goal, by default the current one.

        It includes the obstacles that are remembered now, and has no effect on the driving.
        """
        goal = self._goal if x is None else self._resolve_goal(x, y, heading)
        if goal is None:
            raise InputError("solve_values needs a goal, as its arguments or from set_goal")
        region, frame = self._create_region(goal), self._costmap.frame
        planner = create_global_planner(self._profile, self._costmap, region, region.x, region.y)
        table = planner.solve_all()
        if self._direction < 0:
            table = table._replace(values=np.roll(table.values, len(table.headings) // 2, axis=2))
        return table._replace(origin=Pose2D(*frame.to_map(*table.origin[:2]), frame.yaw))

    def _reset_inputs(self) -> None:
        self._monitor, self._filter = InputMonitor(), PoseFilter(self._profile.robot)
        self._history = CommandHistory(self._profile.robot)
        self._position: tuple[float, float] | None = None

    def _compute_command(
        self, time: Any, pose: Any, velocity: Any, scan: Any, scan_time: Any
    ) -> Command:
        try:
            time, scan_time = convert_times(time, scan_time)
            elapsed = self._advance_clock(time)
            x, y, heading = convert_pose(pose, self.map)
            linear, angular = convert_velocity(velocity, self.robot)
        except InputFaultError as fault:
            self._filter.reset()
            return Command(0.0, 0.0, fault.status, str(fault))
        self._position, frame = (x, y), self._costmap.frame
        heading = math.remainder(heading - frame.yaw + self._heading_offset, math.tau)
        given_pose, velocity = (*frame.to_grid(x, y), heading), (self._direction * linear, angular)
        if self._filter.update(given_pose, velocity, elapsed):
            self._costmap.forget_recent_scans()
            self._monitor.invalidate_scans("no scan has arrived since the pose jumped")
        scan_age = max(time - scan_time, 0.0)
        observation = None if scan is None else self._observe_scan(scan, scan_age)
        if (command := self._monitor.get_fault()) is not None:
            return command
        try:
            self._extend_area(given_pose)
        except InputError as error:
            return Command(0.0, 0.0, "no_path", str(error))
        if observation is not None:
            scan_pose = extrapolate_pose(self._filter.pose, velocity[0], angular, -scan_age)
            self._costmap.add_observation(
                observation, scan_pose, velocity[0], self._monitor.clock - scan_age
            )
        if self._controller is None:
            self._costmap.obstacles.pop_changed_points()  # No table needs them.
            return Command(0.0, 0.0, "idle")
        state = self._history.predict_state(self._filter.pose, velocity, self._monitor.clock)
        previous, poses = self._history.get_previous_command(state), (self._filter.pose, given_pose)
        period = min(elapsed or self.robot.control_period_s, SCAN_TIMEOUT_S)
        return self._controller.compute_command(self._monitor.clock, period, poses, state, previous)

    def _advance_clock(self, time: float) -> float:
        """Return the seconds since the last call, or 0 after a jump in time."""
        if (elapsed := self._monitor.advance_clock(time)) is not None:
            return elapsed
        # Whatever was measured before the jump is of unknown age.
        self._filter.reset()
        self._history = CommandHistory(self._profile.robot)
        self._costmap.forget_recent_scans()
        if self._controller is not None:
            self._controller.cancel_plan(self._monitor.clock)
        return 0.0

    def _extend_area(self, pose: Pose) -> None:
        if self.map is not None:
            return
        positions = (
            [pose[:2]] if self._controller is None else [pose[:2], self._controller.goal[:2]]
        )
        if self._costmap.extend_area(positions) and self._controller is not None:
            self._controller.routes.discard_values()

    def _observe_scan(self, scan: Any, age: float) -> Observation | None:
        """Return a scan that is `age` seconds old, and align the pose with it; None if unusable."""
        profile, grid = self._profile, self._costmap.grid
        try:
            spacing = profile.settings.cell / NODES_PER_CELL
            observation = create_observation(scan, profile.robot, profile.footprint, spacing)
            if age >= SCAN_TIMEOUT_S:
                raise EmptyScanError(f"the latest scan is {age:.2f} s old")
        except EmptyScanError as error:
            self._monitor.record_empty_scan(str(error))
            return None
        except InputError as error:
            self._monitor.invalidate_scans(str(error))
            return None
        self._monitor.record_scan(age)
        if grid is not None and self.robot.has_lidar and self._filter.needs_alignment:
            blocked, pixel = self._costmap.blocked, float(grid.resolution)
            is_contradiction = self._filter.align_scan(observation.points, age, blocked, pixel)
            self._monitor.record_alignment(is_contradiction)
        return observation

    def _resolve_goal(self, x: Any, y: Any, heading: Any) -> GoalPose:
        if isinstance(x, str) and y is None and heading is None:
            if not self.goals:
                raise InputError(f"unknown goal {x!r}; pass named goals with `goals=`")
            if x not in self.goals:
                raise InputError(format_unknown_name("goal", x, self.goals))
            return self.goals[x]
        values = (
            x if y is None and heading is None else (x, y) if heading is None else (x, y, heading)
        )
        goal = validate_goal(values)
        self._check_on_map(goal, "goal")
        return goal

    def _check_on_map(self, goal: GoalPose, name: str) -> None:
        if self.map is not None and self.map.get_cell(*goal[:2]) is None:
            left, right, bottom, top = self.map.bounds
            raise InputError(
                f"{name} must be on the map, with x in [{left:.2f}, {right:.2f}] and y in "
                f"[{bottom:.2f}, {top:.2f}], got ({goal[0]:g}, {goal[1]:g})"
            )

    def _create_region(self, goal: GoalPose) -> GoalRegion:
        frame, tolerance = self._costmap.frame, float(self.robot.arrival_m)
        return GoalRegion(
            *frame.to_grid(*goal[:2]),
            goal[2] - frame.yaw + self._heading_offset if len(goal) == 3 else math.nan,
            tolerance,
            math.radians(self.robot.arrival_deg),
            max(tolerance - 0.05, tolerance / 2),
        )

    def _convert_to_map(self, points: Array) -> Array:
        return np.column_stack(self._costmap.frame.to_map(points[:, 0], points[:, 1]))
