import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qrover.core.metrics import TERMINATED
from qrover.learning.rollout import GreedyActor, RolloutRunner
from qrover.learning.tabular_env import TabularEnv
from qrover.tasks.gym.table_env import build_table_env

WEIGHTS = st.lists(st.integers(0, 1000), min_size=1, max_size=7).filter(any)


@given(st.lists(WEIGHTS, min_size=1, max_size=4))
def test_alias_table_has_the_given_probabilities(weight_lists):
    distributions = [np.divide(weights, sum(weights)) for weights in weight_lists]
    actions = [[(p, state, 0.0, 0) for state, p in enumerate(each)] for each in distributions]
    table = build_table_env([actions], np.ones(1)).transitions
    states = table.outcomes[:, 0].astype(int).reshape(len(actions), -1)
    fractions = np.resize(table.thresholds / 2**32, states.size // 2)
    masses = np.column_stack([fractions, 1 - fractions]).reshape(states.shape) / table.slot_count
    for action, expected in enumerate(distributions):
        actual = np.bincount(states[action], masses[action], len(expected))
        assert actual == pytest.approx(expected, abs=1e-8)


def test_steps_and_resets_follow_unequal_probabilities():
    first = [(0.7, 0, 1.0, TERMINATED), (0.25, 0, 10.0, TERMINATED), (0.05, 0, 100.0, TERMINATED)]
    env = build_table_env([[first], [[(1.0, 0, -20.0, TERMINATED)]]], np.array([0.9, 0.1]))
    runner = RolloutRunner(TabularEnv(env, None, np.arange(1), 5), 0)
    runner.run(GreedyActor(np.zeros(2, np.uint8)), episodes=1_000_000)
    mean_return = runner.episode_stats["returns"].sum() / 1_000_000
    assert mean_return == pytest.approx(0.9 * (0.7 + 2.5 + 5) - 2, abs=0.1)
