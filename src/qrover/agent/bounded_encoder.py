"""The agent's state encoder."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from qrover.core.arrays import Array
from qrover.encoders.bin_encoder import Axis, BinEncoder, Key
from qrover.encoders.encoder import UNKNOWN_STATE


class BoundedBinEncoder(BinEncoder):
    """A `BinEncoder` with bounded memory: once it is full, new keys map to `UNKNOWN_STATE`."""

    def __init__(self, axes: Sequence[Axis]) -> None:
        super().__init__(axes)
        self._indices = [cast(int, axis.path[0]) for axis in axes]
        self._cached: tuple[list[float] | None, int] = None, UNKNOWN_STATE
        self._max_key_count = 2**24 // (len(axes) + 32)

    def add_key(self, key: Key) -> int:
        """Return the state of `key`, which gets a new one if there is capacity."""
        rows = self.rows
        if len(rows) < self._max_key_count:
            return rows.setdefault(key, len(rows) + 1)
        return rows.get(key, UNKNOWN_STATE)

    def add_keys(self, keys: Array) -> Array:
        """Apply `add_key` to each row of `keys`."""
        return np.array([*map(self.add_key, map(tuple, keys.tolist()))], np.int64)

    def add_observation(self, observation: list[float]) -> int:
        """Apply `add_key` to an observation of all sensors.

        The last result is cached, since `learn` and the next `act` pass the same observation.
        """
        values = [observation[index] for index in self._indices]
        if values != self._cached[0]:
            self._cached = values, self.add_key(self.discretize_values(values))
        return self._cached[1]
