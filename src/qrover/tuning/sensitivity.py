"""One-at-a-time sensitivity analysis of a run's settings, after Kamei and Ishikawa (2006)."""

import dataclasses
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from qrover.core.errors import InputError
from qrover.core.parallel import resolve_worker_count
from qrover.core.progress import log_progress
from qrover.core.rng import derive_seed
from qrover.core.settings import Setting, Settings, resolve_settings
from qrover.core.validation import validate_integer
from qrover.learning.learner import LearnerSpec
from qrover.learning.policy import TablePolicy
from qrover.learning.registry import get_learner_spec
from qrover.learning.warm_start import TableWarmStart
from qrover.runs.learner_setup import get_setting_specs
from qrover.runs.run import Run
from qrover.tasks.registry import TaskLike, open_task
from qrover.tasks.task import Task
from qrover.tuning.executors import open_executor
from qrover.tuning.jobs import JobArtifacts, JobContext, LearningJob, ReplicationJob, TrainingJob
from qrover.tuning.perturbation import RELATIVE_CHANGE, perturb_value
from qrover.tuning.statistics import compute_t_interval

_CONTINUED_EPISODE_COUNT = 2000
_TRAINING_FREE_EPISODE_COUNT = 3  # For each seed.
_FINAL_SCHEDULE_EPISODE = 25_000  # Of the temperature schedule, in the paper's last generation.
_EFFECT_THRESHOLD = 0.01  # Relative to the fitness. On a map it is one more failure in a hundred.
_MAX_TRAINING_FRACTION = 1 / 16  # Of the task's default tuning budget.
_BEST_TRIAL_STEP_FRACTION = 1 / 4  # Of a tuning's steps, about, went into its policy.


@dataclass(frozen=True)
class Effect:
    """The mean change in fitness when a setting takes `value`, and its 95% interval."""

    setting: str
    value: float
    change: float
    low: float
    high: float


@dataclass(frozen=True)
class Sensitivity:
    settings: Settings
    fitness: float  # With no setting changed.
    seeds: int
    method: str
    effects: list[Effect]

    def classify_effects(self) -> dict[str, list[str]]:
        """Classify the settings under four headings, each in order of decreasing effect."""
        threshold = _EFFECT_THRESHOLD * abs(self.fitness)
        criteria: dict[str, Callable[[Effect], bool]] = {
            "Matter": lambda e: abs(e.change) > threshold and e.low * e.high > 0,
            "Might matter (more seeds would tell)": lambda e: max(-e.low, e.high) > threshold,
            "Matter a little": lambda e: e.low * e.high > 0,
            "Make no measurable difference": lambda e: True,
        }
        remaining = sorted(self.effects, key=lambda effect: -abs(effect.change))
        classes = {}
        for heading, criterion in criteria.items():
            if names := list(dict.fromkeys(e.setting for e in remaining if criterion(e))):
                classes[heading] = names
                remaining = [effect for effect in remaining if effect.setting not in names]
        return classes


class _Experiment(NamedTuple):
    job: LearningJob  # A template, without settings and seeds.
    sources: list[JobArtifacts]
    description: str


def sensitivity(
    run: Run,
    task: TaskLike | None = None,
    seeds: int = 5,
    steps: int | None = None,
    workers: int | None = None,
) -> Sensitivity:
    """Retrain with each numeric setting 20% lower and higher, and compare on the same `seeds`.

    A TD learner on a map continues from the run's table for 2,000 episodes, as in the paper.
    Otherwise, or with `steps`, each training starts from scratch.
    """
    learner = get_learner_spec(run.result["learner"])
    seeds, workers = validate_integer("seeds", seeds, 2), resolve_worker_count(workers)
    with open_task(run.task if task is None else task) as task:
        specs, hints = get_setting_specs(task, learner, None), task.get_tuning_hints(learner)
        baseline = resolve_settings(specs, run.settings)
        changes = [
            (name, perturbed)
            for name, value in baseline.items()
            if hints.can_perturb(name)
            for perturbed in _perturb_setting(name, specs[name], value)
        ]
        experiment = _design_experiment(run, task, learner, steps)
        jobs = [
            dataclasses.replace(
                experiment.job,
                settings=settings,
                seed=derive_seed(run.seed, "sensitivity", index),
                evaluation_seed=derive_seed(run.seed, "sensitivity check", index),
            )
            for settings in [baseline, *(baseline | {name: value} for name, value in changes)]
            for index in range(seeds)
        ]
        fitness = _measure_fitness(JobContext(task, learner), jobs, experiment.sources, workers)
    unchanged, *changed = np.reshape(fitness, (-1, seeds))
    effects = [
        Effect(name, value, *compute_t_interval(values - unchanged))
        for (name, value), values in zip(changes, changed, strict=True)
    ]
    return Sensitivity(baseline, float(unchanged.mean()), seeds, experiment.description, effects)


def _measure_fitness(
    context: JobContext, jobs: list[LearningJob], sources: list[JobArtifacts], workers: int
) -> list[float]:
    fitness: list[float] = []
    spent_steps = 0
    with open_executor(context, workers) as executor:
        for result, _ in executor.run(jobs, [sources] * len(jobs)):
            if result.error:
                raise InputError(result.error)
            fitness.append(context.task.compute_score(result.evaluation_stats[0]).fitness)
            spent_steps += result.steps
            total_steps = spent_steps * len(jobs) // len(fitness)
            log_progress(f"training {len(fitness)} of {len(jobs)}", spent_steps, total_steps)
    return fitness


def _design_experiment(
    run: Run, task: Task, learner: LearnerSpec, steps: int | None
) -> _Experiment:
    evaluation = task.budgets.validation
    if task.get_tuning_hints(learner).is_training_free:
        if steps is not None:
            raise InputError(f"`steps=` does not apply, since {task.name} needs no training")
        evaluation = evaluation._replace(episodes=_TRAINING_FREE_EPISODE_COUNT)
        description = f"{evaluation.episodes} episodes with noise"
        return _Experiment(ReplicationJob(evaluation, 0, {}, 0, 0), [], description)
    can_continue = task.has_generative_model and not learner.is_model_based
    if steps is None and can_continue and isinstance(run.policy, TablePolicy):
        warm_start = TableWarmStart(_FINAL_SCHEDULE_EPISODE, run.q, run.policy.encoder)
        episodes = _CONTINUED_EPISODE_COUNT
        return _Experiment(
            TrainingJob(evaluation, 0, {}, 0, episodes * task.limit, episodes),
            [JobArtifacts(run.policy, run.q, warm_start)],
            f"{episodes:,} more episodes from the run's table",
        )
    if steps is None:
        max_steps = int(_MAX_TRAINING_FRACTION * task.budgets.tuning_steps)
        steps = min(_estimate_training_steps(run, task, learner), max_steps)
    else:
        steps = validate_integer("steps", steps, 1)
    description = f"{steps:,} steps from scratch"
    return _Experiment(ReplicationJob(evaluation, 0, {}, 0, steps), [], description)


def _estimate_training_steps(run: Run, task: Task, learner: LearnerSpec) -> int:
    """Return about as many steps as the run's policy was learned in."""
    if isinstance(run.settings.get("samples"), int):
        return task.create_learner(learner, run.settings, run.seed, 1).fixed_steps or run.steps
    if tuning := run.result["tuning"]:
        return int(tuning["train_steps"] or _BEST_TRIAL_STEP_FRACTION * run.steps)
    return run.steps


def _perturb_setting(name: str, spec: Setting, value: Any) -> list[Any]:
    """Return the valid values 20% below and above a numeric `value`; an int moves by 1 or more."""
    if type(value) not in (int, float):
        return []
    perturbed = []
    for sign in (-1, 1):
        candidates: list[float]
        if isinstance(value, int):
            candidates = [value + sign * max(round(RELATIVE_CHANGE * value), 1)]
        else:  # A setting is a rate if its specification rejects the first candidate.
            candidates = [
                float(f"{perturb_value(value, sign * RELATIVE_CHANGE, is_rate):.6g}")
                for is_rate in (False, value < 1)
            ]
        for candidate in candidates:
            with suppress(InputError):
                perturbed.append(resolve_settings({name: spec}, {name: candidate})[name])
                break
    return [candidate for candidate in perturbed if candidate != value]
