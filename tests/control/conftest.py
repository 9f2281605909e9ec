"""A small closed-loop simulator whose obstacles and inputs a test can change between calls."""

import math

import numba
import numpy as np
import pytest

from qrover.control.navigator import Navigator
from qrover.maps.grid import OCCUPIED, Map, Pose2D
from qrover.maps.raycast import make_obstacle_grid
from qrover.robot.collision import footprint_collides, footprint_hits_discs
from qrover.robot.dynamics import (
    MotionState,
    follow_commands,
    get_velocity_limits,
    sample_disturbance,
)
from qrover.robot.footprint import create_footprint
from qrover.robot.laser_scan import LaserScan
from qrover.robot.range_sensor import make_robot_sensor, measure_ranges

PIXEL = 0.05


def draw_map(width, height, boxes=(), origin=(0, 0, 0), pixel=PIXEL):
    """Return a walled room. Each box is (left, bottom, right, top) in metres."""
    cells = np.full((round(height / pixel), round(width / pixel)), OCCUPIED, np.int8)
    cells[1:-1, 1:-1] = 0
    for box in boxes:
        left, bottom, right, top = (round(value / pixel) for value in box)
        cells[bottom : max(top, bottom + 1), left : max(right, left + 1)] = OCCUPIED
    return Map("room", cells, pixel, Pose2D(*map(float, origin)))


@numba.njit
def measure_and_collide(sensor, grid, pose, discs, footprint, ranges):
    measure_ranges(sensor, grid, pose, discs, ranges)
    return footprint_collides(grid, pose, footprint) or footprint_hits_discs(discs, pose, footprint)


class Simulation:
    """Positions are metres from the corner of `grid_map`. Any contact fails the test."""

    def __init__(self, grid_map, robot, start, seed=0, has_map=True, **options):
        self.navigator = Navigator(grid_map if has_map else None, robot, **options)
        self.robot = robot = self.navigator.robot
        self.rng = np.random.default_rng(seed)
        self.disturbance = sample_disturbance(robot, self.rng)
        self.state = MotionState(*map(float, start), 0.0, 0.0)
        self.time, self.period, self.scan_interval = 0.0, robot.control_period_s, 1
        self.discs, self.pose_error = [], np.zeros(3)
        self.commands, self.states = [], []
        self.set_map(grid_map)
        field_of_view = math.radians(robot.lidar_fov_deg)
        self.angles = np.linspace(-field_of_view / 2, field_of_view / 2, 360, endpoint=False)
        if not robot.has_lidar:
            self.angles = np.radians(robot.beams_deg)
        self.sensor = make_robot_sensor(robot, self.angles)

    def set_map(self, grid_map):
        self.origin = grid_map.origin
        self.grid = make_obstacle_grid(grid_map.cells != 0, grid_map.resolution)

    def set_goal(self, x, y, *heading):
        self.navigator.set_goal(*self.origin.to_map(x, y), *np.add(heading, self.origin.yaw))

    def measure_inputs(self):
        """Return the keyword arguments of `compute_command`."""
        robot, ranges = self.robot, np.empty(len(self.angles))
        discs = np.array(self.discs, float).reshape(-1, 3)
        pose, footprint = Pose2D(*self.state[:3]), create_footprint(robot)
        has_collided = measure_and_collide(self.sensor, self.grid, pose, discs, footprint, ranges)
        assert not has_collided, f"collision at time {self.time:.1f} in {self.state}"
        ranges += self.rng.normal(0, robot.range_error_m, len(ranges))
        increment = self.angles[1] - self.angles[0] if robot.has_lidar else 0.0
        scan = LaserScan(ranges, self.angles[0], increment, robot.range_min_m, robot.range_m)
        x, y, heading = self.state[:3] + self.pose_error
        return {
            "time": self.time,
            "pose": (*self.origin.to_map(x, y), heading + self.origin.yaw),
            "velocity": self.state[3:],
            "scan": None if len(self.commands) % self.scan_interval else scan,
        }

    def step(self, **overrides):
        command = self.navigator.compute_command(**self.measure_inputs() | overrides)
        self.commands.append((self.time, command.linear, command.angular))
        self.state = follow_commands(
            self.state,
            np.array(self.commands[-100:]),
            get_velocity_limits(self.robot),
            self.disturbance,
            self.time,
            self.time + self.period,
        )
        self.states.append(self.state)
        self.time += self.period
        return command

    def run_until(self, status, timeout, before_step=None):
        """Step until the robot is at rest with `status`, and return that command."""
        end_time = self.time + timeout
        while self.time < end_time:
            if before_step:
                before_step()
            command = self.step()
            if command.status == status and not any(self.state[3:]):
                return command
        pytest.fail(f"expected {status} within {timeout} s, got {command} in {self.state}")


@pytest.fixture(name="draw_map", scope="session")
def provide_draw_map():
    return draw_map


@pytest.fixture(scope="session")
def create_simulation():
    return Simulation
