"""The state of one search, behind `ask` and `tell`.

A study runs nothing itself. Its caller asks for a batch of jobs, runs them anywhere, and tells the
results in order:

    study = Study(config, strategy)
    while batch := study.ask():
        for scheduled in batch:
            sources = [trial.artifacts for trial in scheduled.source_trials]
            study.tell(scheduled, *run_job(context, scheduled.job, sources))

The batches follow from the seed and the results alone, so neither the number of workers nor a
restart from a checkpoint can change them.
"""

import functools
import math
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from qrover.core.errors import InputError, warn
from qrover.core.metrics import GOAL_WEIGHT, Score, sum_episode_stats
from qrover.core.rng import derive_seed
from qrover.core.settings import Settings
from qrover.learning.learner import LearnerSpec
from qrover.learning.rollout import UNLIMITED
from qrover.runs.learner_setup import count_setup_steps
from qrover.tasks.hints import TuningHints
from qrover.tasks.task import EvaluationBudget, Task
from qrover.tuning.executors import ArtifactHandle
from qrover.tuning.jobs import EvaluationJob, JobResult, LearningJob, ReplicationJob, TrainingJob
from qrover.tuning.objective import Objective, compute_robust_fitness
from qrover.tuning.search_space import ConstrainedSearchSpace
from qrover.tuning.size_constraint import SizeConstraint
from qrover.tuning.trial import ScheduledJob, Trial, TrialKind

# Yields batches of jobs. Each `yield` returns once the batch's results are in its trials.
type Search[Result] = Generator[list[ScheduledJob], None, Result]


@dataclass(frozen=True)
class StudyConfig:
    """What the user asked for. The fields follow the arguments of `tune`."""

    task: Task
    learner: LearnerSpec
    space: ConstrainedSearchSpace
    budget: int  # Environment steps, with setup and the final training.
    seed: int = 0
    train_steps: int | None = None  # Of the final training, if the target is settings.
    goal_weight: float = GOAL_WEIGHT
    cold: bool = False
    inherit: bool = True
    is_budget_exact: bool = False  # Whether every step must be spent.
    generations: int | None = None
    max_size: int | None = None  # In bytes.

    @functools.cached_property
    def hints(self) -> TuningHints:
        return self.task.get_tuning_hints(self.learner)

    @property
    def setup_steps(self) -> int:
        """The steps that the task spent on choosing its default settings."""
        return count_setup_steps(self.task, self.learner, self.train_steps or self.budget)

    @property
    def search_steps(self) -> int:
        """The budget less the final training, which includes the setup, or else less the setup."""
        return self.budget - (self.train_steps or self.setup_steps)

    @property
    def is_episodic(self) -> bool:
        """Whether the learner runs episodes, rather than sampling a generative model."""
        return not (self.learner.is_model_based and self.task.has_generative_model)

    @property
    def trial_kind(self) -> TrialKind:
        """The kind of trial that measures the study's target."""
        if self.train_steps:
            return TrialKind.REPLICATED
        if self.inherit and self.is_episodic:
            return TrialKind.WARM_STARTED
        return TrialKind.INDEPENDENT


class Strategy(NamedTuple):
    """A search algorithm. `search` spends the study's budget and returns the best trial."""

    name: str
    search: Callable[[Study], Search[Trial]]
    is_applicable: Callable[[StudyConfig], bool] = lambda config: True
    objective: Objective = compute_robust_fitness


class Study:
    def __init__(
        self, config: StudyConfig, strategy: Strategy, size_constraint: SizeConstraint | None = None
    ) -> None:
        self.config, self.strategy, self.size_constraint = config, strategy, size_constraint
        self.trials: list[Trial] = []
        self.results: list[JobResult] = []  # Of every job, in order.
        self.curve: list[tuple[int, Score]] = []  # The best score after each generation.
        self.best_trial: Trial | None = None  # Set when the search ends.
        self.details: dict[str, Any] = {}  # What the strategy adds to `tuning` in result.json.
        self.spent_steps = config.setup_steps
        self._search = self._run_strategy()

    @property
    def remaining_steps(self) -> int:
        """The steps that the strategy may still spend."""
        return self.config.setup_steps + self.config.search_steps - self.spent_steps

    # For the caller that runs the jobs.

    def ask(self) -> list[ScheduledJob]:
        """Return the next independent jobs, or none once `best_trial` is final."""
        return next(self._search, [])

    def tell(self, scheduled: ScheduledJob, result: JobResult, artifacts: ArtifactHandle) -> None:
        """Record the output of a job of the latest batch."""
        trial, task = scheduled.trial, self.config.task
        self.results.append(result)
        self.spent_steps += result.steps
        trial.total_steps += result.steps
        trial.job_count += 1
        if isinstance(scheduled.job, LearningJob) and not result.error:
            trial.settings, trial.artifacts, trial.size = result.settings, artifacts, result.size
            trial.shares_experience = result.shares_experience
            if self.size_constraint:
                self.size_constraint.record_size(trial.settings, trial.size)
        if trial.evaluation_stats and result.evaluation_stats:
            pairs = zip(trial.evaluation_stats, result.evaluation_stats, strict=True)
            trial.evaluation_stats = [sum_episode_stats(pair) for pair in pairs]
        elif result.evaluation_stats:
            trial.evaluation_stats = list(result.evaluation_stats)
        if result.training_stats is not None:
            trial.training_score = task.compute_score(result.training_stats)
        scores = [task.compute_score(stats) for stats in trial.evaluation_stats]
        trial.score = scores[0] if scores else trial.training_score
        if trial.score:
            objective = self.strategy.objective
            trial.objective_value = objective(scores or [trial.score], self.config.goal_weight)
        is_nan = math.isnan(trial.objective_value)
        trial.error = result.error or ("its score is NaN" if is_nan else None)
        trial.is_candidate = not trial.error

    def _run_strategy(self) -> Search[None]:
        search = self.strategy.search(self)
        while True:
            try:
                batch = next(search)
            except StopIteration as finished:
                best_trial: Trial = finished.value
                break
            if batch:
                yield batch
                self._check_batch(batch)
        if self.config.is_budget_exact and self.remaining_steps:
            evaluation = EvaluationBudget(UNLIMITED, self.remaining_steps)
            job = EvaluationJob(evaluation, derive_seed(self.config.seed, "last check"))
            yield (batch := [ScheduledJob(best_trial, job, [best_trial])])
            self._check_batch(batch)
        self.best_trial = best_trial

    def _check_batch(self, batch: list[ScheduledJob]) -> None:
        """Report failed trials, and raise `InputError` if the search cannot succeed."""
        failed = [scheduled.trial for scheduled in batch if scheduled.trial.error]
        if not (ranked := self.rank_trials()):
            raise InputError(failed[0].error)
        if self.size_constraint:
            self.size_constraint.check_size(ranked[0].settings, ranked[0].size, is_final=False)
        for trial in failed:
            warn(f"trial {trial.number} failed and is excluded: {trial.error}")

    # For strategies.

    def add_trial(
        self, kind: TrialKind, settings: Settings, generation: int, parent: Trial | None, steps: int
    ) -> Trial:
        """Add a trial that trains for `steps`, with `settings` under the user's constraints."""
        settings = self.config.space.apply_constraints(settings)
        if self.size_constraint:
            settings = self.size_constraint.fit(settings)
        fidelity = steps if kind is TrialKind.REPLICATED else 0
        trial = Trial(len(self.trials) + 1, kind, generation, parent, settings, steps, fidelity)
        self.trials.append(trial)
        return trial

    def create_trial(
        self,
        kind: TrialKind,
        settings: Settings,
        generation: int,
        parent: Trial | None,
        steps: int,
        evaluation: EvaluationBudget,
    ) -> ScheduledJob:
        """Call `add_trial`, and return its first job. All first jobs have the same episodes."""
        config, trial = self.config, self.add_trial(kind, settings, generation, parent, steps)
        if kind is TrialKind.REPLICATED:
            return self.evaluate_trial(trial, evaluation)
        seed, source_trials = config.seed, []
        if kind is TrialKind.WARM_STARTED:
            seed = derive_seed(config.seed, "trial", trial.number)
            if parent and config.hints.can_warm_start(parent.settings, trial.settings):
                source_trials = [parent]
        evaluation_seed = derive_seed(config.seed, "trial check")
        job = TrainingJob(evaluation, evaluation_seed, trial.settings, seed, steps)
        return ScheduledJob(trial, job, source_trials)

    def evaluate_trial(
        self, trial: Trial, evaluation: EvaluationBudget, seed: int | None = None
    ) -> ScheduledJob:
        """Return a job on the episodes of `seed`, by default those of every trial's n-th job."""
        if seed is None:
            seed = derive_seed(self.config.seed, "trial check", trial.job_count)
        if trial.kind is not TrialKind.REPLICATED:
            return ScheduledJob(trial, EvaluationJob(evaluation, seed), [trial])
        training_seed = derive_seed(self.config.seed, "trial", trial.job_count)
        job = ReplicationJob(evaluation, seed, trial.settings, training_seed, trial.training_steps)
        return ScheduledJob(trial, job, [])

    def rank_trials(self) -> list[Trial]:
        """Return the candidates by excess size, fidelity, objective value and then recency."""
        max_size = self.size_constraint.max_size if self.size_constraint else math.inf

        def get_rank(trial: Trial) -> tuple[float, int, float, int]:
            excess_size = max(trial.size - max_size, 0)
            return -excess_size, trial.fidelity, trial.objective_value, trial.number

        return sorted((t for t in self.trials if t.is_candidate), key=get_rank, reverse=True)

    def select_survivors(self, count: int, retained: Sequence[Trial] = ()) -> list[Trial]:
        """End a generation, and return the best `count` trials.

        Only they and `retained` remain candidates. Artifacts that no job will read are released.
        """
        survivors = self.rank_trials()[:count]
        for trial in self.trials:
            trial.is_candidate = trial in survivors or trial in retained
            trial.shares_experience &= trial.generation == self.trials[-1].generation
            if not trial.is_candidate and not trial.shares_experience:
                trial.artifacts = None
        if survivors[0].score:
            self.curve.append((self.spent_steps, survivors[0].score))
        return survivors

    @property
    def next_generation(self) -> int:
        return self.trials[-1].generation + 1 if self.trials else 0
