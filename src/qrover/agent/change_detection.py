"""Classification of a CUSUM alarm as a task change, a missing sensor, or sampling noise."""

import math
from typing import Literal

import numpy as np

from qrover.core.arrays import Array
from qrover.core.transitions import Transitions
from qrover.selection.bayes_scorer import BayesScorer
from qrover.selection.binned_features import FINEST_LEVEL, BinnedFeatures
from qrover.selection.predictive import get_transition_target
from qrover.selection.subsets import SensorSubset

# All in nats.
_MIN_LOG_BAYES_FACTOR = 12.0  # In addition to the cost of encoding the change point.
_MIN_MARGIN = 3.0  # By which the recency indicator must outscore every real sensor.
_INTERACTION_PENALTY = 5.0  # For a sensor that is informative only together with recency.


def classify_change_alarm(
    batch: Transitions,
    is_recent: Array,
    selected: SensorSubset,
    dynamics_sensors: SensorSubset | None,
) -> Literal["change", "sensor", "noise"]:
    """Return why the rows in the mask `is_recent` differ, by scoring that mask as a sensor.

    The targets are the reward and, unless `dynamics_sensors` is None, termination and the next
    values of those sensors. Gains are relative to the `selected` sensors.
    """
    targets = [batch.rewards]
    if dynamics_sensors is not None:
        targets.append(batch.terminated.astype(float))
        targets += [get_transition_target(batch, sensor) for sensor in dynamics_sensors]
    features = BinnedFeatures(np.column_stack([batch.observations, is_recent]), batch.actions)
    recency_index, is_sensor_missing = features.sensor_count - 1, False
    threshold = _MIN_LOG_BAYES_FACTOR + math.log(features.row_count)
    for target in targets:
        scorer = BayesScorer(features, target)
        table_gains = scorer.score_tables(
            selected, FINEST_LEVEL, np.arange(features.sensor_count + 1)
        )
        *sensor_table_gains, recency_table_gain = table_gains[:-1] - table_gains[-1]
        if recency_table_gain > max(threshold, max(sensor_table_gains) + _MIN_MARGIN):
            return "change"

        baseline, with_recency = scorer.score_subset(selected), (*selected, recency_index)
        sensor_gain = scorer.score_additions(selected)[:recency_index].max() - baseline
        interaction_gain = scorer.score_additions(with_recency).max() - _INTERACTION_PENALTY
        recency_gain = max(interaction_gain, scorer.score_subset(with_recency)) - baseline
        # A linear or coarse model that fits poorly gains from any atypical interval, so the finest
        # table must agree.
        if recency_gain > max(threshold, sensor_gain + _MIN_MARGIN) and recency_table_gain > 0:
            return "change"
        is_sensor_missing |= sensor_gain > _MIN_LOG_BAYES_FACTOR
    return "sensor" if is_sensor_missing else "noise"
