"""The navigator's study: how its best settings depend on the robot and on the map.

Each case is a generated robot in a generated map, with obstacles and people. Its blocks of paired
episodes are those of the tuner. One response surface is fitted to all cases, with slopes that are
linear in a case's features.
"""

import json
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from qrover.control.settings import get_setting_specs
from qrover.core.arrays import Array
from qrover.core.errors import Note
from qrover.core.file_io import write_text
from qrover.core.parallel import open_process_pool, resolve_worker_count
from qrover.core.progress import LOGGER
from qrover.core.rng import derive_seed
from qrover.core.settings import Settings
from qrover.core.validation import validate_integer
from qrover.maps.generator import generate_plan
from qrover.robot.spec import Robot
from qrover.tasks.navigation.task import Navigation
from qrover.tasks.point_goal.policy import NavigatorPolicy
from qrover.tasks.point_goal.task import PointGoal
from qrover.tasks.task import EvaluationBudget
from qrover.tuning.prediction.dataset import FIRST_SEED
from qrover.tuning.prediction.robot_generator import (
    ROBOT_FEATURES,
    extract_robot_features,
    generate_robot,
)
from qrover.tuning.response_surface import (
    CURVATURE_PRIOR,
    SLOPE_PRIOR,
    Block,
    fit_block_regression,
    maximize_quadratic,
    sample_block,
)
from qrover.tuning.search_space import make_search_space
from qrover.tuning.tuners.paired import compute_efficiency

_PAPER_FEATURES = ("states", "turns")
_FEATURES = (*ROBOT_FEATURES, *_PAPER_FEATURES)
FEATURE_GROUPS = {"none": (), "paper": _PAPER_FEATURES, "robot": ROBOT_FEATURES, "all": _FEATURES}
_AREA_RANGE_M2 = (25, 150)
_FOLD_COUNT = 8
_INTERACTION_PRIOR = (0.0, 0.2)  # Of a slope's change for one standard deviation of a feature.


class Case(NamedTuple):
    """One block. `offsets` are (trials, settings), from the defaults in the unit cube."""

    features: Array
    offsets: Array
    efficiencies: Array
    collision_count: int


class NavigatorPredictor(NamedTuple):
    """A response surface over offsets from the defaults, for the features named in `features`."""

    features: Sequence[str]
    feature_means: list[float]
    feature_stds: list[float]
    weights: list[float]  # The curvatures, the slopes, and the slopes' change with each feature.

    def expand_offsets(self, offsets: Array, features: Array) -> Array:
        """Return the design matrix for (n, settings) `offsets` in a case with all `features`."""
        terms = np.kron([1, *self._standardize_features(features)], offsets)
        return np.hstack([offsets**2, terms])

    def predict_settings(self, robot: Robot) -> Settings:
        """Return the searched settings for `robot`, in a map of average complexity."""
        space = make_search_space(get_setting_specs(robot), {}, {})
        features = np.array([*extract_robot_features(robot), *[np.nan] * len(_PAPER_FEATURES)])
        curvatures, *slopes = np.reshape(self.weights, (-1, len(space.searched)))
        context = np.nan_to_num([1, *self._standardize_features(features)])
        center = space.to_unit(space.defaults)
        return space.from_unit(maximize_quadratic(center, context @ slopes, curvatures))

    def _standardize_features(self, features: Array) -> Array:
        indices = [_FEATURES.index(name) for name in self.features]
        scores: Array = (features[indices] - self.feature_means) / self.feature_stds
        return scores


def measure_case(index: int) -> Case:
    """Run one block for the generated robot and map of the study's case `index`."""
    seed = FIRST_SEED + index
    rng = np.random.default_rng(derive_seed(seed, "navigator study"))
    generated = generate_plan(seed, float(np.exp(rng.uniform(*np.log(_AREA_RANGE_M2)))))
    with warnings.catch_warnings(action="ignore", category=Note):
        complexity = Navigation(generated.map, generated.goal).complexity
        task = PointGoal(generated.map, generate_robot(seed))
    space = make_search_space(get_setting_specs(task.robot), {}, {})
    center, budget = space.to_unit(space.defaults), EvaluationBudget(1, task.limit + 1)
    points, scores = sample_block(center, rng), []
    for point in points:
        policy = NavigatorPolicy(space.apply_constraints(space.from_unit(point)))
        scores.append(task.compute_score(task.evaluate_policy(policy, budget, seed, noise=True)[0]))
    features = [*extract_robot_features(task.robot), np.log(complexity.states), complexity.turns]
    efficiencies = np.array([compute_efficiency(score) for score in scores])
    collision_count = sum(bool(score.collision) for score in scores)
    return Case(np.array(features), points - center, efficiencies, collision_count)


def fit_predictor(cases: Sequence[Case], names: Sequence[str]) -> NavigatorPredictor:
    """Fit the surface with the features `names`. With none, it gives the best single setting."""
    columns = np.array([case.features for case in cases])[:, [_FEATURES.index(n) for n in names]]
    stds = np.maximum(columns.std(0), 1e-9)
    predictor = NavigatorPredictor(names, columns.mean(0).tolist(), stds.tolist(), [])
    blocks = [
        Block(predictor.expand_offsets(case.offsets, case.features), case.efficiencies)
        for case in cases
    ]
    priors = [CURVATURE_PRIOR, SLOPE_PRIOR, *[_INTERACTION_PRIOR] * len(names)]
    prior = np.repeat(priors, cases[0].offsets.shape[1], axis=0)
    return predictor._replace(weights=fit_block_regression(blocks, prior).tolist())


def cross_validate_r2(cases: Sequence[Case], names: Sequence[str]) -> float:
    """Return the R² of the differences within a block, on held-out cases."""
    residual_variance = 0.0
    for fold in range(_FOLD_COUNT):
        training = [case for index, case in enumerate(cases) if index % _FOLD_COUNT != fold]
        predictor = fit_predictor(training, names)
        for case in cases[fold::_FOLD_COUNT]:
            predictions = predictor.expand_offsets(case.offsets, case.features) @ predictor.weights
            residual_variance += (case.efficiencies - predictions).var()
    return round(1 - residual_variance / sum(case.efficiencies.var() for case in cases), 3)


def summarize_cases(cases: Sequence[Case]) -> dict[str, Any]:
    """Return the content of the study's file."""
    groups = FEATURE_GROUPS.items()
    return {
        "predictors": {group: fit_predictor(cases, names)._asdict() for group, names in groups},
        "explained": {group: cross_validate_r2(cases, names) for group, names in groups},
        "episodes": sum(len(case.efficiencies) for case in cases),
        "collisions": sum(case.collision_count for case in cases),
    }


def run_navigator_study(path: Path, plans: int, workers: int | None = None) -> dict[str, Any]:
    """Study `plans` cases, write the result to `path` as JSON, and return it."""
    case_count, cases = validate_integer("plans", plans, _FOLD_COUNT), []
    with open_process_pool(resolve_worker_count(workers)) as map_function:
        for case in map_function(measure_case, range(case_count)):
            cases.append(case)
            progress = {"done": len(cases), "total": case_count}
            LOGGER.info("case %d of %d", len(cases), case_count, extra=progress)
    result = summarize_cases(cases)
    write_text(path, json.dumps(result) + "\n")
    return result
