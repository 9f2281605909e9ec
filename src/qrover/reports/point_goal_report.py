"""The report section and the animation of a navigator run."""

import itertools
import math
from typing import Any

import numpy as np

from qrover.core.metrics import TERMINATED
from qrover.core.rng import derive_seed
from qrover.maps.grid import Pose2D
from qrover.reports.axes import Scale
from qrover.reports.failures import OUTCOME_COLORS
from qrover.reports.map_image import build_map_view
from qrover.reports.navigator_animation import NavigatorAnimation
from qrover.reports.navigator_scene import (
    OBSTACLE_COLOR,
    OUTCOMES,
    PERSON_COLOR,
    compute_outline,
    crop_scene,
    to_grid_frame,
)
from qrover.reports.sections import RunLike, TaskSection
from qrover.reports.svg import format_polyline
from qrover.robot.spec import Robot
from qrover.tasks.point_goal.episodes import Episode

_EPISODE_COUNT, _ANIMATED_EPISODE_COUNT = 4, 3
_MAX_REPLAY_POSES = 1000  # Per episode.


def simulate_section(run: RunLike) -> TaskSection:
    """Repeat the first test episodes with noise, and the first failure if the test had one."""
    score, task = run.result["with_noise"], run.task
    episodes = _simulate_test_episodes(run, _EPISODE_COUNT)
    grid, indices = crop_scene(task, list(episodes.values()))
    values = {
        "map": build_map_view(grid, indices),
        "robot": task.robot,
        "outline": compute_outline(task.robot).round(3).tolist(),
        "episodes": [
            _encode_episode(number, episode, grid.origin, task.robot)
            for number, episode in episodes.items()
        ],
        "obstacle_color": OBSTACLE_COLOR,
        "person_color": PERSON_COLOR,
    }
    remarks = []
    if score["time_ratio"] is not None:
        remarks.append(
            f"With noise a successful episode covers {score['episode_metres']:.1f} m in "
            f"{score['episode_seconds']:.1f} s on average: {score['time_ratio']:.2f} times the "
            "time of the shortest path at full speed."
        )
    return TaskSection("point_goal.html", values, remarks=remarks, controller_name="navigator")


def simulate_animation(run: RunLike) -> NavigatorAnimation:
    """Repeat the first test episodes with noise, and the first failure if the test had one."""
    episodes = _simulate_test_episodes(run, _ANIMATED_EPISODE_COUNT)
    return NavigatorAnimation(run.task, list(episodes.values()))


def _simulate_test_episodes(run: RunLike, count: int) -> dict[int, Episode]:
    """Return episodes by their number in the test, counted from 1."""
    score, seed = run.result["with_noise"], derive_seed(run.result["seed"], "score")
    all_episodes = run.task.simulate_episodes(run.policy, seed, noise=True)
    numbered = enumerate(itertools.islice(all_episodes, max(score["episodes"], 1)), 1)
    episodes = dict(itertools.islice(numbered, count))
    if score["success"] < 1 and all(item.status == TERMINATED for item in episodes.values()):
        failures = (item for item in numbered if item[1].status != TERMINATED)
        episodes |= dict(itertools.islice(failures, 1))
    return episodes


def _encode_episode(number: int, episode: Episode, frame: Pose2D, robot: Robot) -> dict[str, Any]:
    """Return the values of one episode for templates/point_goal.html, in the grid frame."""
    last_step = len(episode.times) - 1
    steps = np.linspace(0, last_step, min(last_step + 1, _MAX_REPLAY_POSES)).round().astype(int)
    positions, times = to_grid_frame(frame, episode.poses[steps]), episode.times[steps]
    headings = np.degrees(np.unwrap(episode.poses[:, 2])[steps] - frame.yaw)
    people = to_grid_frame(frame, episode.people[steps])
    frames = np.column_stack([positions, headings, people.reshape(len(steps), -1)])
    outcome = OUTCOMES[episode.status]
    time_scale = Scale(0, max(episode.duration, robot.control_period_s), 0, 100)

    def build_chart(label: str, axis: int, low: float, high: float) -> dict[str, Any]:
        series = episode.commands[steps, axis], episode.velocities[steps, axis]
        y = Scale.with_margin(min(low, np.min(series)), max(high, np.max(series)), 100, 0)
        x = time_scale.to_position(times)
        commanded, measured = (
            format_polyline(np.column_stack([x, y.to_position(values)])) for values in series
        )
        return {"label": label, "y": y, "commanded": commanded, "measured": measured}

    return {
        "number": number,
        "color": OUTCOME_COLORS[outcome],
        "outcome": outcome,
        "is_success": episode.status == TERMINATED,
        "duration": episode.duration,
        "path_length": episode.path_length,
        "shortest_length": episode.shortest_length if math.isfinite(episode.shortest_length) else 0,
        "path": format_polyline(positions),
        "goal": to_grid_frame(frame, np.array(episode.goal)).round(2).tolist(),
        "obstacles": _encode_discs(frame, episode.obstacles),
        "people": _encode_discs(frame, episode.people[0]),
        "frames": frames.round(2).tolist(),
        "time": time_scale,
        "charts": [
            build_chart("linear velocity (m/s)", 0, 0, robot.max_linear_mps),
            build_chart("angular velocity (rad/s)", 1, -0.1, 0.1),
        ],
    }


def _encode_discs(frame: Pose2D, discs: Any) -> Any:
    return np.column_stack([to_grid_frame(frame, discs), discs[:, 2]]).round(2).tolist()
