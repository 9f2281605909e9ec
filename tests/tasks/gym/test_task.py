import math
import threading

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from gymnasium.envs.toy_text import FrozenLakeEnv

import qrover
from qrover import Gym, InputError, Note

LEARNERS = pytest.mark.parametrize("learner", ["model", "q"])


class BanditEnv(gymnasium.Env):
    """One-step episodes: the observation is a sample of a space, and the reward a function."""

    steps = 0

    def __init__(self, observations, actions, reward_function, done_flags=(True, False)):
        self.observation_space, self.action_space = observations, actions
        self.reward_function, self.done_flags = reward_function, done_flags
        observations.seed(0)
        self.samples = [observations.sample() for _ in range(300)]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation = self.samples[self.np_random.integers(300)]
        return self.observation, {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.steps += 1
        return (
            self.observation,
            self.reward_function(self.observation, action),
            *self.done_flags,
            {},
        )


def measure_return(policy, env, episodes):
    total = 0
    for seed in range(episodes):
        observation, is_done = env.reset(seed=seed)[0], False
        while not is_done:
            observation, reward, terminated, truncated, _ = env.step(policy.act(observation))
            total, is_done = total + reward, terminated or truncated
    return total / episodes


@LEARNERS
@pytest.mark.parametrize(
    ("done_flags", "value"), [((True, False), 1), ((False, True), 10), ((True, True), 1)]
)
def test_truncated_step_bootstraps_from_next_state(learner, done_flags, value):
    env = BanditEnv(spaces.Discrete(1), spaces.Discrete(1), lambda *_: 1, done_flags)
    assert qrover.train(env, learner, {"gamma": 0.9}, 3000).q[1] == pytest.approx([value], 1e-2)


@LEARNERS
def test_spaces_that_do_not_start_at_zero(learner, tmp_path):
    env = BanditEnv(
        spaces.Discrete(2, start=5), spaces.Discrete(3, start=-1),
        lambda observation, action: (observation, action) in ((5, -1), (6, 1)),
    )  # fmt: skip
    run = qrover.train(env, learner, steps=2000)
    policy = qrover.load(run.save(tmp_path)).policy
    assert (policy.act(5), policy.act(6), run.score.mean_return) == (-1, 1, 1.0)


def test_nested_observations_and_several_actions_at_once(tmp_path):
    observation_space = spaces.Dict(
        lamps=spaces.MultiBinary(2),
        pair=spaces.Tuple([spaces.MultiDiscrete([2, 2], start=[3, -1]), spaces.Box(-1, 1, (1, 1))]),
    )

    def compute_best_action(observation):
        return [
            observation["lamps"][1] + observation["pair"][0][0],
            int(observation["pair"][1][0, 0] > 0),
        ]

    actions = spaces.MultiDiscrete([3, 2], start=[3, 0])
    env = BanditEnv(
        observation_space,
        actions,
        lambda observation, action: action.tolist() == compute_best_action(observation),
    )
    run = qrover.train(env, settings={"bins_pair_1_0_0": 2}, steps=20_000)
    policy = qrover.load(run.save(tmp_path)).policy
    assert {"lamps_1", "pair_0_0", "pair_1_0_0"} <= set(policy.inputs)
    assert measure_return(policy, env, 200) == 1


@pytest.mark.parametrize(
    ("space", "observation", "settings", "expected"),
    [
        (spaces.Discrete(3), 0, {}, "model"),
        (spaces.Box(0, 19, (2,)), [3.0, 0.0], {}, "model"),
        (spaces.Box(0, 19, (2,)), [3.5, 0.0], {"gamma": 0.9}, "tiles"),
        (spaces.Box(-np.inf, np.inf, (2,)), [0.0, 0.0], {}, "tiles"),
        (spaces.Box(-1, 1, (2,)), [0.0, 0.0], {}, "tiles"),
        (spaces.Box(-1, 1, (2,)), [0.5, 0.0], {"bins_obs_1": 4}, "model"),
        (spaces.Box(-1, 1, (2,)), [0.5, 0.0], {"optimism": 1}, "model"),
    ],
)
def test_default_learner(space, observation, settings, expected):
    env = BanditEnv(space, spaces.Discrete(2), lambda *_: 0)
    env.samples = [observation] * len(env.samples)
    assert qrover.train(env, settings=settings, steps=50).result["learner"] == expected


def test_box_actions_are_discretized():
    actions = spaces.Box(-2, 2, (1,))
    env = BanditEnv(
        spaces.Discrete(3), actions, lambda observation, action: -abs(action[0] - observation)
    )
    policy = qrover.train(env, steps=2000).policy
    assert [policy.act(observation).tolist() for observation in range(3)] == [[0], [1], [2]]


@pytest.mark.parametrize("limit", [math.inf, 3.4028235e38])
def test_unbounded_features_get_ranges_from_experience(limit, tmp_path):
    env = gymnasium.make("CartPole-v1").unwrapped
    high = np.array([4.8, limit, 0.42, limit], np.float32)
    env.observation_space = spaces.Box(-high, high)
    qrover.train(env, settings={"bins_obs_3": 6}, steps=15_000).save(tmp_path)
    bins = qrover.load(tmp_path).policy.encoder
    assert len({bins.discretize_values([0, 0, 0, speed]) for speed in (-2, 0.1, 2)}) == 3
    assert all(-10 < axis.low < axis.high < 10 for axis in bins.axes)


def test_memory_follows_the_states_visited():
    env = BanditEnv(spaces.MultiDiscrete([10**6] * 8), spaces.Discrete(2), lambda *_: 0)
    settings = {"sensors": [f"obs_{index}" for index in range(8)]}
    assert len(qrover.train(env, settings=settings, steps=5000).q) == 301


@pytest.mark.parametrize("learn", [qrover.train, qrover.tune])
@pytest.mark.slow
def test_noise_features_are_excluded(learn, tmp_path):
    rng = np.random.default_rng(0)
    env = wrappers.TransformObservation(
        gymnasium.make("CartPole-v1"),
        lambda observation: np.append(rng.normal(size=6), observation),
        spaces.Box(-np.inf, np.inf, (10,), np.float64),
    )
    run = learn(env, "model", steps=60_000, **({"workers": 1} if learn is qrover.tune else {}))
    assert run.settings["sensors"] == ["obs_6", "obs_7", "obs_8", "obs_9"]
    assert set(run.sensors) <= set(run.settings["sensors"])
    assert measure_return(qrover.load(run.save(tmp_path)).policy, env, 10) > 100
    assert qrover.train(env, settings={"sensors": "obs_8, obs_9"}, steps=99).sensors == [
        "obs_8",
        "obs_9",
    ]


@pytest.mark.parametrize(
    ("observations", "actions", "message"),
    [
        (spaces.Box(0, 255, (84, 84, 3), np.uint8), spaces.Discrete(2), "21,168 numbers"),
        (spaces.Text(5), spaces.Discrete(2), "cannot hold observations of Text"),
        (spaces.Discrete(2), spaces.Box(-1, 1, (17,)), "more than the 1,024"),
        (spaces.Discrete(2), spaces.Box(-np.inf, np.inf, (1,)), "no limits"),
    ],
)
def test_unsupported_spaces_are_rejected(observations, actions, message):
    with pytest.raises(InputError, match=message):
        qrover.train(BanditEnv(observations, actions, lambda *_: 0))


class FaultyEnv(gymnasium.Env):
    action_space = spaces.Discrete(2)
    observation_space = spaces.Tuple([spaces.Discrete(3), spaces.Box(0, 1, ())])

    def __init__(self, faulty_step):
        self.faulty_step, self.episode = faulty_step, 0

    def reset(self, *, seed=None, options=None):
        self.episode, self.step_count = self.episode + 1, 0
        return (0, 0.5), {}

    def step(self, action):
        self.step_count += 1
        observation, reward = (
            self.faulty_step() if (self.episode, self.step_count) == (2, 3) else ((1, 0.5), 0)
        )
        return observation, reward, self.step_count == 5, False, {}


@pytest.mark.parametrize(
    ("faulty_step", "message"),
    [
        (lambda: 1 / 0, "raised ZeroDivisionError"),
        (lambda: ((1, 0.5), math.nan), "returned a reward of nan"),
        (lambda: ((1, math.nan), 0), "returned NaN for obs_1"),
        (lambda: ((3, 0.5), 0), "returned obs_0 = 3, where its space has"),
        (lambda: ((1,), 0), "does not have the shape"),
    ],
)
def test_error_names_episode_and_step(faulty_step, message):
    with pytest.raises(InputError, match=f"{message}.* in step 3 of episode 2"):
        qrover.train(FaultyEnv(faulty_step), steps=1000)


@pytest.mark.parametrize("learner", ["model", "tiles"])
def test_infinite_feature_is_accepted(learner):
    run = qrover.train(FaultyEnv(lambda: ((1, math.inf), 0)), learner, steps=2500)
    assert np.isfinite(run.q).all()


def test_ctrl_c_inside_the_environment_stops_the_run():
    def raise_interrupt(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        qrover.train(BanditEnv(spaces.Discrete(2), spaces.Discrete(2), raise_interrupt))


@pytest.mark.parametrize("steps", [7, 12_345])
def test_budget_equals_environment_steps(steps):
    env = BanditEnv(spaces.Box(0, 1, (2,)), spaces.Discrete(2), lambda *_: 1)
    run = qrover.train(env, steps=steps)
    assert env.steps - run.score.episodes == run.steps == steps


@pytest.mark.parametrize("target", ["policy", "settings"])
@pytest.mark.parametrize("tuner", ["evolve", "genetic"])
@pytest.mark.slow
def test_tuning_budget_equals_environment_steps(tuner, target):
    env = BanditEnv(spaces.Box(0, 1, (2,)), spaces.Discrete(2), lambda *_: 1)
    run = qrover.tune(env, tuner=tuner, target=target, steps=20_011, workers=1)
    assert env.steps - run.score.episodes == run.steps == 20_011


@pytest.mark.slow
def test_result_is_independent_of_worker_count():
    one, two = (
        qrover.tune("gym:CartPole-v1", "model", steps=60_000, workers=count) for count in (1, 2)
    )
    assert one.trials == two.trials
    assert np.array_equal(one.q, two.q)
    assert len({trial["bins_obs_2"] for trial in one.trials}) > 1
    assert measure_return(one.policy, gymnasium.make("CartPole-v1"), 20) > 80


def test_an_environment_that_cannot_be_copied_is_tuned_on_one_core():
    env = BanditEnv(
        spaces.Discrete(2), spaces.Discrete(2), lambda observation, action: observation == action
    )
    env.lock = threading.Lock()
    with pytest.warns(Note, match="one core"):
        assert qrover.tune(env, steps=5000, workers=2).score.mean_return == 1


class RarePenaltyEnv(FrozenLakeEnv):
    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, reward - 1e-3 * (self.np_random.random() < 1e-4), *rest


def make_patched_env():
    env = gymnasium.make("FrozenLake-v1")
    env.unwrapped.step = lambda action: FrozenLakeEnv.step(env.unwrapped, action)
    return env


@pytest.mark.parametrize(
    "make",
    [
        lambda: gymnasium.make("Taxi-v4", fickle_passenger=True),
        lambda: wrappers.TransformReward(gymnasium.make("Taxi-v4"), lambda reward: reward),
        RarePenaltyEnv,
        make_patched_env,
    ],
)
def test_untrusted_table_is_not_compiled(make):
    assert not Gym(make()).compiled


def test_a_reward_wrapper_changes_what_is_learned():
    lake = gymnasium.make("FrozenLake-v1", is_slippery=False)
    policy = qrover.train(wrappers.TransformReward(lake, lambda r: -r - 0.01), steps=20_000).policy
    assert measure_return(policy, lake, 1) == 0


@pytest.mark.parametrize(
    ("name", "keywords"),
    [
        ("FrozenLake-v1", {"success_rate": 0.7, "max_episode_steps": 12}),
        ("Taxi-v4", {"is_rainy": True}),
        ("CliffWalkingSlippery-v1", {}),
    ],
)
@pytest.mark.slow
def test_the_compiled_table_scores_as_the_real_step(name, keywords):
    task = Gym(name, **keywords)
    assert task.compiled
    run = qrover.train(task, steps=1_000_000)
    real = qrover.evaluate(run.policy, gymnasium.Wrapper(task.env), episodes=1500)
    assert run.score.mean_return == pytest.approx(real.mean_return, abs=4 * real.error)


@pytest.mark.parametrize(
    ("name", "min_return"), [("Taxi-v4", 7.8), ("FrozenLake8x8-v1", 0.82), ("CliffWalking-v1", -13)]
)
def test_toy_text_in_the_real_environment(name, min_return):
    assert (
        measure_return(qrover.train(f"gym:{name}").policy, gymnasium.make(name), 500) >= min_return
    )


def test_the_table_is_sampled_and_not_solved():
    assert qrover.train("gym:Taxi-v4", steps=300).score.mean_return < -100


def test_policy_of_another_task_is_rejected(room_run):
    with pytest.raises(InputError, match="does not fit Taxi-v4"):
        qrover.evaluate(room_run.policy, "gym:Taxi-v4")


def test_unknown_id_or_keyword_is_rejected():
    with pytest.raises(InputError, match="Did you mean: `CartPole`"):
        qrover.train("gym:CartPol-v1")
    with pytest.raises(InputError, match="unexpected keyword argument 'slippery'"):
        Gym("FrozenLake-v1", slippery=False)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda state, action, random: (state + 1, 0.0, False), r"step\(2, .*returned \(3,"),
        (lambda state, action, random: ((0, 1)[state + 1], 0.0, False), r"step\(1, .*IndexError"),
        (lambda state, action, random: (0, math.nan, False), "reward must be finite"),
        (lambda state, action, random: open("x"), "Numba cannot compile"),  # noqa: PTH123, SIM115
    ],
)
def test_compiled_task_reports_errors(step, message):
    with pytest.raises(InputError, match=message):
        qrover.train(qrover.CompiledTask(lambda random: 0, step, 3, 2), "q", steps=1000)
