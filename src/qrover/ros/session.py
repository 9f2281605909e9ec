"""A navigator that answers the node's requests."""

import math
from typing import Any

import numpy as np

from qrover.control.navigator import Navigator
from qrover.core.errors import InputError
from qrover.core.validation import validate_model
from qrover.maps.grid import FREE, OCCUPIED, UNKNOWN, Map, Pose2D
from qrover.maps.origin_yaw import compute_yaw_displacement
from qrover.robot.laser_scan import LaserScan
from qrover.robot.spec import load_robot
from qrover.ros.requests import MAX_BEAMS, GridRequest, StepRequest

# The thresholds of Nav2's map saver, for mappers that publish probabilities.
_MAX_FREE_PERCENT, _MIN_OCCUPIED_PERCENT = 25, 65
_MIN_LEVEL_COSINE = math.cos(math.radians(10))
_MAX_PATH_POINTS = 30


class NavigatorSession:
    """Rebuilds the navigator when a published map, mask or lidar mounting differs from its own.

    While one of those is invalid every step fails, since the old one is known to be outdated.
    """

    def __init__(self, navigator: Navigator) -> None:
        self.navigator = navigator
        self._goals = navigator.goals
        self._goal_id: int | None = None
        self._mounting: tuple[float, ...] | None = None
        self._grid_errors: dict[str, str] = {}

    def handle_request(self, header: dict[str, Any], payload: bytes) -> dict[str, Any]:
        """Return the reply to a request; an invalid one gives {"error": message}."""
        try:
            if header.get("type") == "step":
                return self._run_step(validate_model(StepRequest, header, "step: "), payload)
            return self._update_grid(header, payload)
        except InputError as error:
            return {"error": str(error)}

    def _run_step(self, request: StepRequest, payload: bytes) -> dict[str, Any]:
        if self._grid_errors:
            raise InputError("; ".join(self._grid_errors.values()))
        if len(payload) % 4 or len(payload) > 4 * MAX_BEAMS:
            raise InputError(
                f"a scan may have {MAX_BEAMS} float32 ranges, got {len(payload)} bytes"
            )
        if request.mounting is not None and request.mounting != self._mounting:
            self._update_mounting(*request.mounting)
            self._mounting = request.mounting
        if request.goal_id != self._goal_id:
            try:
                self._set_goal(request.goal)
            except InputError as error:
                return {"goal_error": str(error)}
            self._goal_id = request.goal_id
        scan, scan_time = None, None
        if (fields := request.scan) is not None:
            ranges, scan_time = np.frombuffer(payload, np.float32), request.time - fields.age
            scan = LaserScan(ranges, **fields.model_dump(exclude={"age"}))
        command = self.navigator.compute_command(
            request.time, request.pose, request.velocity, scan, scan_time
        )
        path = self.navigator.predicted_path
        return command._asdict() | {
            "distance": self.navigator.distance_to_goal,
            "path": path[:: len(path) // _MAX_PATH_POINTS + 1].tolist(),
        }

    def _set_goal(self, goal: str | list[float] | None) -> None:
        if goal is None:
            self.navigator.cancel_goal()
        else:
            self.navigator.set_goal(goal)  # type: ignore[arg-type]

    def _update_mounting(self, x: float, y: float, yaw: float, z_axis_cosine: float) -> None:
        if abs(z_axis_cosine) < _MIN_LEVEL_COSINE:
            raise InputError("TF shows the lidar tilted by over 10°; it must be level")
        mounting = {
            "lidar_x_m": x,
            "lidar_y_m": y,
            "lidar_yaw_deg": math.degrees(yaw),
            "lidar_upside_down": z_axis_cosine < 0,
        }
        self._rebuild_navigator(robot=load_robot(self.navigator.robot.model_dump() | mounting))

    def _update_grid(self, header: dict[str, Any], payload: bytes) -> dict[str, Any]:
        kind = header.get("type")
        if kind not in ("map", "keepout"):
            raise InputError(f"type must be step, map or keepout, got {kind!r:.80}")
        try:
            grid = _decode_grid(validate_model(GridRequest, header, ""), payload)
            if not _has_same_obstacles(grid, getattr(self.navigator, kind)):
                if compute_yaw_displacement(grid) > grid.resolution:
                    raise InputError(
                        f"its origin has a yaw of {grid.origin.yaw:g} rad, which localizers "
                        "disagree about; train a run on its file"
                    )
                self._rebuild_navigator(**{kind: grid})
        except InputError as error:
            self._grid_errors[kind] = f"the published {kind} is unusable: {error}"
            raise InputError(self._grid_errors[kind]) from None
        self._grid_errors.pop(kind, None)
        return {}

    def _rebuild_navigator(self, **changes: Any) -> None:
        old = self.navigator
        arguments: dict[str, Any] = {
            "map": old.map,
            "robot": old.robot,
            "keepout": old.keepout,
            **changes,
        }
        grid = arguments["map"]
        goals = {
            name: goal
            for name, goal in self._goals.items()
            if grid is None or grid.get_cell(*goal[:2]) is not None
        }
        self.navigator = Navigator(**arguments, settings=old.settings, goals=goals)
        self._goal_id = None


def _decode_grid(request: GridRequest, payload: bytes) -> Map:
    if not payload or len(payload) % request.width:
        raise InputError(f"its {len(payload)} cells do not fill rows of width {request.width}")
    values = np.frombuffer(payload, np.int8).reshape(-1, request.width)
    cells = values.clip(UNKNOWN, OCCUPIED)
    if request.type == "map":
        cells[:] = UNKNOWN
        cells[(values >= 0) & (values <= _MAX_FREE_PERCENT)] = FREE
        cells[values >= _MIN_OCCUPIED_PERCENT] = OCCUPIED
    # The message stores the resolution as float32.
    return Map(request.type, cells, float(f"{request.resolution:.6g}"), Pose2D(*request.origin))


def _has_same_obstacles(published: Map, current: Map | None) -> bool:
    """Return whether `published` is a map server's reading of the file behind `current`.

    `current` is then kept: a map server may read unexplored space as free, and it publishes the
    origin's yaw whether or not the user chose to apply it.
    """
    return (
        current is not None
        and math.isclose(published.resolution, current.resolution, rel_tol=1e-5)
        and math.dist(published.origin[:2], current.origin[:2]) < current.resolution / 10
        and np.array_equal(published.cells == OCCUPIED, current.cells == OCCUPIED)
    )
