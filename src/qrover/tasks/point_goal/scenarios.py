"""Random episodes on a map: a start, a goal, obstacles that the map lacks, and people.

Positions are metres from the corner of the map's grid. Every scenario has a path on which the
robot can turn in place everywhere.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from qrover.core.arrays import Array
from qrover.core.errors import InputError
from qrover.maps.distance_fields import DistanceField, build_path_tree, compute_distance_field
from qrover.robot.footprint import create_footprint
from qrover.robot.spec import Robot
from qrover.tasks.point_goal.people import (
    PERSON_DTYPE,
    PERSON_RADIUS_M,
    WALKING_SPEEDS_MPS,
    locate_people,
)

PATH_LENGTHS_M = (3.0, 20.0)
MAX_NODES = 50_000_000
_MAX_SPACING_M = 0.05
_OBSTACLE_RADII_M = (0.1, 0.35)
_OBSTACLE_SCATTER_M = 0.1  # The standard deviation of an obstacle's offset from the path.
_CROSSING_LENGTHS_M = (1.5, 8.0)
_CROSSING_ATTEMPTS_PER_PERSON = 10
_MIN_PERSON_DISTANCE_M = 1.0  # From the body, at the start.
_GOAL_ATTEMPTS = 20


class ScenarioType(NamedTuple):
    max_obstacle_count: int = 0
    max_person_count: int = 0
    has_map: bool = True


SCENARIO_TYPES = {
    "static": ScenarioType(),
    "clutter": ScenarioType(max_obstacle_count=6),
    "people": ScenarioType(max_person_count=4),
    "crowded": ScenarioType(max_obstacle_count=3, max_person_count=3),
    "unknown": ScenarioType(has_map=False),
}


class Scenario(NamedTuple):
    start: tuple[float, float, float]
    goal: tuple[float, float]
    obstacles: Array  # (n, 3): x, y and radius.
    people: Array  # Of `PERSON_DTYPE`.
    shortest_length: float  # Of the path that would graze the obstacles.
    safe_length: float  # Of the path that keeps the sampler's margin.
    has_map: bool = True  # Whether the navigator is given the map.


class _Window(NamedTuple):
    """A rectangle of the lattice. A node is an index into the flattened `clearance`."""

    clearance: Array
    corner: Array  # The x and y of the lower-left corner.
    spacing: float

    def get_points(self, nodes: Array | int) -> Array:
        rows, columns = np.divmod(nodes, self.clearance.shape[1])
        points: Array = self.corner + (np.stack([columns, rows], -1) + 0.5) * self.spacing
        return points

    def get_nodes(self, points: Array) -> Array:
        last = np.subtract(self.clearance.shape[::-1], 1)
        columns, rows = ((points - self.corner) / self.spacing).astype(int).clip(0, last).T
        nodes: Array = rows * self.clearance.shape[1] + columns
        return nodes

    def add_disc(self, center: Array, radius: float) -> _Window:
        y, x = ((np.arange(count) + 0.5) * self.spacing for count in self.clearance.shape)
        dx, dy = (self.corner - center).tolist()
        gaps = np.hypot(x + dx, y[:, None] + dy, dtype=np.float32) - np.float32(radius)
        return self._replace(clearance=np.minimum(self.clearance, gaps))

    def compute_distances(self, goal: int, radius: float) -> DistanceField:
        """Return the geodesic distances to `goal`, in nodes, for a disc of `radius`."""
        return compute_distance_field(self.clearance > radius, goal)


class ScenarioSampler:
    """Draws scenarios in the largest connected part of a map's free space."""

    def __init__(self, blocked: Array, resolution: float, robot: Robot, map_name: str) -> None:
        """`blocked` is a boolean (rows, columns) mask of the cells that the robot must avoid."""
        self._footprint, self._map_name = create_footprint(robot), map_name
        margin = 0.05 + 2.5 * robot.position_error_m
        self._path_radius = max(self._footprint.inner_radius + margin, self._footprint.outer_radius)
        self._endpoint_radius = self._footprint.outer_radius + 1.5 * margin
        self._min_length = 2 * robot.arrival_m
        spacing = min(self._footprint.outer_radius / 2, _MAX_SPACING_M)
        self._lattice = _Window(
            _compute_clearance(blocked, resolution, spacing), np.zeros(2), spacing
        )

        clearance = self._lattice.clearance
        labels, _ = ndimage.label(clearance > self._path_radius)
        is_connected = labels == 1 + np.bincount(labels.ravel(), minlength=2)[1:].argmax()
        self.area_m2 = float(np.count_nonzero(is_connected) * spacing**2)
        self._endpoints = np.flatnonzero(is_connected & (clearance > self._endpoint_radius))
        if not len(self._endpoints):
            raise InputError(
                f"{map_name} has no free space {2 * self._endpoint_radius:.2f} m wide, which "
                f"{robot.name} needs; check the map's resolution and `negate`"
            )

    def sample(self, scenario_type: ScenarioType, rng: np.random.Generator) -> Scenario:
        """Return a scenario with a random start and goal."""
        for _ in range(_GOAL_ATTEMPTS):
            goal = self._lattice.get_points(int(rng.choice(self._endpoints)))
            window = self._crop_window(goal, PATH_LENGTHS_M[1])
            field = window.compute_distances(int(window.get_nodes(goal)), self._path_radius)
            nodes = field.nodes[window.clearance.flat[field.nodes] > self._endpoint_radius]
            lengths = field.distances.flat[nodes] * window.spacing
            min_length = max(min(PATH_LENGTHS_M[0], lengths.max() / 2), self._min_length)
            if len(starts := nodes[(lengths > min_length) & (lengths < PATH_LENGTHS_M[1])]):
                x, y = window.get_points(int(rng.choice(starts))).tolist()
                start = x, y, rng.uniform(0, math.tau)
                return self._populate_scenario(window, field, start, goal, scenario_type, rng)
        raise InputError(
            f"{self._map_name} has no path longer than {self._min_length:g} m for this robot; "
            "check the map's resolution"
        )

    def sample_between(
        self,
        start: tuple[float, float, float],
        goal: tuple[float, float],
        scenario_type: ScenarioType,
        rng: np.random.Generator,
    ) -> Scenario:
        """Return a scenario with a given start and goal, and nothing else if no path is safe."""
        goal_node = int(self._lattice.get_nodes(np.array(goal)))
        field = self._lattice.compute_distances(goal_node, self._path_radius)
        return self._populate_scenario(
            self._lattice, field, start, np.array(goal), scenario_type, rng
        )

    def _crop_window(self, center: Array, half_width: float) -> _Window:
        clearance, _, spacing = self._lattice
        left, bottom = ((center - half_width) / spacing).astype(int).clip(0)
        right, top = ((center + half_width) / spacing).astype(int)
        return _Window(
            clearance[bottom:top, left:right], np.array([left, bottom]) * spacing, spacing
        )

    def _populate_scenario(
        self,
        window: _Window,
        field: DistanceField,
        start: tuple[float, float, float],
        goal: Array,
        scenario_type: ScenarioType,
        rng: np.random.Generator,
    ) -> Scenario:
        """Add obstacles and people along the path that `field` has from `start`."""
        start_node, goal_node = window.get_nodes(np.array([start[:2], goal])).tolist()
        obstacles, people = [], np.zeros(0, PERSON_DTYPE)
        if np.isfinite(field.distances.flat[start_node]):
            path = window.get_points(_trace_path(field, start_node))
            for _ in range(scenario_type.max_obstacle_count):
                center = rng.normal(rng.choice(path), _OBSTACLE_SCATTER_M)
                radius = rng.uniform(*_OBSTACLE_RADII_M)
                if np.hypot(*(path[[0, -1]] - center).T).min() - radius < 2 * self._endpoint_radius:
                    continue
                candidate = window.add_disc(center, radius)
                detour = candidate.compute_distances(goal_node, self._path_radius)
                if np.isfinite(detour.distances.flat[start_node]):
                    window, field = candidate, detour
                    obstacles.append((*center, radius))
            people = self._sample_people(window, path, scenario_type.max_person_count, rng)
        grazing = window.compute_distances(goal_node, self._footprint.inner_radius)
        shortest_length, safe_length = (
            float(each.distances.flat[start_node]) * window.spacing for each in (grazing, field)
        )
        return Scenario(
            start, (float(goal[0]), float(goal[1])), np.reshape(obstacles, (-1, 3)), people,
            shortest_length, safe_length, scenario_type.has_map,
        )  # fmt: skip

    def _sample_people(
        self, window: _Window, path: Array, max_count: int, rng: np.random.Generator
    ) -> Array:
        """Return people whose segments cross `path` and run until they meet an obstacle."""
        min_length, max_length = _CROSSING_LENGTHS_M
        offsets = np.arange(0, max_length / 2, window.spacing)[:, None]
        min_distance = self._footprint.outer_radius + PERSON_RADIUS_M + _MIN_PERSON_DISTANCE_M
        people = np.zeros(0, PERSON_DTYPE)
        for _ in range(_CROSSING_ATTEMPTS_PER_PERSON * max_count):
            crossing, angle = rng.choice(path), rng.uniform(0, math.tau)
            direction = np.array([math.cos(angle), math.sin(angle)])
            behind, ahead = (
                window.spacing * (np.cumprod(clearance > PERSON_RADIUS_M).sum() - 1)
                for sign in (-1, 1)
                for clearance in [
                    window.clearance.flat[window.get_nodes(crossing + sign * offsets * direction)]
                ]
            )
            if (length := behind + ahead) < min_length:
                continue
            motion = rng.uniform(0, length), rng.uniform(*WALKING_SPEEDS_MPS), 0
            segment = *(crossing - behind * direction), *direction, length
            person = np.array([(*segment, *motion)], PERSON_DTYPE)
            if math.dist(locate_people(person)[0, :2], path[0]) > min_distance:
                people = np.append(people, person)
            if len(people) == max_count:
                break
        return people


def _compute_clearance(blocked: Array, resolution: float, spacing: float) -> Array:
    """Return each lattice node's distance to a blocked cell, in metres."""
    shape = [math.ceil(count * resolution / spacing) for count in blocked.shape]
    if math.prod(shape) > MAX_NODES:
        height, width = np.multiply(blocked.shape, resolution)
        raise InputError(
            f"the map spans {width:,.0f} × {height:,.0f} m, but at most "
            f"{MAX_NODES * spacing**2:,.0f} m² can be simulated for this robot; check its "
            "resolution, or crop it"
        )
    # A node is blocked if any cell that starts in its square, or the one at its corner, is.
    for axis, count in enumerate(shape):
        first_cells = (np.arange(count) * spacing / resolution + 1e-6).astype(int)
        blocked = np.logical_or.reduceat(
            blocked, first_cells.clip(max=blocked.shape[axis] - 1), axis
        )
    distances = ndimage.distance_transform_edt(np.pad(~blocked, 1))[1:-1, 1:-1]
    clearance: Array = ((distances - 0.5) * spacing).astype(np.float32)
    return clearance


def _trace_path(field: DistanceField, start_node: int) -> Array:
    """Return the nodes from `start_node` down to the field's source."""
    parents, nodes = build_path_tree(field).parents, [start_node]
    while parents[nodes[-1]] != nodes[-1]:
        nodes.append(int(parents[nodes[-1]]))
    return np.array(nodes)
