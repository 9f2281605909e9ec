"""Replacement of NaN, infinite and outlying values in a time series."""

import numpy as np

from qrover.core.arrays import Array

MAX_MAGNITUDE = 1e100  # Sums of squares of such values stay finite.
MAX_CATEGORICAL_VALUES = 10  # A column with no more distinct numbers holds codes, not measurements.


def impute_missing(values: Array) -> Array:
    """Return finite `values`: NaN is forward-filled, and ±inf is clipped to the finite extremes.

    Leading NaNs take the first valid value.
    """
    finite = np.isfinite(values)
    if not finite.all():
        low, high = (values[finite].min(), values[finite].max()) if finite.any() else (0.0, 0.0)
        margin = low == high  # Keeps the infinities distinct from a single finite value.
        valid = ~np.isnan(values)
        last_valid = np.maximum.accumulate(np.where(valid, np.arange(len(values)), valid.argmax()))
        values = np.nan_to_num(values[last_valid].clip(low - margin, high + margin))
    return values.clip(-MAX_MAGNITUDE, MAX_MAGNITUDE)


def clip_outliers(values: Array) -> Array:
    """Clip outliers, such as a driver's error code, to the extremes of the other `values`.

    The bulk is the central 90% of the distinct values, so that a frequent code is outside it too.
    An outlier lies further from the bulk than the bulk is wide.
    """
    distinct = np.unique(values)
    if len(distinct) <= MAX_CATEGORICAL_VALUES:
        return values
    tail_count = max(len(distinct) // 20, 2)
    low, high = distinct[tail_count], distinct[-1 - tail_count]
    inliers = distinct[(distinct >= 2 * low - high) & (distinct <= 2 * high - low)]
    return values.clip(inliers[0], inliers[-1])
