"""Sampling the transitions of chosen cells, from poses spread evenly over each of their states."""

import numpy as np
from numpy import uint32, uint64

from qrover.core import env as envs
from qrover.core.arrays import Array, allocate_aligned_record
from qrover.core.env import MAX_ENV_COUNT
from qrover.core.jit import dispatch_method, int64, kernel
from qrover.core.metrics import RUNNING
from qrover.core.parallel import raise_if_cancelled
from qrover.core.rng import GOLDEN_GAMMA, derive_stream, hash_uint64
from qrover.learning.env_batch import STEPPED, allocate_batch
from qrover.learning.rollout import step_batch
from qrover.learning.transition_counts import (
    TRANSITION_DTYPE,
    accumulate_counts,
    make_empty_counts,
    write_transition,
)
from qrover.robot.spec import ACTIONS, FORWARD, LEFT, RIGHT
from qrover.tasks.navigation.simulator import ROBOTS_DTYPE, NavigationSimulator

MOVES, TURNS = (FORWARD,), (LEFT, RIGHT)
_MAX_CHUNK_STEPS = 200_000  # So that a chunk's transitions fit in the CPU cache.

_reset_to_state = dispatch_method(NavigationSimulator.reset_to_state)


class CellSampler:
    """Counts the outcomes of `actions`, which are `MOVES` or `TURNS`, in each state of `cells`.

    `counts` has a row for each cell, sector and action, in that order. A move keeps the sector, so
    its successors are cells. A turn keeps the cell, so its successors are sectors.
    """

    def __init__(self, cells: Array, sectors: int, actions: tuple[int, ...]) -> None:
        self.cells, self.actions = cells, actions
        self.counts = make_empty_counts(len(cells) * sectors * len(actions))
        self.transition_count = 0

    def add_samples(
        self, env: NavigationSimulator, steps: int, gamma: float, max_repeat: int, seed: int
    ) -> None:
        """Take `steps` more steps. An action repeats up to `max_repeat` times within a state."""
        env = env._replace(robots=allocate_aligned_record(ROBOTS_DTYPE))
        batch, actions = allocate_batch(len(ACTIONS)), np.array(self.actions)
        row_count = len(self.counts.visit_counts)
        for start in range(0, steps, _MAX_CHUNK_STEPS):
            raise_if_cancelled()
            transitions = np.empty(min(steps - start, _MAX_CHUNK_STEPS), TRANSITION_DTYPE)
            count = _sample_transitions(
                env, batch, self.cells, actions, gamma, max_repeat, uint64(seed),
                self.transition_count, transitions,
            )  # fmt: skip
            self.counts = accumulate_counts(self.counts, transitions[:count], row_count)
            self.transition_count += count


@kernel
def _sample_transitions(
    env: NavigationSimulator,
    batch_array: Array,
    cells: Array,
    actions: Array,
    gamma: float,
    max_repeat: int,
    seed: uint64,
    previous_count: int,
    transitions: Array,
) -> int:
    """Cycle over the rows for len(transitions) steps, and return the number of transitions."""
    batch, sectors = batch_array[0], env.states.sectors
    steps, count, cell_rows = len(transitions), 0, sectors * len(actions)
    batch.event[:] = STEPPED
    while steps:
        sample, first_row = divmod(previous_count + count, len(cells) * cell_rows)
        env_count = min(MAX_ENV_COUNT, steps, len(cells) * cell_rows - first_row)
        index, rest = divmod(first_row, cell_rows)
        sector, action_index = divmod(rest, len(actions))
        for i in range(env_count):
            state, action = 1 + (cells[index] - 1) * sectors + sector, actions[action_index]
            bits = derive_stream(seed, state * len(ACTIONS) + action)
            _reset_to_state(env, i, state, sample, bits)
            batch.state[i], batch.action[i] = state, action
            batch.env_bits[i] = derive_stream(~bits, sample)
            action_index += 1
            if action_index == len(actions):
                sector, action_index = sector + 1, 0
                if sector == sectors:
                    index, sector = index + 1, 0
        step_batch(env, batch, env_count)
        steps -= env_count
        for i in range(env_count):
            state, action = int64(batch.state[i]), int64(batch.action[i])
            next_state, status = int64(batch.next_state[i]), int64(batch.status[i])
            reward_sum, discount, repeat_count = float(batch.reward[i]), gamma, 1
            while next_state == state and status == RUNNING and repeat_count < max_repeat and steps:
                bits = hash_uint64(batch.env_bits[i] + uint64(repeat_count) * GOLDEN_GAMMA)
                next_state, reward, status = envs.step(env, i, state, action, bits)
                reward_sum, discount = reward_sum + discount * reward, discount * gamma
                repeat_count, steps = repeat_count + 1, steps - 1
            cell, next_sector = divmod(uint32(next_state + sectors - 1), uint32(sectors))
            successor = int64(cell if action == FORWARD else next_sector)
            write_transition(
                transitions, count + i, first_row + i, successor, reward_sum, discount, status
            )
        count += env_count
    return count
