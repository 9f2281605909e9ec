"""The goal-independent motion model, estimated by sampling the robot's dynamics.

A state is a grid position and one of 16 headings, each of which points at a nearby position, so
every action ends on a state. Motion in free space is the same everywhere, so the model holds one
entry for each heading and action. Feedback corrects slip while the robot drives; slip and latency
therefore enter as each action's mean duration and as a tracking error that scales with speed.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from qrover.core.arrays import Array
from qrover.core.jit import kernel
from qrover.robot.dynamics import (
    Disturbance,
    MotionState,
    VelocityLimits,
    follow_commands,
    get_velocity_limits,
    sample_disturbance,
)
from qrover.robot.spec import Robot

HEADING_COUNT = 16
_QUADRANT = np.array([1, 2 + 1j, 1 + 1j, 1 + 2j])
_STEPS = np.concatenate([_QUADRANT * 1j**turns for turns in range(4)])
HEADINGS = np.angle(_STEPS) % math.tau
COLUMN_STEPS, ROW_STEPS = np.rint([_STEPS.real, _STEPS.imag]).astype(np.int64)
MAX_STEP = 2  # Largest displacement of an action along either axis, in cells.

# Each action's direction of travel along its heading, and its change of heading index.
ACTION_COUNT = 6
MOVES = np.array([1, 1, 1, 0, 0, -1])
TURNS = np.array([0, 1, -1, 1, -1, 0])

_SAMPLE_COUNT = 32
_REPEAT_COUNT = 4  # Actions are timed in runs of a quarter turn, which share one acceleration.
_TRACKING_ERROR_SDS = 2.0


class MotionModel(NamedTuple):
    """What the robot's actions take, for positions `cell` metres apart."""

    cell: float
    durations: Array  # (HEADING_COUNT, ACTION_COUNT) mean seconds; inf if it is not available.
    tracking_error: float  # Bound on the deviation from a plan at full speed, in metres.


@functools.lru_cache(maxsize=16)
def learn_motion_model(robot: Robot, cell: float) -> MotionModel:
    """Estimate the model from simulated runs with sampled slip and latency."""
    rng, limits = np.random.default_rng(0), get_velocity_limits(robot)
    disturbances = [sample_disturbance(robot, rng) for _ in range(_SAMPLE_COUNT)]
    durations = np.full((len(_QUADRANT), ACTION_COUNT), np.inf)
    # A disc can always turn in place, so its routes need no reversing.
    can_reverse = robot.footprint is not None and limits.max_reverse > 0
    for heading, action in np.ndindex(durations.shape):
        if MOVES[action] >= 0 or can_reverse:
            distance = MOVES[action] * abs(_QUADRANT[heading]) * cell
            rotation = TURNS[action] * math.tau / HEADING_COUNT
            durations[heading, action] = _estimate_duration(
                limits, disturbances, float(distance), float(rotation)
            )
    return MotionModel(
        cell, np.tile(durations, (4, 1)), _estimate_tracking_error(robot, disturbances)
    )


def _estimate_duration(
    limits: VelocityLimits, disturbances: list[Disturbance], distance: float, rotation: float
) -> float:
    """Return the mean time to cover `distance` and `rotation` with the fastest command."""
    speed = limits.max_linear if distance >= 0 else limits.max_reverse
    nominal = max(abs(distance) / speed, abs(rotation) / limits.max_angular)
    # The first command is the straight motion that the run starts from.
    commands = np.array([[-math.inf, distance / nominal, 0], [0, distance / nominal, 0]])
    commands[1, 2] = rotation / nominal
    targets = _REPEAT_COUNT * abs(distance), _REPEAT_COUNT * abs(rotation)
    times = [_time_run(limits, each, commands, *targets, nominal / 8) for each in disturbances]
    return max(float(np.mean(times)) / _REPEAT_COUNT, nominal)


@kernel
def _time_run(
    limits: VelocityLimits,
    disturbance: Disturbance,
    commands: Array,
    distance: float,
    rotation: float,
    time_step: float,
) -> float:
    """Return the time from the last command's arrival until both targets are covered."""
    state = MotionState(0.0, 0.0, 0.0, commands[0, 1] * disturbance.linear_gain, 0.0)
    time, traveled = disturbance.latency, 0.0
    while True:
        previous = state
        state = follow_commands(state, commands, limits, disturbance, time, time + time_step)
        time += time_step
        traveled += math.hypot(state.x - previous.x, state.y - previous.y)
        if traveled >= distance and abs(state.heading) >= rotation:
            overshoot = min(
                (traveled - distance) / abs(state.linear) if distance else time_step,
                (abs(state.heading) - rotation) / abs(state.angular) if rotation else time_step,
            )
            return time - overshoot - disturbance.latency


def _estimate_tracking_error(robot: Robot, disturbances: list[Disturbance]) -> float:
    """Return how far a swerve at full speed deviates before feedback can correct it."""
    limits = get_velocity_limits(robot)
    commands = np.array([[-math.inf, limits.max_linear, 0], [0, *limits[:3:2]]])
    reaction_time = robot.latency_s + 2 * robot.control_period_s

    def compute_position(disturbance: Disturbance) -> tuple[float, float]:
        state = MotionState(0.0, 0.0, 0.0, limits.max_linear * disturbance.linear_gain, 0.0)
        return follow_commands(state, commands, limits, disturbance, 0.0, reaction_time)[:2]

    nominal = compute_position(Disturbance(1.0, 1.0, robot.latency_s))
    errors = [math.dist(compute_position(each), nominal) for each in disturbances]
    return _TRACKING_ERROR_SDS * math.sqrt(np.mean(np.square(errors)))
