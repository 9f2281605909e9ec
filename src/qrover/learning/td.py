"""Action selection and temporal-difference updates (Sutton and Barto 2018, sections 6.4 to 6.6).

Most loops here run over the environments without a branch, so that the compiler vectorizes them.
"""

import math
from typing import Any, NamedTuple

from numpy import int32, uint32, uint64

from qrover.core import env as envs
from qrover.core.arrays import Array
from qrover.core.env import MAX_ACTIONS, Env
from qrover.core.jit import float32, inline
from qrover.core.metrics import RUNNING, TERMINATED
from qrover.core.rng import GOLDEN_GAMMA_32, sample_gumbel
from qrover.core.simd import gather_rows
from qrover.learning.env_batch import NO_EVENT, STEPPED, WAS_RESET, EnvBatch

RULES = ("q_learning", "sarsa", "expected_sarsa")
MAX_ACTION_REPEAT = 100
MASKED_Q = -1e37  # The value of a masked action. It is finite, so that no update gives NaN.
_MIN_UNMASKED_Q = MASKED_Q / 2
_SARSA, _EXPECTED_SARSA = RULES.index("sarsa"), RULES.index("expected_sarsa")
_ACTION_BITS = uint32(MAX_ACTIONS - 1)


class TDActor(NamedTuple):
    """Learns `q` in place, and acts epsilon-greedily, or by a softmax if `temperature` is set.

    An action repeats while the state is unchanged, for up to `max_action_repeat` steps. An action
    is masked if the environment disallows it, or if its value is `MASKED_Q`.
    """

    q: Array
    columns: Any  # One element for each action. A tuple lets the compiler unroll loops over it.
    rule: int  # An index into `RULES`.
    alpha: float
    gamma: float
    max_action_repeat: int
    epsilon: float
    temperature: float
    temperature_decay: float
    first_episode: int  # The offset into the temperature schedule.

    def get_temperature(self, episode: int) -> float:
        return self.temperature / (1 + self.temperature_decay * (self.first_episode + episode))

    def select_actions(self, env: Env, batch: EnvBatch, env_count: int) -> None:
        update_and_select(self, env, batch, env_count)
        for env_index in range(env_count):
            is_running = batch.status[env_index] == RUNNING
            batch.sensing_mask[env_index] = (batch.event[env_index] == STEPPED) & is_running
        envs.apply_sonar_penalty(env, batch.sensing_mask[:env_count], self.q)


@inline
def update_and_select(actor: TDActor, env: Any, batch: EnvBatch, env_count: int) -> None:
    """Apply a TD update for each environment that stepped, and set every `next_action`."""
    gather_rows(actor.q, actor.columns, batch.next_state, env_count, batch.next_q)
    for env_index in range(env_count):
        for action in range(len(actor.columns)):
            if not envs.is_action_allowed(env, env_index, action):
                batch.next_q[action, env_index] = MASKED_Q
    _compute_max_q(actor, batch, env_count)
    for env_index in range(env_count):
        batch.bootstrap_value[env_index] = batch.max_q[env_index]
        batch.discount[env_index] = actor.gamma
    if actor.rule == _EXPECTED_SARSA:
        for env_index in range(env_count):
            batch.bootstrap_value[env_index] = _compute_expected_q(actor, batch, env_index)
    if actor.temperature:
        _add_gumbel_noise(actor, batch, env_count)
        _compute_max_q(actor, batch, env_count)
    _select_epsilon_greedy(actor, batch, env_count)
    if actor.rule == _SARSA:
        for env_index in range(env_count):
            next_state, action = batch.next_state[env_index], batch.selected_action[env_index]
            batch.bootstrap_value[env_index] = actor.q[next_state, action]
    if actor.max_action_repeat > 1:
        _apply_action_repeat(actor, env, batch, env_count)
    _apply_td_update(actor, batch, env_count)


@inline
def _compute_max_q(actor: TDActor, batch: EnvBatch, env_count: int) -> None:
    for env_index in range(env_count):
        max_q = batch.next_q[0, env_index]
        for action in range(1, len(actor.columns)):
            value = batch.next_q[action, env_index]
            max_q = value if value > max_q else max_q
        batch.max_q[env_index] = max_q


@inline
def _compute_expected_q(actor: TDActor, batch: EnvBatch, env_index: int) -> float:
    """Return the mean of `next_q` under the behavior policy."""
    max_q, temperature = batch.max_q[env_index], batch.temperature[env_index]
    allowed_count, value_sum, weighted_sum, weight_sum = 0, 0.0, 0.0, 0.0
    for action in range(len(actor.columns)):
        value = batch.next_q[action, env_index]
        if value >= _MIN_UNMASKED_Q:
            weight = math.exp((value - max_q) / temperature) if temperature else value == max_q
            allowed_count, value_sum = allowed_count + 1, value_sum + value
            weighted_sum, weight_sum = weighted_sum + weight * value, weight_sum + weight
    epsilon = actor.epsilon
    return epsilon * value_sum / allowed_count + (1 - epsilon) * weighted_sum / weight_sum


@inline
def _add_gumbel_noise(actor: TDActor, batch: EnvBatch, env_count: int) -> None:
    """Perturb `next_q`, so that its argmax is a softmax sample. No exponential can overflow."""
    shared_bits = batch.actor_bits[0]
    for env_index in range(env_count):
        bits, max_q = shared_bits, batch.max_q[env_index]
        temperature = batch.temperature[env_index]
        for action in range(len(actor.columns)):
            bits = uint32(bits * GOLDEN_GAMMA_32)
            advantage = batch.next_q[action, env_index] - max_q
            batch.next_q[action, env_index] = advantage + temperature * sample_gumbel(
                bits, env_index
            )


@inline
def _select_epsilon_greedy(actor: TDActor, batch: EnvBatch, env_count: int) -> None:
    """Set `selected_action` uniformly among the best actions, or all allowed ones if exploring.

    Each candidate gets a random key whose low bits hold its index, and the largest key wins.
    """
    explore_below = uint32(actor.epsilon * (2**32 - 1))
    last_action = uint32(len(actor.columns) - 1)
    for env_index in range(env_count):
        bits, max_q, max_key = batch.actor_bits[env_index], batch.max_q[env_index], uint32(0)
        # A subtraction, since a conditional read of `max_q` would need a slow masked load.
        threshold = max_q + (float32(_MIN_UNMASKED_Q) if bits < explore_below else float32(0))
        for action in range(len(actor.columns)):
            bits = uint32(bits * GOLDEN_GAMMA_32)
            is_candidate = batch.next_q[action, env_index] >= threshold
            key = uint32(((bits | _ACTION_BITS) - uint32(action)) * is_candidate)
            max_key = key if key > max_key else max_key
        batch.selected_action[env_index] = min(uint32(~max_key & _ACTION_BITS), last_action)


@inline
def _apply_action_repeat(actor: TDActor, env: Any, batch: EnvBatch, env_count: int) -> None:
    """Suppress the events of a repeated action, and then present its steps as one transition."""
    gamma, max_repeat = float32(actor.gamma), float32(actor.max_action_repeat)
    zero, one = float32(0), float32(1)
    for env_index in range(env_count):
        event, discount = batch.event[env_index], batch.accumulated_discount[env_index]
        stepped = float32(event & STEPPED)  # A factor, since masked stores would be slow.
        reward = batch.accumulated_reward[env_index] + discount * batch.reward[env_index]
        discount *= gamma * stepped + (one - stepped)
        repeat_count = batch.repeat_count[env_index] + stepped
        can_repeat = (
            (batch.next_state[env_index] == batch.state[env_index])
            & (batch.status[env_index] == RUNNING)
            & (repeat_count < max_repeat)
            & envs.is_action_allowed(env, env_index, batch.action[env_index])
        )
        repeats = (event != WAS_RESET) & ((event == NO_EVENT) | can_repeat)
        batch.event[env_index] = event - (event & repeats)  # From STEPPED to NO_EVENT.
        batch.reward[env_index], batch.discount[env_index] = reward, discount
        batch.accumulated_reward[env_index] = reward if repeats else zero
        batch.accumulated_discount[env_index] = discount if repeats else one
        batch.repeat_count[env_index] = repeat_count if repeats else zero


@inline
def _apply_td_update(actor: TDActor, batch: EnvBatch, env_count: int) -> None:
    alpha, q = float32(actor.alpha), actor.q.flat
    for env_index in range(env_count):
        # Conditions are written as factors, since masked loads would be slow.
        event, action = batch.event[env_index], batch.action[env_index]
        bootstraps = float32(batch.status[env_index] < TERMINATED)
        next_value = batch.discount[env_index] * batch.bootstrap_value[env_index]
        batch.flat_index[env_index] = batch.state[env_index] * len(actor.columns) + action
        batch.td_target[env_index] = batch.reward[env_index] + bootstraps * next_value
        batch.step_size[env_index] = alpha * float32(event & STEPPED)
        keeps_action = uint32(-int32(event == NO_EVENT))
        change = (batch.selected_action[env_index] ^ action) & ~keeps_action
        batch.next_action[env_index] = action ^ change
    for env_index in range(env_count):
        index = uint64(batch.flat_index[env_index])
        q[index] += batch.step_size[env_index] * (batch.td_target[env_index] - q[index])
