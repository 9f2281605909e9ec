"""The `q` learner: one-step temporal-difference control on a table."""

from typing import Any, Literal

import numpy as np

from qrover.core.arrays import Array
from qrover.core.settings import Range, Setting, Settings, allow_auto, make_bounded_type
from qrover.learning.learner import Learner, LearnerSpec, TableLearner
from qrover.learning.replay import collect_transitions, replay_transitions
from qrover.learning.rollout import UNLIMITED, RolloutRunner
from qrover.learning.tabular_env import (
    CycleBreaker,
    ObservingEnv,
    StateMapper,
    TabularEnv,
    get_action_masks,
)
from qrover.learning.td import MASKED_Q, MAX_ACTION_REPEAT, RULES, TDActor
from qrover.learning.transition_counts import pack_transitions
from qrover.learning.warm_start import (
    ObservationWarmStart,
    TableWarmStart,
    TransitionWarmStart,
    WarmStart,
)

SETTINGS = {
    "alpha": Setting(0.1, make_bounded_type(0, 1), Range(0.005, 0.7, log=True)),
    "gamma": Setting(0.99, make_bounded_type(0, 1), Range(0.9, 0.999)),
    "epsilon": Setting(0.1, make_bounded_type(0, 1), Range(0.005, 0.5, log=True)),
    "initial_value": Setting("auto", allow_auto(make_bounded_type())),
    "temperature": Setting(0.0, make_bounded_type(0)),
    "cooling": Setting(0.0, make_bounded_type(0)),
    "hold": Setting(False, bool),
    "rule": Setting(RULES[0], Literal[RULES]),
}

_MAX_UNROLLED_ACTIONS = 8
_MAX_SHARED_TRIAL_STEPS = 250_000  # Beyond this, sampling new steps is as fast as sharing them.
_MIN_STEPS_PER_PAIR = 1000


class QLearner(TableLearner):
    def __init__(self, env: TabularEnv, settings: Settings, seed: int) -> None:
        self.env, self.settings = env, settings
        self.runner = RolloutRunner(env, seed)
        value = settings["initial_value"]
        self.initial_q_value = float(env.initial_value if value == "auto" else value)
        shape = env.encoder.state_count, len(env.choices)
        self.q = np.full(shape, self.initial_q_value, np.float32)
        self._apply_masks(self.q)
        self.first_episode = 0  # The offset into the temperature schedule.
        self._recorded_chunks: list[Array] | None = None  # Transitions for a tuner's other trials.

    @property
    def min_steps(self) -> int:
        pair_count = self.env.encoder.state_count * len(self.env.choices)
        return min(max(_MIN_STEPS_PER_PAIR * pair_count, 2 * self.env.chunk_steps), self.max_steps)

    def allocate_steps(self, budget: int) -> tuple[int, Settings]:
        if isinstance(self.env, ObservingEnv):
            self.env.start_logging()
        can_share = self.env.has_fixed_states and not self.settings["hold"]
        self._recorded_chunks = [] if can_share and budget <= _MAX_SHARED_TRIAL_STEPS else None
        return super().allocate_steps(budget)

    def learn(self, steps: int, episodes: int = UNLIMITED) -> int:
        runner, start = self.runner, self.runner.steps
        while (remaining := start + steps - runner.steps) and not runner.is_finished(episodes):
            self._train_chunk(min(remaining, self.env.chunk_steps), episodes)
        return runner.steps - start

    def _train_chunk(self, steps: int, episodes: int) -> None:
        self._reserve_states(steps)
        actor = self._make_actor()
        if self._recorded_chunks is None:
            self.runner.run(actor, steps, episodes)
        else:
            self._recorded_chunks.append(collect_transitions(self.runner, actor, steps, episodes))

    def _reserve_states(self, steps: int) -> None:
        """Grow `q` to hold every state that the next `steps` steps can create."""
        # A step and the reset that precedes it can each create a state.
        new_state_count = 2 * steps if isinstance(self.env, ObservingEnv) else 0
        if (missing := self.env.encoder.state_count + new_state_count - len(self.q)) > 0:
            padding = (0, missing + len(self.q) // 2), (0, 0)
            self.q = np.pad(self.q, padding, constant_values=self.initial_q_value)

    def _apply_masks(self, q: Array) -> None:
        """Set the actions that were never allowed to `MASKED_Q`."""
        if masks := get_action_masks(self.env):
            q[: len(masks.ever_allowed)][~masks.ever_allowed] = MASKED_Q

    def _release_masks(self) -> None:
        """Undo `_apply_masks` on `q` where a later observation may allow more actions."""
        if isinstance(self.env, ObservingEnv):
            self.q[self.q == np.float32(MASKED_Q)] = self.initial_q_value

    def _make_actor(self) -> TDActor:
        settings, action_count = self.settings, self.q.shape[1]
        is_unrolled = action_count <= _MAX_UNROLLED_ACTIONS and self.env.max_env_count > 1
        columns: Any = (0,) * action_count if is_unrolled else np.zeros(action_count)
        return TDActor(
            self.q,
            columns,
            RULES.index(settings["rule"]),
            float(settings["alpha"]),
            float(settings["gamma"]),
            MAX_ACTION_REPEAT if settings["hold"] else 1,
            float(settings["epsilon"]),
            float(settings["temperature"]),
            float(settings["cooling"]),
            self.first_episode,
        )

    def compute_q_values(self) -> Array:
        q = self.q[: self.env.encoder.state_count].copy()
        self._apply_masks(q)
        if isinstance(self.env, CycleBreaker):
            self.env.break_turn_cycles(q)
        return q

    def truncate_episodes(self) -> None:
        self.runner.truncate_episodes()

    def get_training_stats(self) -> Array:
        return self.runner.episode_stats

    def export_warm_start(self) -> tuple[WarmStart, WarmStart | None]:
        episodes = self.first_episode + self.runner.started_episodes
        if not isinstance(self.env, ObservingEnv):
            return self._export_encoded(episodes)
        log = self.env.get_observation_log()
        new_log = log.take_last(self.runner.steps + self.runner.started_episodes)
        return ObservationWarmStart(episodes, log), ObservationWarmStart(episodes, new_log)

    def _export_encoded(self, episodes: int) -> tuple[WarmStart, WarmStart | None]:
        """`export_warm_start` for an environment that logs no observations."""
        chunks = self._recorded_chunks
        experience = TransitionWarmStart(episodes, np.concatenate(chunks)) if chunks else None
        return TableWarmStart(episodes, self.q, self.env.encoder), experience

    def load_warm_start(self, warm_start: WarmStart) -> None:
        self.first_episode, action_count = warm_start.episodes, len(self.env.choices)
        if isinstance(warm_start, ObservationWarmStart) and isinstance(self.env, ObservingEnv):
            transitions = self.env.load_observation_log(warm_start.log)
            packed = pack_transitions(transitions, action_count)
            warm_start = TransitionWarmStart(warm_start.episodes, packed)
        warm_start.check_shape(self.env.encoder.state_count, action_count)
        self._load_encoded(warm_start)

    def _load_encoded(self, warm_start: WarmStart) -> None:
        """`load_warm_start` for one whose states are encoded and within bounds."""
        if isinstance(warm_start, TableWarmStart):
            if isinstance(self.env, StateMapper):
                self.q = warm_start.q[self.env.map_states_to(warm_start.encoder)]
            else:
                self.q[:] = warm_start.q
            warm_start = warm_start.experience or warm_start
        if isinstance(warm_start, TransitionWarmStart):
            self._reserve_states(0)
            self._apply_masks(self.q)
            replay_transitions(self._make_actor(), warm_start.transitions)
            self._release_masks()


def _create_learner(env: TabularEnv, settings: Settings, seed: int, workers: int) -> Learner:
    return QLearner(env, settings, seed)


SPEC = LearnerSpec("q", SETTINGS, _create_learner, is_model_based=False)
