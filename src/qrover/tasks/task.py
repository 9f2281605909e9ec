"""The interface between a task and the code that trains, evaluates and saves policies for it."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from typing import Any, ClassVar, NamedTuple, Self

from qrover.core.arrays import Array
from qrover.core.metrics import EPISODE_STATS_DTYPE, Score
from qrover.core.settings import Setting, Settings
from qrover.learning.learner import Learner, LearnerSpec
from qrover.learning.policy import Policy
from qrover.tasks.hints import TuningHints


class EvaluationBudget(NamedTuple):
    """An evaluation ends when either count is reached."""

    episodes: int
    steps: int


class Budgets(NamedTuple):
    """A task's default budgets, in environment steps unless they are an `EvaluationBudget`."""

    validation: EvaluationBudget = EvaluationBudget(4000, 1_000_000)  # Between training rounds.
    trial: EvaluationBudget = EvaluationBudget(10_000, 2_000_000)  # After a tuner's trial.
    test: EvaluationBudget = EvaluationBudget(10_000, 10_000_000)  # For a run's reported score.
    tuning_steps: int = 200_000_000  # Of `tune` without `steps`.
    min_trial_steps: int = 0  # Of a trial that may have no warm start.
    evaluation_episodes: int = 1000  # Of `evaluate` without `episodes`.


class Task(ABC):
    """A problem to learn. `tasks.registry` lists the kinds."""

    kind: ClassVar[str]  # Its key in the registry and in result.json.
    has_noise: ClassVar[bool] = False  # Whether it is evaluated both without and with noise.
    has_generative_model: ClassVar[bool] = False  # Whether it can be reset to any state.
    has_raw_features: ClassVar[bool] = False  # Whether learners can read its features unbinned.

    name: str
    limit: int  # The maximum episode length, in steps.
    compiled = True  # Whether its steps release the GIL, so that threads run them in parallel.
    selects_sensors = False  # Whether a learner's settings must include a default for `sensors`.
    budgets = Budgets()
    episode_stats_dtype = EPISODE_STATS_DTYPE

    @property
    def noise_modes(self) -> tuple[bool, ...]:
        """The values of `noise` with which a policy is evaluated."""
        return (False, True) if self.has_noise else (False,)

    def close(self) -> None:  # noqa: B027
        """Release what the task has opened. It opens that again if it is used later."""

    # Training.

    def choose_learner(self, overrides: Collection[str]) -> str:
        """Return the default learner's name, given the names of the settings that the user set."""
        return "model"

    def collect_setup_samples(self, steps: int | None) -> None:  # noqa: B027
        """Take the environment steps that `get_setting_specs` needs for a budget of `steps`."""

    @abstractmethod
    def get_setting_specs(self, learner: LearnerSpec, steps: int | None) -> dict[str, Setting]:
        """Return the task's settings and the learner's, with defaults for a budget of `steps`."""

    def check_settings(self, settings: Settings) -> None:  # noqa: B027
        """Warn about, or reject, settings that are valid one by one but defeat the task."""

    def count_setup_steps(self, steps: int | None) -> int:
        """Return how many of a budget's `steps` `collect_setup_samples` takes."""
        return 0

    @abstractmethod
    def create_learner(
        self, learner: LearnerSpec, settings: Settings, seed: int, workers: int
    ) -> Learner:
        """Return an untrained learner that may use `workers` threads."""

    def get_tuning_hints(self, learner: LearnerSpec) -> TuningHints:
        return TuningHints()

    # Evaluation.

    @abstractmethod
    def evaluate_policy(
        self, policy: Policy, budget: EvaluationBudget, seed: int, noise: bool = False
    ) -> tuple[Array, int]:
        """Return the statistics of the episodes that fit in `budget`, and the steps taken.

        The statistics have one record for each episode status, and can be summed field by field.
        """

    def compute_score(self, episode_stats: Array) -> Score:
        return Score.from_returns(episode_stats)

    # Persistence.

    @abstractmethod
    def to_metadata(self) -> dict[str, Any]:
        """Return the JSON values that `from_saved` needs."""

    def to_arrays(self) -> dict[str, Array]:
        """Return the arrays that `from_saved` needs."""
        return {}

    @classmethod
    def from_saved(cls, metadata: Mapping[str, Any], arrays: Mapping[str, Array]) -> Self | None:
        """Return the saved task, or None if it is defined by the user's own code."""
        return None
