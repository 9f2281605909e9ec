"""The export layout of a navigator: routes to its named goals, and a controller's constants."""

import math
from typing import Any

import numpy as np

from qrover.control.motion_model import COLUMN_STEPS, ROW_STEPS
from qrover.control.navigator import Navigator
from qrover.core.arrays import Array
from qrover.core.errors import InputError
from qrover.export.layout import ExportLayout, exceeds_float32_precision
from qrover.export.packing import deduplicate_rows
from qrover.export.route_tables import TILE_SIDE, RouteTable, build_route_table, select_directions
from qrover.export.sizes import format_size
from qrover.export.stopping_ranges import (
    ANGULAR_LEVEL_COUNT,
    LINEAR_LEVEL_COUNT,
    compute_body_ranges,
    compute_stopping_ranges,
    select_sectors,
)
from qrover.maps.grid import Pose2D
from qrover.robot.footprint import create_footprint

_CODE_SIZE = 12_288  # Bytes of flash, with an 8-bit chip's floating-point routines.
_PROGRESS_LEVELS = (1.0, 0.97, 0.93, 0.87, 0.8, 0.7)  # Tried in order until the export fits.
# The export cannot align scans with the map, so its routes keep farther from obstacles.
_EXTRA_CLEARANCE_M, _CLEARANCE_ERROR_STDS, _CLEARANCE_COST_FACTOR = 0.06, 3, 2
_BLOCKED_TIMEOUT_S, _STEERING_FILTER_S = 3.0, 0.3
_SEARCH_RADIUS_CELLS = 4  # How far from a node with a route the robot may be.


def build_navigator_layout(navigator: Navigator, max_size: int | None = None) -> ExportLayout:
    """Solve the table of each named goal, with routes simplified to fit in `max_size` bytes."""
    if navigator.map is None or not navigator.goals:
        raise InputError(
            "a navigator is exported with a map and named goals; train with `goals=`, a YAML file "
            "of lines such as `kitchen: [5.4, -4.8]`"
        )
    tables, constants = _solve_route_tables(navigator)
    masks, mask_indices = deduplicate_rows(np.array([table.has_route for table in tables]))
    arrays, controller_constants = _describe_controller(navigator)
    arrays |= {"has_route": masks, "goal_mask": mask_indices}
    arrays["goal_pose"] = _encode_goal_poses(navigator, constants["frame"])
    names = b"".join(name.encode(errors="replace") + b"\0" for name in navigator.goals)
    sizes = []
    for min_progress in _PROGRESS_LEVELS:
        directions = np.array([select_directions(table, min_progress) for table in tables])
        layout = ExportLayout(
            "navigator",
            arrays | {"direction": directions},
            {"goal_names": np.frombuffer(names, np.uint8)},
            constants | controller_constants | {"goals": navigator.goals, "has_floats": False},
            _CODE_SIZE,
        )
        sizes.append(layout.compute_flash_size())
        if max_size is None or sizes[-1] <= max_size:
            return layout
    raise InputError(
        f"`max_size=` is {format_size(max_size or 0)}, but the smallest export of these "
        f"{len(tables)} goals takes {format_size(min(sizes))}; raise it, or name fewer goals"
    )


def _solve_route_tables(navigator: Navigator) -> tuple[list[RouteTable], dict[str, Any]]:
    """Return a table for each goal, and the constants that describe their shared grid."""
    robot, settings = navigator.robot, dict(navigator.settings)
    settings["clearance"] += _EXTRA_CLEARANCE_M + _CLEARANCE_ERROR_STDS * robot.position_error_m
    settings["clearance_cost"] = min(_CLEARANCE_COST_FACTOR * settings["clearance_cost"], 100)
    solver = Navigator(navigator.map, robot, settings=settings, keepout=navigator.keepout)
    terminal_radius = max(0.95 * robot.arrival_m, 0.75 * settings["cell"])
    tables = []
    for name, (x, y, *_) in navigator.goals.items():
        values, _, cell, frame = solver.solve_values(x, y)
        if not np.isfinite(values).any():
            raise InputError(
                f"goal {name!r} at ({x:g}, {y:g}) is in or too close to an obstacle or a keepout "
                "zone; move it"
            )
        padding = [(0, -count % TILE_SIDE) for count in values.shape[:2]]
        values = np.pad(values, [*padding, (0, 0)], constant_values=np.inf)
        rows, columns = np.ogrid[: values.shape[0], : values.shape[1]]
        u, v = frame.to_grid(x, y)
        is_terminal = np.hypot(columns * cell - u, rows * cell - v) <= terminal_radius
        tables.append(build_route_table(values, is_terminal))
    max_coordinate = max(abs(frame.x), abs(frame.y)) + cell * math.hypot(*values.shape[:2])
    return tables, {
        "frame": frame,
        "cos": math.cos(frame.yaw),
        "sin": math.sin(frame.yaw),
        "cell_size": cell,
        "row_count": values.shape[0],
        "column_count": values.shape[1],
        "terminal_radius": terminal_radius,
        "needs_doubles": exceeds_float32_precision(max_coordinate),
    }


def _encode_goal_poses(navigator: Navigator, frame: Pose2D) -> Array:
    """Return (goals, 3) in the grid frame: millimetres, and 1 + milliradians or 0 for any."""
    rows = [
        (*frame.to_grid(x, y), (heading[0] - frame.yaw) % math.tau + 0.001 if heading else 0)
        for x, y, *heading in navigator.goals.values()
    ]
    return _to_thousandths(rows)


def _describe_controller(navigator: Navigator) -> tuple[dict[str, Array], dict[str, Any]]:
    """Return the arrays and constants that depend only on the robot and its settings."""
    robot, settings = navigator.robot, navigator.settings
    sectors, period = select_sectors(robot), robot.control_period_s
    delay = robot.latency_s + period
    inner_radius = create_footprint(robot).inner_radius
    arrays = {
        "row_step": ROW_STEPS + 2,
        "column_step": COLUMN_STEPS + 2,
        "range_angle": _to_thousandths(np.radians(sectors.angles_deg) % math.tau),
        "body_range": _to_thousandths(compute_body_ranges(robot, sectors)),
        "stopping_range": _to_thousandths(
            compute_stopping_ranges(robot, sectors, settings["margin"])
        ),
    }
    constants = {
        "inputs": ["x", "y", "heading", *(f"range_{angle:g}deg" for angle in sectors.angles_deg)],
        "spec": robot,
        "sectors": sectors,
        "first_edge": math.radians(sectors.angles_deg[0] - sectors.width_deg / 2),
        "sector_width": math.radians(sectors.width_deg),
        "lidar_yaw": math.radians(robot.lidar_yaw_deg),
        "linear_level_count": LINEAR_LEVEL_COUNT,
        "angular_level_count": ANGULAR_LEVEL_COUNT,
        "search_radius": _SEARCH_RADIUS_CELLS,
        "max_linear_change": robot.max_linear_accel_mps2 * period,
        "max_angular_change": robot.max_angular_accel_radps2 * period,
        "min_lookahead": max(3 * settings["cell"], 1.5 * inner_radius),
        "lookahead_time": 2.5 * delay,
        "heading_gain": 0.6 / delay,  # Well damped with this delay in the loop.
        "max_lateral_speed": 0.05 / delay,
        "repulsion_gap": settings["clearance"],
        "filter_gain": min(period / _STEERING_FILTER_S, 1),
        "stop_radius": max(robot.arrival_m - 0.05, robot.arrival_m / 2),
        "heading_tolerance": math.radians(robot.arrival_deg),
        "max_blocked_calls": math.ceil(_BLOCKED_TIMEOUT_S / period),
    }
    return arrays, constants


def _to_thousandths(values: Any) -> Array:
    scaled: Array = np.rint(np.multiply(values, 1000)).clip(0).astype(np.int64)
    return scaled
