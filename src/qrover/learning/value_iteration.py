"""Gauss-Seidel value iteration on transition counts.

A state is backed up again only after one of its successors has changed.
"""

from typing import NamedTuple

import numpy as np
from numpy import uint64

from qrover.core.arrays import Array
from qrover.core.jit import inline, kernel
from qrover.core.parallel import raise_if_cancelled
from qrover.learning.td import MASKED_Q
from qrover.learning.transition_counts import TransitionCounts

MAX_SWEEPS = 3000
MIN_EXIT_COUNT = 1e-6  # Keeps the value of a pair that never leaves its state finite.
_SWEEPS_PER_CALL = 50
_MIN_VALUE = -1e30


class ValuePrior(NamedTuple):
    """The values assumed where there are few or no samples."""

    unvisited_value: float  # Of a state-action pair with no sample.
    pseudo_count: float  # The samples of `unvisited_value` that are added to every pair.


@inline
def _apply_bellman_backup(
    counts: TransitionCounts, state: uint64, values: Array, q: Array, prior: ValuePrior
) -> float:
    """Update `q[state]` and `values[state]`, and return the absolute change of the latter."""
    action_count, max_q = uint64(q.shape[1]), _MIN_VALUE
    for action in range(action_count):
        row = state * action_count + uint64(action)
        total = counts.reward_sums[row] + prior.pseudo_count * prior.unvisited_value
        exit_count = counts.visit_counts[row] + prior.pseudo_count
        for entry in range(uint64(counts.offsets[row]), uint64(counts.offsets[row + uint64(1)])):
            next_state, weight = counts.successors[entry], counts.weights[entry]
            # Self-transitions are solved in closed form, which saves many sweeps.
            if next_state == state:
                exit_count -= weight
            else:
                total += weight * values[next_state]
        if counts.visit_counts[row]:
            q[state, action] = total / max(exit_count, MIN_EXIT_COUNT)
        max_q = max(max_q, q[state, action])
    change: float = abs(max_q - values[state])
    values[state] = max_q
    return change


@kernel
def _sweep_states(
    counts: TransitionCounts,
    values: Array,
    q: Array,
    prior: ValuePrior,
    tolerance: float,
    change_times: Array,
    backup_times: Array,
    time: int,
) -> int:
    """Sweep until no value changes by more than `tolerance`, and return the new logical time.

    `time` advances with each change. The two arrays hold each state's latest change and backup.
    """
    action_count = q.shape[1]
    for _ in range(_SWEEPS_PER_CALL):
        start_time = time
        for state in range(len(values)):
            start = counts.offsets[state * action_count]
            end, latest_change = counts.offsets[(state + 1) * action_count], 1
            for successor in counts.successors[start:end]:
                latest_change = max(latest_change, change_times[successor])
            if latest_change > backup_times[state]:
                backup_times[state] = time
                if _apply_bellman_backup(counts, uint64(state), values, q, prior) > tolerance:
                    change_times[state] = time = time + 1
        if time == start_time:
            break
    return time


def run_value_iteration(
    counts: TransitionCounts,
    values: Array,
    action_count: int,
    prior: ValuePrior,
    tolerance: float,
    action_masks: Array | None = None,
) -> Array:
    """Iterate the state `values` in place until they converge, and return Q.

    An action with self-transitions is valued as if it repeated until the state changes. An
    unvisited action that the (states, actions) `action_masks` disallow gets `MASKED_Q`.
    """
    q = np.full((len(values), action_count), prior.unvisited_value, np.float32)
    if action_masks is not None:
        q[~action_masks[: len(q)]] = MASKED_Q
    change_times, backup_times = np.zeros((2, len(values)), np.int64)
    time = 1
    for _ in range(MAX_SWEEPS // _SWEEPS_PER_CALL):
        raise_if_cancelled()
        start_time = time
        time = _sweep_states(counts, values, q, prior, tolerance, change_times, backup_times, time)
        if time == start_time:
            break
    return q
