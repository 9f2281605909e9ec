"""The policy of the `tiles` learner. Loading and using one imports no Numba."""

import json
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from qrover.core.arrays import Array, validate_array
from qrover.core.file_io import check_consistency
from qrover.encoders.features import FeatureReader, parse_path
from qrover.encoders.tile_encoder import KEY_MASK, TileEncoder
from qrover.learning.policy import Policy

MAX_WEIGHT = 127


class TilePolicy(Policy):
    """Takes the first action with the greatest sum of squared weights over the active tiles.

    `keys` lists the stored tiles in ascending order, and the uint8 array `weights` has a row for
    each, with a column for each action. Other tiles add nothing. The weights are integers, so that
    exports select exactly the same actions. Squaring gives small weights, which are the most
    common, the finest steps.
    """

    kind = "tiles"

    def __init__(
        self,
        reader: FeatureReader,
        encoder: TileEncoder,
        keys: Array,
        weights: Array,
        choices: Array,
    ) -> None:
        self.reader, self.encoder, self.choices = reader, encoder, choices
        self.keys, self.weights = keys, weights
        # A final row that matches no key makes every result of a binary search a valid index.
        self._padded_keys = np.append(keys, KEY_MASK + 1)
        self._padded_weights = np.pad(weights, ((0, 1), (0, 0))).astype(np.int64) ** 2

    @property
    def inputs(self) -> list[str]:
        return list(self.reader.names)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.keys) + 1, len(self.choices)

    @property
    def fallback_column(self) -> int:
        """The action for a NaN feature: the real-valued one nearest to zero, or else the first."""
        if self.choices.dtype.kind != "f":
            return 0
        return int(np.abs(self.choices).reshape(len(self.choices), -1).sum(axis=1).argmin())

    def select_column(self, observation: Any, action_mask: Array | None = None) -> int:
        features = np.array(self.reader.read_values(observation))
        if np.isnan(features).any():
            totals = (np.arange(len(self.choices)) == self.fallback_column).astype(np.int64)
        else:
            keys = self.encoder.compute_keys(features)
            rows = self._padded_keys.searchsorted(keys)
            totals = (self._padded_keys[rows] == keys) @ self._padded_weights[rows]
        return int((totals if action_mask is None else np.where(action_mask, totals, -1)).argmax())

    def to_arrays(self) -> dict[str, Array]:
        layout = json.dumps([self.reader.names, self.reader.paths, self.reader.lengths])
        return self.encoder.to_arrays() | {
            "encoder": np.array(self.kind),
            "features": np.array(layout),
            "keys": self.keys,
            "weights": self.weights,
            "choices": self.choices,
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        names, paths, lengths = parse_path(json.loads(str(arrays["features"])))
        check_consistency(len(names) == len(paths), {*map(type, names)} == {str})
        check_consistency({*map(type, paths)} == {tuple})
        check_consistency(all(type(p) is tuple and type(n) is int for p, n in lengths))
        choices = arrays["choices"]
        check_consistency(choices.dtype.char in "?bBhHiIlLqQefd", choices.size)
        keys = validate_array(arrays["keys"], np.int64, (None,))
        weights = validate_array(arrays["weights"], np.uint8, (len(keys), len(choices)))
        check_consistency(np.isfinite(choices), keys >= 0, keys <= KEY_MASK, np.diff(keys) > 0)
        encoder = TileEncoder.from_arrays(arrays, len(names))
        return cls(FeatureReader(names, paths, lengths), encoder, keys, weights, choices)


def quantize_weights(weights: Array) -> Array:
    """Return uint8 roots of (tiles, actions) weights, whose squares give the same actions."""
    shifted = weights - weights.min(axis=1, keepdims=True)
    quantized: Array = np.rint(np.sqrt(shifted / (shifted.max(initial=0) or 1)) * MAX_WEIGHT)
    return quantized.astype(np.uint8)
