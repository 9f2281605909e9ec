"""Differential-drive kinematics, for kernels and for Python.

Angles are radians, counterclockwise. No function branches or reads memory, and every constant is
float32, so a loop over float32 poses compiles to vector instructions. float64 poses stay float64.
"""

import math

import numpy as np

from qrover.core.jit import float32, inline
from qrover.maps.grid import Pose2D

_HALF, _ONE = float32(0.5), float32(1)
_TURNS_PER_RADIAN = float32(1 / math.tau)
# 2π as a sum of two float32 values, so that wrapping an angle adds no drift.
_TAU_HIGH = float32(math.tau)
_TAU_LOW = float32(math.tau - float(_TAU_HIGH))
# Taylor coefficients of sin(x) / x and cos(x) in powers of x², accurate to 5e-7 for |x| ≤ π/2.
_SINC = tuple(float32((-1) ** power / math.factorial(2 * power + 1)) for power in range(6))
_COS = tuple(float32((-1) ** power / math.factorial(2 * power)) for power in range(6))


@inline
def _evaluate_series(terms: tuple[float, ...], angle: float) -> float:
    square = angle * angle
    tail = terms[3] + square * (terms[4] + square * terms[5])
    return terms[0] + square * (terms[1] + square * (terms[2] + square * tail))


@inline
def wrap_angle(angle: float) -> float:
    """Return the equivalent angle in [-π, π]."""
    turns: float = np.rint(angle * _TURNS_PER_RADIAN)
    return angle - turns * _TAU_HIGH - turns * _TAU_LOW


@inline
def compute_cos_sin(angle: float) -> tuple[float, float]:
    """Return the cosine and sine of `angle`, with an error below 1e-6."""
    return compute_wrapped_cos_sin(wrap_angle(angle))


@inline
def compute_wrapped_cos_sin(angle: float) -> tuple[float, float]:
    """`compute_cos_sin` for an `angle` in [-π, π]."""
    half_angle = _HALF * angle
    sin = half_angle * _evaluate_series(_SINC, half_angle)
    cos = _evaluate_series(_COS, half_angle)
    return _ONE - (sin + sin) * sin, (sin + sin) * cos


@inline
def advance_pose(pose: Pose2D, distance: float, rotation: float) -> Pose2D:
    """Return the axle's pose after a circular arc of length `distance` that turns by `rotation`.

    For constant velocities, `distance` is v × dt and `rotation` is ω × dt, at most π in magnitude.
    """
    half_rotation = _HALF * rotation
    chord = distance * _evaluate_series(_SINC, half_rotation)
    cos, sin = compute_cos_sin(pose.yaw + half_rotation)
    return Pose2D(pose.x + chord * cos, pose.y + chord * sin, wrap_angle(pose.yaw + rotation))


@inline
def shift_pose(pose: Pose2D, distance: float) -> Pose2D:
    """Return the pose `distance` ahead. A robot's center is `axle_m` ahead of its axle."""
    cos, sin = compute_cos_sin(pose.yaw)
    return Pose2D(pose.x + distance * cos, pose.y + distance * sin, pose.yaw)
