"""Gymnasium's spaces as lists of features and of actions."""

import itertools
import math
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from qrover.core.arrays import Array
from qrover.core.env import MAX_ACTIONS
from qrover.core.errors import InputError
from qrover.core.validation import to_builtin
from qrover.encoders.bin_encoder import Axis
from qrover.encoders.features import FeaturePath

MAX_FEATURES = 512
MAX_REWARD = 1e30  # In magnitude, so that action values stay finite in float32.
MAX_DISCRETE_BOX_VALUES = 64  # An integer Box with more values is binned like a float Box.
_MAX_DISCRETE_VALUES = 2**31 - 1
_SUPPORTED_SPACES = "Box, Discrete, MultiDiscrete, MultiBinary"


class Feature(NamedTuple):
    """One number of an observation, with its declared bounds, which may be infinite."""

    name: str
    path: FeaturePath
    low: float
    high: float
    is_discrete: bool  # Whether each of its values gets a bin.

    def to_single_bin_axis(self) -> Axis:
        return Axis(self.name, self.path, 0, 1, 1)

    def to_discrete_axis(self) -> Axis:
        value_count = int(self.high - self.low) + 1
        return Axis.from_integer_range(self.name, self.path, int(self.low), value_count)


class ObservationLayout(NamedTuple):
    """The parts of an observation space."""

    features: list[Feature]
    lengths: list[tuple[FeaturePath, int]]  # Of its tuples, and of the first axis of its arrays.
    text_paths: list[FeaturePath]  # Its texts, which must be constant and are ignored.


def flatten_space(space: spaces.Space[Any]) -> ObservationLayout:
    """Return the layout of an observation space, with a unique name for each feature."""
    layout = ObservationLayout([], [], [])
    _add_space(layout, space, ())
    features = layout.features
    if len({feature.name for feature in features}) < len(features):
        features[:] = [f._replace(name=f"{f.name}_{index}") for index, f in enumerate(features)]
    return layout


def _add_space(layout: ObservationLayout, space: spaces.Space[Any], path: FeaturePath) -> None:
    if isinstance(space, spaces.Dict):
        for key, subspace in space.items():
            _add_space(layout, subspace, (*path, _validate_key(key)))
    elif isinstance(space, spaces.Tuple):
        layout.lengths.append((path, len(space)))
        for index, subspace in enumerate(space):
            _add_space(layout, subspace, (*path, index))
    elif path and space.dtype is not None and space.dtype.kind == "U":
        layout.text_paths.append(path)
    else:
        _add_array_space(layout, space, path)


def _validate_key(key: Hashable) -> Hashable:
    """Return a key of a Dict space in a form that JSON can store."""
    if isinstance(key, tuple):
        return tuple(map(_validate_key, key))
    if not isinstance(key := to_builtin(key), str | int | float | None):
        raise InputError(
            f"the keys of a Dict space must be strings, numbers or tuples of them, got {key!r}"
        )
    return key


def _add_array_space(
    layout: ObservationLayout, space: spaces.Space[Any], path: FeaturePath
) -> None:
    lows, highs = _get_bounds(space, "observations")
    if (feature_count := len(layout.features) + lows.size) > MAX_FEATURES:
        raise InputError(
            f"an observation has {feature_count:,} numbers or more, but a table can use at most "
            f"{MAX_FEATURES}; wrap the environment so that it returns a few features, or use a "
            "method for images"
        )
    if lows.ndim:
        layout.lengths.append((path, len(lows)))
    for index in np.ndindex(lows.shape):
        feature_path, low, high = (*path, *index), float(lows[index]), float(highs[index])
        is_discrete = not isinstance(space, spaces.Box) or (
            lows.dtype.kind in "iub" and high - low < MAX_DISCRETE_BOX_VALUES
        )
        if is_discrete and high - low >= _MAX_DISCRETE_VALUES:
            raise InputError(f"{space} must have at most {_MAX_DISCRETE_VALUES:,} values")
        is_named = feature_path and isinstance(feature_path[0], str)
        name = "_".join(map(str, feature_path if is_named else ("obs", *feature_path)))
        layout.features.append(Feature(name, feature_path, low, high, is_discrete))


def _get_bounds(space: spaces.Space[Any], role: str) -> tuple[Array, Array]:
    """Return the minimum and the maximum of each element."""
    if isinstance(space, spaces.Box):
        return space.low, space.high
    if isinstance(space, spaces.Discrete):
        return np.array(space.start), np.array(space.start + space.n - 1)
    if isinstance(space, spaces.MultiDiscrete):
        return space.start, space.start + space.nvec - 1
    if isinstance(space, spaces.MultiBinary):
        return np.zeros(space.shape, int), np.ones(space.shape, int)
    raise InputError(
        f"a table cannot hold {role} of {type(space).__name__}; wrap the environment so that they "
        f"are one of {_SUPPORTED_SPACES}"
    )


def is_discrete(space: spaces.Space[Any]) -> bool:
    """Return whether its values are integers, or flat tuples of integers."""
    subspaces = space if isinstance(space, spaces.Tuple) else [space]
    return all(isinstance(subspace, spaces.Discrete) for subspace in subspaces)


def is_continuous(space: spaces.Space[Any]) -> bool:
    return isinstance(space, spaces.Box) and space.low.dtype.kind == "f"


def enumerate_actions(space: spaces.Space[Any], levels: int) -> Array:
    """Return every action, with `levels` evenly spaced values for each continuous element."""
    lows, highs = _get_bounds(space, "actions")
    bounds = list(zip(lows.ravel().tolist(), highs.ravel().tolist(), strict=True))
    if not all(high - low < 1e30 for low, high in bounds):
        raise InputError(f"the actions {space} have no limits; give the Box finite bounds")
    counts = [levels if is_continuous(space) else high - low + 1 for low, high in bounds]
    if math.prod(counts) > MAX_ACTIONS:
        hint = "set fewer `levels`" if is_continuous(space) and levels > 2 else "offer fewer"
        raise InputError(
            f"the actions {space} number more than the {MAX_ACTIONS:,} that a table can hold; "
            f"{hint}"
        )
    values = (np.linspace(*pair, count) for pair, count in zip(bounds, counts, strict=True))
    return np.array(list(itertools.product(*values)), space.dtype).reshape(-1, *lows.shape)
