"""Reading numeric features from nested observations."""

import array
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from qrover.core.errors import InputError
from qrover.encoders.encoder import extract_features

FeaturePath = tuple[Hashable, ...]  # The keys and indices that lead to a part of an observation.
SequenceLengths = Sequence[tuple[FeaturePath, int]]  # The length of each array or tuple in one.


def parse_path(saved: Any) -> Any:
    """Restore a path, or one of its keys, from JSON, which stores tuples as lists."""
    if isinstance(saved, dict):
        raise TypeError("a path cannot contain a mapping")
    return tuple(map(parse_path, saved)) if isinstance(saved, list) else saved


def get_element(observation: Any, path: FeaturePath) -> Any:
    """Return the part of `observation` at `path`."""
    for key in path:
        observation = observation[key]
    return observation


class FeatureReader:
    """Reads the feature at each of `paths`, from observations whose sequences have `lengths`."""

    def __init__(
        self, names: Sequence[str], paths: Sequence[FeaturePath], lengths: SequenceLengths = ()
    ) -> None:
        self.names, self.paths, self.lengths = list(names), list(paths), list(lengths)
        is_vector = self.paths == [(index,) for index in range(len(paths))]
        is_complete = self.lengths == [((), len(paths))]
        self._vector_shape = (len(paths),) if is_vector and is_complete else None

    def read_values(self, observation: Any) -> list[float]:
        """Return the features of an observation, or of a mapping from `names` to numbers."""
        try:
            return self.read_nested(observation)
        except LookupError, TypeError, ValueError, OverflowError:
            if isinstance(observation, Mapping):
                return extract_features(observation, self.names)
        length = dict(self.lengths).get(())
        raise InputError(
            f"the policy needs a number for each of {', '.join(self.names)}"
            f"{f', in an observation of length {length}' if length else ''}; "
            f"got {observation!r:.200}"
        )

    def read_nested(self, observation: Any) -> list[float]:
        """Return the features of an observation.

        A malformed one raises `LookupError`, `TypeError`, `ValueError` or `OverflowError`.
        """
        if type(observation) is np.ndarray:
            is_vector = observation.shape == self._vector_shape and observation.dtype.kind == "f"
            observation = observation.tolist()
            if is_vector:
                return observation  # type: ignore[no-any-return]
        elif isinstance(observation, str | bytes):
            raise TypeError("an observation cannot be text")
        for path, length in self.lengths:
            if len(get_element(observation, path)) != length:
                raise ValueError(f"the sequence at {path} must have length {length}")
        # Unlike `float`, an array rejects text.
        return array.array("d", [get_element(observation, path) for path in self.paths]).tolist()
