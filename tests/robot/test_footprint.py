import numpy as np
import pytest

from qrover.robot.footprint import (
    compute_extent,
    compute_signed_distances,
    create_footprint,
    sample_outline,
)
from qrover.robot.spec import load_robot

L_SHAPE = {"footprint": [[0.4, 0], [0, 0], [0, 0.4], [-0.2, 0.4], [-0.2, -0.2], [0.4, -0.2]]}


@pytest.mark.parametrize(
    ("robot", "points", "expected"),
    [
        ("turtlebot4", [[0, 0], [0.3, 0.4]], [-0.17, 0.33]),
        ("jackal", [[0, 0], [0.354, 0], [0.284, -0.255]], [-0.215, 0.1, 0.05]),
        (L_SHAPE, [[0.1, 0.2], [-0.1, 0.2]], [0.1, -0.1]),
    ],
)
def test_signed_distance_matches_worked_cases(robot, points, expected):
    footprint = create_footprint(load_robot(robot))
    distances = compute_signed_distances(footprint.vertices, footprint.padding, np.array(points))
    np.testing.assert_allclose(distances, expected)


@pytest.mark.parametrize("robot", ["turtlebot3", "jackal", L_SHAPE])
def test_discs_cover_the_outline_and_barely_protrude(robot):
    footprint = create_footprint(load_robot(robot))
    centers, radii = footprint.discs[:, :2], footprint.discs[:, 2]
    outline = sample_outline(footprint, 0.001)
    assert (np.linalg.norm(outline[:, None] - centers, axis=2) - radii).min(axis=1).max() < 1e-9
    protrusion = compute_signed_distances(footprint.vertices, footprint.padding, centers) + radii
    assert protrusion.max() < 0.051 * footprint.outer_radius


@pytest.mark.parametrize("seed", range(8))
def test_random_polygon_reads_the_same_in_any_notation(seed):
    rng = np.random.default_rng(seed)
    angles = np.linspace(0, 2 * np.pi, rng.integers(4, 9), endpoint=False)
    corners = rng.uniform(0.15, 0.5, len(angles)) * np.exp(1j * angles)
    vertices = np.column_stack([corners.real, corners.imag]).round(3).tolist()
    points, bearing = rng.uniform(-0.6, 0.6, (50, 2)), rng.uniform(-4, 4)
    expected = compute_signed_distances(np.array(vertices), 0.0, points)
    extent = (vertices @ np.array([np.cos(bearing), np.sin(bearing)])).max()
    rotated, closed = vertices[2:] + vertices[:2], [*vertices, vertices[0]]
    for notation in (vertices, vertices[::-1], rotated, closed, str(vertices)):
        footprint = create_footprint(load_robot({"footprint": notation}))
        distances = compute_signed_distances(footprint.vertices, footprint.padding, points)
        np.testing.assert_allclose(distances, expected, atol=1e-12)
        assert compute_extent(footprint, bearing) == pytest.approx(extent)
