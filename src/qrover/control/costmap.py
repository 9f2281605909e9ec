"""What the navigator knows of its surroundings: the map, and all that scans have added to it."""

import cmath
import math
from typing import NamedTuple

import numpy as np

from qrover.control.input_monitor import SCAN_TIMEOUT_S
from qrover.control.localization import Pose, transform_point
from qrover.control.observation import ARC_POINT_COUNT, Observation, View, find_points_out_of_view
from qrover.control.obstacle_field import (
    ObstacleField,
    add_square,
    add_squares,
    copy_window,
    create_field,
    get_distance,
)
from qrover.control.obstacle_layer import ObstacleLayer
from qrover.control.people_model import PERSONAL_SPACE_M
from qrover.control.static_layer import add_keepout_mask, add_map
from qrover.control.tracking import ObstacleTracker
from qrover.control.visibility import (
    VisibilityLayer,
    convert_to_tick,
    create_visibility_layer,
    mark_seen,
    renew_seen,
)
from qrover.core.arrays import Array
from qrover.core.errors import InputError
from qrover.core.jit import kernel
from qrover.maps.grid import FREE, Map, Pose2D
from qrover.robot.dynamics import compute_stopping_distance
from qrover.robot.footprint import Footprint
from qrover.robot.spec import Robot

NODES_PER_CELL = 3
_MAX_CELL_COUNT = 8_000_000  # About 2.5 GB.
_MEMORY_RANGE_M = 6.0  # Farther echoes are too imprecise to be remembered.
_IMMEDIATE_GAP_M = 0.3  # Echoes this near the blind zone are remembered at first sight.
_BLIND_ZONE_MARGIN_M = 0.05
_EXACT_GAP_M = 0.5  # Beyond this gap, echoes next to a known obstacle are not added to the field.
_CLEARING_RANGE_M = 3.5
_UNMAPPED_RANGE_M = 8.0  # With no map, distant walls are still better than none.
_UNMAPPED_BORDER_M = 12.0  # With no map, the area extends this far beyond the robot and the goal.


class Surroundings(NamedTuple):
    """The obstacles near the robot at one moment, in the grid frame."""

    stationary_field: ObstacleField
    field: ObstacleField  # With the moving obstacles too, where they were last seen.
    people: Array  # (n, 5): x, y, radius, and x and y velocity.
    mobile_points: Array  # (n, 2) echoes that may be of a person, tracked or not.
    visibility: VisibilityLayer
    min_seen_tick: int  # Space that was last seen before this counts as unseen.


class Costmap:
    """The layers of obstacles and free space, in the grid frame. `frame` places it on the map."""

    def __init__(
        self,
        grid: Map | None,
        keepout: Map | None,
        robot: Robot,
        footprint: Footprint,
        cell: float,
        max_gap: float,
        stopping_distance: float,
    ) -> None:
        """`max_gap` is the largest gap between the body and an obstacle that is ever measured."""
        self._robot, self._keepout, self._cell = robot, keepout, cell
        self._outer_radius = footprint.outer_radius
        self._max_distance = footprint.outer_radius + max_gap + cell / NODES_PER_CELL
        self._body_range = footprint.outer_radius + math.hypot(robot.lidar_x_m, robot.lidar_y_m)
        self._safety_range = self._body_range + stopping_distance
        self.grid = None if grid is None else grid.crop(3 * cell + grid.resolution)
        self.frame = Pose2D() if self.grid is None else Pose2D(*map(float, self.grid.origin))
        if self.grid is not None:
            self.blocked = np.ascontiguousarray(self.grid.cells != FREE)
            self.static_field = self._create_static_field(0.0, 0.0, *self.grid.size)
        self.reset()

    def reset(self) -> None:
        """Forget everything that scans have shown."""
        if self.grid is None:
            self.static_field = self._create_static_field(0.0, 0.0, 0.0, 0.0)
        tolerance = self._cell / NODES_PER_CELL / 2 + 1.5 * self._robot.range_error_m
        self.obstacles = ObstacleLayer(self.static_field, max(tolerance, 0.03))
        self.forget_recent_scans()

    def forget_recent_scans(self) -> None:
        """Forget the tracks and the seen space, which a jump in pose or time makes invalid."""
        self.tracker, self._scan_time = ObstacleTracker(), -math.inf
        self._visibility = create_visibility_layer(self.static_field)
        self._stationary_points = self._moving_points = self._mobile_points = np.zeros((0, 2))

    def extend_area(self, positions: list[tuple[float, float]]) -> bool:
        """With no map, keep `positions` well inside the area. Returns whether the area changed."""
        if self.grid is not None:
            return False
        field, border = self.static_field, _UNMAPPED_BORDER_M + self._safety_range
        height, width = (count * field.spacing - border / 2 for count in field.squared.shape)
        if all(
            border / 2 < x - field.x < width and border / 2 < y - field.y < height
            for x, y in positions
        ):
            return False
        low, high = np.min(positions, axis=0), np.max(positions, axis=0)
        if len(points := self.obstacles.points):
            # A route may have to go round everything that is known, if that is not too far away.
            low = np.clip(points.min(axis=0), low - 4 * border, low)
            high = np.clip(points.max(axis=0), high, high + 4 * border)
        corner = np.floor((low - border) / self._cell) * self._cell
        self.static_field = self._create_static_field(
            *corner.tolist(), *(high + border - corner).tolist()
        )
        self.obstacles.set_static_field(self.static_field)
        self._visibility = create_visibility_layer(self.static_field)
        return True

    def add_observation(
        self, observation: Observation, pose: Pose, speed: float, time: float
    ) -> None:
        """Update every layer with a scan that was taken at `pose`, driving at `speed`."""
        x, y = transform_point(pose, self._robot.lidar_x_m, self._robot.lidar_y_m)
        view = earlier_view = View(x, y, pose[2], observation.free_ranges, observation.range_max)
        points = observation.points.view(complex) * cmath.rect(1, pose[2]) + complex(x, y)
        points = points.view(float)
        # With no map every wall is a new obstacle, so only motion can tell a person from one.
        expects_people = self.grid is not None and self.tracker.are_people_present(time)
        if self._robot.has_lidar:
            fields = self.static_field, self.obstacles.field
            self.tracker.update(view, points, fields, expects_people, time)
            earlier_view = self.tracker.earlier_view
        else:
            points = self._select_sonar_points(points, view)
        self._split_points(view, points, observation.range_min, expects_people, time)
        # With no map, a delay in adding walls would cost more than a person added by mistake.
        immediate_range = self._body_range + observation.range_min + _IMMEDIATE_GAP_M
        ranges = (
            (_UNMAPPED_RANGE_M,) * 2 if self.grid is None else (immediate_range, _MEMORY_RANGE_M)
        )
        # Distant beams would erode an obstacle's edges, and reopen a gap that was found too narrow.
        clearing_range = _UNMAPPED_RANGE_M if self.grid is None else _CLEARING_RANGE_M
        near_view = view._replace(free_ranges=np.minimum(view.free_ranges, clearing_range))
        self.obstacles.update(near_view, earlier_view, self._stationary_points, ranges, time)
        if expects_people:
            self.obstacles.forget_transient_points(
                *pose[:2], self._outer_radius + 2 * PERSONAL_SPACE_M
            )
        self._update_visibility(view, pose, observation.range_min, speed, time)

    def get_surroundings(
        self, x: float, y: float, radius: float, time: float, seen_since: float
    ) -> Surroundings:
        """Return the obstacles that the body can meet within `radius` of (x, y) at `time`.

        The latest scan is used as it is, so that nearby obstacles have no pose error. Memory
        supplies only what that scan cannot see.
        """
        stationary = copy_window(self.static_field, x, y, radius + self._outer_radius)
        points = np.concatenate([self._stationary_points, self.obstacles.get_hidden_points()])
        _add_nearby_points(stationary, points, x, y, self._outer_radius + _EXACT_GAP_M)
        field = stationary
        if len(self._moving_points):
            field = copy_window(stationary, x, y, self._safety_range + self._outer_radius)
            add_squares(field, self._moving_points, 0.0)
        people = self.tracker.predict_discs(time)
        tick = convert_to_tick(min(seen_since, self._scan_time))  # The latest scan always counts.
        return Surroundings(stationary, field, people, self._mobile_points, self._visibility, tick)

    def _split_points(
        self, view: View, points: Array, range_min: float, expects_people: bool, time: float
    ) -> None:
        """Someone who leaves the view, or is about to enter the blind zone, counts as standing."""
        lost_points = self._moving_points
        self._stationary_points = points
        self._moving_points = self._mobile_points = points[:0]
        if self.tracker.tracks or expects_people:
            is_moving, is_mobile = self.tracker.classify_points(
                view, points, self.static_field, expects_people, time
            )
            distances = np.hypot(points[:, 0] - view.x, points[:, 1] - view.y)
            is_moving &= distances > range_min + _BLIND_ZONE_MARGIN_M
            self._stationary_points = points.compress(~is_moving, axis=0)
            self._moving_points = points.compress(is_moving, axis=0)
            self._mobile_points = points.compress(is_mobile, axis=0)
        if len(lost_points):
            find_points_out_of_view(view, lost_points, is_lost := np.empty(len(lost_points), bool))
            self._stationary_points = np.concatenate(
                [self._stationary_points, lost_points[is_lost]]
            )

    def _update_visibility(
        self, view: View, pose: Pose, range_min: float, speed: float, time: float
    ) -> None:
        """Record only the free space that the robot may need for stopping before the next scan."""
        previous_tick, tick = convert_to_tick(max(self._scan_time, 0.0)), convert_to_tick(time)
        scan_period, self._scan_time = min(time - self._scan_time, SCAN_TIMEOUT_S), time
        seen_range = self._body_range + compute_stopping_distance(self._robot, speed, scan_period)
        # Among people only the latest scan is trusted, and the space that they keep out of.
        radius = (self._outer_radius + PERSONAL_SPACE_M) * self.tracker.are_people_present(time)
        renew_seen(self._visibility, pose[0], pose[1], radius, previous_tick, tick)
        mark_seen(self._visibility, view, self.obstacles.field, range_min, seen_range, tick)

    def _create_static_field(
        self, x: float, y: float, width: float, height: float
    ) -> ObstacleField:
        if width * height / self._cell**2 > _MAX_CELL_COUNT:
            raise InputError(
                f"the area to plan in is {width:.0f} × {height:.0f} m, but the limit is "
                f"{_MAX_CELL_COUNT * self._cell**2:,.0f} m² at cell={self._cell:g}; crop the map, "
                "or with no map choose a nearer goal"
            )
        spacing = self._cell / NODES_PER_CELL
        shape = int(height / spacing) + 1, int(width / spacing) + 1
        field = create_field(x, y, shape, spacing, self._max_distance)
        if self.grid is not None:
            add_map(field, self.frame, self.grid)
        if self._keepout is not None:
            add_keepout_mask(field, self.frame, self._keepout)
        return field

    def _select_sonar_points(self, points: Array, view: View) -> Array:
        """Drop the arcs that the map explains, and distant ones, which would close doorways."""
        arcs = points.reshape(-1, ARC_POINT_COUNT, 2)
        tolerance = 0.04 + 2 * math.hypot(self._robot.position_error_m, self._robot.range_error_m)
        is_kept = np.empty(len(arcs), bool)
        _select_arcs(arcs, view, self.static_field, tolerance, self._safety_range + 0.3, is_kept)
        selected: Array = arcs[is_kept].reshape(-1, 2)
        return selected


@kernel
def _add_nearby_points(
    field: ObstacleField, points: Array, x: float, y: float, exact_range: float
) -> None:
    """Add `points`. Beyond `exact_range` of (x, y), skip those next to a known obstacle."""
    for index in range(len(points)):
        point_x, point_y = points[index, 0], points[index, 1]
        distance = math.sqrt((point_x - x) ** 2 + (point_y - y) ** 2)
        if distance < exact_range or get_distance(field, point_x, point_y) > field.spacing:
            add_square(field, point_x, point_y, 0.0)


@kernel
def _select_arcs(
    arcs: Array,
    view: View,
    field: ObstacleField,
    tolerance: float,
    max_range: float,
    is_kept: Array,
) -> None:
    for arc in range(len(arcs)):
        is_kept[arc] = math.hypot(arcs[arc, 0, 0] - view.x, arcs[arc, 0, 1] - view.y) < max_range
        for index in range(ARC_POINT_COUNT):
            if get_distance(field, arcs[arc, index, 0], arcs[arc, index, 1]) < tolerance:
                is_kept[arc] = False
