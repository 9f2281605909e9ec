"""The evolutionary operators that the default tuner's strategies share.

The elites are reevaluated in each generation, which averages out sampling noise, and the finalists
race on new episodes. No count here depends on the number of workers.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qrover.core.metrics import GOAL_WEIGHT
from qrover.core.rng import derive_seed
from qrover.core.settings import Settings
from qrover.learning.rollout import UNLIMITED
from qrover.tasks.task import EvaluationBudget
from qrover.tuning.study import Search, Study, StudyConfig
from qrover.tuning.trial import ScheduledJob, Trial, TrialKind

OFFSPRING_COUNT = 4
FINAL_RACE_FRACTION = 0.06  # Of the budget.
_ELITE_COUNT = 4
_REEVALUATED_ELITE_COUNT = 2
_MAX_EVALUATION_COUNT = 6  # Of one trial, before the final race.
_MIN_EVALUATION_STEPS = 2  # One for each noise mode.
_BEST_PARENT_PROBABILITY = 0.65  # Parents' ranks have a geometric distribution.
_KNOWN_CANDIDATE_FRACTION = 0.75  # Of the initial population, at most.
# Without shared experience the steps of every child but the next parent are wasted, so generations
# shrink once this fraction of the budget is spent.
_EXPLORATION_FRACTION = 0.3
_LATE_OFFSPRING_COUNT = 2
_TRAINING_SCORE_WEIGHT = 4


class Offspring(NamedTuple):
    settings: Settings
    parent: Trial | None = None


class Schedule(NamedTuple):
    """How the trials of `run_generations` train."""

    kind: TrialKind
    trial_steps: int
    cumulative_steps: int  # That one table gets over all generations; it bounds the table's size.
    reserved_steps: int  # The generations end when only these remain.


def fit_to_budget(config: StudyConfig, settings: Settings, steps: int) -> Settings:
    """Return all settings, coarsened so that their table can be learned in `steps`."""
    return config.hints.fit_to_budget(config.space.apply_constraints(settings), steps)


def get_evaluation_budget(study: Study, trial_steps: int) -> EvaluationBudget:
    """Return the budget of the evaluation that follows a training of `trial_steps`."""
    limit = study.config.task.budgets.trial
    steps = int(study.config.hints.evaluation_fraction * trial_steps)
    steps = min(limit.steps, steps, study.remaining_steps - trial_steps)
    return limit._replace(steps=max(steps, _MIN_EVALUATION_STEPS))


def sample_initial_population(config: StudyConfig, count: int, steps: int) -> list[Settings]:
    """Return the settings predicted for `steps` and the task's candidates, then random ones."""
    rng = np.random.default_rng(derive_seed(config.seed, "founders"))
    sampled = config.space.sample_latin_hypercube(count, rng)
    if config.cold:
        return sampled
    candidates = config.hints.get_initial_candidates()
    predicted_count = max(int(_KNOWN_CANDIDATE_FRACTION * count) - len(candidates), 1)
    known = [*(config.hints.predict_settings(steps)[:predicted_count] or [{}]), *candidates]
    return (known + sampled)[: max(count, len(known))]


def sample_offspring(
    config: StudyConfig, parents: Sequence[Trial], count: int, generation: int
) -> list[Offspring]:
    """Return mutations of the ranked `parents`.

    If trials are warm-started, the first continues the best parent unchanged.
    """
    rng = np.random.default_rng(derive_seed(config.seed, "evolve", generation))
    space, offspring = config.space, []
    if parents[0].kind is TrialKind.WARM_STARTED:
        offspring.append(Offspring(space.get_searched(parents[0].settings), parents[0]))
    while len(offspring) < count:
        parent = parents[min(rng.geometric(_BEST_PARENT_PROBABILITY), len(parents)) - 1]
        mutated = space.mutate_settings(space.get_searched(parent.settings), rng)
        offspring.append(Offspring(mutated, parent))
    return offspring


def run_generations(
    study: Study, schedule: Schedule, offspring: Sequence[Offspring]
) -> Search[list[Trial]]:
    """Run generations, starting with `offspring`, and return the elites, the best first."""
    evaluation = get_evaluation_budget(study, schedule.trial_steps)
    trial_cost = schedule.trial_steps + evaluation.steps
    reevaluation_cost = trial_cost if schedule.kind is TrialKind.REPLICATED else evaluation.steps
    elites: list[Trial] = []
    for generation in itertools.count(study.next_generation):
        available_steps = study.remaining_steps - schedule.reserved_steps
        if elites and available_steps < trial_cost:
            break
        batch = [
            _create_child(study, schedule, child, generation, evaluation)
            for child in offspring[: max(available_steps // trial_cost, 1)]
        ]
        reevaluation_count = max(available_steps - len(batch) * trial_cost, 0) // reevaluation_cost
        uncertain = [
            trial
            for trial in elites[:_REEVALUATED_ELITE_COUNT]
            if trial.job_count < _MAX_EVALUATION_COUNT
        ][:reevaluation_count]
        yield batch + [study.evaluate_trial(trial, evaluation) for trial in uncertain]
        children = [scheduled.trial for scheduled in batch]
        elites, offspring = _select_and_breed(study, children)
    return elites


def _create_child(
    study: Study,
    schedule: Schedule,
    child: Offspring,
    generation: int,
    evaluation: EvaluationBudget,
) -> ScheduledJob:
    """A warm-started child also gets the experience of its parent's whole generation."""
    settings = fit_to_budget(study.config, child.settings, schedule.cumulative_steps)
    scheduled = study.create_trial(
        schedule.kind, settings, generation, child.parent, schedule.trial_steps, evaluation
    )
    if scheduled.source_trials:
        scheduled.source_trials.extend(
            trial
            for trial in study.trials
            if trial.shares_experience and trial is not child.parent
            if study.config.hints.can_warm_start(trial.settings, scheduled.trial.settings)
        )
    return scheduled


def _select_and_breed(study: Study, children: list[Trial]) -> tuple[list[Trial], list[Offspring]]:
    """End the generation of `children`. Return the elites and the next generation."""
    config, generation = study.config, children[0].generation
    is_warm_started = children[0].kind is TrialKind.WARM_STARTED
    if not is_warm_started or any(child.shares_experience for child in children):
        elites = study.select_survivors(_ELITE_COUNT)
        return elites, sample_offspring(config, elites, OFFSPRING_COUNT, generation)
    # Only the parent's table accumulates steps, and it may get worse before it gets better. So the
    # parent is always a new trial, even if an older one has a higher score.
    valid_children = (child for child in children if child.is_candidate)
    parents = sorted(valid_children, key=_compute_parent_priority, reverse=True)[:1]
    elites = study.select_survivors(_REEVALUATED_ELITE_COUNT, retained=parents)
    is_exploring = study.spent_steps < _EXPLORATION_FRACTION * config.budget
    count = OFFSPRING_COUNT if is_exploring else _LATE_OFFSPRING_COUNT
    return elites, sample_offspring(config, parents or elites, count, generation)


def _compute_parent_priority(trial: Trial) -> float:
    """Early greedy policies only cycle, so the success rate in training is more informative."""
    if not (score := trial.training_score):
        return trial.objective_value
    progress = score.fitness if score.success is None else GOAL_WEIGHT * score.success
    return trial.objective_value + _TRAINING_SCORE_WEIGHT * progress


def race_finalists(study: Study, finalists: list[Trial]) -> Search[Trial]:
    """Spend the remaining steps on sequential halving, and return the last survivor."""
    finalists = [trial for trial in finalists if trial.fidelity == finalists[0].fidelity]
    is_replicated = finalists[0].kind is TrialKind.REPLICATED
    training_steps = finalists[0].training_steps if is_replicated else 0
    while len(finalists) > 1:
        round_count = (len(finalists) - 1).bit_length()
        reserved_steps = study.remaining_steps - study.remaining_steps // round_count
        while True:
            steps = (study.remaining_steps - reserved_steps) // len(finalists) - training_steps
            if steps < _MIN_EVALUATION_STEPS:
                break
            evaluation = EvaluationBudget(UNLIMITED, steps)
            if is_replicated:
                evaluation = get_evaluation_budget(study, training_steps)
                evaluation = evaluation._replace(steps=min(evaluation.steps, steps))
            yield [study.evaluate_trial(t, evaluation) for t in finalists if t.is_candidate]
        finalists = study.select_survivors((len(finalists) + 1) // 2)
    return finalists[0]
