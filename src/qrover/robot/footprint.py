"""The robot's outline in its own frame (x forward, y left), in metres."""

import functools
import math
from typing import NamedTuple

import numpy as np

from qrover.core.arrays import Array
from qrover.core.jit import inline, kernel
from qrover.robot.spec import Robot

_COVER_TOLERANCE = 0.05  # Fraction of the circumscribed radius by which a cover disc may protrude.


class Footprint(NamedTuple):
    """A polygon dilated by `padding`. A disc is a single vertex with its radius as the padding."""

    vertices: Array  # (n, 2)
    padding: float
    discs: Array  # (m, 3): x, y and radius of discs that together cover the outline.
    inner_radius: float  # Radius of the largest disc that fits inside.
    outer_radius: float  # Radius of the circle swept by a rotation in place.


@functools.lru_cache(maxsize=16)
def create_footprint(robot: Robot) -> Footprint:
    """Return the footprint of `robot`. A disc that turns off-center is enlarged by `axle_m`."""
    if robot.footprint is None:
        radius = float(robot.radius_m + abs(robot.axle_m))
        return Footprint(np.zeros((1, 2)), radius, np.array([[0, 0, radius]]), radius, radius)
    vertices, outer_radius = np.array(robot.footprint, float), float(robot.radius_m)
    tolerance = _COVER_TOLERANCE * outer_radius
    discs = _cover_polygon(vertices, tolerance)
    return Footprint(vertices, 0.0, discs, float(discs[:, 2].max() - tolerance), outer_radius)


@inline
def compute_signed_distance(vertices: Array, padding: float, x: float, y: float) -> float:
    """Return the distance from (x, y) to a polygon dilated by `padding`; negative inside it."""
    min_squared, is_inside = math.inf, False
    for index in range(len(vertices)):
        start_x, start_y = vertices[index - 1, 0], vertices[index - 1, 1]
        edge_x, edge_y = vertices[index, 0] - start_x, vertices[index, 1] - start_y
        dx, dy = x - start_x, y - start_y
        along = min(max((dx * edge_x + dy * edge_y) / max(edge_x**2 + edge_y**2, 1e-18), 0.0), 1.0)
        min_squared = min(min_squared, (dx - along * edge_x) ** 2 + (dy - along * edge_y) ** 2)
        if (start_y > y) != (vertices[index, 1] > y) and dx < dy * edge_x / edge_y:
            is_inside = not is_inside
    return (-math.sqrt(min_squared) if is_inside else math.sqrt(min_squared)) - padding


@inline
def compute_extent(footprint: Footprint, bearing: float) -> float:
    """Return how far the outline extends in the direction `bearing`: its support function."""
    cos, sin, extent = math.cos(bearing), math.sin(bearing), -math.inf
    for index in range(len(footprint.vertices)):
        extent = max(
            extent, footprint.vertices[index, 0] * cos + footprint.vertices[index, 1] * sin
        )
    return extent + footprint.padding


def compute_signed_distances(vertices: Array, padding: float, points: Array) -> Array:
    """Return `compute_signed_distance` for each of the (n, 2) `points`."""
    distances = np.empty(len(points))
    _fill_signed_distances(vertices, padding, np.ascontiguousarray(points, float), distances)
    return distances


def sample_outline(footprint: Footprint, spacing: float) -> Array:
    """Return (n, 2) points in order along the outline, at most `spacing` apart."""
    if len(footprint.vertices) > 1:
        return _sample_edges(footprint.vertices, spacing)
    count = math.ceil(math.tau * footprint.padding / spacing)
    angles = np.linspace(0, math.tau, count, endpoint=False)
    outline: Array = footprint.padding * np.column_stack([np.cos(angles), np.sin(angles)])
    return outline


@kernel
def _fill_signed_distances(vertices: Array, padding: float, points: Array, out: Array) -> None:
    for index in range(len(points)):
        out[index] = compute_signed_distance(vertices, padding, points[index, 0], points[index, 1])


def _sample_edges(vertices: Array, spacing: float) -> Array:
    edges = zip(vertices, np.roll(vertices, -1, axis=0), strict=True)
    return np.vstack(
        [np.linspace(a, b, math.ceil(math.dist(a, b) / spacing), endpoint=False) for a, b in edges]
    )


def _cover_polygon(vertices: Array, tolerance: float) -> Array:
    """Greedily choose inscribed discs, enlarged by `tolerance`, until they cover the outline."""
    outline = _sample_edges(vertices, tolerance / 2)
    axes = np.linspace(vertices.min(axis=0), vertices.max(axis=0), 41).T
    centers = np.vstack([np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2), outline])
    radii = tolerance - compute_signed_distances(vertices, 0.0, centers)
    candidates = np.column_stack([centers, radii])[radii >= 0.99 * tolerance]
    candidates = candidates[np.argsort(-candidates[:, 2], kind="stable")]
    distances = np.linalg.norm(candidates[:, None, :2] - outline, axis=2)
    covers = distances <= candidates[:, 2:] - tolerance / 8  # Slack for points between samples.
    chosen = [0]
    while (covers := covers[:, ~covers[chosen[-1]]]).size:
        chosen.append(int(covers.sum(axis=1).argmax()))
    return candidates[chosen]
