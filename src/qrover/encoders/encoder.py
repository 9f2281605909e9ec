"""The protocols of encoders, which map observations to states. No encoder imports Numba."""

import array
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Protocol, Self, runtime_checkable

from qrover.core.arrays import Array
from qrover.core.errors import InputError

UNKNOWN_STATE = 0  # The state of an observation that is off the map, unvisited or NaN.
MAX_RADIANS = 1e7  # A larger angle is invalid: its bin index would overflow a 32-bit integer.


def extract_features(observation: Any, names: Sequence[str], hint: str = "") -> list[float]:
    """Return the values of `names` in a mapping. `hint` ends the error for an invalid one."""
    try:
        # Unlike `float`, an array rejects text.
        return array.array("d", [observation[name] for name in names]).tolist()
    except LookupError, TypeError, ValueError, OverflowError:
        raise InputError(
            f"the policy needs a number for each of {', '.join(names)}; "
            f"got {observation!r:.200}{hint}"
        ) from None


class Encoder(Protocol):
    kind: ClassVar[str]  # Its name in a saved policy.

    @property
    def inputs(self) -> list[str]:
        """The names of the features that it reads."""

    @property
    def state_count(self) -> int:
        """The number of states, including `UNKNOWN_STATE`."""

    def encode(self, observation: Any, /) -> int:
        """Return the state of an observation."""

    def to_arrays(self) -> dict[str, Array]:
        """Return the arrays that `from_arrays` reads."""

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        """Restore an encoder. Raise `ValueError` if it could return a state out of range."""


@runtime_checkable
class GoalEncoder(Protocol):
    """An encoder whose observations also show whether the goal is reached."""

    def arrived(self, observation: Any, /) -> bool: ...


@runtime_checkable
class RecurrentEncoder(Protocol):
    """An encoder whose state depends on the previous step. The initial memory is None."""

    def encode(self, observation: Any, memory: int | None = None, /) -> int: ...

    def update_memory(self, state: int, column: int, /) -> int | None:
        """Return the memory after the action with index `column` is taken in `state`."""
