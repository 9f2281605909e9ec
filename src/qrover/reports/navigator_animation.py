"""A navigator's episodes as a GIF, one after another, with their obstacles and people."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from qrover.core.arrays import Array
from qrover.reports.animation import (
    SUPERSAMPLING,
    draw_goal,
    draw_heading_arrow,
    supersample_image,
    write_frames,
)
from qrover.reports.failures import OUTCOME_COLORS
from qrover.reports.map_image import render_background
from qrover.reports.navigator_scene import (
    OBSTACLE_COLOR,
    OUTCOMES,
    PERSON_COLOR,
    ROBOT_COLOR,
    compute_outline,
    crop_scene,
    to_grid_frame,
)
from qrover.tasks.point_goal.episodes import Episode
from qrover.tasks.point_goal.task import PointGoal

_MAX_FRAMES, _MIN_FRAME_INTERVAL_S = 240, 0.15  # The interval is in simulated time.
_PAUSE_FRAMES = 8  # After each episode.
_CAPTION_PIXELS = 26
_TRAIL_COLOR = "#5b6b87"


class NavigatorAnimation:
    """Episodes of `task` that play in sequence."""

    def __init__(self, task: PointGoal, episodes: Sequence[Episode]) -> None:
        self._robot, self._episodes = task.robot, episodes
        grid, indices = crop_scene(task, episodes)
        self._background, self._viewport = render_background(grid, indices, (720, 500))
        self._font = ImageFont.load_default(14)

    def write_gif(self, path: Path) -> None:
        step_count = sum(len(episode.times) for episode in self._episodes)
        min_stride = _MIN_FRAME_INTERVAL_S / self._robot.control_period_s
        stride = math.ceil(max(step_count / _MAX_FRAMES, min_stride))
        frames = (frame for item in self._episodes for frame in self._render_frames(item, stride))
        write_frames(frames, path)

    def _render_frames(self, episode: Episode, stride: int) -> Iterator[Image.Image]:
        canvas, last_step = supersample_image(self._background), len(episode.times) - 1
        draw, scale = ImageDraw.Draw(canvas, "RGBA"), SUPERSAMPLING * self._viewport.scale
        goal = self._to_pixels(np.array([episode.goal[:2]]))[0].tolist()
        draw_goal(draw, goal, max(scale * self._robot.arrival_m, 4 * SUPERSAMPLING))
        self._draw_discs(draw, episode.obstacles, OBSTACLE_COLOR)
        positions, previous = self._to_pixels(episode.poses), 0
        for step in [*range(0, last_step, stride), last_step]:
            draw.line(positions[previous : step + 1].ravel().tolist(), _TRAIL_COLOR, 5)
            frame, previous = canvas.copy(), step
            frame_draw, pose = ImageDraw.Draw(frame), episode.poses[step]
            self._draw_discs(frame_draw, episode.people[step], PERSON_COLOR)
            outline = self._to_pixels(compute_outline(self._robot, pose))
            frame_draw.polygon(outline.ravel().tolist(), ROBOT_COLOR)
            draw_heading_arrow(
                frame_draw, positions[step], pose[2], 0.8 * scale * self._robot.radius_m
            )
            image = self._add_caption(frame.reduce(SUPERSAMPLING), episode, step)
            yield from [image] * (_PAUSE_FRAMES if step == last_step else 1)

    def _to_pixels(self, points: Array) -> Array:
        return self._viewport.to_pixels(to_grid_frame(self._viewport.frame, points))

    def _draw_discs(self, draw: ImageDraw.ImageDraw, discs: Array, color: str) -> None:
        radii = SUPERSAMPLING * self._viewport.scale * discs[:, 2]
        for center, radius in zip(self._to_pixels(discs).tolist(), radii.tolist(), strict=True):
            draw.circle(center, radius, color)

    def _add_caption(self, frame: Image.Image, episode: Episode, step: int) -> Image.Image:
        """Return `frame` above a line with the time, the speed and a legend."""
        image = Image.new("RGB", (max(frame.width, 520), frame.height + _CAPTION_PIXELS), "white")
        image.paste(frame, ((image.width - frame.width) // 2, 0))
        draw, y = ImageDraw.Draw(image), frame.height + _CAPTION_PIXELS // 2
        text, color = f"{episode.velocities[step, 0]:z.2f} m/s", ROBOT_COLOR
        if step == len(episode.times) - 1:
            text, color = OUTCOMES[episode.status], OUTCOME_COLORS[OUTCOMES[episode.status]]
        draw.text((55, y), f"{episode.times[step]:.1f} s", ROBOT_COLOR, self._font, "rm")
        draw.text((72, y), text, color, self._font, "lm")
        right = image.width - 10.0
        for label, color, discs in (
            ("person", PERSON_COLOR, episode.people[0]),
            ("obstacle not on the map", OBSTACLE_COLOR, episode.obstacles),
        ):
            if len(discs):
                draw.text((right, y), label, ROBOT_COLOR, self._font, "rm")
                right -= self._font.getlength(label) + 34
                draw.circle((right + 23, y), 6, color)
        return image
