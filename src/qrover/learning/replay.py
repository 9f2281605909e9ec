"""Recording the transitions of a TD actor, and learning from recorded transitions."""

from typing import NamedTuple

import numpy as np

from qrover.core.arrays import Array
from qrover.core.env import Env
from qrover.core.jit import kernel
from qrover.core.metrics import RUNNING, TERMINATED
from qrover.learning import rollout
from qrover.learning.env_batch import STEPPED, EnvBatch, allocate_batch
from qrover.learning.rollout import RolloutRunner, advance_rng
from qrover.learning.td import TDActor, update_and_select
from qrover.learning.transition_counts import TRANSITION_DTYPE, write_transition

_REPLAY_BATCH_SIZE = 8


class RecordingActor(NamedTuple):
    """A TD actor that records its transitions, undiscounted so that they suit any gamma."""

    actor: TDActor
    transitions: Array
    transition_count: Array  # One element.

    def get_temperature(self, episode: int) -> float:
        return rollout.get_temperature(self.actor, episode)

    def select_actions(self, env: Env, batch: EnvBatch, env_count: int) -> None:
        count = self.transition_count[0]
        for env_index in range(env_count):
            if batch.event[env_index] == STEPPED:
                row = batch.state[env_index] * len(self.actor.columns) + batch.action[env_index]
                next_state, reward = batch.next_state[env_index], batch.reward[env_index]
                status = batch.status[env_index]
                write_transition(self.transitions, count, row, next_state, reward, 1.0, status)
                count += 1
        self.transition_count[0] = count
        update_and_select(self.actor, env, batch, env_count)


class _ReplayEnv(NamedTuple):
    """The environment during replay, which masks no action."""

    unused: int = 0


def collect_transitions(runner: RolloutRunner, actor: TDActor, steps: int, episodes: int) -> Array:
    """Call `runner.run`, and return its transitions as an array of `TRANSITION_DTYPE`."""
    transitions, count = np.empty(steps, TRANSITION_DTYPE), np.zeros(1, np.int64)
    runner.run(RecordingActor(actor, transitions, count), steps, episodes)
    return transitions[: count[0]]


def replay_transitions(actor: TDActor, transitions: Array) -> None:
    """Update `actor.q` with each element of an array of `TRANSITION_DTYPE`, in order."""
    batch_array = allocate_batch(len(actor.columns))
    _replay_batches(actor._replace(max_action_repeat=1), _ReplayEnv(), transitions, batch_array)


@kernel
def _replay_batches(
    actor: TDActor, env: _ReplayEnv, transitions: Array, batch_array: Array
) -> None:
    batch = batch_array[0]
    for start in range(0, len(transitions), _REPLAY_BATCH_SIZE):
        batch_size = min(len(transitions) - start, _REPLAY_BATCH_SIZE)
        for index in range(batch_size):
            transition = transitions[start + index]
            batch.state[index], batch.action[index] = divmod(transition.row, len(actor.columns))
            batch.next_state[index], batch.reward[index] = transition.after, transition.reward
            batch.status[index] = RUNNING if transition.discount else TERMINATED
            batch.event[index], batch.temperature[index] = STEPPED, actor.temperature
        advance_rng(batch, batch_size)
        update_and_select(actor, env, batch, batch_size)
