"""Sensor selection from recorded data: a log, or a task's transitions."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from qrover.core.arrays import Array, golden_ratio_sequence
from qrover.core.errors import InputError, warn
from qrover.core.transitions import Transitions
from qrover.logs.imputation import (
    MAX_CATEGORICAL_VALUES,
    MAX_MAGNITUDE,
    clip_outliers,
    impute_missing,
)
from qrover.selection.correlation import build_correlation_scores, compute_state_correlations
from qrover.selection.importance import Dependency, build_predictive_scores, count_table_bins
from qrover.selection.results import Selection, check_selector, format_column_name
from qrover.selection.subsets import SensorSubset, remove_sensor, union_sensors
lazy from qrover.logs.sensor_log import SensorLog, read_log
lazy from qrover.selection.bayes_scorer import BayesScorer, to_classes
lazy from qrover.selection.binned_features import BinnedFeatures
lazy from qrover.selection.predictive import PredictiveSelector
lazy from qrover.selection.subset_search import (
    choose_best_subset,
    compute_complexity_penalty,
    find_best_interaction,
    run_stepwise_search,
)
lazy from qrover.selection.tree_scorer import CrossValidatedTreeScorer

_MAX_ROWS = 16_384  # More rows slow the selection and rarely change it.
_SEARCH_BUDGET = 20_000_000  # Rows scored in the search for interactions.
_MAX_ERROR_CODES = 3  # A sensor's outliers are error codes if they have so few distinct values.
_MIN_GAIN_PER_ROW = 0.015  # Nats: a log's sensor must remove 3% of the remaining error.
_WELL_EXPLAINED_FRACTION = 0.9  # Above this, interactions are not searched.


def subsample_rows(classes: Array, max_count: int) -> Array:
    """Return about `max_count` row indices, spread over time. Rare classes keep all their rows."""
    class_sizes = np.bincount(classes)
    quotas = np.maximum(class_sizes * max_count / len(classes), max_count / 8 / len(class_sizes))
    uniform = golden_ratio_sequence(len(classes))
    return np.flatnonzero(uniform * class_sizes[classes] < quotas[classes])


def select_sensors(
    table: Any,
    target: str | int | None = None,
    selector: str = "predictive",
    *,
    ignore: Sequence[str] = (),
    ranges: Sequence[str] | None = None,
) -> Selection:
    """Select the smallest set of a log's columns that predicts `target`.

    `table` is the path of a CSV file or a ROS bag, or a data frame, with its rows in time order.
    `target` is a column's name or its number from 1; by default a column called action, target,
    label, class or reward, or else the last one if it holds text. For a bag it is TOPIC.FIELD, such
    as `/cmd_vel.angular.z`. Columns that match a pattern in `ignore` are excluded. In columns that
    match a pattern in `ranges`, 0 is a missing reading; by default these are detected from their
    names and values.
    """
    check_selector(selector)
    ignore = [ignore] if isinstance(ignore, str) else ignore
    log = read_log(table, target, ignore, [ranges] if isinstance(ranges, str) else ranges)
    names, row_count = list(log.columns), len(log.target)
    distinct, labels = np.unique(log.target, return_inverse=True)
    is_categorical = log.target_is_text or len(distinct) <= MAX_CATEGORICAL_VALUES
    rows = subsample_rows(labels if is_categorical else np.zeros_like(labels), _MAX_ROWS)
    observations, missing = _get_observations(log, rows)
    target_values = log.target[rows] if is_categorical else clip_outliers(log.target[rows])
    bin_counts = count_table_bins(observations)
    if selector == "correlation":
        if log.target_is_text and len(distinct) > 2:
            warn(
                f"a correlation needs numbers, so the labels of {log.target_name!r} are numbered "
                "in alphabetical order; the predictive selector needs no order"
            )
        correlations = compute_state_correlations(observations, target_values)
        scores = build_correlation_scores(names, bin_counts, correlations)
        return Selection(scores, selector, log.target_name, row_count, None, log.skipped)
    scorer = CrossValidatedTreeScorer(
        observations, labels[rows] if is_categorical else target_values, is_categorical, missing
    )
    subset = _search_log(scorer, observations, target_values)
    if is_categorical:
        subset = _drop_chance_predictors(scorer, subset, *observations.shape)
    dependencies = [Dependency(format_column_name(log.target_name), scorer, subset)]
    selected = dict.fromkeys(subset, "weakly predictive")
    scores = build_predictive_scores(names, bin_counts, observations, dependencies, selected)
    explained = float(scorer.to_explained_fraction(scorer.score_subset(subset)))
    return Selection(scores, selector, log.target_name, row_count, explained, log.skipped)


def _get_observations(log: SensorLog, rows: Array) -> tuple[Array, Array]:
    """Return the readings in `rows`, and a mask of the missing ones, both as (rows, sensors).

    An error code counts as missing, and is clipped so that it cannot dominate a linear fit.
    """
    observations = np.array([column[rows] for column in log.columns.values()])
    missing = np.zeros(observations.shape, bool)
    for name, values, is_missing in zip(log.columns, observations, missing, strict=True):
        if name in log.missing:
            is_missing |= log.missing[name][rows]
        clipped = clip_outliers(values)
        if len(np.unique(values[clipped != values])) <= _MAX_ERROR_CODES:
            is_missing |= clipped != values
            values[:] = clipped
    return observations.T, missing.T


def _search_log(
    scorer: CrossValidatedTreeScorer, observations: Array, target: Array
) -> SensorSubset:
    """Search stepwise with trees. Bayesian tables, which are faster, propose interactions."""
    row_count, sensor_count = observations.shape
    penalty = compute_complexity_penalty(sensor_count, row_count) + _MIN_GAIN_PER_ROW * row_count
    penalties = np.full(sensor_count, penalty)
    best = run_stepwise_search(scorer, penalties, ())
    if scorer.to_explained_fraction(scorer.score_subset(best)) < _WELL_EXPLAINED_FRACTION:
        table_scorer = BayesScorer(BinnedFeatures(observations, np.zeros(row_count, int)), target)
        for size in (2, 3):
            for base in dict.fromkeys(((), best)):
                group = find_best_interaction(table_scorer, base, size, _SEARCH_BUDGET)
                best = choose_best_subset(scorer, penalties, best, union_sensors(best, group))
                best = run_stepwise_search(scorer, penalties, best)
    return best


def _drop_chance_predictors(
    scorer: CrossValidatedTreeScorer, subset: SensorSubset, row_count: int, sensor_count: int
) -> SensorSubset:
    """Remove the sensors that correct no more misclassified rows than chance would.

    Once few errors remain, their count varies like a Poisson variable from one tree to the next,
    and the best of many irrelevant sensors corrects some. The scorer's Gaussian model misses this.
    """

    def compute_residual(sensors: SensorSubset) -> float:
        return 1 - float(scorer.to_explained_fraction(scorer.score_subset(sensors)))

    while subset and compute_residual(subset) < 1 - _WELL_EXPLAINED_FRACTION:
        reduced = min((remove_sensor(subset, sensor) for sensor in subset), key=compute_residual)
        residual = compute_residual(reduced)
        noise = max(math.log(sensor_count) / row_count, math.sqrt(max(residual, 0) / row_count))
        if residual - compute_residual(subset) >= 2 * noise:
            break
        subset = reduced
    return subset


def select_from_transitions(
    batch: Transitions, names: Sequence[str], selector: str = "predictive"
) -> Selection:
    """Select every sensor that could matter to control, from transitions in time order.

    A random policy misses many states that a good one visits, so this keeps more than the sensors
    that predict the reward: see `PredictiveSelector.add_dynamics_sensors_offline`.
    """
    step_count = len(batch.rewards)
    if not (is_valid := abs(batch.rewards) < MAX_MAGNITUDE).all():
        raise InputError(f"rewards must be finite, got {batch.rewards[~is_valid][0]}")
    batch = batch.select_rows(
        subsample_rows(2 * to_classes(batch.rewards) + batch.terminated, _MAX_ROWS)
    )
    interleaved = np.stack([batch.observations, batch.next_observations], axis=1, dtype=float)
    imputed = np.array([*map(impute_missing, interleaved.reshape(-1, len(names)).T)]).T
    batch = batch._replace(observations=imputed[::2], next_observations=imputed[1::2])
    bin_counts = count_table_bins(batch.observations)
    if selector == "correlation":
        correlations = compute_state_correlations(batch.observations, batch.rewards)
        scores = build_correlation_scores(names, bin_counts, correlations)
    else:
        predictive = PredictiveSelector(batch, step_count, _SEARCH_BUDGET // 4)
        predictive.add_dynamics_sensors_offline()
        scores = build_predictive_scores(
            names, bin_counts, batch.observations, predictive.dependencies, predictive.selected
        )
    return Selection(scores, selector, "reward", step_count)
