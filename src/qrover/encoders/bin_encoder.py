"""Uniform binning of features, with one state for each combination of bins that was visited."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from qrover.core.arrays import Array, validate_array
from qrover.core.file_io import check_consistency
from qrover.encoders.encoder import UNKNOWN_STATE
from qrover.encoders.features import FeaturePath, FeatureReader, SequenceLengths, parse_path

Key = tuple[int, ...]  # A bin index for each axis.


class Axis(NamedTuple):
    """One feature, in `bins` equal bins from `low` to `high`. The outer bins are unbounded."""

    name: str
    path: FeaturePath
    low: float
    high: float
    bins: int

    @classmethod
    def from_integer_range(cls, name: str, path: FeaturePath, first: int, count: int) -> Self:
        """Return an axis with one bin for each of `count` integers from `first`."""
        return cls(name, path, first - 0.5, first + count - 0.5, count)

    @property
    def bin_width(self) -> float:
        return (self.high - self.low) / self.bins

    def select_bins(self, start: int, stop: int) -> Self:
        """Return the axis of the bins in range(start, stop), which may extend beyond this one."""
        low, high = self.low + start * self.bin_width, self.low + stop * self.bin_width
        return self._replace(low=low, high=high, bins=stop - start)


class BinEncoder:
    """`rows` maps each visited key to its state. States count from 1, in insertion order."""

    kind: ClassVar[str] = "bins"

    def __init__(
        self, axes: Sequence[Axis], keys: Iterable[Key] = (), lengths: SequenceLengths = ()
    ) -> None:
        self.axes, self.lengths = list(axes), list(lengths)
        self.rows = {key: row for row, key in enumerate(keys, 1)}
        self.reader = FeatureReader(self.inputs, [axis.path for axis in self.axes], lengths)
        self._scalings = [(a.low, a.bins / (a.high - a.low), a.bins - 1) for a in self.axes]

    @classmethod
    def from_discrete_axis(cls, axis: Axis) -> Self:
        """Return an encoder of one axis, whose bin i is state i + 1."""
        return cls([axis], zip(range(axis.bins)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, BinEncoder) and (self.axes, self.rows) == (other.axes, other.rows)

    @property
    def inputs(self) -> list[str]:
        return [axis.name for axis in self.axes]

    @property
    def state_count(self) -> int:
        return len(self.rows) + 1

    def discretize_values(self, values: Sequence[float]) -> Key:
        """Return the key of one value for each axis. A NaN raises `ValueError`."""
        key = []
        for index, (low, scale, last_bin) in enumerate(self._scalings):
            position = (values[index] - low) * scale
            key.append(0 if position < 0 else last_bin if position > last_bin else int(position))
        return tuple(key)

    def discretize_batch(self, values: Array) -> Array:
        """Return the int32 keys of a (rows, axes) array, in the same shape."""
        low, scale, last_bin = np.array(self._scalings, float).reshape(-1, 3).T
        keys: Array = ((values - low) * scale).clip(0, last_bin).astype(np.int32)
        return keys

    def add_key(self, key: Key) -> int:
        """Return the state of `key`, creating one if it is new."""
        return self.rows.setdefault(key, len(self.rows) + 1)

    def encode(self, observation: Any) -> int:
        """Return the state of an observation, or of a mapping from `inputs` to numbers."""
        values = self.reader.read_values(observation)
        try:
            return self.rows.get(self.discretize_values(values), UNKNOWN_STATE)
        except ValueError:
            return UNKNOWN_STATE

    def to_arrays(self) -> dict[str, Array]:
        keys = np.array(list(self.rows), np.int32).reshape(len(self.rows), len(self.axes))
        arrays = {"axes": np.array(json.dumps(self.axes)), "keys": keys}
        return arrays | ({"lengths": np.array(json.dumps(self.lengths))} if self.lengths else {})

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        axes = [Axis(*fields) for fields in parse_path(json.loads(str(arrays["axes"])))]
        for name, path, low, high, bins in axes:
            check_consistency(type(name) is str, type(path) is tuple, type(bins) is int)
            check_consistency(
                0 < bins < 2**31, 0 < high - low < math.inf, bins / (high - low) < math.inf
            )
        lengths = parse_path(json.loads(str(arrays.get("lengths", "[]"))))
        check_consistency([type(path) is tuple and type(size) is int for path, size in lengths])
        keys = validate_array(arrays["keys"], np.int32, (None, len(axes)))
        encoder = cls(axes, map(tuple, keys.tolist()), lengths)
        check_consistency(
            keys >= 0, keys < [axis.bins for axis in axes], len(encoder.rows) == len(keys)
        )
        return encoder
