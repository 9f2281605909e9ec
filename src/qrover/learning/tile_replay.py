"""The replay buffer of the `tiles` learner, and its update rule.

Segments of experience are replayed backward (Lin, 1992) with Peng's Q(λ) return (Peng and
Williams, 1996), where V(s) is the maximum of Q(s, a) over the allowed actions:

    G[t] = r[t + 1] + γ × ((1 - λ) × V(s[t + 1]) + λ × G[t + 1])

Unlike Watkins's return, it is not cut at actions that are no longer greedy. That biases it toward
the behavior policy, but rules that cut traces or correct for the bias diverge under replay.
"""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple, Self

import numpy as np
from numpy import uint64

from qrover.core.arrays import Array, validate_array
from qrover.core.file_io import check_consistency
from qrover.core.jit import float32, inline, int64, kernel
from qrover.learning.tile_table import TileTable, find_best_action, sum_column

NO_ACTION = -1
SEGMENT_LENGTH = 64

_STATE_VALUE_SHARE = float32(0.5)  # Of each update; the rest goes to the action's advantage.
_RARE_TILE_VISITS = float32(10)  # A tile with fewer visits learns up to twice as fast.


class Experience(NamedTuple):
    """A row for each observation, with the action and reward that led to it."""

    features: Array  # float32 (rows, features).
    action_masks: Array  # bool (rows, actions).
    actions: Array  # int32; NO_ACTION at the start of an episode.
    rewards: Array  # float32.
    terminated: Array  # bool.

    @classmethod
    def allocate_rows(cls, row_count: int, feature_count: int, action_count: int) -> Self:
        return cls(
            np.zeros((row_count, feature_count), np.float32),
            np.zeros((row_count, action_count), bool),
            np.zeros(row_count, np.int32),
            np.zeros(row_count, np.float32),
            np.zeros(row_count, bool),
        )

    @classmethod
    def concatenate(cls, parts: Iterable[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def copy_rows(self, start: int, stop: int) -> Self:
        """Return a copy of a range of rows, whose first starts an episode."""
        copy = type(self)(*(array[start:stop].copy() for array in self))
        copy.actions[:1] = NO_ACTION
        return copy

    @classmethod
    def from_arrays(
        cls, arrays: Mapping[str, Array], feature_count: int, action_count: int
    ) -> Self:
        expected = cls.allocate_rows(len(arrays["actions"]), feature_count, action_count)._asdict()
        loaded = cls(*(validate_array(arrays[k], v.dtype, v.shape) for k, v in expected.items()))
        check_consistency(loaded.actions >= NO_ACTION, loaded.actions < action_count)
        check_consistency(np.isfinite(loaded.rewards))
        return loaded


class ReplayRule(NamedTuple):
    learning_rate: float  # The fraction of an error that one update removes.
    gamma: float
    trace_decay: float
    max_value: float  # Of a state. Without it, values can diverge when gamma is near 1.


def compute_max_value(rewards: Array, terminated: Array, gamma: float) -> float:
    """Return the greatest discounted return that the given rewards could add up to."""
    max_step_reward = float(rewards.max(initial=0, where=~terminated))
    if max_step_reward and gamma == 1:
        return math.inf
    return max(max_step_reward and max_step_reward / (1 - gamma), float(rewards.max(initial=0)))


@inline
def _update_weights(table: TileTable, rows: Array, action: int, step: float) -> None:
    weights, value_column = table.weights, uint64(table.weights.shape[1] - 1)
    for tiling in range(len(rows)):
        row = rows[tiling]
        rarity = _RARE_TILE_VISITS / (_RARE_TILE_VISITS + table.visit_counts[row])
        tile_step = step + step * rarity
        weights[row, value_column] += _STATE_VALUE_SHARE * tile_step
        weights[row, uint64(action)] += (float32(1) - _STATE_VALUE_SHARE) * tile_step


@kernel
def replay_segments(
    table: TileTable,
    experience: Experience,
    tile_rows: Array,
    last_indices: Array,
    returns: Array,
    rule: ReplayRule,
) -> None:
    """Update `table.weights` from the segments of `experience` that end at `last_indices`.

    `returns` is scratch space with an element for each segment. The segments are interleaved,
    because consecutive updates of one segment would share most of their tiles.
    """
    weights, value_column = table.weights, table.weights.shape[1] - 1
    for offset in range(SEGMENT_LENGTH):
        for segment in range(len(last_indices)):
            index = last_indices[segment] - offset
            if index < 0:
                continue
            rows = tile_rows[index]
            state_value = sum_column(weights, rows, value_column)
            _, max_advantage = find_best_action(weights, rows, experience.action_masks[index])
            max_q = min(state_value + max_advantage, rule.max_value)
            if offset == 0 or experience.actions[index + 1] == NO_ACTION:
                returns[segment] = 0 if experience.terminated[index] else max_q
                continue
            action = int64(experience.actions[index + 1])
            target = experience.rewards[index + 1] + rule.gamma * returns[segment]
            error = target - state_value - sum_column(weights, rows, action)
            _update_weights(table, rows, action, float32(rule.learning_rate * error / len(rows)))
            returns[segment] = max_q + rule.trace_decay * (target - max_q)
