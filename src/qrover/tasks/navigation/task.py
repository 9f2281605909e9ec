"""Reaching one goal from anywhere on a known map."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from qrover.core.arrays import Array
from qrover.core.errors import InputError, warn
from qrover.core.metrics import Score
from qrover.core.rng import derive_seed
from qrover.core.settings import Setting, Settings
from qrover.core.validation import validate_integer
from qrover.encoders.encoder import Encoder
from qrover.encoders.pose_encoder import PoseGrid
from qrover.learning.learner import Learner, LearnerSpec
from qrover.learning.tabular_env import TabularEnv
from qrover.maps.builtin import BUILTIN_MAPS
from qrover.maps.grid import Map, Pose2D
from qrover.maps.load import resolve_map
from qrover.robot.clearance import get_required_gap
from qrover.robot.spec import ACTIONS, LEFT, Robot, load_robot
from qrover.tasks.navigation.complexity import Complexity, measure_complexity
from qrover.tasks.navigation.discretization import build_pose_grid
from qrover.tasks.navigation.env_factory import (
    NavigationTabularEnv,
    build_evaluation_simulator,
    build_training_simulator,
)
from qrover.tasks.navigation.free_space import FreeSpace
from qrover.tasks.navigation.goal import validate_goal
from qrover.tasks.navigation.hints import NavigationHints
from qrover.tasks.navigation.model_learner import PoseModelLearner
from qrover.tasks.navigation.rewards import compute_discounted_sum, get_collision_reward
from qrover.tasks.navigation.settings import (
    count_states,
    get_baseline_settings,
    get_navigation_specs,
)
from qrover.tasks.tabular_task import TabularTask
from qrover.tasks.task import Budgets, EvaluationBudget
from qrover.tasks.trajectories import Trajectory, record_trajectories

MAX_STATES = 100_000_000
_MIN_DEFAULT_LIMIT, _MAX_LIMIT = 250, 10_000_000


class Navigation(TabularTask):
    """A robot, a map, and a goal in the map's frame.

    `map` is a built-in name, a file or a `Map`; `resolution` and `yaw` are as in `load_map`. A
    built-in map has a default goal and robot. `limit` is the maximum episode length in actions, by
    default three times that of the longest path.
    """

    kind = "navigation"
    has_noise = True
    has_generative_model = True

    def __init__(
        self,
        map: str | Path | Map,
        goal: Sequence[float] | None = None,
        robot: str | Path | Robot | Mapping[str, Any] | None = None,
        resolution: float | None = None,
        limit: int | None = None,
        yaw: str | None = None,
    ) -> None:
        self.map = resolve_map(map, resolution, yaw)
        self.name = self.map.name
        if builtin := BUILTIN_MAPS.get(map) if isinstance(map, str) else None:
            goal = builtin.goal if goal is None else goal
            robot, limit = robot or builtin.robot, builtin.limit if limit is None else limit
        self.goal = validate_goal(goal)
        self.robot = load_robot(robot)
        self.free_space = space = FreeSpace(self.map, self.robot, self.goal)
        self.max_path_actions = self._estimate_action_count(space.max_path_length)
        limit = max(_MIN_DEFAULT_LIMIT, 3 * self.max_path_actions) if limit is None else limit
        self.limit = validate_integer("limit", limit, 1, _MAX_LIMIT)
        self.budgets = Budgets(
            validation=EvaluationBudget(4000, 4000 * self.max_path_actions),
            trial=EvaluationBudget(16_000, 16_000 * self.max_path_actions),
            test=EvaluationBudget(10_000, 10_000 * self.limit),
            tuning_steps=int(round(6.3e8 * (space.area / 150) ** 0.6, -3)),
        )
        self._grid_cache: dict[tuple[float, int, int], tuple[PoseGrid, Array]] = {}
        if space.unreachable_area >= max(0.25, 0.005 * space.area):
            warn(
                f"{space.unreachable_area:.1f} m² of free space has no path to the goal that is "
                f"{get_required_gap(self.robot):.2f} m wide; the score covers the other "
                f"{space.area:.1f} m²"
            )

    @cached_property
    def complexity(self) -> Complexity:
        return measure_complexity(self.free_space)

    def get_setting_specs(self, learner: LearnerSpec, steps: int | None) -> dict[str, Setting]:
        space, predicted = self.free_space, self.get_tuning_hints(learner).predict_settings(steps)
        defaults = predicted[0] if predicted else get_baseline_settings(space, learner, steps)
        return get_navigation_specs(space, learner, defaults)

    def get_tuning_hints(self, learner: LearnerSpec) -> NavigationHints:
        return NavigationHints(self, learner)

    def create_learner(
        self, learner: LearnerSpec, settings: Settings, seed: int, workers: int
    ) -> Learner:
        if not learner.is_model_based:
            return super().create_learner(learner, settings, seed, workers)
        env = self.make_training_env(learner, settings)
        return PoseModelLearner(env, settings, derive_seed(seed, "learning"), workers)

    def make_training_env(self, learner: LearnerSpec, settings: Settings) -> NavigationTabularEnv:
        if (state_count := count_states(self.free_space, settings)) > MAX_STATES:
            raise InputError(
                f"these settings give {state_count:,} states, and the maximum is {MAX_STATES:,}; "
                "set a larger `cell` or fewer `sectors`"
            )
        grid, cells = self._get_pose_grid(settings)
        # A turn's slip has zero mean, but a model from a few samples would mistake it for a gain.
        simulator = build_training_simulator(
            self.free_space, grid, cells, self.limit, settings, not learner.is_model_based
        )
        min_value = compute_discounted_sum(
            settings["turn_reward"], settings["gamma"], 3 * self.limit
        )
        # From a lower bound, values propagate from the goal; from 0, all would first have to fall.
        return NavigationTabularEnv(
            simulator,
            grid,
            ACTIONS,
            self.limit,
            fallback_action=LEFT,
            initial_value=min_value,
        )

    def _get_pose_grid(self, settings: Settings) -> tuple[PoseGrid, Array]:
        """Cache the latest grid, which the genetic tuner requests in each of its short trials."""
        key = settings["cell"], settings["sectors"], settings["split"]
        result = self._grid_cache.get(key) or build_pose_grid(self.free_space, *key)
        self._grid_cache = {key: result}
        return result

    def make_evaluation_env(self, encoder: Encoder, choices: Array, noise: bool) -> TabularEnv:
        if not isinstance(encoder, PoseGrid) or not np.array_equal(choices, ACTIONS):
            raise InputError(f"the policy reads {', '.join(encoder.inputs)}, not a pose on a map")
        simulator = build_evaluation_simulator(self.free_space, encoder, self.limit, noise)
        return TabularEnv(simulator, encoder, ACTIONS, self.limit)

    def compute_score(self, episode_stats: Array) -> Score:
        return Score.from_goal_outcomes(episode_stats, self.limit)

    def sample_trajectories(
        self, encoder: Encoder, table: Array, count: int, seed: int, noise: bool = False
    ) -> Iterator[Trajectory]:
        """Yield the first `count` episodes of an evaluation, in the frame of `free_space`."""
        env = self.make_evaluation_env(encoder, ACTIONS, noise)
        return record_trajectories(env, table, count, seed)

    def simulate_from_poses(
        self, encoder: Encoder, table: Array, poses: Array
    ) -> Iterator[Trajectory]:
        """Yield a noise-free episode from each of (n, 3) `poses`: x, y and a heading in turns."""
        env = self.make_evaluation_env(encoder, ACTIONS, noise=False)
        return record_trajectories(env, table, len(poses), 0, poses * (1, 1, math.tau))

    def estimate_returns(self, settings: Settings, path_length: float) -> dict[str, float]:
        """Estimate the returns of "arriving", "crashing" and "spinning" from `path_length` m."""
        gamma, step_count = settings["gamma"], self._estimate_action_count(path_length) - 1
        path_return = compute_discounted_sum(settings["forward_reward"], gamma, step_count)
        return {
            "arriving": path_return + gamma**step_count * settings["goal_reward"],
            "crashing": get_collision_reward(settings, self.limit),
            "spinning": compute_discounted_sum(settings["turn_reward"], gamma, 100 * self.limit),
        }

    def check_settings(self, settings: Settings) -> None:
        returns = self.estimate_returns(settings, self.free_space.max_path_length)
        for behavior, name in (("crashing", "collision_reward"), ("spinning", "turn_reward")):
            if returns[behavior] > returns["arriving"]:
                warn(
                    f"with these rewards {behavior} has a return of {returns[behavior]:.4g} and "
                    f"the path from the farthest start only {returns['arriving']:.4g}, so the "
                    f"robot will learn {behavior}; lower {name}"
                )

    def _estimate_action_count(self, path_length: float) -> int:
        return math.ceil(1.1 * (path_length / self.robot.step_m) + 360 / self.robot.turn_deg)

    def to_metadata(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "goal": list(self.goal),
            "limit": self.limit,
            "area_m2": round(self.free_space.area, 2),
            "unreachable_m2": round(self.free_space.unreachable_area, 2),
            "resolution": self.map.resolution,
            "origin": list(self.map.origin),
            "robot": self.robot.model_dump(mode="json"),
        }

    def to_arrays(self) -> dict[str, Array]:
        return {"cells": self.map.cells}

    @classmethod
    def from_saved(cls, metadata: Mapping[str, Any], arrays: Mapping[str, Array]) -> Self:
        grid = Map(
            metadata["name"], arrays["cells"], metadata["resolution"], Pose2D(*metadata["origin"])
        )
        return cls(grid, metadata["goal"], Robot(**metadata["robot"]), limit=metadata["limit"])
