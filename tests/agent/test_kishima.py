"""The selector and the learner of Kishima et al., against their equations."""

from collections import defaultdict

import numpy as np
import pytest

from qrover import Agent
from qrover.agent.online_correlation import CorrelationSelector
from qrover.agent.online_model_kernels import TERMINAL_STATE
from qrover.agent.projected_q import ProjectedQLearner
from qrover.agent.task_selection import train_agent
from qrover.tasks.sensor_benchmarks import make_sensor_benchmark


@pytest.mark.parametrize("seed", range(3))
def test_running_moments_match_pearson_over_distinct_states(seed):
    rng, selector = np.random.default_rng(seed), CorrelationSelector(3, 0.6)
    rewards = defaultdict(list)
    for _ in range(300):
        key = (*rng.integers(5, size=2).tolist(), 7)
        rewards[key].append(reward := rng.normal() - 2 * key[0])
        selector.update(list(rewards).index(key) + 1, key, reward)
    means = [np.mean(values) for values in rewards.values()]
    expected = [np.corrcoef(column, means)[0, 1] for column in np.array(list(rewards)).T[:2]]
    assert selector.correlations == pytest.approx([*expected, 0])
    assert selector.sensors == (0,)


def test_all_sensors_are_selected_if_none_passes_threshold():
    selector = CorrelationSelector(2, 0.6)
    for state, key in enumerate([(0, 0), (0, 1), (1, 0), (1, 1)], 1):
        selector.update(state, key, key[0] ^ key[1])
    assert selector.sensors == (0, 1)


def test_projection_weights_q_by_visit_count():
    learner = ProjectedQLearner(2, 0.0, 0.1, 0, 0.7, False)
    learner.reserve_states(2)
    for full_state, reward in [(1, 10.0), (1, 10.0), (2, 1.0)]:  # Q is 7 and then 9.1; and 0.7.
        learner.update(full_state, 1, 0, reward, TERMINAL_STATE)
    expected = [(2 * 9.1 + 0.7) / 3, 0]
    assert learner.compute_q_values()[0][1] == pytest.approx(expected)
    learner.rebuild_projection(3, np.array([0, 1, 2]))
    assert learner.compute_q_values()[0][1:, 0] == pytest.approx([9.1, 0.7])
    learner.rebuild_projection(2, np.array([0, 1, 1]))
    assert learner.compute_q_values()[0][1] == pytest.approx(expected)


@pytest.mark.parametrize(("next_state", "expected"), [(TERMINAL_STATE, 0.5), (2, 5.0)])
def test_only_termination_stops_bootstrapping(next_state, expected):
    learner = ProjectedQLearner(1, 0.9, 0.1, 0, 0.5, False)
    learner.reserve_states(3)
    learner.update(2, 2, 0, 20.0, TERMINAL_STATE)
    learner.update(1, 1, 0, 1.0, next_state)
    assert learner.compute_q_values()[0][1:, 0] == pytest.approx([expected, 10])


def test_untried_first_takes_every_action():
    agent = Agent({"a": 1}, 5, selector="correlation", epsilon=0, untried_first=True)
    taken = set()
    for _ in range(5):
        taken.add(agent.act({"a": 0}))
        agent.learn(1.0, {"a": 0})
    assert taken == set(range(5))


def test_untried_first_in_order_takes_lowest_action():
    agent = Agent({"a": 1}, 5, selector="correlation", epsilon=0, untried_first="in order")
    for expected in [0, 1, 2, 3, 4, 2]:
        assert agent.act({"a": 0}) == expected
        agent.learn(float(expected == 2), {"a": 0})


def test_correlation_selects_linear_sensors_but_not_xor():
    def select_sensors(name):
        return train_agent(make_sensor_benchmark(name), 5000, 1, "correlation").sensors

    assert select_sensors("kishima-a") == ["wall_a"]
    assert select_sensors("kishima-b") == ["wall_a", "wall_b"]
    assert len(select_sensors("xor")) == 6
