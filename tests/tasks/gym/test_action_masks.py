import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import qrover

LEARNERS = pytest.mark.parametrize("learner", ["model", "q"])


class MaskedCorridorEnv(gymnasium.Env):
    """Action `position % 3` advances, the next one stays, and the third raises. Steps cost 1."""

    observation_space, action_space = spaces.Discrete(6), spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position = 0
        return 0, {"action_mask": self.get_mask()}

    def get_mask(self):
        return np.int8((np.arange(3) != (self.position + 2) % 3) & (self.position < 5))

    def step(self, action):
        assert self.get_mask()[action]
        self.position += action == self.position % 3
        return self.position, -1, self.position == 5, False, {"action_mask": self.get_mask()}


class RandomMaskEnv(gymnasium.Env):
    """One state. The reward is the action, and only action 1 is always allowed."""

    observation_space, action_space = spaces.Discrete(1), spaces.Discrete(4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.mask = (self.np_random.random(4) < 0.5) | [False, True, False, False]
        return 0, {"action_mask": self.mask}

    def step(self, action):
        assert self.mask[action]
        return 0, action, True, False, {}


@LEARNERS
def test_masked_actions_are_not_taken_or_bootstrapped_from(learner):
    run = qrover.train(qrover.Gym(MaskedCorridorEnv(), 50), learner, {"gamma": 0.9}, 4000)
    assert [run.policy.act(position) for position in range(5)] == [0, 1, 2, 0, 1]
    assert run.q[1].max() == pytest.approx(-(1 - 0.9**5) / 0.1, abs=0.01)
    assert run.score.mean_return == -5


@LEARNERS
def test_tuning_obeys_masks(learner):
    run = qrover.tune(qrover.Gym(MaskedCorridorEnv(), 50), learner, steps=12_000, workers=1)
    assert not any(trial["error"] for trial in run.trials)
    assert run.score.mean_return == -5


@LEARNERS
def test_act_takes_best_allowed_action(learner, tmp_path):
    run = qrover.train(RandomMaskEnv(), learner, steps=3000)
    policy = qrover.load(run.save(tmp_path)).policy
    masks = [1, 1, 1, 1], [1, 1, 1, 0], [1, 1, 0, 0], None
    assert [policy.act(0, mask) for mask in masks] == [3, 2, 1, 1]
    assert run.score.mean_return == pytest.approx(2.25, abs=0.05)


@pytest.mark.parametrize("mask", [[0, 0, 0, 0], [1, 1], "1111", ()])
def test_act_rejects_invalid_mask(mask):
    policy = qrover.train(RandomMaskEnv(), steps=10).policy
    with pytest.raises(qrover.InputError, match="action_mask must"):
        policy.act(0, mask)


def test_repeated_action_stops_when_masked():
    class ContinuingEnv(RandomMaskEnv):
        def step(self, action):
            super().step(action)
            return 0, action, False, False, self.reset()[1]

    run = qrover.train(qrover.Gym(ContinuingEnv(), 10), "q", {"hold": True}, 500)
    assert run.score.actions == 10


@LEARNERS
def test_compiled_table_obeys_masks(learner):
    policy = qrover.train("gym:Taxi-v4", learner, steps=1000).policy
    taxi = gymnasium.make("Taxi-v4").unwrapped
    assert all(taxi.action_mask(state)[policy.act(state)] for state in range(500))
