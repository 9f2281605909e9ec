"""Validation of a goal: its coordinates, and whether the robot can reach it."""

import bisect
from collections.abc import Sequence
from typing import Any

import numpy as np

from qrover.core.arrays import Array
from qrover.core.errors import InputError
from qrover.core.validation import to_builtin
from qrover.maps.grid import FREE, MAX_COORDINATE_M, UNKNOWN, Map
from qrover.robot.clearance import (
    CONTACT_CLEARANCE,
    MIN_START_CLEARANCE,
    get_required_gap,
    make_no_free_space_error,
)
from qrover.robot.collision import disc_collides
lazy from qrover.tasks.navigation.free_space import FreeSpace

_MIN_ROOM_WIDTH_RADII = 22  # A smaller room, cut off from a far larger area, is no usable region.


def validate_goal(goal: Sequence[float] | None) -> tuple[float, float]:
    if goal is None:
        raise InputError("this map has no default goal; give `goal=(X, Y)` in meters")
    values: Any = to_builtin(goal)
    try:
        x, y = map(float, () if isinstance(values, str | bytes) else values)
    except TypeError, ValueError, OverflowError:
        x = y = np.nan
    if not (abs(x) < MAX_COORDINATE_M and abs(y) < MAX_COORDINATE_M):
        raise InputError(f"goal must be two finite numbers, x and y in meters, got {goal!r:.80}")
    return x, y


def find_goal_index(
    space: FreeSpace, source: Map, goal: tuple[float, float], nodes: Array, regions: Array
) -> int:
    """Return the index of the start node nearest to `goal`, or raise an error with the cause.

    `nodes` are those with `MIN_START_CLEARANCE`, and `regions` their connected regions.
    """
    robot, lattice = space.robot, space.lattice
    if not len(nodes):
        raise make_no_free_space_error(source.name, robot)
    areas = np.bincount(regions) * lattice.spacing**2
    is_usable = areas >= min(areas.max() / 4, (_MIN_ROOM_WIDTH_RADII * robot.radius_m) ** 2)
    distances = np.where(is_usable[regions], lattice.measure_distances(nodes, space.goal), np.inf)
    index = int(distances.argmin())
    x, y = space.map.origin.to_map(*lattice.get_points(nodes[[index]])[0].tolist())
    digits = 2 if robot.radius_m >= 0.05 else 3
    hint = f"the nearest valid goal is `goal=({x:.{digits}f}, {y:.{digits}f})`"

    if (cell := source.get_cell(*goal)) is None:
        cause = "is off the map, which spans x {:.2f} to {:.2f} and y {:.2f} to {:.2f}"
        cause = cause.format(*source.bounds)
    elif cell != FREE:
        cause = "is in unexplored space" if cell == UNKNOWN else "is in a wall or an obstacle"
    elif disc_collides(space.clearance_map.grid, *space.goal, robot.radius_m):
        cause = f"is too close to a wall for a robot of radius {robot.radius_m:g} m"
    elif distances[index] <= min(robot.arrival_m, 2 * robot.radius_m):
        return index
    elif gap := _measure_widest_gap(space, nodes[is_usable[regions]]):
        cause = f"is behind a gap of {gap:.2f} m"
        hint = (
            f"a robot of radius {robot.radius_m:g} m requires {get_required_gap(robot):.2f} m, "
            "which leaves half a radius on each side"
        )
    else:
        cause = "is shut in: no opening joins it to the main free space"
    raise InputError(f"the goal ({goal[0]:g}, {goal[1]:g}) {cause}; {hint}")


def _measure_widest_gap(space: FreeSpace, targets: Array) -> float:
    """Return the bottleneck of the widest path from the goal to any of `targets`; 0 if none."""
    goal_node = space.lattice.get_nodes(np.array([space.goal]))

    def is_cut_off(min_clearance: int) -> bool:
        nodes, regions = space.lattice.find_regions(min_clearance)
        goal_regions = regions[nodes == goal_node]
        return not np.isin(goal_regions, regions[nodes.searchsorted(targets)]).any()

    clearance = bisect.bisect_left(range(1, MIN_START_CLEARANCE + 1), True, key=is_cut_off)
    return 2 * clearance / CONTACT_CLEARANCE * space.robot.radius_m
