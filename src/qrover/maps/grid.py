"""The occupancy grid and its coordinate frame."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from qrover.core.arrays import Array
from qrover.core.errors import InputError
lazy from qrover.core.validation import validate_number

FREE, OCCUPIED, UNKNOWN = 0, 100, -1
MAX_PIXELS = 100_000_000
MAX_COORDINATE_M = 1e9  # The largest distance from the map frame's origin.
_MIN_RESOLUTION_M, _MAX_RESOLUTION_M = 0.001, 100


def check_pixel_count(name: object, rows: int, columns: int) -> None:
    if rows * columns > MAX_PIXELS:
        raise InputError(
            f"{name} has {columns:,} × {rows:,} pixels, and the maximum is {MAX_PIXELS:,}; "
            "crop it or scale it down"
        )


def to_grayscale(cells: Array) -> Array:
    """Return `cells` as uint8: free is white, unknown light gray, and the rest near black."""
    return np.select([cells == FREE, cells == UNKNOWN], [255, 204], 30).astype(np.uint8)


class Pose2D(NamedTuple):
    """A grid's lower-left corner in the map frame, and its rotation in radians."""

    x: float = 0.0
    y: float = 0.0
    yaw: float = 0.0

    def to_map[Length: (float, Array)](self, u: Length, v: Length) -> tuple[Length, Length]:
        """Transform a point from the grid frame (`u` along rows, `v` up) to the map frame."""
        cos, sin = math.cos(self.yaw), math.sin(self.yaw)
        return self.x + u * cos - v * sin, self.y + u * sin + v * cos

    def to_grid(self, x: float, y: float) -> tuple[float, float]:
        """Transform a point from the map frame to the grid frame."""
        cos, sin = math.cos(self.yaw), math.sin(self.yaw)
        dx, dy = x - self.x, y - self.y
        return dx * cos + dy * sin, dy * cos - dx * sin


@dataclass(frozen=True, eq=False)
class Map:
    """An occupancy grid.

    `cells` is int8 (rows, columns) with row 0 at the bottom, in ROS's values: 0 is free, 100
    occupied, -1 unknown, and 1 to 99 graded. Only 0 is traversable. `resolution` is in
    metres per pixel.
    """

    name: str
    cells: Array
    resolution: float
    origin: Pose2D
    has_ambiguous_yaw: bool = False  # See `origin_yaw`. Only a ROS map file can set it.

    def __post_init__(self) -> None:
        cells = np.asarray(self.cells)
        if cells.ndim != 2 or cells.dtype.kind not in "iu" or not cells.size:
            raise InputError(
                f"the cells of {self.name} must be a non-empty 2-D integer array, "
                f"got {cells.dtype} with shape {cells.shape}"
            )
        resolution = validate_number(
            f"the resolution of {self.name}", self.resolution, _MIN_RESOLUTION_M, _MAX_RESOLUTION_M
        )
        origin = [
            validate_number(f"the origin of {self.name}", v, -MAX_COORDINATE_M, MAX_COORDINATE_M)
            for v in self.origin
        ]
        # Built-in types, so that a run can save them as JSON.
        vars(self).update(
            name=str(self.name), cells=cells, resolution=resolution, origin=Pose2D(*origin)
        )

    def get_cell(self, x: float, y: float) -> int | None:
        """Return the value of the cell at a point of the map frame, or None outside the grid."""
        u, v = self.origin.to_grid(x, y)
        row, column = v / self.resolution, u / self.resolution
        if 0 <= row < self.cells.shape[0] and 0 <= column < self.cells.shape[1]:
            return int(self.cells[int(row), int(column)])
        return None

    def is_free(self, x: float, y: float) -> bool:
        return self.get_cell(x, y) == FREE

    @property
    def size(self) -> tuple[float, float]:
        """Width and height in metres, along the grid's own axes."""
        return self.cells.shape[1] * self.resolution, self.cells.shape[0] * self.resolution

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        """(min_x, max_x, min_y, max_y) in the map frame."""
        width, height = self.size
        xs, ys = self.origin.to_map(np.array([0, width] * 2), np.array([0, 0, height, height]))
        return float(xs.min()), float(xs.max()), float(ys.min()), float(ys.max())

    def crop(self, border: float) -> Map:
        """Return the free space's bounding box plus `border` metres, padded with unknown cells."""
        free = self.cells == FREE
        if not free.any():
            return self
        pad = math.ceil(border / self.resolution)
        rows, columns = np.flatnonzero(free.any(1)), np.flatnonzero(free.any(0))
        height, width = (int(axis[-1] - axis[0]) + 2 * pad + 1 for axis in (rows, columns))
        if height * width > 2 * MAX_PIXELS:
            raise InputError(
                f"{self.name} with a border of {border:g} m has {height * width:,} pixels, and the "
                f"maximum is {2 * MAX_PIXELS:,}; check its resolution of {self.resolution:g} m"
            )
        bottom, left = max(rows[0] - pad, 0), max(columns[0] - pad, 0)
        window = self.cells[bottom : rows[-1] + pad + 1, left : columns[-1] + pad + 1]
        cells = np.full((height, width), UNKNOWN, np.int8)
        row, column = bottom - rows[0] + pad, left - columns[0] + pad
        cells[row : row + window.shape[0], column : column + window.shape[1]] = window
        corner = self.origin.to_map(
            float(columns[0] - pad) * self.resolution, float(rows[0] - pad) * self.resolution
        )
        return replace(self, cells=cells, origin=Pose2D(*corner, self.origin.yaw))
