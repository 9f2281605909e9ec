"""Confidence intervals for means over seeds or episodes."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
lazy from scipy import special


class Interval(NamedTuple):
    """A sample mean and its two-sided confidence interval."""

    mean: float
    low: float
    high: float


def compute_t_interval(
    values: Iterable[float], group_size: int | None = None, confidence: float = 0.95
) -> Interval:
    """Return the mean of at least two `values`, with Student's t interval.

    With `group_size`, consecutive values form strata of that size. Only the variance within a
    stratum is then sampling noise, and the degrees of freedom are Welch and Satterthwaite's.
    """
    samples = np.array(list(values), float)
    group_size = group_size or len(samples)
    groups = samples.reshape(-1, group_size)
    variances = groups.var(axis=1, ddof=1) / group_size / len(groups) ** 2
    mean, half_width = float(samples.mean()), 0.0
    if variances.any():
        degrees_of_freedom = (group_size - 1) * variances.sum() ** 2 / (variances**2).sum()
        quantile = special.stdtrit(degrees_of_freedom, (1 + confidence) / 2)
        half_width = float(quantile * variances.sum() ** 0.5)
    return Interval(mean, mean - half_width, mean + half_width)
