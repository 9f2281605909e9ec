"""The navigator in ir-sim, with latency, inertia, an unmapped box and moving people."""

import importlib
from pathlib import Path
from types import SimpleNamespace

import pytest

import qrover

START, GOAL = (1.35, 1.6, 0), (3.3, 1.2)  # The box lies between them.


@pytest.fixture
def example(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples")
    return importlib.import_module("irsim_room")


@pytest.mark.slow
@pytest.mark.parametrize("robot_keys", [{}, {"lidar_yaw_deg": 180}, {"range_min_m": 0.45}], ids=str)
def test_the_navigator_passes_the_box_and_the_people(example, robot_keys):
    robot = example.SimulatedRobot(qrover.load_robot(robot_keys))
    navigator = qrover.Navigator(robot.build_map(), robot=robot_keys)
    assert example.run_episode(navigator, robot, START, GOAL) == "arrived"
    assert example.count_outcomes(2, **robot_keys) == {"arrived": 2}


def test_people_move_and_a_collision_is_detected(example):
    command = SimpleNamespace(status="active", linear=0.22, angular=0.0)
    navigator = SimpleNamespace(
        reset=lambda: None, set_goal=lambda *_: None, compute_command=lambda **_: command
    )
    robot = example.SimulatedRobot(qrover.load_robot(None))
    assert example.run_episode(navigator, robot, START, GOAL) == "collision"
    assert robot.people[1].state[1, 0] > 1.5
