"""The paper's experiment: learning to move away from one wall (task A) or two (task B)."""

from functools import partial
from typing import Any, NamedTuple

from qrover.papers.jobs import Job, Record
lazy from qrover.agent.agent import Agent
lazy from qrover.tasks.sensor_benchmarks import make_sensor_benchmark

TASKS = {"A": "kishima-a", "B": "kishima-b"}
BLOCK_STEPS = 100  # For each point of a learning curve.

ALL_SENSORS, WITH_SELECTION, DEFAULT_AGENT = "All sensors", "With selection", "qrover's default"
_TABLE_1 = {"learner": "q", "epsilon": 0.1, "alpha": 0.7, "threshold": 0.6}
_AGENT_OPTIONS: dict[str, dict[str, Any]] = {
    ALL_SENSORS: _TABLE_1 | {"selector": "none"},
    WITH_SELECTION: _TABLE_1 | {"selector": "correlation"},
    DEFAULT_AGENT: {},
}

# The paper does not say how unvisited actions are chosen. Each variant has its `untried_first`.
AS_WRITTEN, AT_RANDOM, IN_ORDER = (
    "as written",
    "untried first, at random",
    "untried first, in order",
)
TIE_BREAK_VARIANTS: dict[str, bool | str] = {
    AS_WRITTEN: False,
    AT_RANDOM: True,
    IN_ORDER: "in order",
}


class ExperimentConfig(NamedTuple):
    """The paper runs 20,000 steps, and discusses the first 5,000."""

    seeds: int = 48
    early_steps: int = 5000
    total_steps: int = 20_000


QUICK_CONFIG = ExperimentConfig(seeds=4, early_steps=500, total_steps=2000)


def create_jobs(config: ExperimentConfig) -> list[Job]:
    """Allocate most seeds to the early steps, which the claims concern and which vary most."""

    def divide_seeds(divisor: int) -> int:
        return max(config.seeds // divisor, 2)

    full_runs = [config.total_steps] * divide_seeds(6)
    run_lengths = {
        AS_WRITTEN: full_runs + [config.early_steps] * (config.seeds - len(full_runs)),
        AT_RANDOM: [config.early_steps] * divide_seeds(4),
        IN_ORDER: [config.early_steps] * divide_seeds(2),
    }
    return [
        *(
            partial(run_agent, task, DEFAULT_AGENT, AS_WRITTEN, seed, config.total_steps)
            for task in TASKS
            for seed in range(divide_seeds(12))
        ),
        *(
            partial(run_agent, task, agent_name, variant, seed, steps)
            for variant in TIE_BREAK_VARIANTS
            for task in TASKS
            for agent_name in (ALL_SENSORS, WITH_SELECTION)
            for seed, steps in enumerate(run_lengths[variant])
        ),
    ]


def run_agent(task: str, agent_name: str, variant: str, seed: int, steps: int) -> Record:
    """Record each block's mean reward, and whether exactly the relevant sensors are selected."""
    env = make_sensor_benchmark(TASKS[task])
    relevant = [group[0] for group in env.relevant_sensors]
    options: dict[str, Any] = _AGENT_OPTIONS[agent_name] | {
        "untried_first": TIE_BREAK_VARIANTS[variant]
    }
    agent = Agent(env.sensor_specs, env.action_count, seed=seed, **options)
    observation, _ = env.reset(seed=seed)
    mean_rewards, is_correct = [], []
    for _ in range(steps // BLOCK_STEPS):
        total = 0.0
        for _ in range(BLOCK_STEPS):
            observation, reward, *_ = env.step(agent.act(observation))
            agent.learn(reward, observation)
            total += reward
        mean_rewards.append(total / BLOCK_STEPS)
        is_correct.append(agent.sensors == relevant)
    return {
        "task": task, "agent": agent_name, "reading": variant, "seed": seed, "steps": steps,
        "rewards": mean_rewards, "right": is_correct,
    }  # fmt: skip
