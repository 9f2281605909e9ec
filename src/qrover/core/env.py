"""The protocol of compiled environments.

An environment is a NamedTuple of numbers and arrays. It runs up to `MAX_ENV_COUNT` episodes in
parallel, each under its own `env_index`. States and actions are row and column indices of the Q
table. Each call supplies the random bits: 64 for `reset`, and the low 32 for `step`, which can
hash them for more.
"""

from typing import Protocol

from numpy import uint64

from qrover.core.arrays import Array
from qrover.core.jit import dispatch_method

MAX_ENV_COUNT = 64
MAX_ACTIONS = 1024


class Env(Protocol):
    def reset(self, env_index: int, bits: uint64) -> int:
        """Start an episode and return its initial state."""

    def step(self, env_index: int, state: int, action: int, bits: uint64) -> tuple[int, float, int]:
        """Return the next state, the reward and the episode status (see `core.metrics`)."""


class EnvDefaults:
    """The optional methods of an environment. Kernels use these bodies where it has none."""

    def is_action_allowed(self, env_index: int, action: int) -> bool:
        """Return whether the action mask of the latest observation allows `action`."""
        return True

    def apply_sonar_penalty(self, sensing_mask: Array, q: Array) -> None:
        """Lower `q` near the obstacles that the environments in `sensing_mask` detect."""


reset = dispatch_method(Env.reset)
step = dispatch_method(Env.step)
is_action_allowed = dispatch_method(EnvDefaults.is_action_allowed)
apply_sonar_penalty = dispatch_method(EnvDefaults.apply_sonar_penalty)
