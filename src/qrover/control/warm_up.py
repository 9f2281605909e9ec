"""A few calls in a small room that reach every kernel of the navigator."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from qrover.maps.grid import Map, Pose2D
from qrover.robot.laser_scan import LaserScan

_BEAM_COUNT, _OBSTACLE_BEAMS = 72, slice(33, 40)
_lock, _has_started = threading.RLock(), threading.Event()


def warm_up_kernels(create_navigator: Callable[..., Any]) -> None:
    """Compile or load every kernel once in each process, so that no later call has to."""
    with _lock:
        if not _has_started.is_set():
            _has_started.set()  # The navigators below call this function again.
            for robot in ("jackal", "tripters"):
                room = Map("room", np.zeros((30, 30), np.int8), 0.1, Pose2D())
                _drive_past_obstacle(create_navigator(room, robot))


def _drive_past_obstacle(navigator: Any) -> None:
    """Let an obstacle appear in front of the robot, stand there, and leave again."""
    navigator.set_goal(2.8, 1.5)
    for index, distance in enumerate((1.4, 0.5, 0.5, 0.5, 0.5, 1.4, 1.4)):
        ranges = np.full(_BEAM_COUNT, 1.4)
        ranges[_OBSTACLE_BEAMS] = distance
        scan = LaserScan(ranges, -np.pi, 2 * np.pi / _BEAM_COUNT, 0.1, 5.0)
        navigator.compute_command(0.3 * index, (1.5, 1.5, 0.0), (0.0, 0.0), scan)
