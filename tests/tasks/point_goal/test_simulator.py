import math

import numpy as np
import pytest

from qrover.maps.grid import Pose2D
from qrover.maps.raycast import make_obstacle_grid
from qrover.robot.spec import load_robot
from qrover.tasks.point_goal.people import PERSON_DTYPE, PERSON_RADIUS_M
from qrover.tasks.point_goal.scenarios import Scenario
from qrover.tasks.point_goal.simulator import ClosedLoopSimulator

ROOM = make_obstacle_grid(np.zeros((100, 200), bool), 0.05)  # Walls at 0.05 m from each edge.
ROBOT = {"radius_m": 0.2, "max_linear_mps": 0.5, "max_linear_accel_mps2": 1, "latency_s": 0.15}


def make_simulator(obstacles=(), people=(), frame=Pose2D(), noise=False, seed=0, **robot):  # noqa: B008
    obstacles, people = np.reshape(obstacles, (-1, 3)), np.array([*people], PERSON_DTYPE)
    scenario = Scenario((1, 2.5, 0), (9, 2.5), obstacles, people, 8, 8)
    return ClosedLoopSimulator(load_robot(ROBOT | robot), ROOM, frame, scenario, seed, noise)


def drive_straight(simulator, step_count):
    for _ in range(step_count):
        if not simulator.has_collided:
            simulator.step(0.5, 0)


def test_distance_follows_latency_and_acceleration_limit():
    simulator = make_simulator()
    drive_straight(simulator, 20)
    # 0.15 s of latency, 0.5 s of acceleration over 0.125 m, and then 1.35 s at 0.5 m/s.
    assert simulator.pose == pytest.approx((1 + 0.125 + 0.675, 2.5, 0), abs=1e-4)


@pytest.mark.parametrize(("obstacles", "contact_x"), [((), 9.75), ([(4, 2.5, 0.3)], 3.5)])
def test_collision_occurs_at_first_contact(obstacles, contact_x):
    simulator = make_simulator(obstacles)
    drive_straight(simulator, 300)
    assert simulator.has_collided
    assert 0 <= simulator.pose[0] - contact_x < 0.02


def test_observation_is_in_map_frame_and_includes_added_obstacle():
    simulator = make_simulator(frame=Pose2D(10, 20, math.pi / 2))
    simulator.add_obstacle(7.5, 23, 0.5)
    observation = simulator.read_sensors()
    scan = observation["scan"]
    assert observation["pose"] == pytest.approx((7.5, 21, math.pi / 2))
    assert scan.ranges[round(-scan.angle_min / scan.angle_increment)] == pytest.approx(1.5, 1e-4)
    assert scan.ranges[0] == pytest.approx(0.95, 1e-4)
    assert simulator.obstacles == pytest.approx(np.array([[7.5, 23, 0.5]]))


def test_pose_error_has_robot_deviation_and_correlation_time():
    simulator = make_simulator(noise=True, position_error_m=0.07, error_correlation_s=0.5)
    errors = np.array([simulator.read_sensors()["pose"][0] - 1 for _ in range(4000)])
    assert errors.std() == pytest.approx(0.07, rel=0.1)
    assert np.corrcoef(errors[:-5], errors[5:])[0, 1] == pytest.approx(1 / math.e, abs=0.08)


def test_person_waits_for_stationary_robot_and_turns_back():
    simulator = make_simulator(people=[(0.5, 2.5, 1, 0, 5, 4, -1, 0)])
    positions = []
    for _ in range(80):
        simulator.step(0, 0)
        positions.append(simulator.people[0, 0])
    assert not simulator.has_collided
    assert 0.1 < min(positions) - 1 - 0.2 - PERSON_RADIUS_M < 0.25
    assert positions[-1] > 3
