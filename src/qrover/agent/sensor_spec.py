"""An agent's declared sensors, and the validation of their readings."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from operator import itemgetter
from typing import Any

import numpy as np

from qrover.agent.replay_buffer import ReplayBuffer
from qrover.core.arrays import Array, hash_rows
from qrover.core.errors import InputError, warn
from qrover.core.validation import to_builtin, validate_integer
from qrover.encoders.bin_encoder import Axis, BinEncoder

SensorSpec = int | Sequence[float]  # A count, (low, high) or (low, high, bins).
AUTO_BIN_COUNTS = (4, 6, 8, 12, 16, 24, 32, 48, 64)  # For a range declared without bins.
_MAX_BINS = 2**31 - 1
_MIN_STEPS_PER_PAIR = 8  # Bins are refined only while each state-action pair keeps this many.


def _parse_axis(name: str, index: int, spec: Any) -> Axis:
    """Return the axis of the sensor at `index`. It has 0 bins if they are automatic."""
    if not isinstance(name, str):
        raise InputError(f"a sensor's name must be a string, got {name!r}; try {str(name)!r}")
    if isinstance(spec, Real):
        count = validate_integer(f"sensor {name!r}", spec, 1, _MAX_BINS)
        return Axis.from_integer_range(name, (index,), 0, count)
    try:
        low, high, *bins = map(float, () if isinstance(spec, str) else spec)
    except TypeError, ValueError:
        low, high, bins = 0.0, 0.0, []
    if len(bins) > 1 or not 0 < high - low < math.inf:
        raise InputError(
            f"sensor {name!r} must be a count such as 20, or a finite range (low, high) or "
            f"(low, high, bins) with low < high; got {spec!r}"
        )
    count = validate_integer(f"the bins of sensor {name!r}", bins[0], 1, _MAX_BINS) if bins else 0
    return Axis(name, (index,), low, high, count)


def _to_spec(axis: Axis, is_discrete: bool) -> SensorSpec:
    """Invert `_parse_axis`, with values that JSON can hold."""
    if is_discrete:
        return axis.bins
    return [axis.low, axis.high, axis.bins] if axis.bins else [axis.low, axis.high]


class SensorSuite:
    """All of an agent's sensors, in declaration order."""

    def __init__(self, specs: Mapping[str, SensorSpec]) -> None:
        if not isinstance(specs, Mapping) or not specs:
            raise InputError(
                "sensors must map names to counts or ranges, such as "
                f"{{'left': 20, 'lidar': (0.0, 3.5)}}; got {specs!r}"
            )
        specs = to_builtin(specs)
        self.names = list(specs)
        self._axes = [_parse_axis(name, i, specs[name]) for i, name in enumerate(self.names)]
        self.is_discrete = np.array([isinstance(spec, Real) for spec in specs.values()])
        self.specs = {
            axis.name: _to_spec(axis, is_discrete)
            for axis, is_discrete in zip(self._axes, self.is_discrete.tolist(), strict=True)
        }
        self.low = np.array([axis.low for axis in self._axes]) + self.is_discrete / 2
        self.high = np.array([axis.high for axis in self._axes]) - self.is_discrete / 2
        midpoints = (self.low + self.high) / 2
        self.last_observation: list[float] = np.where(self.is_discrete, 0, midpoints).tolist()
        # The extra name makes the result a tuple even for one sensor.
        self._get_readings = itemgetter(*self.names, self.names[0])

    def get_axes(self, sensors: Sequence[int], auto_bin_count: int) -> list[Axis]:
        """Return the axes of `sensors`. Their paths index a result of `read_observation`."""
        axes = (self._axes[sensor] for sensor in sensors)
        return [axis._replace(bins=axis.bins or auto_bin_count) for axis in axes]

    def read_observation(self, readings: Mapping[str, Any]) -> list[float]:
        """Return `readings` in order. NaN or None is replaced by the sensor's last reading."""
        try:
            values = [*map(float, self._get_readings(readings)[:-1])]
        except LookupError, TypeError, ValueError, OverflowError:
            values = [self._read_sensor(readings, name) for name in self.names]
        if math.isnan(sum(values)):
            pairs = zip(values, self.last_observation, strict=True)
            values = [last if math.isnan(value) else value for value, last in pairs]
        self.last_observation = values
        return values

    def _read_sensor(self, readings: Mapping[str, Any], name: str) -> float:
        if not isinstance(readings, Mapping):
            raise InputError(
                f"readings must map names to numbers, such as {{{name!r}: 0}}; "
                f"got {type(readings).__name__}"
            )
        if name not in readings:
            raise InputError(
                f"the readings lack {name!r}; pass every sensor, with None for a missing reading"
            )
        value = readings[name]
        try:
            return math.nan if value is None else float(np.asarray(value).item())
        except TypeError, ValueError, OverflowError:
            raise InputError(f"the reading of {name!r} must be one number, got {value!r}") from None

    def warn_out_of_range(self, observations: Array) -> None:
        """Warn of discrete sensors that exceed their count, as one-based readings do."""
        is_outside = (observations < self.low - 0.5) | (observations > self.high + 0.5)
        for sensor in np.flatnonzero(self.is_discrete & is_outside.any(axis=0)):
            warn(
                f"sensor {self.names[sensor]!r} has read outside 0 to {self.high[sensor]:.0f} and "
                "is clipped to that range; declare a larger count, or a range"
            )

    def choose_auto_bin_count(
        self, sensors: Sequence[int], minimum: int, buffer: ReplayBuffer, action_count: int
    ) -> int:
        """Return the largest of `AUTO_BIN_COUNTS`, from `minimum`, whose table `buffer` fills."""
        if all(self._axes[sensor].bins for sensor in sensors):
            return minimum
        observations = buffer.get_transitions(sensors=np.array(sensors)).observations
        best = minimum
        for bin_count in AUTO_BIN_COUNTS[AUTO_BIN_COUNTS.index(minimum) + 1 :]:
            keys = BinEncoder(self.get_axes(sensors, bin_count)).discretize_batch(observations)
            if len(np.unique(hash_rows(keys))) * action_count * _MIN_STEPS_PER_PAIR > buffer.size:
                break
            best = bin_count
        return best
