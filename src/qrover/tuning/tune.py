"""`tune`: from a task to a run, with a search for the settings."""

import math
import time
import zlib
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

from qrover.core.errors import InputError, format_unknown_name, warn
from qrover.core.metrics import GOAL_WEIGHT
from qrover.core.parallel import interrupt_on_sigterm, resolve_worker_count
from qrover.core.settings import SettingsLike, load_settings
from qrover.core.validation import to_builtin, validate_boolean, validate_integer, validate_number
from qrover.export.registry import compute_export_size, compute_flash_size
from qrover.export.sizes import parse_size
from qrover.learning.learner import LearnerSpec
from qrover.runs.learner_setup import get_setting_specs, resolve_learner
from qrover.runs.run import Run, save_with_fallback
from qrover.runs.schedule import TrainingResult, train_for_steps
from qrover.runs.training import finalize_run
from qrover.tasks.registry import TaskLike, open_task
from qrover.tasks.task import Task
from qrover.tuning.checkpoint import open_checkpoint_file
from qrover.tuning.executors import open_executor
from qrover.tuning.jobs import JobArtifacts, JobContext
from qrover.tuning.optimization import BestTrial, Optimizer
from qrover.tuning.search_space import make_search_space
from qrover.tuning.size_constraint import SizeConstraint
from qrover.tuning.study import Study, StudyConfig
from qrover.tuning.tuners.registry import DEFAULT_TUNER, get_tuner_spec
from qrover.tuning.tuners.spec import TunerSpec

TARGETS = ("policy", "settings")
_MIN_STEPS, _MIN_TRAIN_STEPS = 100, 20
_DEFAULT_TRAINING_COUNT, _MIN_TRAINING_COUNT = 40, 2.5  # In the budget of a search for settings.
_WORKERS_PER_JOB_THREAD = 4  # A batch has about this many jobs; further workers go inside them.


def tune(
    task: TaskLike,
    learner: str | None = None,
    tuner: str | None = None,
    target: str = "policy",
    cold: bool = False,
    steps: int | None = None,
    seed: int = 0,
    train_steps: int | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    out: str | Path | None = None,
    *,
    settings: SettingsLike = None,
    ranges: Mapping[str, Sequence[float]] | None = None,
    goal_weight: float = GOAL_WEIGHT,
    inherit: bool = True,
    generations: int | None = None,
    seconds: float | None = None,
    resume: bool = False,
    scheduler: str | None = None,
    max_size: int | str | None = None,
    overwrite: bool = False,
) -> Run:
    """Search for the best policy, or for the settings that learn best in `train_steps`.

    `steps` is the whole budget in environment steps, and is all spent. `cold` starts from random
    settings instead of predicted ones. `settings`, a mapping or a YAML file, are fixed; `ranges`
    gives others a (low, high). `inherit=False` disables warm starts. With `max_size`, in bytes or
    as "64KB", the policy's C export fits in that much flash. For the genetic tuner, `generations`
    can replace `steps`. A seed gives the same run with any `workers`, `executor` or Dask
    `scheduler`.

    Ctrl-C, the timeout `seconds` and the loss of the workers return the best trial so far. With
    `out`, the run is saved in that directory, also on SIGTERM, and `resume` continues a stopped or
    killed tuning. A finished run there moves to a numbered sibling, unless `overwrite` is set.
    """
    start_time = time.perf_counter()
    tuner_spec = get_tuner_spec(tuner or DEFAULT_TUNER)
    timeout = math.inf if seconds is None else _validate_positive("seconds", seconds)
    workers = resolve_worker_count(workers)
    resume, overwrite = validate_boolean("resume", resume), validate_boolean("overwrite", overwrite)
    fixed, ranges = load_settings(settings), to_builtin(ranges or {})
    steps = None if steps is None else validate_integer("steps", steps, _MIN_STEPS)
    max_size = None if max_size is None else parse_size("max_size", max_size)
    if generations is not None:
        generations = validate_integer("generations", generations, 1)

    with interrupt_on_sigterm(), open_task(task) as task:
        learner_spec = _resolve_learner(task, learner, tuner_spec, [*fixed, *ranges], max_size)
        budget, train_steps = _resolve_budgets(task, learner_spec, target, steps, train_steps)
        if generations:
            budget = _get_generation_budget(task, tuner_spec, generations, steps or train_steps)
        specs = get_setting_specs(task, learner_spec, train_steps or budget)
        config = StudyConfig(
            task,
            learner_spec,
            make_search_space(specs, fixed, ranges),
            budget,
            validate_integer("seed", seed, 0),
            train_steps,
            _validate_positive("goal_weight", goal_weight),
            validate_boolean("cold", cold),
            validate_boolean("inherit", inherit),
            is_budget_exact=steps is not None,
            generations=generations,
            max_size=max_size,
        )
        task.check_settings(config.space.defaults)
        study = Study(config, tuner_spec.select_strategy(config), _make_constraint(config))
        summary = _summarize_request(config, tuner_spec)
        thread_count = max(workers // _WORKERS_PER_JOB_THREAD, 1)
        context = JobContext(
            task, learner_spec, thread_count, measures_size=bool(study.size_constraint)
        )

        with open_checkpoint_file(
            out, summary | _identify_study(config), resume
        ) as checkpoint_file:
            is_resumed = bool(checkpoint_file and checkpoint_file.path.exists())
            with open_executor(context, workers, executor, scheduler) as job_executor:
                optimizer = Optimizer(study, job_executor, checkpoint_file, start_time + timeout)
                best = _find_best_trial(optimizer, workers)
            run = _make_run(study, best, summary, start_time)
            if checkpoint_file:
                save_with_fallback(run, checkpoint_file.path.parent, overwrite, is_resumed)
                if not best.stopped_by:
                    checkpoint_file.path.unlink(missing_ok=True)
    return run


def _validate_positive(name: str, value: object) -> float:
    if (number := validate_number(name, value)) <= 0:
        raise InputError(f"{name} must be a number above 0, got {to_builtin(value)!r}")
    return number


def _resolve_learner(
    task: Task, name: str | None, tuner: TunerSpec, setting_names: list[str], max_size: int | None
) -> LearnerSpec:
    """Return the named learner, or the default for this tuner, size limit and task."""
    learner = resolve_learner(task, name, setting_names)
    hints = task.get_tuning_hints(learner)
    if name or hints.is_training_free:
        return learner
    if tuner.default_learner:
        return resolve_learner(task, tuner.default_learner)
    if max_size and (compact_name := hints.get_compact_learner(max_size)):
        compact = resolve_learner(task, compact_name)
        if (learner.settings.keys() - compact.settings.keys()).isdisjoint(setting_names):
            return compact
    return learner


def _resolve_budgets(
    task: Task, learner: LearnerSpec, target: str, steps: int | None, train_steps: int | None
) -> tuple[int, int | None]:
    """Return the whole budget and, if the target is settings, that of one training."""
    if target not in TARGETS:
        raise InputError(format_unknown_name("target", target, TARGETS))
    hints = task.get_tuning_hints(learner)
    budget = steps or hints.tuning_steps or task.budgets.tuning_steps
    if hints.is_training_free:  # Then both targets are the same.
        if train_steps is not None:
            raise InputError(f"`train_steps=` does not apply, since {task.name} needs no training")
        return budget, None
    if target == "policy":
        if train_steps is not None:
            raise InputError("`train_steps=` needs `target='settings'`; add that, or omit it")
        return budget, None
    if train_steps is None:
        return budget, max(budget // _DEFAULT_TRAINING_COUNT, _MIN_TRAIN_STEPS)
    train_steps = validate_integer("train_steps", train_steps, _MIN_TRAIN_STEPS)
    if steps is None:
        return _DEFAULT_TRAINING_COUNT * train_steps, train_steps
    if steps < (min_steps := math.ceil(_MIN_TRAINING_COUNT * train_steps)):
        raise InputError(
            f"{steps:,} steps are too few to compare trainings of {train_steps:,}; "
            f"raise `steps=` to at least {min_steps:,}, or lower `train_steps=`"
        )
    return steps, train_steps


def _get_generation_budget(
    task: Task, tuner: TunerSpec, generations: int, other_budget: int | None
) -> int:
    if not tuner.count_generation_steps or other_budget:
        raise InputError(
            "`generations=` needs `tuner='genetic'` and `target='policy'`, and replaces `steps=`"
        )
    return tuner.count_generation_steps(task, generations)


def _make_constraint(config: StudyConfig) -> SizeConstraint | None:
    """Return the constraint on each trial. The exporter itself shrinks a training-free policy."""
    if config.max_size is None:
        return None
    if not config.hints.is_training_free:
        return SizeConstraint(config.max_size, config.hints, config.space)
    learner = config.task.create_learner(config.learner, config.space.defaults, config.seed, 1)
    compute_export_size(config.task, learner.extract_policy()[0], config.max_size)  # May raise.
    return None


def _summarize_request(config: StudyConfig, tuner: TunerSpec) -> dict[str, Any]:
    """Return the arguments that result.json records under `tuning`."""
    return {
        "tuner": tuner.name,
        "for": "settings" if config.train_steps else "policy",
        "cold": config.cold,
        "train_steps": config.train_steps,
        "goal_weight": config.goal_weight,
        "inherit": config.inherit,
        "searched": list(config.space.searched),
        "max_size": config.max_size,
    }


def _identify_study(config: StudyConfig) -> dict[str, Any]:
    """Return what else a checkpoint must match. The keys appear in the error message."""
    checksums = [zlib.crc32(array.tobytes()) for array in config.task.to_arrays().values()]
    return {
        "task": [config.task.to_metadata(), checksums],
        "learner": config.learner.name,
        "seed": config.seed,
        "number of steps": config.budget if config.is_budget_exact else None,
        "setting": config.space.defaults,
        "range": config.space.searched,
        "number of generations": config.generations,
    }


def _find_best_trial(optimizer: Optimizer, workers: int) -> BestTrial:
    """Run the study. If its target is settings, train with them on the run's own, unused seed."""
    study, best = optimizer.study, optimizer.run()
    config, constraint = study.config, study.size_constraint
    if constraint:
        constraint.check_size(best.trial.settings, best.trial.size, is_final=True)
    if best.stopped_by or not config.train_steps:
        return best
    task, steps = config.task, config.train_steps - config.setup_steps
    try:
        learner = task.create_learner(config.learner, best.trial.settings, config.seed, workers)
        training = train_for_steps(task, learner, steps, config.seed, quiet=True)
    except KeyboardInterrupt as interrupt:
        return optimizer.stop_search(interrupt)
    study.spent_steps += steps
    if constraint and compute_flash_size(training.policy) > constraint.max_size:
        warn("the final training exceeds `max_size=`, so the policy is that of the best trial")
        return best
    return best._replace(artifacts=JobArtifacts(training.policy, training.q))


def _make_run(study: Study, best: BestTrial, summary: dict[str, Any], start_time: float) -> Run:
    config, policy = study.config, best.artifacts.policy
    training = TrainingResult(policy, best.artifacts.q, study.spent_steps, study.curve)
    run = finalize_run(
        config.task, config.learner.name, best.trial.settings, config.seed, training, start_time,
        bool(best.stopped_by),
    )  # fmt: skip
    has_size = study.size_constraint is not None
    run.trials = [trial.to_row(has_size) for trial in study.trials if trial.job_count]
    run.result["tuning"] = {
        **summary,
        "strategy": study.strategy.name,
        "trials": len(run.trials),
        "winner": best.trial.number,
        "stopped_by": best.stopped_by,
        "size": config.max_size and compute_export_size(config.task, policy, config.max_size),
        **study.details,
    }
    return run
