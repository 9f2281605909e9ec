"""The lattice on which a disc-shaped robot's paths are computed."""

import numpy as np

from qrover.core.arrays import Array
from qrover.maps.distance_fields import (
    DistanceField,
    allocate_sparse,
    extend_distances,
    label_components,
)
from qrover.robot.clearance import CONTACT_CLEARANCE, SAMPLES_PER_RADIUS, ClearanceMap


class Lattice:
    """Every second sample of a `ClearanceMap`. Node (i, j) lies at (j + ½, i + ½) × `spacing`.

    A node is a flat int32 index. Memory follows the free area, not the map's bounding box.
    """

    def __init__(self, clearance_map: ClearanceMap) -> None:
        self.clearance = clearance_map.values[1::2, 1::2]
        self.spacing = 2 * clearance_map.radius / SAMPLES_PER_RADIUS
        self.width: int = self.clearance.shape[1]

    def find_nodes(self, min_clearance: int) -> Array:
        """Return the sorted nodes that have at least `min_clearance`."""
        return np.concatenate(
            [
                (np.flatnonzero(values >= min_clearance) + row * self.width).astype(np.int32)
                for row, values in enumerate(self.clearance)
            ]
        )

    def find_regions(self, min_clearance: int) -> tuple[Array, Array]:
        """Return `find_nodes` and the label of each node's connected region."""
        nodes = self.find_nodes(min_clearance)
        return nodes, label_components(nodes, self.width)

    def get_clearances(self, nodes: Array) -> Array:
        clearances: Array = self.clearance[np.divmod(nodes, self.width)]
        return clearances

    def get_points(self, nodes: Array) -> Array:
        """Return the (n, 2) float32 positions of `nodes`."""
        points = np.empty((len(nodes), 2), np.float32)
        points[:, 1], points[:, 0] = np.divmod(nodes, self.width)
        points += 0.5
        points *= self.spacing
        return points

    def get_nodes(self, points: Array) -> Array:
        """Return the node nearest to each of the (n, 2) `points`, which must be on the map."""
        columns, rows = (points / self.spacing).astype(np.int32).T
        nodes: Array = rows * self.width + columns
        return nodes

    def measure_distances(self, nodes: Array, point: tuple[float, float]) -> Array:
        """Return the straight distance in meters from each of `nodes` to `point`."""
        distances: Array = np.hypot(*(self.get_points(nodes) - np.array(point, np.float32)).T)
        return distances

    def compute_field(
        self, cost_by_clearance: Array, sources: Array, source_distances: Array | float = 0.0
    ) -> DistanceField:
        """Return the field from `sources`, over the nodes at which the robot fits."""
        nodes = self.find_nodes(CONTACT_CLEARANCE)
        costs = allocate_sparse(self.clearance.shape, np.uint8)
        distances = allocate_sparse(self.clearance.shape, np.float32)
        costs.ravel()[nodes] = cost_by_clearance[self.get_clearances(nodes)]
        distances.ravel()[nodes] = np.inf
        distances.ravel()[sources], nodes[: len(sources)] = source_distances, sources
        return DistanceField(distances, extend_distances(costs, distances, nodes, len(sources)))
