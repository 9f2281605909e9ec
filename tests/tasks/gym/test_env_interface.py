"""Unusual but valid environments, invalid ones, and the lifetime of an environment."""

import copy
import gc

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import qrover
from qrover import Gym, InputError


class ScriptedEnv(gymnasium.Env):
    """One-step episodes, with a reward of 1 for action 1."""

    action_space = spaces.Discrete(2)
    open_count = 0

    def __init__(self, observation_space=None, make_observation=lambda: 0, reward_type=float):
        self.observation_space = observation_space or spaces.Discrete(1)
        self.make_observation, self.reward_type = make_observation, reward_type
        ScriptedEnv.open_count += 1

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.make_observation(), {}

    def step(self, action):
        return self.make_observation(), self.reward_type(action), True, False, {}

    def close(self):
        ScriptedEnv.open_count -= 1


@pytest.fixture(scope="module")
def cartpole_policy(tmp_path_factory):
    run = qrover.train("gym:CartPole-v1", "q", {"bins_obs_3": 1}, 500)
    return qrover.load(run.save(tmp_path_factory.mktemp("run"))).policy


@pytest.mark.parametrize(
    "observation",
    ["left", "1234", b"1234", ["0", "0", "0", "0"], [0] * 7, [0] * 3, np.zeros((4, 2)), None, 1],
)
def test_act_rejects_text_and_wrong_length(cartpole_policy, observation):
    with pytest.raises(InputError, match="needs a number for each of obs_0, obs_1, obs_2, in an"):
        cartpole_policy.act(observation)


def test_act_accepts_any_sequence_or_named_features(cartpole_policy):
    values = [0.0, 0.125, 0.03125, 0.0]
    observations = values, tuple(values), np.float32(values)
    named = dict(zip(cartpole_policy.inputs, values, strict=False))
    assert len({cartpole_policy.encoder.encode(o) for o in (*observations, named)}) == 1
    assert cartpole_policy.act([np.nan] * 4) == 0


def test_constant_text_is_ignored_and_changing_text_is_rejected():
    space = spaces.Dict(mission=spaces.Text(9), cell=spaces.Discrete(1))
    run = qrover.train(ScriptedEnv(space, lambda: {"mission": "go", "cell": 0}), steps=200)
    assert run.policy.act({"mission": "go", "cell": 0}) == 1
    with pytest.raises(InputError, match="for 'mission' after"):
        qrover.train(ScriptedEnv(space, space.sample), steps=200)


def test_reward_may_be_array_of_one_element():
    run = qrover.train(ScriptedEnv(reward_type=lambda r: np.float32([r])), steps=200)
    assert run.score.mean_return == 1
    with pytest.raises(InputError, match=r"reward of \[. .\], which is not one finite number"):
        qrover.train(ScriptedEnv(reward_type=lambda r: np.array([r, r])), steps=200)


@pytest.mark.parametrize(
    "methods",
    [{"reset": lambda: 0}, {"reset": lambda seed: 0}, {"step": lambda action: (0, 0, True, {})}],
)
def test_old_gym_api_is_named(methods):
    env = ScriptedEnv()
    vars(env).update(methods)
    with pytest.raises(InputError, match="old gym API"):
        qrover.train(env, steps=10)


def test_tuple_keys_survive_saving(tmp_path):
    space = spaces.Dict({(0, 1): spaces.Discrete(2), ("a", (2,)): spaces.Discrete(2)})
    run = qrover.train(ScriptedEnv(space, space.sample), steps=500)
    assert qrover.load(run.save(tmp_path)).policy.act(space.sample()) == 1


def test_numpy_keywords_survive_saving(tmp_path):
    task = Gym("FrozenLake-v1", np.int64(50), is_slippery=np.False_)
    run = qrover.load(qrover.train(task, steps=50_000).save(tmp_path))
    assert qrover.evaluate(run.policy, run.task, 10).mean_return == 1


def test_random_map_is_not_silently_replaced(tmp_path):
    run = qrover.load(qrover.train(Gym("FrozenLake-v1", map_name=None), steps=100).save(tmp_path))
    with pytest.raises(InputError, match="another transition table"):
        qrover.evaluate(run.policy, run.task)


def test_made_and_copied_environments_are_closed(monkeypatch):
    spec = gymnasium.envs.registration.EnvSpec("Scripted-v0", ScriptedEnv)
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)
    monkeypatch.setattr(ScriptedEnv, "open_count", 0)
    run = qrover.train("gym:Scripted-v0", steps=200)
    assert ScriptedEnv.open_count == 0
    assert qrover.evaluate(run.policy, run.task, 10).mean_return == 1
    del run
    gc.collect()
    assert ScriptedEnv.open_count == 0
    task = Gym(ScriptedEnv())
    task.close()
    assert ScriptedEnv.open_count == 1
    copy.deepcopy(task).close()
    assert ScriptedEnv.open_count == 0
