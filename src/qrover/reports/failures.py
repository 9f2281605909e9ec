"""Classification of episodes by how they end."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from qrover.core.metrics import COLLIDED, TERMINATED
from qrover.robot.spec import FORWARD, Robot
from qrover.tasks.trajectories import Trajectory

# Each outcome is the text that follows "it" in a report.
SUCCESS = "reaches the goal"
REWARDED_COLLISION = "collides for a higher return"
COLLISION = "collides"
ROTATION = "rotates in place"
OSCILLATION = "oscillates between left and right"
LIMIT_CYCLE = "drives in a loop"
TIMEOUT = "times out"
OUTCOME_COLORS = {
    SUCCESS: "#16243d",
    REWARDED_COLLISION: "#d1242f",
    COLLISION: "#d1242f",
    ROTATION: "#8a2be2",
    OSCILLATION: "#d6249f",
    LIMIT_CYCLE: "#9a5b00",
    TIMEOUT: "#3d4450",
}


class FailureCounts(NamedTuple):
    """The outcome of each failure among the first `episode_count` episodes of a score."""

    episode_count: int
    outcomes: Sequence[str]


def classify_episode(trajectory: Trajectory, robot: Robot, is_collision_preferred: bool) -> str:
    """Return a key of `OUTCOME_COLORS`.

    `is_collision_preferred` is whether the reward gives a collision the higher return.
    """
    if trajectory.status == TERMINATED:
        return SUCCESS
    if trajectory.status == COLLIDED:
        return REWARDED_COLLISION if is_collision_preferred else COLLISION
    turn_count = _count_turns_per_revolution(robot)
    last_actions = trajectory.actions[-turn_count:]
    if len(last_actions) == turn_count and FORWARD not in last_actions:
        return ROTATION if last_actions.min() == last_actions.max() else OSCILLATION
    # A limit cycle visits few new cells in the last quarter of the episode.
    columns, rows = (trajectory.path // (2 * robot.step_m)).astype(np.int64).T
    cells, split = (columns << 32 | rows).tolist(), 3 * len(rows) // 4
    recent = set(cells[split:])
    return LIMIT_CYCLE if len(recent.difference(cells[:split])) < len(recent) / 3 else TIMEOUT


def count_replay_steps(trajectory: Trajectory, robot: Robot) -> int:
    """Return how many steps to replay: a timeout is cut two revolutions after its last move."""
    if trajectory.status in (TERMINATED, COLLIDED):
        return len(trajectory.steps)
    last_move = int(np.flatnonzero(trajectory.actions == FORWARD).max(initial=-1))
    return min(len(trajectory.steps), last_move + 2 + 2 * _count_turns_per_revolution(robot))


def _count_turns_per_revolution(robot: Robot) -> int:
    return round(360 / robot.turn_deg)


def summarize_failures(
    failure_counts: Sequence[FailureCounts], advice: Mapping[str, str]
) -> list[dict[str, Any]]:
    """Return a row for each kind of failure that occurs, the most frequent first."""
    rows: list[dict[str, Any]] = [
        {
            "name": outcome,
            "color": color,
            "advice": advice[outcome],
            "is_collision": outcome in (COLLISION, REWARDED_COLLISION),
            "counts": [(outcomes.count(outcome), total) for total, outcomes in failure_counts],
        }
        for outcome, color in OUTCOME_COLORS.items()
        if any(outcome in counts.outcomes for counts in failure_counts)
    ]
    return sorted(rows, key=lambda row: -sum(count / total for count, total in row["counts"]))
