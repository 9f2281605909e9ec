"""The units of work of a study. A job's result depends only on its arguments."""

import copy
import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from qrover.core.arrays import Array
from qrover.core.settings import Settings
from qrover.export.registry import compute_flash_size
from qrover.learning.learner import LearnerSpec
from qrover.learning.policy import Policy
from qrover.learning.rollout import UNLIMITED
from qrover.learning.warm_start import WarmStart
from qrover.runs.learner_setup import count_setup_steps
from qrover.tasks.task import EvaluationBudget, Task


class JobContext(NamedTuple):
    """What all the jobs of a study have in common."""

    task: Task
    learner: LearnerSpec
    thread_count: int = 1  # For each job.
    is_task_shared: bool = False  # Whether other threads may be using the same task object.
    measures_size: bool = False  # Whether to measure the export of each new policy.

    @property
    def noise_modes(self) -> tuple[bool, ...]:
        """The values of `noise` with which jobs evaluate."""
        is_noise_only = self.task.get_tuning_hints(self.learner).is_training_free
        return self.task.noise_modes[-1:] if is_noise_only else self.task.noise_modes


class JobArtifacts(NamedTuple):
    """The large part of a job's output, which may stay on the worker that made it."""

    policy: Policy
    q: Array
    warm_start: WarmStart | None = None
    experience: WarmStart | None = None  # This job's own transitions, if they can be shared.


@dataclass
class JobResult:
    """The small part of a job's output."""

    steps: int = 0
    settings: Settings = field(default_factory=dict)  # With the values that the learner resolved.
    evaluation_stats: list[Array] = field(default_factory=list)  # One for each noise mode.
    training_stats: Array | None = None
    shares_experience: bool = False
    error: str | None = None
    size: int = 0  # Bytes of flash, if measured.


@dataclass(frozen=True)
class Job(ABC):
    """Obtains a policy, and evaluates it within `evaluation`, which may have no steps."""

    evaluation: EvaluationBudget
    evaluation_seed: int

    @property
    def max_steps(self) -> int:
        return self.evaluation.steps

    @abstractmethod
    def train(
        self, context: JobContext, sources: Sequence[JobArtifacts]
    ) -> tuple[JobResult, JobArtifacts | None]:
        """Return the result of training and the new artifacts, or None to use `sources[0]`."""

    def drop_unused_warm_starts(self, sources: Sequence[JobArtifacts]) -> list[JobArtifacts]:
        """Return `sources` without the warm starts that `train` ignores; they are large."""
        return [source._replace(warm_start=None) for source in sources]

    def matches_result(self, result: JobResult) -> bool:
        """Return whether `result`, read from a checkpoint, can be this job's."""
        return 0 <= result.steps <= self.max_steps


@dataclass(frozen=True)
class EvaluationJob(Job):
    """Evaluates the policy of its only source."""

    def train(self, context: JobContext, sources: Sequence[JobArtifacts]) -> tuple[JobResult, None]:
        return JobResult(), None


@dataclass(frozen=True)
class LearningJob(Job):
    """The base of the jobs that learn a new policy in at most `steps`."""

    settings: Settings
    seed: int
    steps: int

    @property
    def max_steps(self) -> int:
        return self.steps + self.evaluation.steps

    def matches_result(self, result: JobResult) -> bool:
        # A learner may replace a setting that states its budget by the count that it used.
        resolved = {
            name: value
            for name, value in result.settings.items()
            if name in self.settings and _is_positive_integer(value)
            if self.settings[name] == "auto" or _is_within_request(value, self.settings[name])
        }
        is_same = json.dumps(result.settings) == json.dumps(self.settings | resolved)
        return (is_same or bool(result.error)) and super().matches_result(result)


def _is_positive_integer(value: object) -> bool:
    return type(value) is int and value > 0


def _is_within_request(value: int, requested: object) -> bool:
    return type(requested) is int and value <= requested


@dataclass(frozen=True)
class ReplicationJob(LearningJob):
    """Learns from scratch, for the steps that `train` has left of a budget of `steps`."""

    def train(
        self, context: JobContext, sources: Sequence[JobArtifacts]
    ) -> tuple[JobResult, JobArtifacts]:
        task = context.task
        learner = task.create_learner(
            context.learner, self.settings, self.seed, context.thread_count
        )
        steps = learner.learn(self.steps - count_setup_steps(task, context.learner, self.steps))
        artifacts = JobArtifacts(*learner.extract_policy())
        learner.truncate_episodes()
        return JobResult(steps, self.settings, [], learner.get_training_stats()), artifacts


@dataclass(frozen=True)
class TrainingJob(LearningJob):
    """Learns from the first source's warm start and the others' experience, if it has sources."""

    max_episodes: int = UNLIMITED
    first_episode: int | None = None  # Of the temperature schedule, instead of the source's count.

    def drop_unused_warm_starts(self, sources: Sequence[JobArtifacts]) -> list[JobArtifacts]:
        return [*sources[:1], *super().drop_unused_warm_starts(sources[1:])]

    def train(
        self, context: JobContext, sources: Sequence[JobArtifacts]
    ) -> tuple[JobResult, JobArtifacts]:
        learner = context.task.create_learner(
            context.learner, self.settings, self.seed, context.thread_count
        )
        if sources and (warm_start := sources[0].warm_start):
            if self.first_episode is not None:
                warm_start = warm_start.with_episode_count(self.first_episode)
            shared = (source.experience for source in sources[1:] if source.experience)
            learner.load_warm_start(warm_start.merge_experience(shared))
        steps, resolved = learner.allocate_steps(self.steps)
        steps = learner.learn(steps, self.max_episodes)
        policy, q = learner.extract_policy()
        learner.truncate_episodes()
        artifacts = JobArtifacts(policy, q, *learner.export_warm_start())
        result = JobResult(
            steps,
            self.settings | resolved,
            training_stats=learner.get_training_stats(),
            shares_experience=artifacts.experience is not None,
        )
        return result, artifacts


def run_job(
    context: JobContext, job: Job, sources: Sequence[JobArtifacts]
) -> tuple[JobResult, JobArtifacts | None]:
    """Run `job`. An exception becomes `JobResult.error`, and is charged the job's whole budget."""
    try:
        if context.is_task_shared and not context.task.compiled:
            context = context._replace(task=copy.deepcopy(context.task))
        result, artifacts = job.train(context, sources)
        policy = (artifacts or sources[0]).policy
        if context.measures_size and artifacts:
            result.size = compute_flash_size(policy)
        noise_modes, remaining_steps = context.noise_modes, job.evaluation.steps
        for index, noise in enumerate(noise_modes if remaining_steps else ()):
            budget = job.evaluation._replace(steps=remaining_steps // (len(noise_modes) - index))
            stats, steps = context.task.evaluate_policy(policy, budget, job.evaluation_seed, noise)
            result.evaluation_stats.append(stats)
            result.steps += steps
            remaining_steps -= steps
    except Exception as error:
        return JobResult(job.max_steps, error=str(error) or repr(error)), None
    return result, artifacts
