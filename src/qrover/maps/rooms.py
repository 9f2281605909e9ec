"""Binary space partitioning of a building into convex rooms and corridors, in metres."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from qrover.core.arrays import Array

_MIN_ROOM_WIDTH_M = 1.5


class Wall(NamedTuple):
    start: Array
    end: Array
    door_spacing: float  # The mean distance between candidate doors. A wall has at least one.


class Door(NamedTuple):
    center: Array
    tangent: Array  # A unit vector along its wall.


@dataclass
class RoomLayout:
    """Each room is an (n, 2) polygon, counter-clockwise."""

    rooms: list[Array] = field(default_factory=list)
    walls: list[Wall] = field(default_factory=list)


def make_unit_vector(angle: float) -> Array:
    return np.array([math.cos(angle), math.sin(angle)])


def compute_polygon_area(polygon: Array) -> float:
    """Return the signed area by the shoelace formula; counter-clockwise is positive."""
    (x, y), (next_x, next_y) = polygon.T, np.concatenate((polygon[1:], polygon[:1])).T
    return float((x * next_y - next_x * y).sum() / 2)


def clip_polygon(polygon: Array, normal: Array, offset: float) -> tuple[Array, Array]:
    """Clip a convex polygon to point · normal ≤ offset. Return it and the cut's endpoints."""
    vertices, ends = [], []
    for vertex, next_vertex in zip(polygon, np.roll(polygon, -1, 0), strict=True):
        distance, next_distance = vertex @ normal - offset, next_vertex @ normal - offset
        if distance <= 0:
            vertices.append(vertex)
        if (distance <= 0) != (next_distance <= 0):
            ends.append(vertex + (next_vertex - vertex) * distance / (distance - next_distance))
            vertices.append(ends[-1])
    return np.array(vertices), np.array(ends)


def sample_outline(area: float, skew: float, rng: np.random.Generator) -> Array:
    """Return a rectangle scaled to `area`, each corner chamfered with probability `skew`."""
    half = np.array([rng.uniform(1, 2), 1])
    polygon = half * [[-1, -1], [1, -1], [1, 1], [-1, 1]]
    for corner in polygon[rng.random(4) < skew]:
        normal = np.sign(corner) * make_unit_vector(rng.uniform(0.3, 1.3))
        polygon, _ = clip_polygon(polygon, normal, corner @ normal - rng.uniform(0.2, 0.6))
    scaled: Array = polygon * math.sqrt(area / compute_polygon_area(polygon))
    return scaled


def partition_rooms(
    building: Array, room_area: float, skew: float, rng: np.random.Generator
) -> RoomLayout:
    """Split `building` recursively across its longer side until rooms are near `room_area`.

    Walls are up to `skew` radians off square. A door in each wall would connect all the rooms.
    """
    layout, pending = RoomLayout(), [building]
    while pending:
        room = pending.pop()
        area_ratio = compute_polygon_area(room) / room_area
        has_corridor = area_ratio > 3 and rng.random() < 0.6
        # A corridor runs the long way, so that many rooms open on it.
        axis = int(np.ptp(room, axis=0).argmax()) ^ has_corridor
        normal = make_unit_vector(axis * math.pi / 2 + skew * rng.uniform(-1, 1))
        width = rng.uniform(0.9, 2.2) * has_corridor
        low, high = float((room @ normal).min()), float((room @ normal).max())
        slack = high - low - width - 2 * _MIN_ROOM_WIDTH_M
        if slack < 0 or area_ratio < rng.uniform(0.7, 2.2):
            layout.rooms.append(room)
            continue
        offset = low + _MIN_ROOM_WIDTH_M + slack * rng.uniform(0.2, 0.8)
        near, (start, end) = clip_polygon(room, normal, offset)
        far, (far_start, far_end) = clip_polygon(room, -normal, -offset - width)
        pending += [near, far]
        door_spacing = math.sqrt(room_area) * (1.1 if has_corridor else 2)
        layout.walls.append(Wall(start, end, door_spacing))
        if has_corridor:
            layout.walls.append(Wall(far_start, far_end, door_spacing))
    return layout


def sample_doors(layout: RoomLayout, rng: np.random.Generator) -> list[Door]:
    """Return candidate doors, at least 0.7 m from wall junctions where possible."""
    joints = np.array([end for wall in layout.walls for end in (wall.start, wall.end)])
    doors = []
    for start, end, door_spacing in layout.walls:
        length = math.dist(start, end)
        door_count = max(round(length / door_spacing), 1)
        for segment in range(door_count):
            candidates = start + (end - start) * (segment + rng.random((8, 1))) / door_count
            clearance = np.linalg.norm(candidates[:, None] - joints, axis=2).min(1)
            doors.append(Door(candidates[clearance.clip(max=0.7).argmax()], (end - start) / length))
    return doors
