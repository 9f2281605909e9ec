"""A `PoseGrid` in the form that kernels read, in the frame of a `FreeSpace`.

Encoding has three stages, so that the arithmetic of `locate_position` and `encode_state` can be
vectorized apart from the table reads of `lookup_cell`.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy import int32, uint32, uint64

from qrover.core.arrays import Array
from qrover.core.errors import InputError
from qrover.core.jit import float32, inline, int64
from qrover.encoders.encoder import UNKNOWN_STATE
from qrover.encoders.pose_encoder import BLOCK, PoseGrid
from qrover.maps.grid import Pose2D

_TURNS_PER_RADIAN = float32(1 / math.tau)


class StateIndex(NamedTuple):
    """Rows and columns are in block entries, of which a square has `BLOCK` along each side."""

    squares: Array  # With a border of zeros, to which poses off the grid are clamped.
    blocks: Array  # Flat; empty if no square is split.
    entries_per_meter: float
    first_row: float  # At the origin of the free space.
    first_column: float
    last_row: float
    last_column: float
    sectors: int
    axle: float


def build_state_index(grid: PoseGrid, origin: Pose2D) -> StateIndex:
    """Return the index of `grid`, which may be another map's, for positions from `origin`."""
    if abs(math.remainder(origin.yaw - grid.frame.yaw, math.tau)) > 1e-6:
        raise InputError(
            f"the policy was trained on a map whose origin has a yaw of {grid.frame.yaw:g}, but "
            f"this map's is {origin.yaw:g}"
        )
    squares, scale = np.pad(grid.squares, 1), BLOCK / grid.size
    x, y = grid.frame.to_grid(origin.x, origin.y)
    last_row, last_column = (count * BLOCK - 1 for count in squares.shape)
    return StateIndex(
        squares,
        grid.blocks.flatten(),
        float32(scale),
        float32(y * scale + BLOCK),
        float32(x * scale + BLOCK),
        float32(last_row),
        float32(last_column),
        grid.sectors,
        float32(grid.axle),
    )


@inline
def _to_clamped_index(value: float, maximum: float) -> uint32:
    positive = value if value > float32(0) else float32(0)
    return uint32(int32(positive if positive < maximum else maximum))


@inline
def locate_heading(yaw: float, bin_count: int) -> uint32:
    """Return which of `bin_count` equal sectors, counterclockwise from 0, contains `yaw`."""
    turns = yaw * _TURNS_PER_RADIAN
    return _to_clamped_index((turns - np.floor(turns)) * float32(bin_count), float32(bin_count - 1))


@inline
def locate_position(index: StateIndex, x: float, y: float) -> tuple[uint32, uint32]:
    """Return the flat index of the axle's square, and of its entry within a block."""
    row = _to_clamped_index(y * index.entries_per_meter + index.first_row, index.last_row)
    column = _to_clamped_index(x * index.entries_per_meter + index.first_column, index.last_column)
    side = uint32(BLOCK)
    square = uint32(row // side * uint32(index.squares.shape[1]) + column // side)
    return square, uint32(row % side * side + column % side)


@inline
def lookup_cell(index: StateIndex, square: uint32, entry: uint32) -> int:
    """Return the cell's number, from 1, or 0 outside the free space."""
    cell = int64(index.squares.flat[square])
    if not len(index.blocks):
        return cell
    # Read unconditionally, because a branch on `cell` would be mispredicted.
    block_cell = index.blocks[uint64(max(~cell, 0) * BLOCK**2 + entry)]
    return block_cell if cell < 0 else cell


@inline
def encode_state(index: StateIndex, cell: uint32, sector: uint32) -> uint32:
    return uint32(1 + (cell - 1) * index.sectors + sector) if cell else uint32(UNKNOWN_STATE)
