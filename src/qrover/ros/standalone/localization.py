"""The robot's pose in the map frame, from a localizer's pose and the odometry since then."""

import math
from collections import deque
from typing import Any

Pose2D = tuple[float, float, float]  # x and y in meters, and the heading in radians.

_HISTORY_LENGTH = 500


def convert_stamp(stamp: Any) -> float:
    """Return a builtin_interfaces/Time in seconds."""
    return float(stamp.sec + stamp.nanosec / 1e9)


def convert_pose(position: Any, rotation: Any) -> Pose2D:
    """Return the planar pose of a point or vector and a quaternion."""
    x, y, z, w = rotation.x, rotation.y, rotation.z, rotation.w
    return position.x, position.y, math.atan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z)


def compose_poses(frame: Pose2D, pose: Pose2D) -> Pose2D:
    """Return `pose`, which is relative to `frame`, in the parent of `frame`."""
    cos, sin = math.cos(frame[2]), math.sin(frame[2])
    x, y = frame[0] + cos * pose[0] - sin * pose[1], frame[1] + sin * pose[0] + cos * pose[1]
    return x, y, math.remainder(frame[2] + pose[2], math.tau)


def invert_pose(pose: Pose2D) -> Pose2D:
    return compose_poses((0.0, 0.0, -pose[2]), (-pose[0], -pose[1], 0.0))


class PoseTracker:
    """Composes poses as TF does for `map`, `odom` and `base_link`.

    AMCL publishes a pose only after the robot has moved, and stamps it with the time of a past
    scan. So its pose fixes the odometry frame, and the odometry gives the present pose.
    """

    def __init__(self) -> None:
        self.odometry_frame: Pose2D | None = None  # In the map frame.
        self._fix_position = 0.0, 0.0
        self._history: deque[tuple[float, Pose2D]] = deque(maxlen=_HISTORY_LENGTH)
        self._early_fix: tuple[float, Pose2D] | None = None

    def add_odometry(self, stamp: float, pose: Pose2D) -> None:
        if self._history and stamp < self._history[-1][0]:  # The clock was reset.
            self._history.clear()
        self._history.append((stamp, pose))
        if self._early_fix is not None:
            self.add_fix(*self._early_fix)

    def add_fix(self, stamp: float, pose: Pose2D) -> None:
        """Record the localizer's `pose` in the map frame at time `stamp`."""
        self._early_fix = None if self._history else (stamp, pose)
        if self._history:
            self.odometry_frame = compose_poses(pose, invert_pose(self._interpolate_pose(stamp)))
            self._fix_position = pose[:2]

    def get_pose(self) -> Pose2D | None:
        """Return the latest pose in the map frame, or None before the first fix."""
        if self.odometry_frame is None:
            return None
        return compose_poses(self.odometry_frame, self._history[-1][1])

    def compute_distance_from_fix(self) -> float:
        """Return the displacement in meters; a path length would accumulate noise while at rest."""
        pose = self.get_pose()
        return math.inf if pose is None else math.dist(pose[:2], self._fix_position)

    def _interpolate_pose(self, stamp: float) -> Pose2D:
        """Return the odometry pose at `stamp`, clamped to the history. Stamp 0 is the latest."""
        later_stamp, later = self._history[-1]
        if not stamp or stamp >= later_stamp:
            return later
        for earlier_stamp, earlier in reversed(self._history):
            if earlier_stamp <= stamp:
                fraction = (stamp - earlier_stamp) / (later_stamp - earlier_stamp)
                x, y, turn = compose_poses(invert_pose(earlier), later)
                return compose_poses(earlier, (fraction * x, fraction * y, fraction * turn))
            later_stamp, later = earlier_stamp, earlier
        return later
