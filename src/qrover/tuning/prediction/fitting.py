"""Fitting the single-goal predictor to learning curves, and cross-validating its features."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import optimize

from qrover.core.arrays import Array
from qrover.core.settings import Settings
from qrover.tasks.navigation.portfolio import compute_expected_fitness
from qrover.tasks.navigation.predictor import FEATURES, LearningCurves, Predictor
from qrover.tuning.prediction.dataset import CurvePoint, MapRecord

FEATURE_GROUPS = {"none": (), "paper": ("states", "turns"), "all": FEATURES}
_RIDGE_WEIGHT = 0.25
_FOLD_COUNT = 4
_MIN_SUCCESS_RATE_FOR_DETOUR = 0.8  # Below it, mostly the short episodes succeed.
_BUDGET_DIVISORS = np.array([1, 3, 10, 30])  # Of the largest budget, for the best single member.


class Dataset(NamedTuple):
    """Columns with a row for each curve point. `features` is (rows, len(FEATURES))."""

    map_index: Array
    features: Array
    member: Array
    steps: Array
    success: Array
    collision: Array
    detour: Array

    def select_rows(self, rows: Array) -> Dataset:
        return Dataset(*(column[rows] for column in self))


def build_dataset(maps: Sequence[MapRecord], points: Sequence[CurvePoint]) -> Dataset:
    rows = [
        (index, maps[index].features, member, steps, score.success, score.collision,
         score.actions / maps[index].complexity.actions)
        for index, member, steps, score in points
    ]  # fmt: skip
    return Dataset(*map(np.array, zip(*rows, strict=True)))


def fit_predictor(members: list[Settings], maps: Sequence[MapRecord], data: Dataset) -> Predictor:
    predictor = _fit_success(members, data)
    predictor = _fit_head(predictor, data, "collision", np.sqrt)
    successful = data.select_rows(data.success > _MIN_SUCCESS_RATE_FOR_DETOUR)
    predictor = _fit_head(predictor, successful, "detour", np.log)
    return dataclasses.replace(predictor, best_single=_find_best_single(predictor, maps, data))


def _fit_success(members: list[Settings], data: Dataset) -> Predictor:
    member_count, zeros = len(members), [0.0] * 2 * len(FEATURES)
    low, high = data.features.min(0).tolist(), data.features.max(0).tolist()
    # The prior makes the required steps proportional to the state count, the first feature.
    log_steps = np.log(data.steps) - data.features[:, 0] + (low[0] + high[0]) / 2
    intercepts = [
        float(log_steps[data.member == member].min(initial=log_steps.max())) + 1
        for member in range(member_count)
    ]
    prior = {
        "need": [*intercepts, high[0] - low[0], *zeros[1:]],
        "slope": [0.7] * member_count,
        "top": [4.0] * member_count + zeros + [0.0],
        "collision": [-5.0] * member_count + zeros + [0.0, 0.0],
        "detour": [0.1] * member_count + zeros + [0.0, 0.0],
    }
    # The arcsine transform stabilizes a proportion's variance, so the last percent counts too.
    target = np.arcsin(np.sqrt(data.success))
    return _fit_weights(
        Predictor(members, low, high, prior, 0),
        data,
        ["need", "slope", "top"],
        lambda curves: np.arcsin(np.sqrt(curves.success)) - target,
    )


def _fit_head(
    predictor: Predictor, data: Dataset, head: str, transform: Callable[[Array], Array]
) -> Predictor:
    """Fit one head to the column of the same name, by least squares after `transform`."""
    target = transform(getattr(data, head))
    return _fit_weights(
        predictor, data, [head], lambda curves: transform(getattr(curves, head)) - target
    )


def _fit_weights(
    predictor: Predictor,
    data: Dataset,
    heads: list[str],
    compute_errors: Callable[[LearningCurves], Array],
) -> Predictor:
    """Fit the weights of `heads`, with a ridge penalty toward their current values."""
    prior = np.concatenate([predictor.weights[head] for head in heads])
    offsets = np.cumsum([len(predictor.weights[head]) for head in heads])[:-1]

    def replace_weights(values: Array) -> Predictor:
        parts = zip(heads, np.split(values, offsets), strict=True)
        weights = predictor.weights | {head: part.tolist() for head, part in parts}
        return dataclasses.replace(predictor, weights=weights)

    def compute_residuals(values: Array) -> Array:
        curves = replace_weights(values).predict_curves(data.features, data.member, data.steps)
        return np.append(compute_errors(curves), _RIDGE_WEIGHT * (values - prior))

    return replace_weights(optimize.least_squares(compute_residuals, prior, ftol=1e-5).x.round(4))


def _find_best_single(predictor: Predictor, maps: Sequence[MapRecord], data: Dataset) -> int:
    """Return the member with the highest expected fitness over all maps and a few budgets."""
    budgets = data.steps.max() / _BUDGET_DIVISORS
    rows = ((record.features, record.complexity.actions, record.limit) for record in maps)
    features, actions, limits = (
        np.repeat(column, len(budgets), axis=0) for column in zip(*rows, strict=True)
    )
    steps = np.tile(budgets, len(maps))

    def compute_mean_fitness(member: int) -> float:
        curves = predictor.predict_curves(features, np.full(len(features), member), steps)
        return float(compute_expected_fitness(curves, actions, limits).mean())

    return max(range(len(predictor.members)), key=compute_mean_fitness)


def cross_validate_r2(members: list[Settings], data: Dataset) -> dict[str, float]:
    """Return the R² of success on held-out maps, from the member, budget and each feature group."""
    scores = {}
    folds = data.map_index // 2 % _FOLD_COUNT  # In pairs, so that each fold has both robots.
    for group, names in FEATURE_GROUPS.items():
        masked = data._replace(features=data.features * [name in names for name in FEATURES])
        predictions = np.empty(len(folds))
        for fold in range(_FOLD_COUNT):
            predictor = _fit_success(members, masked.select_rows(folds != fold))
            test = masked.select_rows(folds == fold)
            curves = predictor.predict_curves(test.features, test.member, test.steps)
            predictions[folds == fold] = curves.success
        mean_squared_error = np.mean((predictions - data.success) ** 2)
        scores[group] = round(float(1 - mean_squared_error / data.success.var()), 3)
    return scores
