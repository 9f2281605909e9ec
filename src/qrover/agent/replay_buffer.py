"""The agent's recent transitions, undiscretized, from which tables can be rebuilt."""

import struct

import numpy as np

from qrover.core.arrays import Array, validate_array
from qrover.core.file_io import check_consistency
from qrover.core.transitions import Transitions
from qrover.logs.imputation import MAX_MAGNITUDE

_STEP, _ACTION, _REWARD, _TERMINATED, _STATE, _OBSERVATIONS = range(6)  # Column offsets.
_MIN_CAPACITY, _MAX_CAPACITY = 2**12, 2**17
_MAX_VALUE_COUNT = 2**24  # 128 MB, which the minimum capacity exceeds beyond 2,000 sensors.


def sample_stratified(groups: Array, max_count: int, max_per_group: int) -> Array:
    """Return at most `max_count` ascending row indices: the latest rows of each group.

    Only the largest groups lose rows, so rare events are kept. A group exceeds `max_per_group` only
    if the sample would otherwise be under a quarter of `max_count`.
    """
    order = np.argsort(groups, kind="stable")
    ages = np.empty(len(groups), np.int64)  # The number of later rows in the same group.
    ages[order] = np.cumsum(np.bincount(groups))[groups[order]] - np.arange(len(groups)) - 1
    sizes = np.cumsum(np.bincount(ages))
    min_quota, max_quota = sizes.searchsorted([max_count // 4, max_count], side="right")
    return np.flatnonzero(ages < max(1, min_quota, min(max_quota, max_per_group)))[-max_count:]


class ReplayBuffer:
    """One row per transition: step, action, reward, terminated, state and both observations.

    `low` and `high` are the bounds to which `get_transitions` clips each sensor.
    """

    def __init__(self, low: Array, high: Array) -> None:
        self._low, self._high = low, high
        width = _OBSERVATIONS + 2 * len(low)
        capacity = min(max(_MAX_VALUE_COUNT // width, _MIN_CAPACITY), _MAX_CAPACITY)
        self._rows, self._row_format = np.empty((capacity, width)), f"{width}d"
        self.size = 0

    @property
    def rows(self) -> Array:
        return self._rows[: self.size]

    @property
    def steps(self) -> Array:
        return self.rows[:, _STEP]

    @property
    def rewards(self) -> Array:
        return self.rows[:, _REWARD]

    @property
    def observations(self) -> Array:
        """Unclipped, with shape (rows, sensors)."""
        return self.rows[:, _OBSERVATIONS : _OBSERVATIONS + len(self._low)]

    @property
    def states(self) -> Array:
        """A writable view of the state in which each transition began."""
        return self.rows[:, _STATE]

    def sample_rows(self, max_count: int, max_per_group: int) -> Array:
        """Return row indices stratified by state, action and termination."""
        actions = self.rows[:, _ACTION]
        groups = 2 * (self.states * (actions.max() + 1) + actions) + self.rows[:, _TERMINATED]
        return sample_stratified(groups.astype(np.int64), max_count, max_per_group)

    def add_transition(
        self,
        step: int,
        action: int,
        reward: float,
        terminated: bool,
        state: int,
        observations: list[float],
    ) -> None:
        """Append a row. `observations` is the observation followed by the next one.

        A full buffer first evicts the older rows of its most frequent states.
        """
        if self.size == len(self._rows):
            self.replace_rows(self.rows[self.sample_rows(self.size // 2, self.size)])
        offset = self.size * self._rows.strides[0]
        struct.pack_into(
            self._row_format, self._rows.data, offset,
            step, action, reward, terminated, state, *observations,
        )  # fmt: skip
        self.size += 1

    def replace_rows(self, rows: Array) -> None:
        self._rows[: len(rows)] = rows
        self.size = len(rows)

    def restore_rows(
        self, rows: Array, step_count: int, state_count: int, action_count: int
    ) -> None:
        """Load saved `rows`. Raise `ValueError` if a kernel could index out of bounds."""
        self.replace_rows(validate_array(rows, float, (None, self._rows.shape[1])))
        indices = self.rows[:, [_STEP, _ACTION, _TERMINATED, _STATE]]
        check_consistency(
            indices >= 0,
            indices < (step_count, action_count, 2, state_count),
            ~np.isnan(self.rows),
            abs(self.rewards) < MAX_MAGNITUDE,
            self.size or not step_count,
        )

    def get_transitions(
        self, rows: Array | slice = slice(None), sensors: Array | None = None
    ) -> Transitions:
        """Return `rows`, with the observations of `sensors` clipped to their bounds."""
        selected, sensor_count = self.rows[rows], len(self._low)
        columns = np.arange(sensor_count) if sensors is None else sensors
        observations, next_observations = (
            selected[:, offset + columns].clip(self._low[columns], self._high[columns])
            for offset in (_OBSERVATIONS, _OBSERVATIONS + sensor_count)
        )
        actions, rewards = selected[:, _ACTION].astype(np.int64), selected[:, _REWARD].copy()
        terminated = selected[:, _TERMINATED] > 0
        return Transitions(observations, actions, rewards, next_observations, terminated)
