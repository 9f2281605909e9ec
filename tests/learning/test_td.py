"""The apply_update rules and the rollout loop, on worked cases."""

from typing import NamedTuple

import numba
import numpy as np
import pytest

import qrover
from qrover.core.env import MAX_ENV_COUNT
from qrover.core.metrics import COLLIDED, RUNNING, TERMINATED, TRUNCATED
from qrover.learning.env_batch import STEPPED, WAS_RESET, allocate_batch
from qrover.learning.rollout import advance_rng
from qrover.learning.td import MASKED_Q, RULES, TDActor, update_and_select


class UnmaskedEnv(NamedTuple):
    unused: int = 0


def make_actor(q, make_actor="q_learning", epsilon=0.0):
    q = np.array(q, np.float32)
    return TDActor(
        q, np.zeros(q.shape[1]), RULES.index(make_actor), 0.5, 0.9, 1, epsilon, 0.0, 0.002, 0
    )


@numba.njit
def count_actions(actor, env, batch_array, env_count, iterations):
    batch, counts = batch_array[0], np.zeros(actor.q.shape[1])
    for _ in range(iterations):
        advance_rng(batch, env_count)
        update_and_select(actor, env, batch, env_count)
        for env_index in range(env_count):
            counts[batch.next_action[env_index]] += 1
    return counts


def measure_frequencies(actor, temperature, count):
    batch = allocate_batch(actor.q.shape[1])
    batch["event"], batch["temperature"] = WAS_RESET, temperature
    batch["rng_counter"] = np.random.default_rng(0).integers(2**32, size=MAX_ENV_COUNT)
    actor = actor._replace(temperature=temperature)
    return count_actions(actor, UnmaskedEnv(), batch, 50, count // 50) / count


def apply_update(actor, status, temperature, seed):
    """Learn from a step from state 0 to 1 by action 0 with reward 1; return the next action."""
    batch = allocate_batch(2)
    batch["event"], batch["next_state"], batch["reward"], batch["status"] = STEPPED, 1, 1, status
    batch["temperature"], batch["rng_counter"] = temperature, seed
    actor = actor._replace(temperature=temperature)
    return int(count_actions(actor, UnmaskedEnv(), batch, 1, 1).argmax())


@pytest.mark.parametrize(
    ("status", "value"), [(RUNNING, 5), (TRUNCATED, 5), (TERMINATED, 0.5), (COLLIDED, 0.5)]
)
def test_update_bootstraps_unless_terminated(status, value):
    actor = make_actor([[0, 0], [10, 2]])
    apply_update(actor, status, 0.0, 0)
    assert actor.q[0, 0] == pytest.approx(value)


def test_sarsa_backs_up_the_action_that_it_takes():
    results = set()
    for seed in range(20):
        actor = make_actor([[0, 0], [10, 2]], "sarsa", epsilon=1.0)
        results.add((apply_update(actor, RUNNING, 0.0, seed), round(float(actor.q[0, 0]), 4)))
    assert results == {(0, 5.0), (1, 1.4)}


@pytest.mark.parametrize(
    ("temperature", "bootstrap_value"), [(0.0, 9.2), (8.0, 0.8 * 7.848469 + 0.2 * 6)]
)
def test_expected_sarsa_backs_up_the_mean(temperature, bootstrap_value):
    actor = make_actor([[0, 0], [10, 2]], "expected_sarsa", epsilon=0.2)
    apply_update(actor, RUNNING, temperature, 0)
    assert actor.q[0, 0] == pytest.approx(0.5 * (1 + 0.9 * bootstrap_value))


@pytest.mark.parametrize(
    ("q", "temperature"),
    [([1000, 999, 0], 1.0), ([-1000, -1001, -2000], 1.0), ([10, 9.99, 0], 0.01)],
)
def test_softmax_does_not_overflow(q, temperature):
    frequencies = measure_frequencies(make_actor([q]), temperature, 8_000_000)
    assert frequencies == pytest.approx([0.731059, 0.268941, 0], abs=1e-3)
    assert frequencies[2] == 0


def test_temperature_decays_hyperbolically():
    assert make_actor([[0]])._replace(temperature=0.1, first_episode=1000).get_temperature(
        500
    ) == pytest.approx(0.1 / (1 + 3))


def test_ties_are_broken_at_random():
    frequencies = measure_frequencies(make_actor([[1, 0, 1]]), 0.0, 10_000)
    assert frequencies == pytest.approx([0.5, 0, 0.5], abs=0.025)
    assert frequencies[1] == 0


def test_exploration_is_uniform_over_actions():
    frequencies = measure_frequencies(make_actor([[0, 3, 1, 2]], epsilon=0.2), 0.0, 400_000)
    assert frequencies == pytest.approx([0.05, 0.85, 0.05, 0.05], abs=0.003)


@pytest.mark.parametrize("temperature", [0.0, 5.0])
def test_masked_action_is_never_selected(temperature):
    actor = make_actor([[1, MASKED_Q, 1]], epsilon=0.5)
    frequencies = measure_frequencies(actor, temperature, 100_000)
    assert frequencies == pytest.approx([0.5, 0, 0.5], abs=0.01)
    assert frequencies[1] == 0


@pytest.mark.parametrize("rule", RULES)
def test_masked_action_is_not_bootstrapped_from(rule):
    actor = make_actor([[0, 0], [MASKED_Q, 2]], rule, epsilon=1.0)
    assert apply_update(actor, RUNNING, 0.0, 0) == 1
    assert actor.q[0, 0] == pytest.approx(1.4)


@pytest.mark.parametrize("actions", [9, 70])
def test_many_actions(actions):
    frequencies = measure_frequencies(
        make_actor([[0] * (actions - 3) + [1, 0, 1]], epsilon=0.1), 0.0, 200_000
    )
    assert frequencies - 0.1 / actions == pytest.approx(
        [0] * (actions - 3) + [0.45, 0, 0.45], abs=0.004
    )


def make_chain_task(**options):
    """Three states in a row; each action advances with probability 1/2, for a reward of -1."""

    def step(state, action, random):
        next_state = state + (random < 0.5)
        return min(next_state, 2), -1.0, next_state == 3

    return qrover.CompiledTask(lambda random: 0, step, states=3, actions=2, **options)


@pytest.mark.parametrize("hold", [False, True])
def test_repeated_actions_are_discounted_per_step(hold):
    settings = {"gamma": 0.9, "alpha": 0.001, "hold": hold, "epsilon": 1}
    q = qrover.train(make_chain_task(), "q", settings, 600_000).q
    last_value = -1 / (1 - 0.45)
    middle_value = (-1 + 0.45 * last_value) / (1 - 0.45)
    assert q[2:] == pytest.approx(np.array([[middle_value] * 2, [last_value] * 2]), rel=0.04)


def test_score_of_known_process():
    task = make_chain_task(limit=4)
    score = qrover.evaluate(qrover.train(task, "q", steps=100).policy, task, episodes=40_000)
    assert score.episodes == 40_000
    assert score.timeout == pytest.approx(11 / 16, abs=0.01)
    assert score.mean_return == -score.actions == pytest.approx(-(4 - 1 / 8), abs=0.01)
    assert score.error == pytest.approx((7 / 64 / 40_000) ** 0.5, rel=0.05)
