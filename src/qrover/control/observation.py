"""Turns a lidar scan or a ring of sonar readings into obstacle points and observed free space."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from qrover.core.arrays import Array
from qrover.core.errors import InputError
from qrover.core.jit import inline, kernel
from qrover.robot.footprint import Footprint, compute_signed_distance
from qrover.robot.laser_scan import EmptyScanError, clean_ranges, compute_beam_angles
from qrover.robot.spec import Robot

BIN_COUNT = 720
BIN_WIDTH = math.tau / BIN_COUNT
NO_READING, OUT_OF_VIEW = 0.0, -1.0  # Entries of `free_ranges` other than distances.
ARC_POINT_COUNT = 13  # Points that stand for one sonar echo.

_MIN_VALID_FRACTION = 0.05
_MAX_DROPOUT_BEAMS = 2  # A beam with no reading takes its neighbors' if they are this close.
_MAX_SECTOR_WIDTH = math.radians(45)  # A beam stands for the directions nearest to it, up to this.


class Observation(NamedTuple):
    """One scan, relative to the sensor's position and the robot's heading."""

    points: Array  # (n, 2) echoes, in the order of their bearings from -π.
    free_ranges: Array  # (BIN_COUNT,) how far each bearing from 0 to 2π is free.
    range_min: float
    range_max: float


class View(NamedTuple):
    """An observation's free space, placed in the grid frame."""

    x: float  # The sensor's position.
    y: float
    heading: float  # The robot's heading.
    free_ranges: Array
    max_range: float  # The free range of a bearing with no echo.


def create_observation(
    scan: Any, robot: Robot, footprint: Footprint, spacing: float
) -> Observation:
    """Return the observation of a `LaserScan`-like object, with points about `spacing` apart.

    Raises `EmptyScanError` if it has too few readings, and `InputError` if it is malformed.
    """
    for field in ("ranges", "range_min", "range_max"):
        if not hasattr(scan, field):
            raise InputError(f"scan must have the fields of a LaserScan, but has no `{field}`")
    ranges = clean_ranges(scan.ranges, scan.range_min, scan.range_max, robot.zero_is_no_return)
    angle_fields = getattr(scan, "angle_min", None), getattr(scan, "angle_increment", None)
    order, angles, sector_width = _get_beam_geometry(robot, len(ranges), *angle_fields)
    ranges = ranges[order]
    valid_count = _discard_self_echoes(
        angles, ranges, footprint, float(robot.lidar_x_m), float(robot.lidar_y_m)
    )
    if valid_count <= _MIN_VALID_FRACTION * len(ranges):
        raise EmptyScanError(f"the scan has only {valid_count} valid readings of {len(ranges)}")

    free_ranges = np.full(BIN_COUNT, OUT_OF_VIEW)
    max_range = float(min(scan.range_max or math.inf, 1e3))
    dropout_beams = _MAX_DROPOUT_BEAMS if robot.has_lidar else 0
    _fill_free_ranges(angles, ranges, sector_width, max_range, dropout_beams, free_ranges)
    if robot.has_lidar:
        points = np.empty((len(ranges), 2))
        points = points[: _average_echoes(angles, ranges, spacing, robot.range_error_m, points)]
    else:
        points = _spread_echoes(angles, ranges, math.radians(robot.beam_width_deg))
    return Observation(points, free_ranges, float(scan.range_min or 0), max_range)


@inline
def get_free_range(view: View, x: float, y: float, half_width: float) -> float:
    """Return how far `view` is free toward (x, y), over `half_width` metres to either side."""
    dx, dy = x - view.x, y - view.y
    center = (math.atan2(dy, dx) - view.heading) / BIN_WIDTH
    spread = min(half_width / (math.sqrt(dx * dx + dy * dy) * BIN_WIDTH + 1e-9), 40.0) + 1
    free_range = math.inf
    for index in range(math.floor(center - spread), math.floor(center + spread) + 1):
        free_range = min(free_range, view.free_ranges[index % BIN_COUNT])
    return free_range


@kernel
def find_points_out_of_view(view: View, points: Array, mask: Array) -> None:
    """Fill `mask` with which of the (n, 2) `points` are outside the sensor's field of view."""
    for index in range(len(points)):
        mask[index] = get_free_range(view, points[index, 0], points[index, 1], 0.0) == OUT_OF_VIEW


@functools.lru_cache(maxsize=16)
def _get_beam_geometry(
    robot: Robot, beam_count: int, angle_min: Any, increment: Any
) -> tuple[Array, Array, float]:
    """Return the indices of the beams to use, their ascending bearings, and each one's width."""
    sonar_angles = np.radians(() if robot.has_lidar else robot.beams_deg)
    # A LaserScan cannot describe unevenly spaced sonars, so those are taken from the robot file.
    if len(sonar_angles) == beam_count and not (increment and _is_evenly_spaced(sonar_angles)):
        angles = sonar_angles
        gaps = np.diff(np.sort(angles % math.tau))
        increment = gaps.min() if len(gaps) else 0.0
    else:
        angles = compute_beam_angles(beam_count, angle_min, increment)
    beam_spacing = abs(float(increment or 0))
    sector_width = max(min(beam_spacing, _MAX_SECTOR_WIDTH), math.radians(robot.beam_width_deg))
    is_in_view = np.ones(beam_count, bool)
    field_of_view = math.radians(robot.lidar_fov_deg)
    if robot.has_lidar and np.ptp(angles) > field_of_view + beam_spacing:
        # The scan is wider than the robot file allows, as where the body blocks part of it.
        is_in_view = np.cos(angles) >= math.cos(field_of_view / 2) - 1e-9
    sign = -1 if robot.lidar_upside_down else 1
    bearings = (math.radians(robot.lidar_yaw_deg) + sign * angles + math.pi) % math.tau - math.pi
    order = np.argsort(bearings, kind="stable")
    order = order[is_in_view[order]]
    return order, bearings[order], sector_width


def _is_evenly_spaced(angles: Array) -> bool:
    gaps = np.diff(np.sort(angles % math.tau), append=(angles % math.tau).min() + math.tau)
    return len(gaps) < 3 or bool(np.ptp(np.sort(gaps)[:-1]) < 1e-3)


def _spread_echoes(angles: Array, ranges: Array, beam_width: float) -> Array:
    """Return points along each sonar's arc, since its echo may come from anywhere in the cone."""
    is_finite = np.isfinite(ranges)
    bearings = angles[is_finite, None] + np.linspace(-0.5, 0.5, ARC_POINT_COUNT) * beam_width
    directions = np.stack([np.cos(bearings), np.sin(bearings)], axis=-1)
    points: Array = (ranges[is_finite, None, None] * directions).reshape(-1, 2)
    return points


@kernel
def _discard_self_echoes(
    angles: Array, ranges: Array, footprint: Footprint, sensor_x: float, sensor_y: float
) -> int:
    """Set readings that end inside the body, as on its own posts, to NaN; count the others."""
    valid_count = 0
    max_range = footprint.outer_radius + math.hypot(sensor_x, sensor_y)
    for beam in range(len(ranges)):
        if 0 < ranges[beam] < max_range:
            x = sensor_x + ranges[beam] * math.cos(angles[beam])
            y = sensor_y + ranges[beam] * math.sin(angles[beam])
            if compute_signed_distance(footprint.vertices, footprint.padding, x, y) < -0.01:
                ranges[beam] = math.nan
        valid_count += not math.isnan(ranges[beam])
    return valid_count


@kernel
def _fill_free_ranges(
    angles: Array,
    ranges: Array,
    sector_width: float,
    max_range: float,
    dropout_beams: int,
    free_ranges: Array,
) -> None:
    """Lower each bin of `free_ranges` to the least reading of the beams that cover it."""
    for beam in range(len(ranges)):
        reading = ranges[beam]
        if math.isnan(reading):
            reading = _interpolate_dropout(ranges, beam, dropout_beams)
        reading = min(reading, max_range) if reading > 0 else NO_READING
        first = math.floor((angles[beam] - sector_width / 2) / BIN_WIDTH + 0.49)
        last = math.floor((angles[beam] + sector_width / 2) / BIN_WIDTH + 0.51)
        for index in range(first, max(last, first + 1)):
            previous = free_ranges[index % BIN_COUNT]
            if previous == OUT_OF_VIEW or reading < previous:
                free_ranges[index % BIN_COUNT] = reading


@inline
def _interpolate_dropout(ranges: Array, beam: int, max_offset: int) -> float:
    """Return the lesser of the nearest readings on both sides, or NaN if a side has none."""
    before = after = math.nan
    for offset in range(max_offset, 0, -1):
        if not math.isnan(ranges[beam - offset]):
            before = ranges[beam - offset]
        if not math.isnan(ranges[(beam + offset) % len(ranges)]):
            after = ranges[(beam + offset) % len(ranges)]
    return math.nan if math.isnan(before) or math.isnan(after) else min(before, after)


@kernel
def _average_echoes(
    angles: Array, ranges: Array, spacing: float, range_error: float, points: Array
) -> int:
    """Fill `points` with the means of runs of adjacent echoes, and return their count.

    A run spans at most `spacing`. Averaging removes most of the range noise near the robot.
    """
    count, run_length, first_angle, angle_sum, range_sum = 0, 0, 0.0, 0.0, 0.0
    for beam in range(len(ranges) + 1):
        is_last = beam == len(ranges)
        if not is_last and not math.isfinite(ranges[beam]):
            continue
        if run_length:
            mean_range, mean_angle = range_sum / run_length, angle_sum / run_length
            if (
                is_last
                or (angles[beam] - first_angle) * mean_range > spacing
                or abs(ranges[beam] - mean_range) > spacing / 2 + 3 * range_error
            ):
                points[count, 0] = mean_range * math.cos(mean_angle)
                points[count, 1] = mean_range * math.sin(mean_angle)
                count, run_length, angle_sum, range_sum = count + 1, 0, 0.0, 0.0
        if not is_last:
            first_angle = first_angle if run_length else angles[beam]
            run_length += 1
            angle_sum, range_sum = angle_sum + angles[beam], range_sum + ranges[beam]
    return count
