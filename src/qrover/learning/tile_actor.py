"""The actor of the `tiles` learner, which records experience and explores.

Exploration is εz-greedy (Dabney, Ostrovski and Barreto, 2021): a random action is repeated for a
heavy-tailed number of steps, which reaches states that independent random actions do not.
"""

from typing import NamedTuple

import numpy as np
from numpy import uint64

from qrover.core.arrays import Array
from qrover.core.env import Env
from qrover.core.jit import inline, int64
from qrover.core.metrics import RUNNING, TERMINATED, TRUNCATED
from qrover.core.rng import derive_stream, sample_integer
from qrover.learning.env_batch import WAS_RESET, EnvBatch
from qrover.learning.tile_replay import NO_ACTION, Experience
from qrover.learning.tile_table import TileTable, find_best_action, find_tile_rows

ACTOR_STATE_DTYPE = np.dtype(
    [("row_count", "i8"), ("remaining_repeats", "i8"), ("is_random_episode", "?")]
)

_MAX_REPEATS = 100
# P(repeats ≥ n) = n ** -exponent.
_REPEAT_EXPONENT, _RANDOM_EPISODE_REPEAT_EXPONENT = 1.1, 0.5


class TileActor(NamedTuple):
    """Acts in a single environment, whose latest observation is `features` and `action_mask`.

    If an episode times out with no positive return, the next is entirely random with
    `random_episode_probability`. That finds goals where the rewards favor standing still.
    """

    features: Array
    action_mask: Array
    table: TileTable
    experience: Experience  # It and `tile_rows` need a free row for each observation.
    tile_rows: Array
    state: Array  # One record of ACTOR_STATE_DTYPE.
    is_warming_up: bool  # Whether every action is random.
    epsilon: float
    random_episode_probability: float

    def select_actions(self, env: Env, batch: EnvBatch, env_count: int) -> None:
        state, bits = self.state[0], uint64(batch.actor_bits[0])
        rows = self.tile_rows[_record_observation(self, batch)]
        if batch.status[0] != RUNNING:
            has_stalled = batch.status[0] == TRUNCATED and batch.episode_return[0] <= 0
            is_drawn = _sample_uniform(bits, 0) < self.random_episode_probability
            state.is_random_episode, state.remaining_repeats = has_stalled and is_drawn, 0
            return
        if state.remaining_repeats and batch.event[0] != WAS_RESET:
            state.remaining_repeats -= 1
            if self.action_mask[batch.action[0]]:
                batch.next_action[0] = batch.action[0]
                return
        is_random = self.is_warming_up or state.is_random_episode
        if is_random or _sample_uniform(bits, 0) < self.epsilon:
            exponent = _RANDOM_EPISODE_REPEAT_EXPONENT if is_random else _REPEAT_EXPONENT
            repeats = min(_sample_uniform(bits, 1) ** (-1 / exponent), _MAX_REPEATS)
            state.remaining_repeats = int64(repeats) - 1
            batch.next_action[0] = _sample_allowed_action(self.action_mask, derive_stream(bits, 2))
        else:
            state.remaining_repeats = 0
            batch.next_action[0] = find_best_action(self.table.weights, rows, self.action_mask)[0]


@inline
def _record_observation(actor: TileActor, batch: EnvBatch) -> int:
    """Append the latest observation to the experience, and return its index."""
    experience, index = actor.experience, actor.state[0].row_count
    actor.state[0].row_count += 1
    for feature in range(len(actor.features)):
        experience.features[index, feature] = actor.features[feature]
    for action in range(len(actor.action_mask)):
        experience.action_masks[index, action] = actor.action_mask[action]
    experience.actions[index] = NO_ACTION if batch.event[0] == WAS_RESET else int64(batch.action[0])
    experience.rewards[index] = batch.reward[0]
    experience.terminated[index] = batch.status[0] == TERMINATED
    find_tile_rows(actor.table, actor.features, actor.tile_rows[index], True)
    return int64(index)


@inline
def _sample_uniform(bits: uint64, draw_index: int) -> float:
    """Return a number in (0, 1]. Each `draw_index` gives an independent one."""
    return (int64(derive_stream(bits, draw_index) >> uint64(11)) + 1) / 2**53


@inline
def _sample_allowed_action(action_mask: Array, bits: uint64) -> int:
    allowed_count = 0
    for action in range(len(action_mask)):
        allowed_count += action_mask[action]
    rank = sample_integer(bits, allowed_count)
    for action in range(len(action_mask)):
        rank -= action_mask[action]
        if rank < 0:
            return action
    return 0
