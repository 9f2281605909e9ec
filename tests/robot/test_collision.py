import math

import numpy as np
import pytest
from numba import njit

from qrover.maps.grid import Pose2D
from qrover.maps.raycast import make_obstacle_grid
from qrover.robot.collision import disc_collides, footprint_collides, footprint_hits_discs
from qrover.robot.footprint import create_footprint
from qrover.robot.spec import load_robot
from reference_geometry import compute_obstacle_distance, generate_obstacle_mask

OCCUPIED = generate_obstacle_mask(0, density=0.01)
GRID = make_obstacle_grid(OCCUPIED, 0.05)
JACKAL = create_footprint(load_robot("jackal"))
collides_compiled = njit(footprint_collides)


def test_disc_matches_the_distance_to_the_nearest_cell():
    for x, y, radius in np.random.default_rng(0).uniform(0, (2.5, 2, 0.3), (500, 3)):
        assert disc_collides(GRID, x, y, radius) == (
            compute_obstacle_distance(OCCUPIED, 0.05, x, y) < radius
        )


@pytest.mark.parametrize("x", [-1.0, 99.0, math.nan])
def test_disc_off_the_grid_collides(x):
    assert disc_collides(GRID, x, 1.0, 0.01)


def test_rectangle_matches_dense_samples_of_the_occupied_cells():
    offsets = np.linspace(0, 1, 11)[:, None] + 1j * np.linspace(0, 1, 11)
    rows, columns = np.nonzero(OCCUPIED)
    points = np.add.outer(columns + 1j * rows, offsets) * 0.05
    results = []
    for x, y, yaw in np.random.default_rng(0).uniform(0.3, (2.2, 1.7, 7), (200, 3)):
        local = (points - complex(x, y)) * np.exp(-1j * yaw)
        distance = np.maximum(abs(local.real) - 0.254, abs(local.imag) - 0.215).min()
        if abs(distance) > 0.005:
            results.append(collides_compiled(GRID, Pose2D(x, y, yaw), JACKAL))
            assert results[-1] == (distance < 0)
    assert 0.1 < np.mean(results) < 0.9


@pytest.mark.parametrize(
    ("robot", "yaw", "expected"),
    [("jackal", 0, True), ("jackal", math.pi / 2, False), ("turtlebot4", 0, False)],
)
def test_disc_obstacle_meets_only_the_long_side(robot, yaw, expected):
    footprint, discs = create_footprint(load_robot(robot)), np.array([[1.34, 2, 0.1]])
    assert footprint_hits_discs(discs, Pose2D(1.0, 2.0, yaw), footprint) == expected
