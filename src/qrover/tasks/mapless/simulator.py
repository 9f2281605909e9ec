"""The mapless environment. Its state encodes the ranges and the goal's relative position."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy import uint32, uint64

from qrover.core.arrays import Array
from qrover.core.jit import inline, int64
from qrover.core.metrics import COLLIDED, RUNNING, TERMINATED
from qrover.core.rng import GOLDEN_GAMMA, derive_stream, hash_uint64, sample_integer, sample_normal
from qrover.encoders import scan_encoder
from qrover.encoders.scan_encoder import ScanThresholds
from qrover.maps.grid import Pose2D
from qrover.maps.raycast import ObstacleGrid
from qrover.robot.actions import ActionModel, apply_action, is_goal_reached
from qrover.robot.collision import disc_collides
from qrover.robot.kinematics import shift_pose
from qrover.robot.localization import PoseErrorModel, advance_pose_error, sample_pose_error
from qrover.robot.range_sensor import RangeSensor, measure_ranges
from qrover.robot.spec import FORWARD
from qrover.tasks.mapless.rewards import Rewards, compute_reward
from qrover.tasks.mapless.scenario_sampler import lookup_goal_distance
from qrover.tasks.mapless.scenarios import ScenarioSet
from qrover.tasks.start_poses import sample_start_pose, to_unit_float

# x, y and yaw are the axle's pose. `path_length` is the last known geodesic distance to the goal.
ROBOT_DTYPE = np.dtype(
    [(name, "f8") for name in ("x", "y", "yaw", "goal_x", "goal_y", "resolution", "path_length")]
    + [(name, "f4") for name in ("error_x", "error_y", "error_yaw")]
    + [(name, "u4") for name in ("is_noisy", "scenario", "field_index", "action")],
    align=True,
)

_encode_scan = inline(scan_encoder.encode_scan)


class MaplessSimulator(NamedTuple):
    robots: Array  # Of `ROBOT_DTYPE`, one for each environment.
    actions: ActionModel
    pose_error: PoseErrorModel
    radius: float
    scenario_set: ScenarioSet
    start_spread: float
    goal_tolerance: float
    rewards: Rewards
    sensor: RangeSensor
    range_error: float
    noisy_fraction: float  # Of the episodes.
    thresholds: ScanThresholds
    memory_table: Array  # See `ScanEncoder`.
    is_step_unsafe: Array  # For each row of `memory_table`.
    initial_memory: int
    observation: Array  # The latest values of the encoder's inputs.

    def reset(self, env_index: int, bits: uint64) -> int:
        robot, scenarios = self.robots[env_index], self.scenario_set.scenarios
        robot.scenario = sample_integer(bits, len(scenarios))
        scenario = scenarios[robot.scenario]
        robot.goal_x, robot.goal_y = scenario.goal_x, scenario.goal_y
        robot.resolution, robot.field_index = scenario.resolution, scenario.field_index
        robot.is_noisy = to_unit_float(derive_stream(bits, 1)) < self.noisy_fraction
        error = sample_pose_error(self.pose_error, derive_stream(bits, 2))
        robot.error_x, robot.error_y, robot.error_yaw = error
        start = sample_start_pose(0.0, 0.0, self.start_spread, bits)
        center = Pose2D(scenario.x + start.x, scenario.y + start.y, np.float64(start.yaw))
        robot.x, robot.y, robot.yaw = shift_pose(center, -self.actions.axle)
        robot.action, robot.path_length = FORWARD, -1.0
        _update_path_length(self, robot, center)
        return _observe_state(self, robot, center, self.initial_memory, derive_stream(bits, 3))

    def step(self, env_index: int, state: int, action: int, bits: uint64) -> tuple[int, float, int]:
        robot, progress = self.robots[uint64(env_index)], 0.0
        slip_noise = sample_normal(bits) * robot.is_noisy
        pose = apply_action(self.actions, Pose2D(robot.x, robot.y, robot.yaw), action, slip_noise)
        robot.x, robot.y, robot.yaw = pose
        center = shift_pose(pose, self.actions.axle) if self.actions.axle else pose
        if action == FORWARD or self.actions.axle:
            if disc_collides(_get_grid(self, robot), center.x, center.y, self.radius):
                return state, self.rewards.collision, COLLIDED
            dx, dy = robot.goal_x - center.x, robot.goal_y - center.y
            if is_goal_reached(action, dx, dy, self.goal_tolerance):
                return state, self.rewards.goal, TERMINATED
            progress = _update_path_length(self, robot, center) / self.actions.step
        row = uint32(state - 1) % uint32(len(self.memory_table))
        is_blocked = self.is_step_unsafe[row]
        reward = compute_reward(self.rewards, action, robot.action, is_blocked, progress)
        robot.action = action
        memory = int64(self.memory_table[row, action])
        return _observe_state(self, robot, center, memory, hash_uint64(bits)), reward, RUNNING

    def get_pose(self, env_index: int) -> Pose2D:
        robot = self.robots[env_index]
        return shift_pose(Pose2D(robot.x, robot.y, robot.yaw), self.actions.axle)

    def get_scenario(self, env_index: int) -> int:
        return int64(self.robots[env_index].scenario)


@inline
def _get_grid(env: MaplessSimulator, robot: Any) -> ObstacleGrid:
    return ObstacleGrid(env.scenario_set.free_sizes, robot.resolution)


@inline
def _update_path_length(env: MaplessSimulator, robot: Any, center: Pose2D) -> float:
    """Return by how much the geodesic distance to the goal has fallen since it was last known."""
    if not len(env.scenario_set.goal_fields):
        return 0.0
    dx, dy = center.x - robot.goal_x, center.y - robot.goal_y
    length = lookup_goal_distance(env.scenario_set.goal_fields, robot.field_index, dx, dy)
    if length < 0:
        return 0.0
    progress = robot.path_length - length if robot.path_length >= 0 else 0.0
    robot.path_length = length
    return progress


@inline
def _observe_state(
    env: MaplessSimulator, robot: Any, center: Pose2D, memory: int, bits: uint64
) -> int:
    """Write the readings at `center` to `env.observation`, and return their state."""
    values = env.observation
    measure_ranges(env.sensor, _get_grid(env, robot), center, None, values[2:])
    dx, dy, yaw = robot.goal_x - center.x, robot.goal_y - center.y, center.yaw
    if robot.is_noisy:
        error = Pose2D(robot.error_x, robot.error_y, robot.error_yaw)
        error = advance_pose_error(env.pose_error, error, bits)
        robot.error_x, robot.error_y, robot.error_yaw = error
        dx, dy, yaw = dx - error.x, dy - error.y, yaw + error.yaw
        for index in range(2, len(values)):
            bits *= GOLDEN_GAMMA
            values[index] += env.range_error * sample_normal(bits >> uint64(52))
    values[0], values[1] = math.atan2(dy, dx) - yaw, math.sqrt(dx * dx + dy * dy)
    return int64(_encode_scan(env.thresholds, values, memory))
