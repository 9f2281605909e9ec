"""Recording the poses of a policy's episodes, by an actor in the rollout loop."""

import math
from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

from qrover.core.arrays import Array
from qrover.core.env import Env
from qrover.core.jit import dispatch_method, int64
from qrover.encoders.encoder import UNKNOWN_STATE
from qrover.learning.env_batch import NO_EVENT, STEPPED, WAS_RESET, EnvBatch
from qrover.learning.rollout import RolloutRunner
from qrover.learning.tabular_env import TabularEnv
from qrover.maps.grid import Pose2D

_BUFFER_STEPS = 2**18  # A kernel call costs as much as many episodes.


class RobotEnv(Env, Protocol):
    """Only `get_pose` is required."""

    def get_pose(self, env_index: int) -> Pose2D:
        """Return the true pose of the robot's center."""

    def set_pose(self, env_index: int, pose: Pose2D) -> int:
        """Move the center of a robot that was just reset, and return its state."""
        return UNKNOWN_STATE

    def get_scenario(self, env_index: int) -> int:
        """Return the index of the episode's map and goal."""
        return 0


get_pose = dispatch_method(RobotEnv.get_pose)
set_pose = dispatch_method(RobotEnv.set_pose)
get_scenario = dispatch_method(RobotEnv.get_scenario)


class Trajectory(NamedTuple):
    """`steps` is (n, 4): x, y, the heading in turns, and the action that led there.

    Its first row is the start. `status` is the episode's final status.
    """

    steps: Array
    status: int
    scenario: int = 0

    @property
    def path(self) -> Array:
        return self.steps[:, :2]

    @property
    def actions(self) -> Array:
        return self.steps[1:, 3]


class TrajectoryActor(NamedTuple):
    """Follows `table`. Episode e is recorded at index e modulo the length of the buffers."""

    table: Array
    start_poses: Array  # (episodes, 3), or empty for the environment's own starts.
    steps: Array
    lengths: Array
    statuses: Array
    scenarios: Array

    def select_actions(self, env: Env, batch: EnvBatch, env_count: int) -> None:
        for i in range(env_count):
            if batch.event[i] == NO_EVENT:
                continue
            episode = int64(batch.episode[i])
            index = episode % len(self.lengths)
            if batch.event[i] == WAS_RESET:
                self.lengths[index], self.scenarios[index] = 0, get_scenario(env, i)
                if len(self.start_poses):
                    start = self.start_poses[episode]
                    batch.next_state[i] = set_pose(env, i, Pose2D(start[0], start[1], start[2]))
            row, pose = self.steps[index, self.lengths[index]], get_pose(env, i)
            row[0], row[1], row[2] = pose.x, pose.y, pose.yaw / math.tau % 1
            row[3] = batch.action[i] if batch.event[i] == STEPPED else 0
            self.lengths[index] += 1
            self.statuses[index] = batch.status[i]
            batch.next_action[i] = self.table[batch.next_state[i]]


def record_trajectories(
    env: TabularEnv, table: Array, count: int, seed: int, start_poses: Array | None = None
) -> Iterator[Trajectory]:
    """Yield `count` episodes: those of an evaluation with `seed`, or from (count, 3) poses."""
    capacity = max(_BUFFER_STEPS // env.limit, 1)
    actor = TrajectoryActor(
        table,
        np.ascontiguousarray(np.zeros((0, 3)) if start_poses is None else start_poses, np.float32),
        np.empty((capacity, env.limit + 1, 4), np.float32),
        *np.zeros((3, capacity), np.int64),
    )
    runner = RolloutRunner(env, seed)
    for first in range(0, count, capacity):
        runner.run(actor, episodes=min(first + capacity, count))
        for index in range(min(capacity, count - first)):
            steps = actor.steps[index, : actor.lengths[index]].copy()
            yield Trajectory(steps, actor.statuses.item(index), actor.scenarios.item(index))
