"""The `predictive` selector: the sensors that predict the reward, and those that predict them."""

import numpy as np

from qrover.core.arrays import Array
from qrover.core.transitions import Transitions
from qrover.selection import controllability
from qrover.selection.bayes_scorer import BayesScorer, to_classes
from qrover.selection.binned_features import BinnedFeatures
from qrover.selection.importance import Dependency
from qrover.selection.subset_search import (
    compute_complexity_penalty,
    run_stepwise_search,
    select_subset,
)
from qrover.selection.subsets import SensorSubset, remove_sensor, union_sensors

_MIN_EVENT_COUNT = 10  # A rarer outcome cannot show that a sensor is irrelevant to it.
_MIN_TOTAL_GAIN = 40.0  # Nats; about the information in that many events.
_MIN_PRECISION_RATIO = 0.6  # Of the goal's prediction, after a controllable sensor is removed.
_MAX_GOAL_RATE = 0.05  # A more frequent reward is not a sparse goal.
_SELECTED_PENALTY = 0.5  # Nats, for a sensor that another target has already selected.
_WARMUP_STEPS = 256
_SPARSE_REWARD_REASON = "too few rewards to rule it out"


def get_transition_target(batch: Transitions, sensor: int) -> Array:
    """Return a sensor's change in each step, or its next value if that has the lower variance."""
    next_values = batch.next_observations[:, sensor]
    changes = next_values - batch.observations[:, sensor]
    return changes.round(9) if changes.var() <= next_values.var() else next_values


class PredictiveSelector:
    """Selects the sensors that predict the reward in `batch`, a sample of `step_count` steps.

    Sensors in `current` have half the penalty, as hysteresis. During warm-up with no current
    sensor, all have a quarter, since acting on a tentative subset beats acting on none.
    `search_budget` bounds the rows scored in the search for interactions. For gamma > 0, also call
    one of the `add_dynamics_sensors_*` methods.
    """

    def __init__(
        self,
        batch: Transitions,
        step_count: int,
        search_budget: int,
        current: SensorSubset = (),
    ) -> None:
        self._batch, self._search_budget = batch, search_budget
        self.features = BinnedFeatures(batch.observations, batch.actions)
        sensor_count = self.features.sensor_count
        self._penalties = np.full(
            sensor_count, compute_complexity_penalty(sensor_count, step_count)
        )
        self._penalties[list(current)] /= 2
        self.dependencies: list[Dependency] = []
        self.selected: dict[int, str] = {}  # The reason to report if no dependency provides one.

        scorer = BayesScorer(self.features, batch.rewards)
        penalties = self._penalties / (4 if not current and step_count < _WARMUP_STEPS else 1)
        subset = select_subset(scorer, penalties, current, search_budget)
        self._add_dependency("the reward", scorer, subset)
        residual, residual_fraction = scorer.compute_linear_residual(self.sensors)
        # A strong sensor can mask a weak one.
        if 1e-8 < residual_fraction < 0.5 and not scorer.is_determined_by(self.sensors):
            scorer = BayesScorer(self.features, residual)
            subset = run_stepwise_search(scorer, self._penalties, ())
            self._add_dependency("the reward", scorer, subset)

    @property
    def sensors(self) -> SensorSubset:
        return tuple(sorted(self.selected))

    def add_dynamics_sensors_online(self, low: Array, high: Array) -> None:
        """Add the sensors that later rewards depend on, for a learner that selects again later.

        `low` and `high` are the bounds of each sensor's declared range.
        """
        batch = self._batch
        self._add_termination_predictors()
        is_sparse = self._has_too_few_rewards()
        success_threshold = batch.rewards.mean() + batch.rewards.std()
        can_fail = (batch.rewards[batch.terminated] <= success_threshold).any()
        if is_sparse or can_fail:
            controllable = controllability.find_controllable(batch, self.features, self._penalties)
            if can_fail:
                # Like a cart's position, a sensor may matter only near the bounds of its range.
                tolerance = (high - low) / 100
                visit_counts = np.minimum(
                    *((abs(batch.observations - b) <= tolerance).sum(axis=0) for b in (low, high))
                )
                unexplored = tuple(s for s in controllable if visit_counts[s] < _MIN_EVENT_COUNT)
                self._add_sensors(unexplored, "controllable, and part of its range is unexplored")
            if is_sparse:
                # A slow sensor suggests a staged task, whose goal says nothing of earlier stages.
                slow = controllability.find_slowly_varying(batch)
                subset = slow + controllable if slow else self._prune_by_goal(controllable)
                self._add_sensors(subset, _SPARSE_REWARD_REASON)
        self._add_transition_predictors()

    def add_dynamics_sensors_offline(self) -> None:
        """Add every sensor that could matter to a better policy than the behavior policy."""
        batch = self._batch
        self._add_termination_predictors()
        controllable = controllability.find_controllable(batch, self.features, self._penalties)
        self._add_sensors(controllable, "controllable")
        slow = controllability.find_slowly_varying(batch)
        self._add_sensors(slow, "changes too rarely to rule it out")
        if self._has_too_few_rewards():
            self._add_sensors(controllability.find_autocorrelated(batch), _SPARSE_REWARD_REASON)
        self._add_transition_predictors()
        if not self.selected:
            all_sensors = tuple(range(self.features.sensor_count))
            self._add_sensors(all_sensors, "no evidence separates the sensors")
        self._add_sensors(controllability.find_constant(batch), "constant so far; adds no states")

    def _add_sensors(self, subset: SensorSubset, reason: str) -> None:
        self.selected = dict.fromkeys(subset, reason) | self.selected
        self._penalties[list(subset)] = _SELECTED_PENALTY

    def _add_dependency(self, target: str | int, scorer: BayesScorer, subset: SensorSubset) -> None:
        self.dependencies.append(Dependency(target, scorer, subset))
        self._add_sensors(subset, "weakly predictive")

    def _add_predictors(self, target: str | int, scorer: BayesScorer, start: SensorSubset) -> None:
        subset = select_subset(scorer, self._penalties, start, self._search_budget // 8)
        self._add_dependency(target, scorer, subset)

    def _add_termination_predictors(self) -> None:
        scorer = BayesScorer(self.features, self._batch.terminated.astype(float))
        if scorer.target_varies:
            self._add_predictors("termination", scorer, self.sensors)

    def _add_transition_predictors(self) -> None:
        """Add the sensors that predict a selected sensor's next value, transitively."""
        visited: set[int] = set()
        while pending := set(self.selected) - visited:
            visited.add(sensor := min(pending))
            scorer = BayesScorer(self.features, get_transition_target(self._batch, sensor))
            if scorer.target_varies and not scorer.is_fully_explained(self.sensors):
                self._add_predictors(sensor, scorer, (sensor,))

    def _has_too_few_rewards(self) -> bool:
        """Return whether the total gain is low, or the highest reward or termination is rare."""
        total_gain = sum(
            scorer.score_subset(subset) - scorer.score_subset(())
            for _, scorer, subset in self.dependencies
        )
        max_reward_count = np.bincount(to_classes(self._batch.rewards))[-1]
        termination_count = np.count_nonzero(self._batch.terminated)
        return bool(
            total_gain < _MIN_TOTAL_GAIN
            or max_reward_count < _MIN_EVENT_COUNT
            or 0 < termination_count < _MIN_EVENT_COUNT
        )

    def _prune_by_goal(self, subset: SensorSubset) -> SensorSubset:
        """Remove from `subset` the sensors that barely help to predict an observed sparse goal."""
        batch = self._batch
        if batch.terminated.any():
            is_goal = batch.terminated
        else:
            is_goal = batch.rewards > batch.rewards.min()
            if not 0 < is_goal.mean() < _MAX_GOAL_RATE:
                return subset

        def compute_precision(extra_sensors: SensorSubset) -> float:
            """Return the mean goal rate of the cells in which a goal was reached."""
            cells = self.features.get_cells(union_sensors(self.sensors, extra_sensors))
            return float((np.bincount(cells, is_goal) / np.bincount(cells))[cells[is_goal]].mean())

        min_precision = _MIN_PRECISION_RATIO * compute_precision(subset)
        for sensor in reversed(subset):
            if compute_precision(remove_sensor(subset, sensor)) >= min_precision:
                subset = remove_sensor(subset, sensor)
        return subset
