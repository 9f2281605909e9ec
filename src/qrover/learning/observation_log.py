"""Undiscretized experience, which stays valid under any bins."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from qrover.core.arrays import Array
from qrover.core.metrics import TERMINATED
from qrover.core.transitions import Transitions

RESET = -1  # The action that precedes the first observation of an episode.
TRAILING_COLUMN_COUNT = 3


class ObservationLog(NamedTuple):
    """One row for each observation, in time order.

    A row holds the features, and then the action, reward and episode status of the step that led
    to them. `action_masks` is None, or has the shape (rows, actions).
    """

    rows: Array
    action_masks: Array | None = None

    @classmethod
    def concatenate(cls, logs: Sequence[Self]) -> Self:
        rows = np.concatenate([log.rows for log in logs])
        masks = [log.action_masks for log in logs if log.action_masks is not None]
        if not masks:
            return cls(rows)
        return cls(rows, np.concatenate([log.get_action_masks(masks[0].shape[1]) for log in logs]))

    @property
    def features(self) -> Array:
        """The (rows, features) observations."""
        return self.rows[:, :-TRAILING_COLUMN_COUNT]

    def get_action_masks(self, action_count: int) -> Array:
        """Return `action_masks`, or masks that allow every action."""
        if self.action_masks is None:
            return np.ones((len(self.rows), action_count), bool)
        return self.action_masks

    def take_last(self, row_count: int) -> Self:
        masks = None if self.action_masks is None else self.action_masks[-row_count:]
        return type(self)(self.rows[-row_count:], masks)

    def to_transitions(self, observations: Array | None = None) -> Transitions:
        """Return the steps. `observations`, with an element for each row, replaces `features`."""
        observations = self.features if observations is None else observations
        ends = np.flatnonzero(self.rows[1:, -TRAILING_COLUMN_COUNT] != RESET) + 1
        actions, rewards, statuses = self.rows[ends, -TRAILING_COLUMN_COUNT:].T
        return Transitions(
            observations[ends - 1],
            actions.astype(int),
            rewards.astype(float),
            observations[ends],
            statuses >= TERMINATED,
        )
