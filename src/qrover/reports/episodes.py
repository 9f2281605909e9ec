"""Simulation of the episodes that a single-goal report shows."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from qrover.core.arrays import Array
from qrover.core.metrics import COLLIDED, TERMINATED
from qrover.core.settings import Settings
from qrover.learning.policy import TablePolicy
from qrover.reports.failures import SUCCESS, FailureCounts, classify_episode, count_replay_steps
from qrover.tasks.navigation.shortest_paths import compute_geodesic_distances
from qrover.tasks.navigation.task import Navigation
from qrover.tasks.trajectories import Trajectory

# These bound the page's size and its simulation time, for any map and policy.
_MIN_STARTS, _MAX_STARTS, _GRID_STEP_BUDGET = 50, 2500, 700_000
_MAX_FAILURES, _MAX_FAILURE_STEPS = 150, 100_000
_SUFFICIENT_FAILURES, _SHORT_SEARCH_STEPS, _LONG_SEARCH_STEPS = 6, 500_000, 4_000_000


class EpisodeRecord(NamedTuple):
    """`steps` are the rows of a `Trajectory` to replay. Lengths are in metres."""

    steps: Array
    outcome: str
    action_count: int
    path_length: float
    shortest_length: float
    has_noise: bool


class ReportEpisodes(NamedTuple):
    """`grid_episodes` start `start_spacing` metres apart, and `failures` are from the scores."""

    grid_episodes: list[EpisodeRecord]
    failures: list[EpisodeRecord]
    failure_counts: list[FailureCounts]
    start_spacing: float


def simulate_episodes(
    task: Navigation,
    policy: TablePolicy,
    settings: Settings,
    scores: Sequence[Mapping[str, Any]],
    seed: int,
) -> ReportEpisodes:
    """Simulate episodes from a grid of starts, and repeat the failures of `scores`.

    `scores` is empty, or the run's score without noise and then with it. `seed` is theirs.
    """
    free_space, mean_length = task.free_space, task.max_path_actions
    if scores:
        timeout_rate = scores[0]["timeout"]
        mean_length = (1 - timeout_rate) * scores[0]["actions"] + timeout_rate * task.limit
    start_count = min(max(_GRID_STEP_BUDGET / mean_length, _MIN_STARTS), _MAX_STARTS)
    start_spacing = max(math.sqrt(free_space.area / start_count), 2 * task.robot.radius_m)
    starts = _subsample_lattice(free_space.starts, start_spacing, free_space.spacing)
    poses = np.column_stack([starts, np.random.default_rng(0).random(len(starts))])
    groups = [(list(task.simulate_from_poses(policy.encoder, policy.table, poses)), False)]
    step_budget = _LONG_SEARCH_STEPS // max(sum(score["success"] < 1 for score in scores), 1)
    searched_counts = []
    for has_noise, score in zip((False, True), scores, strict=False):
        searched_count, failures = _find_failures(task, policy, score, seed, has_noise, step_budget)
        groups.append((failures, has_noise))
        searched_counts.append(searched_count)

    all_starts = np.array([trajectory.path[0] for group, _ in groups for trajectory in group])
    distances = iter(compute_geodesic_distances(free_space, all_starts).tolist())
    grid_episodes, *failure_groups = (
        [_make_record(task, settings, item, next(distances), has_noise) for item in group]
        for group, has_noise in groups
    )
    failure_counts = [
        FailureCounts(searched_count, [episode.outcome for episode in group])
        for searched_count, group in zip(searched_counts, failure_groups, strict=True)
    ]
    failed_episodes = [episode for group in failure_groups for episode in group]
    return ReportEpisodes(grid_episodes, failed_episodes, failure_counts, start_spacing)


def _subsample_lattice(points: Array, cell_size: float, lattice_spacing: float) -> Array:
    """Return one of the (n, 2) `points` near the center of each square of `cell_size` metres."""
    points = points[:: int((cell_size / lattice_spacing) ** 2 / 40) + 1]
    cells, offsets = np.divmod(points, cell_size)
    order = np.hypot(*(offsets - cell_size / 2).T).argsort()
    _, first_indices = np.unique((cells.astype(np.int64) @ (1, 2**32))[order], return_index=True)
    selected: Array = points[order[first_indices]]
    return selected


def _find_failures(
    task: Navigation,
    policy: TablePolicy,
    score: Mapping[str, Any],
    seed: int,
    has_noise: bool,
    step_budget: int,
) -> tuple[int, list[Trajectory]]:
    """Repeat a score's episodes. Return how many were searched, and the failures among them."""
    expected_count = round((1 - score["success"]) * score["episodes"])
    failures: list[Trajectory] = []
    step_count = failure_step_count = 0
    max_episodes = score["episodes"] if expected_count else 0
    episodes = task.sample_trajectories(policy.encoder, policy.table, max_episodes, seed, has_noise)
    for episode_count, trajectory in enumerate(episodes, 1):
        step_count += len(trajectory.steps)
        if trajectory.status != TERMINATED:
            failures.append(trajectory)
            failure_step_count += count_replay_steps(trajectory, task.robot)
        if len(failures) == expected_count:
            break
        if len(failures) == _SUFFICIENT_FAILURES:
            step_budget = _SHORT_SEARCH_STEPS
        is_page_full = len(failures) == _MAX_FAILURES or failure_step_count > _MAX_FAILURE_STEPS
        if is_page_full or step_count > step_budget:
            return episode_count, failures
    return score["episodes"], failures


def _make_record(
    task: Navigation,
    settings: Settings,
    trajectory: Trajectory,
    shortest_length: float,
    has_noise: bool,
) -> EpisodeRecord:
    is_collision_preferred = False
    if trajectory.status == COLLIDED:
        returns = task.estimate_returns(settings, shortest_length)
        is_collision_preferred = returns["crashing"] > returns["arriving"]
    outcome = classify_episode(trajectory, task.robot, is_collision_preferred)
    steps = trajectory.steps[: count_replay_steps(trajectory, task.robot)]
    moves = steps[1:] - steps[:-1]
    length = float(np.hypot(moves[:, 0], moves[:, 1]).sum())
    if outcome == SUCCESS:
        shortest_length = min(shortest_length, length)  # Fast marching overestimates slightly.
    action_count = len(trajectory.actions)
    return EpisodeRecord(steps, outcome, action_count, length, shortest_length, has_noise)


def sample_farthest_starts(
    episodes: Sequence[EpisodeRecord], goal: tuple[float, float], count: int
) -> list[EpisodeRecord]:
    """Select `count` episodes by farthest-point sampling of their starts, seeded with `goal`."""
    starts = np.array([episode.steps[0, :2] for episode in episodes]).reshape(-1, 2)
    distances, selected = np.hypot(*(starts - goal).T), []
    for _ in range(min(count, len(episodes))):
        selected.append(episodes[farthest := distances.argmax()])
        distances = np.minimum(distances, np.hypot(*(starts - starts[farthest]).T))
    return selected
