"""Seeded floor plans: rooms, doors, corridors and clutter, with walls at any angle."""

import math
from collections.abc import Iterable
from numbers import Real
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage
from scipy.cluster.hierarchy import DisjointSet

from qrover.core.arrays import Array
from qrover.core.errors import InputError
from qrover.core.validation import validate_integer
from qrover.maps.grid import FREE, OCCUPIED, UNKNOWN, Map, Pose2D
from qrover.maps.obstacles import generate_obstacles, make_box, make_disc
from qrover.maps.rooms import Door, make_unit_vector, partition_rooms, sample_doors, sample_outline

RESOLUTION = 0.05
MIN_AREA_M2, MAX_AREA_M2 = 5, 5000
_DEFAULT_AREA_RANGE_M2 = (20, 200)
_BORDER_M, _MAX_WALL_THICKNESS_M = 0.3, 0.2
_MIN_PASSAGE_CLEARANCE_M = 0.2  # Free space is connected through cells with this clearance.
_MIN_CONNECTED_FRACTION = 0.9  # A map whose largest component is smaller is resampled.


class GeneratedPlan(NamedTuple):
    """A map, and a goal that a TurtleBot3 can reach from nearly all of its free space."""

    map: Map
    goal: tuple[float, float]


def generate_plan(seed: int, area: float | None = None) -> GeneratedPlan:
    """Generate a floor plan with `area` square metres within its outer walls.

    `seed` also selects the room size, the skew of the walls, the obstacle density, and the
    boundary noise that imitates a SLAM map.
    """
    rng = np.random.default_rng(validate_integer("seed", seed, 0))
    default_area = math.exp(rng.uniform(*np.log(_DEFAULT_AREA_RANGE_M2)))
    area = default_area if area is None else area
    if not isinstance(area, Real) or not MIN_AREA_M2 <= area <= MAX_AREA_M2:
        raise InputError(f"area must be from {MIN_AREA_M2} to {MAX_AREA_M2:,} m², got {area!r}")
    while True:
        free = _sample_free_mask(area, rng)
        clearance = (ndimage.distance_transform_edt(free) - 0.5) * RESOLUTION
        regions, _ = ndimage.label(clearance >= _MIN_PASSAGE_CLEARANCE_M)
        sizes = np.bincount(regions.ravel(), minlength=2)[1:]
        if sizes.max() > _MIN_CONNECTED_FRACTION * sizes.sum():
            break
    connected_clearance = np.where(regions == sizes.argmax() + 1, clearance, 0)
    goal_clearance = min(2 * _MIN_PASSAGE_CLEARANCE_M, connected_clearance.max())
    row, column = rng.choice(np.argwhere(connected_clearance >= goal_clearance)).tolist()
    components, _ = ndimage.label(free)
    free = components == components[row, column]
    cells = np.where(ndimage.binary_dilation(free, iterations=3), OCCUPIED, UNKNOWN)
    cells[free] = FREE
    goal = round((column + 0.5) * RESOLUTION, 3), round((row + 0.5) * RESOLUTION, 3)
    return GeneratedPlan(Map(f"plan-{seed}", cells.astype(np.int8), RESOLUTION, Pose2D()), goal)


class _Canvas:
    """A pixel grid that covers the polygon `building`, rotated by `angle` radians."""

    def __init__(self, building: Array, angle: float) -> None:
        self.rotation = np.array([make_unit_vector(angle), make_unit_vector(angle + math.pi / 2)])
        rotated = building @ self.rotation
        self.corner = rotated.min(0) - _BORDER_M
        self.size = np.ceil((np.ptp(rotated, axis=0) + 2 * _BORDER_M) / RESOLUTION).astype(int)

    def to_pixels(self, points: Array) -> Array:
        """Return the fractional (column, row) of (n, 2) points in metres."""
        pixels: Array = (points @ self.rotation - self.corner) / RESOLUTION
        return pixels

    def rasterize_polygons(self, polygons: Iterable[Array]) -> Array:
        """Return a boolean (rows, columns) mask of the pixels inside any polygon."""
        image = Image.new("1", tuple(self.size.tolist()))
        draw = ImageDraw.Draw(image)
        for polygon in polygons:
            draw.polygon(self.to_pixels(polygon).ravel().tolist(), 1)
        return np.array(image)


def _sample_free_mask(area: float, rng: np.random.Generator) -> Array:
    """Return a boolean (rows, columns) mask of the free pixels of one random floor plan."""
    skew = rng.uniform(0.1, 0.7) * (rng.random() < 0.5)
    building = sample_outline(area, skew, rng)
    layout = partition_rooms(building, min(math.exp(rng.uniform(2, 4.2)), area / 1.5), skew, rng)
    canvas = _Canvas(building, rng.uniform(0, math.tau) * (rng.random() < 0.7))
    thickness, density = rng.uniform(0.05, _MAX_WALL_THICKNESS_M), rng.uniform(0.05, 0.5)
    walls = canvas.rasterize_polygons(
        make_box((start + end) / 2, (end - start) / length, length + thickness, thickness)
        for start, end, _ in layout.walls
        for length in [math.dist(start, end)]
    )
    walls |= ~canvas.rasterize_polygons([building])
    doors = _select_doors(sample_doors(layout, rng), walls, canvas, rng)
    walls &= ~canvas.rasterize_polygons(
        make_box(center, tangent, rng.triangular(0.6, 0.8, 1.6), thickness + 0.15)
        for center, tangent in doors
    )
    obstacles = canvas.rasterize_polygons(
        obstacle
        for room in layout.rooms
        for obstacle in generate_obstacles(room, density * rng.uniform(0.4, 1.6), rng)
    )
    obstacles &= ~canvas.rasterize_polygons(make_disc(center, 0.6) for center, _ in doors)
    occupied = ~canvas.rasterize_polygons([building]) | walls | obstacles
    if rng.random() < 0.5:
        boundary = ndimage.binary_dilation(occupied)
        occupied |= rng.random(occupied.shape) < np.where(boundary, rng.uniform(0, 0.4), 3e-4)
    return ~occupied


def _select_doors(
    doors: list[Door], walls: Array, canvas: _Canvas, rng: np.random.Generator
) -> list[Door]:
    """Return a random spanning set of `doors` over the rooms, and a fraction of the others."""
    rooms, room_count = ndimage.label(~walls)
    connected, selected = DisjointSet(range(room_count + 1)), []
    extra_door_probability = rng.random() ** 2
    for index in rng.permutation(len(doors)):
        center, tangent = doors[index]
        sides = center + np.outer(
            (-_MAX_WALL_THICKNESS_M, _MAX_WALL_THICKNESS_M), (-tangent[1], tangent[0])
        )
        columns, rows = canvas.to_pixels(sides).astype(int).T
        first_room, second_room = rooms[rows, columns].tolist()
        is_required = first_room and second_room and connected.merge(first_room, second_room)
        if is_required or rng.random() < extra_door_probability:
            selected.append(doors[index])
    return selected
