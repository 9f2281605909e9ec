"""The experiments' records as arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from qrover.core.arrays import Array
from qrover.papers.jobs import Record, filter_records
from qrover.papers.kamei.experiments import FROM_SCRATCH, PUBLISHED, REWEIGHTED, ExperimentConfig
from qrover.papers.kamei.reference_values import DEFAULT_GOAL_WEIGHT, ROOMS


def _look_up(value: Any, keys: Sequence[str]) -> Any:
    """Follow `keys` into nested dicts. Each list on the way becomes an axis of the result."""
    if not keys:
        return value
    if isinstance(value, list):
        return [_look_up(item, keys) for item in value]
    return _look_up(value[keys[0]], keys[1:])


class KameiResults:
    def __init__(self, config: ExperimentConfig, records: Sequence[Record]) -> None:
        self.config, self._records = config, records

    def get_values(
        self,
        *keys: str,
        experiment: str = PUBLISHED,
        weight: int = DEFAULT_GOAL_WEIGHT,
        rooms: Sequence[str] = ROOMS,
    ) -> Array:
        """Return the values under `keys` with shape (rooms, seeds), or (rooms, seeds, points).

        The points are generations, rounds or perturbations. Another `weight` selects its own runs.
        """
        fields: dict[str, Any] = {"experiment": experiment}
        if weight != DEFAULT_GOAL_WEIGHT:
            fields = {"experiment": REWEIGHTED, "weight": weight}
        by_room = [filter_records(self._records, room=room, **fields) for room in rooms]
        return np.array(_look_up(by_room, keys))

    def get_transfer_curves(self, metric: str) -> Array:
        """Return `metric` from an empty table, as (target room, tuning room, seeds, rounds)."""
        return np.array([self.get_values(FROM_SCRATCH, room, metric) for room in ROOMS])
