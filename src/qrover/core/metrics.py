"""Episode statuses, episode statistics and the score computed from them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from qrover.core.arrays import Array

# The episode status after a step. TD targets bootstrap from the next state unless the status is at
# least TERMINATED. Kernels compile these constants in, so the cache key of qrover.core.jit covers
# this file.
RUNNING, TRUNCATED, TERMINATED, COLLIDED = 0, 1, 2, 3

# Sums over episodes. An array of episode statistics has one record for each status.
EPISODE_STATS_DTYPE = np.dtype(
    [("episodes", "i8"), ("actions", "i8"), ("returns", "f8"), ("squared_returns", "f8")]
)

GOAL_WEIGHT = 10


def sum_episode_stats(stats_arrays: Sequence[Array]) -> Array:
    """Sum arrays of episode statistics field by field."""
    total = stats_arrays[0].copy()
    for name in total.dtype.names or ():
        total[name] = sum(stats[name] for stats in stats_arrays)
    return total


@dataclass(frozen=True)
class Score:
    """Means over `episodes`. `success` and `collision` are None where a task has no goal."""

    fitness: float
    success: float | None
    collision: float | None
    timeout: float
    actions: float
    mean_return: float
    episodes: int
    error: float  # The standard error of `fitness`.

    @property
    def headline(self) -> str:
        if self.success is None or self.collision is None:
            return f"mean return {self.mean_return:.4g} ± {self.error:.2g}"
        return (
            f"success rate {self.success:.2%}, in {self.actions:.1f} steps; "
            f"collision rate {self.collision:.2%}"
        )

    @classmethod
    def from_returns(cls, episode_stats: Array) -> Self:
        episodes = int(episode_stats["episodes"].sum())
        timeout, actions, mean, mean_square = (
            float(total) / max(episodes, 1)
            for total in (
                episode_stats["episodes"][TRUNCATED],
                episode_stats["actions"].sum(),
                episode_stats["returns"].sum(),
                episode_stats["squared_returns"].sum(),
            )
        )
        error = math.sqrt(max(mean_square - mean**2, 0) / max(episodes - 1, 1))
        return cls(mean, None, None, timeout, actions, mean, episodes, error)

    @classmethod
    def from_goal_outcomes(cls, episode_stats: Array, limit: int) -> Self:
        """Score a goal task. `actions` is the mean length of successful episodes, else `limit`."""
        base = cls.from_returns(episode_stats)
        count = max(base.episodes, 1)
        success_count, collision_count = episode_stats["episodes"][[TERMINATED, COLLIDED]].tolist()
        success, collision = success_count / count, collision_count / count
        success_actions = int(episode_stats["actions"][TERMINATED])
        actions = success_actions / success_count if success_count else float(limit)
        fitness = GOAL_WEIGHT * (success - collision) + 1 - actions / limit
        error = GOAL_WEIGHT * math.sqrt((success + collision - (success - collision) ** 2) / count)
        return cls(
            fitness, success, collision, base.timeout, actions, base.mean_return,
            base.episodes, error,
        )  # fmt: skip
