"""The `tiles` learner: tile coding with experience replay, for real-valued observations.

Every schedule depends only on the steps taken so far, so training can stop at any time. The tilings
are refitted to the experience each time that the step count doubles.
"""

from dataclasses import replace
from typing import Protocol

import numpy as np

from qrover.core.arrays import Array
from qrover.core.metrics import Score
from qrover.core.parallel import raise_if_cancelled
from qrover.core.settings import Range, Setting, Settings, make_bounded_type
from qrover.encoders.features import FeatureReader
from qrover.encoders.tile_encoder import TileEncoder
from qrover.encoders.tile_fitting import fit_tile_encoder
from qrover.learning.learner import Learner, LearnerSpec
from qrover.learning.rollout import UNLIMITED, RolloutEnv, RolloutRunner
from qrover.learning.tile_actor import ACTOR_STATE_DTYPE, TileActor
from qrover.learning.tile_policy import TilePolicy, quantize_weights
from qrover.learning.tile_refitting import (
    estimate_relevance,
    fit_weights,
    has_range_grown,
    sample_recent_indices,
)
from qrover.learning.tile_replay import (
    SEGMENT_LENGTH,
    Experience,
    ReplayRule,
    compute_max_value,
    replay_segments,
)
from qrover.learning.tile_table import (
    TileTable,
    add_observations,
    compute_weight_sums,
    make_tile_table,
    pad_rows,
    reserve_tiles,
    set_weights,
)
from qrover.learning.tile_warm_start import TileWarmStart
from qrover.learning.warm_start import WarmStart

SETTINGS = {
    "alpha": Setting(0.3, make_bounded_type(0, 1), Range(0.1, 0.6, log=True)),
    "gamma": Setting(0.997, make_bounded_type(0, 1), Range(0.99, 0.999)),
    "epsilon": Setting(0.01, make_bounded_type(0, 1), Range(0.002, 0.05, log=True)),
    "trace_decay": Setting(0.8, make_bounded_type(0, 1), Range(0.6, 0.92)),
    "resolution": Setting(1.0, make_bounded_type(0.01, 100), Range(0.5, 2.0, log=True)),
    "tilings": Setting(48, make_bounded_type(1, 256, int)),
    "replay_ratio": Setting(16, make_bounded_type(1, 1000, int)),
    "max_tiles": Setting(12_000, make_bounded_type(1, 10**8, int)),
}

_WARMUP_STEPS = 2000  # Random steps before the first tilings are fitted.
_LAST_ROUTINE_REFIT_STEPS = 64_000  # Later refits happen only if the features' range has grown.
_REPLAY_INTERVAL = 200  # Steps. It divides _WARMUP_STEPS.
_RECENCY_EXPONENT = 4  # Half of the updates go to the latest sixteenth of the buffer.
_MAX_BUFFER_ROWS = 400_000  # Beyond this, the oldest quarter is dropped.
_ALPHA_HALVING_STEPS, _EXPLORATION_HALVING_STEPS = 200_000, 30_000
_RANDOM_EPISODE_PROBABILITY = 0.5
_AVERAGING_FRACTION = 0.03  # Of the steps so far: the time constant of the mean weights.
_MIN_RELATIVE_GAIN = 0.03


class FeatureEnv(RolloutEnv, Protocol):
    """A single environment that writes each observation into two arrays."""

    reader: FeatureReader
    features: Array  # float32 (features,).
    action_mask: Array  # bool (actions,).


class TileLearner(Learner):
    def __init__(self, env: FeatureEnv, settings: Settings, seed: int, workers: int = 1) -> None:
        self.env, self.settings = env, settings
        self.runner, self.rng = RolloutRunner(env, seed), np.random.default_rng(seed)
        self.steps = 0  # Includes those of a warm start.
        self.max_value = 0.0
        self.last_fitness: float | None = None  # Of the last round since `min_steps`.
        self.actor_state = np.zeros(1, ACTOR_STATE_DTYPE)
        self.experience = Experience.allocate_rows(0, len(env.features), len(env.choices))
        self.tile_rows = np.zeros((0, settings["tilings"]), np.uint32)
        self._set_encoder(self._fit_encoder(np.ones(len(env.features))))

    @property
    def min_steps(self) -> int:
        return 128_000

    @property
    def max_steps(self) -> int:
        return 1_024_000

    @property
    def row_count(self) -> int:
        """The number of rows of `experience` and `tile_rows` that are in use."""
        return int(self.actor_state["row_count"][0])

    def has_converged(self, score: Score, rounds_without_improvement: int) -> bool:
        """Each round doubles the cost, so one with only a small gain ends the training."""
        previous_fitness, self.last_fitness = self.last_fitness, score.fitness
        if previous_fitness is None:
            return rounds_without_improvement >= 2
        is_small_gain = score.fitness - previous_fitness < _MIN_RELATIVE_GAIN * abs(score.fitness)
        return is_small_gain or rounds_without_improvement >= 1

    def learn(self, steps: int, episodes: int = UNLIMITED) -> int:
        start = self.steps
        while (remaining := start + steps - self.steps) and not self.runner.is_finished(episodes):
            chunk_steps = min(remaining, _REPLAY_INTERVAL - self.steps % _REPLAY_INTERVAL)
            previous_steps = self.runner.steps
            self.runner.run(self._make_actor(chunk_steps), chunk_steps, episodes)
            self._advance_schedule(self.runner.steps - previous_steps)
        return self.steps - start

    def _make_actor(self, steps: int) -> TileActor:
        """Return an actor whose arrays have room for `steps` steps, each after a reset."""
        self._reserve_rows(2 * steps)
        self.table: TileTable = reserve_tiles(self.table, 2 * steps)
        decay = 1 / (1 + self.steps / _EXPLORATION_HALVING_STEPS)
        return TileActor(
            self.env.features,
            self.env.action_mask,
            self.table,
            self.experience,
            self.tile_rows,
            self.actor_state,
            is_warming_up=self.steps < _WARMUP_STEPS,
            epsilon=decay * self.settings["epsilon"],
            random_episode_probability=decay * _RANDOM_EPISODE_PROBABILITY,
        )

    def _reserve_rows(self, extra_rows: int) -> None:
        if self.row_count > _MAX_BUFFER_ROWS:
            start, stop = self.row_count - _MAX_BUFFER_ROWS * 3 // 4, self.row_count
            for array in (*self.experience, self.tile_rows):
                array[: stop - start] = array[start:stop]
            self.actor_state["row_count"] = stop - start
        if self.row_count + extra_rows > len(self.tile_rows):
            capacity = self.row_count * 3 // 2 + extra_rows
            self.experience = Experience(*(pad_rows(array, capacity) for array in self.experience))
            self.tile_rows = pad_rows(self.tile_rows, capacity)

    def _advance_schedule(self, steps: int) -> None:
        """Count `steps` new steps, and do the refits and replays that have become due."""
        new_rows = slice(max(self.row_count - 2 * steps, 0), self.row_count)
        self._raise_max_value(new_rows)
        first_due = (self.steps // _REPLAY_INTERVAL + 1) * _REPLAY_INTERVAL
        self.steps += steps
        for due_steps in range(max(first_due, _WARMUP_STEPS), self.steps + 1, _REPLAY_INTERVAL):
            raise_if_cancelled()
            warmup_multiple, remainder = divmod(due_steps, _WARMUP_STEPS)
            has_doubled = not remainder and warmup_multiple.bit_count() == 1
            if has_doubled and (
                due_steps <= _LAST_ROUTINE_REFIT_STEPS or has_range_grown(self._get_features())
            ):
                self._refit_tilings()
            self._replay_experience()

    def _raise_max_value(self, rows: slice) -> None:
        rewards, terminated = self.experience.rewards[rows], self.experience.terminated[rows]
        max_value = compute_max_value(rewards, terminated, self.settings["gamma"])
        self.max_value = max(self.max_value, max_value)

    def _replay_experience(self) -> None:
        settings, table = self.settings, self.table
        segment_count = settings["replay_ratio"] * _REPLAY_INTERVAL // SEGMENT_LENGTH
        indices = sample_recent_indices(self.row_count, segment_count, _RECENCY_EXPONENT, self.rng)
        rule = ReplayRule(
            settings["alpha"] / (1 + self.steps / _ALPHA_HALVING_STEPS),
            float(settings["gamma"]),
            float(settings["trace_decay"]),
            self.max_value,
        )
        replay_segments(
            table, self.experience, self.tile_rows, indices, np.empty(segment_count), rule
        )
        used = slice(table.row_count[0])
        rate = min(_REPLAY_INTERVAL / (_AVERAGING_FRACTION * self.steps), 1)
        table.mean_weights[used] += rate * (table.weights[used] - table.mean_weights[used])

    def _get_features(self) -> Array:
        return self.experience.features[: self.row_count]

    def _fit_encoder(self, relevance: Array) -> TileEncoder:
        tiling_count, resolution = self.settings["tilings"], self.settings["resolution"]
        return fit_tile_encoder(self._get_features(), relevance, tiling_count, resolution, self.rng)

    def _set_encoder(self, encoder: TileEncoder) -> None:
        """Encode all the experience in a new table, whose weights are zero."""
        self.tile_rows = np.zeros((len(self.experience.actions), len(encoder.scales)), np.uint32)
        table = make_tile_table(encoder, len(self.env.choices))
        self.table = add_observations(table, self._get_features(), self.tile_rows)

    def _refit_tilings(self) -> None:
        weight_sums = compute_weight_sums(self.table.weights, self.tile_rows[: self.row_count])
        relevance = estimate_relevance(self.table, self._get_features(), self.rng)
        self._set_encoder(self._fit_encoder(relevance))
        fit_weights(self.table, self.tile_rows[: self.row_count], weight_sums, self.rng)

    def extract_policy(self) -> tuple[TilePolicy, Array]:
        """Return the policy of the `max_tiles` most influential tiles, and their weights."""
        table, tile_count = self.table, self.table.row_count[0]
        advantages = table.mean_weights[:tile_count, :-1]
        recent_rows = self.tile_rows[self.row_count // 2 : self.row_count]
        recent_counts = np.bincount(recent_rows.ravel(), minlength=tile_count)
        visit_counts = recent_counts + table.visit_counts[:tile_count] / 10
        influence = visit_counts * np.ptp(advantages, axis=1).astype(float) ** 2
        kept_count = min(self.settings["max_tiles"], np.count_nonzero(influence))
        rows = np.argsort(-influence, kind="stable")[:kept_count]
        rows = rows[np.argsort(table.keys[rows])]
        weights = quantize_weights(advantages[rows])
        policy = TilePolicy(
            self.env.reader, table.encoder, table.keys[rows], weights, self.env.choices
        )
        q = advantages[rows] + table.mean_weights[rows, -1:]
        return policy, np.pad(q, ((1, 0), (0, 0)))

    def truncate_episodes(self) -> None:
        self.runner.truncate_episodes()

    def get_training_stats(self) -> Array:
        return self.runner.episode_stats

    def export_warm_start(self) -> tuple[TileWarmStart, TileWarmStart]:
        table, visited = self.table, slice(1, self.table.row_count[0])
        warm_start = TileWarmStart(
            self.runner.started_episodes,
            self.experience.copy_rows(0, self.row_count),
            self.steps,
            self.settings["resolution"],
            table.encoder,
            table.keys[visited].copy(),
            table.mean_weights[visited].copy(),
        )
        first_new_row = max(self.row_count - self.runner.steps - self.runner.started_episodes, 0)
        new_experience = self.experience.copy_rows(first_new_row, self.row_count)
        no_keys, no_weights = warm_start.keys[:0], warm_start.weights[:0]
        return warm_start, replace(
            warm_start, experience=new_experience, keys=no_keys, weights=no_weights
        )

    def load_warm_start(self, warm_start: WarmStart) -> None:
        assert isinstance(warm_start, TileWarmStart)
        row_count = len(warm_start.experience.actions)
        self.experience = warm_start.experience.copy_rows(0, row_count)
        self.actor_state["row_count"], self.steps = row_count, warm_start.steps
        self._raise_max_value(slice(row_count))
        self._set_encoder(warm_start.encoder)
        set_weights(self.table, warm_start.keys, warm_start.weights)
        previous_layout = len(warm_start.encoder.scales), warm_start.resolution
        if previous_layout != (self.settings["tilings"], self.settings["resolution"]):
            self._refit_tilings()
        self._advance_schedule(warm_start.merged_rows)


SPEC = LearnerSpec("tiles", SETTINGS, TileLearner, is_model_based=False, uses_raw_features=True)
