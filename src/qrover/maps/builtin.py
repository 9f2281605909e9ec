"""The built-in maps, as axis-aligned boxes."""

from typing import NamedTuple

import numpy as np

from qrover.maps.grid import FREE, OCCUPIED, Map, Pose2D

Box = tuple[float, float, float, float]  # Left, bottom, right, top, in metres.

_RESOLUTION_M = 0.05
_OUTER_WALL_M = 0.2


class BuiltinMap(NamedTuple):
    """A walled rectangle from (0, 0) to `size`, with its default goal, robot and step limit."""

    description: str
    size: tuple[float, float]
    goal: tuple[float, float]
    obstacles: list[Box]
    robot: str = "turtlebot3"
    limit: int | None = None


def _make_room(description: str, goal: tuple[float, float], obstacles: list[Box]) -> BuiltinMap:
    description = f"4 × 4 m, {description}"
    return BuiltinMap(description, (4, 4), goal, obstacles, robot="tripters", limit=250)


# fmt: off
BUILTIN_MAPS = {
    "room1": _make_room("many states, few turns", (3.5, 3.5), [(1.6, 1.6, 2.4, 2.4)]),
    "room2": _make_room("many states, many turns", (2.0, 2.0), [
        (1.2, 1.4, 2.8, 1.6), (1.2, 2.4, 2.8, 2.6),
    ]),
    "room3": _make_room("few states, few turns", (3.5, 3.5), [(0.0, 1.2, 2.8, 4.0)]),
    "room4": _make_room("few states, many turns", (3.5, 3.5), [
        (0.0, 0.0, 4.0, 1.0), (0.0, 1.0, 1.2, 4.0), (2.4, 2.6, 4.0, 2.8),
    ]),
    "flat": BuiltinMap("a furnished flat of 10 × 7 m", (10, 7), (9.2, 6.2), [
        # The walls of the hall, with a door to each room.
        (0.0, 2.9, 2.6, 3.0), (3.4, 2.9, 4.6, 3.0), (5.3, 2.9, 7.0, 3.0), (7.8, 2.9, 10.0, 3.0),
        (4.5, 4.1, 6.7, 4.2), (7.5, 4.1, 10.0, 4.2),
        # The walls between rooms.
        (3.9, 0.0, 4.0, 2.9), (6.2, 0.0, 6.3, 2.9), (4.5, 4.1, 4.6, 5.6), (4.5, 6.4, 4.6, 7.0),
        (6.4, 4.2, 6.5, 7.0),
        # Sofa, table, shelf and armchair.
        (0.0, 4.2, 0.9, 6.3), (1.7, 4.8, 2.4, 5.7), (2.0, 6.6, 3.8, 7.0), (3.2, 4.0, 3.8, 4.6),
        # Counters and an island, a bath, two beds, a desk and a wardrobe.
        (0.0, 0.0, 3.9, 0.6), (0.0, 0.6, 0.6, 2.2), (1.5, 1.4, 2.9, 2.0), (4.0, 0.0, 6.2, 0.8),
        (8.0, 0.6, 10.0, 2.1), (7.6, 4.8, 8.6, 7.0), (5.8, 5.2, 6.4, 6.6), (6.3, 0.0, 6.9, 1.6),
    ]),
}
# fmt: on


def rasterize_builtin_map(name: str) -> Map:
    """Return the occupancy grid of the built-in map `name`."""
    spec = BUILTIN_MAPS[name]

    def to_index(coordinate_m: float) -> int:
        return round((coordinate_m + _OUTER_WALL_M) / _RESOLUTION_M)

    width, height = spec.size
    cells = np.full(
        (to_index(height + _OUTER_WALL_M), to_index(width + _OUTER_WALL_M)), OCCUPIED, np.int8
    )
    cells[to_index(0) : to_index(height), to_index(0) : to_index(width)] = FREE
    for left, bottom, right, top in spec.obstacles:
        cells[to_index(bottom) : to_index(top), to_index(left) : to_index(right)] = OCCUPIED
    return Map(name, cells, _RESOLUTION_M, Pose2D(-_OUTER_WALL_M, -_OUTER_WALL_M))
