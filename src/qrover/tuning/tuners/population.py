"""Population-based training: each child continues from what its parent learned."""

from qrover.tuning.study import Search, Strategy, Study, StudyConfig
from qrover.tuning.trial import Trial, TrialKind
from qrover.tuning.tuners.evolution import (
    FINAL_RACE_FRACTION,
    OFFSPRING_COUNT,
    Offspring,
    Schedule,
    get_evaluation_budget,
    race_finalists,
    run_generations,
    sample_initial_population,
    sample_offspring,
)

_PRETRAINING_FRACTION = 0.45  # Of the budget, for one table with the predicted settings.
_PREFERRED_TRIAL_STEPS = 5000
_MIN_TRIAL_COUNT, _MAX_TRIAL_COUNT = 24, 160
_MAX_GENERATIVE_TRIAL_COUNT = 64  # A short trial hardly changes such a task's large table.
_MAX_TRIAL_FRACTION = 0.1  # Of the budget. It overrides a task's `min_trial_steps`.


def get_trial_steps(config: StudyConfig, budget: int) -> int:
    """Return the length of each warm-started trial in a search of `budget` steps."""
    task = config.task
    max_count = _MAX_GENERATIVE_TRIAL_COUNT if task.has_generative_model else _MAX_TRIAL_COUNT
    count = min(max(budget // _PREFERRED_TRIAL_STEPS, _MIN_TRIAL_COUNT), max_count)
    min_steps = min(task.budgets.min_trial_steps, int(_MAX_TRIAL_FRACTION * budget))
    return max(budget // count, min_steps, 1)


def _search_trials(study: Study) -> Search[Trial]:
    config = study.config
    schedule = Schedule(
        TrialKind.WARM_STARTED,
        get_trial_steps(config, study.remaining_steps),
        cumulative_steps=config.budget // OFFSPRING_COUNT,
        reserved_steps=int(FINAL_RACE_FRACTION * study.remaining_steps),
    )
    predicted = [] if config.cold else config.hints.predict_settings(2 * schedule.cumulative_steps)
    if predicted:
        steps = int(_PRETRAINING_FRACTION * study.remaining_steps)
        evaluation = get_evaluation_budget(study, schedule.trial_steps)
        yield [study.create_trial(schedule.kind, predicted[0], 0, None, steps, evaluation)]
        offspring = sample_offspring(config, study.select_survivors(1), count=2, generation=0)
        schedule = schedule._replace(cumulative_steps=config.budget)
    else:
        initial = sample_initial_population(config, 2 * OFFSPRING_COUNT, schedule.cumulative_steps)
        offspring = list(map(Offspring, initial))
    elites = yield from run_generations(study, schedule, offspring)
    return (yield from race_finalists(study, elites))


STRATEGY = Strategy(
    "population", _search_trials, lambda config: config.trial_kind is TrialKind.WARM_STARTED
)
