"""What a small gap to an obstacle costs. The value table and the rollouts share this model."""

from typing import NamedTuple

from qrover.core.jit import inline
from qrover.robot.dynamics import clip

_MIN_SPEED_FRACTION = 0.2
_SQUEEZE_WIDTH_M, _SQUEEZE_SECONDS_PER_METRE = 0.04, 10.0


class ClearanceCost(NamedTuple):
    """Gaps in metres."""

    margin: float  # Smallest gap allowed.
    full_speed_gap: float  # Smallest gap at which full speed is allowed.
    clearance: float  # Gap below which `weight` applies.
    weight: float
    max_gap: float  # Gap above which nothing is charged.
    squeeze_weight: float  # Extra cost at the margin, which only the table charges.


def create_clearance_cost(
    margin: float, clearance: float, weight: float, tracking_error: float, max_speed: float
) -> ClearanceCost:
    """Return the cost model of a robot with `tracking_error` metres at `max_speed`."""
    full_speed_gap = margin + max(tracking_error, 1e-3)
    max_gap = max(full_speed_gap, clearance, margin + _SQUEEZE_WIDTH_M)
    return ClearanceCost(
        margin, full_speed_gap, clearance, weight, max_gap, _SQUEEZE_SECONDS_PER_METRE * max_speed
    )


@inline
def compute_speed_fraction(cost: ClearanceCost, gap: float) -> float:
    """Return the fraction of full speed at which the tracking error fits in `gap`."""
    return clip((gap - cost.margin) / (cost.full_speed_gap - cost.margin), _MIN_SPEED_FRACTION, 1.0)


@inline
def compute_proximity_cost(cost: ClearanceCost, gap: float) -> float:
    """Return the extra cost at `gap`, per second of driving at full speed."""
    return cost.weight * max(1 - gap * (1 / cost.clearance), 0.0) ** 2


@inline
def compute_cost_factor(cost: ClearanceCost, gap: float) -> float:
    """Return a table's cost of driving at `gap`, over that in open space.

    A gap that barely exceeds the margin costs extra: such a passage takes maneuvering, and may
    prove too narrow once the robot is in it.
    """
    squeeze_cost = cost.squeeze_weight * max(1 - (gap - cost.margin) / _SQUEEZE_WIDTH_M, 0.0)
    return 1 / compute_speed_fraction(cost, gap) + compute_proximity_cost(cost, gap) + squeeze_cost
