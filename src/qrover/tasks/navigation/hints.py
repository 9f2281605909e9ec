"""Tuning hints for driving to one goal on a map."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from qrover.core.settings import Settings
from qrover.learning.learner import LearnerSpec
from qrover.tasks.hints import MAX_GENE_CODE, Genome, PredictionDetails, TuningHints
from qrover.tasks.navigation.portfolio import Prediction, predict_portfolio
from qrover.tasks.navigation.predictor import Predictor, load_predictors
from qrover.tasks.navigation.settings import (
    adapt_to_pose_error,
    count_states,
    fit_cell_size,
    get_initial_candidates,
)
lazy from qrover.tasks.navigation.task import Navigation

# The genes of Kamei and Ishikawa (2006), table 2, and the settings that they keep fixed.
PAPER_GENES: dict[str, Callable[[int], float]] = {
    "forward_reward": lambda code: -0.5 * code / MAX_GENE_CODE,
    "turn_reward": lambda code: -5 * code / MAX_GENE_CODE,
    "collision_reward": lambda code: -200 * code / MAX_GENE_CODE,
    "obstacle_reward": lambda code: -100 * code / MAX_GENE_CODE,
    "sonar_threshold": lambda code: 0.8 * code / MAX_GENE_CODE,
    "alpha": lambda code: code / MAX_GENE_CODE,
    "gamma": lambda code: 1 - 10 ** (-0.1 * code),
}
PAPER_SETTINGS = {
    "sectors": 8, "split": 1, "margin": 0.0, "goal_reward": 1.0, "hold": False, "epsilon": 0.0,
    "temperature": 0.1, "cooling": 0.002, "initial_value": 0.0,
}  # fmt: skip


@dataclass
class NavigationHints(TuningHints):
    task: Navigation
    learner: LearnerSpec

    is_table_dense = True

    @property
    def predictor(self) -> Predictor | None:
        """None for a learner that the study does not cover."""
        predictor: Predictor | None = load_predictors()["predictors"].get(self.learner.name)
        return predictor

    def predict_learning(self, steps: int | None) -> list[Prediction]:
        """Return the portfolio's members with their expected results, the best first."""
        task = self.task
        if not self.predictor:
            return []
        predictions = predict_portfolio(
            self.predictor, task.complexity, task.robot, task.limit, steps
        )
        return [
            prediction._replace(settings=adapt_to_pose_error(task.robot, prediction.settings))
            for prediction in predictions
        ]

    def predict_settings(self, steps: int | None) -> list[Settings]:
        return [prediction.settings for prediction in self.predict_learning(steps)]

    def get_single_best_settings(self) -> Settings:
        predictor, robot = self.predictor, self.task.robot
        if not predictor or "robot" in predictor.find_out_of_range_features(
            self.task.complexity, robot
        ):
            return {}
        settings = adapt_to_pose_error(robot, predictor.get_settings(predictor.best_single, robot))
        return settings | {"split": predictor.members[0]["split"]}  # See `safe_members`.

    def explain_prediction(self, steps: int | None) -> PredictionDetails:
        task, predictor = self.task, self.predictor
        beyond = ["learner"]
        if predictor:
            beyond = predictor.find_out_of_range_features(task.complexity, task.robot)
        expected = next(iter(self.predict_learning(steps)), None)
        return PredictionDetails(task.complexity, expected, beyond)

    def get_initial_candidates(self) -> list[Settings]:
        return [
            adapt_to_pose_error(self.task.robot, changes) if "margin" in changes else changes
            for changes in get_initial_candidates(self.task.free_space, self.learner)
        ]

    def fit_to_budget(self, settings: Settings, steps: int) -> Settings:
        return settings | {
            "cell": fit_cell_size(self.task.free_space, self.learner, settings, steps)
        }

    def get_genome(self) -> Genome | None:
        if self.learner.is_model_based:
            return None
        robot = self.task.robot
        cell_size = max(2 * robot.step_m, robot.radius_m / 2)
        return Genome(PAPER_GENES, PAPER_SETTINGS | {"cell": cell_size})

    def can_perturb(self, name: str) -> bool:
        return name != "samples"  # It is the budget.

    def estimate_table_bytes(self, settings: Settings) -> float:
        # An empirical fit to the packed tables, which compress better as the map grows.
        heading_bins = settings["sectors"]
        cell_count = max(count_states(self.task.free_space, settings) / heading_bins, 1)
        return float(cell_count * (2.1 + heading_bins**2 / 40 / cell_count**0.35))

    def get_coarser_settings(self, settings: Settings) -> Iterator[Settings]:
        cell_size, heading_bins, step_m = (
            settings["cell"],
            settings["sectors"],
            self.task.robot.step_m,
        )
        larger_cell = {"cell": round(1.02 * cell_size, 6)}
        if cell_size < 3 * step_m:
            yield larger_cell
        yield {"sectors": min(max(heading_bins * 2 // 3, 8), heading_bins)}
        yield {"split": 1}
        if cell_size < 6 * step_m:
            yield larger_cell
