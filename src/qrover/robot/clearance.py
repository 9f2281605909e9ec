"""The clearance of a disc-shaped robot on a map, sampled on a fine grid.

A clearance is the distance from the robot's center to the nearest obstacle, in hundredths of its
radius, saturated at 255. Positions are meters from the lower-left corner of the cropped map.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy import int32, uint32, uint64
lazy from scipy import ndimage

from qrover.core.arrays import Array
from qrover.core.errors import InputError
from qrover.core.jit import float32, inline, kernel
from qrover.maps.distance_fields import allocate_sparse
from qrover.maps.grid import FREE, UNKNOWN, Map
from qrover.maps.raycast import ObstacleGrid
from qrover.robot.collision import compute_squared_distance, disc_collides, get_index_range
from qrover.robot.spec import Robot

CONTACT_CLEARANCE = 100
MIN_START_CLEARANCE = 150  # Episodes start and end half a radius clear of obstacles.
SAMPLES_PER_RADIUS = 8
_CLEARANCE_TOLERANCE = 10  # The most by which the nearest sample's clearance can differ.
# In squared radii: 62,500 m² of free space and a bounding box of 625,000 m² for a radius of 0.1 m.
_MAX_FREE_AREA, _MAX_BOUNDING_AREA = 6.25e6, 6.25e7


class ClearanceMap(NamedTuple):
    grid: ObstacleGrid
    values: Array  # uint8: values[i, j] is the clearance at (j, i) / samples_per_meter.
    samples_per_meter: float
    radius: float


def crop_to_usable_space(source: Map, robot: Robot) -> Map:
    """Return the map without the free regions too small for `robot`, cropped with a border.

    Raises `InputError` if what remains exceeds the size limits.
    """
    grid = source.crop(0)
    is_free = grid.cells == FREE
    labels = ndimage.label(is_free)[0][is_free]
    min_area = math.pi * (robot.radius_m * MIN_START_CLEARANCE / CONTACT_CLEARANCE) ** 2
    is_usable = np.bincount(labels)[labels] * grid.resolution**2 >= min_area
    if not is_usable.any():
        raise make_no_free_space_error(source.name, robot)
    cells = grid.cells.copy()
    cells[is_free] = np.where(is_usable, FREE, UNKNOWN)
    grid = replace(grid, cells=cells).crop(robot.border_m)
    for kind, area, max_area in (
        ("free space", np.count_nonzero(is_usable) * grid.resolution**2, _MAX_FREE_AREA),
        ("bounding box", math.prod(grid.size), _MAX_BOUNDING_AREA),
    ):
        if area > max_area * robot.radius_m**2:
            raise InputError(
                f"the {kind} of {source.name} is {area:,.0f} m², and the maximum for a robot of "
                f"radius {robot.radius_m:g} m is {max_area * robot.radius_m**2:,.0f} m²; check its "
                "resolution, or crop it"
            )
    return grid


def make_no_free_space_error(map_name: str, robot: Robot) -> InputError:
    return InputError(
        f"{map_name} has no free space {get_required_gap(robot):.2f} m wide, as a robot of radius "
        f"{robot.radius_m:g} m requires; check its resolution and `negate`"
    )


def get_required_gap(robot: Robot) -> float:
    """Return the width in meters of the narrowest passage that episodes may depend on."""
    return 2 * robot.radius_m * MIN_START_CLEARANCE / CONTACT_CLEARANCE


def compute_clearance_map(grid: ObstacleGrid, radius: float) -> ClearanceMap:
    spacing = radius / SAMPLES_PER_RADIUS
    shape = tuple(
        math.ceil(count * grid.resolution / spacing) for count in grid.free_sizes.shape[:2]
    )
    values = allocate_sparse(shape, np.uint8)
    _fill_clearance(grid, spacing, radius, values)
    return ClearanceMap(grid, values, float32(1 / spacing), float(radius))


@kernel
def _fill_clearance(grid: ObstacleGrid, spacing: float, radius: float, values: Array) -> None:
    """Saturate the samples in free cells, then lower those near each edge of an obstacle."""
    size, is_free = grid.resolution, grid.free_sizes[:, :, 0]
    for row, column in np.ndindex(is_free.shape):
        if is_free[row, column]:
            bottom, top = math.ceil(row * size / spacing), math.ceil((row + 1) * size / spacing)
            left, right = (
                math.ceil(column * size / spacing),
                math.ceil((column + 1) * size / spacing),
            )
            values[bottom:top, left:right] = 255
    max_distance = 255 / CONTACT_CLEARANCE * radius + size / 2 + spacing
    for row, column in np.ndindex(is_free.shape):
        if is_free[row, column] or not _has_free_neighbor(is_free, row, column):
            continue
        bottom, top = get_index_range((row + 0.5) * size, max_distance, spacing, values.shape[0])
        left, right = get_index_range((column + 0.5) * size, max_distance, spacing, values.shape[1])
        for i in range(bottom, top):
            for j in range(left, right):
                squared = compute_squared_distance(row, column, size, j * spacing, i * spacing)
                clearance = int32(math.sqrt(squared) * (CONTACT_CLEARANCE / radius) + 1e-6)
                values[uint64(i), uint64(j)] = min(values[uint64(i), uint64(j)], clearance)


@inline
def _has_free_neighbor(is_free: Array, row: int, column: int) -> bool:
    # At the border an index wraps to the opposite border, which is occupied too.
    above, right = row + 1 - is_free.shape[0], column + 1 - is_free.shape[1]
    vertical = is_free[row - 1, column] | is_free[above, column]
    return bool(vertical | is_free[row, column - 1] | is_free[row, right])


@inline
def locate_sample(clearance_map: ClearanceMap, x: float, y: float) -> uint32:
    """Return the flat index of the sample nearest to a point, which must be on the map."""
    row = int32(y * clearance_map.samples_per_meter + float32(0.5))
    column = int32(x * clearance_map.samples_per_meter + float32(0.5))
    return uint32(row * clearance_map.values.shape[1] + column)


@inline
def is_in_collision(clearance_map: ClearanceMap, clearance: int, x: float, y: float) -> bool:
    """Return whether the robot collides at (x, y), where the nearest sample is `clearance`."""
    if clearance >= CONTACT_CLEARANCE + _CLEARANCE_TOLERANCE:
        return False
    is_certain = clearance < CONTACT_CLEARANCE - _CLEARANCE_TOLERANCE
    return is_certain or disc_collides(clearance_map.grid, x, y, clearance_map.radius)


@inline
def is_collision_free(clearance_map: ClearanceMap, x: float, y: float) -> bool:
    """Return whether the robot fits at any point, on the map or not."""
    rows, columns = clearance_map.values.shape
    row, column = y * clearance_map.samples_per_meter, x * clearance_map.samples_per_meter
    if not (0 <= row < rows - 1 and 0 <= column < columns - 1):
        return False
    clearance = clearance_map.values.flat[locate_sample(clearance_map, x, y)]
    return not is_in_collision(clearance_map, clearance, x, y)
