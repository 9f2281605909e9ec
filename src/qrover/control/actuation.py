"""The commands that are still on their way to the wheels, and where they will take the robot."""

import numpy as np

from qrover.control.localization import Pose
from qrover.robot.dynamics import (
    Disturbance,
    MotionState,
    clip,
    clip_command,
    follow_commands,
    get_velocity_limits,
)
from qrover.robot.spec import Robot


class CommandHistory:
    """The commands of the last `latency_s` seconds, and the one before them."""

    def __init__(self, robot: Robot) -> None:
        self._limits, self._period = get_velocity_limits(robot), robot.control_period_s
        self._disturbance = Disturbance(1.0, 1.0, float(robot.latency_s))
        self._commands: list[tuple[float, float, float]] = []

    def record_command(self, time: float, linear: float, angular: float) -> None:
        """Note a command that was sent at `time`."""
        commands = self._commands
        if commands and commands[-1][0] == time:
            commands.pop()
        commands.append((time, linear, angular))
        while len(commands) > 1 and commands[1][0] + self._disturbance.latency <= time:
            commands.pop(0)

    def predict_state(self, pose: Pose, velocity: tuple[float, float], time: float) -> MotionState:
        """Return the robot's state when a command that is sent at `time` reaches the wheels."""
        commands = np.array(self._commands or [(-np.inf, *velocity)])
        latency = self._disturbance.latency
        return follow_commands(
            MotionState(*pose, *velocity),
            commands,
            self._limits,
            self._disturbance,
            time,
            time + latency,
        )

    def get_previous_command(self, predicted: MotionState) -> tuple[float, float]:
        """Return the command to accelerate from: the last one, if the robot is following it."""
        if not self._commands:
            return clip_command(self._limits, predicted.linear, predicted.angular)
        _, linear, angular = self._commands[-1]
        linear_slack = 0.25 * abs(linear) + self._limits.linear_accel * self._period
        angular_slack = 0.25 * abs(angular) + self._limits.angular_accel * self._period
        return clip_command(
            self._limits,
            clip(linear, predicted.linear - linear_slack, predicted.linear + linear_slack),
            clip(angular, predicted.angular - angular_slack, predicted.angular + angular_slack),
        )
