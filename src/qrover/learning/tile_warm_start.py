"""What a `tiles` learner passes on to one with other settings."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from qrover.core.arrays import Array, validate_array
from qrover.core.file_io import check_consistency
from qrover.encoders.tile_encoder import TileEncoder
from qrover.learning.policy import Policy
from qrover.learning.tile_replay import Experience
from qrover.learning.warm_start import WarmStart


@dataclass(frozen=True, eq=False)
class TileWarmStart(WarmStart):
    """Raw experience, and the weights that were learned from the first `steps` of it."""

    experience: Experience
    steps: int
    resolution: float  # The setting with which `encoder` was fitted.
    encoder: TileEncoder
    keys: Array  # int64 (tiles,).
    weights: Array  # float32 (tiles, actions + 1).
    merged_rows: int = 0  # The last rows of `experience`, which come from other learners.

    def merge_experience(self, others: Iterable[Self]) -> Self:
        parts = [other.experience for other in others]
        return replace(
            self,
            experience=Experience.concatenate([self.experience, *parts]),
            merged_rows=self.merged_rows + sum(len(part.actions) for part in parts),
        )

    def to_arrays(self) -> dict[str, Array]:
        own = {
            "steps": np.array(self.steps),
            "resolution": np.array(self.resolution),
            "tile_keys": self.keys,
            "tile_weights": self.weights,
        }
        return super().to_arrays() | self.experience._asdict() | self.encoder.to_arrays() | own

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], policy: Policy) -> Self:
        feature_count, action_count = len(policy.inputs), len(policy.choices)
        keys = validate_array(arrays["tile_keys"], np.int64, (None,))
        weights = validate_array(arrays["tile_weights"], np.float32, (len(keys), action_count + 1))
        check_consistency(np.isfinite(weights), 0 <= int(arrays["steps"]) < 2**53)
        return cls(
            int(arrays["episodes"]),
            Experience.from_arrays(arrays, feature_count, action_count),
            int(arrays["steps"]),
            float(arrays["resolution"]),
            TileEncoder.from_arrays(arrays, feature_count),
            keys,
            weights,
        )
