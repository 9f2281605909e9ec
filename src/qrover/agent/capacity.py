"""Amortized growth of tables that gain a row for each new state."""

import numpy as np

from qrover.core.arrays import Array


def ensure_capacity(table: Array, row_count: int) -> Array:
    """Return `table` if it has at least `row_count` rows, or else a larger, zero-padded copy."""
    if row_count <= len(table):
        return table
    larger = np.zeros((row_count + row_count // 2 + 16, *table.shape[1:]), table.dtype)
    larger[: len(table)] = table
    return larger
