"""Sampling start-goal pairs on one map, and geodesic distances to their goals."""

import numpy as np

from qrover.core.arrays import Array
from qrover.core.jit import inline, int64, kernel
from qrover.maps.distance_fields import allocate_sparse, extend_distances, label_components
from qrover.maps.raycast import ObstacleGrid
from qrover.robot.collision import disc_collides

SPACING = 0.05  # Of the lattice, in meters.
MIN_DISTANCE, MAX_DISTANCE = 1.0, 4.0  # In a straight line between a start and its goal.
MAX_PATH_LENGTH = 6.3

# A goal field is a square of every second node around a goal. An entry is 1 plus the geodesic
# distance in lattice spacings, or 0 where that is unknown.
FIELD_SIZE = 128
_FIELD_STRIDE = 2
_MAX_FIELD_DISTANCE = 9.0


@inline
def lookup_goal_distance(fields: Array, field_index: int, dx: float, dy: float) -> float:
    """Return the geodesic distance from an offset to a goal; negative if it is unknown."""
    column = dx * (1 / (_FIELD_STRIDE * SPACING)) + (FIELD_SIZE + 1) / 2
    row = dy * (1 / (_FIELD_STRIDE * SPACING)) + (FIELD_SIZE + 1) / 2
    if not (0 <= column < FIELD_SIZE and 0 <= row < FIELD_SIZE):
        return -1.0
    return (int64(fields[field_index, int64(row), int64(column)]) - 1) * SPACING


@kernel
def _mark_free_nodes(grid: ObstacleGrid, radius: float, is_free: Array) -> None:
    for row in range(1, is_free.shape[0] - 1):
        for column in range(1, is_free.shape[1] - 1):
            if not disc_collides(grid, (column + 0.5) * SPACING, (row + 0.5) * SPACING, radius):
                is_free[row, column] = 1


class ScenarioSampler:
    """Samples from `nodes`: the largest region of a lattice in which a disc of `radius` fits."""

    def __init__(self, grid: ObstacleGrid, radius: float) -> None:
        shape = tuple(int(n * grid.resolution / SPACING) + 1 for n in grid.free_sizes.shape[:2])
        self._costs, self._width = allocate_sparse(shape, np.uint8), shape[1]
        _mark_free_nodes(grid, radius, self._costs)
        nodes = np.flatnonzero(self._costs).astype(np.int32)
        regions = label_components(nodes, self._width)
        self.nodes = nodes[regions == np.bincount(regions, minlength=1).argmax()]
        self._distances = allocate_sparse(shape, np.float32)
        self._distances.ravel()[self.nodes] = np.inf
        self._queue = np.empty(len(self.nodes), np.int32)

    def get_points(self, nodes: Array) -> Array:
        """Return the (..., 2) positions of `nodes`, in meters."""
        rows, columns = np.divmod(nodes, self._width)
        points: Array = (np.stack([columns, rows], -1) + 0.5) * SPACING
        return points

    def sample_partners(
        self, anchor: int, sample_count: int, needs_field: bool, rng: np.random.Generator
    ) -> tuple[Array, Array | None]:
        """Return those of `sample_count` points that pair with `anchor`, and its goal field."""
        distances = self._distances.ravel()
        distances[anchor], self._queue[0] = 0, anchor
        limit = (_MAX_FIELD_DISTANCE if needs_field else MAX_PATH_LENGTH) / SPACING
        reached = extend_distances(self._costs, self._distances, self._queue, 1, limit)
        nodes = rng.choice(reached, sample_count)
        points = self.get_points(nodes[distances[nodes] * SPACING <= MAX_PATH_LENGTH])
        separations = np.hypot(*(points - self.get_points(np.array(anchor))).T)
        field = self._extract_field(anchor) if needs_field else None
        distances[reached] = np.inf
        return points[(separations > MIN_DISTANCE) & (separations < MAX_DISTANCE)], field

    def _extract_field(self, goal: int) -> Array:
        offsets = (np.arange(FIELD_SIZE) - FIELD_SIZE // 2) * _FIELD_STRIDE
        rows, columns = (
            (center + offsets).clip(0, count - 1)
            for center, count in zip(divmod(goal, self._width), self._costs.shape, strict=True)
        )
        distances = self._distances[rows].take(columns, 1)
        # Outside `nodes` the distances are 0, as at the goal itself.
        field = np.where((distances > 0) & (distances < np.inf), distances + 1.5, 0)
        field[FIELD_SIZE // 2, FIELD_SIZE // 2] = 1
        return field.astype(np.uint8)
