"""The rollout loop, which runs episodes for every environment and every actor.

In each iteration, every environment of the batch is stepped or reset. The actor then selects all
the next actions at once.
"""

from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy import uint32, uint64

from qrover.core import env as envs
from qrover.core.arrays import Array
from qrover.core.env import Env
from qrover.core.jit import count_trailing_zeros, dispatch_method, inline, int64, kernel
from qrover.core.metrics import COLLIDED, EPISODE_STATS_DTYPE, RUNNING, TRUNCATED
from qrover.core.parallel import raise_if_cancelled
from qrover.core.rng import GOLDEN_GAMMA_32, derive_stream, hash_uint32
from qrover.core.simd import pack_nonzero
from qrover.learning.env_batch import (
    INACTIVE,
    NO_EVENT,
    STEPPED,
    WAS_RESET,
    EnvBatch,
    allocate_batch,
)

UNLIMITED = 2**62
_ACTOR_BITS_MULTIPLIER = uint32(0x2C1B3C6D)  # Makes the high bits depend on all the bits.
_MIN_EPISODES_PER_ENV = 8  # With fewer in the budget, too many would be left unfinished.
_STALLED_LENGTH_FACTOR = 3  # An episode this much longer than the mean is assumed to time out.


class Actor(Protocol):
    """A NamedTuple that selects actions, and may learn."""

    def select_actions(self, env: Env, batch: EnvBatch, env_count: int) -> None:
        """Process the latest events of `env_count` environments, and set their `next_action`."""


class RolloutDefaults:
    """Optional methods. The loop uses these bodies for an actor or environment that has none."""

    def get_temperature(self, episode: int) -> float:
        """Return an actor's softmax temperature in the episode with index `episode`."""
        return 0.0

    def step_batch(self, batch: EnvBatch, env_count: int) -> None:
        """Set `next_state`, `reward` and `status` of each environment whose event is `STEPPED`."""
        for env_index in range(env_count):
            if batch.event[env_index] == STEPPED:
                _step_env(self, batch, env_index)


select_actions = dispatch_method(Actor.select_actions)
get_temperature = dispatch_method(RolloutDefaults.get_temperature)
step_batch = dispatch_method(RolloutDefaults.step_batch)


class RolloutEnv(Protocol):
    """A compiled environment, with the parameters that `RolloutRunner` needs."""

    env: Any
    choices: Array  # The environment's action for each action index.
    limit: int  # The maximum episode length, in steps.
    max_env_count: int
    chunk_steps: int  # The maximum steps in one kernel call, which cannot be interrupted.


@runtime_checkable
class FallibleEnv(Protocol):
    """An environment that runs the user's code, whose exceptions cannot pass through a kernel."""

    def raise_pending_error(self) -> None:
        """Raise the error that occurred in the latest kernel call, if any."""


class GreedyActor(NamedTuple):
    """Takes the action `table[state]`."""

    table: Array

    def select_actions(self, env: Env, batch: EnvBatch, env_count: int) -> None:
        for env_index in range(env_count):
            batch.next_action[env_index] = self.table[batch.next_state[env_index]]


@inline
def advance_rng(batch: EnvBatch, env_count: int) -> None:
    """Draw the next `env_bits` and `actor_bits` of each environment."""
    for env_index in range(env_count):
        batch.rng_counter[env_index] += GOLDEN_GAMMA_32
        batch.env_bits[env_index] = hash_uint32(batch.rng_counter[env_index])
        batch.actor_bits[env_index] = batch.env_bits[env_index] * _ACTOR_BITS_MULTIPLIER


@inline
def _step_env(env: Any, batch: EnvBatch, env_index: int) -> None:
    state, action = int64(batch.state[env_index]), int64(batch.action[env_index])
    bits = uint64(batch.env_bits[env_index])
    next_state, reward, status = envs.step(env, env_index, state, action, bits)
    batch.next_state[env_index], batch.reward[env_index] = next_state, reward
    batch.status[env_index] = status


@inline
def _reset_env(env: Env, batch: EnvBatch, env_index: int, bits: uint64, limit: int) -> None:
    batch.next_state[env_index] = envs.reset(env, env_index, bits)
    batch.rng_counter[env_index] = uint32(bits)
    batch.episode_return[env_index], batch.remaining_steps[env_index] = 0.0, limit
    batch.event[env_index], batch.status[env_index] = WAS_RESET, RUNNING


@inline
def _count_episode(batch: EnvBatch, env_index: int, limit: int, episode_stats: Array) -> None:
    if batch.status[env_index] != INACTIVE:
        stats = episode_stats[batch.status[env_index]]
        episode_return = batch.episode_return[env_index]
        stats.episodes += 1
        stats.actions += limit - batch.remaining_steps[env_index]
        stats.returns += episode_return
        stats.squared_returns += episode_return * episode_return
        batch.status[env_index] = INACTIVE


@inline
def _schedule_steps(batch: EnvBatch, env_count: int, max_steps: int) -> int:
    """Set the event of up to `max_steps` running environments to `STEPPED`; return their count."""
    running_count = uint32(0)
    for env_index in range(env_count):
        batch.event[env_index] = STEPPED * (batch.status[env_index] == RUNNING)
        running_count = uint32(running_count + batch.event[env_index])
    step_count = int64(running_count)
    while step_count > max_steps:
        env_count -= 1
        step_count -= batch.event[env_count] == STEPPED
        batch.event[env_count] = NO_EVENT
    return step_count


@inline
def _find_stopped_envs(batch: EnvBatch, env_count: int) -> uint64:
    """Return a bit set of the environments with no running episode.

    A loop over its bits has fewer unpredictable branches than a test of each environment.
    """
    stopped: uint64 = pack_nonzero(batch.status)  # RUNNING is 0.
    return stopped & (~uint64(0) >> uint64(len(batch.status) - env_count))


@kernel
def run_rollout(
    env: Env,
    actor: Actor,
    batch_array: Array,
    env_count: int,
    episode_stats: Array,
    seed: uint64,
    started_episodes: int,
    max_episodes: int,
    limit: int,
    steps: int,
) -> tuple[int, int]:
    """Take `steps` steps, or fewer if `max_episodes` episodes finish first.

    Updates the batch and `episode_stats`, and returns the number of started episodes and of unused
    steps. Each episode has its own random stream, so two policies get the same initial states.
    """
    batch = batch_array[0]
    while True:
        running_count = step_count = _schedule_steps(batch, env_count, steps)
        stopped = _find_stopped_envs(batch, env_count)
        while stopped:
            env_index, stopped = count_trailing_zeros(stopped), stopped & (stopped - uint64(1))
            _count_episode(batch, env_index, limit, episode_stats)
            if steps and started_episodes < max_episodes:
                _reset_env(env, batch, env_index, derive_stream(seed, started_episodes), limit)
                batch.episode[env_index] = started_episodes
                batch.temperature[env_index] = get_temperature(actor, started_episodes)
                started_episodes, running_count = started_episodes + 1, running_count + 1
        if not (steps and running_count):
            return started_episodes, steps
        advance_rng(batch, env_count)
        step_batch(env, batch, env_count)
        steps -= step_count
        for env_index in range(env_count):
            batch.remaining_steps[env_index] -= batch.event[env_index] == STEPPED
            is_at_limit = batch.remaining_steps[env_index] == 0
            is_running = batch.status[env_index] == RUNNING
            batch.status[env_index] += TRUNCATED * (is_at_limit & is_running)
        for env_index in range(env_count):
            batch.episode_return[env_index] += batch.reward[env_index]
        select_actions(actor, env, batch, env_count)
        for env_index in range(env_count):
            batch.state[env_index] = batch.next_state[env_index]
            batch.action[env_index] = batch.next_action[env_index]
            batch.reward[env_index] = 0


class RolloutRunner:
    """A seeded sequence of episodes in one environment, which `run` continues."""

    def __init__(self, env: RolloutEnv, seed: int) -> None:
        self.env, self.seed = env, uint64(seed)
        self.episode_stats = np.zeros(COLLIDED + 1, EPISODE_STATS_DTYPE)
        self.started_episodes = self.steps = 0
        self.env_count = 1
        self._batch_array = allocate_batch(len(env.choices))
        self.batch = self._batch_array[0]

    def run(self, actor: Any, steps: int = UNLIMITED, episodes: int = UNLIMITED) -> None:
        """Take `steps` more steps, or stop once `episodes` episodes in total have finished."""
        env, target_steps = self.env, self.steps + steps
        useful_env_count = min(target_steps // env.limit, episodes) // _MIN_EPISODES_PER_ENV
        self.env_count = min(max(self.env_count, useful_env_count), env.max_env_count)
        while self.steps < target_steps and not self.is_finished(episodes):
            raise_if_cancelled()
            chunk_steps = min(target_steps - self.steps, env.chunk_steps)
            self.started_episodes, unused_steps = run_rollout(
                env.env, actor, self._batch_array, self.env_count, self.episode_stats, self.seed,
                self.started_episodes, episodes, env.limit, chunk_steps,
            )  # fmt: skip
            if isinstance(env, FallibleEnv):
                env.raise_pending_error()
            self.steps += chunk_steps - unused_steps

    def is_finished(self, episodes: int) -> bool:
        """Return whether `episodes` episodes have started, and none is still running."""
        return self.started_episodes >= episodes and RUNNING not in self.batch["status"]

    def truncate_episodes(self) -> None:
        """Discard the running episodes, but count stalled ones as if they ran to the time limit."""
        batch, stats, limit = self.batch, np.asarray(self.episode_stats), self.env.limit
        mean_length = stats["actions"].sum() / max(stats["episodes"].sum(), 1)
        lengths = limit - batch["remaining_steps"].astype(int)
        is_stalled = (batch["status"] == RUNNING) & (lengths > _STALLED_LENGTH_FACTOR * mean_length)
        returns = batch["episode_return"][is_stalled] * limit / lengths[is_stalled]
        increments = len(returns), limit * len(returns), returns.sum(), returns @ returns
        stats[TRUNCATED] = tuple(np.add(stats[TRUNCATED].item(), increments))
        batch["status"] = INACTIVE
