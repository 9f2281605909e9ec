"""The range inputs of an exported navigator, and the readings that each velocity requires.

A reading is the distance to the nearest obstacle anywhere in a sector. A velocity is safe if every
reading lies beyond the area that the body sweeps before it can stop.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from qrover.core.arrays import Array
from qrover.core.errors import InputError
from qrover.robot.dynamics import LATENCY_SPREAD
from qrover.robot.footprint import compute_signed_distances, create_footprint, sample_outline
from qrover.robot.spec import Robot

# Velocities are rounded up to the fractions (level / count)² of their limits.
LINEAR_LEVEL_COUNT, ANGULAR_LEVEL_COUNT = 8, 3
_LIDAR_SECTOR_DEG = 20
_OUTLINE_POINT_COUNT = 120
_REACTION_PERIODS = 2  # The age of a reading, and the time until the next one.
_SPEED_ERROR_STDS = 2


class Sectors(NamedTuple):
    """Center angles in the robot's frame, and the width of each sector, in degrees."""

    angles_deg: list[float]
    width_deg: float


def select_sectors(robot: Robot) -> Sectors:
    """Return the sonars, or adjacent lidar sectors: the front half, unless the body has corners."""
    if robot.has_lidar:

        def is_visible(angle: int) -> bool:
            return abs(math.remainder(angle - robot.lidar_yaw_deg, 360)) <= robot.lidar_fov_deg / 2

        limit = 180 if robot.footprint or robot.lidar_x_m > 0 else 90
        right = itertools.takewhile(is_visible, range(0, -limit, -_LIDAR_SECTOR_DEG))
        left = itertools.takewhile(is_visible, range(0, limit + 1, _LIDAR_SECTOR_DEG))
        sectors = Sectors(sorted({*right, *left}), _LIDAR_SECTOR_DEG)
    else:
        angles = [math.remainder(angle + robot.lidar_yaw_deg, 360) for angle in robot.beams_deg]
        sectors = Sectors(angles, robot.beam_width_deg)
    if not any(abs(angle) <= sectors.width_deg for angle in sectors.angles_deg):
        raise InputError(
            f"an exported navigator needs a range sensor that faces forward, and {robot.name} has "
            "none; check lidar_yaw_deg, lidar_fov_deg and beams_deg"
        )
    return sectors


def compute_body_ranges(robot: Robot, sectors: Sectors) -> Array:
    """Return the distance from the sensor to the body's outline in each sector, in metres."""
    return _compute_sector_maxima(_sample_body_outline(robot), robot, sectors)


def compute_stopping_ranges(robot: Robot, sectors: Sectors, margin: float) -> Array:
    """Return the minimum readings in metres, as (angular levels, linear levels, sectors).

    Angular levels run from -ANGULAR_LEVEL_COUNT to ANGULAR_LEVEL_COUNT, and linear ones from 0. An
    entry is 0 if the body sweeps no new area in that sector.
    """
    footprint, outline = create_footprint(robot), _sample_body_outline(robot)
    gain = 1 + _SPEED_ERROR_STDS * robot.slip
    reaction_time = robot.latency_s * (1 + LATENCY_SPREAD)
    reaction_time += _REACTION_PERIODS * robot.control_period_s
    speeds = gain * robot.max_linear_mps * np.linspace(0, 1, LINEAR_LEVEL_COUNT + 1) ** 2
    distances = speeds * (reaction_time + speeds / (2 * robot.max_linear_accel_mps2))
    levels = np.linspace(-1, 1, 2 * ANGULAR_LEVEL_COUNT + 1)
    rates = gain * robot.max_angular_radps * levels * np.abs(levels)
    rotations = rates * (reaction_time + np.abs(rates) / (2 * robot.max_angular_accel_radps2))

    ranges = np.zeros((len(rotations), len(distances), len(sectors.angles_deg)))
    for index in np.ndindex(ranges.shape[:2]):
        points = _sweep_outline(outline, distances.item(index[1]), rotations.item(index[0]))
        xy = np.column_stack([points.real, points.imag])
        is_new = compute_signed_distances(footprint.vertices, footprint.padding, xy) > 1e-4
        ranges[index] = _compute_sector_maxima(points[is_new], robot, sectors)
    # An obstacle must stay outside the sensor's blind zone, and one beyond its range is unseen.
    min_range = robot.range_min_m + robot.range_error_m
    return np.where(ranges > 0, np.maximum(ranges + margin, min_range), 0)


def _sample_body_outline(robot: Robot) -> Array:
    footprint = create_footprint(robot)
    spacing = math.tau * footprint.outer_radius / _OUTLINE_POINT_COUNT
    outline: Array = sample_outline(footprint, spacing) @ np.array([1, 1j])
    return outline


def _sweep_outline(outline: Array, distance: float, rotation: float) -> Array:
    """Return the complex points of `outline` along arcs that turn by up to `rotation`."""
    fractions = np.linspace(0, 1, 13)[1:]
    headings = np.outer((0, 0.5, 1), rotation * fractions)
    centers = distance * fractions * np.sinc(headings / math.tau) * np.exp(0.5j * headings)
    points: Array = centers[..., None] + np.exp(1j * headings)[..., None] * outline
    return points.ravel()


def _compute_sector_maxima(points: Array, robot: Robot, sectors: Sectors) -> Array:
    """Return the largest distance from the sensor to the complex `points` in each sector."""
    offsets = points - complex(robot.lidar_x_m, robot.lidar_y_m)
    rotated = offsets * np.exp(-1j * np.radians(sectors.angles_deg))[:, None]
    is_inside = np.abs(np.angle(rotated, deg=True)) <= max(sectors.width_deg, 5) / 2
    maxima: Array = (np.abs(offsets) * is_inside).max(axis=1, initial=0)
    return maxima
