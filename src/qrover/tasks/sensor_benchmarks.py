"""Benchmark tasks for sensor selection, in which a few sensors are relevant and the rest distract.

Each is a Gymnasium environment whose observation maps sensor names to integers from 0.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import gymnasium
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec
from pydantic import Field

from qrover.core.validation import StrictModel, validate_model

Observation = dict[str, int]
EPISODE_STEPS = 200  # A task with gamma = 0 never truncates itself, as in Kishima et al. (2012).
_NOISE_VALUE_COUNT = 10
_WALL_SENSORS = "wall_a wall_b"


class SensorBenchmarkEnv(gymnasium.Env[Any, Any]):
    """A task with `sensors`, which maps names to value counts, plus `noise` uniform random ones.

    `reward_noise` is the standard deviation of Gaussian noise on each reward.
    """

    gamma = 0.0  # A discount factor that suits the task.
    max_episode_steps = EPISODE_STEPS
    # One group of interchangeable sensors for each quantity that must be observed.
    relevant_sensors: tuple[tuple[str, ...], ...]

    def __init__(
        self, sensors: dict[str, int], action_count: int, noise: int, reward_noise: float
    ) -> None:
        self._noise_sensors = [f"noise_{number}" for number in range(1, noise + 1)]
        self.sensor_specs = sensors | dict.fromkeys(self._noise_sensors, _NOISE_VALUE_COUNT)
        self.observation_space = spaces.Dict(
            [(name, spaces.Discrete(count)) for name, count in self.sensor_specs.items()]
        )
        self.action_count, self.action_space = action_count, spaces.Discrete(action_count)
        self._reward_noise = reward_noise
        self.total_steps = 0  # Over all episodes.

    def reset_state(self) -> None:
        """Start an episode."""

    def apply_action(self, action: int) -> tuple[float, bool]:
        """Advance the state, and return the noise-free reward and whether it is terminal."""
        raise NotImplementedError

    def get_observation(self) -> Observation:
        """Return the readings of the task's own sensors."""
        raise NotImplementedError

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        self._episode_start = self.total_steps
        self.reset_state()
        return self._observe_with_noise(), {}

    def step(self, action: int) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        reward, terminated = self.apply_action(int(action))
        self.total_steps += 1
        noise = self._reward_noise and self._reward_noise * self.np_random.standard_normal()
        episode_steps = self.total_steps - self._episode_start
        truncated = self.gamma > 0 and episode_steps >= self.max_episode_steps
        info = {"clean_reward": reward}
        return self._observe_with_noise(), reward + noise, terminated, truncated, info

    def _observe_with_noise(self) -> Observation:
        if not self._noise_sensors:  # An empty draw would take as long as the rest of the step.
            return self.get_observation()
        uniform = self.np_random.random(len(self._noise_sensors))
        values = (uniform * _NOISE_VALUE_COUNT).astype(int).tolist()
        return self.get_observation() | dict(zip(self._noise_sensors, values, strict=True))


class GridWalkEnv(SensorBenchmarkEnv):
    """A grid with the start in one corner. Actions 2i and 2i + 1 decrement and increment axis i.

    `axes` has the axis names, separated by spaces. The reward is the sum of the first
    `rewarded_axis_count` coordinates after the move.
    """

    def __init__(
        self,
        axes: str,
        size: int,
        rewarded_axis_count: int,
        noise: int = 0,
        reward_noise: float = 0.0,
        **extra_sensors: int,
    ) -> None:
        self._axes, self._size = axes.split(), size
        self._rewarded_axis_count = rewarded_axis_count
        sensors = dict.fromkeys(self._axes, size) | extra_sensors
        super().__init__(sensors, 2 * len(self._axes), noise, reward_noise)
        self.relevant_sensors = tuple((name,) for name in self._axes[:rewarded_axis_count])

    def reset_state(self) -> None:
        self._position = [0] * len(self._axes)

    def apply_action(self, action: int) -> tuple[float, bool]:
        axis, is_increment = divmod(action, 2)
        coordinate = self._position[axis] + 2 * is_increment - 1
        self._position[axis] = min(max(coordinate, 0), self._size - 1)
        return self.compute_reward()

    def compute_reward(self) -> tuple[float, bool]:
        """Return the reward of the current position, and whether it is terminal."""
        return float(sum(self._position[: self._rewarded_axis_count])), False

    def get_observation(self) -> Observation:
        return dict(zip(self._axes, self._position, strict=True))


class DuplicateSensorEnv(GridWalkEnv):
    """Task A, with a copy of the relevant sensor."""

    def __init__(self, **options: Any) -> None:
        super().__init__(_WALL_SENSORS, 20, 1, wall_a_again=20, **options)
        self.relevant_sensors = (("wall_a", "wall_a_again"),)

    def get_observation(self) -> Observation:
        return super().get_observation() | {"wall_a_again": self._position[0]}


class CorridorEnv(GridWalkEnv):
    """The reward is the distance to the nearer wall, so no sensor correlates with it."""

    def compute_reward(self) -> tuple[float, bool]:
        return float(min(self._position[0], self._size - 1 - self._position[0])), False


class TimeConfoundEnv(GridWalkEnv):
    """Task A, with a sensor that increases over the first 500 steps, as the reward does."""

    def __init__(self, **options: Any) -> None:
        super().__init__(_WALL_SENSORS, 20, 1, clock=20, **options)

    def get_observation(self) -> Observation:
        return super().get_observation() | {"clock": min(self.total_steps // 25, 19)}


class RewardSwitchEnv(GridWalkEnv):
    """Task A, whose reward switches from the first axis to the second at `switch_step`."""

    switch_step = 2000

    def compute_reward(self) -> tuple[float, bool]:
        axis = int(self.total_steps >= self.switch_step)
        self.relevant_sensors = ((self._axes[axis],),)
        return float(self._position[axis]), False


class SparseGoalEnv(GridWalkEnv):
    """The far corner of the rewarded axes is terminal and has reward 1. Other rewards are 0."""

    gamma = 0.95

    def compute_reward(self) -> tuple[float, bool]:
        is_goal = min(self._position[: self._rewarded_axis_count]) == self._size - 1
        return float(is_goal), is_goal


class XorEnv(SensorBenchmarkEnv):
    """Two binary sensors are resampled at each step. The reward is 1 if the action is their XOR."""

    relevant_sensors = (("switch_1",), ("switch_2",))

    def __init__(self, noise: int, reward_noise: float = 0.0) -> None:
        super().__init__({"switch_1": 2, "switch_2": 2}, 2, noise, reward_noise)

    def reset_state(self) -> None:
        self._switches = divmod(int(self.np_random.random() * 4), 2)

    def apply_action(self, action: int) -> tuple[float, bool]:
        is_correct = action == self._switches[0] ^ self._switches[1]
        self.reset_state()
        return float(is_correct), False

    def get_observation(self) -> Observation:
        return {"switch_1": self._switches[0], "switch_2": self._switches[1]}


# Each name's description and constructor.
SENSOR_BENCHMARKS: dict[str, tuple[str, Callable[..., SensorBenchmarkEnv]]] = {
    "kishima-a": (
        "Task A of Kishima et al.: move away from one wall",
        partial(GridWalkEnv, _WALL_SENSORS, 20, 1),
    ),
    "kishima-b": (
        "Their task B: move away from two walls",
        partial(GridWalkEnv, _WALL_SENSORS, 20, 2),
    ),
    "kishima-b-noise": (
        "Task B with 16 noise sensors",
        partial(GridWalkEnv, _WALL_SENSORS, 20, 2, noise=16),
    ),
    "sum-3": ("The reward is the sum of 3 sensors", partial(GridWalkEnv, "a b c", 8, 3, noise=4)),
    "sum-5": (
        "The reward is the sum of 5 sensors",
        partial(GridWalkEnv, "a b c d e", 4, 5, noise=4),
    ),
    "twin": ("The relevant sensor is duplicated", partial(DuplicateSensorEnv, noise=4)),
    "corridor": (
        "The reward peaks between two walls",
        partial(CorridorEnv, _WALL_SENSORS, 21, 1, noise=4),
    ),
    "xor": ("The rewarded action is the XOR of two sensors", partial(XorEnv, noise=4)),
    "clock": ("A clock increases while the policy improves", partial(TimeConfoundEnv, noise=4)),
    "switch": (
        "After 2,000 steps the reward follows the other wall",
        partial(RewardSwitchEnv, _WALL_SENSORS, 20, 1, noise=4),
    ),
    "goal": (
        "A sparse reward in the far corner of a grid",
        partial(SparseGoalEnv, "x y", 10, 2, noise=4),
    ),
    "goal-arm": (
        "The same, with a controllable but irrelevant arm",
        partial(SparseGoalEnv, "x y arm", 10, 2, noise=4),
    ),
}


class _BenchmarkOptions(StrictModel):
    noise: int = Field(0, ge=0, le=500)
    reward_noise: float = Field(0, ge=0)


def make_sensor_benchmark(name: str, **options: Any) -> SensorBenchmarkEnv:
    """Create a benchmark. `options` are `noise`, a count of noise sensors, and `reward_noise`."""
    validated = validate_model(_BenchmarkOptions, options, "", "option")
    env = SENSOR_BENCHMARKS[name][1](**validated.model_dump(exclude_unset=True))
    env.spec = EnvSpec(name)
    return env
