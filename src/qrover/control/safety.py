"""The safety check: a command is sent only if the robot can then stop in space that it has seen.

The stop that is checked is the one that a zero command gives, so it is also what happens after a
fault. If no candidate passes, the robot brakes along the stop that the previous command passed.
"""

import math
from typing import NamedTuple

import numpy as np

from qrover.control.costmap import Surroundings
from qrover.control.localization import transform_point
from qrover.control.obstacle_field import compute_gap
from qrover.control.visibility import is_seen_since
from qrover.core.arrays import Array
from qrover.core.jit import inline, kernel
from qrover.robot.dynamics import (
    GAIN_SD_PER_SLIP,
    LATENCY_SPREAD,
    MotionState,
    VelocityLimits,
    advance_motion,
    approach_velocity,
    get_velocity_limits,
)
from qrover.robot.footprint import Footprint, compute_extent, sample_outline
from qrover.robot.spec import Robot

_MARGIN_FRACTION = 0.6  # Below the planner's margin, so that its plans pass despite range noise.
_GAIN_SDS = 2.0
_STEP_M = 0.03  # Largest motion of the outline between two checked poses.
# Errors of heading and speed add up over a stop, so the margin grows beyond its first part.
_EXACT_STOP_M, _MARGIN_PER_METRE = 0.3, 0.05
_CREEP_SPEED_MPS = 0.3
_PROBE_OFFSETS = (0.15, 0.325, 0.5, 0.675, 0.85)  # Fractions of the body's width.


class SafetyModel(NamedTuple):
    """The robot as the safety check sees it."""

    footprint: Footprint
    limits: VelocityLimits
    margin: float
    max_gain: float  # The robot may be faster than commanded by this factor.
    extra_latency: float  # The latency may be longer than specified by this many seconds.
    front_probes: Array  # (n, 2) points of the outline that lead when driving forward.
    rear_probes: Array


def create_safety_model(robot: Robot, footprint: Footprint, margin: float) -> SafetyModel:
    """Return the model for `robot`, where the planner keeps `margin` metres from obstacles."""
    outline = sample_outline(footprint, footprint.outer_radius / 50)
    low, width = outline[:, 1].min(), np.ptp(outline[:, 1])
    bands = [
        outline[abs(outline[:, 1] - low - each * width) < width / 20] for each in _PROBE_OFFSETS
    ]
    front, rear = (
        np.array([band[select(band[:, 0])] for band in bands]) for select in (np.argmax, np.argmin)
    )
    # A narrow sensor never sees the front's outer parts from nearby; memory alone covers those.
    dx, dy = (front - (robot.lidar_x_m - footprint.inner_radius / 4, robot.lidar_y_m)).T
    is_required = is_in_view(robot, np.arctan2(dy, dx))
    is_required[len(front) // 2] = True
    return SafetyModel(
        footprint,
        get_velocity_limits(robot),
        _MARGIN_FRACTION * margin,
        1 + _GAIN_SDS * GAIN_SD_PER_SLIP * robot.slip,
        LATENCY_SPREAD * robot.latency_s,
        front[is_required],
        rear,
    )


@kernel
def select_safe_command(
    model: SafetyModel,
    surroundings: Surroundings,
    state: MotionState,
    previous: tuple[float, float],
    desired: tuple[float, float],
    period: float,
    hold_time: float,
) -> tuple[float, float]:
    """Return the safe command nearest to `desired`, or else the hardest braking.

    `state` is where the robot will be when the command arrives. A safe command differs from
    `previous` by at most `period` seconds of acceleration, and stands for `hold_time` seconds.
    """
    # `state` is predicted with no slip, but the wheels may run faster than commanded by `max_gain`.
    speed = min(abs(state.linear), abs(previous[0]))
    linear = math.copysign(max(abs(state.linear), speed * model.max_gain), state.linear)
    fastest_state = MotionState(state.x, state.y, state.heading, linear, state.angular)
    braking = approach_velocity(model.limits, previous, (0.0, 0.0), period)
    for angular_weight in (1.0, 0.5, 0.0):
        for linear_weight in (1.0, 0.75, 0.5, 0.25, 0.0):
            linear = braking[0] + linear_weight * (desired[0] - braking[0])
            angular = braking[1] + angular_weight * (desired[1] - braking[1])
            if can_stop(model, surroundings, fastest_state, (linear, angular), hold_time):
                return linear, angular
    # Such wheels start to brake at once only if the command drops by that factor too.
    speed = min(abs(previous[0]), abs(state.linear) / model.max_gain)
    reduced = math.copysign(speed, previous[0]), previous[1]
    return approach_velocity(model.limits, reduced, (0.0, 0.0), period)


@kernel
def can_stop(
    model: SafetyModel,
    surroundings: Surroundings,
    state: MotionState,
    command: tuple[float, float],
    hold_time: float,
) -> bool:
    """Return whether `command` followed by a zero command keeps the margin in seen space.

    A robot that is already within the margin may move only so that the gap does not shrink.
    """
    field, footprint, start = surroundings.field, model.footprint, state
    min_gap = compute_gap(field, footprint, state.x, state.y, state.heading, model.margin) - 1e-6
    target = command[0] * model.max_gain, command[1] * model.max_gain
    remaining_hold = hold_time + model.extra_latency
    while remaining_hold > 0 or state.linear or state.angular:
        target = target if remaining_hold > 0 else (0.0, 0.0)
        speed = max(abs(state.linear), abs(target[0]))
        speed += max(abs(state.angular), abs(target[1])) * footprint.outer_radius
        duration = _STEP_M / max(speed, _STEP_M)
        duration = min(duration, remaining_hold) if remaining_hold > 0 else duration
        previous, state = state, advance_motion(state, target, model.limits, duration)
        remaining_hold -= duration
        distance = math.sqrt((state.x - start.x) ** 2 + (state.y - start.y) ** 2)
        gap = min_gap + _MARGIN_PER_METRE * max(distance - _EXACT_STOP_M, 0.0)
        gap = min(gap, 0.9 * (field.max_distance - footprint.outer_radius))  # All that it measures.
        if compute_gap(field, footprint, state.x, state.y, state.heading, gap + 1e-6) < gap:
            return False
        if not _is_clear_of_people(model, surroundings, command[0], start, state):
            return False
        direction = command[0] if command[0] else start.linear
        if (
            command[0]
            and previous.linear + state.linear
            and not is_leading_edge_seen(model, surroundings, state, direction)
        ):
            return False
    return True


@inline
def _is_clear_of_people(
    model: SafetyModel,
    surroundings: Surroundings,
    linear: float,
    start: MotionState,
    state: MotionState,
) -> bool:
    """Return whether the body at `state` is clear of all positions that people can step to.

    An untracked obstacle may as well be a box, so it only slows the command `linear` to a creep.
    """
    people, points = surroundings.people, surroundings.mobile_points
    for index in range(len(people)):
        if _enters_half_plane(
            model, people[index, 0], people[index, 1], people[index, 2], start, state
        ):
            return False
    for index in range(len(points) if abs(linear) > _CREEP_SPEED_MPS else 0):
        if _enters_half_plane(model, points[index, 0], points[index, 1], 0.0, start, state):
            return False
    return True


@inline
def _enters_half_plane(
    model: SafetyModel, x: float, y: float, radius: float, start: MotionState, state: MotionState
) -> bool:
    """Return whether the body at `state` is where the disc at (x, y) can step to.

    A person does not walk toward a robot that is this near, but may start in any other direction
    at any time. That is a half-plane, whose edge is perpendicular to the line of sight at `start`.
    """
    dx, dy = x - start.x, y - start.y
    distance = math.sqrt(dx * dx + dy * dy)
    max_extent = distance - radius - model.margin
    advance = ((state.x - start.x) * dx + (state.y - start.y) * dy) / distance
    if advance + model.footprint.outer_radius <= max_extent:
        return False
    bearing = math.atan2(dy, dx)
    max_extent = max(max_extent, compute_extent(model.footprint, bearing - start.heading))
    return advance + compute_extent(model.footprint, bearing - state.heading) > max_extent + 1e-3


@inline
def is_leading_edge_seen(
    model: SafetyModel, surroundings: Surroundings, state: MotionState, direction: float
) -> bool:
    """Return whether the front, or the rear if `direction` is negative, is in seen space."""
    probes = model.front_probes if direction >= 0 else model.rear_probes
    for index in range(len(probes)):
        x, y = transform_point(
            (state.x, state.y, state.heading), probes[index, 0], probes[index, 1]
        )
        if not is_seen_since(surroundings.visibility, x, y, surroundings.min_seen_tick):
            return False
    return True


def is_in_view(robot: Robot, bearings: Array) -> Array:
    """Return which `bearings` on the robot its range sensor covers."""
    centers, width = ([0.0], robot.lidar_fov_deg)
    if not robot.has_lidar:
        centers, width = list(robot.beams_deg), max(robot.beam_width_deg, 15)
    offsets = bearings[:, None] - np.radians(np.add(centers, robot.lidar_yaw_deg))
    is_covered: Array = (np.cos(offsets) >= math.cos(math.radians(width) / 2) - 1e-9).any(axis=1)
    return is_covered
