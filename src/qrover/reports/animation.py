"""Robots that move over a background image, as a GIF."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageColor, ImageDraw

from qrover.core.arrays import Array
from qrover.core.file_io import GENERATED_MARKER, open_output
from qrover.maps.grid import Pose2D
from qrover.robot.spec import Robot

SUPERSAMPLING = 3  # Pillow does not antialias, so frames are drawn larger and then reduced.
GOAL_COLOR = "#e8590c"
MAX_FRAMES = 110
_FRAME_MS, _LAST_FRAME_MS = 60, 1200
_MIN_ROBOT_RADIUS_PIXELS, _MIN_GOAL_RADIUS_PIXELS = 7, 11


class Viewport(NamedTuple):
    """The pixel of the map frame's origin, the pixels per metre, and the grid frame's pose."""

    origin_x: float
    origin_y: float
    scale: float
    frame: Pose2D = Pose2D()

    def to_pixels(self, points: ArrayLike) -> Array:
        """Transform (..., 2) points from the grid frame to supersampled pixels."""
        x, y = self.frame.to_map(*np.transpose(points))
        pixels: Array = np.transpose(
            [self.origin_x + self.scale * x, self.origin_y - self.scale * y]
        )
        return SUPERSAMPLING * pixels


class _RobotSprite(NamedTuple):
    points: Array
    headings: Array
    radius: float
    color: str


class Animation:
    """Independent episodes that play at the same time."""

    def __init__(self, background: Image.Image, robot: Robot) -> None:
        self.background, self.robot = background, robot
        self._goals: list[tuple[list[float], float]] = []
        self._sprites: list[_RobotSprite] = []

    def add_goal(self, viewport: Viewport, goal: ArrayLike) -> None:
        radius = SUPERSAMPLING * max(viewport.scale * self.robot.arrival_m, _MIN_GOAL_RADIUS_PIXELS)
        self._goals.append((viewport.to_pixels(goal).tolist(), radius))

    def add_robot(self, viewport: Viewport, steps: Array, color: str) -> None:
        """Add an episode. `steps` are the rows of a `Trajectory`."""
        radius = SUPERSAMPLING * max(viewport.scale * self.robot.radius_m, _MIN_ROBOT_RADIUS_PIXELS)
        headings = viewport.frame.yaw + math.tau * steps[:, 2]
        self._sprites.append(
            _RobotSprite(viewport.to_pixels(steps[:, :2]), headings, radius, color)
        )

    def write_gif(self, path: Path) -> None:
        write_frames(self._render_frames(), path)

    def _render_frames(self) -> Iterator[Image.Image]:
        canvas = supersample_image(self.background)
        draw = ImageDraw.Draw(canvas, "RGBA")
        for center, radius in self._goals:
            draw_goal(draw, center, radius)
        step_count = max(len(sprite.points) for sprite in self._sprites)
        stride = math.ceil(step_count / MAX_FRAMES)
        for step in range(0, step_count + stride - 1, stride):
            for sprite in self._sprites:
                if len(segment := sprite.points[max(step - stride, 0) : step + 1]) > 1:
                    draw.line(segment.ravel().tolist(), sprite.color, 4)
            frame = canvas.copy()
            frame_draw = ImageDraw.Draw(frame)
            for points, headings, radius, color in self._sprites:
                index = min(step, len(points) - 1)
                frame_draw.circle(points[index].tolist(), radius, color)
                draw_heading_arrow(frame_draw, points[index], headings[index], radius)
            yield frame.reduce(SUPERSAMPLING)


def supersample_image(image: Image.Image) -> Image.Image:
    size = SUPERSAMPLING * image.width, SUPERSAMPLING * image.height
    return image.resize(size, Image.Resampling.NEAREST)


def draw_goal(draw: ImageDraw.ImageDraw, center: list[float], radius: float) -> None:
    fill = (*ImageColor.getrgb(GOAL_COLOR), 150)
    draw.circle(center, radius, fill, GOAL_COLOR, 2 * SUPERSAMPLING)


def draw_heading_arrow(
    draw: ImageDraw.ImageDraw, center: Array, heading: float, radius: float
) -> None:
    angles = heading + np.array([0, 2.3, math.pi, -2.3])
    arrow = np.stack([np.cos(angles), -np.sin(angles)], 1) * [[0.85], [0.7], [0.2], [0.7]]
    draw.polygon((center + radius * arrow).ravel().tolist(), "white")


def write_frames(frames: Iterable[Image.Image], path: Path) -> None:
    """Write RGB frames as a looping GIF that pauses on the last one."""
    images = list(frames)
    # With a shared palette, each frame stores only the pixels that change.
    sample = np.vstack([np.asarray(images[index]) for index in (0, len(images) // 2, -1)])
    palette = Image.fromarray(sample).quantize(255, Image.Quantize.MAXCOVERAGE, kmeans=1)
    first, *rest = (image.quantize(palette=palette, dither=Image.Dither.NONE) for image in images)
    durations = [_FRAME_MS] * len(rest) + [_LAST_FRAME_MS]
    with open_output(path) as file:
        first.save(
            file, "GIF", save_all=True, append_images=rest, duration=durations, loop=0,
            comment=GENERATED_MARKER,
        )  # fmt: skip
