"""The agent's `q` learner, from Kishima, Kurashige and Numata (2012).

It learns Q over all sensors, and acts on the projection of Q onto the selected sensors.
"""

from collections.abc import Mapping

import numpy as np
from numpy import uint64

from qrover.agent.capacity import ensure_capacity
from qrover.agent.online_model_kernels import TERMINAL_STATE
from qrover.core.arrays import Array, validate_array
from qrover.core.file_io import check_consistency
from qrover.core.jit import kernel
from qrover.core.rng import derive_stream, sample_integer


@kernel
def _apply_q_update(
    full_q: Array,
    projected_q: Array,
    full_state: int,
    state: int,
    action: int,
    reward: float,
    next_state: int,
    alpha: float,
    gamma: float,
) -> None:
    """Apply equation 4 to `full_q`, and update the sums of equations 2 and 3 in `projected_q`."""
    bootstrap_value = 0.0
    if next_state != TERMINAL_STATE:
        bootstrap_value = -np.inf
        for column in range(projected_q.shape[1]):
            total, count = projected_q[next_state, column, 0], projected_q[next_state, column, 1]
            bootstrap_value = max(bootstrap_value, total / max(count, 1.0))
    q, visit_count = full_q[full_state, action, 0], full_q[full_state, action, 1]
    new_q = q + alpha * (reward + gamma * bootstrap_value - q)
    full_q[full_state, action, 0], full_q[full_state, action, 1] = new_q, visit_count + 1
    projected_q[state, action, 0] += new_q * (visit_count + 1) - q * visit_count
    projected_q[state, action, 1] += 1


@kernel
def _select_epsilon_greedy(
    projected_q: Array,
    seeds: Array,
    state: int,
    step: int,
    epsilon: float,
    unvisited_value: float,
    unvisited_in_order: bool,
) -> int:
    """Select an action, breaking ties at random; if `unvisited_in_order`, the first unvisited."""
    random_bits = derive_stream(seeds[0], step)
    if (random_bits >> uint64(32)) < epsilon * 2**32:
        return sample_integer(random_bits, projected_q.shape[1])
    max_q, best_action, tie_count = -np.inf, 0, 0
    for action in range(projected_q.shape[1]):
        total, visit_count = projected_q[state, action, 0], projected_q[state, action, 1]
        if unvisited_in_order and not visit_count:
            return action
        q = total / visit_count if visit_count else unvisited_value
        if q >= max_q:
            max_q, tie_count = q, tie_count * (q == max_q) + 1
            if sample_integer(derive_stream(random_bits, action), tie_count) == 0:
                best_action = action
    return best_action


class ProjectedQLearner:
    """The projection is the visit-weighted mean of Q over the unselected sensors."""

    def __init__(
        self,
        action_count: int,
        gamma: float,
        epsilon: float,
        seed: int,
        alpha: float,
        untried_first: bool | str,
    ) -> None:
        self._rates, self._seeds = (alpha, gamma), np.array([seed], uint64)
        self._exploration = epsilon, np.inf if untried_first else 0.0, untried_first == "in order"
        self._full_q = np.zeros((0, action_count, 2))  # Q and the visit count.
        self._projected_q = np.zeros((0, action_count, 2))  # The sums of Q × visits and of visits.
        self.state_count = 0
        self.reserve_states(1)

    def rebuild_projection(self, state_count: int, projected_states: Array) -> None:
        """Project onto `state_count` states. `projected_states` has one for each full state."""
        self._full_q = ensure_capacity(self._full_q, len(projected_states))
        weighted = self._full_q[: len(projected_states)].copy()
        weighted[..., 0] *= weighted[..., 1]
        self._projected_q = np.zeros((state_count, *weighted.shape[1:]))
        self.state_count = state_count
        np.add.at(self._projected_q, projected_states, weighted)

    def reserve_states(self, state_count: int) -> None:
        self._projected_q = ensure_capacity(self._projected_q, state_count)
        self.state_count = state_count

    def select_action(self, state: int, step: int) -> int:
        return _select_epsilon_greedy(
            self._projected_q, self._seeds, state, step, *self._exploration
        )

    def update(
        self, full_state: int, state: int, action: int, reward: float, next_state: int
    ) -> None:
        """Learn from a transition. `state` and `next_state` are projected states."""
        if full_state >= len(self._full_q):
            self._full_q = ensure_capacity(self._full_q, full_state + 1)
        tables = self._full_q, self._projected_q
        _apply_q_update(*tables, full_state, state, action, reward, next_state, *self._rates)

    def compute_q_values(self) -> tuple[Array, Array]:
        """Return the projected Q (equation 3) and the visit counts, as (states, actions)."""
        totals, visit_counts = self._projected_q[: self.state_count].transpose(2, 0, 1)
        return totals / visit_counts.clip(1), visit_counts

    def to_arrays(self) -> dict[str, Array]:
        return {"full_q": self._full_q, "projected_q": self._projected_q[: self.state_count]}

    def restore_arrays(self, arrays: Mapping[str, Array], state_count: int) -> None:
        row_shape = self._projected_q.shape[1:]
        full_q = validate_array(arrays["full_q"], float, (None, *row_shape))
        projected_q = validate_array(arrays["projected_q"], float, (state_count, *row_shape))
        for table in (full_q, projected_q):
            check_consistency(abs(table) < 1e200, table[..., 1] >= 0)
        self._full_q, self._projected_q, self.state_count = full_q, projected_q, state_count
