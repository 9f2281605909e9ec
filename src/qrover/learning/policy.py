"""Policies, which map observations to actions. Loading and using one imports no Numba."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import reduce
from typing import Any, Self

import numpy as np

from qrover.core.arrays import Array, validate_array
from qrover.core.errors import InputError
from qrover.core.file_io import check_consistency
from qrover.encoders.bin_encoder import BinEncoder
from qrover.encoders.encoder import Encoder, GoalEncoder, RecurrentEncoder
from qrover.encoders.pose_encoder import PoseGrid
from qrover.encoders.scan_encoder import ScanEncoder

_ENCODERS: dict[str, type[Encoder]] = {
    BinEncoder.kind: BinEncoder,
    PoseGrid.kind: PoseGrid,
    ScanEncoder.kind: ScanEncoder,
}


def to_column_mask(action_mask: Any, action_count: int) -> Array:
    """Return an action mask as a boolean array with one element for each action.

    For a MultiDiscrete space it may be a tuple with one mask for each component.
    """
    try:
        if isinstance(action_mask, tuple) and np.ndim(action_mask[0]):
            mask = reduce(np.multiply.outer, action_mask).ravel()
        else:
            mask = np.asarray(action_mask)
        if mask.shape == (action_count,) and mask.dtype.kind in "biuf":
            return mask.astype(bool)  # type: ignore[no-any-return]
    except IndexError, TypeError, ValueError, AttributeError:
        pass
    raise InputError(
        f"action_mask must have a 0 or 1 for each of {action_count} actions, "
        f"got {action_mask!r:.200}"
    )


class Policy(ABC):
    """A controller that a run saves, evaluates and exports."""

    choices: Array  # The environment's action for each action index.

    @property
    @abstractmethod
    def inputs(self) -> list[str]:
        """The names of the features that `act` reads."""

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]:
        """The shape of the run's `q`: rows, including row 0 for unknown states, and actions."""

    def reset(self) -> None:  # noqa: B027
        """Call at the start of each episode."""

    def act(self, readings: Any, action_mask: Any = None) -> Any:
        """Return the action for a mapping of names to numbers, or for a Gymnasium observation.

        `action_mask`, such as Gymnasium's `info["action_mask"]`, is nonzero for allowed actions.
        """
        if action_mask is not None:
            action_mask = to_column_mask(action_mask, len(self.choices))
            if not action_mask.any():
                raise InputError("action_mask must allow at least one action, got only zeros")
        column = self.select_column(readings, action_mask)
        return self.choices.item(column) if self.choices.ndim == 1 else self.choices[column].copy()

    @abstractmethod
    def select_column(self, observation: Any, action_mask: Array | None = None) -> int:
        """Return the index in `choices` of the best action that a boolean mask allows."""

    def arrived(self, readings: Any) -> bool:
        """Return whether a robot is at its goal, and should stop. With a NaN it is not."""
        raise InputError("this policy has no goal; its environment says when an episode ends")

    @abstractmethod
    def to_arrays(self) -> dict[str, Array]:
        """Return the arrays of policy.npz. `encoder` names the kind."""

    @classmethod
    @abstractmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self: ...


class TablePolicy(Policy):
    """`table[state]` is the index of the best action.

    If action masks vary within a state, `ranking[state]` lists all action indices, the best first.
    """

    def __init__(
        self, encoder: Encoder, table: Array, choices: Array, ranking: Array | None = None
    ) -> None:
        if table.shape != (encoder.state_count,) or table.min() < 0 or table.max() >= len(choices):
            raise ValueError(
                f"table must have shape ({encoder.state_count},) and values in "
                f"[0, {len(choices)}), got shape {table.shape}"
            )
        self.encoder, self.choices = encoder, choices
        self.table = np.ascontiguousarray(table, np.min_scalar_type(len(choices) - 1))
        self.ranking = None if ranking is None else ranking.astype(self.table.dtype)
        self._recurrent_encoder = encoder if isinstance(encoder, RecurrentEncoder) else None
        self._memory: int | None = None

    @property
    def inputs(self) -> list[str]:
        return self.encoder.inputs

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.table), len(self.choices)

    def reset(self) -> None:
        self._memory = None

    def select_column(self, observation: Any, action_mask: Array | None = None) -> int:
        if recurrent_encoder := self._recurrent_encoder:
            state = recurrent_encoder.encode(observation, self._memory)
        else:
            state = self.encoder.encode(observation)
        column: int = self.table.item(state)
        if action_mask is not None and self.ranking is not None:
            column = self.ranking.item(state, action_mask[self.ranking[state]].argmax())
        elif action_mask is not None and not action_mask[column]:
            column = int(action_mask.argmax())
        if recurrent_encoder:
            self._memory = recurrent_encoder.update_memory(state, column)
        return column

    def arrived(self, readings: Any) -> bool:
        if not isinstance(self.encoder, GoalEncoder):
            return super().arrived(readings)
        return self.encoder.arrived(readings)

    def to_arrays(self) -> dict[str, Array]:
        kind = np.array(self.encoder.kind)
        arrays = {"encoder": kind, "table": self.table, "choices": self.choices}
        if self.ranking is not None:
            arrays["ranking"] = self.ranking
        return arrays | self.encoder.to_arrays()

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        encoder = _ENCODERS[str(arrays["encoder"])].from_arrays(arrays)
        table, choices, ranking = arrays["table"], arrays["choices"], arrays.get("ranking")
        check_consistency(
            table.dtype.kind in "iu", choices.dtype.char in "?bBhHiIlLqQefd", choices.size
        )
        check_consistency(np.isfinite(choices))
        if ranking is not None:
            ranking = validate_array(ranking, table.dtype, (len(table), len(choices)))
            check_consistency(np.sort(ranking) == np.arange(len(choices)))
        return cls(encoder, table, choices, ranking)
