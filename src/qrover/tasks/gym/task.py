"""Any Gymnasium environment as a task."""

import json
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any, Self

import gymnasium
import numpy as np

from qrover.core.arrays import Array
from qrover.core.errors import InputError
from qrover.core.rng import derive_seed
from qrover.core.settings import Setting, Settings, make_bounded_type, make_name_list_type
from qrover.core.transitions import Transitions
from qrover.core.validation import to_builtin, validate_integer
from qrover.learning.learner import Learner, LearnerSpec
from qrover.learning.observation_log import RESET, ObservationLog
from qrover.learning.policy import Policy, TablePolicy
from qrover.learning.tabular_env import TabularEnv
from qrover.tasks.gym.env_handle import EnvHandle, describe_changed_env
from qrover.tasks.gym.feature_env import FeatureEnvAdapter
from qrover.tasks.gym.hints import create_hints
from qrover.tasks.gym.python_env import OLD_API_HINT, EvaluationEnvAdapter
from qrover.tasks.gym.range_estimation import (
    collect_random_steps,
    make_bin_settings,
    make_binned_env,
)
from qrover.tasks.gym.spaces import enumerate_actions, flatten_space, is_continuous
from qrover.tasks.gym.transition_table import compile_transition_table, list_wrappers
from qrover.tasks.hints import TuningHints
from qrover.tasks.sensor_benchmarks import EPISODE_STEPS, SensorBenchmarkEnv
from qrover.tasks.tabular_task import run_greedy_episodes
from qrover.tasks.task import Budgets, EvaluationBudget, Task

DEFAULT_LIMIT = 10_000  # The maximum episode length of an environment that declares none.
_TABLE_SETTINGS = ("bins_", "centre_", "span_", "grow_ranges", "optimism")  # As prefixes.
_MAX_SETUP_STEPS = 3000
_MAX_FEATURES_WITHOUT_SELECTION = 4


class Gym(Task):
    """An environment, or an ID (`Id` or `module:Id`) with keywords for `gymnasium.make`.

    `limit` truncates episodes, unless the environment's own time limit comes first.
    """

    kind = "gym"
    has_raw_features = True

    def __init__(
        self, env: str | gymnasium.Env[Any, Any], /, limit: int | None = None, **keywords: Any
    ) -> None:
        if not isinstance(env, str):
            _check_env_object(env, keywords)
        self._handle = EnvHandle(env, keywords)
        env = self.env
        self.name = env.spec.id if env.spec else type(env.unwrapped).__name__
        self.action_space = env.action_space
        self.layout = flatten_space(env.observation_space)
        self.features = self.layout.features
        self.selects_sensors = len(self.features) > _MAX_FEATURES_WITHOUT_SELECTION
        self.limit = _resolve_limit(env, limit)
        self._random_logs: dict[int, ObservationLog] = {}  # By step count.
        self._compiled_env = compile_transition_table(env, self.limit)
        self.compiled = self._compiled_env is not None
        if not self.compiled:
            self.budgets = Budgets(
                validation=EvaluationBudget(1000, 20_000),
                trial=EvaluationBudget(5000, 20_000),
                test=EvaluationBudget(10_000, max(50_000, 5 * min(self.limit, 10**5))),
                tuning_steps=2_000_000,
            )

    @property
    def env(self) -> gymnasium.Env[Any, Any]:
        return self._handle.get_env()

    def close(self) -> None:
        """Close the environment, unless it is the caller's own object."""
        self._handle.close()

    def choose_learner(self, overrides: Collection[str]) -> str:
        """Return "tiles" if a feature is continuous, unless a setting asks for a single table."""
        has_table_setting = any(str(name).startswith(_TABLE_SETTINGS) for name in overrides)
        return "model" if has_table_setting or self._has_integer_features() else "tiles"

    def _has_integer_features(self) -> bool:
        """Return whether all features are discrete, or look like grid coordinates in a float Box.

        Coordinates have integer bounds more than 2 apart, and are integers after a reset.
        """
        continuous = [feature for feature in self.features if not feature.is_discrete]
        if not continuous:
            return True
        if any(
            f.low % 1 or f.high % 1 or f.high - f.low <= 2 for f in continuous
        ):  # inf % 1 is NaN.
            return False
        names, choices = [f.name for f in continuous], enumerate_actions(self.action_space, 2)
        env = FeatureEnvAdapter(self.env, self.layout, names, choices, self.limit)
        env.invoke_callback(RESET, 0.0)
        return bool((env.features == env.features.round()).all())

    def count_setup_steps(self, steps: int | None) -> int:
        if not self.selects_sensors and all(feature.is_discrete for feature in self.features):
            return 0
        return _MAX_SETUP_STEPS if steps is None else min(_MAX_SETUP_STEPS, steps // 5)

    def collect_setup_samples(self, steps: int | None) -> None:
        if self.count_setup_steps(None):
            self.collect_random_transitions(self.count_setup_steps(steps))

    def collect_random_transitions(self, steps: int) -> Transitions:
        """Return `steps` random steps. A second call with the same count reuses them."""
        if steps not in self._random_logs:
            choices = enumerate_actions(self.action_space, 2)
            env = make_binned_env(self.env, self.layout, choices, self.limit, {"sensors": []})
            self._random_logs[steps] = collect_random_steps(env, steps)
        return self._random_logs[steps].to_transitions()

    def get_setting_specs(self, learner: LearnerSpec, steps: int | None) -> dict[str, Setting]:
        specs = dict(learner.settings)
        if is_continuous(self.action_space):
            levels = 5 if np.prod(self.action_space.shape or 1) == 1 else 3
            specs["levels"] = Setting(levels, make_bounded_type(2, 1000, int))
        names = selected_names = [feature.name for feature in self.features]
        if learner.uses_raw_features:
            return specs | {"sensors": Setting(names, make_name_list_type(names))}
        if self.selects_sensors:
            selected_names = learner.settings["sensors"].default
            specs["sensors"] = Setting(selected_names, make_name_list_type(names))
        if self.count_setup_steps(None):
            samples = self._random_logs[self.count_setup_steps(steps)].features
            specs |= make_bin_settings(self.features, selected_names, samples)
        return specs

    def get_tuning_hints(self, learner: LearnerSpec) -> TuningHints:
        return create_hints(learner)

    def create_learner(
        self, learner: LearnerSpec, settings: Settings, seed: int, workers: int
    ) -> Learner:
        make_env = self._make_feature_env if learner.uses_raw_features else self.make_training_env
        env = make_env(learner, settings)
        return learner.create(env, settings, derive_seed(seed, "learning"), workers)

    def _make_feature_env(self, learner: LearnerSpec, settings: Settings) -> FeatureEnvAdapter:
        if not settings["sensors"]:
            raise InputError(f"sensors must name at least one feature for {learner.name!r}, got []")
        choices = enumerate_actions(self.action_space, settings.get("levels", 0))
        return FeatureEnvAdapter(self.env, self.layout, settings["sensors"], choices, self.limit)

    def make_training_env(self, learner: LearnerSpec, settings: Settings) -> TabularEnv:
        if self._compiled_env:
            return self._compiled_env
        choices = enumerate_actions(self.action_space, settings.get("levels", 0))
        return make_binned_env(self.env, self.layout, choices, self.limit, settings)

    def evaluate_policy(
        self, policy: Policy, budget: EvaluationBudget, seed: int, noise: bool = False
    ) -> tuple[Array, int]:
        names, choices = {feature.name for feature in self.features}, policy.choices
        actions = choices.tolist() if choices.ndim == 1 else choices
        if not names.issuperset(policy.inputs) or not all(map(self.action_space.contains, actions)):
            raise InputError(
                f"the policy reads {', '.join(policy.inputs)} and has {len(choices)} actions, "
                f"which does not fit {self.name}"
            )
        env = self._compiled_env
        if env and isinstance(policy, TablePolicy) and env.can_run(policy):
            return run_greedy_episodes(env, policy.table, budget, seed)
        adapter = EvaluationEnvAdapter(self.env, self.layout, policy, self.limit)
        identity = np.arange(len(choices), dtype=np.min_scalar_type(len(choices) - 1))
        return run_greedy_episodes(adapter, identity, budget, seed)

    def to_metadata(self) -> dict[str, Any]:
        handle, env_spec = self._handle, None
        if handle.env_id is not None:
            with suppress(TypeError, ValueError):  # A keyword may have no JSON form.
                keywords = json.loads(json.dumps(to_builtin(handle.keywords), allow_nan=False))
                env_spec = {"id": handle.env_id, "keywords": keywords}
        metadata = {"name": self.name, "limit": self.limit, "compiled": self.compiled}
        return metadata | {"recipe": env_spec, "table_digest": handle.table_digest}

    @classmethod
    def from_saved(cls, metadata: Mapping[str, Any], arrays: Mapping[str, Array]) -> Self | None:
        """Return None for an environment that was made in Python, or whose ID names a module."""
        env_spec = metadata["recipe"]
        if env_spec is None or ":" in env_spec["id"]:
            return None
        task = cls(env_spec["id"], metadata["limit"], **env_spec["keywords"])
        if metadata.get("table_digest") not in (None, task._handle.table_digest):
            task.close()
            raise InputError(describe_changed_env(env_spec["id"]))
        return task


def _check_env_object(env: Any, keywords: Mapping[str, Any]) -> None:
    if keywords:
        raise InputError(
            f"the keywords {', '.join(keywords)} need an environment ID; with an environment "
            "object, pass them to gymnasium.make"
        )
    if not isinstance(env, gymnasium.Env):
        is_vector = isinstance(env, gymnasium.vector.VectorEnv)
        hint = "pass a single environment" if is_vector else f"for the old gym API, {OLD_API_HINT}"
        raise InputError(f"env must be a gymnasium.Env or an ID, got {type(env).__name__}; {hint}")


def _resolve_limit(env: gymnasium.Env[Any, Any], limit: int | None) -> int:
    """Return the smallest of `limit` and the time limits of the environment."""
    limits = [getattr(layer, "_max_episode_steps", None) for layer in list_wrappers(env)]
    if limit is not None:
        limits.append(validate_integer("limit", limit, 1))
    elif isinstance(env, SensorBenchmarkEnv):
        limits.append(EPISODE_STEPS)
    return min(int(min(filter(None, limits), default=DEFAULT_LIMIT)), 2**31)
