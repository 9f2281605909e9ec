"""A simulated lidar or sonar ring."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy import uint64
from numpy.typing import ArrayLike

from qrover.core.arrays import Array
from qrover.core.jit import inline
from qrover.encoders.scan_sectors import SECTOR_WIDTH_DEG
from qrover.maps.grid import Pose2D
from qrover.maps.raycast import MAX_RAY_COUNT, ObstacleGrid, allocate_rays, cast_rays
from qrover.robot.kinematics import compute_cos_sin
from qrover.robot.spec import Robot

_MAX_RAY_SPACING = math.radians(2.5)  # Within a sonar's cone.
_VECTOR_WIDTH = 4  # Rays are padded to a multiple of this.
_AT_CENTER = Pose2D()


class RangeSensor(NamedTuple):
    """Holds scratch memory, so each thread needs its own."""

    # For each ray, grouped by beam: its direction in the robot's frame, and its maximum range.
    cos: Array
    sin: Array
    max_ranges: Array
    ray_ranges: Array  # Scratch.
    rays: Array  # Scratch for `cast_rays`.
    rays_per_beam: int
    x: float  # The mounting position in the robot's frame.
    y: float
    min_range: float


def make_range_sensor(
    angles: ArrayLike,
    max_range: ArrayLike,
    min_range: float = 0.0,
    beam_width: float = 0.0,
    mount: Pose2D = _AT_CENTER,
    max_ray_spacing: float = _MAX_RAY_SPACING,
) -> RangeSensor:
    """Return a sensor with a beam at each of `angles`, in radians from the yaw of `mount`.

    `max_range` is one distance, or one for each beam. A beam with a `beam_width`, in radians, is a
    cone of rays that returns its nearest obstacle.
    """
    rays_per_beam = math.ceil(beam_width / max_ray_spacing - 1e-9) + 1
    offsets = np.linspace(-beam_width / 2, beam_width / 2, rays_per_beam)
    ray_angles = np.add.outer(np.add(angles, mount.yaw), offsets)
    max_ranges = np.broadcast_to(np.asarray(max_range, float), len(ray_angles))
    padding = 0, -ray_angles.size % _VECTOR_WIDTH
    ray_angles = np.pad(ray_angles.ravel(), padding)
    return RangeSensor(
        np.cos(ray_angles),
        np.sin(ray_angles),
        np.pad(max_ranges.repeat(rays_per_beam), padding),
        np.zeros(len(ray_angles)),
        allocate_rays(),
        rays_per_beam,
        float(mount.x),
        float(mount.y),
        float(min_range),
    )


def make_robot_sensor(robot: Robot, angles: ArrayLike) -> RangeSensor:
    """Return the sensor of `robot` with beams at `angles`, in radians in the sensor's frame."""
    mount = Pose2D(robot.lidar_x_m, robot.lidar_y_m, math.radians(robot.lidar_yaw_deg))
    return make_range_sensor(
        np.negative(angles) if robot.lidar_upside_down else angles,
        robot.range_m,
        robot.range_min_m,
        math.radians(robot.beam_width_deg),
        mount,
    )


def make_beam_sensor(
    robot: Robot, angles: ArrayLike, max_range: ArrayLike, lidar_ray_count: int = 1
) -> RangeSensor:
    """Return the sensor of `robot` with beams at `angles`, in radians in the robot's frame.

    A lidar's beam is the nearest of `lidar_ray_count` rays that divide its sector evenly.
    """
    width, spacing = math.radians(robot.beam_width_deg), _MAX_RAY_SPACING
    if robot.has_lidar:
        spacing = math.radians(SECTOR_WIDTH_DEG) / lidar_ray_count
        width = spacing * (lidar_ray_count - 1)
    mount = Pose2D(robot.lidar_x_m, robot.lidar_y_m)
    return make_range_sensor(angles, max_range, robot.range_min_m, width, mount, spacing)


@inline
def _intersect_discs(x: float, y: float, discs: Array, rays: Any, count: int) -> None:
    """Shorten the first `count` rays from (x, y) to the first of `discs` that each meets."""
    for disc in range(len(discs)):
        dx, dy = discs[disc, 0] - x, discs[disc, 1] - y
        tangent_squared = dx * dx + dy * dy - discs[disc, 2] ** 2
        for i in range(count):
            projection = dx * rays.dx[i] + dy * rays.dy[i]
            discriminant = projection * projection - tangent_squared
            if tangent_squared <= 0:
                rays.range[i] = 0.0
            elif projection > 0 and discriminant >= 0:
                rays.range[i] = min(rays.range[i], projection - math.sqrt(discriminant))


@inline
def measure_ranges(
    sensor: RangeSensor, grid: ObstacleGrid, pose: Pose2D, discs: Array | None, ranges: Array
) -> None:
    """Write each beam's noise-free range at `pose` to `ranges`.

    As in REP 117, +inf is no return within the maximum range and -inf is one below the minimum.
    `discs` is (n, 3): the x, y and radius of obstacles that `grid` lacks.
    """
    cos, sin = compute_cos_sin(pose.yaw)
    x, y = pose.x + cos * sensor.x - sin * sensor.y, pose.y + sin * sensor.x + cos * sensor.y
    rays = sensor.rays[0]
    for start in range(0, len(sensor.cos), MAX_RAY_COUNT):
        count = min(len(sensor.cos) - start, MAX_RAY_COUNT)
        for i in range(count):
            forward, left = sensor.cos[uint64(start + i)], sensor.sin[uint64(start + i)]
            rays.dx[i], rays.dy[i] = cos * forward - sin * left, sin * forward + cos * left
            rays.max_range[i] = sensor.max_ranges[uint64(start + i)]
        cast_rays(grid, x, y, rays, count)
        if discs is not None:
            _intersect_discs(x, y, discs, rays, count)
        for i in range(count):
            length = rays.range[i]
            sensor.ray_ranges[uint64(start + i)] = (
                length if length < rays.max_range[i] else math.inf
            )
    for beam in range(len(ranges)):
        nearest = math.inf
        for index in range(beam * sensor.rays_per_beam, (beam + 1) * sensor.rays_per_beam):
            length = sensor.ray_ranges[uint64(index)]
            nearest = length if length < nearest else nearest
        ranges[beam] = -math.inf if nearest < sensor.min_range else nearest
