"""The `model` learner for environments that must be explored from their initial states.

It estimates a transition model from counts. Whenever the transition count has grown by a fifth, it
runs value iteration with unvisited state-action pairs at the largest known state value. Between
these plans it applies Q-learning updates. The final policy uses a pessimistic value instead.
"""

import numpy as np

from qrover.core.arrays import Array
from qrover.core.settings import Range, Setting, Settings, make_bounded_type
from qrover.learning import q_learning
from qrover.learning.learner import Learner, LearnerSpec
from qrover.learning.q_learning import QLearner
from qrover.learning.replay import collect_transitions
from qrover.learning.tabular_env import TabularEnv, get_action_masks
from qrover.learning.transition_counts import (
    TransitionCounts,
    accumulate_counts,
    add_counts,
    make_empty_counts,
)
from qrover.learning.value_iteration import ValuePrior, run_value_iteration
from qrover.learning.warm_start import CountsWarmStart, TransitionWarmStart, WarmStart

SETTINGS = {
    "gamma": Setting(0.995, make_bounded_type(0, 0.99999), Range(0.95, 0.999)),
    "epsilon": Setting(0.05, make_bounded_type(0, 1), Range(0.005, 0.3, log=True)),
    "optimism": Setting(0.3, make_bounded_type(0, 1e6), Range(0.02, 5.0, log=True)),
}

_TD_SETTINGS = {name: spec.default for name, spec in q_learning.SETTINGS.items()} | {"alpha": 0.05}
_MAX_CHUNK_STEPS = 250_000
_MIN_STEPS_BETWEEN_PLANS = 100


class OptimisticModelLearner(QLearner):
    def __init__(self, env: TabularEnv, settings: Settings, seed: int) -> None:
        super().__init__(env, _TD_SETTINGS | settings, seed)
        self.counts = make_empty_counts()
        self._loaded_counts: TransitionCounts | None = None
        self._optimistic_values = np.zeros(0, np.float32)  # The state values of the latest plan.
        self._max_value = self.initial_q_value  # The largest of them, without any idle bonus.
        self._transition_count = self._next_plan_count = 0

    def _train_chunk(self, steps: int, episodes: int) -> None:
        if self._transition_count >= self._next_plan_count:
            self._update_plan()
        steps = min(steps, self._next_plan_count - self._transition_count, _MAX_CHUNK_STEPS)
        self._reserve_states(steps)
        self._add_transitions(collect_transitions(self.runner, self._make_actor(), steps, episodes))

    def _add_transitions(self, transitions: Array) -> None:
        row_count = self.env.encoder.state_count * self.q.shape[1]
        self.counts = accumulate_counts(self.counts, transitions, row_count)
        self._transition_count += len(transitions)

    def _update_plan(self) -> None:
        count = self._transition_count
        self._next_plan_count = count + max(count // 5, _MIN_STEPS_BETWEEN_PLANS)
        if count:
            bonus = self._compute_idle_bonus()
            values, self.q = self._solve_model(self._max_value + bonus, self.settings["optimism"])
            self._optimistic_values, self.initial_q_value = values, float(values.max())
            self._max_value = self.initial_q_value - bonus
            self._release_masks()

    def _compute_idle_bonus(self) -> float:
        """Return extra optimism for as long as the best known behavior is to idle at no cost.

        Unvisited pairs would otherwise be worth no more than idling, and cost something to reach.
        """
        counts = self.counts
        is_free = (counts.reward_sums == 0) & (counts.offsets[1:] > counts.offsets[:-1])
        if counts.reward_sums.max() > 0 or not is_free.any():
            return 0.0
        min_reward = float(self._compute_mean_rewards().min())
        return -min_reward / (1 - float(self.settings["gamma"]))

    def _compute_mean_rewards(self) -> Array:
        """Return the mean reward of each visited state-action pair."""
        is_visited = self.counts.visit_counts > 0
        rewards: Array = self.counts.reward_sums[is_visited] / self.counts.visit_counts[is_visited]
        return rewards

    def _solve_model(self, unvisited_value: float, pseudo_count: float) -> tuple[Array, Array]:
        """Return the state values and action values of the model, under a `ValuePrior`."""
        counts, action_count = self.counts, self.q.shape[1]
        values = np.full(len(counts.visit_counts) // action_count, unvisited_value, np.float32)
        values[: len(self._optimistic_values)] = self._optimistic_values
        counts = counts._replace(weights=counts.weights * np.float32(self.settings["gamma"]))
        reward_scale = float(np.abs(counts.reward_sums).sum()) / self._transition_count
        prior = ValuePrior(unvisited_value, float(pseudo_count))
        tolerance = max(1e-3 * reward_scale, 1e-6 * float(np.abs(values).max()))
        masks = get_action_masks(self.env)
        allowed = masks.ever_allowed if masks else None
        q = run_value_iteration(counts, values, action_count, prior, tolerance, allowed)
        return values, q

    def compute_q_values(self) -> Array:
        if not self._transition_count:
            return super().compute_q_values()
        min_reward = float(self._compute_mean_rewards().min())
        min_return = min(min_reward, min_reward / (1 - self.settings["gamma"]), 0.0)
        return self._solve_model(min_return - 1e-3 * abs(min_return) - 1e-9, 0.0)[1]

    def _export_encoded(self, episodes: int) -> tuple[WarmStart, WarmStart | None]:
        loaded = self._loaded_counts
        new_counts = add_counts(self.counts, loaded, -1) if loaded else self.counts
        return CountsWarmStart(episodes, self.counts), CountsWarmStart(episodes, new_counts)

    def _load_encoded(self, warm_start: WarmStart) -> None:
        if isinstance(warm_start, TransitionWarmStart):
            self._add_transitions(warm_start.transitions)
        elif isinstance(warm_start, CountsWarmStart):
            self.counts = self._loaded_counts = warm_start.counts
            self._transition_count = int(self.counts.visit_counts.sum(dtype=float))


def _create_learner(env: TabularEnv, settings: Settings, seed: int, workers: int) -> Learner:
    return OptimisticModelLearner(env, settings, seed)


SPEC = LearnerSpec("model", SETTINGS, _create_learner, is_model_based=True)
