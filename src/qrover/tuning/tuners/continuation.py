"""Tuning a replay learner whose defaults are nearly optimal, without wasting its steps.

One learner trains with the defaults, and then continues in generations of two trials: its own
settings and a mutation of them. The next generation replays the experience of both, so only the
evaluations take steps that `train` would have learned from. In return, the result is the best of
many policies rather than the last one.
"""

import math

from qrover.tuning.study import Search, Strategy, Study
from qrover.tuning.trial import Trial, TrialKind
from qrover.tuning.tuners.evolution import (
    FINAL_RACE_FRACTION,
    get_evaluation_budget,
    race_finalists,
    sample_initial_population,
    sample_offspring,
)

_PRETRAINING_FRACTION, _TRIAL_FRACTION = 0.45, 0.04  # Of the budget.
_OFFSPRING_COUNT = 2
_ELITE_COUNT = 3
_MIN_GAIN_STANDARD_ERRORS = 1.0  # Without a threshold, the settings would drift with the noise.


def _search_trials(study: Study) -> Search[Trial]:
    config, budget, kind = study.config, study.remaining_steps, TrialKind.WARM_STARTED
    race_steps = int(FINAL_RACE_FRACTION * budget)
    trial_steps = max(int(_TRIAL_FRACTION * budget), 1)
    evaluation = get_evaluation_budget(study, trial_steps)
    settings = sample_initial_population(config, 2, budget)[0]
    steps = int(_PRETRAINING_FRACTION * budget)
    yield [study.create_trial(kind, settings, 0, None, steps, evaluation)]
    parent, siblings = study.select_survivors(1)[0], list[Trial]()

    trial_cost = trial_steps + evaluation.steps
    while (available_steps := study.remaining_steps - race_steps) >= trial_cost:
        # The last generation is one trial, since no later one could replay a sibling's steps.
        is_last = available_steps < (_OFFSPRING_COUNT + 1) * trial_cost
        count = 1 if is_last else _OFFSPRING_COUNT
        steps = available_steps - evaluation.steps if is_last else trial_steps
        generation = study.next_generation
        batch = [
            study.create_trial(kind, child.settings, generation, parent, steps, evaluation)
            for child in sample_offspring(config, [parent], count, generation)
        ]
        for scheduled in batch:
            scheduled.source_trials.extend(siblings)
        yield batch
        if children := [scheduled.trial for scheduled in batch if scheduled.trial.is_candidate]:
            parent = _select_parent(children)
        siblings = [child for child in children if child is not parent]
        study.select_survivors(_ELITE_COUNT, retained=[parent])
    return (yield from race_finalists(study, study.rank_trials()))


def _select_parent(children: list[Trial]) -> Trial:
    """Return the first child, which has its parent's settings, unless another is clearly better."""
    unchanged, best = children[0], max(children, key=lambda child: child.objective_value)
    assert unchanged.score
    assert best.score
    threshold = _MIN_GAIN_STANDARD_ERRORS * math.hypot(unchanged.score.error, best.score.error)
    return best if best.objective_value - unchanged.objective_value > threshold else unchanged


STRATEGY = Strategy(
    "continuation",
    _search_trials,
    lambda config: config.trial_kind is TrialKind.WARM_STARTED and config.hints.has_good_defaults,
)
