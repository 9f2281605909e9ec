"""What a learner passes on to a learner with other settings.

Observations, transitions and counts are experience: they stay valid under other settings, so the
experience of several trials can be merged. A Q table cannot be.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from pkgutil import resolve_name
from typing import Any, Self

import numpy as np

from qrover.core.arrays import Array, validate_array
from qrover.core.file_io import check_consistency
from qrover.encoders.encoder import Encoder
from qrover.learning.observation_log import ObservationLog
from qrover.learning.policy import Policy, TablePolicy
from qrover.learning.transition_counts import (
    TRANSITION_DTYPE,
    TransitionCounts,
    add_counts,
    make_empty_counts,
)

# A saved warm start has the class of the first key here that is among its arrays.
WARM_START_CLASSES = {
    "tile_keys": "qrover.learning.tile_warm_start:TileWarmStart",
    "journal": "qrover.learning.warm_start:ObservationWarmStart",
    "tries": "qrover.learning.warm_start:CountsWarmStart",
    "q": "qrover.learning.warm_start:TableWarmStart",
    "log": "qrover.learning.warm_start:TransitionWarmStart",
}

# The saved names of the arrays of `TransitionCounts`.
_COUNTS_KEYS = ("tries", "rewards", "offsets", "successors", "weights")


@dataclass(frozen=True, eq=False)
class WarmStart:
    """The base class, which holds only the position in the temperature schedule."""

    episodes: int

    def with_episode_count(self, episodes: int) -> Self:
        return replace(self, episodes=episodes)

    def merge_experience(self, others: Iterable[Any]) -> Self:
        """Return a copy that includes the new experience of other learners of the same class."""
        return self

    def to_arrays(self) -> dict[str, Array]:
        """Return the arrays that `restore_warm_start` reads."""
        return {"episodes": np.array(self.episodes)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], policy: Policy) -> Self:
        return cls(int(arrays["episodes"]))

    def check_shape(self, state_count: int, action_count: int) -> None:
        """Raise `ValueError` if it could make a kernel index outside a table of this shape."""


@dataclass(frozen=True, eq=False)
class ObservationWarmStart(WarmStart):
    """Undiscretized observations."""

    log: ObservationLog

    def merge_experience(self, others: Iterable[Self]) -> Self:
        logs = [self.log, *(other.log for other in others)]
        return replace(self, log=ObservationLog.concatenate(logs))

    def to_arrays(self) -> dict[str, Array]:
        masks = {} if self.log.action_masks is None else {"masks": self.log.action_masks}
        return super().to_arrays() | {"journal": self.log.rows} | masks

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], policy: Policy) -> Self:
        rows, masks = arrays["journal"], arrays.get("masks")
        if masks is not None:
            masks = validate_array(masks, bool, (len(rows), policy.shape[1]))
        return cls(int(arrays["episodes"]), ObservationLog(rows, masks))


@dataclass(frozen=True, eq=False)
class TransitionWarmStart(WarmStart):
    """An array of `TRANSITION_DTYPE`."""

    transitions: Array

    def merge_experience(self, others: Iterable[Self]) -> Self:
        parts = [self.transitions, *(other.transitions for other in others)]
        return replace(self, transitions=np.concatenate(parts))

    def to_arrays(self) -> dict[str, Array]:
        return super().to_arrays() | {"log": self.transitions}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], policy: Policy) -> Self:
        transitions = validate_array(arrays["log"], TRANSITION_DTYPE, (None,))
        check_consistency(np.isfinite(transitions["reward"]))
        return cls(int(arrays["episodes"]), transitions)

    def check_shape(self, state_count: int, action_count: int) -> None:
        rows, next_states = self.transitions["row"], self.transitions["after"]
        check_consistency(rows < state_count * action_count, next_states < state_count)


@dataclass(frozen=True, eq=False)
class TableWarmStart(WarmStart):
    """A Q table over the states of `encoder`, with merged experience to replay on it."""

    q: Array
    encoder: Encoder
    experience: TransitionWarmStart | None = None  # It is not saved.

    def merge_experience(self, others: Iterable[TransitionWarmStart]) -> Self:
        parts = list(others)
        return replace(self, experience=parts[0].merge_experience(parts[1:]) if parts else None)

    def to_arrays(self) -> dict[str, Array]:
        return super().to_arrays() | {"q": self.q}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], policy: Policy) -> Self:
        q = validate_array(arrays["q"], np.float32, (None, None))
        check_consistency(np.isfinite(q))
        if not isinstance(policy, TablePolicy):
            raise TypeError(f"a Q table needs a TablePolicy, got {type(policy).__name__}")
        return cls(int(arrays["episodes"]), q, policy.encoder)

    def check_shape(self, state_count: int, action_count: int) -> None:
        check_consistency(self.q.shape[1] == action_count)
        if self.experience:
            self.experience.check_shape(state_count, action_count)


@dataclass(frozen=True, eq=False)
class CountsWarmStart(WarmStart):
    """An estimated transition model."""

    counts: TransitionCounts

    def merge_experience(self, others: Iterable[Self]) -> Self:
        return replace(self, counts=reduce(add_counts, (o.counts for o in others), self.counts))

    def to_arrays(self) -> dict[str, Array]:
        return super().to_arrays() | dict(zip(_COUNTS_KEYS, self.counts, strict=True))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], policy: Policy) -> Self:
        visit_counts, reward_sums, offsets, successors, weights = (
            validate_array(arrays[key], empty.dtype, (None,))
            for key, empty in zip(_COUNTS_KEYS, make_empty_counts(), strict=True)
        )
        check_consistency(len(visit_counts) == len(reward_sums) == len(offsets) - 1)
        check_consistency(offsets[0] == 0, offsets[:-1] <= offsets[1:])
        check_consistency(offsets[-1] == len(successors) == len(weights))
        check_consistency(*map(np.isfinite, (visit_counts, reward_sums, weights)))
        counts = TransitionCounts(visit_counts, reward_sums, offsets, successors, weights)
        return cls(int(arrays["episodes"]), counts)

    def check_shape(self, state_count: int, action_count: int) -> None:
        row_count = len(self.counts.visit_counts)
        check_consistency(row_count in (0, state_count * action_count))
        check_consistency(self.counts.successors < row_count // action_count)


def restore_warm_start(arrays: Mapping[str, Array], policy: Policy) -> WarmStart:
    """Return the warm start of `to_arrays`. `policy` is that of the learner that exported it."""
    class_name = next(name for key, name in WARM_START_CLASSES.items() if key in arrays)
    warm_start: WarmStart = resolve_name(class_name).from_arrays(arrays, policy)
    check_consistency(0 <= warm_start.episodes < 2**53)
    warm_start.check_shape(*policy.shape)
    return warm_start
