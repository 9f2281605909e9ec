"""Random obstacles in a room, as (n, 2) polygons in metres."""

import math
from collections.abc import Iterator

import numpy as np

from qrover.core.arrays import Array
from qrover.maps.rooms import compute_polygon_area, make_unit_vector

_CORNERS = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) / 2
_CIRCLE = np.array([make_unit_vector(angle) for angle in np.arange(16) / 16 * math.tau])


def make_box(center: Array, tangent: Array, length: float, depth: float) -> Array:
    """Return the (4, 2) corners of a rectangle, with `length` along the unit vector `tangent`."""
    corners: Array = center + _CORNERS * (length, depth) @ [tangent, (-tangent[1], tangent[0])]
    return corners


def make_disc(center: Array, radius: float) -> Array:
    """Return a regular 16-gon that approximates a disc."""
    corners: Array = center + radius * _CIRCLE
    return corners


def generate_obstacles(room: Array, density: float, rng: np.random.Generator) -> Iterator[Array]:
    """Yield a Poisson number of obstacles for the polygon `room`, `density` per square metre."""
    area = compute_polygon_area(room)
    for _ in range(rng.poisson(density * area)):
        side = rng.integers(len(room))
        start, wall = room[side], room[(side + 1) % len(room)] - room[side]
        tangent = wall / np.linalg.norm(wall)
        inward = np.array([-tangent[1], tangent[0]])
        wall_point, center = start + wall * rng.random(), _sample_point(room, rng)
        orientation = make_unit_vector(rng.uniform(0, math.pi)) if rng.random() < 0.4 else tangent
        match rng.choice(6, p=[0.3, 0.2, 0.15, 0.15, 0.1, 0.1]):
            case 0:  # A cupboard, sofa or bed.
                depth = rng.uniform(0.3, 0.9)
                yield make_box(wall_point + inward * depth / 2, tangent, rng.uniform(0.4, 2), depth)
            case 1:
                yield make_box(center, orientation, rng.uniform(0.3, 1.4), rng.uniform(0.2, 0.9))
            case 2:  # A pillar or a bin.
                yield make_disc(center, rng.uniform(0.05, 0.3))
            case 3:  # A lidar sees only the legs of a table or chair.
                for leg in make_box(
                    center, orientation, rng.uniform(0.4, 1.5), rng.uniform(0.4, 0.9)
                ):
                    yield make_disc(leg, rng.uniform(0.01, 0.04))
            case 4:  # A partition or an open door.
                length = rng.uniform(0.1, 0.5) * math.sqrt(min(area, 25))
                yield make_box(wall_point + inward * length / 2, inward, length, 0.06)
            case _:  # A row of shelves.
                length = rng.uniform(0.2, 0.6) * math.sqrt(min(area, 100))
                yield make_box(center, orientation, length, rng.uniform(0.1, 0.7))


def _sample_point(room: Array, rng: np.random.Generator) -> Array:
    """Sample a point uniformly from a convex polygon."""
    triangles = [room[[0, corner, corner + 1]] for corner in range(1, len(room) - 1)]
    areas = np.abs([compute_polygon_area(triangle) for triangle in triangles])
    triangle = triangles[rng.choice(len(areas), p=areas / areas.sum())]
    point: Array = rng.dirichlet(np.ones(3)) @ triangle
    return point
