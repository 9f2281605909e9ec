"""The time of `Agent.act` plus `Agent.learn` with 18 sensors, selection included.

python benchmarks/sensors_speed.py
"""

import statistics
from time import process_time

from qrover.agent.agent import Agent
from qrover.tasks.sensor_benchmarks import make_sensor_benchmark

CASES = [
    ("kishima-b-noise", {}, 20_000),
    ("kishima-b-noise", {"reward_noise": 2.0}, 20_000),
    ("goal", {"noise": 16}, 20_000),
    ("kishima-b-noise", {}, 2_000),
    ("kishima-b-noise", {}, 100_000),
]


def measure_step_microseconds(name, options, steps, seed):
    """Return the mean CPU time of a step over a new agent's first `steps` steps.

    The transitions are recorded and then replayed to an agent with the same seed, which excludes
    the environment's time.
    """
    env = make_sensor_benchmark(name, **options)
    agent, replica = (Agent(env.sensor_specs, env.action_count, env.gamma, seed) for _ in range(2))
    observation, transitions = env.reset(seed=seed)[0], []
    for _ in range(steps):
        action = agent.act(observation)
        next_observation, reward, terminated, truncated, _ = env.step(action)
        agent.learn(reward, next_observation, terminated)
        transitions.append((observation, action, reward, next_observation, terminated))
        observation = env.reset()[0] if terminated or truncated else next_observation
    start = process_time()
    for observation, action, reward, next_observation, terminated in transitions:
        assert replica.act(observation) == action
        replica.learn(reward, next_observation, terminated)
    return (process_time() - start) / steps * 1e6


def main():
    print("| Task | Options | Steps | µs a step |\n| --- | --- | --- | --- |")
    for name, options, steps in CASES:
        median = statistics.median(
            measure_step_microseconds(name, options, steps, seed) for seed in range(5)
        )
        print(f"| {name} | {options or ''} | {steps:,} | {median:.1f} |")


if __name__ == "__main__":
    main()
