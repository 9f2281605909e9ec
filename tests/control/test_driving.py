"""Closed-loop behavior. The simulation fails a test on any contact."""

import math
from unittest import mock

import numpy as np
import pytest

from qrover.control.local_planner import LocalPlanner
from qrover.robot.spec import load_robot

TURTLEBOT4 = load_robot("turtlebot4").model_dump(exclude={"name"})
FAST = {"max_linear_mps": 0.8, "max_linear_accel_mps2": 1.0, "max_angular_radps": 1.5}
SONAR_RING = {"beams_deg": list(range(0, 360, 30)), "beam_width_deg": 30, "range_min_m": 0.03}
ROBOTS = {
    "turtlebot3": "turtlebot3",
    "turtlebot4": "turtlebot4",
    "jackal": "jackal",
    "asymmetric": FAST | {"footprint": [[0.45, 0.15], [-0.1, 0.25], [-0.1, -0.2], [0.45, -0.2]]},
    "non_convex": FAST
    | {"footprint": [[0.3, 0.2], [-0.2, 0.2], [-0.2, -0.2], [0.3, -0.2], [0.1, 0]]},
    "long_latency": TURTLEBOT4 | {"latency_s": 0.6},
    "high_rate": TURTLEBOT4 | {"control_period_s": 0.025},
    "low_rate": TURTLEBOT4 | {"control_period_s": 0.3},
    "narrow_lidar": TURTLEBOT4 | {"lidar_fov_deg": 70},
    "offset_lidar": TURTLEBOT4 | {"lidar_fov_deg": 180, "lidar_x_m": 0.16, "lidar_y_m": 0.04},
    "reversed_lidar": TURTLEBOT4 | {"lidar_yaw_deg": 180, "lidar_x_m": -0.1},
    "rear_lidar": TURTLEBOT4 | {"lidar_yaw_deg": 180, "lidar_fov_deg": 240, "max_reverse_mps": 0.4},
    "upside_down_lidar": TURTLEBOT4 | {"lidar_yaw_deg": 90, "lidar_upside_down": True},
    "blind_zone": TURTLEBOT4 | {"range_min_m": 0.45},
    "sonar_ring": TURTLEBOT4 | SONAR_RING | {"range_m": 3},
    "tripters": "tripters",
}
QUICK_ROBOTS = ("jackal", "non_convex", "rear_lidar", "blind_zone", "sonar_ring")


@pytest.fixture
def two_doors(draw_map):
    """A wall at x = 3 with doors at y = 1 and y = 4, and optionally further boxes."""
    wall = [(3, 0, 3.05, 0.55), (3, 1.45, 3.05, 3.55), (3, 4.45, 3.05, 5)]
    return lambda *boxes, **options: draw_map(6, 5, [*wall, *boxes], **options)


def get_distance(simulation, x, y):
    return math.dist(simulation.state[:2], (x, y))


@pytest.mark.parametrize(
    "name",
    [
        name if name in QUICK_ROBOTS else pytest.param(name, marks=pytest.mark.slow)
        for name in ROBOTS
    ],
)
def test_robot_passes_an_unmapped_obstacle_and_a_door(name, create_simulation, two_doors):
    simulation = create_simulation(two_doors(), ROBOTS[name], (0.8, 2.6, 2.0))
    simulation.discs = [(1.8, 1.8, 0.25)]
    simulation.set_goal(4.5, 1)
    simulation.run_until("arrived", 20 + 12 / simulation.robot.max_linear_mps)
    assert get_distance(simulation, 4.5, 1) < 0.26
    robot, (_, linear, angular) = simulation.robot, np.transpose(simulation.commands)
    assert -robot.max_reverse_mps <= linear.min() <= linear.max() <= robot.max_linear_mps
    assert abs(angular).max() <= robot.max_angular_radps


@pytest.mark.parametrize(
    "options",
    [{"origin": (505759, 5564595, 0)}, {"origin": (-3, 7, 2.2)}, {"pixel": 0.01}, {"pixel": 0.2}],
)
def test_map_frame_and_resolution_do_not_matter(options, create_simulation, two_doors):
    simulation = create_simulation(two_doors(**options), "turtlebot4", (2, 2.3, 0))
    simulation.set_goal(4, 2.3)
    simulation.run_until("arrived", 14)
    assert get_distance(simulation, 4, 2.3) < 0.26


@pytest.mark.parametrize(("robot", "door"), [("jackal", 0.6), ({"radius_m": 0.334}, 0.78)])
def test_narrow_door_is_passed(robot, door, create_simulation, draw_map):
    grid_map = draw_map(4, 3, [(2, 0, 2.1, 1.04), (2, 1.04 + door, 2.1, 3)], pixel=0.02)
    simulation = create_simulation(grid_map, robot, (1, 2.2, 0))
    simulation.set_goal(3.2, 2.2)
    simulation.run_until("arrived", 40)


def test_door_narrower_than_the_robot_gives_no_path(create_simulation, draw_map):
    grid_map = draw_map(4, 3, [(2, 0, 2.1, 1), (2, 1.35, 2.1, 3)])
    simulation = create_simulation(grid_map, "turtlebot4", (1, 1.2, 0))
    simulation.set_goal(3, 1.2)
    assert "0.41 m wide" in simulation.run_until("no_path", 0.1).message


def test_long_robot_reverses_out_of_a_dead_end(create_simulation, draw_map):
    grid_map = draw_map(5, 3, [(2.5, 0, 5, 1.15), (2.5, 1.85, 5, 3)])
    robot = FAST | {"footprint": [[0.4, 0.2], [-0.4, 0.2], [-0.4, -0.2], [0.4, -0.2]]}
    simulation = create_simulation(grid_map, robot | {"max_reverse_mps": 0.3}, (3.6, 1.5, 0))
    simulation.set_goal(1, 1)
    simulation.run_until("arrived", 25)


def test_robot_does_not_reverse_into_unseen_space(create_simulation, draw_map):
    grid_map = draw_map(5, 3, [(2.5, 0, 5, 1.2), (2.5, 1.8, 5, 3)])
    simulation = create_simulation(grid_map, "jackal", (4.6, 1.5, 0))
    simulation.discs = [(4.15, 1.5, 0.1)]  # In the lidar's blind sector.
    simulation.set_goal(1, 1.5)
    for _ in range(150):
        simulation.step()
    assert min(state.x for state in simulation.states) > 4.55


@pytest.mark.parametrize("robot", ["turtlebot3", "turtlebot4", "jackal"])
@pytest.mark.parametrize("heading", [0.3, -2.5])
def test_goal_with_heading_is_reached_precisely(robot, heading, create_simulation, draw_map):
    robot = load_robot(robot).model_dump() | {"arrival_m": 0.05}
    simulation = create_simulation(draw_map(4, 3), robot, (1, 1, 1))
    simulation.set_goal(2.53, 1.67, heading)
    simulation.run_until("arrived", 20)
    assert get_distance(simulation, 2.53, 1.67) < 0.05
    assert abs(math.remainder(simulation.state.heading - heading, math.tau)) < math.radians(5)


def test_closed_door_leads_to_the_other_door(create_simulation, two_doors):
    simulation = create_simulation(two_doors(), "turtlebot4", (1, 1, 0))
    simulation.set_map(two_doors((3, 0, 3.05, 2)))
    simulation.set_goal(5, 1)
    simulation.run_until("arrived", 30)
    assert max(state.y for state in simulation.states) > 3.5


def test_robot_resumes_when_a_door_reopens(create_simulation, two_doors):
    simulation = create_simulation(two_doors((3, 3, 3.05, 5)), "turtlebot4", (1, 1, 0))
    simulation.set_map(two_doors((3, 0, 3.05, 5)))
    simulation.set_goal(5, 1)
    simulation.run_until("no_path", 8)
    simulation.set_map(two_doors((3, 3, 3.05, 5)))
    simulation.run_until("arrived", 12)
    assert len(simulation.navigator.obstacle_points) < 5


def test_robot_with_no_map_explores_round_a_wall(create_simulation, two_doors):
    grid_map = two_doors((3, 0, 3.05, 2), origin=(100, -50, 0.5))
    simulation = create_simulation(grid_map, "turtlebot4", (2, 1, 0), has_map=False)
    simulation.set_goal(4, 1)
    simulation.run_until("arrived", 30)


@pytest.mark.parametrize("has_map", [True, False])
def test_keepout_zone_is_avoided(has_map, create_simulation, draw_map):
    mask = draw_map(10, 10, [(4.5, 0, 5.5, 4.5)], origin=(-2, -2, 0), pixel=0.1)
    grid_map = draw_map(6, 4)
    simulation = create_simulation(grid_map, "turtlebot4", (1, 1, 0), has_map=has_map, keepout=mask)
    simulation.set_goal(5, 1)
    simulation.run_until("arrived", 20)
    assert min(state.y for state in simulation.states if 2.5 < state.x < 3.5) > 2.5 + 0.17


def test_scans_slower_than_the_control_rate(create_simulation, two_doors):
    simulation = create_simulation(two_doors(), "jackal", (0.8, 2.6, 0))
    simulation.discs, simulation.scan_interval = [(1.8, 1.8, 0.25)], 4
    simulation.set_goal(5, 1)
    simulation.run_until("arrived", 15)


@pytest.mark.parametrize("robot", ["turtlebot4", "jackal"])
def test_robot_avoids_a_person_who_does_not_yield(robot, create_simulation, draw_map):
    simulation = create_simulation(draw_map(7, 12), robot, (1, 6, 0))
    meeting_time = 2.5 / simulation.robot.max_linear_mps + 0.5

    def move_person():
        simulation.discs = [(3.5, 6 + 0.8 * (simulation.time - meeting_time), 0.25)]

    simulation.set_goal(6, 6)
    simulation.run_until("arrived", 20, move_person)


def test_pose_error_is_corrected_against_the_map(create_simulation, two_doors):
    simulation = create_simulation(two_doors(), "jackal", (1, 2, 0))
    simulation.pose_error = np.array([0.08, -0.08, 0.06])
    simulation.set_goal(5, 2)
    simulation.run_until("arrived", 12)
    assert len(simulation.navigator.obstacle_points) < 20


@pytest.mark.parametrize("wall_x", [3.0, 4.0, 5.0, 6.0])
def test_fast_wheels_with_weak_brakes_stop_short_of_a_wall(wall_x, create_simulation, draw_map):
    """The planner asks for full speed throughout, so only the safety check stops the robot."""
    robot = TURTLEBOT4 | {"max_linear_mps": 2.0, "max_linear_accel_mps2": 0.6, "latency_s": 0.08}
    simulation = create_simulation(draw_map(wall_x, 2), robot, (0.5, 1, 0))
    simulation.disturbance = simulation.disturbance._replace(linear_gain=1.1)
    simulation.set_goal(0.5, 0.3)
    with mock.patch.object(LocalPlanner, "update_plan", return_value=(2.0, 0.0)):
        for _ in range(90):
            simulation.step()
    assert simulation.state.x > wall_x - 0.4


def test_robot_recovers_from_a_jump_in_pose(create_simulation, two_doors):
    simulation = create_simulation(two_doors(), "turtlebot4", (1, 1, 0))
    simulation.set_goal(5, 1)
    for _ in range(20):
        simulation.step()
    simulation.state = simulation.state._replace(x=4.5, y=4.0, heading=1.0)
    simulation.run_until("arrived", 15)


@pytest.mark.parametrize(
    "seed", [1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 34))]
)
def test_soak_with_random_goals_obstacles_and_faults(seed, create_simulation, two_doors, caplog):
    """Run with NUMBA_BOUNDSCHECK=1 to check every array access too."""
    rng = np.random.default_rng(seed)
    robot = list(ROBOTS.values())[(seed + 2) % len(ROBOTS)]
    simulation = create_simulation(two_doors(), robot, (1, 1, 0), seed, has_map=seed % 3 != 1)
    faults = [{"scan": None}, {"pose": (math.nan, 0, 0)}, {"velocity": None}, {"time": -5.0}]
    for step in range(400):
        if step % 80 == 0:
            simulation.set_goal(*rng.uniform(0.01, (5.99, 4.99)), *rng.uniform(-3, 3, seed % 2))
            discs = rng.uniform((0, 0, 0.1), (6, 5, 0.3), (4, 3))
            simulation.discs = [disc for disc in discs if get_distance(simulation, *disc[:2]) > 2]
        command = simulation.step(**rng.choice(faults) if rng.random() < 0.02 else {})
        assert command.status == "active" or command[:2] == (0, 0)
    assert not caplog.records
