"""Equation 2 of the first paper, on a case solved by hand."""

import numpy as np
import pytest

import qrover
from qrover.maps.grid import Pose2D
from qrover.robot.spec import FORWARD, LEFT
from qrover.tasks.navigation.discretization import build_pose_grid
from qrover.tasks.navigation.env_factory import build_evaluation_simulator
from qrover.tasks.navigation.sonar import make_sonar


def test_penalty_falls_linearly_from_the_obstacle_for_sensing_robots_only():
    robot = {"beams_deg": [0, 180], "beam_width_deg": 30, "range_m": 0.8, "turn_deg": 1}
    task = qrover.Navigation("room1", robot=robot)
    space = task.free_space
    grid, _ = build_pose_grid(space, 0.2, 8, 1)
    simulator = build_evaluation_simulator(space, grid, task.limit, noise=False)
    sonar = make_sonar(task.robot, space.range_cache, -60, 0.4, grid.size)
    # Uncompiled, only a `recarray` has its fields as attributes.
    simulator = simulator._replace(
        robots=simulator.robots.view(np.recarray),
        sonar=sonar._replace(beams=sonar.beams.view(np.recarray)),
    )
    # The wall is at x = 4, so 0.6 m from the first robot's edge. The other robot is masked.
    for env_index, y in enumerate((0.9, 1.3)):
        pose = Pose2D(*np.float32([*space.map.origin.to_grid(3.3, y), 0]))
        simulator.step(env_index, simulator.set_pose(env_index, pose), LEFT, np.uint64(0))
    actual, expected = np.zeros((2, grid.state_count, 3), np.float32)
    simulator.apply_sonar_penalty(np.uint32([1, 0]), actual)

    for distance in (0.5, 0.3):  # The middles of the two cells within the threshold of 0.4 m.
        state = grid.encode({"x": 3.3 + 0.95 * distance, "y": 0.9, "heading": 0.02})
        expected[state, FORWARD] = -60 * distance / 0.6
    assert actual == pytest.approx(expected, rel=0.05)
