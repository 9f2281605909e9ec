"""Search for the sensor subset that maximizes its gain minus a penalty per sensor."""

import math
from itertools import combinations

import numpy as np

from qrover.core.arrays import Array
from qrover.selection.bayes_scorer import BayesScorer
from qrover.selection.binned_features import FINEST_LEVEL
from qrover.selection.subsets import SensorSubset, SubsetScorer, remove_sensor, union_sensors

_MIN_INTERACTION_ROWS = 96  # Fewer rows cannot reveal an interaction.
_MIN_FINEST_LEVEL_ROWS = 256
_TIE_TOLERANCE = 1e-4  # Nats.


def compute_complexity_penalty(sensor_count: int, step_count: int) -> float:
    """Return the gain, in nats, that a sensor must add. It grows so that noise never passes."""
    return math.log(sensor_count) + 1.25 * math.log(max(step_count / 16, 2))


def choose_best_subset(
    scorer: SubsetScorer, penalties: Array, *subsets: SensorSubset
) -> SensorSubset:
    """Return the subset with the highest penalized gain. Ties go to the earliest."""
    scores = [scorer.score_subset(subset) - penalties[list(subset)].sum() for subset in subsets]
    threshold = max(scores) - _TIE_TOLERANCE
    return next(subset for subset, score in zip(subsets, scores, strict=True) if score >= threshold)


def _add_best_sensor(scorer: SubsetScorer, penalties: Array, base: SensorSubset) -> SensorSubset:
    scores = scorer.score_additions(base) - penalties
    scores[list(base)] = -np.inf
    return union_sensors(base, (int(np.argmax(scores >= scores.max() - _TIE_TOLERANCE)),))


def run_stepwise_search(
    scorer: SubsetScorer, penalties: Array, subset: SensorSubset
) -> SensorSubset:
    """Add, remove and swap sensors, starting from `subset`, until a local optimum is reached."""
    while True:
        extended = _add_best_sensor(scorer, penalties, subset)
        best = choose_best_subset(scorer, penalties, subset, extended)
        if best == subset:
            reduced = [
                remove_sensor(parent, sensor)
                for parent in (subset, extended)
                for sensor in subset[::-1]
            ]
            best = choose_best_subset(scorer, penalties, subset, *reduced)
        if best == subset:
            return subset
        subset = best


def find_best_interaction(
    scorer: BayesScorer, base: SensorSubset, size: int, search_budget: int
) -> SensorSubset:
    """Return the `size` sensors that jointly add the most gain to `base`, by exhaustive search.

    `search_budget` bounds the total number of rows scored. The result is empty if it is too small.
    """
    features = scorer.features
    varying = np.flatnonzero(features.bin_counts[0] > 1)
    candidates = np.array([sensor for sensor in varying if sensor not in base])
    group_count = math.comb(len(candidates), size)
    if not group_count or search_budget < group_count * _MIN_INTERACTION_ROWS:
        return ()
    row_count = min(search_budget // group_count, features.row_count)
    best: tuple[float, SensorSubset] = (-np.inf, ())
    for prefix in combinations(candidates[:-1].tolist(), size - 1):
        suffixes = candidates[candidates > prefix[-1]]
        for level in (0, 1 if row_count < _MIN_FINEST_LEVEL_ROWS else FINEST_LEVEL):
            gains = scorer.score_tables((*base, *prefix), level, suffixes, row_count)
            best = max(best, (float(gains.max()), (*prefix, int(suffixes[gains.argmax()]))))
    return best[1]


def select_subset(
    scorer: BayesScorer, penalties: Array, start: SensorSubset, search_budget: int
) -> SensorSubset:
    """Search stepwise from `start`; if a residual remains, from no sensor, pairs and triples."""
    best = run_stepwise_search(scorer, penalties, start)
    if scorer.is_fully_explained(best):
        return best
    best = choose_best_subset(scorer, penalties, best, run_stepwise_search(scorer, penalties, ()))
    for size in (2, 3):
        for base in dict.fromkeys([(), best] if size == 2 else [()]):
            if not scorer.is_fully_explained(best):
                budget = search_budget if best else 4 * search_budget
                group = find_best_interaction(scorer, base, size, budget)
                candidates = union_sensors(base, group), union_sensors(best, group)
                best = choose_best_subset(scorer, penalties, best, *candidates)
                best = run_stepwise_search(scorer, penalties, best)
    return best
