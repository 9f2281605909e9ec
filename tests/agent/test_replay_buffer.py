"""Stratified sampling and eviction in the replay buffer."""

import numpy as np

from qrover.agent.replay_buffer import ReplayBuffer, sample_stratified


def test_sample_keeps_rare_groups_and_latest_rows_of_frequent_ones():
    groups = np.array([1, 0, 0, 0, 2, 0, 0, 0, 0, 0])
    assert sample_stratified(groups, 5, 10).tolist() == [0, 4, 7, 8, 9]
    assert sample_stratified(groups, 10, 2).tolist() == [0, 4, 8, 9]


def test_full_buffer_evicts_frequent_states_first():
    buffer = ReplayBuffer(np.zeros(1), np.ones(1))
    for step in range(140_000):
        buffer.add_transition(step, 0, 0.0, False, 1 if step == 5 else 2, [0.0, 0.0])
    assert buffer.size < 2**17
    assert buffer.steps[[0, -1]].tolist() == [5, 139_999]
