"""Reaching a nearby goal without a map."""

import copy
import math
import threading
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from qrover.core.arrays import Array
from qrover.core.errors import InputError, warn
from qrover.core.metrics import Score
from qrover.core.settings import Setting, Settings
from qrover.core.validation import validate_integer
from qrover.encoders.encoder import Encoder
from qrover.encoders.scan_encoder import ScanEncoder
from qrover.learning.learner import LearnerSpec
from qrover.learning.tabular_env import TabularEnv
from qrover.maps.generator import generate_plan
from qrover.maps.grid import Map, Pose2D
from qrover.maps.load import resolve_map
from qrover.robot.beams import get_beam_angles
from qrover.robot.clearance import crop_to_usable_space
from qrover.robot.spec import ACTIONS, LEFT, Robot, load_robot
from qrover.tasks.mapless.encoder_factory import build_scan_encoder
from qrover.tasks.mapless.env_factory import MaplessTabularEnv, build_simulator
from qrover.tasks.mapless.hints import MaplessHints
from qrover.tasks.mapless.obstacle_memory import build_memory_machine
from qrover.tasks.mapless.rewards import Rewards, make_rewards
from qrover.tasks.mapless.scenario_sampler import MIN_DISTANCE
from qrover.tasks.mapless.scenarios import ScenarioSet, build_scenarios
from qrover.tasks.mapless.settings import (
    get_mapless_specs,
)
from qrover.tasks.tabular_task import TabularTask
from qrover.tasks.task import Budgets, EvaluationBudget
from qrover.tasks.trajectories import Trajectory, record_trajectories

MapLike = str | Path | Map

_MAX_EPISODE_METERS = 40  # The episode limit is the number of steps that this distance takes.
_GOALS_PER_TRAINING_PLAN, _STARTS_PER_TEST_PLAN, _ANCHORS_ON_USER_MAPS = 12, 24, 2000
_MAX_PLANS = 2000
_CHUNK_STEPS, _MAX_TRAINING_STEPS = 200_000, 24_000_000
_ENV_COUNT = 8  # So few that the cells around all the robots stay in the processor's cache.
_MODEL_STEPS_PER_STATE, _MIN_MODEL_STEPS = 500, 6_000_000

_build_lock = threading.Lock()


class MaplessEpisode(NamedTuple):
    """An episode on an occupancy grid. Positions are meters from its corner."""

    occupied: Array
    resolution: float
    trajectory: Trajectory
    goal: Array


class Mapless(TabularTask):
    """Goals 1 to 4 m away, reached by the ranges and the goal's bearing and distance alone.

    It trains on `plans` generated floor plans, and is evaluated on as many others. Given a map or a
    list of maps as `on`, it uses those for both; `resolution` and `yaw` are as in `load_map`.
    """

    kind = "mapless"
    has_noise = True
    budgets = Budgets(
        validation=EvaluationBudget(4000, 400_000),
        trial=EvaluationBudget(16_000, 2_400_000),
        tuning_steps=300_000_000,
        min_trial_steps=7_000_000,
    )

    def __init__(
        self,
        on: MapLike | Iterable[MapLike] | None = None,
        robot: str | Path | Robot | Mapping[str, Any] | None = None,
        resolution: float | None = None,
        plans: int = 64,
        yaw: str | None = None,
    ) -> None:
        self.robot = _check_front_beam(load_robot(robot))
        self.limit = math.ceil(round(_MAX_EPISODE_METERS / self.robot.step_m, 6))
        self.plans = validate_integer("plans", plans, 1, _MAX_PLANS)
        sources = [on] if isinstance(on, MapLike) else list(() if on is None else on)
        for name, value in (("resolution", resolution), ("yaw", yaw)):
            if value is not None and not sources:
                raise InputError(f"`{name}=` applies only to the maps of `on=`, and there are none")
        self.maps = [
            crop_to_usable_space(resolve_map(source, resolution, yaw), self.robot)
            for source in sources
        ]
        map_names = self.maps[0].name if len(self.maps) == 1 else f"{len(self.maps)} maps"
        self.name = f"mapless on {map_names}" if self.maps else "mapless"
        self._scenario_sets: dict[bool, ScenarioSet] = {}
        if self.maps:
            self.get_scenarios(for_training=False)  # Rejects a map that has no scenario.

    def with_sensors(self, robot: Robot) -> Self:
        """Return a copy that shares the scenarios, for a robot that differs in its sensors only."""
        task = copy.copy(self)
        task.robot = _check_front_beam(robot)
        return task

    def get_scenarios(self, for_training: bool) -> ScenarioSet:
        """Return the scenarios for training or for evaluation. They do not depend on a seed."""
        with _build_lock:
            if for_training not in self._scenario_sets:
                self._scenario_sets[for_training] = self._build_scenarios(for_training)
            return self._scenario_sets[for_training]

    def _build_scenarios(self, for_training: bool) -> ScenarioSet:
        seeds = range(int(for_training), 2 * self.plans, 2)  # Odd to train on, even to evaluate on.
        maps = self.maps or [generate_plan(seed).map.crop(self.robot.border_m) for seed in seeds]
        anchors_per_plan = _GOALS_PER_TRAINING_PLAN if for_training else _STARTS_PER_TEST_PLAN
        anchor_count = _ANCHORS_ON_USER_MAPS if self.maps else anchors_per_plan * self.plans
        result = build_scenarios(maps, self.robot.radius_m, anchor_count, for_training)
        problem = (
            f"no two points {MIN_DISTANCE:g} m apart between which a robot of radius "
            f"{self.robot.radius_m:g} m can drive"
        )
        for index, grid in enumerate(self.maps):
            if index not in result.scenarios["map_index"]:
                raise InputError(f"{grid.name} has {problem}; check its resolution and `negate`")
        if not len(result.scenarios):
            raise InputError(f"the generated plans have {problem}; give a map to train on as `on=`")
        return result

    def get_setting_specs(self, learner: LearnerSpec, steps: int | None) -> dict[str, Setting]:
        return get_mapless_specs(self.robot, learner.settings)

    def get_tuning_hints(self, learner: LearnerSpec) -> MaplessHints:
        return MaplessHints(self.robot, learner)

    def make_training_env(self, learner: LearnerSpec, settings: Settings) -> TabularEnv:
        encoder, rewards = build_scan_encoder(self.robot, settings), make_rewards(settings)
        scenario_set = self.get_scenarios(for_training=True)
        simulator = build_simulator(
            scenario_set,
            self.robot,
            encoder,
            rewards,
            settings["noise"],
            settings["margin"],
            build_memory_machine(self.robot, settings),
        )
        max_steps = _MAX_TRAINING_STEPS
        if learner.is_model_based:
            max_steps = min(
                max(_MODEL_STEPS_PER_STATE * encoder.state_count, _MIN_MODEL_STEPS), max_steps
            )
        return MaplessTabularEnv(
            env=simulator, encoder=encoder, choices=ACTIONS, limit=self.limit,
            fallback_action=LEFT, chunk_steps=_CHUNK_STEPS, max_steps=max_steps,
            max_env_count=_ENV_COUNT,
        )  # fmt: skip

    def make_evaluation_env(self, encoder: Encoder, choices: Array, noise: bool) -> TabularEnv:
        if not isinstance(encoder, ScanEncoder) or not np.array_equal(choices, ACTIONS):
            raise InputError(
                f"the policy reads {', '.join(encoder.inputs)}, not ranges and a goal's bearing"
            )
        rewards = Rewards(collision=-2.0 * self.limit)
        scenario_set = self.get_scenarios(for_training=False)
        simulator = build_simulator(scenario_set, self.robot, encoder, rewards, noise)
        return TabularEnv(
            simulator,
            encoder,
            ACTIONS,
            self.limit,
            chunk_steps=_CHUNK_STEPS,
            max_env_count=_ENV_COUNT,
        )

    def compute_score(self, episode_stats: Array) -> Score:
        return Score.from_goal_outcomes(episode_stats, self.limit)

    def sample_trajectories(
        self, encoder: Encoder, table: Array, count: int, seed: int
    ) -> list[MaplessEpisode]:
        """Return the first `count` episodes of a noise-free evaluation."""
        env, episodes = self.make_evaluation_env(encoder, ACTIONS, noise=False), []
        scenario_set = self.get_scenarios(for_training=False)
        is_occupied = scenario_set.free_sizes[:, :, 0] == 0
        for trajectory in record_trajectories(env, table, count, seed):
            scenario = scenario_set.scenarios[trajectory.scenario]
            rows = slice(*scenario_set.first_rows[scenario.map_index :][:2])
            offset = np.array([0, rows.start * scenario.resolution])
            trajectory.path[:] -= offset
            goal = (scenario.goal_x, scenario.goal_y) - offset
            episodes.append(
                MaplessEpisode(is_occupied[rows], scenario.resolution, trajectory, goal)
            )
        return episodes

    def estimate_returns(self, settings: Settings) -> dict[str, float]:
        """Return the return of "crashing", and a lower bound on that of "turning" from a wall."""
        turn_count = min(1 / max(1 - settings["gamma"], 1e-9), self.limit)
        return {
            "crashing": settings["collision_reward"],
            "turning": settings["turn_reward"] * turn_count,
        }

    def check_settings(self, settings: Settings) -> None:
        build_scan_encoder(self.robot, settings)  # Rejects too many states.
        returns = self.estimate_returns(settings)
        if returns["crashing"] > returns["turning"]:
            warn(
                f"with these rewards crashing has a return of {returns['crashing']:.4g} and "
                f"turning from a wall as little as {returns['turning']:.4g}, so the robot may "
                "learn crashing; lower collision_reward"
            )

    def to_metadata(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "limit": self.limit,
            "plans": self.plans,
            "maps": [
                {"name": grid.name, "resolution": grid.resolution, "origin": list(grid.origin)}
                for grid in self.maps
            ],
            "robot": self.robot.model_dump(mode="json"),
        }

    def to_arrays(self) -> dict[str, Array]:
        return {f"cells_{index}": grid.cells for index, grid in enumerate(self.maps)}

    @classmethod
    def from_saved(cls, metadata: Mapping[str, Any], arrays: Mapping[str, Array]) -> Self:
        maps = [
            Map(
                entry["name"],
                arrays[f"cells_{index}"],
                entry["resolution"],
                Pose2D(*entry["origin"]),
            )
            for index, entry in enumerate(metadata["maps"])
        ]
        return cls(maps, Robot(**metadata["robot"]), plans=metadata["plans"])


def _check_front_beam(robot: Robot) -> Robot:
    if not any(math.cos(angle) > 0.5 for angle in get_beam_angles(robot).values()):
        raise InputError(
            f"{robot.name} has no beam within 60° of straight ahead, so without a map it would "
            "drive blind; check its beams_deg, lidar_yaw_deg and lidar_fov_deg"
        )
    return robot
