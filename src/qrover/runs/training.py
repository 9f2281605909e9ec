"""`train`: from a task to a run."""

import time
from dataclasses import asdict
from importlib.metadata import version

from qrover.core.file_io import FORMAT
from qrover.core.metrics import Score
from qrover.core.parallel import get_core_count, map_in_threads
from qrover.core.rng import derive_seed
from qrover.core.settings import Settings, SettingsLike, load_settings, resolve_settings
from qrover.core.validation import validate_integer
from qrover.export.readiness import assess_readiness
from qrover.runs.learner_setup import count_setup_steps, get_setting_specs, resolve_learner
from qrover.runs.run import Run
from qrover.runs.schedule import TrainingResult, train_for_steps, train_until_converged
from qrover.tasks.registry import TaskLike, open_task
from qrover.tasks.task import EvaluationBudget, Task

_MIN_TEST_STEPS = 10_000


def train(
    task: TaskLike,
    learner: str | None = None,
    settings: SettingsLike = None,
    steps: int | None = None,
    seed: int = 0,
) -> Run:
    """Learn a policy once, and score it on test episodes.

    `learner` is "model", "q" or "tiles"; by default the task chooses. `settings` is a mapping or a
    YAML file, and those that it leaves out take their defaults. `steps` is the number of
    environment steps to take; without it, training ends when the learner has converged.
    """
    start_time = time.perf_counter()
    seed = validate_integer("seed", seed, 0)
    steps = None if steps is None else validate_integer("steps", steps, 1)
    overrides = load_settings(settings)
    with open_task(task) as task:
        spec = resolve_learner(task, learner, overrides)
        resolved = resolve_settings(get_setting_specs(task, spec, steps), overrides)
        task.check_settings(resolved)

        trained_learner = task.create_learner(spec, resolved, seed, get_core_count())
        setup_steps = count_setup_steps(task, spec, steps)
        if steps is None:
            training = train_until_converged(task, trained_learner, seed)
        else:
            training = train_for_steps(task, trained_learner, steps - setup_steps, seed)
        del trained_learner  # Its transition counts may be most of the memory in use.
        training.steps += setup_steps
        return finalize_run(task, spec.name, resolved, seed, training, start_time)


def finalize_run(
    task: Task,
    learner_name: str,
    settings: Settings,
    seed: int,
    training: TrainingResult,
    start_time: float,
    reduced_evaluation: bool = False,
) -> Run:
    """Score the policy on test episodes, without and with noise, and return the run.

    `start_time` is from `time.perf_counter`. `reduced_evaluation` takes a tenth of the episodes.
    """
    budget = _get_test_budget(task, training.steps, reduced_evaluation)

    def compute_test_score(noise: bool) -> Score:
        test_seed = derive_seed(seed, "score")
        return task.compute_score(
            task.evaluate_policy(training.policy, budget, test_seed, noise)[0]
        )

    score, *noisy_scores = map_in_threads(
        compute_test_score, task.noise_modes, len(task.noise_modes)
    )
    curve = [point for point in training.curve if point[0] < training.steps]
    result = {
        "format": FORMAT,
        **asdict(score),
        "with_noise": asdict(noisy_scores[0]) if noisy_scores else None,
        "steps": training.steps,
        "seconds": round(time.perf_counter() - start_time, 3),
        "sensors": training.policy.inputs,
        "states": training.policy.shape[0] - 1,
        "learner": learner_name,
        "seed": seed,
        "tuning": None,
        "task": {"kind": task.kind} | task.to_metadata(),
        "curve": [
            {"steps": steps, "fitness": point.fitness, "success": point.success}
            for steps, point in [*curve, (training.steps, score)]
        ],
        "version": version("qrover"),
    }
    result["verdict"] = assess_readiness(result)._asdict()
    return Run(training.policy, settings, result, training.q, task)


def _get_test_budget(task: Task, training_steps: int, is_reduced: bool) -> EvaluationBudget:
    episodes, steps = task.budgets.test
    if not task.compiled:  # Steps in Python are slow, so a short training gets a short test.
        steps = min(steps, max(training_steps // 20, _MIN_TEST_STEPS, task.limit))
    if is_reduced:
        episodes, steps = max(episodes // 10, 3), max(steps // 20, task.limit)
    return EvaluationBudget(episodes, steps)
