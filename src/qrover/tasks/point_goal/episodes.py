"""Driving one episode: a navigator in closed loop with the simulator."""

import math
from typing import NamedTuple

import numpy as np

from qrover.control.navigator import Navigator
from qrover.core.arrays import Array
from qrover.core.metrics import COLLIDED, RUNNING, TERMINATED, TRUNCATED
from qrover.core.parallel import raise_if_cancelled
from qrover.tasks.point_goal.simulator import ClosedLoopSimulator

_STOPPED_SPEED_FRACTION = 0.1  # Of `max_linear_mps`.
_ARRIVAL_ERROR_STDS = 4  # How far the true position may be outside `arrival_m`.


class Episode(NamedTuple):
    """The true course of an episode in the map's frame, with a row for each control period."""

    status: int  # TERMINATED for success, COLLIDED, or TRUNCATED.
    goal: tuple[float, ...]
    times: Array  # (n,), in seconds.
    poses: Array  # (n, 3)
    velocities: Array  # (n, 2): linear and angular.
    commands: Array  # (n, 2)
    statuses: list[str]  # The navigator's.
    people: Array  # (n, people, 3): x, y and radius.
    obstacles: Array  # (obstacles, 3): those that the map lacks.
    shortest_length: float  # In metres.

    @property
    def duration(self) -> float:
        return float(self.times[-1])

    @property
    def path_length(self) -> float:
        return float(np.hypot(*np.diff(self.poses[:, :2], axis=0).T).sum())


def drive_episode(
    navigator: Navigator,
    simulator: ClosedLoopSimulator,
    goal: tuple[float, ...],
    max_steps: int,
    shortest_length: float = math.nan,
) -> Episode:
    """Drive to `goal` for at most `max_steps` control periods.

    Success is to report `arrived` and come to rest at the goal. Resting elsewhere with that status
    counts as a timeout.
    """
    robot, status = simulator.robot, RUNNING
    tolerance = robot.arrival_m + _ARRIVAL_ERROR_STDS * robot.position_error_m
    navigator.set_goal(*goal)
    rows = []
    while status == RUNNING:
        raise_if_cancelled()
        command = navigator.compute_command(**simulator.read_sensors())
        pose, velocity = simulator.pose, simulator.velocity
        target = command.linear, command.angular
        rows.append((simulator.time, pose, velocity, target, command.status, simulator.people))
        is_stopped = abs(velocity[0]) < _STOPPED_SPEED_FRACTION * robot.max_linear_mps
        if simulator.has_collided:
            status = COLLIDED
        elif command.status == "arrived" and is_stopped:
            status = TERMINATED if math.dist(pose[:2], goal[:2]) <= tolerance else TRUNCATED
        elif len(rows) > max_steps:
            status = TRUNCATED
        else:
            simulator.step(*target)
    times, poses, velocities, commands, statuses, people = zip(*rows, strict=True)
    return Episode(
        status, goal, np.array(times), np.array(poses), np.array(velocities), np.array(commands),
        list(statuses), np.array(people), simulator.obstacles, shortest_length,
    )  # fmt: skip
