from dataclasses import replace

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import qrover
from qrover.learning import tile_learner
from qrover.learning.tile_policy import TilePolicy
from qrover.learning.warm_start import restore_warm_start


class LineEnv(gymnasium.Env):
    """Move along a line to within 0.1 of 0; each step costs 1. The second feature is noise.

    Actions 0 and 1 move by ∓0.1. Action 2 jumps to the goal, and raises unless the mask allows it.
    """

    observation_space, action_space = spaces.Box(-np.inf, np.inf, (2,)), spaces.Discrete(3)

    def __init__(self, unit=1.0, reward_scale=1.0):
        self.unit, self.reward_scale = unit, reward_scale

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position = self.np_random.uniform(-1, 1)
        return self.get_observation()

    def get_observation(self):
        self.mask = np.array([1, 1, self.position > 0.8], np.int8)
        observation = np.float32([self.position * self.unit, self.np_random.random()])
        return observation, {"action_mask": self.mask}

    def step(self, action):
        assert self.mask[action]
        self.position = 0 if action == 2 else np.clip(self.position + 0.2 * action - 0.1, -1, 1)
        observation, info = self.get_observation()
        return observation, -self.reward_scale, abs(self.position) < 0.1, False, info


OPTIMAL_RETURN = -4.1  # The optimum of -(46 + 29 + 2) / 20 = -3.85, less a margin.


def make_task(**keywords):
    return qrover.Gym(LineEnv(**keywords), 50)


def create_learner(seed=0, **settings):
    task = make_task()
    return task.create_learner(
        tile_learner.SPEC, qrover.defaults(task, "tiles") | settings, seed, 1
    )


@pytest.fixture(scope="module")
def line_run():
    return qrover.train(make_task(), "tiles", steps=10_000)


@pytest.mark.parametrize(("unit", "reward_scale"), [(1e-6, 1e5), (1e6, 1e-5)])
def test_any_units_are_learned_under_masks(unit, reward_scale):
    run = qrover.train(make_task(unit=unit, reward_scale=reward_scale), "tiles", steps=10_000)
    assert run.steps == 10_000
    assert run.score.mean_return / reward_scale > OPTIMAL_RETURN


def test_act_obeys_the_mask(line_run):
    assert line_run.policy.act([0.95, 0.5], [1, 1, 1]) == 2
    assert line_run.policy.act({"obs_0": 0.95, "obs_1": 0.5}, [1, 1, 0]) != 2
    assert line_run.policy.act([np.nan, 0.5], [0, 1, 1]) == 1


def test_a_saved_run_acts_identically(line_run, tmp_path):
    loaded = qrover.load(line_run.save(tmp_path / "run"))
    rows = np.random.default_rng(0).uniform(-1, 1, (200, 2))
    assert list(map(loaded.policy.act, rows)) == list(map(line_run.policy.act, rows))
    assert np.array_equal(loaded.q, line_run.q)


@pytest.mark.parametrize(
    ("name", "corrupt"),
    [
        ("keys", lambda keys: keys[::-1]),
        ("weights", lambda weights: weights[1:]),
        ("edges", lambda edges: edges * np.nan),
        ("scales", lambda scales: -scales),
        ("offsets", lambda offsets: offsets[1:]),
        ("features", lambda _: np.array('[["a"], [[0]], []]')),
    ],
)
def test_corrupt_arrays_are_rejected(line_run, name, corrupt):
    arrays = line_run.policy.to_arrays()
    with pytest.raises(ValueError):  # noqa: PT011
        TilePolicy.from_arrays(arrays | {name: corrupt(arrays[name])})


def test_the_result_does_not_depend_on_how_the_steps_are_split():
    whole, split = create_learner(), create_learner()
    whole.learn(4500)
    for steps in (1, 1998, 333, 2168):
        split.learn(steps)
    assert np.array_equal(whole.extract_policy()[1], split.extract_policy()[1])


def test_the_buffer_is_bounded(monkeypatch):
    monkeypatch.setattr(tile_learner, "_MAX_BUFFER_ROWS", 3000)
    learner = create_learner()
    learner.learn(10_000)
    assert learner.row_count < 3500
    assert qrover.evaluate(learner.extract_policy()[0], make_task()).mean_return > OPTIMAL_RETURN


def test_settings_limit_the_tiles_and_the_sensors():
    run = qrover.train(make_task(), "tiles", {"max_tiles": 500, "sensors": "obs_0"}, 6000)
    assert (run.result["states"], run.sensors) == (500, ["obs_0"])
    assert run.score.mean_return > OPTIMAL_RETURN


@pytest.mark.parametrize("settings", [{}, {"resolution": 0.6, "tilings": 20}])
def test_a_saved_warm_start_restores_the_policy(settings):
    parent, child = create_learner(), create_learner(seed=1, **settings)
    parent.learn(10_000)
    arrays = parent.export_warm_start()[0].to_arrays()
    child.load_warm_start(restore_warm_start(arrays, parent.extract_policy()[0]))
    assert qrover.evaluate(child.extract_policy()[0], make_task()).mean_return > OPTIMAL_RETURN


def test_a_child_learns_from_the_experience_of_other_trials():
    parent, sibling, child = map(create_learner, range(3))
    parent.learn(10)
    sibling.learn(10_000)
    child.load_warm_start(
        parent.export_warm_start()[0].merge_experience(sibling.export_warm_start()[1:])
    )
    assert qrover.evaluate(child.extract_policy()[0], make_task()).mean_return > OPTIMAL_RETURN
    child.learn(100)
    assert (child.export_warm_start()[1].experience.actions >= 0).sum() == 100


def test_tuning_spends_its_budget():
    run = qrover.tune(make_task(), "tiles", steps=15_000, workers=1)
    assert run.steps == 15_000
    assert not any(trial["error"] for trial in run.trials)
    assert run.score.mean_return > OPTIMAL_RETURN


def test_training_stops_after_a_small_gain(line_run):
    learner = create_learner()
    scores = [replace(line_run.score, fitness=fitness) for fitness in (-200, -110, -109)]
    assert [learner.has_converged(score, 0) for score in scores] == [False, False, True]


def test_a_map_is_rejected(room):
    with pytest.raises(qrover.InputError, match="needs a Gymnasium environment"):
        qrover.train(room, "tiles")


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(5))
def test_the_goal_is_found_where_rewards_favor_standing_still(seed):
    run = qrover.train("gym:MountainCarContinuous-v0", steps=60_000, seed=seed)
    assert run.score.mean_return > 90
