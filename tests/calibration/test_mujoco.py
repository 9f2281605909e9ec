"""From a bag to goals reached, under MuJoCo's physics."""

import numpy as np
import pytest

import qrover
from mujoco_robot import (
    MAPPED_BOXES,
    TRUE_VALUES,
    MujocoRobot,
    build_map,
    calibrate_robot,
    run_episodes,
)


@pytest.mark.slow
def test_the_calibrated_navigator_reaches_its_goals(tmp_path):
    calibration = calibrate_robot(tmp_path, duration_s=60)
    assert not calibration.unobserved
    values = {key: calibration.values[key] for key in TRUE_VALUES}
    assert values == pytest.approx(TRUE_VALUES, rel=0.15)
    navigator = qrover.Navigator(build_map(), robot=calibration.path)
    assert [outcome for outcome, _ in run_episodes(navigator, 5)] == ["arrived"] * 5


def test_the_simulator_sees_a_wall_and_reports_contact_with_it():
    robot = MujocoRobot(MAPPED_BOXES, np.random.default_rng(0))
    robot.reset(4, 1, 0)
    assert robot.measure_scan().ranges[90] == pytest.approx(1.0, abs=0.03)  # Straight ahead.
    while not robot.has_contact and robot.data.time < 5:
        robot.step_firmware((0.3, 0))
    assert robot.has_contact
    assert robot.get_pose()[0] == pytest.approx(4.95 - 0.18, abs=0.01)
