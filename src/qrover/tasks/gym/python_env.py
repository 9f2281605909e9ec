"""Running a Python environment in the compiled rollout loop, through a callback."""

import ctypes
import math
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator
from typing import Any

import gymnasium
import numpy as np

from qrover.core.arrays import Array
from qrover.core.errors import InputError
from qrover.core.metrics import RUNNING, TERMINATED, TRUNCATED
from qrover.encoders.features import FeatureReader, get_element
from qrover.learning.observation_log import RESET
from qrover.learning.policy import Policy, to_column_mask
from qrover.tasks.callback_env import (
    ACTION,
    ERROR_FLAG,
    RANDOM,
    REWARD,
    STATE,
    STATUS,
    make_callback_env,
)
from qrover.tasks.gym.spaces import MAX_REWARD, ObservationLayout, is_discrete

OLD_API_HINT = "port it to Gymnasium, or wrap it in shimmy.GymV21CompatibilityV0"
_MAX_CACHED_MASKS = 4096


class _InvalidEnvOutputError(Exception):
    """The environment returned an invalid value. The message describes the value."""


class PythonEnvAdapter(ABC):
    """A `RolloutEnv` that steps a Gymnasium environment. A subclass defines its states.

    `action_mask` always holds the mask of the latest observation, and kernels read it too.
    """

    # Seeding costs as much as a few steps, but gives two policies the same initial states.
    seeds_every_episode = False
    max_env_count = 1
    chunk_steps = 10_000

    def __init__(
        self,
        gym_env: gymnasium.Env[Any, Any],
        layout: ObservationLayout,
        choices: Array,
        limit: int,
    ) -> None:
        self.layout, self.choices, self.limit = layout, choices, limit
        self.has_masks = False
        features = layout.features
        names, paths = [f.name for f in features], [f.path for f in features]
        self._reader = FeatureReader(names, paths, layout.lengths)
        self._discrete_bounds = [
            (i, f.low, f.high) for i, f in enumerate(features) if f.is_discrete
        ]
        self._texts: list[Any] | None = None
        # Observations of these types are hashable and few, so that their states can be cached.
        self._cached_types = (
            (int, np.int64, tuple) if is_discrete(gym_env.observation_space) else ()
        )
        self._error: BaseException | None = None
        # A generator resumes inside its `try`, so that not even Ctrl-C can escape into C. It holds
        # the adapter weakly: a reference cycle would keep logs alive until a full collection.
        generator = PythonEnvAdapter._serve_calls(weakref.proxy(self), gym_env)
        callback_type = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
        self._callback: Callable[[int], None] = callback_type(generator.send)
        address = ctypes.cast(self._callback, ctypes.c_void_p).value or 0
        self.env = make_callback_env(address, len(choices))
        self.action_mask = self.env.action_mask
        self._mask_bytes = self.action_mask.data.cast("B")
        self._mask_cache: dict[Any, bytes] = {}  # Validating a mask can cost more than a step.
        next(generator)

    @abstractmethod
    def encode_observation(self, observation: Any, action: int, reward: float, status: int) -> int:
        """Return the state of the observation that followed `action`, which may be `RESET`."""

    def invoke_callback(self, action: int, random: float) -> int:
        """Step or reset the environment from Python, and return the episode status."""
        buffer = self.env.shared_buffer
        buffer[ACTION], buffer[RANDOM] = action, random
        self._callback(0)
        self.raise_pending_error()
        return int(buffer[STATUS])

    def raise_pending_error(self) -> None:
        if self._error:
            raise self._error

    def read_features(self, observation: Any) -> list[float]:
        """Return the value of each feature, after checking it against the observation space."""
        try:
            values = self._reader.read_nested(observation)
            texts = self.layout.text_paths and self._read_texts(observation)
        except LookupError, TypeError, ValueError, OverflowError:
            raise _InvalidEnvOutputError(
                f"{observation!r:.200}, which does not have the shape of its observation space,"
            ) from None
        if math.isnan(sum(values)) and True in (nan_flags := list(map(math.isnan, values))):
            raise _InvalidEnvOutputError(f"NaN for {self._reader.names[nan_flags.index(True)]}")
        for index, low, high in self._discrete_bounds:
            if not low <= values[index] <= high or values[index] % 1:
                raise _InvalidEnvOutputError(
                    f"{self._reader.names[index]} = {values[index]:g}, where its space has the "
                    f"integers from {low:g} to {high:g},"
                )
        if texts and texts != self._texts:
            self._check_texts(texts)
        return values

    def _read_texts(self, observation: Any) -> list[Any]:
        return [get_element(observation, path) for path in self.layout.text_paths]

    def _check_texts(self, texts: list[Any]) -> None:
        self._texts = self._texts or texts
        for path, first_text, text in zip(self.layout.text_paths, self._texts, texts, strict=True):
            if text != first_text:
                raise _InvalidEnvOutputError(
                    f"the text {text!r:.80} for {path[-1]!r} after {first_text!r:.80} (only "
                    "constant text is ignored; wrap the environment to encode or drop it)"
                )

    def _update_action_mask(self, action_mask: Any, status: int) -> None:
        """A missing mask, or an empty one at the end of an episode, allows every action."""
        self.has_masks, key = True, None
        if type(action_mask) is np.ndarray:
            key = action_mask.tobytes(), action_mask.dtype, action_mask.shape
        if (flags := self._mask_cache.get(key)) is None:
            flags = self._convert_action_mask(action_mask)
            if key and len(self._mask_cache) < _MAX_CACHED_MASKS:
                self._mask_cache[key] = flags
        if True not in flags:
            if status == RUNNING:
                raise _InvalidEnvOutputError("an action_mask that allows no action")
            flags = self._convert_action_mask(None)
        self._mask_bytes[:] = flags

    def _convert_action_mask(self, action_mask: Any) -> bytes:
        """Return a byte for each action, which is 1 if the action is allowed."""
        if action_mask is None:
            return b"\1" * len(self.choices)
        try:
            return to_column_mask(action_mask, len(self.choices)).tobytes()
        except InputError as error:
            raise _InvalidEnvOutputError(f"an invalid mask ({error})") from None

    def _serve_calls(self, gym_env: gymnasium.Env[Any, Any]) -> Generator[None, Any]:
        """Perform one reset or step each time that the generator is resumed."""
        buffer: Any = self.env.shared_buffer.data
        is_scalar = self.choices.ndim == 1
        actions = self.choices.tolist() if is_scalar else self.choices
        episode = step = 0
        try:
            while True:
                yield
                action = int(buffer[ACTION])
                if action == RESET:
                    is_seeded = self.seeds_every_episode or not episode
                    episode, step, reward, status = episode + 1, 0, 0.0, RUNNING
                    seed = int(buffer[RANDOM] * 2**31) if is_seeded else None
                    observation, info = _reset_env(gym_env, seed)
                else:
                    step += 1
                    result = gym_env.step(actions[action] if is_scalar else actions[action].copy())
                    if len(result) != 5:
                        raise _InvalidEnvOutputError(
                            f"{len(result)} values, not 5 (for the old gym API, {OLD_API_HINT})"
                        )
                    observation, raw_reward, terminated, truncated, info = result
                    status = TERMINATED if terminated else TRUNCATED if truncated else RUNNING
                    reward = _validate_reward(raw_reward)
                action_mask = info.get("action_mask") if info else None
                if action_mask is not None or self.has_masks:
                    self._update_action_mask(action_mask, status)
                buffer[STATE] = self.encode_observation(observation, action, reward, status)
                buffer[REWARD], buffer[STATUS] = reward, status
        except (KeyboardInterrupt, SystemExit) as interrupt:
            self._error = interrupt
        except Exception as error:
            is_output = isinstance(error, _InvalidEnvOutputError)
            cause = f"returned {error}" if is_output else f"raised {error!r}"
            location = f"step {step}" if step else "the reset"
            self._error = InputError(f"the environment {cause} in {location} of episode {episode}")
            self._error.__cause__ = error
        buffer[ERROR_FLAG] = 1
        yield


def _reset_env(gym_env: gymnasium.Env[Any, Any], seed: int | None) -> tuple[Any, Any]:
    try:
        result = gym_env.reset(seed=seed)
    except TypeError as error:
        if "unexpected keyword argument" in str(error):
            raise TypeError(f"{error}; for the old gym API, {OLD_API_HINT}") from error
        raise
    if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict | None)):
        raise _InvalidEnvOutputError(
            f"{result!r:.200} instead of (observation, info) (for the old gym API, {OLD_API_HINT})"
        )
    return result


def _validate_reward(reward: Any) -> float:
    try:
        value = float(reward.item() if type(reward) is np.ndarray else reward)
    except TypeError, ValueError:
        value = math.nan
    if not -MAX_REWARD < value < MAX_REWARD:
        raise _InvalidEnvOutputError(f"a reward of {reward!s:.80}, which is not one finite number,")
    return value


class EvaluationEnvAdapter(PythonEnvAdapter):
    """Its state is the index of the action that `policy` selects."""

    seeds_every_episode = True

    def __init__(
        self,
        gym_env: gymnasium.Env[Any, Any],
        layout: ObservationLayout,
        policy: Policy,
        limit: int,
    ) -> None:
        self._policy = policy
        self._columns: dict[Any, int] = {}
        super().__init__(gym_env, layout, policy.choices, limit)

    def encode_observation(self, observation: Any, action: int, reward: float, status: int) -> int:
        if self.has_masks:
            return self._policy.select_column(observation, self.action_mask)
        if type(observation) not in self._cached_types:
            return self._policy.select_column(observation)
        if (column := self._columns.get(observation)) is None:
            column = self._columns[observation] = self._policy.select_column(observation)
        return column
