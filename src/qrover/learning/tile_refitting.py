"""Moving a learned value function to new tilings, which fit the experience gathered so far."""

import numpy as np

from qrover.core.arrays import Array
from qrover.learning.tile_table import (
    TileTable,
    compute_weight_sums,
    look_up_observations,
    regress_weights,
)

_PERMUTATION_SAMPLE_COUNT = 1000
# A feature with at least this fraction of the greatest importance is fully relevant. Giving the
# most important features all the resolution would starve those that matter only in a few states.
_FULL_RELEVANCE_IMPORTANCE = 0.5
_RELEVANCE_EXPONENT, _MIN_RELEVANCE = 0.7, 0.05
_REGRESSION_EPOCHS = 4
_MAX_OUTLIER_FRACTION = 0.02


def sample_recent_indices(
    row_count: int, sample_count: int, exponent: float, rng: np.random.Generator
) -> Array:
    """Return row indices whose ages, as fractions of `row_count`, are uniform ** `exponent`."""
    return row_count - 1 - (row_count * rng.random(sample_count) ** exponent).astype(np.int64)


def estimate_relevance(table: TileTable, features: Array, rng: np.random.Generator) -> Array:
    """Return each feature's relevance in (0, 1], from its permutation importance to the values."""

    def compute_mean_q(observations: Array) -> Array:
        sums = compute_weight_sums(table.weights, look_up_observations(table, observations))
        mean_q: Array = sums[:, :-1].mean(axis=1, dtype=float) + sums[:, -1]
        return mean_q

    sample = features[sample_recent_indices(len(features), _PERMUTATION_SAMPLE_COUNT, 2, rng)]
    replacements = rng.choice(features, len(sample))
    mean_q, importance = compute_mean_q(sample), np.zeros(features.shape[1])
    for feature in range(len(importance)):
        permuted = sample.copy()
        permuted[:, feature] = replacements[:, feature]
        # Averaging over the changed rows only is fair to a flag that is rarely set.
        changed_count = np.count_nonzero(permuted[:, feature] != sample[:, feature])
        total_change = np.abs(compute_mean_q(permuted) - mean_q).sum()
        importance[feature] = total_change / (changed_count + len(sample) / 100)
    if not importance.any():
        return np.ones(len(importance))
    relative_importance = importance / (_FULL_RELEVANCE_IMPORTANCE * importance.max())
    relevance: Array = np.clip(relative_importance**_RELEVANCE_EXPONENT, _MIN_RELEVANCE, 1)
    return relevance


def fit_weights(
    table: TileTable, tile_rows: Array, weight_sums: Array, rng: np.random.Generator
) -> None:
    """Fit the weights of a new table to the `weight_sums` that an earlier one gave."""
    for _ in range(_REGRESSION_EPOCHS):
        regress_weights(table.weights, tile_rows, weight_sums, rng.permutation(len(tile_rows)))
    table.mean_weights[: table.row_count[0]] = table.weights[: table.row_count[0]]


def has_range_grown(features: Array) -> bool:
    """Return whether the later half of the rows often leaves the range of the earlier half."""
    earlier, later = np.array_split(features, 2)
    is_outlier = (later < earlier.min(axis=0)) | (later > earlier.max(axis=0))
    return bool(is_outlier.any(axis=1).mean() > _MAX_OUTLIER_FRACTION)
