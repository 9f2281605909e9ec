"""Measures of a map's difficulty: the two of Kamei and Ishikawa, and four more."""

import math
from typing import NamedTuple

import numpy as np

from qrover.core.arrays import Array, golden_ratio_sequence
from qrover.core.jit import inline, kernel
from qrover.robot.clearance import CONTACT_CLEARANCE
from qrover.robot.kinematics import wrap_angle
from qrover.tasks.navigation.free_space import FreeSpace

_PATH_COUNT = 200
_PAPER_SECTORS = 8
_MEAN_INITIAL_TURN_DEG = 90
_END_NODE_COUNT = 12  # A path's ends may lie beside a wall without being in a passage.


class Complexity(NamedTuple):
    """The paths start evenly over the free space, avoid narrow gaps, and are smoothed."""

    states: int  # The paper's: reachable cells two steps wide, times 8 sectors.
    turns: float  # The paper's: the fraction of a path's actions that are turns.
    actions: float  # The mean number on a path.
    narrowest_m: float  # The first decile of each path's narrowest passage; at most 5.1 radii.
    pinched: float  # The fraction of the reachable area that is near a bottleneck.
    cramped: float  # The fraction of it that is less than half a radius clear of obstacles.


def measure_complexity(space: FreeSpace) -> Complexity:
    robot, cell_size = space.robot, 2 * space.robot.step_m
    is_reachable = np.zeros([math.ceil(length / cell_size) for length in space.map.size], bool)
    is_reachable[tuple((space.reachable / cell_size).astype(np.int32).T)] = True

    indices = (golden_ratio_sequence(_PATH_COUNT) * len(space.starts)).astype(int)
    path = np.empty(len(space.reachable), np.int64)
    length, rotation, clearance = np.transpose(
        [
            _measure_path(space.lattice.clearance, space.next_nodes, start, path)
            for start in space.lattice.get_nodes(space.starts[indices]).tolist()
        ]
    )
    step_count = np.maximum(length * space.spacing - robot.arrival_m, 0).mean() / robot.step_m
    turn_count = (_MEAN_INITIAL_TURN_DEG + math.degrees(rotation.mean())) / robot.turn_deg
    return Complexity(
        states=_PAPER_SECTORS * int(is_reachable.sum()),
        turns=float(turn_count / (turn_count + step_count)),
        actions=float(turn_count + step_count),
        narrowest_m=float(2 * np.quantile(clearance, 0.1) / CONTACT_CLEARANCE * robot.radius_m),
        pinched=space.bottleneck_fraction,
        cramped=space.low_clearance_fraction,
    )


@inline
def _get_offset(clearance: Array, start: int, end: int) -> tuple[int, int]:
    """Return the rows and the columns from node `start` to node `end`."""
    width = clearance.shape[1]
    return end // width - start // width, end % width - start % width


@inline
def _has_line_of_sight(clearance: Array, start: int, end: int) -> bool:
    row, column = divmod(start, clearance.shape[1])
    dy, dx = _get_offset(clearance, start, end)
    count = max(abs(dy), abs(dx))
    for index in range(1, count):
        i, j = int(row + dy * index / count + 0.5), int(column + dx * index / count + 0.5)
        if clearance[i, j] < CONTACT_CLEARANCE:
            return False
    return True


@inline
def _get_lateral_clearance(clearance: Array, path: Array, index: int) -> int:
    """Return the greatest clearance within a radius to either side: half a passage's width."""
    row, column = divmod(path[index], clearance.shape[1])
    dy, dx = _get_offset(clearance, path[index - 3], path[index + 3])
    max_clearance, length = 0, math.hypot(dy, dx)
    for offset in range(-4, 5):
        i, j = int(row + offset * dx / length + 0.5), int(column - offset * dy / length + 0.5)
        max_clearance = max(max_clearance, clearance[i, j])
    return max_clearance


@kernel
def _measure_path(
    clearance: Array, next_nodes: Array, start: int, path: Array
) -> tuple[float, float, float]:
    """Return the path's length in spacings, its total rotation, and its least clearance."""
    path[0], last = start, 0
    while next_nodes[path[last]] != path[last]:
        path[last + 1] = next_nodes[path[last]]
        last += 1
    min_clearance = 255
    for index in range(_END_NODE_COUNT, last - _END_NODE_COUNT):
        min_clearance = min(min_clearance, _get_lateral_clearance(clearance, path, index))
    length, rotation, heading, corner = 0.0, 0.0, 0.0, 0
    while corner < last:
        visible, hidden = corner + 1, last + 1
        while hidden - visible > 1:
            middle = (visible + hidden) // 2
            if _has_line_of_sight(clearance, path[corner], path[middle]):
                visible = middle
            else:
                hidden = middle
        dy, dx = _get_offset(clearance, path[corner], path[visible])
        turn = math.atan2(dy, dx) - heading
        rotation += abs(wrap_angle(turn)) if corner else 0.0
        length, heading, corner = length + math.hypot(dy, dx), heading + turn, visible
    return length, rotation, float(min_clearance)
