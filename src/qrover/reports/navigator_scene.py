"""What the report, the GIF and the window of a navigator share: colors, the map and the body."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from qrover.control.static_layer import rasterize_keepout_mask
from qrover.core.arrays import Array
from qrover.core.metrics import COLLIDED, TERMINATED, TRUNCATED
from qrover.maps.grid import Map, Pose2D
from qrover.reports.failures import COLLISION, OUTCOME_COLORS, SUCCESS, TIMEOUT
from qrover.reports.map_image import FREE_INDEX, KEEPOUT_INDEX, downsample_map, to_palette_indices
from qrover.robot.footprint import create_footprint, sample_outline
from qrover.robot.spec import Robot
from qrover.tasks.point_goal.episodes import Episode
from qrover.tasks.point_goal.task import PointGoal

OUTCOMES = {TERMINATED: SUCCESS, COLLIDED: COLLISION, TRUNCATED: TIMEOUT}
ROBOT_COLOR, OBSTACLE_COLOR, PERSON_COLOR = OUTCOME_COLORS[SUCCESS], "#b08850", "#1f8fd6"
_MAP_BORDER_M = 0.2
_MAX_WHOLE_MAP_M, _EPISODE_BORDER_M = 16.0, 3.0  # A larger map is cropped to the episodes.


def crop_scene(task: PointGoal, episodes: Sequence[Episode] = ()) -> tuple[Map, Array]:
    """Return the part of the map that shows `episodes`, and its palette indices."""
    grid = task.map.crop(_MAP_BORDER_M)
    if episodes and max(grid.size) > _MAX_WHOLE_MAP_M:
        points = np.vstack([[*episode.poses[:, :2], episode.goal[:2]] for episode in episodes])
        points = to_grid_frame(grid.origin, points)
        bounds = np.array([points.min(0) - _EPISODE_BORDER_M, points.max(0) + _EPISODE_BORDER_M])
        (left, bottom), (right, top) = (bounds / grid.resolution).clip(0).astype(int).tolist()
        corner = grid.origin.to_map(left * grid.resolution, bottom * grid.resolution)
        origin = Pose2D(*corner, grid.origin.yaw)
        grid = replace(grid, cells=grid.cells[bottom:top, left:right], origin=origin)
    grid = downsample_map(grid)
    if task.keepout is None:
        return grid, to_palette_indices(grid)
    is_keepout = rasterize_keepout_mask(task.keepout, grid)
    return grid, to_palette_indices(grid, np.where(is_keepout, KEEPOUT_INDEX, FREE_INDEX))


def to_grid_frame(frame: Pose2D, points: Array) -> Array:
    """Transform the first two columns of (..., n) `points` from the map frame to (..., 2)."""
    offsets = points[..., :2] - frame[:2]
    cos, sin = math.cos(frame.yaw), math.sin(frame.yaw)
    transformed: Array = offsets @ np.array([[cos, -sin], [sin, cos]])
    return transformed


def compute_outline(robot: Robot, pose: ArrayLike = (0, 0, 0)) -> Array:
    """Return the (n, 2) outline of the body at `pose`, (x, y, heading)."""
    footprint = create_footprint(robot)
    outline = (
        footprint.vertices if robot.footprint else sample_outline(footprint, robot.radius_m / 5)
    )
    return np.column_stack(Pose2D(*np.asarray(pose).tolist()).to_map(*outline.T))
