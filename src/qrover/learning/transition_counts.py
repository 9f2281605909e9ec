"""A sparse transition model, estimated from counts.

Row `state * action_count + action` describes one state-action pair:

    Q[row] = (reward_sums[row] + Σ weights[entry] × V[successors[entry]]) / visit_counts[row]

over the row's entries. A weight is the sum of the discounts of the transitions to its successor,
so terminal transitions have no entry.
"""

from typing import NamedTuple

import numpy as np
from numpy import uint64
lazy from scipy import sparse

from qrover.core.arrays import Array
from qrover.core.jit import allocating_kernel, inline
from qrover.core.metrics import TERMINATED
from qrover.core.transitions import Transitions

# The packed form of a transition, for kernels and checkpoints. `after` is the next state, and a
# `discount` of 0 marks a terminal transition.
TRANSITION_DTYPE = np.dtype([("row", "u4"), ("after", "u4"), ("reward", "f4"), ("discount", "f4")])


class TransitionCounts(NamedTuple):
    """The model in compressed sparse row form."""

    visit_counts: Array
    reward_sums: Array
    offsets: Array  # The entries of a row run from offsets[row] to offsets[row + 1].
    successors: Array
    weights: Array


def make_empty_counts(row_count: int = 0) -> TransitionCounts:
    sums, offsets = np.zeros(row_count, np.float32), np.zeros(row_count + 1, np.uint32)
    return TransitionCounts(sums, sums, offsets, np.zeros(0, np.uint32), np.zeros(0, np.float32))


def pack_transitions(transitions: Transitions, action_count: int) -> Array:
    """Return transitions between encoded states as an array of `TRANSITION_DTYPE`."""
    packed = np.empty(len(transitions.actions), TRANSITION_DTYPE)
    packed["row"] = transitions.observations * action_count + transitions.actions
    packed["after"], packed["reward"] = transitions.next_observations, transitions.rewards
    packed["discount"] = ~transitions.terminated
    return packed


@inline
def write_transition(
    transitions: Array,
    index: int,
    row: int,
    next_state: int,
    reward: float,
    discount: float,
    status: int,
) -> None:
    transition = transitions[uint64(index)]
    transition.row, transition.after, transition.reward = row, next_state, reward
    transition.discount = discount if status < TERMINATED else 0.0


@allocating_kernel
def accumulate_counts(
    old: TransitionCounts, transitions: Array, row_count: int
) -> TransitionCounts:
    """Return the counts of `old` plus an array of `TRANSITION_DTYPE`, with `row_count` rows."""
    # A counting sort by row.
    row_ends = np.zeros(row_count + 1, np.uint32)
    for transition in transitions:
        row_ends[transition.row + 1] += 1
    for row in range(row_count):
        row_ends[row + 1] += row_ends[row]
    order = np.empty(len(transitions), np.uint32)
    for index in range(len(transitions)):
        order[row_ends[transitions[index].row]] = index
        row_ends[transitions[index].row] += 1

    visit_counts, reward_sums = np.zeros(row_count, np.float32), np.zeros(row_count, np.float32)
    offsets = np.zeros(row_count + 1, np.uint32)
    successors = np.empty(len(old.successors) + len(transitions) + 1, np.uint32)
    weights = np.empty(len(successors), np.float64)
    entry_count = position = 0
    for row in range(row_count):
        start, visit_count, reward_sum = entry_count, 0.0, 0.0
        if row < len(old.visit_counts):
            visit_count, reward_sum = old.visit_counts[row], old.reward_sums[row]
            for entry in range(old.offsets[row], old.offsets[row + 1]):
                successors[entry_count] = old.successors[entry]
                weights[entry_count] = old.weights[entry]
                entry_count += 1
        while position < row_ends[row]:
            transition = transitions[order[position]]
            position, visit_count = position + 1, visit_count + 1
            reward_sum += transition.reward
            if transition.discount:
                # A sentinel entry ends the search, and is kept if the successor is new.
                successors[entry_count], weights[entry_count], match = transition.after, 0.0, start
                while successors[match] != transition.after:
                    match += 1
                weights[match] += transition.discount
                entry_count += match == entry_count
        visit_counts[row], reward_sums[row], offsets[row + 1] = visit_count, reward_sum, entry_count
    entries = successors[:entry_count].copy(), weights[:entry_count].astype(np.float32)
    return TransitionCounts(visit_counts, reward_sums, offsets, *entries)


def add_counts(left: TransitionCounts, right: TransitionCounts, sign: int = 1) -> TransitionCounts:
    """Return `left + sign * right`, for counts of the same rows and a `sign` of 1 or -1."""
    max_successor = max(counts.successors.max(initial=0) for counts in (left, right))
    shape = len(left.visit_counts), max_successor + 1
    left_matrix, right_matrix = (
        sparse.csr_array((counts.weights, counts.successors, counts.offsets), shape, copy=True)
        for counts in (left, right)
    )
    total = left_matrix + right_matrix if sign > 0 else left_matrix - right_matrix
    return TransitionCounts(
        left.visit_counts + sign * right.visit_counts,
        left.reward_sums + sign * right.reward_sums,
        total.indptr.astype(np.uint32),
        total.indices.astype(np.uint32),
        total.data,
    )
