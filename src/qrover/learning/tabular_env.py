"""A compiled environment with its state encoder, and the optional capabilities of one."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, runtime_checkable

from qrover.core.arrays import Array
from qrover.core.env import MAX_ENV_COUNT
from qrover.core.transitions import Transitions
from qrover.encoders.encoder import Encoder
from qrover.learning.observation_log import ObservationLog


@dataclass
class TabularEnv:
    """A `RolloutEnv` whose states are those of `encoder`.

    A subclass gains a capability by implementing one of the protocols below.
    """

    env: Any
    encoder: Encoder
    choices: Array
    limit: int
    fallback_action: int = 0  # The action index for states in which nothing was learned.
    initial_value: float = 0.0  # The default initial Q value.
    max_env_count: int = MAX_ENV_COUNT
    chunk_steps: int = 4_000_000
    max_steps: int = 4_000_000_000  # Of training without a budget.

    @property
    def has_fixed_states(self) -> bool:
        """Whether its states and rewards are the same under all settings."""
        return not isinstance(self, StateMapper | ObservingEnv)


@runtime_checkable
class StateMapper(Protocol):
    """An environment whose states and rewards depend on its settings."""

    def map_states_to(self, other: Encoder, /) -> Array:
        """Return, for each of its states, the corresponding state of `other`."""


@runtime_checkable
class CycleBreaker(Protocol):
    """An environment in which a fixed greedy policy can oscillate between two turns."""

    def break_turn_cycles(self, q: Array, /) -> None:
        """Lower, in place, the action values that form such cycles."""


@runtime_checkable
class ObservingEnv(Protocol):
    """An environment that creates a state for each new observation, and can log observations."""

    def freeze_encoder(self) -> Encoder:
        """Return a copy of the encoder that later steps leave unchanged."""

    def start_logging(self) -> None:
        """Log all further observations."""

    def get_observation_log(self) -> ObservationLog:
        """Return the most recent observations."""

    def load_observation_log(self, log: ObservationLog) -> Transitions:
        """Continue from `log`, and return its transitions between this environment's states."""


class ActionMasks(NamedTuple):
    """Boolean (states, actions) arrays. They differ if observations of one state differ in mask."""

    ever_allowed: Array
    always_allowed: Array


@runtime_checkable
class MaskedEnv(Protocol):
    """An environment that may disallow actions."""

    def get_action_masks(self) -> ActionMasks | None:
        """Return the masks of the current states, or None if no mask was observed."""


def get_action_masks(env: TabularEnv) -> ActionMasks | None:
    """Return the masks of any environment, or None if it has none."""
    return env.get_action_masks() if isinstance(env, MaskedEnv) else None
