"""Sensor subsets, and the interface that scores them."""

from typing import Protocol

from qrover.core.arrays import Array

SensorSubset = tuple[int, ...]  # Column indices in ascending order.


def union_sensors(*subsets: SensorSubset) -> SensorSubset:
    return tuple(sorted({sensor for subset in subsets for sensor in subset}))


def remove_sensor(subset: SensorSubset, removed: int) -> SensorSubset:
    return tuple(sensor for sensor in subset if sensor != removed)


class SubsetScorer(Protocol):
    """Scores subsets by their information gain about one target, in nats."""

    def score_subset(self, subset: SensorSubset) -> float:
        """Return the gain of `subset`."""

    def score_additions(self, base: SensorSubset) -> Array:
        """Return the gain of `base` plus each sensor in turn, with shape (sensors,)."""

    def to_explained_fraction(self, gain: Array | float) -> Array:
        """Convert a gain to the fraction of the target's variance or entropy that it explains."""
