"""The incremental `correlation` selector of Kishima, Kurashige and Numata (2012).

The indices of the paper's equation 1 are inconsistent. It is read as Pearson's correlation with one
row for each distinct state of all sensors.
"""

from collections.abc import Mapping

import numpy as np

from qrover.agent.capacity import ensure_capacity
from qrover.core.arrays import Array, validate_array
from qrover.core.jit import kernel
from qrover.encoders.encoder import UNKNOWN_STATE
from qrover.selection.subsets import SensorSubset

_MEAN, _SQUARES, _PRODUCTS, _CORRELATION, _SELECTED = range(5)  # The rows of `moments`.


@kernel
def _update_correlations(
    keys: Array,
    reward_stats: Array,
    moments: Array,
    state_count: int,
    state: int,
    reward: float,
    threshold: float,
) -> bool:
    """Update equation 1 with a reward in `state`, and return whether the selection changed.

    `reward_stats[state]` holds its visit count and mean reward. `moments` has a column for each
    sensor, and a last one for the states' mean rewards.
    """
    is_new, old_mean = reward_stats[state, 0] == 0, reward_stats[state, 1]
    reward_stats[state, 0] += 1
    reward_stats[state, 1] += (reward - old_mean) / reward_stats[state, 0]
    mean, reward_column = reward_stats[state, 1], keys.shape[1]
    # Welford's updates, for adding a row or for changing an existing row's mean reward.
    shift = mean - (moments[_MEAN, reward_column] if is_new else old_mean)
    old_deviation = 0.0 if is_new else old_mean - moments[_MEAN, reward_column]
    moments[_MEAN, reward_column] += shift / state_count
    deviation = mean - moments[_MEAN, reward_column]
    moments[_SQUARES, reward_column] += shift * (deviation + old_deviation)
    has_changed = False
    for sensor in range(reward_column):
        offset = keys[state, sensor] - moments[_MEAN, sensor]
        if is_new:
            moments[_MEAN, sensor] += offset / state_count
            moments[_SQUARES, sensor] += offset * (keys[state, sensor] - moments[_MEAN, sensor])
        moments[_PRODUCTS, sensor] += shift * (keys[state, sensor] - moments[_MEAN, sensor])
        variances = moments[_SQUARES, sensor] * moments[_SQUARES, reward_column]
        correlation = moments[_PRODUCTS, sensor] / np.sqrt(variances) if variances > 0 else 0.0
        is_selected = abs(correlation) > threshold
        has_changed |= is_selected != moments[_SELECTED, sensor]
        moments[_CORRELATION, sensor], moments[_SELECTED, sensor] = correlation, is_selected
    return has_changed


class CorrelationSelector:
    """Selects the sensors whose absolute correlation with the mean reward exceeds `threshold`."""

    def __init__(self, sensor_count: int, threshold: float) -> None:
        self._threshold, self._state_count = threshold, 0
        self._keys, self._reward_stats = np.zeros((0, sensor_count)), np.zeros((0, 2))
        self._moments = np.zeros((5, sensor_count + 1))

    @property
    def correlations(self) -> Array:
        return self._moments[_CORRELATION, :-1].copy()

    @property
    def sensors(self) -> SensorSubset:
        """The sensors above the threshold, or all if there is none."""
        is_selected = self._moments[_SELECTED, :-1]
        return tuple(np.flatnonzero(is_selected == is_selected.max()).tolist())

    def update(self, state: int, key: tuple[float, ...], reward: float) -> bool:
        """Record a reward in `state`, whose bins are `key`; return whether `sensors` may differ."""
        if state == UNKNOWN_STATE:
            return False
        if state >= len(self._keys):
            self._keys = ensure_capacity(self._keys, state + 1)
            self._reward_stats = ensure_capacity(self._reward_stats, state + 1)
        if not self._reward_stats.item(state, 0):
            self._keys[state] = key
            self._state_count += 1
        arrays = self._keys, self._reward_stats, self._moments
        return _update_correlations(*arrays, self._state_count, state, reward, self._threshold)

    def to_arrays(self) -> dict[str, Array]:
        return {
            "correlation_keys": self._keys,
            "reward_stats": self._reward_stats,
            "moments": self._moments,
        }

    def restore_arrays(self, arrays: Mapping[str, Array]) -> None:
        self._keys = validate_array(arrays["correlation_keys"], float, (None, self._keys.shape[1]))
        self._reward_stats = validate_array(arrays["reward_stats"], float, (len(self._keys), 2))
        self._moments = validate_array(arrays["moments"], float, self._moments.shape)
        self._state_count = int(np.count_nonzero(self._reward_stats[:, 0]))
