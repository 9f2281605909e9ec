"""The environment of driving to a goal on a map. Its state encodes the robot's estimated pose.

A step is a sequence of stages, each of which `step_batch` runs over all environments. Those
that read no table compile to vector instructions. The stages are short because the processor
overlaps the iterations of a short loop, which hides the latency of each operation.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy import uint32, uint64

from qrover.core.arrays import Array
from qrover.core.env import MAX_ENV_COUNT
from qrover.core.jit import float32, inline, int64
from qrover.core.metrics import COLLIDED, RUNNING, TERMINATED
from qrover.core.rng import derive_stream, hash_uint64, sample_integer, sample_normal
from qrover.learning.env_batch import STEPPED, EnvBatch
from qrover.maps.grid import Pose2D
from qrover.robot.actions import (
    NO_ACTION,
    ActionModel,
    apply_turn,
    get_step_length,
    is_goal_reached,
)
from qrover.robot.clearance import ClearanceMap, is_collision_free, is_in_collision, locate_sample
from qrover.robot.kinematics import compute_wrapped_cos_sin, shift_pose
from qrover.robot.localization import PoseErrorModel, advance_pose_error, sample_pose_error
from qrover.tasks.navigation.rewards import Rewards, get_step_reward
from qrover.tasks.navigation.sonar import Sonar, apply_penalties
from qrover.tasks.navigation.state_index import (
    StateIndex,
    encode_state,
    locate_heading,
    locate_position,
    lookup_cell,
)
from qrover.tasks.start_poses import sample_start_pose, to_unit_float

# One record, with an element of each field for each environment. x, y and yaw are the axle's pose.
ROBOTS_DTYPE = np.dtype(
    [(name, "f4", MAX_ENV_COUNT) for name in ("x", "y", "yaw", "cos", "sin")]
    + [(name, "f4", MAX_ENV_COUNT) for name in ("center_x", "center_y", "step_reward")]
    + [(name, "f4", MAX_ENV_COUNT) for name in ("error_x", "error_y", "error_yaw", "slip_noise")]
    + [(name, "u4", MAX_ENV_COUNT) for name in ("action", "sample", "square", "entry", "sector")]
    + [(name, "u4", MAX_ENV_COUNT) for name in ("cell", "at_goal", "collides")]
)
# Roberts's R3 low-discrepancy sequence, in units of 2⁻³².
_R3_STRIDES = tuple(uint64(2**32 / 1.2207440846057595**power) for power in (1, 2, 3))
_PLACEMENT_ATTEMPTS = 8
_PLACEMENT_INSET = 0.002  # Of a state's extent, so that float32 rounding cannot leave the state.


class NavigationSimulator(NamedTuple):
    robots: Array  # Of `ROBOTS_DTYPE`.
    actions: ActionModel
    pose_error: PoseErrorModel
    clearance_map: ClearanceMap
    goal: tuple[float, float, float]  # x, y and tolerance.
    rewards: Rewards
    states: StateIndex
    sonar: Sonar
    starts: Array  # (n, 2): nodes of a lattice with `start_spacing`.
    start_spacing: float
    cells: Array  # Of `CELL_DTYPE`. Only `reset_to_state` reads it.

    def reset(self, env_index: int, bits: uint64) -> int:
        start = sample_integer(bits, len(self.starts))
        x, y = self.starts[start, 0], self.starts[start, 1]
        error = sample_pose_error(self.pose_error, derive_stream(bits, 1))
        _set_error(self.robots[0], env_index, error)
        return _set_center_pose(self, env_index, sample_start_pose(x, y, self.start_spacing, bits))

    def step(self, env_index: int, state: int, action: int, bits: uint64) -> tuple[int, float, int]:
        i = uint64(env_index)
        _draw_noise(self, i, bits)
        _turn_robot(self, i, action)
        _update_direction(self, i)
        _move_robot(self, i)
        _locate_robot(self, i)
        _read_cell(self, i)
        _read_clearance(self, i)
        next_state, reward, status = _get_transition(self, i, uint32(state))
        return int64(next_state), reward, int64(status)

    def step_batch(self, batch: EnvBatch, env_count: int) -> None:
        if self.actions.step_slip or self.pose_error.innovation_scale:
            for i in range(env_count):
                if batch.event[i] == STEPPED:
                    _draw_noise(self, i, uint64(batch.env_bits[i]))
        for i in range(env_count):
            action = batch.action[i]
            _turn_robot(self, i, action if batch.event[i] == STEPPED else uint32(NO_ACTION))
        for i in range(env_count):
            _update_direction(self, i)
        for i in range(env_count):
            _move_robot(self, i)
        for i in range(env_count):
            _locate_robot(self, i)
        for i in range(env_count):
            _read_cell(self, i)
        for i in range(env_count):
            if batch.event[i] == STEPPED:
                _read_clearance(self, i)
        for i in range(env_count):
            transition = _get_transition(self, i, batch.state[i])
            if batch.event[i] == STEPPED:
                batch.next_state[i], batch.reward[i], batch.status[i] = transition

    def get_pose(self, env_index: int) -> Pose2D:
        robots = self.robots[0]
        return Pose2D(robots.center_x[env_index], robots.center_y[env_index], robots.yaw[env_index])

    def set_pose(self, env_index: int, pose: Pose2D) -> int:
        return _set_center_pose(self, env_index, pose)

    def apply_sonar_penalty(self, sensing_mask: Array, q: Array) -> None:
        if len(self.sonar.angles):
            grid = self.clearance_map.grid
            apply_penalties(self.sonar, grid, self.states, self.robots[0], sensing_mask, q)

    def reset_to_state(self, env_index: int, state: int, sample: int, bits: uint64) -> None:
        """Choose a collision-free true pose whose estimate is within `state`."""
        cell_index, sector = divmod(uint32(state - 1), uint32(self.states.sectors))
        cell, term = self.cells[cell_index], uint64(sample)
        yaw = float32(
            (sector + _sample_r3(hash_uint64(bits), term, 2)) * math.tau / self.states.sectors
        )
        offset = _get_center(self, Pose2D(float32(0), float32(0), yaw))
        for _ in range(_PLACEMENT_ATTEMPTS):
            error = sample_pose_error(self.pose_error, derive_stream(bits, int64(term)))
            x = float32(cell.left + _sample_r3(bits, term, 0) * cell.width - error.x)
            y = float32(
                cell.bottom + _sample_r3(bits >> uint64(32), term, 1) * cell.width - error.y
            )
            if is_collision_free(self.clearance_map, x + offset.x, y + offset.y):
                break
            term += uint64(1009)
        else:
            x, y = cell.safe_x - offset.x, cell.safe_y - offset.y
            error = Pose2D(float32(0), float32(0), error.yaw)
        robots = self.robots[0]
        robots.x[env_index], robots.y[env_index], robots.yaw[env_index] = x, y, yaw - error.yaw
        _set_error(robots, env_index, error)


@inline
def _set_center_pose(env: NavigationSimulator, i: int, center: Pose2D) -> int:
    """Move robot `i` to a float32 pose of its center, and return its state."""
    robots = env.robots[0]
    robots.x[i], robots.y[i], robots.yaw[i] = shift_pose(center, -env.actions.axle)
    robots.center_x[i], robots.center_y[i] = center.x, center.y
    _locate_robot(env, i)
    _read_cell(env, i)
    return int64(encode_state(env.states, robots.cell[i], robots.sector[i]))


@inline
def _sample_r3(offset: uint64, term: uint64, axis: int) -> float:
    fraction = to_unit_float(offset + term * _R3_STRIDES[axis])
    return _PLACEMENT_INSET + (1 - 2 * _PLACEMENT_INSET) * fraction


@inline
def _set_error(robots: Any, i: int, error: Pose2D) -> None:
    robots.error_x[i], robots.error_y[i], robots.error_yaw[i] = error


@inline
def _get_center(env: NavigationSimulator, axle_pose: Pose2D) -> Pose2D:
    return shift_pose(axle_pose, env.actions.axle) if env.actions.axle else axle_pose


@inline
def _draw_noise(env: NavigationSimulator, i: Any, bits: uint64) -> None:
    robots = env.robots[0]
    robots.slip_noise[i] = sample_normal(bits)
    if env.pose_error.innovation_scale:
        error = Pose2D(robots.error_x[i], robots.error_y[i], robots.error_yaw[i])
        _set_error(robots, i, advance_pose_error(env.pose_error, error, hash_uint64(bits)))


@inline
def _turn_robot(env: NavigationSimulator, i: Any, action: Any) -> None:
    robots = env.robots[0]
    robots.action[i] = action
    robots.yaw[i] = apply_turn(env.actions, robots.yaw[i], action, robots.slip_noise[i])


@inline
def _update_direction(env: NavigationSimulator, i: Any) -> None:
    robots = env.robots[0]
    robots.cos[i], robots.sin[i] = compute_wrapped_cos_sin(robots.yaw[i])


@inline
def _move_robot(env: NavigationSimulator, i: Any) -> None:
    robots, axle = env.robots[0], env.actions.axle
    action, cos, sin = robots.action[i], robots.cos[i], robots.sin[i]
    length = get_step_length(env.actions, action, robots.slip_noise[i])
    robots.x[i] += length * cos
    robots.y[i] += length * sin
    x, y = robots.x[i] + axle * cos, robots.y[i] + axle * sin
    robots.center_x[i], robots.center_y[i] = x, y
    robots.sample[i] = locate_sample(env.clearance_map, x, y)
    robots.at_goal[i] = is_goal_reached(action, env.goal[0] - x, env.goal[1] - y, env.goal[2])


@inline
def _locate_robot(env: NavigationSimulator, i: Any) -> None:
    """Store the indices of the estimated pose in `env.states`."""
    robots = env.robots[0]
    robots.square[i], robots.entry[i] = locate_position(
        env.states, robots.x[i] + robots.error_x[i], robots.y[i] + robots.error_y[i]
    )
    robots.sector[i] = locate_heading(robots.yaw[i] + robots.error_yaw[i], env.states.sectors)


@inline
def _read_cell(env: NavigationSimulator, i: Any) -> None:
    robots = env.robots[0]
    robots.cell[i] = lookup_cell(env.states, robots.square[i], robots.entry[i])


@inline
def _read_clearance(env: NavigationSimulator, i: Any) -> None:
    """Store the reward of a nonterminal step, and whether the robot collides."""
    robots = env.robots[0]
    clearance = env.clearance_map.values.flat[robots.sample[i]]
    robots.step_reward[i] = get_step_reward(env.rewards, robots.action[i], clearance)
    robots.collides[i] = is_in_collision(
        env.clearance_map, clearance, robots.center_x[i], robots.center_y[i]
    )


@inline
def _get_transition(env: NavigationSimulator, i: Any, state: uint32) -> tuple[Any, float, Any]:
    """Return the next state, the reward and the status."""
    robots = env.robots[0]
    next_state = encode_state(env.states, robots.cell[i], robots.sector[i])
    # Read before the branches, which then compile to selects rather than slow masked loads.
    at_goal, reward = robots.at_goal[i], robots.step_reward[i]
    if robots.collides[i]:
        return state, env.rewards.collision, uint32(COLLIDED)
    if at_goal:
        return state, env.rewards.goal, uint32(TERMINATED)
    return next_state, reward, uint32(RUNNING)
