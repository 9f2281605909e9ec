"""`PointGoal`: driving to any goal on a map."""

import itertools
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np

from qrover.control.goals import load_goals, validate_goal
from qrover.control.navigator import Navigator
from qrover.control.settings import get_setting_specs
from qrover.control.static_layer import rasterize_keepout_mask
from qrover.core.arrays import Array
from qrover.core.errors import InputError, format_unknown_name
from qrover.core.metrics import COLLIDED, TRUNCATED, sum_episode_stats
from qrover.core.progress import LOGGER
from qrover.core.rng import derive_seed
from qrover.core.settings import Setting, Settings
from qrover.learning.learner import LearnerSpec
from qrover.learning.policy import Policy
from qrover.learning.rollout import UNLIMITED
from qrover.maps.builtin import BUILTIN_MAPS
from qrover.maps.grid import FREE, Map, Pose2D
from qrover.maps.load import resolve_map
from qrover.maps.raycast import make_obstacle_grid
from qrover.robot.spec import Robot, load_robot
from qrover.tasks.point_goal.episodes import Episode, drive_episode
from qrover.tasks.point_goal.hints import PointGoalHints
from qrover.tasks.point_goal.learner import NavigatorLearner
from qrover.tasks.point_goal.policy import NavigatorPolicy
from qrover.tasks.point_goal.scenarios import (
    PATH_LENGTHS_M,
    SCENARIO_TYPES,
    Scenario,
    ScenarioSampler,
    ScenarioType,
)
from qrover.tasks.point_goal.score import STATS_DTYPE, NavigatorScore, summarize_episode
from qrover.tasks.point_goal.simulator import ClosedLoopSimulator
from qrover.tasks.task import Budgets, EvaluationBudget, Task

MIXED = "mixed"
_MIXED_SCENARIOS = ("static", "clutter", "people", "crowded")
# An episode times out after this many seconds plus a multiple of its path's time at cruising speed.
_BASE_TIMEOUT_S, _TIMEOUT_FACTOR, _MAX_CRUISING_MPS = 30.0, 5, 0.5
_TEST_STEPS, _TEST_EPISODE_LIMITS = 5000, (10, 100)
_TUNING_STEPS = 40_000  # About 150 episodes in a house.


class PointGoal(Task):
    """Random starts and goals on `map`, driven by a `Navigator` in a closed-loop simulator.

    `keepout`, `goals`, `resolution` and `yaw` are those of `Navigator`. `scenario` says what the
    episodes contain: "static", "clutter" (obstacles that the map lacks), "people", "crowded"
    (both), "unknown" (the navigator gets no map), or "mixed" for a draw among the first four. A
    step is one control period.
    """

    kind = "point_goal"
    has_noise = True
    compiled = False  # Part of each step runs in Python.
    episode_stats_dtype = STATS_DTYPE

    def __init__(
        self,
        map: str | Path | Map,
        robot: str | Path | Robot | Mapping[str, Any] | None = None,
        *,
        keepout: str | Path | Map | None = None,
        goals: str | Path | Mapping[str, Any] | None = None,
        scenario: str = MIXED,
        resolution: float | None = None,
        yaw: str | None = None,
    ) -> None:
        if scenario not in (*SCENARIO_TYPES, MIXED):
            raise InputError(format_unknown_name("scenario", scenario, [*SCENARIO_TYPES, MIXED]))
        self.map, self.scenario = resolve_map(map, resolution, yaw), scenario
        self.name, self.robot = self.map.name, load_robot(robot)
        self.keepout = None if keepout is None else resolve_map(keepout, yaw=yaw)
        self.goals = load_goals(goals)
        if not self.goals and isinstance(map, str) and map in BUILTIN_MAPS:
            self.goals = load_goals({"goal": BUILTIN_MAPS[map].goal})

        self._area = self.map.crop(self.robot.border_m)
        occupied = self._area.cells != FREE
        blocked = (
            occupied | rasterize_keepout_mask(self.keepout, self._area)
            if self.keepout
            else occupied
        )
        self._sampler = ScenarioSampler(blocked, self._area.resolution, self.robot, self.name)
        self._grid = make_obstacle_grid(occupied, self._area.resolution)
        self.limit = self._count_max_steps(PATH_LENGTHS_M[1])
        self.budgets = self._choose_budgets()

    def create_navigator(self, settings: Settings | None = None, has_map: bool = True) -> Navigator:
        """Return a navigator with this task's map, robot, keepout mask and named goals."""
        grid = self.map if has_map else None
        return Navigator(
            grid, self.robot, settings=settings, keepout=self.keepout, goals=self.goals
        )

    # Simulation.

    def create_simulator(
        self, scenario: Scenario, seed: int = 0, noise: bool = True
    ) -> ClosedLoopSimulator:
        return ClosedLoopSimulator(self.robot, self._grid, self._area.origin, scenario, seed, noise)

    def create_scenario(
        self,
        start: tuple[float, ...],
        goal: tuple[float, ...],
        scenario: str = "static",
        seed: int = 0,
    ) -> Scenario:
        """Return a scenario from `start`, (x, y, heading), to `goal`, both in the map's frame."""
        if scenario not in SCENARIO_TYPES:
            raise InputError(format_unknown_name("scenario", scenario, SCENARIO_TYPES))
        start, goal = validate_goal(start, "start"), validate_goal(goal)
        if not self.map.is_free(*start[:2]):
            raise InputError(f"start must be in the map's free space, got {start}")
        frame, rng = self._area.origin, np.random.default_rng(derive_seed(seed, "scenario"))
        grid_start = (*frame.to_grid(*start[:2]), (*start, 0.0)[2] - frame.yaw)
        grid_goal = frame.to_grid(*goal[:2])
        return self._sampler.sample_between(grid_start, grid_goal, SCENARIO_TYPES[scenario], rng)

    def drive_scenario(
        self,
        navigator: Navigator,
        scenario: Scenario,
        seed: int = 0,
        noise: bool = True,
        heading: float | None = None,
        max_steps: int = UNLIMITED,
    ) -> Episode:
        """Reset `navigator`, and drive it to the scenario's goal and to `heading` if given."""
        goal = (*self._area.origin.to_map(*scenario.goal), *([] if heading is None else [heading]))
        max_steps = min(max_steps, self._count_max_steps(scenario.safe_length, scenario.has_map))
        navigator.reset()
        simulator = self.create_simulator(scenario, seed, noise)
        return drive_episode(navigator, simulator, goal, max_steps, scenario.shortest_length)

    def simulate_episodes(
        self, policy: Policy, seed: int, noise: bool = True, steps: int = UNLIMITED
    ) -> Iterator[Episode]:
        """Yield episodes until they have taken `steps`, which may truncate the last one.

        Each one's scenario and noise depend only on `seed` and its index.
        """
        if not isinstance(policy, NavigatorPolicy):
            raise InputError(
                f"the policy reads {', '.join(policy.inputs)}, so it is not a navigator and cannot "
                f"drive to any goal on {self.name}; evaluate it on a task of its own kind"
            )
        navigator = self.create_navigator(policy.settings, self.scenario != "unknown")
        for index in itertools.count():
            if steps <= 0:
                return
            rng = np.random.default_rng(derive_seed(seed, "scenario", index))
            scenario = self._sampler.sample(self._draw_scenario_type(rng), rng)
            noise_seed = derive_seed(seed, "noise", index)
            episode = self.drive_scenario(navigator, scenario, noise_seed, noise, max_steps=steps)
            steps -= len(episode.times) - 1
            yield episode

    # The interface of a task.

    def get_setting_specs(self, learner: LearnerSpec, steps: int | None) -> dict[str, Setting]:
        if not learner.is_model_based:
            raise InputError(
                f"a navigator learns a motion model, so `learner={learner.name!r}` does not apply; "
                "leave it out, or give `goal=` to learn a table for one goal"
            )
        return get_setting_specs(self.robot)

    def check_settings(self, settings: Settings) -> None:
        self.create_navigator(settings)  # It rejects a named goal that is off the map.

    def create_learner(
        self, learner: LearnerSpec, settings: Settings, seed: int, workers: int
    ) -> NavigatorLearner:
        return NavigatorLearner(settings)

    def get_tuning_hints(self, learner: LearnerSpec) -> PointGoalHints:
        return PointGoalHints(self)

    def evaluate_policy(
        self, policy: Policy, budget: EvaluationBudget, seed: int, noise: bool = False
    ) -> tuple[Array, int]:
        stats, steps = np.zeros(COLLIDED + 1, STATS_DTYPE), 0
        episodes = self.simulate_episodes(policy, seed, noise, budget.steps)
        for done, episode in enumerate(itertools.islice(episodes, budget.episodes), 1):
            steps += len(episode.times) - 1
            if steps < budget.steps or episode.status != TRUNCATED:  # Else the budget ended it.
                episode_stats = summarize_episode(episode, self.robot.max_linear_mps)
                stats = sum_episode_stats([stats, episode_stats])
            if 1 < budget.episodes < UNLIMITED:
                progress = {"done": done, "total": budget.episodes}
                LOGGER.info("episode %d of %d", done, budget.episodes, extra=progress)
        return stats, steps

    def compute_score(self, episode_stats: Array) -> NavigatorScore:
        return NavigatorScore.from_episode_stats(episode_stats)

    def to_metadata(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "limit": self.limit,
            "scenario": self.scenario,
            "area_m2": round(self._sampler.area_m2, 2),
            **_describe_frame(self.map),
            "robot": self.robot.model_dump(mode="json"),
            "goals": {name: list(goal) for name, goal in self.goals.items()},
            "keepout": self.keepout and _describe_frame(self.keepout),
        }

    def to_arrays(self) -> dict[str, Array]:
        return {"cells": self.map.cells} | ({"keepout": self.keepout.cells} if self.keepout else {})

    @classmethod
    def from_saved(cls, metadata: Mapping[str, Any], arrays: Mapping[str, Array]) -> Self:
        def restore_map(frame: Mapping[str, Any], key: str) -> Map:
            return Map(metadata["name"], arrays[key], frame["resolution"], Pose2D(*frame["origin"]))

        return cls(
            restore_map(metadata, "cells"),
            Robot(**metadata["robot"]),
            keepout=restore_map(metadata["keepout"], "keepout") if metadata["keepout"] else None,
            goals={**metadata["goals"]},
            scenario=metadata["scenario"],
        )

    def _draw_scenario_type(self, rng: np.random.Generator) -> ScenarioType:
        name = rng.choice(_MIXED_SCENARIOS)  # Always drawn, so that all types share their starts.
        return SCENARIO_TYPES[name if self.scenario == MIXED else self.scenario]

    def _count_max_steps(self, path_length: float, has_map: bool = True) -> int:
        path_length = path_length if math.isfinite(path_length) else PATH_LENGTHS_M[1]
        path_seconds = path_length / min(self.robot.max_linear_mps, _MAX_CRUISING_MPS)
        timeout = _BASE_TIMEOUT_S + _TIMEOUT_FACTOR * path_seconds * (1 if has_map else 2)
        return math.ceil(timeout / self.robot.control_period_s)

    def _choose_budgets(self) -> Budgets:
        """Size the test by steps, so that it takes about as long for a slow robot as a fast one."""
        typical_length = min(math.sqrt(self._sampler.area_m2), PATH_LENGTHS_M[1] / 2)
        typical_seconds = 3 + 1.3 * typical_length / self.robot.max_linear_mps
        episodes = _TEST_STEPS * self.robot.control_period_s / typical_seconds
        test = EvaluationBudget(int(np.clip(episodes, *_TEST_EPISODE_LIMITS)), UNLIMITED)
        return Budgets(test, test, test, tuning_steps=_TUNING_STEPS, evaluation_episodes=100)


def _describe_frame(grid: Map) -> dict[str, Any]:
    return {"resolution": grid.resolution, "origin": list(grid.origin)}
