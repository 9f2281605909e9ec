"""The report's episodes: their poses, their lengths and their causes of failure."""

import base64
import math
import re
import zlib

import numpy as np
import pytest

import qrover
from qrover.core.metrics import COLLIDED
from qrover.learning.policy import TablePolicy
from qrover.reports import failures
from qrover.reports.episodes import simulate_episodes
from qrover.reports.recommendations import get_navigation_advice
from qrover.reports.replay import encode_replay
from qrover.robot.spec import FORWARD, LEFT, RIGHT
from qrover.tasks.navigation.shortest_paths import compute_geodesic_distances
from reference_geometry import make_map_from_text


def to_task_frame(task, u, v):
    """Transform a point of the map's grid to the task's padded grid."""
    return task.free_space.map.origin.to_grid(*task.map.origin.to_map(u, v))


def test_geodesic_distance_is_euclidean_in_open_space():
    task = qrover.Navigation(make_map_from_text(*["." * 50] * 50), (5, 5))
    angles = np.radians(np.arange(0, 360, 7.5))
    points = task.free_space.goal + 4 * np.stack([np.cos(angles), np.sin(angles)], 1)
    assert compute_geodesic_distances(task.free_space, points) == pytest.approx(4 - 0.25, rel=0.01)


def test_geodesic_distance_around_wall_matches_tangent_path(rotated_task):
    def measure_tangent_path(point, corner):
        """Return the tangent to the corner inflated by 0.1 m, plus the arc to its top."""
        dx, dy = abs(corner[0] - point[0]), corner[1] - point[1]
        distance = math.hypot(dx, dy)
        return math.sqrt(distance**2 - 0.01) + 0.1 * (
            math.atan2(dy, dx) + math.asin(0.1 / distance)
        )

    expected = (
        measure_tangent_path((1.0, 0.5), (2.0, 1.6))
        + 0.2
        + measure_tangent_path((3.6, 0.7), (2.2, 1.6))
        - 0.25
    )
    points = np.array(
        [to_task_frame(rotated_task, 1.0, 0.5), to_task_frame(rotated_task, 2.1, 0.5)]
    )
    assert compute_geodesic_distances(rotated_task.free_space, points) == pytest.approx(
        [expected, math.inf], rel=0.02
    )


def test_replay_data_matches_policy(converged_run, rotated_task):
    episodes = simulate_episodes(rotated_task, converged_run.policy, converged_run.settings, [], 0)
    data, frame = encode_replay(rotated_task, episodes), rotated_task.free_space.map.origin
    deltas = np.frombuffer(zlib.decompress(base64.b64decode(data["deltas"])), np.int8)
    counts = np.cumsum([row[3] for row in data["episodes"]])
    parts = np.split(deltas.reshape(3, -1).T, counts[:-1])
    assert len(episodes.grid_episodes) > 150
    agree = []
    for row, part, episode in zip(data["episodes"], parts, episodes.grid_episodes, strict=False):
        poses = (row[:3] + part.cumsum(0)) * (data["unit"], data["unit"], 1 / 256)
        assert poses[:, :2] == pytest.approx(episode.steps[:, :2], abs=0.003)
        assert np.cos(math.tau * (poses[:, 2] - episode.steps[:, 2])).min() > 0.9999
        assert episode.path_length == pytest.approx(
            0.1 * np.sum(episode.steps[1:, 3] == FORWARD), rel=1e-3
        )
        for (u, v, turns), action in zip(
            episode.steps[:, :3].tolist(), episode.steps[1:4, 3], strict=False
        ):
            x, y = frame.to_map(u, v)
            pose = {"x": x, "y": y, "heading": frame.yaw + math.tau * turns}
            agree.append(converged_run.policy.act(pose) == action)
    assert all(agree)


def test_reported_failures_match_score(colliding_run, rotated_task, monkeypatch, tmp_path):
    calls, sample_trajectories = [], rotated_task.sample_trajectories
    monkeypatch.setattr(
        rotated_task,
        "sample_trajectories",
        lambda *args: calls.append(args) or sample_trajectories(*args),
    )
    page = (colliding_run.save(tmp_path) / "report.html").read_text(encoding="utf-8")
    scores = {"Without": colliding_run.result, "With": colliding_run.result["with_noise"]}
    for args, (word, score) in zip(calls, scores.items(), strict=True):
        collisions = np.cumsum(
            [trajectory.status == COLLIDED for trajectory in sample_trajectories(*args)]
        )
        assert collisions[-1] / len(collisions) == score["collision"]
        counts = re.findall(rf"{word} noise: (\d+) of (\d+) episodes", page)
        assert sum(int(count) for count, _ in counts) == collisions[int(counts[0][1]) - 1] > 0


def test_rare_failure_is_found(converged_run, rotated_task):
    table = converged_run.policy.table.copy()
    for heading in np.arange(0, math.tau, 0.1):  # A trap in a corner that no route passes.
        x, y = rotated_task.map.origin.to_map(0.45, 0.45)
        table[converged_run.policy.encoder.encode({"x": x, "y": y, "heading": heading})] = LEFT
    policy = TablePolicy(converged_run.policy.encoder, table, converged_run.policy.choices)
    score = vars(
        rotated_task.compute_score(
            rotated_task.evaluate_policy(policy, rotated_task.budgets.test, 5)[0]
        )
    )
    episodes = simulate_episodes(rotated_task, policy, converged_run.settings, [score], 5)
    assert 0 < score["timeout"] < 0.01
    assert episodes.failure_counts == [
        (10_000, [failures.ROTATION] * round(10_000 * score["timeout"]))
    ]
    assert all(
        math.dist(t.steps[-1, :2], to_task_frame(rotated_task, 0.45, 0.45)) < 0.15
        for t in episodes.failures
    )


def follow_circle(u, v, heading):
    """Keep 0.4 m from (1.1, 1.2)."""
    target_heading = (
        math.atan2(v - 1.2, u - 1.1) + math.pi / 2 + 2 * (math.hypot(u - 1.1, v - 1.2) - 0.4)
    )
    heading_error = math.remainder(target_heading - heading, math.tau)
    return FORWARD if abs(heading_error) < 0.4 else LEFT if heading_error > 0 else RIGHT


@pytest.mark.parametrize(
    ("rule", "is_collision_preferred", "outcome"),
    [
        (lambda u, v, heading: RIGHT, False, failures.ROTATION),
        (lambda u, v, heading: LEFT if heading < 3 else RIGHT, False, failures.OSCILLATION),
        (lambda u, v, heading: FORWARD, False, failures.COLLISION),
        (lambda u, v, heading: FORWARD, True, failures.REWARDED_COLLISION),
        (follow_circle, False, failures.LIMIT_CYCLE),
    ],
)
def test_classify_episode_names_each_failure(
    converged_run, rotated_task, rule, is_collision_preferred, outcome
):
    grid, frame = converged_run.policy.encoder, rotated_task.map.origin
    table = np.zeros_like(converged_run.policy.table)
    for u, v, heading in np.mgrid[0.45:1.8:0.05, 0.55:1.9:0.05, 0.05:6.28:0.15].reshape(3, -1).T:
        x, y = frame.to_map(u, v)
        table[grid.encode({"x": x, "y": y, "heading": heading + frame.yaw})] = rule(u, v, heading)
    [trajectory] = rotated_task.simulate_from_poses(
        grid, table, np.array([[*to_task_frame(rotated_task, 1.5, 1.2), 0.25]])
    )
    assert (
        failures.classify_episode(trajectory, rotated_task.robot, is_collision_preferred) == outcome
    )
    shortened = failures.count_replay_steps(trajectory, rotated_task.robot) < len(trajectory.steps)
    assert shortened == (outcome in (failures.ROTATION, failures.OSCILLATION))


def test_truncated_moving_episode_is_timeout(converged_run, rotated_task):
    short_task = qrover.Navigation(rotated_task.map, rotated_task.goal, limit=30)
    start = np.array([[*to_task_frame(rotated_task, 0.5, 0.5), 0.1]])
    [trajectory] = short_task.simulate_from_poses(
        converged_run.policy.encoder, converged_run.policy.table, start
    )
    assert failures.classify_episode(trajectory, rotated_task.robot, False) == failures.TIMEOUT


@pytest.mark.parametrize(
    ("change", "expected_text"),
    [
        ({}, "more `--steps`"),
        ({"turn_reward": 0}, "turning indefinitely"),
        ({"gamma": 0.9}, "Raise `gamma`"),
    ],
)
def test_rotation_advice_depends_on_settings(converged_run, rotated_task, change, expected_text):
    assert (
        expected_text
        in get_navigation_advice(rotated_task, converged_run.settings | change)[failures.ROTATION]
    )


def test_report_renders_without_successes(converged_run, rotated_task, tmp_path):
    policy = TablePolicy(
        converged_run.policy.encoder,
        np.full_like(converged_run.policy.table, LEFT),
        converged_run.policy.choices,
    )
    score = vars(qrover.evaluate(policy, rotated_task, 200))
    result = converged_run.result | score | {"with_noise": score}
    directory = qrover.Run(
        policy, converged_run.settings, result, converged_run.q, rotated_task
    ).save(tmp_path)
    page = (directory / "report.html").read_text(encoding="utf-8")
    assert "The main failure is that it rotates in place." in page
    assert "Path length" not in page


def test_house_report_is_under_two_megabytes(data, tmp_path):
    task = qrover.Navigation(data / "ros/tb3_house/house.yaml", (5.43, -4.77))
    directory = qrover.train(task, steps=6_000_000).save(tmp_path)
    assert (directory / "report.html").stat().st_size < 2_000_000
