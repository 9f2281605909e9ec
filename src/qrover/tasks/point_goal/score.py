"""The score of a navigator, in seconds and metres. It imports no Numba."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from qrover.core.arrays import Array
from qrover.core.metrics import COLLIDED, EPISODE_STATS_DTYPE, GOAL_WEIGHT, TERMINATED, Score
lazy from qrover.tasks.point_goal.episodes import Episode

# `ideal_seconds` is the time of the shortest path at full speed, and `steering` is ∫|dω|.
STATS_DTYPE = np.dtype(
    EPISODE_STATS_DTYPE.descr
    + [(name, "f8") for name in ("seconds", "metres", "ideal_seconds", "steering")]
)


def summarize_episode(episode: Episode, max_linear_mps: float) -> Array:
    """Return the statistics of one episode, with a record for each status.

    The return is `GOAL_WEIGHT` plus the ideal time over the time taken for a success, minus
    `GOAL_WEIGHT` for a collision, and 0 for a timeout.
    """
    ideal_seconds = episode.shortest_length / max_linear_mps
    success_return = GOAL_WEIGHT + ideal_seconds / max(episode.duration, ideal_seconds / 2)
    episode_return = {TERMINATED: success_return, COLLIDED: -GOAL_WEIGHT}.get(episode.status, 0)
    steering = np.abs(np.diff(episode.velocities[:, 1])).sum()
    stats = np.zeros(COLLIDED + 1, STATS_DTYPE)
    stats[episode.status] = (
        1, len(episode.times) - 1, episode_return, episode_return**2, episode.duration,
        episode.path_length, ideal_seconds, steering,
    )  # fmt: skip
    return stats


@dataclass(frozen=True)
class NavigatorScore(Score):
    """The added fields are means over the successful episodes, and None if there is none."""

    episode_seconds: float | None
    episode_metres: float | None
    time_ratio: float | None  # The time taken, over that of the shortest path at full speed.
    mean_angular_accel: float | None  # In rad/s².

    @property
    def headline(self) -> str:
        rates = f"success rate {self.success:.1%}, collision rate {self.collision:.1%}"
        if self.time_ratio is None:
            return rates
        return (
            f"{rates}; {self.episode_metres:.1f} m in {self.episode_seconds:.1f} s on average, "
            f"{self.time_ratio:.2f} times the shortest path at full speed"
        )

    @classmethod
    def from_episode_stats(cls, stats: Array) -> Self:
        score, successes = Score.from_returns(stats), stats[TERMINATED]
        success_count, episode_count = int(successes["episodes"]), max(score.episodes, 1)

        def compute_ratio(field: str, denominator: float) -> float | None:
            return float(successes[field] / denominator) if denominator else None

        rates: dict[str, Any] = {
            "success": success_count / episode_count,
            "collision": int(stats[COLLIDED]["episodes"]) / episode_count,
        }
        return cls(
            **asdict(score) | rates,
            episode_seconds=compute_ratio("seconds", success_count),
            episode_metres=compute_ratio("metres", success_count),
            time_ratio=compute_ratio("seconds", successes["ideal_seconds"]),
            mean_angular_accel=compute_ratio("steering", successes["seconds"]),
        )
