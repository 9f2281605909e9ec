"""The error of a localizer's pose estimate, as a first-order autoregressive process.

    error' = correlation × error + √(1 - correlation²) × N(0, σ²)

x, y and yaw are independent, and each keeps its standard deviation σ at every step. A localizer's
error persists for seconds, so unlike white noise it does not average out along a path.
"""

import math
from typing import NamedTuple

from numpy import uint64

from qrover.core.jit import float32, inline
from qrover.core.rng import sample_normal
from qrover.maps.grid import Pose2D


class PoseErrorModel(NamedTuple):
    position_std: float  # In meters, along each axis.
    yaw_std: float  # In radians.
    correlation: float  # Between consecutive steps.
    innovation_scale: float  # √(1 - correlation²).


def make_pose_error_model(
    position_std: float, yaw_std: float, correlation_steps: float
) -> PoseErrorModel:
    """Return a model whose autocorrelation falls to 1/e in `correlation_steps`, from 0 to inf."""
    correlation = math.exp(-1 / correlation_steps) if correlation_steps else 0.0
    values = position_std, yaw_std, correlation, math.sqrt(1 - correlation**2)
    return PoseErrorModel(*map(float32, values))


@inline
def sample_pose_error(model: PoseErrorModel, random_bits: uint64) -> Pose2D:
    """Draw an error from the stationary distribution, using the low 36 of `random_bits`."""
    return Pose2D(
        model.position_std * sample_normal(random_bits),
        model.position_std * sample_normal(random_bits >> uint64(12)),
        model.yaw_std * sample_normal(random_bits >> uint64(24)),
    )


@inline
def advance_pose_error(model: PoseErrorModel, error: Pose2D, random_bits: uint64) -> Pose2D:
    """Return the error one step later, using the low 36 of `random_bits`."""
    innovation = sample_pose_error(model, random_bits)
    return Pose2D(
        model.correlation * error.x + model.innovation_scale * innovation.x,
        model.correlation * error.y + model.innovation_scale * innovation.y,
        model.correlation * error.yaw + model.innovation_scale * innovation.yaw,
    )
