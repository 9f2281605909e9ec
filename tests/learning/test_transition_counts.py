"""Transition counts and value iteration against dense, naive versions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qrover.learning.transition_counts import TRANSITION_DTYPE, accumulate_counts, make_empty_counts
from qrover.learning.value_iteration import ValuePrior, run_value_iteration

ACTIONS = 2


def make_random_transitions(seed, states, length):
    rng = np.random.default_rng(seed)
    columns = [
        rng.integers(states * ACTIONS, size=length),
        rng.integers(states, size=length),
        rng.normal(size=length),
        rng.choice([0, 0.9, 0.81], length),
    ]
    return np.rec.fromarrays(columns, dtype=TRANSITION_DTYPE)


def compute_q_naively(transitions, states, prior):
    rows = states * ACTIONS
    visit_counts, rewards, weights = np.zeros(rows), np.zeros(rows), np.zeros((rows, states))
    for row, next_state, reward, discount in transitions.tolist():
        visit_counts[row] += 1
        rewards[row] += reward
        weights[row, next_state] += discount
    values = np.zeros(states)
    for _ in range(300):
        total = rewards + weights @ values + prior.pseudo_count * prior.unvisited_value
        q = np.where(
            visit_counts,
            total / np.maximum(visit_counts + prior.pseudo_count, 1),
            prior.unvisited_value,
        )
        values = q.reshape(states, ACTIONS).max(1)
    return q.reshape(states, ACTIONS)


@given(st.integers(0, 1000), st.integers(1, 16), st.integers(0, 150), st.sampled_from([0.0, 2.0]))
def test_values_match_naive_value_iteration(seed, states, length, pseudo_count):
    transitions, prior = (
        make_random_transitions(seed, states, length),
        ValuePrior(-3.0, pseudo_count),
    )
    counts = make_empty_counts()
    for chunk in (transitions[:10], transitions[10:]):
        counts = accumulate_counts(counts, chunk, states * ACTIONS)
    q = run_value_iteration(counts, np.full(states, -2, np.float32), ACTIONS, prior, 1e-6)
    assert q.max(1) == pytest.approx(compute_q_naively(transitions, states, prior).max(1), abs=1e-3)


def test_corridor_matches_hand_calculation():
    """Twenty steps to a goal with reward 10, a collision with reward -5, or turning forever."""
    entries = []
    for cell in range(20):
        row = cell * 3
        forward = (row, cell + 1, -1, 0.9) if cell < 19 else (row, 0, 10, 0)
        entries += [forward, (row + 1, 0, -5, 0), (row + 2, cell, -1, 0.9)]

    def solve_first_state(allowed):
        transitions = np.rec.array(
            [entry for entry in entries if entry[0] % 3 in allowed], TRANSITION_DTYPE
        )
        values, prior = np.full(20, -99, np.float32), ValuePrior(-99.0, 0.0)
        counts = accumulate_counts(make_empty_counts(), transitions, 60)
        return run_value_iteration(counts, values, 3, prior, 1e-7)[0]

    assert solve_first_state([0])[0] == pytest.approx(-7.298297, abs=1e-4)
    assert solve_first_state([2])[2] == pytest.approx(-10, abs=1e-4)
    assert solve_first_state([0, 1, 2]).argmax() == 1
