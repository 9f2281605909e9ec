"""What a valid range reading is, following ROS's `LaserScan` and REP 117. Imports no Numba."""

import math
from typing import Any, NamedTuple

import numpy as np

from qrover.core.arrays import Array
from qrover.core.errors import InputError

# No range sensor of a mobile robot has limits above these, in metres.
_MAX_RANGE_MIN, _MAX_RANGE = 5.0, 1000.0
_FLOAT32_TOLERANCE = 1e-6  # Drivers send ranges and limits as float32.
_MAX_ANGLE = 1.1 * math.tau  # Some drivers repeat a few beams past the full circle.


class EmptyScanError(InputError):
    """A well-formed scan holds no reading."""


class LaserScan(NamedTuple):
    """The fields of a ROS `LaserScan` that qrover reads, in metres and radians."""

    ranges: Any
    angle_min: float
    angle_increment: float
    range_min: float
    range_max: float


def clean_ranges(
    ranges: Any,
    range_min: float | None = None,
    range_max: float | None = None,
    zero_is_no_return: bool = False,
) -> Array:
    """Return the ranges as float64 in REP 117's convention.

    A finite value is an echo, +inf is nothing in range, -inf is too close to measure, and NaN is
    no reading. Zero and values outside the limits become NaN, and `range_max` itself +inf; with
    `zero_is_no_return`, zero becomes +inf. A limit that is None is not applied.

    Raises `InputError` if the scan is not in metres or has no reading.
    """
    values = _convert_ranges(ranges)
    low, high = _check_limits(range_min, range_max)
    _check_units(values, high)
    is_valid = values > low * (1 - _FLOAT32_TOLERANCE)
    is_valid &= values <= high * (1 + _FLOAT32_TOLERANCE)
    is_valid |= np.isinf(values)
    cleaned = np.where(is_valid, values, np.nan)
    cleaned[cleaned >= high * (1 - _FLOAT32_TOLERANCE)] = np.inf
    if zero_is_no_return:
        cleaned[values == 0] = np.inf
    if np.isnan(cleaned).all():
        raise EmptyScanError(
            f"the scan has no valid reading: all {len(values)} ranges are 0, NaN or outside "
            f"[{low:g}, {high:g}] m; check that the sensor is running, or set "
            "zero_is_no_return in the robot file if its driver sends 0 for nothing in range"
        )
    return cleaned


def compute_beam_angles(beam_count: int, angle_min: Any, angle_increment: Any) -> Array:
    """Return each beam's angle in the sensor's frame, in radians."""
    first = _convert_number("angle_min", angle_min)
    increment = _convert_number("angle_increment", angle_increment)
    span = abs(increment) * (beam_count - 1)
    if (beam_count > 1 and not increment) or max(span, abs(first)) > _MAX_ANGLE:
        raise InputError(
            f"angle_min and angle_increment must be in radians, with an increment other than 0 "
            f"and all {beam_count} beams within one turn, got {first:g} and {increment:g}"
        )
    return first + increment * np.arange(beam_count)


def _convert_ranges(ranges: Any) -> Array:
    try:
        values = np.asarray(ranges, float)
    except TypeError, ValueError, OverflowError:
        values = np.zeros(0)
    if values.ndim != 1 or not len(values):
        raise InputError(f"ranges must be a list of numbers, one for each beam, got {ranges!r:.80}")
    return values


def _convert_number(name: str, value: Any) -> float:
    try:
        if math.isfinite(value):
            return float(value)
    except TypeError, OverflowError:
        pass
    raise InputError(f"{name} must be a finite number, got {value!r:.80}")


def _check_limits(range_min: float | None, range_max: float | None) -> tuple[float, float]:
    low = 0.0 if range_min is None else _convert_number("range_min", range_min)
    is_unlimited = range_max is None or (isinstance(range_max, float) and range_max == math.inf)
    high = _MAX_RANGE if is_unlimited else _convert_number("range_max", range_max)
    if not 0 <= low < high:
        raise InputError(
            f"range_min must be at least 0 and less than range_max, got {low:g} and {high:g}"
        )
    if low > _MAX_RANGE_MIN or high > _MAX_RANGE:
        raise InputError(
            f"the scan has the wrong units: range_min and range_max must be in metres, at most "
            f"{_MAX_RANGE_MIN:g} and {_MAX_RANGE:g}, got {low:g} and {high:g}"
        )
    return low, high


def _check_units(values: Array, range_max: float) -> None:
    """Raise `InputError` if most readings are too large to be metres."""
    limit = min(2 * range_max, 100.0)
    if np.count_nonzero(values > limit) == np.count_nonzero(values == np.inf):
        return
    readings = values[(values > 0) & (values < np.inf)]
    excessive = readings[readings > limit]
    if len(excessive) <= len(readings) / 2:
        return
    # One repeated value among plausible readings is a driver's code for no return, such as 65.535.
    if len(excessive) == len(readings) or excessive.min() < excessive.max():
        raise InputError(
            f"the scan has the wrong units: ranges must be in metres, not millimetres or "
            f"centimetres, but {len(excessive)} of {len(readings)} are above {limit:g} "
            f"(median {np.median(excessive):g})"
        )
