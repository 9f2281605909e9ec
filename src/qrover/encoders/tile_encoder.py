"""Tile coding (Sutton and Barto, 2018, section 9.5.4) over quantized features.

Comparisons with `edges` turn each feature into a level in [0, LEVEL_COUNT). All later arithmetic
is on integers, so exports reproduce it exactly. For tiling t and feature i:

    cell[t, i] = (level[i] × scales[t, i] + offsets[t, i]) >> CELL_SHIFT
    key[t]     = (base_keys[t] + Σ cell[t, i] × strides[t, i]) & KEY_MASK

A key identifies one tile of one tiling. Keys collide only if there are more than 2**30 tiles.
"""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

from qrover.core.arrays import Array, validate_array
from qrover.core.file_io import check_consistency

LEVEL_COUNT = 256
CELL_SHIFT = 12
KEY_MASK = 2**30 - 1  # MicroPython's integers allocate no memory up to this value.
MAX_SCALE = 2**CELL_SHIFT  # One cell for each level.


class TileEncoder(NamedTuple):
    """Construct it with `from_tilings`. It is a tuple of arrays, so that kernels can read it."""

    edges: Array  # float32 (features, LEVEL_COUNT - 1), ascending in each row.
    scales: Array  # int64 (tilings, features); 0 where a tiling ignores a feature.
    offsets: Array  # int64 (tilings, features), in [0, 2**CELL_SHIFT).
    strides: Array  # int64 (tilings, features).
    base_keys: Array  # int64 (tilings,).

    @classmethod
    def from_tilings(cls, edges: Array, scales: Array, offsets: Array) -> Self:
        """Return the encoder that numbers the tiles of all tilings consecutively."""
        cell_counts = (((LEVEL_COUNT - 1) * scales + offsets) >> CELL_SHIFT) + 1
        # An overflow of int64 leaves the low 30 bits correct.
        products = np.cumprod(cell_counts, axis=1, dtype=np.int64)
        strides = np.pad(products[:, :-1], ((0, 0), (1, 0)), constant_values=1)
        base_keys = np.cumsum(products[:, -1]) - products[:, -1]
        return cls(edges, scales, offsets, strides & KEY_MASK, base_keys & KEY_MASK)

    def compute_keys(self, features: Array) -> Array:
        """Return the key of the active tile in each tiling, for a vector of features."""
        levels = (self.edges <= features[:, None]).sum(axis=1)
        cells = (levels * self.scales + self.offsets) >> CELL_SHIFT
        keys: Array = (self.base_keys + np.vecdot(cells, self.strides)) & KEY_MASK
        return keys

    def to_arrays(self) -> dict[str, Array]:
        return {"edges": self.edges, "scales": self.scales, "offsets": self.offsets}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], feature_count: int) -> Self:
        edges = validate_array(arrays["edges"], np.float32, (feature_count, LEVEL_COUNT - 1))
        scales = validate_array(arrays["scales"], np.int64, (None, feature_count))
        offsets = validate_array(arrays["offsets"], np.int64, scales.shape)
        check_consistency(scales.size, np.isfinite(edges), edges[:, :-1] <= edges[:, 1:])
        check_consistency(scales >= 0, scales <= MAX_SCALE, offsets >= 0, offsets < MAX_SCALE)
        return cls.from_tilings(edges, scales, offsets)
