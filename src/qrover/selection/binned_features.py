"""Observations binned at three resolutions, and the partitions of rows that subsets induce."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from qrover.core.arrays import Array
from qrover.core.jit import kernel
from qrover.selection.subsets import SensorSubset

_BIN_COUNTS = (2, 5, 16)  # By resolution level.
FINEST_LEVEL = len(_BIN_COUNTS) - 1
_MAX_DISCRETE_VALUES = 256
_MAX_CACHED_PARTITIONS = 256


@kernel
def refine_partition(
    cells: Array, codes: Array, bin_count: int, cell_lookup: Array, out: Array
) -> int:
    """Write an index for each distinct (cell, code) pair to `out`, and return the number of pairs.

    `cell_lookup` is a zeroed scratch array with one element per possible pair, and is left zeroed.
    """
    cell_count = 0
    for row in range(len(out)):
        pair = np.uint64(cells[row] * bin_count + codes[row])
        if cell_lookup[pair] == 0:
            cell_count += 1
            cell_lookup[pair] = cell_count
        out[row] = cell_lookup[pair] - 1
    for row in range(len(out)):
        cell_lookup[np.uint64(cells[row] * bin_count + codes[row])] = 0
    return cell_count


def bin_column(column: Array, bin_counts: Sequence[int]) -> Array:
    """Return uint8 bin indices of `column`, with one row for each of the ascending `bin_counts`.

    Unlike an encoder's bins, these follow the data: they average equal-width binning, which
    isolates rare extremes, and binning by rank. The last row keeps a discrete sensor's own values.
    """
    values = np.unique(column)
    count, codes = len(values), np.zeros((len(bin_counts), len(column)), np.uint8)
    if count == 1:
        return codes
    ranks = values.searchsorted(column)
    is_discrete = count <= _MAX_DISCRETE_VALUES and (
        4 * count <= len(column) or not (values % 1).any()
    )
    scaled = (values - values[0]) / (values[-1] - values[0])
    positions = (scaled + np.arange(count) / (count - 1)) / 2
    for level, bin_count in enumerate(bin_counts):
        if count <= bin_count or (is_discrete and bin_count == bin_counts[-1]):
            codes[level] = ranks
        else:
            codes[level] = np.minimum(positions * bin_count, bin_count - 1)[ranks]
    return codes


def normalize_vector(values: Array) -> Array:
    """Scale `values` to unit Euclidean norm. A zero vector is returned unchanged."""
    return values / max(float(np.sqrt(values @ values)), 1e-300)


class BinnedFeatures:
    """Observations of shape (rows, sensors), and the action of each row.

    An extra constant sensor has index `sensor_count`. Adding it to a subset scores the subset
    itself, so that one kernel call scores a subset and all its extensions.
    """

    def __init__(self, observations: Array, actions: Array) -> None:
        self.row_count, self.sensor_count = observations.shape
        self.observations = observations
        self.actions = np.unique(actions, return_inverse=True)[1].astype(np.int32)
        self.action_counts = np.bincount(self.actions)
        self.codes = np.zeros((len(_BIN_COUNTS), self.sensor_count + 1, self.row_count), np.uint8)
        for sensor, column in enumerate(np.ascontiguousarray(observations.T)):
            self.codes[:, sensor] = bin_column(column, _BIN_COUNTS)
        self.bin_counts = self.codes.max(axis=2).astype(np.int64) + 1
        self.cell_lookup = np.zeros(self.row_count * self.bin_counts.max(), np.int32)
        self._partitions: dict[tuple[SensorSubset, int, bool], Array] = {}

    def get_cells(
        self, subset: SensorSubset, level: int = FINEST_LEVEL, with_action: bool = True
    ) -> Array:
        """Return each row's cell index in the table over `subset` and, optionally, the action."""
        if not subset:
            return self.actions if with_action else np.zeros(self.row_count, np.int32)
        key = (subset, level, with_action)
        if key not in self._partitions:
            if len(self._partitions) > _MAX_CACHED_PARTITIONS:
                self._partitions.clear()
            parent, last = self.get_cells(subset[:-1], level, with_action), (level, subset[-1])
            cells = self._partitions[key] = np.empty_like(parent)
            refine_partition(
                parent, self.codes[last], self.bin_counts[last], self.cell_lookup, cells
            )
        return self._partitions[key]

    def center_by_action(self, values: Array) -> Array:
        """Subtract from each value the mean over the rows with the same action."""
        values = values - values[0]  # A constant column then gives exact zeros.
        means = np.bincount(self.actions, values) / self.action_counts
        return np.asarray(values - means[self.actions])

    @cached_property
    def normalized_columns(self) -> Array:
        """Centered columns of unit norm, with shape (sensors + 1, rows)."""
        columns = [normalize_vector(self.center_by_action(c)) for c in self.observations.T]
        return np.array([*columns, np.zeros(self.row_count)])

    @cached_property
    def gram_matrix(self) -> Array:
        return self.normalized_columns @ self.normalized_columns.T
