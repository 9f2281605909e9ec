"""Notices when the robot makes no progress, and decides what to try next.

In order: it trusts space that was seen long ago; it retreats to open space, which frees a wedged
robot and lets a hemmed-in person leave; and it gives up on the passage ahead.
"""

import math

from qrover.control.robot_profile import RobotProfile

_RETREAT_DURATION_S = 0.3  # In addition to the time that the maneuver itself takes.
_STALL_SPEED_FRACTION = 0.1  # A faster robot is just setting off.
_MAX_RETREAT_COUNT = 2  # In one place, before the passage counts as impassable.


class Recovery:
    """The recovery state of one drive. Times are on the navigator's clock."""

    def __init__(self, profile: RobotProfile) -> None:
        radius, robot = profile.footprint.outer_radius, profile.robot
        turn_time = math.pi * profile.rollout_model.seconds_per_radian
        self._progress_radius = radius
        self._max_stall_speed = _STALL_SPEED_FRACTION * robot.max_linear_mps
        self._stall_timeout = 0.5 + turn_time + 2 * radius / robot.max_linear_mps + robot.latency_s
        self._retreat_duration = _RETREAT_DURATION_S + turn_time / 2 + 0.4 / robot.max_linear_mps
        self._position = self._retreat_position = math.inf, math.inf
        self._progress_time = 0.0
        self._retreat_time, self._retreat_count = -math.inf, 0

    def restart_timer(self, time: float) -> None:
        """Count the time without progress from `time`."""
        self._progress_time = time

    def update(
        self, time: float, position: tuple[float, float], linear: float, extra_timeout: float
    ) -> bool:
        """Note the robot's position and speed, and return whether it has stalled."""
        if self.is_retreating(time) or math.dist(position, self._position) > self._progress_radius:
            self._position, self._progress_time = position, time
        is_overdue = time - self._progress_time > self._stall_timeout + extra_timeout
        return is_overdue and abs(linear) < self._max_stall_speed

    def start_retreat(self, time: float) -> bool:
        """Start a retreat. Returns whether too many have already failed in this place."""
        if math.dist(self._position, self._retreat_position) > 3 * self._progress_radius:
            self._retreat_position, self._retreat_count = self._position, 0
        self._retreat_time, self._retreat_count = time, self._retreat_count + 1
        return self._retreat_count >= _MAX_RETREAT_COUNT

    def is_retreating(self, time: float) -> bool:
        """Return whether a retreat is under way."""
        return time < self._retreat_time + self._retreat_duration

    def is_recovering(self, time: float) -> bool:
        """Return whether the robot is stalling, or has retreated a moment ago."""
        recent_time = self._retreat_time + self._retreat_duration + self._stall_timeout
        return time < recent_time or time - self._progress_time > self._stall_timeout / 2
