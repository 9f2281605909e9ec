"""Estimates over seeds, and the tests that turn them into verdicts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from qrover.core.arrays import Array
from qrover.tuning.statistics import compute_t_interval

HOLDS, FAILS, UNDECIDED = "holds", "does not hold", "undecided"


@dataclass(frozen=True)
class Estimate:
    """A central value of `count` samples, and an interval around it."""

    value: float
    low: float
    high: float
    count: int

    def clip_interval(self, maximum: float) -> Estimate:
        """Clip the interval to the possible values, 0 to `maximum`."""
        return Estimate(self.value, max(self.low, 0), min(self.high, maximum), self.count)

    def __format__(self, spec: str) -> str:
        return f"{self.value:{spec}} ({self.low:{spec}} to {self.high:{spec}})".replace("-", "−")


def estimate_mean(samples: ArrayLike) -> Estimate:
    """Return the mean and its 95% t-interval.

    `samples` has shape (seeds,) or (strata, seeds). Differences between strata, such as rooms, are
    not sampling noise.
    """
    values = np.asarray(samples, float)
    return Estimate(*compute_t_interval(values.flat, values.shape[-1]), values.size)


def estimate_paired_difference(first: ArrayLike, second: ArrayLike) -> Estimate:
    """Apply `estimate_mean` to `first - second`, over the leading seeds that both have."""
    first, second = np.asarray(first, float), np.asarray(second, float)
    seed_count = min(first.shape[-1], second.shape[-1])
    return estimate_mean(first[..., :seed_count] - second[..., :seed_count])


def compute_range(samples: ArrayLike, center: Callable[[Array], float] = np.mean) -> Estimate:
    """Return the minimum and maximum, which describe a few seeds better than a t-interval does."""
    values = np.asarray(samples, float)
    return Estimate(float(center(values)), float(values.min()), float(values.max()), values.size)


def check_superiority(estimate: Estimate, threshold: float = 0) -> str:
    """Return the verdict on the claim that the true value exceeds `threshold`."""
    if estimate.low > threshold:
        return HOLDS
    return FAILS if estimate.high <= threshold else UNDECIDED


def check_equivalence(estimates: Sequence[Estimate], margin: float) -> str:
    """Return the verdict on the claim that every true value is within `margin` of 0."""
    if any(estimate.low > margin or estimate.high < -margin for estimate in estimates):
        return FAILS
    is_inside = all(max(-estimate.low, estimate.high) <= margin for estimate in estimates)
    return HOLDS if is_inside else UNDECIDED


def check_difference(estimate: Estimate, margin: float) -> str:
    """Return the verdict on the claim that the true value is further than `margin` from 0."""
    return {HOLDS: FAILS, FAILS: HOLDS}.get(check_equivalence([estimate], margin), UNDECIDED)
