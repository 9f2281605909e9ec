"""Encodes a pose as a state: a cell of the map and a sector of heading. Imports no Numba."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from qrover.core.arrays import Array, validate_array
from qrover.core.errors import InputError
from qrover.core.file_io import check_consistency
from qrover.encoders.encoder import MAX_RADIANS, UNKNOWN_STATE, extract_features
from qrover.encoders.scan_encoder import DISTANCE
from qrover.maps.grid import MAX_COORDINATE_M, Pose2D

MAX_SECTORS = 720
BLOCK = 4  # A split square has BLOCK × BLOCK entries.


class Goal(NamedTuple):
    """A disc in the map's frame."""

    x: float
    y: float
    radius: float


class PoseGrid:
    """Cells are numbered from 1, and cell c has the states 1 + (c - 1) × sectors + sector.

    `squares` is int32 (rows, columns), each `size` meters wide, from the corner of `frame`. An
    entry is a cell, 0 for none, or ~b for a square that `blocks[b]` splits into smaller cells.

    A robot's cell is that of its axle, `axle` meters behind its center. So a turn never changes
    the cell, and two cells cannot make the robot oscillate.
    """

    kind: ClassVar[str] = "poses"

    def __init__(
        self,
        frame: Pose2D,
        size: float,
        sectors: int,
        squares: Array,
        blocks: Array,
        axle: float,
        goal: Goal,
    ) -> None:
        self.goal = goal
        self.frame, self.size, self.sectors, self.axle = frame, size, sectors, axle
        self.squares = np.ascontiguousarray(squares, np.int32)
        self.blocks = np.ascontiguousarray(blocks, np.int32)
        self.cell_count = int(max(squares.max(), blocks.max(initial=0)))

    @property
    def inputs(self) -> list[str]:
        return ["x", "y", "heading"]

    @property
    def state_count(self) -> int:
        return 1 + self.cell_count * self.sectors

    def arrived(self, readings: Any) -> bool:
        """Return whether (x, y) is in the goal region. A `goal_distance` must agree with it."""
        x, y = extract_features(readings, ("x", "y"))
        dx, dy = x - self.goal.x, y - self.goal.y
        if DISTANCE in readings:
            distance, expected = extract_features(readings, [DISTANCE])[0], math.hypot(dx, dy)
            if abs(distance - expected) > self.goal.radius:
                raise InputError(
                    f"{DISTANCE} is {distance:.2f} m, but the policy's goal ({self.goal.x:g}, "
                    f"{self.goal.y:g}) is {expected:.2f} m away; it cannot drive to another goal"
                )
        return dx * dx + dy * dy <= self.goal.radius * self.goal.radius

    def encode(self, readings: Any) -> int:
        x, y, heading = extract_features(readings, ("x", "y", "heading"))
        if not abs(heading) <= MAX_RADIANS:
            return UNKNOWN_STATE
        u, v = self.frame.to_grid(x, y)
        turns = (heading - self.frame.yaw) / math.tau
        if self.axle:
            u -= self.axle * math.cos(turns % 1 * math.tau)
            v -= self.axle * math.sin(turns % 1 * math.tau)
        column, row = u / self.size, v / self.size
        rows, columns = self.squares.shape
        if not (0 <= row < rows and 0 <= column < columns):
            return UNKNOWN_STATE
        cell: int = self.squares.item(int(row), int(column))
        if cell < 0:
            cell = self.blocks.item(~cell, int(row % 1 * BLOCK), int(column % 1 * BLOCK))
        sector = math.floor(turns * self.sectors) % self.sectors
        return 1 + (cell - 1) * self.sectors + sector if cell else UNKNOWN_STATE

    def lookup_cells(self, u: Array, v: Array) -> Array:
        """Return the cell at each position, in meters along the grid's axes."""
        (row, block_row), (column, block_column) = (
            np.divmod((values * BLOCK / self.size).astype(int).clip(0, count * BLOCK - 1), BLOCK)
            for values, count in zip((v, u), self.squares.shape, strict=True)
        )
        cells: Array = self.squares[row, column]
        is_split = cells < 0
        entries = (
            np.broadcast_to(axis, cells.shape)[is_split] for axis in (block_row, block_column)
        )
        cells[is_split] = self.blocks[~cells[is_split], *entries]
        return cells

    def to_arrays(self) -> dict[str, Array]:
        return {
            "frame": np.array(self.frame),
            "size": np.array(self.size),
            "sectors": np.array(self.sectors),
            "axle": np.array(self.axle),
            "goal": np.array(self.goal),
            "squares": self.squares,
            "blocks": self.blocks,
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        squares = validate_array(arrays["squares"], np.int32, (None, None))
        blocks = validate_array(arrays["blocks"], np.int32, (None, BLOCK, BLOCK))
        frame, goal = (
            validate_array(arrays[name], float, (3,)).tolist() for name in ("frame", "goal")
        )
        size, sectors, axle = float(arrays["size"]), int(arrays["sectors"]), float(arrays["axle"])
        check_consistency(
            ~squares.min() < len(blocks), blocks >= 0, np.abs(frame + goal) < 2 * MAX_COORDINATE_M
        )
        check_consistency(1e-3 < size < 1e3, 0 < sectors <= MAX_SECTORS, abs(axle) < 1e3)
        return cls(Pose2D(*frame), size, sectors, squares, blocks, axle, Goal(*goal))
