"""Downsampling any scan to the ranges that a policy reads. Imports no Numba."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np

from qrover.core.arrays import Array
from qrover.core.errors import InputError
from qrover.encoders.scan_sectors import SECTOR_COUNT, SECTOR_WIDTH_DEG, Sector, parse_sector
from qrover.robot.laser_scan import LaserScan, clean_ranges, compute_beam_angles
lazy from qrover.robot.beams import list_beams
lazy from qrover.robot.spec import Robot, load_robot

_STANDARD_SECTORS = {
    sector.name: sector for sector in map(Sector, np.arange(SECTOR_COUNT) * SECTOR_WIDTH_DEG)
}
_TOLERANCE_DEG = 0.006  # A beam on the boundary of two sectors is in both, however it is rounded.


class _Scan:
    """Cleaned ranges at angles in degrees. Each beam stands for `spacing` degrees."""

    def __init__(self, ranges: Array, angles: Array, spacing: float, limits: tuple[float, float]):
        self.ranges, self.angles, self.spacing, self.limits = ranges, angles, spacing, limits

    def read_sectors(self, sectors: Mapping[str, Sector]) -> dict[str, float]:
        """Return the nearest echo in each sector that has a beam."""
        centers, widths = np.reshape(list(sectors.values()), (-1, 2)).T
        offsets = (self.angles - centers[:, None] + 180) % 360 - 180
        is_inside = abs(offsets) <= np.maximum(widths, self.spacing)[:, None] / 2 + _TOLERANCE_DEG
        nearest = np.fmin.reduce(np.where(is_inside, self.ranges, np.nan), axis=1)
        has_beam = is_inside.any(axis=1)
        for index in np.flatnonzero(np.isnan(nearest) & has_beam):
            nearest[index] = self._impute_range(offsets[index])
        pairs = zip(sectors, nearest.clip(*self.limits).tolist(), has_beam, strict=True)
        return {name: value for name, value, is_covered in pairs if is_covered}

    def _impute_range(self, offsets: Array) -> float:
        """Return the range of a sector with no valid reading, from the beams' `offsets` to it."""
        if not 0 < self.spacing <= SECTOR_WIDTH_DEG + _TOLERANCE_DEG:
            return -math.inf  # Sparse beams say nothing about each other.
        is_valid = ~np.isnan(self.ranges)
        rotations = offsets[is_valid] % 360
        return float(self.ranges[is_valid][[rotations.argmin(), rotations.argmax()]].min())


class ScanReadings(dict[str, float]):
    """Named ranges that keep their scan, so that a policy can also read any other sector."""

    def __init__(self, readings: Mapping[str, float], scan: _Scan) -> None:
        super().__init__(readings)
        self._scan = scan

    def __missing__(self, name: str) -> float:
        if not (sector := parse_sector(name)):
            raise KeyError(name)
        if (value := self._scan.read_sectors({name: sector}).get(name)) is None:
            raise InputError(
                f"the policy reads {name}, but the scan has no beam near {sector.angle_deg:g}°: "
                f"its beams span {self._scan.angles.min():.4g}° to {self._scan.angles.max():.4g}°; "
                "train with this sensor's lidar_fov_deg or beams_deg in the robot file"
            )
        return value

    def __or__(self, other: Any) -> Self:  # type: ignore[override]
        return type(self)(dict(self) | other, self._scan)

    def __ror__(self, other: Any) -> Self:  # type: ignore[override]
        return type(self)(other | dict(self), self._scan)

    def copy(self) -> Self:
        return self | {}


def scan_readings(
    ranges: Any,
    angle_min: float | None = None,
    angle_increment: float | None = None,
    range_min: float | None = None,
    range_max: float | None = None,
    robot: str | Path | Robot | Mapping[str, Any] | None = None,
) -> ScanReadings:
    """Return `range_0` to `range_23`: the nearest echo within 7.5° of 0°, 15°, 30° and so on.

    `ranges` is an object with the fields of a ROS `LaserScan`, or a list in meters whose beam k
    points `angle_min` + k × `angle_increment` radians to the left. Without angles the list has the
    24 sectors, or one range for each of the `beams_deg` of `robot`. `robot` also supplies
    `zero_is_no_return`.

    -inf gives `range_min` and +inf gives `range_max`, where those are known. NaN, 0 and values
    outside the limits are no reading. A sector with no reading takes the nearer of the valid
    readings on its two sides or, if beams are over 15° apart, is too close to measure. A sector
    with no beam is omitted.

    Raises `InputError` if the scan has no valid reading or is not in meters.
    """
    if all(hasattr(ranges, field) for field in LaserScan._fields):
        ranges, angle_min, angle_increment, range_min, range_max = (
            getattr(ranges, field) for field in LaserScan._fields
        )
    spec = None if robot is None else load_robot(robot)
    values = clean_ranges(ranges, range_min, range_max, bool(spec and spec.zero_is_no_return))
    limits = float(range_min or -math.inf), float(range_max or math.inf)
    if angle_min is not None or angle_increment is not None:
        angles = np.degrees(compute_beam_angles(len(values), angle_min, angle_increment))
        spacing = abs(math.degrees(angle_increment or 0))
    elif spec and len(values) == len(spec.beams_deg):
        angles, spacing = np.array([beam.sector.angle_deg for beam in list_beams(spec)]), 0
    elif len(values) == SECTOR_COUNT:
        angles, spacing = np.arange(SECTOR_COUNT) * SECTOR_WIDTH_DEG, SECTOR_WIDTH_DEG
    else:
        raise InputError(
            f"the scan has {len(values)} beams, and without angles it must have "
            f"{len(spec.beams_deg) if spec else SECTOR_COUNT}; give angle_min and "
            "angle_increment, or the robot whose beams_deg they are"
        )
    scan = _Scan(values, angles, spacing, limits)
    if spec and not spacing:
        # Each reading is its own beam's, even where the cones of two sonars overlap.
        names = [beam.sector.name for beam in list_beams(spec)]
        own_values = np.where(np.isnan(values), -np.inf, values).clip(*limits).tolist()
        return ScanReadings(dict(zip(names, own_values, strict=True)), scan)
    return ScanReadings(scan.read_sectors(_STANDARD_SECTORS), scan)
