"""The online agent, through its public interface."""

from collections import Counter

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from qrover import Agent, InputError
from qrover.agent.online_model import OnlineModelLearner
from qrover.agent.online_model_kernels import TERMINAL_STATE
from qrover.agent.task_selection import train_agent
from qrover.learning.policy import TablePolicy
from qrover.tasks.sensor_benchmarks import SENSOR_BENCHMARKS, make_sensor_benchmark

SENSORS = {f"s{number}": (0.0, 1.0) for number in range(6)}


def run_agent(agent, compute_reward, steps, seed=0, transform=lambda readings, step: readings):
    """Act on readings that are resampled at each step, and return the actions."""
    rng, actions = np.random.default_rng(seed), []
    readings = transform(dict(zip(SENSORS, rng.random(6), strict=True)), 0)
    for step in range(steps):
        actions.append(agent.act(readings))
        reward = compute_reward(readings, actions[-1], step, rng)
        readings = transform(dict(zip(SENSORS, rng.random(6), strict=True)), step + 1)
        agent.learn(reward, readings)
    return actions


def reward_threshold_rule(readings, action, step, rng):
    return action == (readings["s3"] > 0.5)


@pytest.mark.parametrize("name", SENSOR_BENCHMARKS)
def test_benchmark_follows_gymnasium_api(name):
    env = make_sensor_benchmark(name)
    assert {item for group in env.relevant_sensors for item in group} <= set(
        env.observation_space.keys()
    )
    if name not in ("clock", "switch"):  # These keep a step count across episodes.
        check_env(env, skip_render_check=True, skip_close_check=True)


@pytest.mark.parametrize("noisy", [False, True])
@pytest.mark.parametrize("name", SENSOR_BENCHMARKS)
def test_agent_selects_exactly_the_relevant_sensors(name, noisy):
    env = make_sensor_benchmark(name, reward_noise=noisy * (0.1 if "goal" in name else 0.5))
    agent = train_agent(env, 9000 if noisy and "goal" in name else 3000, 0, "predictive")
    assert agent.sensors == [group[0] for group in env.relevant_sensors]
    assert agent.changes == pytest.approx([2000] * (name == "switch"), abs=100)


def test_policy_takes_shortest_path_to_goal():
    env = make_sensor_benchmark("goal-arm")
    policy = TablePolicy.from_arrays(train_agent(env, 3000, 0, "predictive").policy.to_arrays())
    assert policy.inputs == ["x", "y"]
    readings, rewards = env.reset()[0], []
    for _ in range(18):
        readings, reward, *_ = env.step(policy.act(readings))
        rewards.append(reward)
    assert rewards == [0] * 17 + [1]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("gamma", [0, 0.9])
def test_continuous_sensors_are_binned_and_noise_is_dropped(gamma, seed):
    agent = Agent(SENSORS, 2, gamma, seed)
    run_agent(agent, reward_threshold_rule, 1500, seed)
    assert agent.sensors == ["s3"]
    policy = agent.policy
    assert [policy.act({"s3": value}) for value in (-1, 0.45, 0.55, np.inf)] == [0, 0, 1, 1]


@pytest.mark.parametrize(
    ("compute_reward", "expected"),
    [
        (lambda x, a, _, rng: a + rng.normal(), []),
        (lambda x, a, _, rng: 2 * (a == (x["s1"] > 0.5)) + rng.standard_cauchy(), ["s1"]),
        (lambda x, a, _, rng: rng.random() < 0.3 + 0.4 * (a == (x["s1"] > 0.5)), ["s1"]),
        (lambda x, a, _, rng: 50 * x["s0"] + (a == (x["s4"] > 0.5)), ["s0", "s4"]),
    ],
    ids=["nothing matters", "outliers", "coin flips", "a weak sensor beside a strong one"],
)
def test_selection_is_robust_to_reward_distribution(compute_reward, expected):
    agent = Agent(SENSORS, 2)
    run_agent(agent, compute_reward, 3000)
    assert (agent.sensors, agent.changes) == (expected, [])


def test_slow_sensor_is_not_detected_as_task_change():
    agent = Agent(SENSORS, 2)
    run_agent(
        agent, reward_threshold_rule, 2500, transform=lambda x, step: x | {"s3": step // 700 % 2}
    )
    assert (agent.sensors, agent.changes) == (["s3"], [])


def test_experience_survives_reselection():
    agent = Agent(SENSORS, 2, epsilon=0)
    for seed in range(200):
        run_agent(agent, reward_threshold_rule, 1, seed)
        if agent.steps > 20 and agent.sensors == ["s3"]:
            break
    assert [agent.policy.act({"s3": value}) for value in (0.1, 0.9)] == [0, 1]


@pytest.mark.parametrize("seed", range(3))
def test_model_learner_matches_value_iteration(seed):
    rng, learner = np.random.default_rng(seed), OnlineModelLearner(2, 0.8, 0.0, 0)
    learner.reserve_states(5)
    counts, reward_sums = np.zeros((5, 2, 6)), np.zeros((5, 2))
    for step in range(500):
        state, action, next_state = (int(rng.integers(n)) for n in (5, 2, 6))
        next_state, reward = TERMINAL_STATE if next_state == 5 else next_state, rng.normal(state)
        learner.update(state, action, reward, next_state, step)
        counts[state, action, next_state] += 1
        reward_sums[state, action] += reward
    q = np.zeros((5, 2))
    for _ in range(200):
        q = (reward_sums + 0.8 * counts @ np.append(q.max(axis=1), 0)) / counts.sum(axis=2)
    actual = learner.compute_q_values()[0]
    assert actual.max(axis=1) == pytest.approx(q.max(axis=1), abs=0.01)
    assert actual.argmax(axis=1).tolist() == q.argmax(axis=1).tolist()


@pytest.mark.parametrize(("next_state", "expected"), [(TERMINAL_STATE, 1), (0, 10)])
def test_only_termination_stops_bootstrapping(next_state, expected):
    learner = OnlineModelLearner(1, 0.9, 0.0, 0)
    learner.update(0, 0, 1.0, next_state, 0)
    assert learner.compute_q_values()[0].item() == pytest.approx(expected)


@pytest.mark.parametrize("learner", ["model", "q"])
def test_ties_are_broken_at_random(learner):
    agent = Agent({"a": 1}, 3, epsilon=0, learner=learner, alpha=1, untried_first=True)
    actions = run_agent(agent, lambda x, a, *_: a != 1, 10_003, transform=lambda *_: {"a": 0})[3:]
    assert Counter(actions) == pytest.approx({0: 5000, 2: 5000}, abs=250)


def test_missing_and_infinite_readings_give_finite_scores():
    def corrupt_reading(readings, step):
        return readings | {"s0": [None, np.nan, np.inf, -np.inf, np.array([0.5])][step % 5]}

    agent = Agent(SENSORS, 2)
    run_agent(agent, reward_threshold_rule, 600, transform=corrupt_reading)
    assert agent.sensors == ["s3"]
    assert all(np.isfinite([s.importance, s.alone]).all() for s in agent.selection().scores)


@pytest.mark.parametrize("steps", [0, 400])
@pytest.mark.parametrize("learner", ["model", "q"])
@pytest.mark.parametrize("selector", ["predictive", "correlation"])
def test_loaded_agent_continues_identically(tmp_path, selector, learner, steps):
    agent = Agent(SENSORS, 2, 0.5, selector=selector, learner=learner)
    run_agent(agent, reward_threshold_rule, steps)
    agent.act(readings := dict.fromkeys(SENSORS, 0.2))
    agent.save(tmp_path / "agent.npz")
    loaded = Agent.load(tmp_path / "agent.npz")
    for item in (agent, loaded):
        item.learn(1.0, readings)
    assert run_agent(loaded, reward_threshold_rule, 400, 1) == run_agent(
        agent, reward_threshold_rule, 400, 1
    )
    assert loaded.selection() == agent.selection()


def test_load_names_truncated_or_foreign_file(tmp_path):
    path = tmp_path / "agent.npz"
    Agent(SENSORS, 2).save(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=r"agent\.npz is cut short"):
        Agent.load(path)
    np.savez(path, format=1)
    with pytest.raises(InputError, match=r"agent\.npz does not hold an agent"):
        Agent.load(path)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Agent({}, 2), "sensors must map names"),
        (lambda: Agent({"a": 0}, 2), "sensor 'a' must be a whole number"),
        (lambda: Agent({"a": (0, np.inf)}, 2), "finite range"),
        (lambda: Agent({"a": 2}, 0), "actions should be"),
        (lambda: Agent({"a": 2}, 2, gamma=95), "gamma should be less than 1"),
        (lambda: Agent({"a": 2}, 2, selector="best"), "selector should be"),
        (lambda: Agent({"a": 2}, 2).act({"b": 0}), "lack 'a'"),
        (lambda: Agent({"a": 2}, 2).act([0]), "must map names"),
        (lambda: Agent({"a": 2}, 2).act({"a": [1, 2]}), "must be one number"),
        (lambda: Agent({"a": 2}, 2).learn(0, {"a": 0}), r"call act\(\) before"),
        (lambda: Agent({"a": 2}, 2).selection(), "at least 12 steps"),
        (lambda: run_agent(Agent(SENSORS, 2), lambda *_: np.nan, 1), "reward must be a finite"),
    ],
)
def test_invalid_input_raises_input_error(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_reading_outside_count_warns():
    with pytest.warns(UserWarning, match="'a' has read outside 0 to 19"):
        run_agent(Agent({"a": 20}, 2), lambda *_: 0, 20, transform=lambda *_: {"a": 20})


def test_save_replaces_an_agent_file_but_no_other(tmp_path):
    agent, notes = Agent(SENSORS, 2), tmp_path / "notes.txt"
    notes.write_text("mine")
    with pytest.raises(InputError, match=r"notes\.txt was not written by qrover"):
        agent.save(notes)
    assert notes.read_text() == "mine"
    agent.save(tmp_path / "agent.npz")
    run_agent(agent, reward_threshold_rule, 5)
    agent.save(tmp_path / "agent.npz")
    assert Agent.load(tmp_path / "agent.npz").steps == 5


def test_numpy_scalars_act_as_python_numbers(tmp_path):
    def train_and_reload(integer, real, boolean):
        sensors = {"s3": (real(0.05), real(1), integer(4)), "s0": integer(2)}
        agent = Agent(sensors, integer(2), real(0.9), integer(3), untried_first=boolean(0))
        agent.act(readings := {"s3": real(0.5), "s0": integer(1)})
        agent.learn(real(1), readings, boolean(1))
        agent.save(tmp_path / "agent.npz")
        loaded = Agent.load(tmp_path / "agent.npz")
        return run_agent(loaded, reward_threshold_rule, 100), loaded.selection()

    assert train_and_reload(np.int64, np.float32, np.bool_) == train_and_reload(int, float, bool)


@pytest.mark.parametrize("readings", ["left", {"a": "far"}, [0, 1], None])
def test_agent_and_policy_reject_malformed_readings(readings):
    agent = Agent({"a": 2}, 2)
    for actor in (agent, agent.policy):
        with pytest.raises(InputError):
            actor.act(readings)


def test_invalid_terminated_flag_leaves_the_step_pending():
    agent = Agent({"a": 2}, 2)
    agent.act({"a": 0})
    with pytest.raises(InputError, match="terminated must be True or False, got 'False'"):
        agent.learn(0, {"a": 0}, "False")
    agent.learn(0, {"a": 0})
    assert agent.steps == 1
