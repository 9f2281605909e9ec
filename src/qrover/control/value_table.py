"""Values in seconds over (x, y, heading), as rollouts, reports and exports read them."""

import math
from typing import NamedTuple

from qrover.control.lattice import find_heading_interval
from qrover.control.motion_model import HEADING_COUNT
from qrover.core.arrays import Array
from qrover.core.jit import inline
from qrover.maps.grid import Pose2D


class ValueTable(NamedTuple):
    """`values[row, column, k]` is the cost to go in seconds, or inf where there is no route.

    Its pose in the map frame is `origin.to_map(column * cell, row * cell)` with the heading
    `origin.yaw + headings[k]`. The cost is driving time, increased near obstacles.
    """

    values: Array  # float32
    headings: Array  # Ascending radians in [0, 2π); not evenly spaced.
    cell: float
    origin: Pose2D


@inline
def interpolate_value(
    table: ValueTable, x: float, y: float, heading: float, max_excess: float
) -> float:
    """Return the trilinear interpolation at a pose, for a table with `origin.yaw` 0.

    A corner counts as at most `max_excess` above the best one, so that blocked states beside a
    narrow passage raise no barrier in it.
    """
    scale = 1 / table.cell
    u, v = (x - table.origin.x) * scale, (y - table.origin.y) * scale
    if not (0 <= u < table.values.shape[1] - 1 and 0 <= v < table.values.shape[0] - 1):
        return math.inf
    column, row = int(u), int(v)
    lower_heading, fraction = find_heading_interval(heading)
    headings = lower_heading, (lower_heading + 1) % HEADING_COUNT
    best = math.inf
    for corner in range(8):
        best = min(
            best,
            table.values[row + (corner & 1), column + (corner >> 1 & 1), headings[corner >> 2]],
        )
    if best == math.inf:
        return math.inf
    total = 0.0
    for corner in range(8):
        up, right, turned = corner & 1, corner >> 1 & 1, corner >> 2
        weight = (u - column if right else 1 - u + column) * (v - row if up else 1 - v + row)
        weight *= fraction if turned else 1 - fraction
        total += weight * min(
            table.values[row + up, column + right, headings[turned]], best + max_excess
        )
    return total
