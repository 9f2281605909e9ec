"""Tuning hints for Gymnasium environments."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from qrover.core.settings import Settings
from qrover.learning.learner import LearnerSpec
from qrover.tasks.hints import TuningHints

_BINS_PREFIX = "bins_"
_MAX_STATE_COUNT = 2**500  # Keeps the product convertible to a float.
_STATES_PER_BYTE = 4
_MIN_USEFUL_TILE_BYTES = 32 * 1024
_TILE_ENCODER_BYTES, _BYTES_PER_TILE = 10_000, 6  # With about four features and actions.


@dataclass
class GymHints(TuningHints):
    """For the learners with one table over binned features."""

    learner: LearnerSpec

    def can_perturb(self, name: str) -> bool:
        return not name.startswith("centre_")

    def estimate_table_bytes(self, settings: Settings) -> float:
        state_count = math.prod(_get_bin_counts(settings).values())
        return min(state_count, _MAX_STATE_COUNT) / _STATES_PER_BYTE

    def get_coarser_settings(self, settings: Settings) -> Iterator[Settings]:
        bin_counts = _get_bin_counts(settings)
        for name in sorted(bin_counts, key=bin_counts.__getitem__, reverse=True):
            yield {name: max(bin_counts[name] * 9 // 10, 1)}


class TileHints(TuningHints):
    """For the learners that encode the raw features themselves."""

    has_good_defaults = True
    tuning_steps = 1_000_000
    evaluation_fraction = 0.15

    def can_perturb(self, name: str) -> bool:
        return name not in ("max_tiles", "tilings", "replay_ratio")  # They set size and run time.

    def get_compact_learner(self, max_size: int) -> str | None:
        return "model" if max_size < _MIN_USEFUL_TILE_BYTES else None

    def estimate_table_bytes(self, settings: Settings) -> float:
        return float(_TILE_ENCODER_BYTES + _BYTES_PER_TILE * settings["max_tiles"])

    def get_coarser_settings(self, settings: Settings) -> Iterator[Settings]:
        yield {"max_tiles": max(settings["max_tiles"] * 9 // 10, 1)}


def create_hints(learner: LearnerSpec) -> TuningHints:
    return TileHints() if learner.uses_raw_features else GymHints(learner)


def _get_bin_counts(settings: Settings) -> dict[str, int]:
    """Return the `bins_NAME` settings of the features that are in use."""
    sensors = settings.get("sensors")
    return {
        name: count
        for name, count in settings.items()
        if name.startswith(_BINS_PREFIX)
        and (sensors is None or name.removeprefix(_BINS_PREFIX) in sensors)
    }
