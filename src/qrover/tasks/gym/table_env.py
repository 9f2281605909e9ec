"""A compiled environment that samples its steps from a transition table."""

import bisect
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy import int32, uint32, uint64

from qrover.core.arrays import Array
from qrover.core.jit import inline, int64
from qrover.core.metrics import RUNNING
from qrover.core.simd import gather_rows
from qrover.learning.env_batch import STEPPED, EnvBatch

_NEXT_STATE, _REWARD, _STATUS = range(3)
_COLUMNS = (0,) * 4  # Padded to the width of a vector.
MAX_STATES = 2**24  # So that a float32 holds a state exactly.

Outcome = tuple[float, int, float, int]  # Probability, next state, reward, episode status.


class AliasTable(NamedTuple):
    """Discrete distributions, each as `slot_count` equiprobable slots (Walker's alias method).

    Slot s gives row 2s of `outcomes` with probability `thresholds[s]` / 2³², and else row 2s + 1.
    """

    outcomes: Array  # float32 (2 × slots, 4).
    thresholds: Array  # uint32; empty if no slot has two outcomes.
    slot_count: int


class TransitionTableEnv(NamedTuple):
    transitions: AliasTable  # A distribution for each state and action.
    action_count: int
    initial_states: AliasTable

    def reset(self, env_index: int, bits: uint64) -> int:
        table = self.initial_states
        row = _resolve_alias(table, _sample_slot(table, 0, uint32(bits)), uint32(bits))
        return int64(table.outcomes[row, _NEXT_STATE])

    def step_batch(self, batch: EnvBatch, env_count: int) -> None:
        table, rows, outcomes = self.transitions, batch.row, batch.gathered
        for i in range(env_count):
            pair = uint32(uint32(batch.state[i] * uint32(self.action_count)) + batch.action[i])
            rows[i] = _sample_slot(table, pair, batch.env_bits[i])
        if len(table.thresholds):
            for i in range(env_count):
                rows[i] = _resolve_alias(table, rows[i], batch.env_bits[i])
        gather_rows(table.outcomes, _COLUMNS, rows, env_count, outcomes)
        for i in range(env_count):
            next_state, reward = int32(outcomes[_NEXT_STATE, i]), outcomes[_REWARD, i]
            status = int32(outcomes[_STATUS, i])
            if batch.event[i] == STEPPED:
                batch.next_state[i], batch.reward[i], batch.status[i] = next_state, reward, status


@inline
def _sample_slot(table: AliasTable, distribution: Any, bits: uint32) -> uint32:
    """Return the first row of a random slot."""
    count = uint32(table.slot_count)
    if count == 1:
        return uint32(2 * distribution)
    offset = uint32(uint64(bits) * uint64(count) >> uint64(32))
    return uint32(2 * uint32(uint32(distribution * count) + offset))


@inline
def _resolve_alias(table: AliasTable, row: uint32, bits: uint32) -> uint32:
    """Return one of a slot's two rows, by the fraction that `_sample_slot` discarded of `bits`."""
    if not len(table.thresholds):
        return row
    return uint32(row + (uint32(bits * table.slot_count) >= table.thresholds[row >> 1]))


def _build_alias_table(distributions: Sequence[Sequence[Outcome]]) -> AliasTable:
    distributions = [[outcome for outcome in each if outcome[0] > 0] for each in distributions]
    slot_count = max(map(len, distributions))
    rows: list[Outcome] = []
    thresholds: list[float] = []
    for outcomes in distributions:
        scale = slot_count / sum(outcome[0] for outcome in outcomes)
        # The masses are in slots. The smallest takes a slot, and the largest fills the rest of it.
        masses = [(0.0, outcomes[0])] * (slot_count - len(outcomes))
        masses += sorted((scale * outcome[0], outcome) for outcome in outcomes)
        while masses:
            mass, outcome = masses.pop(0)
            if mass > 1 - 2**-32 or not masses:
                rows += outcome, outcome
                thresholds.append(0)
            else:
                alias_mass, alias = masses.pop()
                bisect.insort(masses, (max(alias_mass - (1 - mass), 0.0), alias))
                rows += outcome, alias
                thresholds.append(mass * 2**32)
    table = np.roll(np.array(rows, np.float32), -1, axis=1)
    has_aliases = (table[::2, :-1] != table[1::2, :-1]).any()
    return AliasTable(table, np.array(thresholds if has_aliases else [], np.uint32), slot_count)


def build_table_env(
    table: Sequence[Sequence[Sequence[Outcome]]], initial_probabilities: Array
) -> TransitionTableEnv:
    """Return the environment in which `table[state][action]` lists the possible outcomes."""
    initial_outcomes = [(p, state, 0, RUNNING) for state, p in enumerate(initial_probabilities)]
    return TransitionTableEnv(
        _build_alias_table([outcomes for row in table for outcomes in row]),
        len(table[0]),
        _build_alias_table([initial_outcomes]),
    )
