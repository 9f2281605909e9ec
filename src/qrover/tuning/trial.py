"""One configuration of settings, and the evidence that a study has collected on it."""

import math
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, NamedTuple

from qrover.core.arrays import Array
from qrover.core.metrics import Score
from qrover.core.settings import Settings
from qrover.tuning.executors import ArtifactHandle
from qrover.tuning.jobs import Job


class TrialKind(Enum):
    """How a trial trains, and what its reevaluation measures."""

    INDEPENDENT = auto()  # From scratch with the run's seed, so that `train` reproduces it.
    WARM_STARTED = auto()  # From its parent's warm start, if it has a compatible parent.
    REPLICATED = auto()  # From scratch again in each evaluation, which so measures the settings.


@dataclass(eq=False)
class Trial:
    number: int  # From 1.
    kind: TrialKind
    generation: int
    parent: Trial | None
    settings: Settings
    training_steps: int  # The budget of one training.
    fidelity: int = 0  # It ranks above all trials with a lower one, whatever their objective value.
    total_steps: int = 0  # Spent on it so far.
    job_count: int = 0
    evaluation_stats: list[Array] = field(default_factory=list)  # Summed over its jobs.
    score: Score | None = None
    training_score: Score | None = None  # Of the episodes of its latest training.
    objective_value: float = -math.inf
    error: str | None = None
    is_candidate: bool = False  # Whether it can still become the best trial.
    shares_experience: bool = False  # With the next generation.
    artifacts: ArtifactHandle = None
    size: int = 0  # Bytes of flash, if measured.

    def to_row(self, has_size: bool) -> dict[str, Any]:
        """Return the trial's row of trials.csv."""
        score = self.score
        return {
            "trial": self.number,
            "generation": self.generation,
            "parent": self.parent.number if self.parent else None,
            "steps": self.total_steps,
            "merit": None if self.error else self.objective_value,
            "fitness": score.fitness if score and not self.error else None,
            "success": score.success if score else None,
            "actions": score.actions if score else None,
            "episodes": score.episodes if score else None,
            # The prefix keeps a spreadsheet from reading the message as a formula.
            "error": self.error and f"failed: {self.error}",
            **({"size": self.size} if has_size else {}),
            **{name: value for name, value in self.settings.items() if type(value) is not list},
        }


class ScheduledJob(NamedTuple):
    """A job, the trial that its result belongs to, and the trials whose artifacts it reads."""

    trial: Trial
    job: Job
    source_trials: list[Trial]
