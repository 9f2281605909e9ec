"""The yaw of a ROS map's origin, which the format defines but AMCL and Nav2's costmaps ignore."""

import math
from dataclasses import replace

import numpy as np

from qrover.core.errors import InputError
from qrover.maps.grid import FREE, Map

YAW_MODES = ("apply", "ignore")


def compute_yaw_displacement(grid: Map) -> float:
    """Return the largest distance in metres by which the yaw moves the center of a free cell."""
    if grid.origin.yaw == 0:
        return 0.0
    free = grid.cells == FREE
    rows = np.flatnonzero(free.any(axis=1))
    last_columns = free.shape[1] - 1 - free[rows, ::-1].argmax(axis=1)
    radius = np.hypot(rows + 0.5, last_columns + 0.5).max(initial=0) * grid.resolution
    return float(2 * radius * abs(math.sin(grid.origin.yaw / 2)))


def resolve_yaw(grid: Map, yaw: str | None) -> Map:
    """Return `grid` with its yaw kept ("apply") or set to 0 ("ignore"), or unchanged for None."""
    if yaw is None:
        return grid
    if yaw not in YAW_MODES:
        raise InputError(f"yaw must be 'apply' or 'ignore', got {yaw!r}")
    origin = grid.origin if yaw == "apply" else grid.origin._replace(yaw=0.0)
    return replace(grid, origin=origin, has_ambiguous_yaw=False)


def check_yaw_is_resolved(grid: Map) -> None:
    if grid.has_ambiguous_yaw:
        raise InputError(
            f"the origin of map {grid.name!r} has a yaw of {grid.origin.yaw:g} rad, which moves "
            f"free cells by up to {compute_yaw_displacement(grid):.2f} m; set `yaw='ignore'` if "
            "poses come from AMCL or Nav2, which ignore it, or `yaw='apply'` if they are in "
            "the rotated frame (or add `qrover_yaw: ignore` or `qrover_yaw: apply` to the file)"
        )
