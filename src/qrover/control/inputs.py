"""Checks the time, the pose and the velocity of one call. Imports no Numba."""

import math
from typing import Any

from qrover.control.command import Status
from qrover.maps.grid import Map
from qrover.robot.spec import Robot

_MAX_COORDINATE_M = 1e9


class InputFaultError(Exception):
    """An input that the robot must stop for, with the status to report."""

    def __init__(self, status: Status, message: str) -> None:
        super().__init__(message)
        self.status: Status = status


def convert_times(time: Any, scan_time: Any) -> tuple[float, ...]:
    """Return the call's time and the scan's, which defaults to the call's."""
    times = _convert_numbers((time, time if scan_time is None else scan_time), 2)
    if times is None:
        message = f"time and scan_time must be finite seconds, got {time!r} and {scan_time!r}"
        raise InputFaultError("sensor_fault", message)
    return times


def convert_pose(pose: Any, grid: Map | None) -> tuple[float, ...]:
    """Return (x, y, heading), which must be on `grid` if there is one."""
    values = _convert_numbers(pose, 3)
    if values is None or max(map(abs, values)) > _MAX_COORDINATE_M:
        message = f"pose must be three finite numbers (x, y, heading), got {pose!r:.80}"
        raise InputFaultError("localization_fault", message)
    if grid is not None and grid.get_cell(values[0], values[1]) is None:
        message = f"pose ({values[0]:.2f}, {values[1]:.2f}) is off the map"
        raise InputFaultError("localization_fault", message)
    return values


def convert_velocity(velocity: Any, robot: Robot) -> tuple[float, ...]:
    """Return (linear, angular). Values far beyond the robot's limits must be in other units."""
    values = _convert_numbers(velocity, 2)
    max_linear = 3 * max(robot.max_linear_mps, robot.max_reverse_mps) + 1
    max_angular = 3 * robot.max_angular_radps + 3
    if values is None or abs(values[0]) > max_linear or abs(values[1]) > max_angular:
        message = (
            f"velocity must be (linear, angular) within {max_linear:.1f} m/s and "
            f"{max_angular:.1f} rad/s, got {velocity!r:.80}"
        )
        raise InputFaultError("sensor_fault", message)
    return values


def _convert_numbers(values: Any, count: int) -> tuple[float, ...] | None:
    """Return `values` as `count` finite floats, or None if they are anything else."""
    try:
        is_valid = len(values) == count and all(map(math.isfinite, values))
    except TypeError, OverflowError:
        return None
    return tuple(map(float, values)) if is_valid else None
