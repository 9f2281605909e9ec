"""The `correlation` selector of Kishima, Kurashige and Numata (2012), on recorded data."""

from collections.abc import Sequence

import numpy as np

from qrover.core.arrays import Array
from qrover.selection.results import SensorScore

CORRELATION_THRESHOLD = 0.6  # The paper's table 1.


def compute_correlations(left: Array, right: Array) -> Array:
    """Return Pearson's r between the columns of two (rows, columns) arrays; 0 for a constant."""

    def standardize_columns(table: Array) -> Array:
        centered = table - table[0]  # A constant column then gives exact zeros.
        centered = centered - centered.mean(axis=0)
        return np.asarray(centered / np.maximum(np.linalg.norm(centered, axis=0), 1e-300))

    return standardize_columns(left).T @ standardize_columns(right)


def compute_state_correlations(observations: Array, target: Array) -> Array:
    """Return equation 1: each sensor's correlation with the mean target over distinct states."""
    states, state_indices = np.unique(observations, axis=0, return_inverse=True)
    means = np.bincount(state_indices, target) / np.bincount(state_indices)
    return compute_correlations(states, means[:, None])[:, 0]


def build_correlation_scores(
    names: Sequence[str],
    bin_counts: Sequence[int],
    correlations: Array,
    threshold: float = CORRELATION_THRESHOLD,
) -> tuple[SensorScore, ...]:
    """Select the sensors whose absolute correlation exceeds `threshold`, or all if none does."""
    select_all = not (abs(correlations) > threshold).any()
    suffix = f"; none exceeds {threshold:g}" if select_all else ""
    return tuple(
        SensorScore(
            name, select_all or abs(r) > threshold, abs(r), abs(r), bin_count,
            f"correlation {r:+.2f}{suffix}",
        )
        for name, bin_count, r in zip(names, bin_counts, correlations.tolist(), strict=True)
    )  # fmt: skip
