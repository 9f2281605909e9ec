"""Equation 2 of Kamei and Ishikawa (2006): sonar readings lower Q for driving toward an obstacle.

The penalty applies to the states along a beam that are within `sonar_threshold` of its obstacle.
As the paper's text says, it is `obstacle_reward` at the obstacle and falls to 0 at the robot.
Distances are measured from the edge of the robot's body.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy import int32, uint32

from qrover.core.arrays import Array, allocate_aligned_record
from qrover.core.env import MAX_ENV_COUNT
from qrover.core.jit import float32, inline, int64
from qrover.maps.distance_fields import allocate_sparse
from qrover.maps.raycast import ObstacleGrid, allocate_rays, cast_rays
from qrover.robot.kinematics import compute_cos_sin
from qrover.robot.spec import FORWARD, Robot
from qrover.tasks.navigation.state_index import (
    StateIndex,
    encode_state,
    locate_heading,
    locate_position,
    lookup_cell,
)

_CACHE_DIRECTIONS = 64
_CACHE_NODES_PER_RADIUS = 2
_NOT_CACHED, _OUT_OF_RANGE = 0, 255  # Other cache entries are a range in 255ths of the maximum.
_SCRATCH_DTYPE = np.dtype(
    [(name, "f4", MAX_ENV_COUNT) for name in ("cos", "sin", "range", "slope", "penalty")]
    + [(name, "u4", MAX_ENV_COUNT) for name in ("level", "sector")]
    + [(name, "u4", MAX_ENV_COUNT) for name in ("square", "entry", "cell", "q_index")]
    + [("key", "u8", MAX_ENV_COUNT)]  # A flat index into `range_cache`.
)


class Sonar(NamedTuple):
    angles: Array  # float32; empty if the penalty is off.
    directions: Array  # float32 (beams, 2): the cosine and sine of each angle.
    offsets: Array  # float32: how far short of the obstacle each penalized state lies.
    obstacle_reward: float
    max_range: float
    radius: float
    nodes_per_meter: float
    range_cache: Array  # uint8 (rows, columns, directions), filled on first use.
    rays: Array  # Scratch for `cast_rays`.
    beams: Array  # Scratch: one record, with one beam of each environment.


def allocate_range_cache(map_size: tuple[float, float], radius: float) -> Array:
    columns, rows = (math.ceil(length / radius * _CACHE_NODES_PER_RADIUS) for length in map_size)
    return allocate_sparse((rows, columns, _CACHE_DIRECTIONS), np.uint8)


def make_sonar(
    robot: Robot, range_cache: Array, obstacle_reward: float, threshold: float, cell_size: float
) -> Sonar:
    offsets = np.arange(min(cell_size, threshold) / 2, min(threshold, robot.range_m), cell_size)
    angles = np.radians(robot.beams_deg if obstacle_reward and len(offsets) else (), dtype="f4")
    return Sonar(
        angles,
        np.column_stack([np.cos(angles), np.sin(angles)]),
        offsets.astype(np.float32),
        float32(obstacle_reward),
        float32(robot.range_m),
        float32(robot.radius_m),
        float32(_CACHE_NODES_PER_RADIUS / robot.radius_m),
        range_cache,
        allocate_rays(),
        allocate_aligned_record(_SCRATCH_DTYPE),
    )


@inline
def apply_penalties(
    sonar: Sonar, grid: ObstacleGrid, index: StateIndex, robots: Any, mask: Array, q: Array
) -> None:
    """Lower `q` for the readings of the `robots` in `mask`, whose center and heading it reads.

    Every robot goes through every loop, and one with no echo gets a penalty of 0. That is faster
    than listing the echoes, since the loops then compile to vector instructions.
    """
    for beam in range(len(sonar.angles)):
        _read_beam(sonar, grid, index, robots, mask, beam)
        for offset in range(len(sonar.offsets)):
            _penalize_states(sonar, index, robots, len(mask), sonar.offsets[offset], q)


@inline
def _read_beam(
    sonar: Sonar, grid: ObstacleGrid, index: StateIndex, robots: Any, mask: Array, beam: int
) -> None:
    """Store the direction, range and penalty per meter of `beam` for each robot."""
    angle, cos, sin = sonar.angles[beam], sonar.directions[beam, 0], sonar.directions[beam, 1]
    beams, cache, width = sonar.beams[0], sonar.range_cache.flat, uint32(sonar.range_cache.shape[1])
    for i in range(len(mask)):
        row = int32(robots.center_y[i] * sonar.nodes_per_meter)
        node = row * width + int32(robots.center_x[i] * sonar.nodes_per_meter)
        yaw = robots.yaw[i] + angle
        node = uint32(node * mask[i])  # A robot outside `mask` may be off the map.
        beams.key[i] = node * _CACHE_DIRECTIONS + locate_heading(yaw, _CACHE_DIRECTIONS)
        beams.sector[i] = locate_heading(yaw, index.sectors)
    for i in range(len(mask)):
        if cache[beams.key[i]] == _NOT_CACHED:
            cache[beams.key[i]] = _cast_beam(sonar, grid, int64(beams.key[i]))
        beams.level[i] = cache[beams.key[i]]
    meters_per_level = sonar.max_range / float32(_OUT_OF_RANGE)
    for i in range(len(mask)):
        beams.cos[i] = robots.cos[i] * cos - robots.sin[i] * sin
        beams.sin[i] = robots.sin[i] * cos + robots.cos[i] * sin
        beams.range[i] = float32(int32(beams.level[i])) * meters_per_level
        has_echo = float32((mask[i] != 0) & (beams.level[i] != _OUT_OF_RANGE))
        beams.slope[i] = has_echo * sonar.obstacle_reward / beams.range[i]


@inline
def _cast_beam(sonar: Sonar, grid: ObstacleGrid, key: int) -> int:
    """Return the entry of `range_cache` at the flat index `key`."""
    node, direction = divmod(key, _CACHE_DIRECTIONS)
    row, column = divmod(node, sonar.range_cache.shape[1])
    rays = sonar.rays[0]
    rays.dx[0], rays.dy[0] = compute_cos_sin((direction + 0.5) / _CACHE_DIRECTIONS * math.tau)
    rays.max_range[0] = sonar.max_range + sonar.radius
    x, y = (column + 0.5) / sonar.nodes_per_meter, (row + 0.5) / sonar.nodes_per_meter
    cast_rays(grid, x, y, rays, 1)
    level = int((rays.range[0] - sonar.radius) / sonar.max_range * _OUT_OF_RANGE + 0.5)
    return min(max(level, 1), _OUT_OF_RANGE)


@inline
def _penalize_states(
    sonar: Sonar, index: StateIndex, robots: Any, count: int, offset: float, q: Array
) -> None:
    """Penalize the state `offset` short of each beam's obstacle."""
    beams, values = sonar.beams[0], q.flat
    for i in range(count):
        distance = beams.range[i] - offset
        distance = distance if distance > float32(0) else float32(0)  # No penalty behind the robot.
        x = robots.center_x[i] + (distance - index.axle) * beams.cos[i]
        y = robots.center_y[i] + (distance - index.axle) * beams.sin[i]
        beams.square[i], beams.entry[i] = locate_position(index, x, y)
        beams.penalty[i] = beams.slope[i] * distance
    # A write to `q` would delay the reads after it, so all states are looked up first.
    for i in range(count):
        beams.cell[i] = lookup_cell(index, beams.square[i], beams.entry[i])
    for i in range(count):
        state = encode_state(index, beams.cell[i], beams.sector[i])
        beams.q_index[i] = state * q.shape[1] + FORWARD
    for i in range(count):
        values[beams.q_index[i]] += beams.penalty[i]
