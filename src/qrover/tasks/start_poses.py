"""Random start poses for the robot tasks."""

import math

from numpy import uint32, uint64

from qrover.core.jit import float32, inline
from qrover.core.rng import hash_uint64
from qrover.maps.grid import Pose2D


@inline
def to_unit_float(bits: uint64) -> float:
    """Return a number in [0, 1) from the low 32 bits."""
    return float(uint32(bits)) / 2**32


@inline
def sample_start_pose(x: float, y: float, spread: float, bits: uint64) -> Pose2D:
    """Return a float32 pose with any heading, in the square of width `spread` around (x, y)."""
    position_bits = hash_uint64(bits)
    return Pose2D(
        float32(x + (to_unit_float(position_bits) - 0.5) * spread),
        float32(y + (to_unit_float(position_bits >> uint64(32)) - 0.5) * spread),
        float32(to_unit_float(bits >> uint64(32)) * math.tau),
    )
