"""Refines the localizer's pose, and detects scans that contradict the map.

A localizer's estimate jitters and is off by centimetres, which would make the steering noisy and
smear remembered obstacles. The filter integrates the measured velocity, drifts toward the given
pose, and aligns each scan with the map. It never departs from the given pose by more than a few
standard deviations of the robot's pose error.
"""

import math
from typing import NamedTuple

import numpy as np

from qrover.core.arrays import Array
from qrover.core.jit import allocating_kernel, inline, kernel
from qrover.maps.grid import Pose2D
from qrover.maps.raycast import cast_ray
from qrover.robot.dynamics import clip
from qrover.robot.kinematics import advance_pose
from qrover.robot.spec import Robot

type Pose = tuple[float, float, float]

_BLEND_TIME_S = 4.0  # Time constant of the drift toward the given pose.
_ALIGNMENT_INTERVAL_S = 0.15
_MATCH_POINT_COUNT = 72
_NORMAL_OFFSET = 3  # A surface normal is estimated from the points this many indices away.
_MAX_MATCH_RANGE_M = 10.0
_MATCH_GATE_M = 0.3  # An echo agrees with the map if it is this close to the expected range.
_MATCH_SD_M = 0.04  # Error of one matched point, with the map's own error.
_PRIOR_SD = 0.02  # Error of the predicted pose, in metres and radians.


class ScanMatch(NamedTuple):
    """A scan's alignment with the map. The fractions are of the echoes that were compared."""

    x: float
    y: float
    heading: float
    agreeing_fraction: float
    penetrating_fraction: float  # Echoes from beyond a mapped obstacle.

    @property
    def is_contradiction(self) -> bool:
        """Whether the pose must be wrong. Unmapped obstacles shorten beams, so they never count."""
        return self.agreeing_fraction < 0.4 and self.penetrating_fraction > 0.25


class PoseFilter:
    """The pose estimate in the grid frame."""

    def __init__(self, robot: Robot) -> None:
        self.pose: Pose = 0.0, 0.0, 0.0
        self._max_offset = max(3 * robot.position_error_m, 0.15)
        self._max_turn = math.radians(max(3 * robot.heading_error_deg, 7))
        self._sensor_position = float(robot.lidar_x_m), float(robot.lidar_y_m)
        self._given_pose: Pose = self.pose
        self._velocity = 0.0, 0.0
        self._update_count = 0
        self._unaligned_time = math.inf

    @property
    def needs_alignment(self) -> bool:
        """Whether the next scan should be aligned with the map."""
        return self._unaligned_time > _ALIGNMENT_INTERVAL_S

    def reset(self) -> None:
        """Discard the estimate, so that the next pose is taken as it is."""
        self._update_count = 0

    def update(self, pose: Pose, velocity: tuple[float, float], elapsed: float) -> bool:
        """Advance the estimate by `elapsed` seconds. Returns whether `pose` has jumped."""
        mean_velocity = [(a + b) / 2 for a, b in zip(velocity, self._velocity, strict=True)]
        predicted = extrapolate_pose(self.pose, mean_velocity[0], mean_velocity[1], elapsed)
        has_jumped = self._update_count > 0 and (
            math.dist(predicted[:2], pose[:2]) > 2 * self._max_offset + abs(velocity[0]) * elapsed
            or abs(math.remainder(pose[2] - predicted[2], math.tau))
            > 2 * self._max_turn + abs(velocity[1]) * elapsed
        )
        self._update_count = 1 if has_jumped else self._update_count + 1
        self._given_pose, self._velocity = pose, velocity
        self._unaligned_time = (
            self._unaligned_time + elapsed if self._update_count > 1 else math.inf
        )
        gain = 1.0 if self._update_count == 1 else min(elapsed / _BLEND_TIME_S, 1.0)
        blended = (
            predicted[0] + gain * (pose[0] - predicted[0]),
            predicted[1] + gain * (pose[1] - predicted[1]),
            predicted[2] + gain * math.remainder(pose[2] - predicted[2], math.tau),
        )
        self.pose = limit_pose_offset(blended, pose, self._max_offset, self._max_turn)
        return has_jumped

    def align_scan(self, points: Array, scan_age: float, blocked: Array, pixel: float) -> bool:
        """Correct the estimate with a scan's `points`. Returns whether they contradict the map."""
        linear, angular = self._velocity
        pose = extrapolate_pose(self.pose, linear, angular, -scan_age)
        for _ in range(4 if self._unaligned_time == math.inf else 1):
            match = match_scan(blocked, pixel, points, pose, self._sensor_position)
            pose = match.x, match.y, match.heading
        self._unaligned_time = 0.0
        if not match.is_contradiction:
            pose = extrapolate_pose(pose, linear, angular, scan_age)
            self.pose = limit_pose_offset(pose, self._given_pose, self._max_offset, self._max_turn)
        return match.is_contradiction


@kernel
def extrapolate_pose(pose: Pose, linear: float, angular: float, duration: float) -> Pose:
    """Return the pose after `duration` seconds at a constant velocity."""
    x, y, heading = advance_pose(Pose2D(*pose), linear * duration, angular * duration)
    return x, y, heading


def limit_pose_offset(pose: Pose, reference: Pose, max_offset: float, max_turn: float) -> Pose:
    """Return the pose nearest to `pose` within `max_offset` and `max_turn` of `reference`."""
    dx, dy = pose[0] - reference[0], pose[1] - reference[1]
    scale = min(max_offset / max(math.hypot(dx, dy), 1e-12), 1.0)
    turn = clip(math.remainder(pose[2] - reference[2], math.tau), -max_turn, max_turn)
    return reference[0] + scale * dx, reference[1] + scale * dy, reference[2] + turn


@inline
def transform_point(pose: Pose, x: float, y: float) -> tuple[float, float]:
    """Return the point (x, y) of the frame at `pose` in the frame that `pose` is given in."""
    cos, sin = math.cos(pose[2]), math.sin(pose[2])
    return pose[0] + x * cos - y * sin, pose[1] + x * sin + y * cos


@allocating_kernel
def match_scan(
    blocked: Array, pixel: float, points: Array, pose: Pose, sensor_position: tuple[float, float]
) -> ScanMatch:
    """Align `points` with the map by one step of robust point-to-line ICP from `pose`.

    An echo corresponds to the map's first obstacle along the same beam, so it never matches the
    far side of a thin wall.
    """
    sensor_x, sensor_y = transform_point(pose, sensor_position[0], sensor_position[1])
    # Each row is a residual's derivatives by x, y and heading in the robot's frame, and its value.
    rows = np.empty((_MATCH_POINT_COUNT, 4))
    row_count = compared_count = agreeing_count = penetrating_count = 0
    stride = len(points) // _MATCH_POINT_COUNT + 1
    for index in range(_NORMAL_OFFSET, len(points) - _NORMAL_OFFSET, stride):
        x, y = points[index, 0], points[index, 1]
        measured = math.sqrt(x * x + y * y)
        if measured > _MAX_MATCH_RANGE_M:
            continue
        gate = _MATCH_GATE_M + 0.03 * measured
        bearing = pose[2] + math.atan2(y, x)
        error = measured - cast_ray(
            blocked, pixel, sensor_x, sensor_y, bearing, measured + 2 * gate
        )
        compared_count += 1
        agreeing_count += abs(error) <= gate
        penetrating_count += error > gate
        normal_x, normal_y = _estimate_normal(points, index)
        if abs(error) <= gate and (normal_x or normal_y):
            moment = normal_y * (x + sensor_position[0]) - normal_x * (y + sensor_position[1])
            rows[row_count] = (
                normal_x,
                normal_y,
                moment,
                error * (normal_x * x + normal_y * y) / measured,
            )
            row_count += 1
    correction = _solve_robust_least_squares(rows[:row_count])
    x, y = transform_point(pose, correction[0], correction[1])
    total = max(compared_count, 1)
    return ScanMatch(
        x, y, pose[2] + correction[2], agreeing_count / total, penetrating_count / total
    )


@inline
def _estimate_normal(points: Array, index: int) -> tuple[float, float]:
    """Return the unit normal of the surface at a point, or (0, 0) if it is not straight there."""
    before, after = points[index - _NORMAL_OFFSET], points[index + _NORMAL_OFFSET]
    length = math.sqrt((after[0] - before[0]) ** 2 + (after[1] - before[1]) ** 2)
    normal_x, normal_y = (before[1] - after[1]) / length, (after[0] - before[0]) / length
    bulge = normal_x * (points[index, 0] - before[0]) + normal_y * (points[index, 1] - before[1])
    return (normal_x, normal_y) if 0 < length < 1 and abs(bulge) < _MATCH_SD_M else (0.0, 0.0)


@allocating_kernel
def _solve_robust_least_squares(rows: Array) -> Array:
    """Return the correction that minimizes the Cauchy loss of the residuals plus the prior."""
    correction = np.zeros(3)
    for _ in range(4):
        hessian, gradient = np.zeros((3, 3)), np.zeros(3)
        for row in rows:
            residual = (
                row[3] + row[0] * correction[0] + row[1] * correction[1] + row[2] * correction[2]
            )
            weight = 1 / (_MATCH_SD_M**2 + 4 * residual**2)
            for i in range(3):
                gradient[i] += weight * row[i] * row[3]
                for j in range(3):
                    hessian[i, j] += weight * row[i] * row[j]
        for _ in range(20):  # Gauss-Seidel, which needs no LAPACK.
            for i in range(3):
                slope = gradient[i] + correction[i] / _PRIOR_SD**2
                for j in range(3):
                    slope += hessian[i, j] * correction[j]
                correction[i] -= slope / (hessian[i, i] + 1 / _PRIOR_SD**2)
    return correction
