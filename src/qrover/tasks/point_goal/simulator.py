"""A closed-loop simulator of a velocity-controlled robot among static obstacles and people."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy import uint64

from qrover.core.arrays import Array
from qrover.core.jit import kernel
from qrover.maps.grid import Pose2D
from qrover.maps.raycast import ObstacleGrid
from qrover.robot.collision import footprint_collides, footprint_hits_discs
from qrover.robot.dynamics import (
    LATENCY_SPREAD,
    Disturbance,
    MotionState,
    VelocityLimits,
    follow_commands,
    get_velocity_limits,
    sample_disturbance,
)
from qrover.robot.footprint import Footprint, create_footprint
from qrover.robot.laser_scan import LaserScan
from qrover.robot.localization import PoseErrorModel, advance_pose_error, make_pose_error_model
from qrover.robot.range_sensor import RangeSensor, make_robot_sensor, measure_ranges
from qrover.robot.spec import Robot
from qrover.tasks.point_goal.people import PERSON_RADIUS_M, advance_people, locate_people
from qrover.tasks.point_goal.scenarios import Scenario

LIDAR_BEAM_COUNT = 360
_DROPOUT_RATE = 0.02  # With noise, this fraction of the beams has no reading.
_MAX_SUBSTEP_M = 0.02  # The most that any point of the body moves between collision checks.
_PERSONAL_SPACE_M = 0.15
_REACTION_PERIODS = 2  # Beyond the latency, people leave the robot this long to start braking.


class _Plant(NamedTuple):
    """What `_advance_plant` needs. Positions are metres from the grid's corner."""

    grid: ObstacleGrid
    footprint: Footprint
    limits: VelocityLimits
    disturbance: Disturbance
    commands: Array  # (n, 3): the send time and the two velocities of the latest commands.
    people: Array
    discs: Array  # (n, 3): the people, then the static obstacles that the map lacks.
    period: float
    substep_count: int
    reaction_time: float


@kernel
def _advance_plant(plant: _Plant, state: MotionState, time: float) -> tuple[MotionState, bool]:
    """Return the state one control period after `time`, or at the first contact, and if any."""
    duration = plant.period / plant.substep_count
    for substep in range(plant.substep_count):
        start = time + substep * duration
        state = follow_commands(
            state, plant.commands, plant.limits, plant.disturbance, start, start + duration
        )
        speed = abs(state.linear)
        stopping_distance = speed * (plant.reaction_time + speed / (2 * plant.limits.linear_accel))
        contact_distance = plant.footprint.outer_radius + PERSON_RADIUS_M
        min_distance = contact_distance + stopping_distance + _PERSONAL_SPACE_M
        advance_people(plant.people, plant.discs, state.x, state.y, min_distance, duration)
        pose = Pose2D(state.x, state.y, state.heading)
        if footprint_collides(plant.grid, pose, plant.footprint) or footprint_hits_discs(
            plant.discs, pose, plant.footprint
        ):
            return state, True
    return state, False


@kernel
def _sample_sensors(
    sensor: RangeSensor,
    grid: ObstacleGrid,
    discs: Array,
    pose: Pose2D,
    ranges: Array,
    error_model: PoseErrorModel,
    error: Pose2D,
    random_bits: uint64,
) -> Pose2D:
    """Write the noise-free `ranges` at `pose`, and return the next pose error."""
    measure_ranges(sensor, grid, pose, discs, ranges)
    return advance_pose_error(error_model, error, random_bits)


class ClosedLoopSimulator:
    """One episode. Its methods and properties use the map's frame.

    With `noise`, the latency and the velocity gains differ from the robot's nominal ones, the pose
    estimate has an error that persists, and ranges have noise and dropouts.
    """

    def __init__(
        self,
        robot: Robot,
        grid: ObstacleGrid,
        frame: Pose2D,
        scenario: Scenario,
        seed: int = 0,
        noise: bool = True,
    ) -> None:
        self.robot, self.time, self.has_collided = robot, 0.0, False
        self._frame, self._noise, self._rng = frame, noise, np.random.default_rng(seed)
        x, y, heading = map(float, scenario.start)
        self._step_count, self._state = 0, MotionState(x, y, heading, 0.0, 0.0)

        period, footprint = float(robot.control_period_s), create_footprint(robot)
        max_latency = robot.latency_s * (1 + LATENCY_SPREAD)
        max_speed = robot.max_linear_mps + robot.max_angular_radps * footprint.outer_radius
        nominal = Disturbance(1.0, 1.0, float(robot.latency_s))
        self._plant = _Plant(
            grid,
            footprint,
            get_velocity_limits(robot),
            sample_disturbance(robot, self._rng) if noise else nominal,
            np.zeros((math.ceil(max_latency / period) + 2, 3)),
            scenario.people.copy().view(np.recarray),
            np.vstack([locate_people(scenario.people), scenario.obstacles]),
            period,
            math.ceil(max_speed * period / _MAX_SUBSTEP_M),
            max_latency + _REACTION_PERIODS * period,
        )

        position_std, yaw_std = robot.position_error_m, math.radians(robot.heading_error_deg)
        stds = np.multiply((position_std, position_std, yaw_std), noise)
        self._error_model = make_pose_error_model(
            stds[0], stds[2], robot.error_correlation_s / period
        )
        self._error = Pose2D(*self._rng.normal(0, stds).tolist())

        field_of_view = math.radians(robot.lidar_fov_deg)
        self._angles = (
            field_of_view * (np.arange(LIDAR_BEAM_COUNT) / LIDAR_BEAM_COUNT - 0.5)
            if robot.has_lidar
            else np.radians(robot.beams_deg)
        )
        self._sensor = make_robot_sensor(robot, self._angles)

    @property
    def pose(self) -> tuple[float, float, float]:
        """The true x, y and heading."""
        return self._to_map_frame(*self._state[:3])

    @property
    def velocity(self) -> tuple[float, float]:
        """The true linear and angular velocity."""
        return self._state.linear, self._state.angular

    @property
    def people(self) -> Array:
        """(n, 3): each person's x, y and radius."""
        return self._locate_discs(self._plant.discs[: len(self._plant.people)])

    @property
    def obstacles(self) -> Array:
        """(n, 3): the x, y and radius of each static obstacle that the map lacks."""
        return self._locate_discs(self._plant.discs[len(self._plant.people) :])

    def add_obstacle(self, x: float, y: float, radius: float) -> None:
        disc = (*self._frame.to_grid(x, y), radius)
        self._plant = self._plant._replace(discs=np.vstack([self._plant.discs, disc]))

    def read_sensors(self) -> dict[str, Any]:
        """Return the keyword arguments of `Navigator.compute_command`. Call it once a step."""
        robot, plant, rng = self.robot, self._plant, self._rng
        pose, ranges = Pose2D(*self._state[:3]), np.empty(len(self._angles))
        self._error = _sample_sensors(
            self._sensor, plant.grid, plant.discs, pose, ranges, self._error_model, self._error,
            uint64(rng.bit_generator.random_raw()),
        )  # fmt: skip
        if self._noise:
            ranges += rng.normal(0, robot.range_error_m, len(ranges))
            ranges[rng.random(len(ranges)) < _DROPOUT_RATE] = np.nan
        increment = float(np.ptp(self._angles)) / max(len(ranges) - 1, 1)
        return {
            "time": self.time,
            "pose": self._to_map_frame(*np.add(pose, self._error).tolist()),
            "velocity": self.velocity,
            "scan": LaserScan(ranges, self._angles[0], increment, robot.range_min_m, robot.range_m),
        }

    def step(self, linear: float, angular: float) -> None:
        """Send a command, and advance by one control period or until `has_collided`."""
        commands = self._plant.commands
        commands[:-1], commands[-1] = commands[1:], (self.time, linear, angular)
        self._state, self.has_collided = _advance_plant(self._plant, self._state, self.time)
        self._step_count += 1
        self.time = self._step_count * self._plant.period

    def _to_map_frame(self, x: float, y: float, heading: float) -> tuple[float, float, float]:
        return (*self._frame.to_map(x, y), math.remainder(heading + self._frame.yaw, math.tau))

    def _locate_discs(self, discs: Array) -> Array:
        return np.column_stack([*self._frame.to_map(discs[:, 0], discs[:, 1]), discs[:, 2]])
