"""A task defined by a reset function and a step function, which Numba compiles."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numba
import numpy as np

from qrover.core.arrays import Array
from qrover.core.env import MAX_ACTIONS
from qrover.core.errors import InputError
from qrover.core.metrics import RUNNING, TERMINATED
from qrover.core.settings import Setting, Settings
from qrover.core.validation import validate_integer
from qrover.encoders.bin_encoder import Axis, BinEncoder
from qrover.encoders.encoder import Encoder
from qrover.learning.learner import LearnerSpec
from qrover.learning.observation_log import RESET
from qrover.learning.tabular_env import TabularEnv
from qrover.tasks.callback_env import (
    ACTION,
    ERROR_FLAG,
    RANDOM,
    REWARD,
    STATE,
    STATUS,
    make_callback_env,
)
from qrover.tasks.tabular_task import TabularTask

MAX_STATES = 2_000_000


class CompiledTask(TabularTask):
    """States and actions are numbered from 0, and `random` is uniform in [0, 1).

    `reset(random)` returns a first state, and `step(state, action, random)` returns the next
    state, the reward and whether the episode terminated. Numba compiles both. An episode is
    truncated after `limit` steps.
    """

    kind = "compiled"

    def __init__(
        self,
        reset: Callable[[float], int],
        step: Callable[[int, int, float], tuple[int, float, bool]],
        states: int,
        actions: int,
        limit: int = 1000,
        name: str = "world",
    ) -> None:
        self.reset, self.step = (getattr(f, "py_func", f) for f in (reset, step))
        self.name, self.states = name, validate_integer("states", states, 1, MAX_STATES)
        self.limit = min(validate_integer("limit", limit, 1), 2**31)
        self.choices = np.arange(validate_integer("actions", actions, 1, MAX_ACTIONS))
        self.encoder = BinEncoder.from_discrete_axis(
            Axis.from_integer_range("state", (), 0, self.states)
        )

    @cached_property
    def _callback(self) -> Any:
        """The C function of a `CallbackEnv`. Its states are the user's plus 1."""
        reset, step = (numba.njit(boundscheck=True)(f) for f in (self.reset, self.step))
        state_count = self.states

        def run_user_function(buffer: Any) -> None:
            try:
                if buffer[ACTION] == RESET:
                    state, reward, terminated = reset(buffer[RANDOM]), 0.0, False
                else:
                    previous_state, action = int(buffer[STATE]) - 1, int(buffer[ACTION])
                    state, reward, terminated = step(previous_state, action, buffer[RANDOM])
            except Exception:
                state, reward, terminated = -1, 0.0, False
            if 0 <= state < state_count and state == int(state) and math.isfinite(reward):
                buffer[STATE], buffer[REWARD] = state + 1, reward
                buffer[STATUS] = TERMINATED if terminated else RUNNING
            else:
                buffer[ERROR_FLAG] = 1

        try:
            return numba.cfunc(numba.void(numba.types.CPointer(numba.float64)))(run_user_function)
        except numba.core.errors.NumbaError as error:
            raise InputError(f"Numba cannot compile reset and step: {error}") from None

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_callback"}

    def get_setting_specs(self, learner: LearnerSpec, steps: int | None) -> dict[str, Setting]:
        return dict(learner.settings)

    def make_training_env(self, learner: LearnerSpec, settings: Settings) -> TabularEnv:
        return self._make_env()

    def _make_env(self) -> TabularEnv:
        run_user_function = self._callback
        env = make_callback_env(run_user_function.address, len(self.choices))
        return _CheckedEnv(
            env,
            self.encoder,
            self.choices,
            self.limit,
            task=self,
            run_user_function=run_user_function,
        )

    def make_evaluation_env(self, encoder: Encoder, choices: Array, noise: bool) -> TabularEnv:
        if encoder != self.encoder or not np.array_equal(choices, self.choices):
            raise InputError(f"the policy does not have the states and actions of {self.name}")
        return self._make_env()

    def to_metadata(self) -> dict[str, Any]:
        return {"name": self.name, "limit": self.limit}


@dataclass(kw_only=True)
class _CheckedEnv(TabularEnv):
    """Repeats a failed call in Python, to report its cause."""

    task: CompiledTask
    run_user_function: Any  # Keeps alive the function whose address `env` holds.

    def raise_pending_error(self) -> None:
        buffer = self.env.shared_buffer.tolist()
        if not buffer[ERROR_FLAG]:
            return
        if buffer[ACTION] == RESET:
            name, arguments = "reset", [buffer[RANDOM]]
        else:
            name, arguments = "step", [int(buffer[STATE]) - 1, int(buffer[ACTION]), buffer[RANDOM]]
        call = f"{name}({', '.join(map(str, arguments))})"
        try:
            result = getattr(self.task, name)(*arguments)
        except Exception as error:
            raise InputError(f"{call} raised {error!r}") from error
        raise InputError(
            f"{call} returned {result!r}; a state must be a whole number from 0 to "
            f"{self.task.states - 1}, and a reward must be finite"
        )
