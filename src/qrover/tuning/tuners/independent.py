"""Searching for a policy with trials that all learn from scratch."""

from qrover.core.settings import resolve_settings
from qrover.runs.learner_setup import get_setting_specs
from qrover.tuning.study import Search, Strategy, Study, StudyConfig
from qrover.tuning.trial import Trial, TrialKind
from qrover.tuning.tuners.evolution import (
    FINAL_RACE_FRACTION,
    OFFSPRING_COUNT,
    Offspring,
    Schedule,
    fit_to_budget,
    get_evaluation_budget,
    race_finalists,
    run_generations,
    sample_initial_population,
)

_FULL_LENGTH_TRIAL_COUNT = 10
_SCREENING_TRIAL_COUNT = 24  # That would fill the whole budget.
# The fraction of the budget for the last trial, with predicted settings and without.
_PREDICTED_TRIAL_FRACTION, _SCREENED_TRIAL_FRACTION = 0.75, 0.5


def _run_independent_trials(study: Study, steps: int, reserved_steps: int) -> Search[list[Trial]]:
    initial = sample_initial_population(study.config, OFFSPRING_COUNT, steps)
    schedule = Schedule(TrialKind.INDEPENDENT, steps, steps, reserved_steps)
    return run_generations(study, schedule, list(map(Offspring, initial)))


def _get_full_length_steps(config: StudyConfig) -> int:
    return max(config.search_steps // _FULL_LENGTH_TRIAL_COUNT, 1)


def _is_budget_sufficient(config: StudyConfig) -> bool:
    """Return whether one trial can fill the table that `train` would choose with no budget."""
    if config.is_episodic:
        return False
    defaults = resolve_settings(get_setting_specs(config.task, config.learner, None), {})
    affordable = fit_to_budget(config, defaults, _get_full_length_steps(config))
    return affordable == config.space.apply_constraints(defaults)


def _search_at_full_length(study: Study) -> Search[Trial]:
    """Evolve trials that are each long enough to converge."""
    steps = _get_full_length_steps(study.config)
    race_steps = int(FINAL_RACE_FRACTION * study.remaining_steps)
    elites = yield from _run_independent_trials(study, steps, race_steps)
    return (yield from race_finalists(study, elites))


def _search_by_screening(study: Study) -> Search[Trial]:
    """Run short trials, and then one long trial with their best or the predicted settings."""
    config, budget = study.config, study.remaining_steps
    race_steps = int(FINAL_RACE_FRACTION * budget)
    predicted = []
    if not config.cold:
        predicted = config.hints.predict_settings(int(_PREDICTED_TRIAL_FRACTION * budget))
    fraction = _PREDICTED_TRIAL_FRACTION if predicted else _SCREENED_TRIAL_FRACTION
    short_steps = max(budget // _SCREENING_TRIAL_COUNT, 1)
    reserved_steps = race_steps + int(fraction * budget)
    best, *_ = yield from _run_independent_trials(study, short_steps, reserved_steps)

    evaluation = get_evaluation_budget(study, short_steps)
    long_steps = study.remaining_steps - race_steps - evaluation.steps
    if predicted:
        settings = predicted[0]
    else:
        # Short trials favor coarse tables, so the resolution comes from the task's first candidate.
        resolution = next(iter(config.hints.get_initial_candidates()), {})
        screened = config.space.get_searched(best.settings) | resolution
        settings = fit_to_budget(config, screened, long_steps)
    yield [
        study.create_trial(
            TrialKind.INDEPENDENT, settings, study.next_generation, best, long_steps, evaluation
        )
    ]
    return (yield from race_finalists(study, study.select_survivors(2)))


FULL_LENGTH_STRATEGY = Strategy("independent", _search_at_full_length, _is_budget_sufficient)
SCREENING_STRATEGY = Strategy("screening", _search_by_screening)
