import numpy as np
import pytest

from qrover.robot.dynamics import (
    Disturbance,
    MotionState,
    advance_motion,
    follow_commands,
    get_velocity_limits,
    sample_disturbance,
)
from qrover.robot.spec import load_robot

LIMITS = get_velocity_limits(load_robot("jackal"))
AT_REST = MotionState(0.0, 0.0, 0.0, 0.0, 0.0)


def test_braking_distance_is_exact_in_one_step():
    state = advance_motion(AT_REST._replace(linear=2.0), (0.0, 0.0), LIMITS, 5.0)
    assert state == pytest.approx((2**2 / (2 * 2.5), 0, 0, 0, 0))


def test_constant_command_drives_a_circle():
    state = AT_REST._replace(linear=1.0, angular=1.0)
    for _ in range(100):
        state = advance_motion(state, (1.0, 1.0), LIMITS, np.pi / 100)
    assert (state.x, state.y, abs(state.heading)) == pytest.approx((0, 2, np.pi), abs=1e-3)


def test_commands_are_delayed_clipped_and_scaled():
    commands, disturbance = np.array([[0.0, 9, 0], [2, 0, 0]]), Disturbance(0.5, 1.0, 0.2)
    assert follow_commands(AT_REST, commands, LIMITS, disturbance, 0.0, 0.2) == AT_REST
    assert follow_commands(AT_REST, commands, LIMITS, disturbance, 0.0, 2.2).linear == 1
    assert follow_commands(AT_REST, commands, LIMITS, disturbance, 0.0, 3.0).x == pytest.approx(2)


def test_disturbance_has_the_specified_spread():
    rng, robot = np.random.default_rng(0), load_robot("jackal")
    samples = np.array([sample_disturbance(robot, rng) for _ in range(2000)])
    assert samples[:, :2].std(axis=0) == pytest.approx(0.05, rel=0.1)
    assert (samples[:, 2].min(), samples[:, 2].max()) == pytest.approx((0.1, 0.2), abs=0.002)
