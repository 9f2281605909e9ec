"""Searching for the settings that learn best from scratch in `train_steps`.

A cheap stage proposes candidates, which are then evolved at full length. That stage can mislead,
so the settings that `train` would take skip it.
"""

from qrover.core.settings import Settings
from qrover.tasks.task import EvaluationBudget
from qrover.tuning.study import Search, Strategy, Study
from qrover.tuning.trial import Trial, TrialKind
from qrover.tuning.tuners.evolution import (
    OFFSPRING_COUNT,
    Offspring,
    Schedule,
    fit_to_budget,
    get_evaluation_budget,
    race_finalists,
    run_generations,
    sample_initial_population,
)
from qrover.tuning.tuners.population import get_trial_steps

# Budgets, in trainings of `train_steps`.
_MIN_TWO_STAGE_TRAININGS = 6
_MIN_RACE_TRAININGS = 12
_MAX_SHARED_EXPERIENCE_TRAININGS = 4
_RACE_FRACTION = 0.25
_ELITE_FRACTION = 0.25
_REDUCTION_FACTOR = 3  # Of successive halving.
_MIN_CANDIDATE_COUNT, _MAX_CANDIDATE_COUNT = 3, 36
# A candidate costs two ninths of a training on average, and a quarter more if it is evaluated.
_CANDIDATES_PER_TRAINING, _EVALUATED_CANDIDATES_PER_TRAINING = 4.5, 3.6


def _search_trials(study: Study) -> Search[Trial]:
    config = study.config
    steps = config.train_steps
    assert steps
    can_share = config.inherit and not config.task.has_generative_model
    propose = _search_with_shared_experience if can_share else _run_successive_halving
    if study.remaining_steps >= _MIN_TWO_STAGE_TRAININGS * steps:
        candidates = [config.space.get_center() if config.cold else {}]
        candidates += yield from propose(study, steps, study.remaining_steps // 2)
    elif not config.cold:
        candidates = sample_initial_population(config, OFFSPRING_COUNT, steps)
    elif not config.is_episodic:
        # A fraction of the samples cannot fill a table that is sized for all of them.
        candidates = [config.space.get_center()]
    else:
        yield from propose(study, steps, study.remaining_steps)
        return max(study.rank_trials(), key=lambda trial: trial.generation)
    has_race = study.remaining_steps > _MIN_RACE_TRAININGS * steps
    race_steps = int(_RACE_FRACTION * study.remaining_steps) if has_race else 0
    schedule = Schedule(TrialKind.REPLICATED, steps, steps, race_steps)
    elites = yield from run_generations(study, schedule, list(map(Offspring, candidates)))
    return (yield from race_finalists(study, elites))


def _propose_elites(
    study: Study, steps: int, evaluation: EvaluationBudget
) -> Search[list[Settings]]:
    """Return the elites' extrapolated mean, after training it for `steps`, and the best trial."""
    space = study.config.space
    valid_trials = (trial for trial in study.trials if not trial.error)
    ranked = sorted(valid_trials, key=lambda trial: trial.objective_value, reverse=True)
    elites = ranked[: max(int(_ELITE_FRACTION * len(ranked)), 1)]
    mean = space.extrapolate_mean([trial.settings for trial in elites])
    best = space.get_searched(study.rank_trials()[0].settings)
    generation = study.next_generation
    yield [study.create_trial(TrialKind.REPLICATED, mean, generation, None, steps, evaluation)]
    return [mean, best]


def _search_with_shared_experience(study: Study, steps: int, budget: int) -> Search[list[Settings]]:
    """Run population-based training, and return the extrapolated mean of its elites and its best.

    A short training from scratch is uninformative, since it has hardly seen a reward.
    """
    config, short_steps = study.config, steps // 4
    evaluation = get_evaluation_budget(study, short_steps)
    budget = min(budget - short_steps - evaluation.steps, _MAX_SHARED_EXPERIENCE_TRAININGS * steps)
    initial = sample_initial_population(config, 2 * OFFSPRING_COUNT, steps)
    schedule = Schedule(
        TrialKind.WARM_STARTED,
        get_trial_steps(config, budget),
        steps,
        study.remaining_steps - budget,
    )
    yield from run_generations(study, schedule, list(map(Offspring, initial)))
    return (yield from _propose_elites(study, short_steps, evaluation))


def _run_successive_halving(study: Study, steps: int, budget: int) -> Search[list[Settings]]:
    """Return the best ninth of as many candidates as `budget` allows, the best first."""
    config = study.config
    # Early in Q-learning the greedy policy only cycles, so the training episodes are the score.
    is_evaluated = config.learner.is_model_based
    rate = _EVALUATED_CANDIDATES_PER_TRAINING if is_evaluated else _CANDIDATES_PER_TRAINING
    count = min(max(int(rate * budget / steps), _MIN_CANDIDATE_COUNT), _MAX_CANDIDATE_COUNT)
    candidates = [
        fit_to_budget(config, settings, steps)
        for settings in sample_initial_population(config, count, steps)
    ]
    for rung, divisor in enumerate((_REDUCTION_FACTOR**2, _REDUCTION_FACTOR)):
        rung_steps = max(steps // divisor, 1)
        evaluation = EvaluationBudget(0, 0)
        if is_evaluated:
            evaluation = get_evaluation_budget(study, rung_steps)
        yield [
            study.create_trial(TrialKind.REPLICATED, settings, rung, None, rung_steps, evaluation)
            for settings in candidates
        ]
        survivors = study.select_survivors(max(len(candidates) // _REDUCTION_FACTOR, 1))
        candidates = [config.space.get_searched(trial.settings) for trial in survivors]
        if len(candidates) > 1:
            candidates[-1] = fit_to_budget(config, config.space.extrapolate_mean(candidates), steps)
    return candidates


STRATEGY = Strategy(
    "multi_fidelity", _search_trials, lambda config: config.trial_kind is TrialKind.REPLICATED
)
