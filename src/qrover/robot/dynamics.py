"""The velocity-level model of a differential drive: limits, slip and latency.

A command reaches the wheels after the latency. It is clipped to the speed limits and multiplied
by a gain that models slip, and the velocity approaches it under the acceleration limits.
"""

from typing import NamedTuple

import numpy as np

from qrover.core.arrays import Array
from qrover.core.jit import inline, kernel
from qrover.maps.grid import Pose2D
from qrover.robot.kinematics import advance_pose
from qrover.robot.spec import Robot

LATENCY_SPREAD = 1 / 3  # The true latency is within this fraction of `latency_s`.
GAIN_SD_PER_SLIP = 0.5  # The part of `slip` that persists as a velocity gain error.


class VelocityLimits(NamedTuple):
    """Positive limits, in m/s, rad/s, m/s² and rad/s²."""

    max_linear: float
    max_reverse: float
    max_angular: float
    linear_accel: float
    angular_accel: float


class MotionState(NamedTuple):
    """A pose in metres and radians, and a velocity in m/s and rad/s."""

    x: float
    y: float
    heading: float
    linear: float
    angular: float


class Disturbance(NamedTuple):
    """Actuation errors that are constant over an episode. `latency` is in seconds."""

    linear_gain: float
    angular_gain: float
    latency: float


def get_velocity_limits(robot: Robot) -> VelocityLimits:
    """Return the limits of `robot` in the form that kernels take."""
    return VelocityLimits(
        float(robot.max_linear_mps),
        float(robot.max_reverse_mps),
        float(robot.max_angular_radps),
        float(robot.max_linear_accel_mps2),
        float(robot.max_angular_accel_radps2),
    )


def sample_disturbance(robot: Robot, rng: np.random.Generator) -> Disturbance:
    """Draw normally distributed gains and a uniformly distributed latency."""
    linear_gain, angular_gain = rng.normal(1, GAIN_SD_PER_SLIP * robot.slip, 2).tolist()
    latency = robot.latency_s * (1 + rng.uniform(-LATENCY_SPREAD, LATENCY_SPREAD))
    return Disturbance(linear_gain, angular_gain, latency)


@inline
def clip(value: float, low: float, high: float) -> float:
    """Return `value` limited to [low, high]."""
    return min(max(value, low), high)


@inline
def clip_command(limits: VelocityLimits, linear: float, angular: float) -> tuple[float, float]:
    """Return the nearest command within the speed limits."""
    return (
        clip(linear, -limits.max_reverse, limits.max_linear),
        clip(angular, -limits.max_angular, limits.max_angular),
    )


@inline
def approach_velocity(
    limits: VelocityLimits,
    velocity: tuple[float, float],
    target: tuple[float, float],
    duration: float,
) -> tuple[float, float]:
    """Return the (linear, angular) velocity after accelerating toward `target` for `duration`."""
    linear_change, angular_change = limits.linear_accel * duration, limits.angular_accel * duration
    return (
        clip(target[0], velocity[0] - linear_change, velocity[0] + linear_change),
        clip(target[1], velocity[1] - angular_change, velocity[1] + angular_change),
    )


@inline
def advance_motion(
    state: MotionState, target: tuple[float, float], limits: VelocityLimits, duration: float
) -> MotionState:
    """Return the state after the wheels have tracked the velocity `target` for `duration`."""
    linear, angular = approach_velocity(limits, (state.linear, state.angular), target, duration)
    # The velocity ramps at the acceleration limit, and is constant for the rest of the interval.
    linear_change, angular_change = linear - state.linear, angular - state.angular
    distance = linear * duration - linear_change * abs(linear_change) * (0.5 / limits.linear_accel)
    turn = angular * duration - angular_change * abs(angular_change) * (0.5 / limits.angular_accel)
    # Called from Python, `advance_pose` computes in float32 unless it is given float64.
    pose = Pose2D(state.x, state.y, state.heading)
    x, y, heading = advance_pose(pose, np.float64(distance), np.float64(turn))
    return MotionState(x, y, heading, linear, angular)


@kernel
def follow_commands(
    state: MotionState,
    commands: Array,
    limits: VelocityLimits,
    disturbance: Disturbance,
    start_time: float,
    end_time: float,
) -> MotionState:
    """Return the state at `end_time`, given `state` at `start_time`.

    `commands` is (n, 3): the time at which each command was sent, ascending, and its linear and
    angular velocity. A command holds until the next one arrives; before the first, it is zero.
    """
    time, target = start_time, (0.0, 0.0)
    for index in range(len(commands)):
        arrival_time = commands[index, 0] + disturbance.latency
        if arrival_time >= end_time:
            break
        if arrival_time > time:
            state, time = advance_motion(state, target, limits, arrival_time - time), arrival_time
        linear, angular = clip_command(limits, commands[index, 1], commands[index, 2])
        target = linear * disturbance.linear_gain, angular * disturbance.angular_gain
    return advance_motion(state, target, limits, end_time - time)


def compute_stopping_distance(robot: Robot, speed: float, delay: float) -> float:
    """Return the farthest that the robot gets from `speed` if it is told to stop after `delay`."""
    delay += robot.latency_s * (1 + LATENCY_SPREAD) + robot.control_period_s
    top_speed = max(robot.max_linear_mps, robot.max_reverse_mps)
    speed = min(abs(speed) + robot.max_linear_accel_mps2 * delay, top_speed) * (1 + robot.slip)
    return speed * delay + speed**2 / (2 * robot.max_linear_accel_mps2)
