"""The learning curves of a portfolio of settings, as a function of a map's complexity.

For a member of the portfolio and a budget of B steps,

    success = top × (1 - exp(-(B / need) ^ slope))

The logarithm of `need` and the logit of `top` are linear in the map's features, with weights that
also depend on the member's cell size; `top` rises slowly with B too. The collision rate and the
episode length are fitted likewise. `qrover study` writes the weights to predictor.json.
"""

import functools
import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from qrover.core.arrays import Array
from qrover.core.settings import Settings
from qrover.robot.spec import Robot
from qrover.tasks.navigation.complexity import Complexity

PREDICTOR_PATH = Path(__file__).with_name("predictor.json")
FEATURES = (*Complexity._fields, "axle")
_STUDIED_RADIUS_M = 0.1  # Also the step length of the studied robots, which turn by 10°.
_TURN_RANGE_DEG = (8, 12)
_STEP_TO_RADIUS_RANGE = (0.8, 1.25)
_REFERENCE_CELL_SIZE_M = 0.15
_DEFAULT_LOG_BUDGET_RATIO = math.log(10)  # Without a budget, a learner takes about 10 × `need`.
_MAX_LOG_BUDGET_RATIO = 3  # Beyond it, more steps change nothing.
_EXTRAPOLATION_MARGIN = 0.15  # As a fraction of a feature's studied range.


def extract_map_features(complexity: Complexity, robot: Robot) -> list[float]:
    """Return the values of FEATURES, made independent of the robot's size."""
    states, turns, actions, narrowest_m, pinched, cramped = complexity
    scaled = [math.log(states), turns, math.log(actions), narrowest_m / robot.radius_m]
    return [*scaled, pinched, cramped, float(robot.axle_m != 0)]


class LearningCurves(NamedTuple):
    """Arrays with an element for each queried row."""

    success: Array
    collision: Array
    detour: Array  # The mean episode length, divided by `Complexity.actions`.


@dataclass(frozen=True)
class Predictor:
    """One learner's model. The fields are the keys of predictor.json."""

    members: list[Settings]  # For the studied robots. The first is the baseline.
    low: list[float]  # The minimum of each feature in the study.
    high: list[float]
    weights: dict[str, list[float]]  # By head.
    best_single: int  # The member that does best over all maps and budgets.

    @property
    def safe_members(self) -> list[int]:
        """The members that refine bottlenecks as much as the baseline does.

        With the others, persistent pose errors make a few percent of episodes collide for some
        seeds, which the study's evaluations are too short to show.
        """
        min_split = self.members[0]["split"]
        return [index for index, member in enumerate(self.members) if member["split"] >= min_split]

    def predict_curves(self, features: Array, member: Array, steps: Array | None) -> LearningCurves:
        """Evaluate the model for (n, features) `features`, (n,) `member` and (n,) `steps`.

        Without `steps`, each curve is evaluated where a learner would stop by itself.
        """
        design, weights = self._build_design_matrix(features, member), self.weights
        if steps is None:
            log_budget_ratio = np.full(len(design), _DEFAULT_LOG_BUDGET_RATIO)
        else:
            log_budget_ratio = np.log(steps) - design @ weights["need"]
        slope = np.exp(weights["slope"])[member]
        convergence = -np.expm1(-np.exp(np.minimum(slope * log_budget_ratio, 50)))
        with_budget = np.column_stack([design, log_budget_ratio.clip(0, _MAX_LOG_BUDGET_RATIO)])
        with_convergence = np.column_stack([with_budget, convergence])
        return LearningCurves(
            expit(with_budget @ weights["top"]) * convergence,
            expit(with_convergence @ weights["collision"]),
            np.exp(with_convergence @ weights["detour"]),
        )

    def _build_design_matrix(self, features: Array, member: Array) -> Array:
        """Return the one-hot member, the scaled features, and their product with log cell size."""
        width, bound = (
            np.maximum(np.subtract(self.high, self.low), 1e-9),
            0.5 + _EXTRAPOLATION_MARGIN,
        )
        scaled = ((features - self.low) / width - 0.5).clip(-bound, bound)
        cell_sizes = np.array([settings["cell"] for settings in self.members])
        log_cell_size = np.log(cell_sizes / _REFERENCE_CELL_SIZE_M)[member, None]
        return np.hstack([np.eye(len(self.members))[member], scaled, scaled * log_cell_size])

    def find_out_of_range_features(self, complexity: Complexity, robot: Robot) -> list[str]:
        """Return the names of the features outside the study's range, and "robot" if it is."""
        values = extract_map_features(complexity, robot)
        margin = _EXTRAPOLATION_MARGIN * np.subtract(self.high, self.low) + 1e-9
        is_outside = (values < self.low - margin) | (values > self.high + margin)
        names = [name for name, flag in zip(FEATURES, is_outside, strict=True) if flag]
        is_similar_robot = (
            _TURN_RANGE_DEG[0] <= robot.turn_deg <= _TURN_RANGE_DEG[1]
            and _STEP_TO_RADIUS_RANGE[0]
            <= robot.step_m / robot.radius_m
            <= _STEP_TO_RADIUS_RANGE[1]
        )
        return names if is_similar_robot else [*names, "robot"]

    def get_settings(self, member: int, robot: Robot) -> Settings:
        """Return a member's settings, with its lengths scaled to `robot`."""
        settings, scale = self.members[member], robot.radius_m / _STUDIED_RADIUS_M
        return settings | {name: round(settings[name] * scale, 6) for name in ("cell", "margin")}


@functools.cache
def load_predictors() -> dict[str, Any]:
    """Return predictor.json: `predictors` and `explained` (R²) by learner, and the `plans`."""
    study: dict[str, Any] = json.loads(PREDICTOR_PATH.read_bytes())
    study["predictors"] = {name: Predictor(**data) for name, data in study["predictors"].items()}
    return study
