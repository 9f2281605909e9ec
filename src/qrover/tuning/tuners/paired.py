"""Tuning a policy that needs no training, such as a navigator, on paired episodes.

Scenarios differ far more than settings do. So several trials run one episode each on the same
scenario, and a response surface is fitted to their differences. Its maximum then meets the default
settings on new scenarios, and replaces them only if it is significantly better and no less safe.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from qrover.core.arrays import Array
from qrover.core.errors import InputError
from qrover.core.metrics import COLLIDED, GOAL_WEIGHT, Score
from qrover.core.rng import derive_seed
from qrover.tasks.task import EvaluationBudget
from qrover.tuning.response_surface import BLOCK_SIZE, Block, estimate_maximum, sample_block
from qrover.tuning.statistics import compute_t_interval
from qrover.tuning.study import Search, Strategy, Study
from qrover.tuning.trial import Trial, TrialKind

_PAIRS_PER_BATCH = 4
_CONFIRMATION_FRACTION = 0.3  # Of the budget.
_MIN_PAIR_COUNT = 5
_CONFIDENCE = 0.9  # Two-sided, so a candidate that is no better passes one time in twenty.
_MIN_JOB_EPISODE_LENGTHS = 3  # A job gets at least this multiple of the mean episode length.
_DEFAULT_FIDELITY, _CONFIRMED_FIDELITY = 1, 2  # A stopped search returns the default settings.


def compute_efficiency(score: Score) -> float:
    """Return the fitness without `GOAL_WEIGHT`, whose variance would mask all else.

    An episode counts its ideal time over the time taken, 0 for a timeout, or -1 for a collision.
    """
    success, collision = score.success or 0, score.collision or 0
    return score.fitness - GOAL_WEIGHT * (success - collision) - collision


def _search_trials(study: Study) -> Search[Trial]:
    config, space = study.config, study.config.space
    reserved_steps = int(_CONFIRMATION_FRACTION * study.remaining_steps)
    budget = EvaluationBudget(1, min(config.task.limit, study.remaining_steps))
    yield [first_job := study.create_trial(TrialKind.REPLICATED, {}, 0, None, 0, budget)]
    baseline = first_job.trial
    baseline.fidelity = _DEFAULT_FIDELITY
    if not space.searched:
        return baseline

    center = np.full(len(space.searched), 0.5) if config.cold else space.to_unit(baseline.settings)
    blocks: list[Block] = []
    point = center
    while (
        study.remaining_steps - BLOCK_SIZE * _get_mean_job_steps(study) >= reserved_steps
        and _count_affordable_jobs(study) >= BLOCK_SIZE
    ):
        blocks.append((yield from _run_block(study, point)))
        point = estimate_maximum(center, blocks)
    settings, generation = space.from_unit(point), study.next_generation
    candidate = study.add_trial(TrialKind.REPLICATED, settings, generation, baseline, 0)
    pairs = yield from _run_pairs(study, baseline, candidate)
    study.details["confirmation"] = confirmation = assess_pairs(pairs)
    if confirmation["accepted"] and not candidate.error:
        candidate.fidelity = _CONFIRMED_FIDELITY
    elif baseline.error:
        raise InputError(baseline.error)
    return study.select_survivors(1)[0]


def _run_block(study: Study, point: Array) -> Search[Block]:
    """Run a generation of trials around `point` on one new scenario."""
    space, seed, generation = study.config.space, study.config.seed, study.next_generation
    rng = np.random.default_rng(derive_seed(seed, "design", generation))
    trials = [
        study.add_trial(TrialKind.REPLICATED, space.from_unit(row), generation, None, 0)
        for row in sample_block(point, rng)
    ]
    scenario_seed = derive_seed(seed, "search scenario", generation)
    scores = yield from _run_episodes(study, trials, [scenario_seed])
    study.select_survivors(1)
    points = np.array([space.to_unit(trial.settings) for trial in trials])
    return Block(points, np.array([compute_efficiency(score) for score in scores]))


def _run_pairs(
    study: Study, baseline: Trial, candidate: Trial
) -> Search[list[tuple[Score, Score]]]:
    """Spend the remaining steps on both trials, and return their scores for each new scenario."""
    pairs: list[tuple[Score, Score]] = []
    while pair_count := min(_count_affordable_jobs(study) // 2, _PAIRS_PER_BATCH):
        seeds = [
            derive_seed(study.config.seed, "confirmation scenario", len(pairs) + index)
            for index in range(pair_count)
        ]
        scores = yield from _run_episodes(study, [baseline, candidate], seeds)
        pairs += zip(scores[::2], scores[1::2], strict=True)
        if baseline.error or candidate.error:
            break
    return pairs


def _run_episodes(study: Study, trials: list[Trial], seeds: list[int]) -> Search[list[Score]]:
    """Run one episode for each seed and trial. One that fails or runs out of steps is a timeout."""
    task = study.config.task
    max_steps = min(task.limit, study.remaining_steps // (len(trials) * len(seeds)))
    batch = [
        study.evaluate_trial(trial, EvaluationBudget(1, max_steps), seed)
        for seed in seeds
        for trial in trials
    ]
    yield batch
    no_episodes = np.zeros(COLLIDED + 1, task.episode_stats_dtype)
    return [
        task.compute_score((result.evaluation_stats or [no_episodes])[0])
        for result in study.results[-len(batch) :]
    ]


def _get_mean_job_steps(study: Study) -> float:
    return max(study.spent_steps / len(study.results), 1)


def _count_affordable_jobs(study: Study) -> int:
    return int(study.remaining_steps / (_MIN_JOB_EPISODE_LENGTHS * _get_mean_job_steps(study)))


def assess_pairs(pairs: Sequence[tuple[Score, Score]]) -> dict[str, Any]:
    """Return `confirmation` of result.json, from (default, candidate) scores of single episodes.

    `accepted` needs a gain in efficiency whose interval is above 0, no more collisions, and no
    fewer successes.
    """
    collisions, successes = (
        [round(sum(getattr(pair[side], rate) for pair in pairs)) for side in (0, 1)]
        for rate in ("collision", "success")
    )
    gain = None
    if len(pairs) >= _MIN_PAIR_COUNT:
        gains = (compute_efficiency(new) - compute_efficiency(old) for old, new in pairs)
        gain = compute_t_interval(gains, confidence=_CONFIDENCE)
    is_as_safe = collisions[1] <= collisions[0] and successes[1] >= successes[0]
    return {
        "episodes": len(pairs),
        "gain": gain and gain._asdict(),
        "collisions": collisions,
        "successes": successes,
        "accepted": bool(gain and gain.low > 0 and is_as_safe),
    }


STRATEGY = Strategy("paired", _search_trials, lambda config: config.hints.is_training_free)
