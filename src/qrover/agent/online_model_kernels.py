"""Kernels of the agent's `model` learner: incremental counts and asynchronous value iteration.

    Q[s, a] = mean reward + γ × the mean of V over the observed successors,   V[s] = max Q[s, ·]

During action selection, an unvisited state-action pair has an optimistic value, and a rarely
visited one gets a bonus that scales with the observed noise. CUSUM tests on the same counts detect
changes of the task.
"""

# mypy: disable-error-code="no-any-return"

import math
from typing import Any

import numpy as np
from numpy import uint64

from qrover.core.arrays import Array
from qrover.core.jit import inline, kernel
from qrover.core.rng import derive_stream, sample_integer

TERMINAL_STATE = -1  # The next state of a terminated step.
NO_CHANGE = -1

Record = Any  # An element of a structured array.

# file_format.py maps the fields of these types, by position, to their names in saved files.
STATE_ACTION_DTYPE = np.dtype(
    [
        ("visit_count", "f8"),
        ("mean_reward", "f8"),
        ("squared_deviations", "f8"),  # The sum, of the rewards from their mean.
        ("termination_count", "f8"),
        ("transition_count", "f8"),  # The visits whose successor was recorded.
        ("cusum", "f8"),
        ("cusum_start", "i8"),  # The last step at which `cusum` was 0.
        ("first_successor", "u4"),  # The head of a linked list, which ends at index 0.
        ("successor_count", "u4"),
    ]
)
SUCCESSOR_DTYPE = np.dtype([("state", "u4"), ("next_index", "u4"), ("count", "f8")])
MODEL_STATS_DTYPE = np.dtype(
    [
        ("seed", "u8"),
        ("gamma", "f8"),
        ("epsilon", "f8"),
        ("state_count", "i8"),
        ("successor_count", "i8"),
        ("sweep_cursor", "i8"),
        ("sweep_residual", "f8"),  # The Bellman residual of the current sweep so far.
        ("bellman_residual", "f8"),  # That of the last complete sweep; 0 once converged.
        ("last_action", "i8"),
        ("repeat_until", "i8"),
        ("cusum_upper", "f8"),
        ("cusum_upper_start", "i8"),
        ("cusum_lower", "f8"),
        ("cusum_lower_start", "i8"),
        ("squared_deviations", "f8"),  # Of the rewards, pooled over all pairs.
        ("degrees_of_freedom", "f8"),
        ("reward_std", "f8"),
        ("stochastic_pair_count", "f8"),  # Pairs with more than one distinct outcome.
        ("revisited_pair_count", "f8"),
        ("stochastic_fraction", "f8"),
        ("min_reward", "f8"),
        ("max_reward", "f8"),
        ("min_nonterminal_reward", "f8"),
        ("max_nonterminal_reward", "f8"),
        ("optimistic_value", "f8"),  # Of an unvisited pair.
    ]
)

_MAX_SUCCESSORS = 64  # Per pair. Later transitions are not recorded: these are a sufficient sample.
_SWEEP_BUDGET, _CONVERGED_SWEEP_BUDGET = 1200, 60  # Pairs and successors visited per step.
_RELATIVE_TOLERANCE = 1e-4  # Of the reward range.
_REPEAT_PROBABILITY = 0.9  # Of the last action, in a state where it is unvisited.
_MAX_ACTION_REPEAT = 16
_VISITS_PER_REPEAT = 32
_MAX_Z_SCORE = 4.0
# The slack per step and the alarm threshold of each CUSUM. A statistic is capped so that it decays
# soon after a false alarm.
_PAIR_SLACK, _PAIR_THRESHOLD, _PAIR_CAP = 1.5, 6.0, 12.0
_GLOBAL_SLACK, _GLOBAL_THRESHOLD, _GLOBAL_CAP = 0.5, 10.0, 24.0


@inline
def _compute_q(pair: Record, state: int, successors: Array, values: Array, stats: Record) -> float:
    """Return the optimistic Q of `pair`, with its action repeated until the state changes."""
    if pair.visit_count == 0:
        return stats.optimistic_value
    total = pair.mean_reward + stats.reward_std / math.sqrt(pair.visit_count)
    self_loop_weight = 0.0  # Solving for self-loops in closed form saves sweeps.
    if stats.gamma:
        prior_weight = stats.stochastic_fraction / (pair.visit_count + 1) ** 2
        continuation = 1 - pair.termination_count / pair.visit_count
        weight = stats.gamma * continuation / max(pair.transition_count, 1.0)
        index = pair.first_successor
        while index:
            successor = successors[index]
            if successor.state == state:
                self_loop_weight = weight * successor.count * (1 - prior_weight)
            else:
                total += weight * successor.count * values[successor.state]
            index = successor.next_index
        total += prior_weight * (stats.optimistic_value - total)
    return total / (1 - self_loop_weight)


@inline
def _apply_bellman_backup(
    pairs: Array, successors: Array, values: Array, stats: Record, state: int
) -> int:
    """Update `values[state]`, and return the number of pairs and successors visited."""
    max_q, cost = -math.inf, 0
    for action in range(pairs.shape[1]):
        max_q = max(max_q, _compute_q(pairs[state, action], state, successors, values, stats))
        cost += 1 + pairs[state, action].successor_count
    stats.sweep_residual = max(stats.sweep_residual, abs(max_q - values[state]))
    values[state] = max_q
    return cost


@kernel
def sweep_states(
    pairs: Array, successors: Array, values: Array, stats_array: Array, budget: int
) -> None:
    """Continue value iteration until it converges or has visited `budget` pairs and successors."""
    stats = stats_array[0]
    while budget > 0:
        if stats.sweep_cursor == 0:
            stats.sweep_cursor = stats.state_count
            stats.bellman_residual, stats.sweep_residual = stats.sweep_residual, 0.0
            reward_range = stats.max_reward - stats.min_reward
            if stats.bellman_residual <= _RELATIVE_TOLERANCE * reward_range:
                stats.bellman_residual, budget = 0.0, 0
        stats.sweep_cursor -= 1
        budget -= _apply_bellman_backup(pairs, successors, values, stats, stats.sweep_cursor)


@inline
def _update_cusum(pair: Record, stats: Record, reward: float, is_rare: bool, step: int) -> int:
    """Update the pair's CUSUM and the two global ones; return an alarm's start, or `NO_CHANGE`."""
    pooled_variance = stats.squared_deviations / max(stats.degrees_of_freedom, 1.0)
    variance = (pair.squared_deviations + 4 * pooled_variance) / (pair.visit_count + 3)
    deviation = math.sqrt(variance * (1 + 1 / pair.visit_count))
    z = (reward - pair.mean_reward) / (deviation + 1e-9 * abs(pair.mean_reward) + 1e-300)
    z = min(max(z, -_MAX_Z_SCORE), _MAX_Z_SCORE)
    pair.cusum_start = pair.cusum_start if pair.cusum else step
    stats.cusum_upper_start = stats.cusum_upper_start if stats.cusum_upper else step
    stats.cusum_lower_start = stats.cusum_lower_start if stats.cusum_lower else step
    magnitude = _MAX_Z_SCORE if is_rare else abs(z)
    pair.cusum = min(max(pair.cusum + magnitude - _PAIR_SLACK, 0.0), _PAIR_CAP)
    stats.cusum_upper = min(max(stats.cusum_upper + z - _GLOBAL_SLACK, 0.0), _GLOBAL_CAP)
    stats.cusum_lower = min(max(stats.cusum_lower - z - _GLOBAL_SLACK, 0.0), _GLOBAL_CAP)
    if max(stats.cusum_upper, stats.cusum_lower) > _GLOBAL_THRESHOLD:
        is_upper = stats.cusum_upper > stats.cusum_lower
        return stats.cusum_upper_start if is_upper else stats.cusum_lower_start
    return pair.cusum_start if pair.cusum > _PAIR_THRESHOLD else NO_CHANGE


@inline
def _record_successor(pair: Record, successors: Array, stats: Record, next_state: int) -> float:
    """Count `next_state` as an outcome of `pair`, and return its previous count."""
    if next_state == TERMINAL_STATE:
        pair.termination_count += 1
        return pair.termination_count - 1
    if pair.successor_count == _MAX_SUCCESSORS:
        return math.inf
    index = pair.first_successor
    while index and successors[index].state != next_state:
        index = successors[index].next_index
    if not index:
        index = np.uint32(stats.successor_count)
        successors[index].state, successors[index].next_index = next_state, pair.first_successor
        stats.successor_count += 1
        pair.first_successor = index
        pair.successor_count += 1
    pair.transition_count += 1
    successors[index].count += 1
    return successors[index].count - 1


@kernel
def record_transition(
    pairs: Array,
    successors: Array,
    stats_array: Array,
    state: int,
    action: int,
    reward: float,
    next_state: int,
    step: int,
) -> int:
    """Add a transition to the model; return the start of a CUSUM alarm, or `NO_CHANGE`."""
    pair, stats = pairs[state, action], stats_array[0]
    is_rare, alarm_start = False, NO_CHANGE
    if stats.gamma:
        outcome_count = pair.successor_count + (pair.termination_count > 0)
        previous_count = _record_successor(pair, successors, stats, next_state)
        is_rare = (previous_count + 0.5) * 2 * outcome_count**2 < pair.visit_count
        stats.stochastic_pair_count += previous_count == 0 and outcome_count == 1
    if pair.visit_count >= 2:
        alarm_start = _update_cusum(pair, stats, reward, is_rare, step)
    stats.degrees_of_freedom += pair.visit_count > 0
    stats.revisited_pair_count += pair.visit_count == 1
    pair.visit_count += 1
    error = reward - pair.mean_reward  # Welford's update.
    pair.mean_reward += error / pair.visit_count
    pair.squared_deviations += error * (reward - pair.mean_reward)
    stats.squared_deviations += error * (reward - pair.mean_reward)

    stats.min_reward = min(stats.min_reward, reward)
    stats.max_reward = max(stats.max_reward, reward)
    if next_state != TERMINAL_STATE:
        stats.min_nonterminal_reward = min(stats.min_nonterminal_reward, reward)
        stats.max_nonterminal_reward = max(stats.max_nonterminal_reward, reward)
    # The optimistic value exceeds every return that the observed rewards can add up to.
    reward_bound = 2 * stats.max_nonterminal_reward - stats.min_nonterminal_reward
    margin = (stats.max_reward - stats.min_reward) or abs(stats.max_reward) or 1.0
    stats.optimistic_value = max(reward_bound / (1 - stats.gamma), stats.max_reward, 0.0) + margin
    stats.reward_std = math.sqrt(stats.squared_deviations / max(stats.degrees_of_freedom, 1.0))
    stats.stochastic_fraction = stats.stochastic_pair_count / max(stats.revisited_pair_count, 1.0)
    return alarm_start


@kernel
def record_transitions(
    pairs: Array, successors: Array, stats_array: Array, rows: Array, rewards: Array
) -> None:
    """Record `rows` of (state, action, next state, step), with one reward each."""
    for row in range(len(rows)):
        state, action, next_state, step = rows[row, 0], rows[row, 1], rows[row, 2], rows[row, 3]
        reward = rewards[row]
        record_transition(pairs, successors, stats_array, state, action, reward, next_state, step)


@kernel
def plan_and_select_action(
    pairs: Array, successors: Array, values: Array, stats_array: Array, state: int, step: int
) -> int:
    """Run part of a sweep, and select an epsilon-greedy action. Ties are broken at random."""
    stats, action_count = stats_array[0], pairs.shape[1]
    if stats.gamma:
        _apply_bellman_backup(pairs, successors, values, stats, state)
        budget = _SWEEP_BUDGET if stats.bellman_residual else _CONVERGED_SWEEP_BUDGET
        sweep_states(pairs, successors, values, stats_array, budget)
    random_bits = derive_stream(stats.seed, step)
    if step < stats.repeat_until:
        return int(stats.last_action)
    uniform = ((random_bits >> uint64(32)) + 1) / 2**32
    epsilon = stats.epsilon if stats.gamma else stats.epsilon / 2  # A repeat averages two steps.
    if uniform <= epsilon:
        stats.last_action = sample_integer(random_bits, action_count)
        if not stats.gamma:
            # With gamma = 0, optimistic values do not propagate, so a change in distant states
            # would go undetected. The more often this state was visited, the longer the repeat.
            visit_count = 0.0
            for action in range(action_count):
                visit_count += pairs[state, action].visit_count
            duration = min(epsilon / uniform, visit_count / _VISITS_PER_REPEAT, _MAX_ACTION_REPEAT)
            stats.repeat_until = step + int(duration)
        return int(stats.last_action)
    is_unvisited = pairs[state, stats.last_action].visit_count == 0
    if stats.gamma and is_unvisited and uniform < _REPEAT_PROBABILITY:
        return int(stats.last_action)  # Repeats reach new states much sooner than a random walk.
    max_q, best_action, tie_count = -math.inf, 0, 0
    for action in range(action_count):
        q = _compute_q(pairs[state, action], state, successors, values, stats)
        if q >= max_q:
            max_q, tie_count = q, tie_count * (q == max_q) + 1
            if sample_integer(derive_stream(random_bits, action), tie_count) == 0:
                best_action = action
    stats.last_action = best_action
    return best_action


@kernel
def fill_q_table(
    pairs: Array, successors: Array, values: Array, stats_array: Array, q: Array
) -> None:
    stats = stats_array[0]
    for state in range(len(q)):
        for action in range(q.shape[1]):
            q[state, action] = _compute_q(pairs[state, action], state, successors, values, stats)
