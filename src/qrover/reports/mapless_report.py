"""The report section and the animation of a mapless run."""

import math
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from qrover.core.arrays import Array
from qrover.core.rng import derive_seed
from qrover.encoders.scan_encoder import DISTANCE, ScanEncoder
from qrover.reports.animation import Animation, Viewport
from qrover.reports.failures import (
    OUTCOME_COLORS,
    SUCCESS,
    FailureCounts,
    classify_episode,
    count_replay_steps,
    summarize_failures,
)
from qrover.reports.map_image import resize_grid
from qrover.reports.recommendations import get_mapless_advice
from qrover.reports.sections import RunLike, TaskSection
from qrover.reports.svg import encode_png, format_polyline
from qrover.robot.beams import get_beam_angles
from qrover.robot.spec import Robot
from qrover.tasks.mapless.task import MaplessEpisode

_EPISODE_COUNT, _PANEL_COUNT, _FAILURE_PANEL_COUNT = 1000, 8, 3
_MIN_PANEL_SIZE_M, _PANEL_MARGIN_M = 6.0, 1.5
_PANEL_PIXELS, _PANEL_GAP_PIXELS, _PANELS_PER_ROW = 190, 6, 4
_PALETTE = np.array([[255] * 3, [150] * 3], np.uint8)  # Free, occupied.
_BOUNDARY_COLORS = ("#e8590c", "#1f6feb", "#1a7f37", "#8250df")


class _Panel(NamedTuple):
    """A square of `size` metres around an episode. Positions are relative to its corner."""

    occupied: Array
    size: float
    steps: Array
    goal: Array
    outcome: str
    action_count: int


def simulate_section(run: RunLike) -> TaskSection:
    """Simulate episodes for the panels, and describe the encoder's range thresholds."""
    panels, failure_counts = _simulate_panels(run, derive_seed(run.result["seed"], "score"))
    values = {"panels": [_encode_panel(panel) for panel in panels], "robot": run.task.robot}
    causes = summarize_failures([failure_counts], get_mapless_advice(run.task, run.settings))
    overlay = _build_threshold_overlay(run.policy.encoder, run.task.robot)
    return TaskSection("mapless.html", values | overlay, causes)


def simulate_animation(run: RunLike) -> Animation:
    """Simulate episodes, with a panel for each as in the report."""
    panels, _ = _simulate_panels(run, 0)
    stride, row_count = _PANEL_PIXELS + _PANEL_GAP_PIXELS, -(-len(panels) // _PANELS_PER_ROW)
    width, height = (count * stride + _PANEL_GAP_PIXELS for count in (_PANELS_PER_ROW, row_count))
    background = Image.new("RGB", (width, height), "#232323")
    animation = Animation(background, run.task.robot)
    for index, panel in enumerate(panels):
        top, left = (_PANEL_GAP_PIXELS + stride * i for i in divmod(index, _PANELS_PER_ROW))
        colors = _PALETTE[panel.occupied.astype(int)]
        background.paste(resize_grid(colors, _PANEL_PIXELS, _PANEL_PIXELS), (left, top))
        viewport = Viewport(left, top + _PANEL_PIXELS, _PANEL_PIXELS / panel.size)
        animation.add_goal(viewport, panel.goal)
        animation.add_robot(viewport, panel.steps, OUTCOME_COLORS[panel.outcome])
    return animation


def _simulate_panels(run: RunLike, seed: int) -> tuple[list[_Panel], FailureCounts]:
    """Return successes from the median length to the 99th percentile, then some failures."""
    task, policy = run.task, run.policy
    returns = task.estimate_returns(run.settings)
    is_collision_preferred = returns["crashing"] > returns["turning"]
    successes: list[MaplessEpisode] = []
    failures: list[tuple[MaplessEpisode, str]] = []
    for episode in task.sample_trajectories(policy.encoder, policy.table, _EPISODE_COUNT, seed):
        outcome = classify_episode(episode.trajectory, task.robot, is_collision_preferred)
        if outcome == SUCCESS:
            successes.append(episode)
        else:
            failures.append((episode, outcome))
    outcomes = [outcome for _, outcome in failures]
    # One failure of each kind precedes a second of any.
    order = sorted(range(len(failures)), key=lambda i: outcomes[:i].count(outcomes[i]))
    shown = [failures[i] for i in order[: max(_FAILURE_PANEL_COUNT, _PANEL_COUNT - len(successes))]]
    successes.sort(key=lambda episode: len(episode.trajectory.steps))
    quantiles = 1 - np.geomspace(0.5, 0.01, min(_PANEL_COUNT - len(shown), len(successes)))
    shown[:0] = [(successes[int(quantile * len(successes))], SUCCESS) for quantile in quantiles]
    panels = [_crop_panel(episode, outcome, task.robot) for episode, outcome in shown]
    return panels, FailureCounts(_EPISODE_COUNT, outcomes)


def _crop_panel(episode: MaplessEpisode, outcome: str, robot: Robot) -> _Panel:
    trajectory, resolution = episode.trajectory, episode.resolution
    steps = trajectory.steps[: count_replay_steps(trajectory, robot)].copy()
    points = np.vstack([steps[:, :2], episode.goal])
    size = max(np.ptp(points, axis=0).max() + _PANEL_MARGIN_M, _MIN_PANEL_SIZE_M)
    cell_count, center = round(size / resolution), (points.min(0) + points.max(0)) / 2
    first_cell = np.round(center / resolution - cell_count / 2).astype(int)
    columns, rows = (
        np.arange(start, start + cell_count).clip(0, length - 1)
        for start, length in zip(first_cell, episode.occupied.shape[::-1], strict=True)
    )
    corner, occupied = first_cell * resolution, episode.occupied[rows].take(columns, 1)
    steps[:, :2] -= corner
    goal, action_count = episode.goal - corner, len(trajectory.actions)
    return _Panel(occupied, cell_count * resolution, steps, goal, outcome, action_count)


def _encode_panel(panel: _Panel) -> dict[str, Any]:
    label = panel.outcome.capitalize()
    return {
        "size": round(panel.size, 3),
        "image": encode_png(panel.occupied.astype(np.uint8), _PALETTE),
        "points": format_polyline(panel.steps[:, :2]),
        "start": panel.steps[0, :2].astype(float).round(3).tolist(),
        "goal": panel.goal.round(3).tolist(),
        "color": OUTCOME_COLORS[panel.outcome],
        "label": f"{label} in {panel.action_count} steps" if panel.outcome == SUCCESS else label,
    }


def _build_threshold_overlay(encoder: ScanEncoder, robot: Robot) -> dict[str, Any]:
    """Return each bin boundary's thresholds as SVG points: metres to the right and backward."""
    thresholds, names = encoder.thresholds, np.array(encoder.inputs)
    beam_angles = get_beam_angles(robot)
    input_angles = np.array([math.remainder(beam_angles.get(name, 0), math.tau) for name in names])
    angles, is_range = input_angles[thresholds.readings], names[thresholds.readings] != DISTANCE
    points = -thresholds.limits[:, None] * np.stack([np.sin(angles), np.cos(angles)], 1)
    strides, boundaries = np.unique(thresholds.strides).tolist(), []
    for boundary in np.unique(thresholds.lines[is_range]):
        mask = thresholds.lines == boundary
        pair = (strides.index(thresholds.strides[boundary]) + 1) // 2  # Left and right match.
        boundaries.append({
            "points": points[mask][angles[mask].argsort()].round(3).tolist(),
            "color": _BOUNDARY_COLORS[pair % len(_BOUNDARY_COLORS)],
        })  # fmt: skip
    return {
        "boundaries": boundaries,
        "max_threshold": float(thresholds.limits[is_range].max()),
        "bearing_bin_count": len(thresholds.bearings) - 1,
        "max_bearing_deg": round(np.degrees(thresholds.bearings[-1])),
        "has_action_memory": thresholds.actions > 1,
    }
