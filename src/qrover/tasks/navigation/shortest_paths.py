"""The lengths of the shortest paths to the goal, which reports compare a policy's paths with."""

import numpy as np

from qrover.core.arrays import Array
from qrover.robot.clearance import CONTACT_CLEARANCE
from qrover.tasks.navigation.free_space import FreeSpace


def compute_geodesic_distances(space: FreeSpace, points: Array) -> Array:
    """Return the meters from each of the (n, 2) `points` to the goal region; inf with no path.

    The paths run at any angle, and may graze obstacles.
    """
    lattice = space.lattice
    nodes = lattice.find_nodes(CONTACT_CLEARANCE)
    distances = (
        lattice.measure_distances(nodes, space.goal) - space.robot.arrival_m
    ) / space.spacing
    field = lattice.compute_field(np.ones(256), nodes[distances < 1], distances[distances < 1])
    nodes = lattice.get_nodes(points)
    lengths = field.distances.ravel()[nodes].clip(0).astype(float) * space.spacing
    return np.where(lattice.get_clearances(nodes) >= CONTACT_CLEARANCE, lengths, np.inf)
