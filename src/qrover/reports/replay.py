"""Encoding of episodes for templates/navigation.js."""

import base64
import zlib
from typing import Any

import numpy as np

from qrover.reports.episodes import ReportEpisodes
from qrover.reports.failures import OUTCOME_COLORS
from qrover.tasks.navigation.task import Navigation

_UNITS_PER_RADIUS = 20  # At this resolution any robot's step fits in a signed byte.


def encode_replay(task: Navigation, report_episodes: ReportEpisodes) -> dict[str, Any]:
    """Return JSON values. `deltas` is deflated int8 (3, steps): the changes of x, y and heading.

    Positions are multiples of `unit` metres, and headings of 1/256 turn. The first outcome is
    success.
    """
    episodes = report_episodes.grid_episodes + report_episodes.failures
    unit, outcomes = task.robot.radius_m / _UNITS_PER_RADIUS, list(OUTCOME_COLORS)
    scale = np.array([1 / unit, 1 / unit, 256], np.float32)
    steps = np.concatenate([episode.steps for episode in episodes])
    poses = np.rint(steps[:, :3] * scale).astype(np.int32)
    offsets = np.cumsum([0] + [len(episode.steps) for episode in episodes[:-1]])
    deltas = np.diff(poses, axis=0, prepend=poses[:1]).astype(np.int8)
    deltas[offsets] = 0
    return {
        "unit": unit,
        "startSpacing": report_episodes.start_spacing,
        "gridEpisodeCount": len(report_episodes.grid_episodes),
        "frame": task.free_space.map.origin,
        "outcomes": list(OUTCOME_COLORS.items()),
        "deltas": base64.b64encode(zlib.compress(deltas.T.tobytes(), 1)).decode(),
        "episodes": [
            [
                *start, len(episode.steps), outcomes.index(episode.outcome), episode.action_count,
                round(episode.path_length, 2), round(episode.shortest_length, 2),
                int(episode.has_noise),
            ]
            for start, episode in zip(poses[offsets].tolist(), episodes, strict=True)
        ],
    }  # fmt: skip
