"""Goals: named poses, their validation, and the region in which the robot has arrived."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from qrover.core.errors import InputError
from qrover.core.validation import read_yaml

type GoalPose = tuple[float, ...]  # (x, y) or (x, y, heading), in the map frame.

_MAX_COORDINATE_M = 1e9


class GoalRegion(NamedTuple):
    """A goal in the grid frame. `heading` is NaN if any heading will do."""

    x: float
    y: float
    heading: float
    tolerance: float
    heading_tolerance: float
    stop_radius: float  # The robot brakes so as to stop this far from the goal.

    def contains_pose(self, x: float, y: float, heading: float, scale: float = 1.0) -> bool:
        """Return whether a pose is within `scale` times the tolerances."""
        return math.hypot(x - self.x, y - self.y) <= scale * self.tolerance and (
            math.isnan(self.heading)
            or abs(math.remainder(heading - self.heading, math.tau))
            <= scale * self.heading_tolerance
        )


def validate_goal(values: Any, name: str = "goal") -> GoalPose:
    """Return `values` as (x, y) or (x, y, heading)."""
    try:
        goal = () if isinstance(values, str | Mapping) else tuple(map(float, values))
    except TypeError, ValueError, OverflowError:
        goal = ()
    if len(goal) not in (2, 3) or not all(abs(value) < _MAX_COORDINATE_M for value in goal):
        raise InputError(
            f"{name} must be [x, y] or [x, y, heading], as finite numbers in metres and radians, "
            f"got {values!r:.80}"
        )
    if len(goal) == 3 and abs(goal[2]) > 2 * math.tau:
        raise InputError(f"the heading of {name} must be in radians, within ±4π, got {goal[2]:g}")
    return goal


def load_goals(source: str | Path | Mapping[str, Any] | None) -> dict[str, GoalPose]:
    """Return the named goals of a mapping or of a YAML file of `name: [x, y, heading]` lines."""
    if isinstance(source, str | Path):
        source = read_yaml(Path(source).expanduser())
    if source is None:
        return {}
    if not isinstance(source, Mapping):
        raise InputError(f"goals must be a YAML file or map names to poses, got {source!r:.80}")
    return {str(name): validate_goal(pose, f"goal {name!r}") for name, pose in source.items()}
