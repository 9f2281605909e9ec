"""Ranking the portfolio's settings for a map by expected fitness."""

from typing import NamedTuple

import numpy as np

from qrover.core.arrays import Array
from qrover.core.metrics import GOAL_WEIGHT
from qrover.core.settings import Settings
from qrover.robot.spec import Robot
from qrover.tasks.navigation.complexity import Complexity
from qrover.tasks.navigation.predictor import LearningCurves, Predictor, extract_map_features

# The study's evaluations cannot resolve one collision in a thousand, and the baseline is known to
# be safe. So another member must gain this much fitness to replace it.
_BASELINE_BONUS, _BASELINE_BONUS_WITHOUT_BUDGET = 0.02, 0.05
_MIN_SUCCESS_RATE = 0.5  # Below it, fitness would favor a robot that never moves.
_CONVERGENCE_TOLERANCE = 0.01  # Of the success rate.
_BUDGETS = np.geomspace(1e3, 1e11, 81)


class Prediction(NamedTuple):
    settings: Settings
    success: float
    collision: float
    actions: float  # The mean length of a successful episode.
    steps: int  # After which the success rate has converged.


def compute_expected_fitness(
    curves: LearningCurves, actions: Array | float, limit: Array | float
) -> Array:
    """Return the fitness on maps with these `Complexity.actions` and maximum episode lengths."""
    relative_length = curves.success * curves.detour * actions / limit
    fitness: Array = GOAL_WEIGHT * (curves.success - curves.collision) + 1 - relative_length
    return fitness


def predict_portfolio(
    predictor: Predictor, complexity: Complexity, robot: Robot, limit: int, steps: int | None
) -> list[Prediction]:
    """Return the members, the best first, or none for a map or robot outside the study's range.

    Without `steps` a coarser grid saves nothing, so only members on the baseline's grid count.
    """
    if predictor.find_out_of_range_features(complexity, robot):
        return []
    members = np.array(predictor.safe_members)
    features = np.tile(extract_map_features(complexity, robot), (len(members), 1))
    budgets = None if steps is None else np.full(len(members), steps)
    curves = predictor.predict_curves(features, members, budgets)
    fitness = compute_expected_fitness(curves, complexity.actions, limit)
    bonus = _BASELINE_BONUS_WITHOUT_BUDGET if steps is None else _BASELINE_BONUS
    fitness[0] += bonus * curves.success[0]
    if curves.success.max() < _MIN_SUCCESS_RATE:
        fitness = curves.success
    rows = np.argsort(-fitness, kind="stable")
    return [
        Prediction(
            predictor.get_settings(member, robot),
            float(curves.success[row]),
            float(curves.collision[row]),
            float(curves.detour[row] * complexity.actions),
            _estimate_convergence_steps(predictor, features[0], member),
        )
        for row, member in zip(rows, members[rows].tolist(), strict=True)
        if steps is not None or _get_grid(predictor, member) == _get_grid(predictor, 0)
    ]


def _estimate_convergence_steps(predictor: Predictor, features: Array, member: int) -> int:
    """Return the steps, to two digits, after which the success rate is near its final value."""
    count = len(_BUDGETS)
    rows, members = np.tile(features, (count, 1)), np.full(count, member)
    success = predictor.predict_curves(rows, members, _BUDGETS).success
    steps = _BUDGETS[np.argmax(success >= success[-1] - _CONVERGENCE_TOLERANCE)]
    return int(float(f"{steps:.2g}"))


def _get_grid(predictor: Predictor, member: int) -> list[float]:
    return [predictor.members[member][name] for name in ("cell", "sectors", "split")]
