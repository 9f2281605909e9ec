"""Simulated people, who walk back and forth along straight segments."""

import math

import numpy as np

from qrover.core.arrays import Array
from qrover.core.jit import inline

PERSON_RADIUS_M = 0.25
WALKING_SPEEDS_MPS = (0.5, 1.2)
_MAX_WAIT_S = 2.0  # After this long in front of the robot, a person turns back.

# A segment starts at (x, y) along the unit vector (dx, dy). `offset` is the person's distance from
# its start, and `speed` is negative on the way back.
PERSON_DTYPE = np.dtype(
    [(name, "f8") for name in ("x", "y", "dx", "dy", "length", "offset", "speed", "wait_time")]
)


@inline
def advance_people(
    people: Array,
    discs: Array,
    robot_x: float,
    robot_y: float,
    min_distance: float,
    duration: float,
) -> None:
    """Move `people` for `duration` seconds, and write their positions to the first `discs`.

    A person waits rather than approach the robot's center closer than `min_distance`, so every
    collision is one that the robot could have avoided.
    """
    for index in range(len(people)):
        person = people[index]
        offset = person.offset + person.speed * duration
        x, y = person.x + offset * person.dx, person.y + offset * person.dy
        current_distance = math.hypot(discs[index, 0] - robot_x, discs[index, 1] - robot_y)
        if person.wait_time > _MAX_WAIT_S or not 0 <= offset <= person.length:
            person.speed, person.wait_time = -person.speed, 0.0
        elif math.hypot(x - robot_x, y - robot_y) < min(min_distance, current_distance):
            person.wait_time += duration
        else:
            person.offset, person.wait_time = offset, 0.0
            discs[index, 0], discs[index, 1] = x, y


def locate_people(people: Array) -> Array:
    """Return (n, 3) discs: each person's x, y and radius."""
    x, y = (people[axis] + people["offset"] * people[f"d{axis}"] for axis in "xy")
    return np.column_stack([x, y, np.full(len(people), PERSON_RADIUS_M)])
