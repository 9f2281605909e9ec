import math

import numpy as np
import pytest
from numba import njit

from qrover.maps.grid import Pose2D
from qrover.maps.raycast import MAX_RAY_COUNT, make_obstacle_grid
from qrover.robot.range_sensor import make_range_sensor, make_robot_sensor, measure_ranges
from qrover.robot.spec import load_robot

# Free from 0.1 to 3.9 m along both axes.
ROOM = make_obstacle_grid(np.zeros((40, 40), bool), 0.1)
measure_compiled = njit(measure_ranges)


def read_sensor(sensor, pose, discs=(), beam_count=2):
    ranges = np.empty(beam_count)
    measure_compiled(sensor, ROOM, Pose2D(*map(float, pose)), np.reshape(discs, (-1, 3)), ranges)
    return pytest.approx(ranges.tolist(), abs=1e-4)


def test_ranges_follow_rep_117():
    sensor = make_range_sensor(np.radians([0, 90, 180]), max_range=3, min_range=0.5)
    assert read_sensor(sensor, (0.4, 1.5, 0), beam_count=3) == [math.inf, 2.4, -math.inf]


def test_mounting_pose_moves_and_turns_the_beams():
    robot = load_robot({"lidar_x_m": 0.2, "lidar_yaw_deg": 180, "lidar_upside_down": True})
    sensor = make_robot_sensor(robot, np.radians([0, 90]))
    assert read_sensor(sensor, (1, 1, math.pi / 2)) == [1.1, 0.9]


def test_disc_hides_the_wall_behind_it_only():
    sensor = make_range_sensor([0, math.pi], 5)
    assert read_sensor(sensor, (1, 2, 0), [2, 2.3, 0.5]) == [0.6, 0.9]


def test_cone_returns_the_nearest_obstacle_within_it():
    sensor = make_range_sensor(np.radians([10, 45]), 5, beam_width=math.radians(30))
    assert read_sensor(sensor, (3, 1, 0)) == [0.9, 0.9 / math.cos(math.radians(30))]


def test_beams_beyond_one_cast_keep_their_own_maximum_range():
    angles = np.linspace(-0.5, 0.5, 2 * MAX_RAY_COUNT + 3)
    max_ranges = np.resize([5, 0.5, 5], len(angles))
    expected = np.where(max_ranges > 1, 0.9 / np.cos(angles), math.inf).tolist()
    sensor = make_range_sensor(angles, max_ranges)
    assert read_sensor(sensor, (3, 2, 0), beam_count=len(angles)) == expected
