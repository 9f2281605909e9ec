"""Per-sensor importances and reasons, from the dependencies that a selector found."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from qrover.core.arrays import Array
from qrover.selection.correlation import compute_correlations
from qrover.selection.results import SensorScore
from qrover.selection.subsets import SensorSubset, SubsetScorer, remove_sensor

DEFAULT_BIN_COUNT = 8  # Of a continuous sensor, when a table's size is estimated.
_MAX_INTEGER_BINS = 256
# A sensor is redundant with a selected one if it can replace this fraction of its importance,
_MIN_REPLACED_FRACTION = 0.9
_MIN_REDUNDANT_CORRELATION = 0.98  # or if their absolute correlation is at least this.
_MIN_INFORMATIVE_FRACTION = 0.02


class Dependency(NamedTuple):
    """`subset` predicts `target`: a named quantity, or the next value of the sensor at an index."""

    target: str | int
    scorer: SubsetScorer
    subset: SensorSubset


def count_table_bins(observations: Array) -> list[int]:
    """Return the length of each sensor's axis in a table, for observations (rows, sensors)."""
    return [
        len(values)
        if len(values) <= _MAX_INTEGER_BINS and not (values % 1).any()
        else min(len(values), DEFAULT_BIN_COUNT)
        for values in map(np.unique, observations.T)
    ]


def build_predictive_scores(
    names: Sequence[str],
    bin_counts: Sequence[int],
    observations: Array,
    dependencies: Sequence[Dependency],
    selected: Mapping[int, str],
) -> tuple[SensorScore, ...]:
    """Score every sensor by the first of `dependencies` that loses gain without it.

    `selected` maps each selected sensor to the reason to report if there is no such dependency.
    """
    importances, marginals = np.zeros((2, len(names)))
    reasons = dict(selected)
    redundant_with: dict[int, int] = {}
    for target, scorer, subset in dependencies:
        if isinstance(target, str) and not marginals.any():
            marginals = scorer.to_explained_fraction(scorer.score_additions(()))
        for sensor in subset:
            others = remove_sensor(subset, sensor)
            baseline = scorer.to_explained_fraction(scorer.score_subset(others))
            importance = float(scorer.to_explained_fraction(scorer.score_subset(subset)) - baseline)
            if importance > 0 and not importances[sensor] and target != sensor:
                target_name = target if isinstance(target, str) else f"the next {names[target]}"
                importances[sensor], reasons[sensor] = importance, f"predicts {target_name}"
                replaced = scorer.to_explained_fraction(scorer.score_additions(others)) - baseline
                threshold = _MIN_REPLACED_FRACTION * max(importance, _MIN_INFORMATIVE_FRACTION)
                substitutes = np.flatnonzero(replaced >= threshold).tolist()
                redundant_with |= dict.fromkeys(substitutes, sensor)
    if indices := sorted(selected):
        similarity = abs(compute_correlations(observations, observations[:, indices]))
        for sensor in np.flatnonzero(similarity.max(axis=1) >= _MIN_REDUNDANT_CORRELATION).tolist():
            redundant_with[sensor] = indices[similarity[sensor].argmax()]

    def build_score(sensor: int, name: str) -> SensorScore:
        original = None
        if sensor in reasons:
            reason = reasons[sensor]
        elif sensor in redundant_with:
            original = names[redundant_with[sensor]]
            reason = f"redundant with {original}"
        elif marginals[sensor] >= _MIN_INFORMATIVE_FRACTION:
            reason = "adds nothing to the selection"
        else:
            reason = "uninformative"
        importance, marginal = np.clip([importances[sensor], marginals[sensor]], 0, 1).tolist()
        return SensorScore(
            name, sensor in selected, importance, marginal, bin_counts[sensor], reason, original
        )

    return tuple(build_score(sensor, name) for sensor, name in enumerate(names))
