"""The report section and the animation of a single-goal run."""

from typing import Any

import numpy as np

from qrover.core.arrays import Array
from qrover.core.rng import derive_seed
from qrover.maps.grid import Map
from qrover.reports.animation import Animation
from qrover.reports.episodes import (
    EpisodeRecord,
    ReportEpisodes,
    sample_farthest_starts,
    simulate_episodes,
)
from qrover.reports.failures import OUTCOME_COLORS, SUCCESS, summarize_failures
from qrover.reports.map_image import (
    COLOR_RAMP,
    FREE_INDEX,
    RAMP_SIZE,
    build_map_view,
    downsample_map,
    render_background,
    to_palette_indices,
)
from qrover.reports.recommendations import get_navigation_advice
from qrover.reports.replay import encode_replay
from qrover.reports.sections import RunLike, TaskSection
from qrover.reports.summary import format_excess, get_scores
from qrover.reports.svg import format_polyline

_SAMPLE_PATH_COUNT, _ANIMATED_ROBOT_COUNT = 12, 8
_MAX_LARGE_MARKERS = 40  # More failures than this get smaller markers.


def simulate_section(run: RunLike) -> TaskSection:
    """Simulate episodes for a map of the state values, the failures and the replay."""
    task, free_space = run.task, run.task.free_space
    seed = derive_seed(run.result["seed"], "score")  # So the failures are those that were counted.
    episodes = simulate_episodes(task, run.policy, run.settings, get_scores(run.result), seed)
    successes = [episode for episode in episodes.grid_episodes if episode.outcome == SUCCESS]
    samples = sample_farthest_starts(successes, free_space.goal, _SAMPLE_PATH_COUNT)
    grid = downsample_map(free_space.map)
    indices, min_value, max_value = _color_by_state_value(run, grid)
    lengths, remarks = _summarize_path_lengths(successes), []
    if lengths:
        length, shortest = lengths["Mean"]
        remarks.append(
            f"A successful path is {length:.1f} m long on average, and the shortest possible "
            f"is {shortest:.1f} m: an excess of {format_excess(length, shortest)}."
        )
    values = {
        "map": build_map_view(grid, indices),
        "goal": free_space.goal,
        "robot": task.robot,
        "paths": [format_polyline(episode.steps[:, :2]) for episode in samples],
        "markers": _build_failure_markers(episodes),
        "has_large_markers": len(episodes.failures) < _MAX_LARGE_MARKERS,
        "start_spacing": episodes.start_spacing,
        "start_count": len(episodes.grid_episodes),
        "lengths": lengths,
        "replay": encode_replay(task, episodes),
        "min_value": round(min_value, 4),
        "max_value": round(max_value, 4) + 0.0,  # Never -0.
        "ramp": COLOR_RAMP,
    }
    causes = summarize_failures(episodes.failure_counts, get_navigation_advice(task, run.settings))
    return TaskSection("navigation.html", values, causes, remarks)


def simulate_animation(run: RunLike) -> Animation:
    """Simulate episodes whose starts are far apart, whatever their outcomes."""
    free_space = run.task.free_space
    grid = downsample_map(free_space.map)
    background, viewport = render_background(grid, _color_by_state_value(run, grid)[0])
    animation = Animation(background, run.task.robot)
    animation.add_goal(viewport, free_space.goal)
    episodes = simulate_episodes(run.task, run.policy, run.settings, [], 0).grid_episodes
    for episode in sample_farthest_starts(episodes, free_space.goal, _ANIMATED_ROBOT_COUNT):
        animation.add_robot(viewport, episode.steps, OUTCOME_COLORS[episode.outcome])
    return animation


def _build_failure_markers(episodes: ReportEpisodes) -> list[dict[str, Any]]:
    """Return SVG paths of the start and end positions of each kind of failure."""

    def format_dots(group: list[EpisodeRecord], outcome: str, step: int) -> str:
        points = (item.steps[step, :2].tolist() for item in group if item.outcome == outcome)
        return "".join(f"M{u:.2f} {v:.2f}h.001" for u, v in points)

    outcomes = {episode.outcome for episode in episodes.grid_episodes + episodes.failures}
    return [
        {
            "name": outcome,
            "color": color,
            "starts": format_dots(episodes.grid_episodes, outcome, 0),
            "ends": format_dots(episodes.failures, outcome, -1),
        }
        for outcome, color in OUTCOME_COLORS.items()
        if outcome in outcomes - {SUCCESS}
    ]


def _summarize_path_lengths(successes: list[EpisodeRecord]) -> dict[str, tuple[float, float]]:
    """Return (driven, shortest) lengths in metres, by the label of the table's row."""
    if not successes:
        return {}
    driven, shortest = np.array([(item.path_length, item.shortest_length) for item in successes]).T
    rows = {
        "Mean": (driven.mean(), shortest.mean()),
        "Farthest start": (driven[shortest.argmax()], shortest.max()),
        "Largest detour": (driven[worst := (driven - shortest).argmax()], shortest[worst]),
    }
    return {label: (float(row[0]), max(float(row[1]), 0.01)) for label, row in rows.items()}


def _color_by_state_value(run: RunLike, grid: Map) -> tuple[Array, float, float]:
    """Return the map's palette indices by max Q over headings, and the color ramp's range."""
    pose_grid = run.policy.encoder
    values = run.q[1:].reshape(pose_grid.cell_count, -1).max(1)
    low, high = float(np.quantile(values, 0.03)), float(values.max())
    cell_colors = np.append(FREE_INDEX, np.interp(values, (low, high), (0, RAMP_SIZE - 1)))
    v, u = ((np.arange(count) + 0.5) * grid.resolution for count in grid.cells.shape)
    free_indices = cell_colors.astype(np.uint8)[pose_grid.lookup_cells(u[None], v[:, None])]
    return to_palette_indices(grid, free_indices), low, high
