"""An action-value function that is a sum over tiles, stored in a hash table that grows with use.

Each tile has an advantage weight for each action and, in the last column, a state-value weight:

    Q(s, a) = Σ weights[row, a] + weights[row, -1], over the rows of the tiles active in s

The shared column lets every action's experience refine the state's value, so that its error does
not decide between actions (Wang et al., 2016).
"""

from typing import NamedTuple

import numpy as np
from numpy import uint32, uint64

from qrover.core.arrays import Array
from qrover.core.jit import float32, inline, int64, kernel
from qrover.core.rng import hash_uint32
from qrover.encoders.tile_encoder import CELL_SHIFT, KEY_MASK, TileEncoder

UNKNOWN_TILE = 0  # The row, always zero, of every tile that has not been visited.

_BATCH_SIZE = 2048  # Observations encoded between checks of the capacity.
_REGRESSION_RATE = 0.7


class TileTable(NamedTuple):
    """The first `row_count[0]` rows of `keys`, `visit_counts` and the weights are in use."""

    encoder: TileEncoder
    levels: Array  # int64 (features,), scratch space.
    slots: Array  # uint32 rows, by open addressing with linear probing; 0 marks an empty slot.
    row_count: Array  # int64 (1,).
    keys: Array  # int64 (capacity,).
    visit_counts: Array  # float32 (capacity,).
    weights: Array  # float32 (capacity, actions + 1).
    mean_weights: Array  # A moving average of `weights`, from which policies are made.


def make_tile_table(encoder: TileEncoder, action_count: int) -> TileTable:
    """Return a table with no visited tile."""
    weights = np.zeros((1, action_count + 1), np.float32)
    return TileTable(
        encoder,
        levels=np.zeros(len(encoder.edges), np.int64),
        slots=np.zeros(2, np.uint32),
        row_count=np.ones(1, np.int64),
        keys=np.zeros(1, np.int64),
        visit_counts=np.zeros(1, np.float32),
        weights=weights,
        mean_weights=weights.copy(),
    )


def reserve_tiles(table: TileTable, observation_count: int) -> TileTable:
    """Return `table`, or a larger copy, with room for the tiles of more observations."""
    required = int(table.row_count[0]) + observation_count * len(table.encoder.scales)
    if required <= len(table.keys):
        return table
    capacity = 1 << required.bit_length()
    table = table._replace(
        slots=np.zeros(2 * capacity, np.uint32),
        keys=pad_rows(table.keys, capacity),
        visit_counts=pad_rows(table.visit_counts, capacity),
        weights=pad_rows(table.weights, capacity),
        mean_weights=pad_rows(table.mean_weights, capacity),
    )
    _rebuild_slots(table)
    return table


def pad_rows(array: Array, row_count: int) -> Array:
    """Return a copy of `array` with rows of zeros appended, up to `row_count` rows."""
    padded = np.zeros((row_count, *array.shape[1:]), array.dtype)
    padded[: len(array)] = array
    return padded


def add_observations(table: TileTable, features: Array, tile_rows: Array) -> TileTable:
    """Visit the tiles of each row of `features`, fill `tile_rows`, and return the grown table."""
    for start in range(0, len(features), _BATCH_SIZE):
        batch = slice(start, min(start + _BATCH_SIZE, len(features)))
        table = reserve_tiles(table, batch.stop - start)
        _find_all_tile_rows(table, features[batch], tile_rows[batch], True)
    return table


def look_up_observations(table: TileTable, features: Array) -> Array:
    """Return the (observations, tilings) rows of the active tiles, and leave `table` unchanged."""
    tile_rows = np.empty((len(features), len(table.encoder.scales)), np.uint32)
    _find_all_tile_rows(table, features, tile_rows, False)
    return tile_rows


def compute_weight_sums(weights: Array, tile_rows: Array) -> Array:
    """Return each observation's advantages and state value: (observations, actions + 1)."""
    sums = np.empty((len(tile_rows), weights.shape[1]), np.float32)
    _fill_weight_sums(weights, tile_rows, sums)
    return sums


@inline
def _find_slot(table: TileTable, key: int) -> uint64:
    """Return the slot that holds `key`, or else the empty one in which it belongs."""
    mask = uint64(len(table.slots) - 1)
    slot = uint64(hash_uint32(uint32(key))) & mask
    while table.slots[slot] != UNKNOWN_TILE and table.keys[table.slots[slot]] != key:
        slot = (slot + uint64(1)) & mask
    return slot


@kernel
def _rebuild_slots(table: TileTable) -> None:
    for row in range(1, table.row_count[0]):
        table.slots[_find_slot(table, table.keys[row])] = row


@kernel
def set_weights(table: TileTable, keys: Array, weights: Array) -> None:
    """Set the weights and mean weights of those tiles among `keys` that `table` holds."""
    for index in range(len(keys)):
        row = table.slots[_find_slot(table, keys[index])]
        if row != UNKNOWN_TILE:
            for column in range(weights.shape[1]):
                table.weights[row, column] = weights[index, column]
                table.mean_weights[row, column] = weights[index, column]


@inline
def _count_edges_below(edges: Array, value: float) -> int:
    """Return how many of the 2**k - 1 ascending `edges` are at most `value`."""
    count, step = 0, (len(edges) + 1) // 2
    while step:
        count += step * (edges[count + step - 1] <= value)
        step //= 2
    return count


@inline
def find_tile_rows(table: TileTable, features: Array, rows: Array, is_visit: bool) -> None:
    """Fill `rows` for the keys of `TileEncoder.compute_keys`. A visit adds the missing tiles."""
    encoder, levels = table.encoder, table.levels
    for feature in range(len(levels)):
        levels[feature] = _count_edges_below(encoder.edges[feature], features[feature])
    for tiling in range(len(rows)):
        key = encoder.base_keys[tiling]
        for feature in range(len(levels)):
            cell = levels[feature] * encoder.scales[tiling, feature]
            cell = (cell + encoder.offsets[tiling, feature]) >> CELL_SHIFT
            key += cell * encoder.strides[tiling, feature]
        slot = _find_slot(table, key & KEY_MASK)
        if is_visit and table.slots[slot] == UNKNOWN_TILE:
            table.slots[slot] = table.row_count[0]
            table.keys[table.row_count[0]] = key & KEY_MASK
            table.row_count[0] += 1
        rows[tiling] = table.slots[slot]
        table.visit_counts[rows[tiling]] += is_visit


@kernel
def _find_all_tile_rows(table: TileTable, features: Array, rows: Array, is_visit: bool) -> None:
    for index in range(len(features)):
        find_tile_rows(table, features[index], rows[index], is_visit)


@inline
def sum_column(weights: Array, rows: Array, column: int) -> float:
    """Return the sum of one column of `weights` over `rows`."""
    total = float32(0)
    for tiling in range(len(rows)):
        total += weights[rows[tiling], uint64(column)]
    return total


@inline
def find_best_action(weights: Array, rows: Array, action_mask: Array) -> tuple[int, float]:
    """Return the first allowed action with the greatest advantage, and that advantage."""
    best_action, max_advantage = -1, float32(0)
    for action in range(len(action_mask)):
        if action_mask[action]:
            advantage = sum_column(weights, rows, action)
            if best_action < 0 or advantage > max_advantage:
                best_action, max_advantage = action, advantage
    return max(best_action, 0), max_advantage


@kernel
def _fill_weight_sums(weights: Array, tile_rows: Array, sums: Array) -> None:
    for index in range(len(tile_rows)):
        for column in range(weights.shape[1]):
            sums[index, column] = sum_column(weights, tile_rows[index], column)


@kernel
def regress_weights(weights: Array, tile_rows: Array, targets: Array, indices: Array) -> None:
    """Move the weight sums of the observations at `indices` toward `targets`, one at a time."""
    rate = float32(_REGRESSION_RATE / tile_rows.shape[1])
    for position in range(len(indices)):
        index = int64(indices[position])
        rows = tile_rows[index]
        for column in range(weights.shape[1]):
            step = rate * (targets[index, column] - sum_column(weights, rows, column))
            for tiling in range(len(rows)):
                weights[rows[tiling], uint64(column)] += step
