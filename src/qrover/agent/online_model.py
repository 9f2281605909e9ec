"""The agent's `model` learner, which owns the arrays of `online_model_kernels`."""

import math
from collections.abc import Mapping

import numpy as np

from qrover.agent.capacity import ensure_capacity
from qrover.agent.online_model_kernels import (
    MODEL_STATS_DTYPE,
    STATE_ACTION_DTYPE,
    SUCCESSOR_DTYPE,
    fill_q_table,
    plan_and_select_action,
    record_transition,
    record_transitions,
    sweep_states,
)
from qrover.core.arrays import Array, validate_array
from qrover.core.file_io import check_consistency

_SUCCESSOR_RESERVE = 1024  # Successor slots reserved at a time; a transition uses at most one.
_MAX_REBUILD_SWEEPS, _MAX_POLICY_SWEEPS = 100, 3000
_MAX_SWEEP_BUDGET = 2**29


class OnlineModelLearner:
    """A model-based learner that takes one transition at a time, over a growing set of states."""

    def __init__(self, action_count: int, gamma: float, epsilon: float, seed: int) -> None:
        stats = self._initial_stats = np.zeros(1, MODEL_STATS_DTYPE)
        stats["gamma"], stats["epsilon"], stats["seed"] = gamma, epsilon, seed
        stats["successor_count"] = 1  # Index 0 ends each linked list.
        stats["min_reward"] = stats["min_nonterminal_reward"] = math.inf
        stats["max_reward"] = stats["max_nonterminal_reward"] = -math.inf
        self._action_count = action_count
        self.rebuild_model(1, np.zeros((0, 4), np.int64), np.zeros(0))

    def rebuild_model(self, state_count: int, rows: Array, rewards: Array) -> None:
        """Replace the model by one of `rows` of (state, action, next state, step) and `rewards`."""
        self._pairs = np.zeros((0, self._action_count), STATE_ACTION_DTYPE)
        self._successors = np.zeros(len(rows) + 1, SUCCESSOR_DTYPE)
        self._values, self._stats = np.zeros(0), self._initial_stats.copy()
        self.state_count = self._free_successor_count = 0
        self.reserve_states(state_count)
        record_transitions(self._pairs, self._successors, self._stats, rows, rewards)
        self._pairs["cusum"] = self._stats["cusum_upper"] = self._stats["cusum_lower"] = 0
        if len(rows) and self._stats["gamma"]:
            self._run_value_iteration(self._values, self._stats, _MAX_REBUILD_SWEEPS)

    def reserve_states(self, state_count: int) -> None:
        """Grow to `state_count` states. New states start with the optimistic value."""
        if state_count > self.state_count:
            self._pairs = ensure_capacity(self._pairs, state_count)
            self._values = ensure_capacity(self._values, state_count)
            self._values[self.state_count : state_count] = self._stats["optimistic_value"]
            self.state_count = self._stats["state_count"] = state_count

    def select_action(self, state: int, step: int) -> int:
        return plan_and_select_action(
            self._pairs, self._successors, self._values, self._stats, state, step
        )

    def update(self, state: int, action: int, reward: float, next_state: int, step: int) -> int:
        """Record a transition; return the step at which a CUSUM alarm started, or `NO_CHANGE`."""
        if not self._free_successor_count:
            self._free_successor_count = _SUCCESSOR_RESERVE
            capacity = self._stats["successor_count"].item() + _SUCCESSOR_RESERVE
            self._successors = ensure_capacity(self._successors, capacity)
        self._free_successor_count -= 1
        return record_transition(
            self._pairs, self._successors, self._stats, state, action, reward, next_state, step
        )

    def compute_q_values(self) -> tuple[Array, Array]:
        """Return Q without optimism, and the visit counts. Both have shape (states, actions)."""
        stats, values = self._stats.copy(), np.zeros(self.state_count)
        min_reward = np.nan_to_num(stats["min_reward"], posinf=0.0)
        stats["reward_std"] = stats["stochastic_fraction"] = 0
        stats["optimistic_value"] = np.minimum(min_reward, min_reward / (1 - stats["gamma"]))
        self._run_value_iteration(values, stats, _MAX_POLICY_SWEEPS)
        q = np.empty((self.state_count, self._action_count))
        fill_q_table(self._pairs, self._successors, values, stats, q)
        return q, self._pairs["visit_count"][: self.state_count]

    def _run_value_iteration(self, values: Array, stats: Array, max_sweeps: int) -> None:
        stats["sweep_cursor"], stats["sweep_residual"] = self.state_count, 0
        sweep_cost = self.state_count * self._action_count + stats["successor_count"].item()
        budget = min(sweep_cost * max_sweeps, _MAX_SWEEP_BUDGET)
        sweep_states(self._pairs, self._successors, values, stats, budget)

    def to_arrays(self) -> dict[str, Array]:
        return {
            "pairs": self._pairs[: self.state_count],
            "successors": self._successors[: self._stats["successor_count"].item()],
            "values": self._values[: self.state_count],
            "model_stats": self._stats,
        }

    def restore_arrays(self, arrays: Mapping[str, Array], state_count: int) -> None:
        """Invert `to_arrays`. Raise `ValueError` if a kernel could index out of bounds or loop."""
        action_count = self._action_count
        pairs = validate_array(arrays["pairs"], STATE_ACTION_DTYPE, (state_count, action_count))
        successors = validate_array(arrays["successors"], SUCCESSOR_DTYPE, (None,))
        stats = validate_array(arrays["model_stats"], MODEL_STATS_DTYPE, (1,))
        values = validate_array(arrays["values"], float, (state_count,))
        check_consistency(
            stats["state_count"] == state_count,
            stats["successor_count"] == len(successors),
            0 <= stats["sweep_cursor"] <= state_count,
            0 <= stats["last_action"] < action_count,
            stats["gamma"] == self._initial_stats["gamma"],
            stats["min_reward"] > -1e100,
            pairs["visit_count"] >= 0,
            pairs["visit_count"] < 2**53,
            pairs["first_successor"] < len(successors),
            successors["state"] < state_count,
            successors["next_index"][1:] <= np.arange(len(successors) - 1),
        )
        self._pairs, self._successors, self._values, self._stats = pairs, successors, values, stats
        self.state_count, self._free_successor_count = state_count, 0
