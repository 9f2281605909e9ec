"""How often each selector finds the right sensors, and how many steps it costs.

    python benchmarks/sensors.py [--seeds 100] [--selectors NAME...] [TASK...]

All agents use the `model` learner. The oracle is given only the relevant sensors, and is
told when the task switches. An agent has learned a task at the first step by which its last
`window` steps earned 90% of the way from what random actions earn to what the oracle earns in the
end; one that never does is charged the whole run. Rewards are counted before noise is added.
"""

import argparse
from collections import deque
from collections.abc import Callable
from functools import partial
from itertools import islice
from statistics import mean
from typing import NamedTuple

import gymnasium

from qrover.agent.agent import Agent
from qrover.tasks.sensor_benchmarks import SENSOR_BENCHMARKS, SensorBenchmarkEnv


class GymnasiumBenchmarkEnv(SensorBenchmarkEnv):
    """One of Gymnasium's tasks, with names for its features and four noise sensors."""

    def __init__(self, name, sensors, gamma, reward_noise=0.0):
        self.env, self.names, self.gamma = gymnasium.make(name).unwrapped, list(sensors), gamma
        self.max_episode_steps = gymnasium.spec(name).max_episode_steps
        super().__init__(dict.fromkeys(sensors, 1), int(self.env.action_space.n), 4, reward_noise)
        self.sensor_specs |= sensors
        self.relevant_sensors = tuple((name,) for name in sensors)

    def reset_state(self):
        self.observation = self.env.reset(seed=int(self.np_random.integers(2**31)))[0]

    def apply_action(self, action):
        self.observation, reward, terminated = self.env.step(action)[:3]
        return float(reward), terminated

    def get_observation(self):
        values = (
            self.env.decode(self.observation) if hasattr(self.env, "decode") else self.observation
        )
        return dict(zip(self.names, values, strict=True))


class CartPoleBenchmarkEnv(GymnasiumBenchmarkEnv):
    """A fall costs 1. CartPole's own reward is the same in every step, so it shows no learning."""

    def apply_action(self, action):
        terminated = super().apply_action(action)[1]
        return -float(terminated), terminated


class Case(NamedTuple):
    make: Callable[..., SensorBenchmarkEnv]
    steps: int
    window: int
    noise: float  # The standard deviation of the rewards in its noisy form.
    start: int = 0  # Steps before this one are not counted.


def make_builtin_case(name, steps=2000, window=50, noise=2.0, start=0):
    return name, Case(SENSOR_BENCHMARKS[name][1], steps, window, noise, start)


TAXI = {"row": 5, "column": 5, "passenger": 5, "destination": 4}
POLE = {"x": (-2.4, 2.4), "speed": (-3, 3), "angle": (-0.21, 0.21), "spin": (-3, 3)}
CASES = dict(
    [
        make_builtin_case("kishima-a"),
        make_builtin_case("kishima-b", 4000),
        make_builtin_case("kishima-b-noise", 4000),
        make_builtin_case("sum-3", 6000, noise=1.0),
        make_builtin_case("sum-5", 15000, noise=1.0),
        make_builtin_case("twin"),
        make_builtin_case("corridor", noise=1.0),
        make_builtin_case("xor", 1000, noise=0.5),
        make_builtin_case("clock"),
        make_builtin_case("switch", 3000, start=2000),
        make_builtin_case("goal", 8000, 200, 0.1),
        make_builtin_case("goal-arm", 12000, 200, 0.1),
        ("taxi", Case(partial(GymnasiumBenchmarkEnv, "Taxi-v4", TAXI, 0.95), 15000, 500, 1.0)),
        (
            "cartpole",
            Case(partial(CartPoleBenchmarkEnv, "CartPole-v1", POLE, 0.99), 15000, 1000, 0.05),
        ),
    ]
)


def run_agent(case, noise, seed, selector):
    """Each counted step's reward before noise, with the agent and the task as they then are."""
    env, relevant = case.make(reward_noise=noise), None
    options = {"oracle": {"selector": "none"}, "random": {"selector": "none", "epsilon": 1}}
    observation = env.reset(seed=seed)[0]
    for step in range(case.start + case.steps):
        if not relevant or (selector == "oracle" and env.relevant_sensors != relevant):
            relevant = env.relevant_sensors
            names = [group[0] for group in relevant] if selector in options else env.sensor_specs
            sensors = {name: env.sensor_specs[name] for name in names}
            chosen = options.get(selector, {"selector": selector})
            agent = Agent(sensors, env.action_count, env.gamma, seed, learner="model", **chosen)
        observation, reward, terminated, truncated, info = env.step(agent.act(observation))
        agent.learn(reward, observation, terminated)
        if step >= case.start:
            yield info["clean_reward"], agent, env
        if terminated or truncated:
            observation = env.reset()[0]


def count_steps_to_learn(case, steps, goal):
    window, total = deque(), 0.0
    for step, (reward, *_) in enumerate(steps, 1):
        window.append(reward)
        total += reward - (window.popleft() if step > case.window else 0)
        if step >= case.window and total >= goal * case.window:
            break
    return step


def has_relevant_sensors(agent, env):
    chosen = set(agent.sensors)
    return len(chosen) == len(env.relevant_sensors) and all(
        chosen & set(group) for group in env.relevant_sensors
    )


def compare_selectors(case, noise, seeds, selectors):
    def measure_final_reward(selector):
        runs = (run_agent(case, noise, seed, selector) for seed in range(3))
        return mean(step[0] for each in runs for step in islice(each, case.steps * 4 // 5, None))

    goal = 0.1 * measure_final_reward("random") + 0.9 * measure_final_reward("oracle")
    oracle = mean(
        count_steps_to_learn(case, run_agent(case, noise, seed, "oracle"), goal) for seed in seeds
    )
    cells = [f"{oracle:,.0f}"]
    for selector in selectors:
        right, steps = [], []
        for seed in seeds:
            history = list(run_agent(case, noise, seed, selector))
            right.append(has_relevant_sensors(*history[-1][1:]))
            steps.append(count_steps_to_learn(case, history, goal))
        cells += [f"{mean(right):.0%}", f"{mean(steps) / oracle:.2f}"]
    return cells


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=list(CASES))
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--selectors", nargs="+", default=["predictive", "correlation"])
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    headings = [
        f"{selector}: {what}" for selector in arguments.selectors for what in ("right", "steps")
    ]
    print("| Task | Reward noise | Oracle's steps |", " | ".join(headings), "|")
    print("| --- " * (3 + len(headings)) + "|")
    for name in arguments.tasks:
        for noise in (0.0, CASES[name].noise):
            cells = compare_selectors(CASES[name], noise, seeds, arguments.selectors)
            print(f"| {name} | {noise:g} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
