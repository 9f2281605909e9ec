"""Sensor selection for a task, by acting in it."""

from dataclasses import replace

from qrover.agent.agent import Agent
from qrover.core.errors import InputError, warn
from qrover.core.validation import validate_integer
from qrover.selection.offline import select_from_transitions
from qrover.selection.results import Selection, check_selector
from qrover.tasks.gym.task import Gym
from qrover.tasks.navigation.gymnasium_env import NavigationEnv
from qrover.tasks.navigation.task import Navigation
from qrover.tasks.registry import TaskLike, open_task
from qrover.tasks.sensor_benchmarks import SensorBenchmarkEnv
from qrover.tasks.task import Task

_DEFAULT_STEPS, _MIN_STEPS = 10_000, 100
_MIN_FEATURE_SELECTION_STEPS = 200


def select_for_task(
    task: TaskLike, selector: str = "predictive", steps: int | None = None, seed: int = 0
) -> Selection:
    """Select the sensors that `task` needs.

    In a built-in sensor benchmark, an `Agent` with `seed` learns for `steps` steps. In any other
    task, `steps` transitions of a random policy are passed to `select_from_transitions`.
    """
    check_selector(selector)
    steps = validate_integer("steps", _DEFAULT_STEPS if steps is None else steps, _MIN_STEPS)
    with open_task(task) as opened:
        return _select_for_open_task(opened, selector, steps, validate_integer("seed", seed, 0))


def _select_for_open_task(task: Task, selector: str, steps: int, seed: int) -> Selection:
    if isinstance(task, Navigation):
        warn("with a map, a policy reads only x, y and heading, whichever ranges are selected")
        task = Gym(NavigationEnv(task.map, task.goal, task.robot))
    if not isinstance(task, Gym):
        hints = {
            "mapless": "; pass `max_sensors=` to place sonars",
            "point_goal": "; a map needs a goal, as `goal=`",
        }
        hint = hints.get(task.kind, "")
        raise InputError(f"task {task.name} has no sensors to select from{hint}")
    if isinstance(task.env, SensorBenchmarkEnv):
        return train_agent(task.env, steps, seed, selector).selection()
    names = [feature.name for feature in task.features]
    selection = select_from_transitions(task.collect_random_transitions(steps), names, selector)
    scores = (  # A discrete feature needs a bin for each declared value, observed or not.
        replace(score, bins=feature.to_discrete_axis().bins) if feature.is_discrete else score
        for score, feature in zip(selection.scores, task.features, strict=True)
    )
    return replace(selection, scores=tuple(scores))


def select_task_features(task: Gym, steps: int) -> list[str]:
    """Return the features to learn with, from `steps` random steps; all if those are too few."""
    names = [feature.name for feature in task.features]
    if steps < _MIN_FEATURE_SELECTION_STEPS:
        return names
    return select_from_transitions(task.collect_random_transitions(steps), names).sensors


def train_agent(env: SensorBenchmarkEnv, steps: int, seed: int, selector: str) -> Agent:
    """Return a new agent that has learned in `env` for `steps` steps."""
    agent = Agent(env.sensor_specs, env.action_count, env.gamma, seed, selector=selector)
    observation = env.reset(seed=seed)[0]
    for _ in range(steps):
        observation, reward, terminated, truncated, _ = env.step(agent.act(observation))
        agent.learn(reward, observation, terminated)
        if terminated or truncated:
            observation = env.reset()[0]
    return agent
