"""A robot's beams, under the names by which a policy reads them. Imports no Numba.

A lidar's `beams_deg` are in the robot's frame, and a sonar ring's in the frame of its mounting.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from qrover.encoders.scan_sectors import SECTOR_WIDTH_DEG, Sector
from qrover.robot.spec import Robot


class Beam(NamedTuple):
    angle: float  # In the robot's frame, in radians from -π to π.
    sector: Sector  # In the sensor's scan.


def list_beams(robot: Robot) -> list[Beam]:
    """Return a beam for each of `beams_deg`."""
    sign, beams = -1 if robot.lidar_upside_down else 1, []
    for angle in robot.beams_deg:
        if robot.has_lidar:
            sector = Sector(math.remainder(sign * (angle - robot.lidar_yaw_deg), 360))
        else:
            sector, angle = Sector(angle, robot.beam_width_deg), robot.lidar_yaw_deg + sign * angle
        beams.append(Beam(math.radians(math.remainder(angle, 360)), sector))
    return beams


def get_beam_angles(robot: Robot) -> dict[str, float]:
    """Return `Beam.angle` by name, for the beams within the sensor's field of view."""
    return {
        beam.sector.name: beam.angle
        for beam in list_beams(robot)
        if not robot.has_lidar or abs(beam.sector.angle_deg) <= robot.lidar_fov_deg / 2
    }


def has_dense_beams(robot: Robot) -> bool:
    """Return whether the beams are lidar sectors that adjoin each other across the front."""
    angles = sorted(map(math.degrees, get_beam_angles(robot).values()))
    front_angles = [-90, *(angle for angle in angles if abs(angle) < 90), 90]
    max_gap = max(right - left for left, right in itertools.pairwise(front_angles))
    return robot.has_lidar and max_gap <= SECTOR_WIDTH_DEG + 1e-6


def measure_front_coverage(robot: Robot) -> tuple[float, float]:
    """Return two angles in degrees, for the directions within 60° of straight ahead.

    They are the half-width of the covered cone around straight ahead, and the widest blind gap.
    """
    directions = np.arange(-60, 60.1, 0.5)
    offsets = directions - np.degrees(list(get_beam_angles(robot).values()))[:, None]
    width = SECTOR_WIDTH_DEG if has_dense_beams(robot) else robot.beam_width_deg
    is_covered = (abs(offsets) <= max(width, 0.5) / 2 + 1e-6).any(axis=0)
    half_width = abs(directions[~is_covered]).min(initial=60.5) - 0.5
    max_gap = np.diff([-60, *directions[is_covered], 60]).max()
    return max(float(half_width), 0.0), float(max_gap)
