"""A Python environment as the table learners see it: with binned observations as states."""

import array
import math
from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np

from qrover.core.arrays import Array, hash_rows
from qrover.core.metrics import RUNNING
from qrover.core.transitions import Transitions
from qrover.encoders.bin_encoder import Axis, BinEncoder
from qrover.learning.observation_log import RESET, TRAILING_COLUMN_COUNT, ObservationLog
from qrover.learning.tabular_env import ActionMasks, TabularEnv
from qrover.tasks.gym.python_env import PythonEnvAdapter
from qrover.tasks.gym.spaces import Feature, ObservationLayout

_MAX_LOG_VALUES = 1_500_000
_MAX_TRAINING_STEPS = 700_000
_MAX_ADDED_BINS = 10_000  # On each side of an axis.
_EDGE_OFFSET = 1e-6  # In bins. It keeps a value on an edge, such as 0, in one bin after trimming.


def _extend_axis(axis: Axis, feature: Feature) -> tuple[Axis, range]:
    """Extend `axis` to the feature's bounds; also return the new indices of its own bins."""
    below, above = (
        math.ceil(min(max(distance / axis.bin_width - 0.01, 0), _MAX_ADDED_BINS))
        for distance in (axis.low - feature.low, feature.high - axis.high)
    )
    if axis.bins == 1 or below == above == 0:
        return axis, range(axis.bins)
    offset = _EDGE_OFFSET * axis.bin_width
    shifted = axis._replace(low=axis.low - offset, high=axis.high - offset)
    return shifted.select_bins(-below, axis.bins + above), range(below, below + axis.bins)


class BinnedEnvAdapter(PythonEnvAdapter, TabularEnv):
    """An `ObservingEnv` and a `MaskedEnv`, with one of `axes` for each feature of `layout`.

    With `grows_ranges`, a value beyond an axis gets a further bin of the same width.
    """

    encoder: BinEncoder
    max_steps = _MAX_TRAINING_STEPS

    def __init__(
        self,
        gym_env: gymnasium.Env[Any, Any],
        layout: ObservationLayout,
        axes: Sequence[Axis],
        choices: Array,
        limit: int,
        grows_ranges: bool,
    ) -> None:
        super().__init__(gym_env, layout, choices, limit)
        # Unvisited bins cost no memory, so the axes are extended now and trimmed when frozen.
        self._initial_bins = [range(axis.bins) for axis in axes]
        axes = list(axes)
        for index, feature in enumerate(layout.features if grows_ranges else ()):
            axes[index], self._initial_bins[index] = _extend_axis(axes[index], feature)
        self.encoder = BinEncoder(axes)
        self._states: dict[Any, int] = {}  # A cache for discrete observations.
        # For each state, the OR and the AND of its masks, as integers with a byte for each action.
        self._masks: dict[int, tuple[int, int]] = {}
        self._is_logging = False
        self._row_width = len(layout.features) + TRAILING_COLUMN_COUNT
        fits_float32 = all(max(-low, high) <= 2**24 for _, low, high in self._discrete_bounds)
        self._logged_values = array.array("f" if fits_float32 else "d")
        self._logged_masks = bytearray()  # Of the latest rows.

    def encode_observation(self, observation: Any, action: int, reward: float, status: int) -> int:
        if self._is_logging or type(observation) not in self._cached_types:
            values = self.read_features(observation)
            state = self.encoder.add_key(self.encoder.discretize_values(values))
            if self._is_logging:
                values += action, reward, status
                self._append_log_row(values)
        elif not (state := self._states.get(observation, 0)):
            key = self.encoder.discretize_values(self.read_features(observation))
            state = self._states[observation] = self.encoder.add_key(key)
        if self.has_masks:
            self._record_mask(state, self.action_mask, status)
        return state

    def _record_mask(self, state: int, action_mask: Array, status: float) -> None:
        if status == RUNNING:  # No action follows the end of an episode.
            bits = int.from_bytes(action_mask.tobytes())
            ever_allowed, always_allowed = self._masks.get(state, (bits, bits))
            self._masks[state] = ever_allowed | bits, always_allowed & bits

    def get_action_masks(self) -> ActionMasks | None:
        if not self.has_masks:
            return None
        action_count = len(self.choices)
        masks = np.ones((self.encoder.state_count, 2, action_count), bool)
        packed = b"".join(bits.to_bytes(action_count) for p in self._masks.values() for bits in p)
        masks[list(self._masks)] = np.frombuffer(packed, bool).reshape(-1, 2, action_count)
        return ActionMasks(masks[:, 0], masks[:, 1])

    def freeze_encoder(self) -> BinEncoder:
        """Return a copy of the encoder, without unvisited added bins or single-bin features."""
        keys, axes = self.encoder.to_arrays()["keys"], list(self.encoder.axes)
        for index, initial_bins in enumerate(self._initial_bins):
            if len(initial_bins) < axes[index].bins:
                start = int(keys[:, index].min(initial=initial_bins[0]))
                stop = int(keys[:, index].max(initial=initial_bins[-1])) + 1
                axes[index] = axes[index].select_bins(start, stop)
                keys[:, index] -= start
        indices = [index for index, axis in enumerate(axes) if axis.bins > 1]
        rows = map(tuple, keys[:, indices].tolist())
        return BinEncoder([axes[index] for index in indices], rows, self.layout.lengths)

    def start_logging(self) -> None:
        self._is_logging = True

    def _append_log_row(self, row: list[float]) -> None:
        self._logged_values.fromlist(row)
        if self.has_masks:
            self._logged_masks += self.action_mask.data
        if len(self._logged_values) > 2 * _MAX_LOG_VALUES:
            self._discard_old_rows()

    def _discard_old_rows(self) -> None:
        row_count = _MAX_LOG_VALUES // self._row_width
        del self._logged_values[: -row_count * self._row_width]
        del self._logged_masks[: -row_count * len(self.choices)]

    def get_observation_log(self) -> ObservationLog:
        rows, masks = np.array(self._logged_values).reshape(-1, self._row_width), None
        if self.has_masks:
            masks = np.array(self._logged_masks).view(bool).reshape(-1, len(self.choices))
            masks = np.pad(masks, ((len(rows) - len(masks), 0), (0, 0)), constant_values=True)
        log = ObservationLog(rows, masks).take_last(_MAX_LOG_VALUES // self._row_width)
        log.rows[:1, -TRAILING_COLUMN_COUNT] = RESET  # The preceding row may have been discarded.
        return log

    def load_observation_log(self, log: ObservationLog) -> Transitions:
        self._logged_values.frombytes(log.rows.tobytes())
        keys = self.encoder.discretize_batch(log.features)
        _, first_rows, inverse = np.unique(hash_rows(keys), return_index=True, return_inverse=True)
        unique_states = [self.encoder.add_key(tuple(key)) for key in keys[first_rows].tolist()]
        states = np.array(unique_states)[inverse]
        if log.action_masks is not None:
            self.has_masks = True
            self._logged_masks += log.action_masks.tobytes()
            statuses = log.rows[:, -1].tolist()
            for state, mask, status in zip(
                states.tolist(), log.action_masks, statuses, strict=True
            ):
                self._record_mask(state, mask, status)
        return log.to_transitions(states)
