"""How people move near the robot, what it costs to pass them, and how fast it may.

A person walks on at a constant velocity, but stops short of the robot. Since some people do not
stop, crossing the path that they would have taken is a soft cost.

`people` is (n, 5): x, y, radius, and x and y velocity. `positions` is (n, 2), and follows them
through a rollout.
"""

import math
from typing import NamedTuple

from qrover.core.arrays import Array
from qrover.core.jit import inline
from qrover.robot.dynamics import MotionState
from qrover.robot.kinematics import compute_cos_sin

PERSONAL_SPACE_M = 0.15  # A person stops at this gap, plus the robot's stopping distance.
_PREDICTION_TIME_S = 2.5


class PeopleModel(NamedTuple):
    """Lengths are metres, and costs are seconds."""

    robot_radius: float
    max_speed: float
    margin: float  # Smallest gap that a plan leaves.
    reaction_time: float  # At a speed v, the robot stops in v × (this + v × `braking_factor`).
    braking_factor: float
    latency: float
    clearance: float  # Gap to a position on a person's path below which `weight` applies.
    weight: float  # Per second at full speed, at a gap of zero.
    standing_weight: float  # Added to the fraction of full speed, so that the robot gives way.


@inline
def reset_positions(people: Array, positions: Array) -> None:
    """Set `positions` to those at the start of a rollout."""
    for index in range(len(people)):
        positions[index, 0], positions[index, 1] = people[index, 0], people[index, 1]


@inline
def predict_step(
    model: PeopleModel, people: Array, positions: Array, state: MotionState, duration: float
) -> None:
    """Advance `positions` by `duration` seconds, with the robot at `state`."""
    for index in range(len(people)):
        dx, dy = positions[index, 0] - state.x, positions[index, 1] - state.y
        walk_time = min(_compute_walk_time(model, people[index], dx, dy, state.linear), duration)
        positions[index, 0] += walk_time * people[index, 3]
        positions[index, 1] += walk_time * people[index, 4]


@inline
def predict_stop(
    model: PeopleModel, person: Array, route: Array, x: float, y: float, speed: float
) -> bool:
    """Advance `person` while the robot follows `route` from (x, y), and return whether it stops."""
    if not (person[3] or person[4]):
        return True
    time = 0.0
    for index in range(1, len(route)):
        duration = math.hypot(route[index, 0] - x, route[index, 1] - y) / speed
        walk_time = min(
            _compute_walk_time(model, person, person[0] - x, person[1] - y, speed), duration
        )
        person[0], person[1] = person[0] + walk_time * person[3], person[1] + walk_time * person[4]
        x, y, time = route[index, 0], route[index, 1], time + duration
        if walk_time < duration or time > _PREDICTION_TIME_S:
            return walk_time < duration
    return False


@inline
def _compute_walk_time(
    model: PeopleModel, person: Array, dx: float, dy: float, linear: float
) -> float:
    """Return about how long `person`, at (dx, dy) from the robot, can walk before stopping."""
    approach = -(dx * person[3] + dy * person[4])
    if approach <= 0:
        return math.inf
    speed, distance = abs(linear), math.sqrt(dx * dx + dy * dy)
    stopping_distance = speed * (model.reaction_time + model.latency + speed * model.braking_factor)
    gap = distance - person[2] - model.robot_radius - PERSONAL_SPACE_M - stopping_distance
    return float(max(gap, 0.0) * distance / approach)


@inline
def compute_max_speed(model: PeopleModel, distance: float) -> float:
    """Return the speed from which the robot stops in `distance`."""
    root = math.sqrt(model.reaction_time**2 + 4 * model.braking_factor * distance)
    return (root - model.reaction_time) / (2 * model.braking_factor)


@inline
def limit_speed(
    model: PeopleModel, people: Array, positions: Array, state: MotionState, linear: float
) -> float:
    """Return `linear`, reduced so that the robot passes the safety check's test for people."""
    if not len(people):
        return linear
    cos, sin = compute_cos_sin(state.heading)
    speed, direction = abs(linear), math.copysign(1.0, linear)
    for index in range(len(people)):
        dx, dy = positions[index, 0] - state.x, positions[index, 1] - state.y
        ahead = direction * (dx * cos + dy * sin)
        if ahead > 0:
            distance = math.sqrt(dx * dx + dy * dy)
            gap = distance - people[index, 2] - model.robot_radius - model.margin
            travel = max(gap, 0.0) * distance / ahead
            if speed * (model.reaction_time + speed * model.braking_factor) > travel:
                speed = compute_max_speed(model, travel)
    return direction * speed


@inline
def compute_crossing_cost_rate(
    model: PeopleModel, people: Array, state: MotionState, time: float
) -> float:
    """Return the cost per second of being at `state` at `time`, if nobody stops for the robot."""
    if not len(people):
        return 0.0
    rate = 0.0
    cos, sin = compute_cos_sin(state.heading)
    for index in range(len(people)):
        velocity_x, velocity_y = people[index, 3], people[index, 4]
        dx = people[index, 0] + time * velocity_x - state.x
        dy = people[index, 1] + time * velocity_y - state.y
        max_distance = people[index, 2] + model.robot_radius + model.clearance
        if dx * dx + dy * dy < max_distance**2 and (velocity_x or velocity_y):
            intrusion = min((max_distance - math.sqrt(dx * dx + dy * dy)) / model.clearance, 1.0)
            # Waiting helps with a person who crosses, but not with one who comes head-on.
            crossing = (velocity_y * cos - velocity_x * sin) ** 2 / (velocity_x**2 + velocity_y**2)
            rate += (crossing * intrusion) ** 2
    return rate * model.weight * (model.standing_weight + abs(state.linear) / model.max_speed)
