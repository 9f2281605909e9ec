"""The compiled response model, against a worked case and the navigator's own dynamics."""

import numpy as np

from qrover.calibration.response import Axis, Response
from qrover.robot.dynamics import Disturbance, MotionState, VelocityLimits, follow_commands


def simulate_response(model, command_times, commands, times):
    times = np.array(times, float)
    axis = Axis(np.array(command_times, float), np.array(commands, float), times, 0 * times)
    return axis.simulate_velocities(model)


def test_latency_limits_braking_and_timeout():
    model = Response(0.5, 0.5, acceleration=1, deceleration=2, max_positive=2, timeout=3)
    velocities = simulate_response(model, [0, 2], [9, -2], [0.5, 1, 2.5, 2.75, 3.5, 5.5, 5.75, 7])
    np.testing.assert_allclose(velocities, [0, 0.5, 1, 0.5, -0.5, -1, -0.5, 0])


def test_agrees_with_the_navigator_dynamics():
    rng = np.random.default_rng(0)
    commands = np.column_stack([np.sort(rng.uniform(0, 10, 30)), rng.normal(0, 0.5, (30, 2))])
    limits, disturbance = VelocityLimits(0.5, 0.2, 1.0, 0.9, 1.0), Disturbance(0.9, 1.0, 0.15)
    times, rest = np.arange(100) / 10, MotionState(*[0.0] * 5)
    expected = [follow_commands(rest, commands, limits, disturbance, 0.0, t).linear for t in times]
    model = Response(0.15, 0.9, 0.9, 0.9, 0.5, 0.2)
    np.testing.assert_allclose(
        simulate_response(model, *commands.T[:2], times), expected, atol=1e-12
    )
