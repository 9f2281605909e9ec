"""The configuration space of one robot with one goal."""

from functools import cached_property
from typing import Any

import numpy as np
lazy from scipy import ndimage

from qrover.core.arrays import Array
from qrover.core.errors import InputError
from qrover.maps.distance_fields import build_path_tree
from qrover.maps.grid import FREE, Map
from qrover.maps.raycast import make_obstacle_grid
from qrover.robot.clearance import (
    MIN_START_CLEARANCE,
    compute_clearance_map,
    crop_to_usable_space,
)
from qrover.robot.spec import Robot
from qrover.tasks.navigation.goal import find_goal_index
from qrover.tasks.navigation.lattice import Lattice
from qrover.tasks.navigation.sonar import allocate_range_cache

_BOTTLENECK_CLEARANCE = 190
_MIN_BOTTLENECK_AREA = 49  # In squared radii: the area whose paths must cross a bottleneck.
_BOTTLENECK_WINDOW_STEPS = 5


class FreeSpace:
    """Positions are meters from the lower-left corner of the cropped `map`, along its axes.

    These arrays hold (n, 2) positions of lattice nodes:

    - `reachable`: those with a path to the goal, in order of the path's cost.
    - `starts`: those joined to the goal by nodes with `MIN_START_CLEARANCE`.
    - `bottlenecks`: those with little clearance that many paths cross.

    `next_nodes[node]` is the next node on a reachable node's path, and 0 for other nodes.
    """

    def __init__(self, source: Map, robot: Robot, goal: tuple[float, float]) -> None:
        self._arguments = source, robot, goal
        self.robot = robot
        self.map = crop_to_usable_space(source, robot)
        self.goal = self.map.origin.to_grid(*goal)
        grid = make_obstacle_grid(self.map.cells != FREE, self.map.resolution)
        self.clearance_map = compute_clearance_map(grid, robot.radius_m)
        self.lattice = lattice = Lattice(self.clearance_map)
        self.spacing = lattice.spacing

        nodes, regions = lattice.find_regions(MIN_START_CLEARANCE)
        goal_index = find_goal_index(self, source, goal, nodes, regions)
        region = nodes[regions == regions[goal_index]]
        self.area = len(region) * self.spacing**2
        self.unreachable_area = (len(nodes) - len(region)) * self.spacing**2
        self.starts = lattice.get_points(
            region[lattice.measure_distances(region, self.goal) > robot.arrival_m]
        )
        if not len(self.starts):
            raise InputError(
                f"all the free space around the goal is within arrival_m ({robot.arrival_m:g} m) "
                "of it, so there is nothing to learn; check the map's resolution"
            )

        # Paths keep away from walls where they can, as a robot that slips must.
        deficit = np.maximum(_BOTTLENECK_CLEARANCE - np.arange(256), 0)
        costs = 2 + 8 * (deficit / (_BOTTLENECK_CLEARANCE - MIN_START_CLEARANCE)) ** 4
        field = lattice.compute_field(costs.clip(max=255), nodes[[goal_index]])
        tree = build_path_tree(field)
        self.next_nodes = tree.parents
        self.max_path_length = float(tree.lengths[region].max()) * self.spacing
        self.reachable = lattice.get_points(field.nodes)
        clearances = lattice.get_clearances(field.nodes)
        self.low_clearance_fraction = float(np.mean(clearances < MIN_START_CLEARANCE))
        min_path_count = _MIN_BOTTLENECK_AREA * (robot.radius_m / self.spacing) ** 2
        is_busy = tree.path_counts[field.nodes] > min_path_count
        self.bottlenecks = self.reachable[is_busy & (clearances < _BOTTLENECK_CLEARANCE)]

    def __reduce__(self) -> tuple[Any, ...]:
        # A pickle of the arrays would be as large as the bounding box.
        return FreeSpace, self._arguments

    @cached_property
    def range_cache(self) -> Array:
        """The sonar ranges that all environments on this map share."""
        return allocate_range_cache(self.map.size, self.robot.radius_m)

    @cached_property
    def bottleneck_fraction(self) -> float:
        """The fraction of the reachable area within a few steps of a bottleneck."""
        size = max(self.robot.step_m, self.spacing)
        is_near = np.zeros([int(length / size) + 1 for length in self.map.size], bool)
        is_near[tuple((self.bottlenecks / size).astype(np.int32).T)] = True
        is_near = ndimage.maximum_filter(is_near, _BOTTLENECK_WINDOW_STEPS)
        return float(is_near[tuple((self.reachable / size).astype(np.int32).T)].mean())
