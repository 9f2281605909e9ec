"""Recorded transitions as arrays."""

from typing import NamedTuple, Self

from qrover.core.arrays import Array


class Transitions(NamedTuple):
    """One row for each step, in time order.

    Observations are (steps, features) arrays of numbers, or (steps,) arrays of encoded states.
    """

    observations: Array
    actions: Array
    rewards: Array
    next_observations: Array
    terminated: Array

    def select_rows(self, rows: Array) -> Self:
        """Return the steps that `rows` indexes."""
        return type(self)(*(column[rows] for column in self))
