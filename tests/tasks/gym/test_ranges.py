"""Features whose range the first random steps do not cover."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import qrover


class ZigzagEnv(gymnasium.Env):
    """Action `(position // 4) % 2` advances and the other goes back 3, so random steps stay near 0.

    The observation is `scale` times the position plus uniform noise. Each step costs 1.
    """

    action_space = spaces.Discrete(2)
    goal = 40

    def __init__(self, scale, noise, bound):
        self.scale, self.noise = scale, noise
        self.observation_space = spaces.Box(-bound, bound, (1,))

    def get_observation(self):
        return np.float32([self.scale * (self.position + self.noise * self.np_random.random())])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position = 0
        return self.get_observation(), {}

    def step(self, action):
        is_correct = action == self.position // 4 % 2
        self.position = self.position + 1 if is_correct else max(self.position - 3, 0)
        return self.get_observation(), -1, self.position == self.goal, False, {}


@pytest.mark.parametrize(("scale", "bound"), [(1, 40), (1 / 40, 1), (-0.3, np.inf)])
def test_lattice_values_get_one_bin_each(scale, bound):
    run = qrover.train(qrover.Gym(ZigzagEnv(scale, 0, bound), 200), "model", steps=25_000)
    assert run.score.mean_return == -40
    assert run.result["states"] == 41


def test_continuous_range_grows_with_experience(tmp_path):
    task = qrover.Gym(ZigzagEnv(1, 0.1, np.inf), 200)
    policy = qrover.load(qrover.train(task, "model", steps=30_000).save(tmp_path)).policy
    assert qrover.evaluate(policy, task, 20).mean_return > -45
    assert 40 < policy.encoder.axes[0].high < 42


def test_range_is_fixed_without_grow_ranges():
    settings = {"grow_ranges": False, "bins_obs_0": 4, "centre_obs_0": 2, "span_obs_0": 4}
    run = qrover.train(ZigzagEnv(1, 0.1, np.inf), "q", settings, 1000)
    assert run.policy.encoder.axes[0][2:] == (0, 4, 4)


def test_value_on_bin_edge_keeps_its_state_when_frozen():
    env = ZigzagEnv(0.1, 0, np.inf)
    settings = {"bins_obs_0": 6, "centre_obs_0": 0, "span_obs_0": 0.7}
    assert qrover.train(env, "q", settings, 1000).policy.encoder.encode([0.0]) == 1
