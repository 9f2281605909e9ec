"""The robot specification: body, discrete actions, velocity limits, range sensor and errors."""

import itertools
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
import yaml
from pydantic import Field, field_validator, model_validator

from qrover.core.errors import InputError, format_unknown_name
from qrover.core.validation import StrictModel, read_yaml, validate_model

FORWARD, LEFT, RIGHT = 0, 1, 2
ACTIONS = np.array([FORWARD, LEFT, RIGHT])
DEFAULT_ROBOT = "turtlebot3"
ROBOTS = {path.stem: path for path in sorted((Path(__file__).parent / "robots").glob("*.yaml"))}

type Point = tuple[float, float]
Coordinate = Annotated[float, Field(ge=-5, le=5)]


class Robot(StrictModel):
    """A differential-drive robot. Errors are standard deviations.

    The field defaults are the TurtleBot3 Burger's. `load_robot` adapts them to the keys given.
    """

    name: str = "robot"

    # Body. With a footprint, radius_m is its circumscribed radius.
    radius_m: float = Field(0.10, ge=0.01, le=5)
    footprint: tuple[tuple[Coordinate, Coordinate], ...] | None = Field(None, max_length=64)
    axle_m: float = 0  # Distance from the center back to the axis of rotation.

    # Discrete actions.
    step_m: float = Field(0.10, ge=0.005)
    turn_deg: float = Field(10, ge=1, le=90)

    # Goal tolerances.
    arrival_m: float = Field(0.25, gt=0, le=1000)
    arrival_deg: float = Field(5, ge=0.5, le=180)

    # Velocity control.
    max_linear_mps: float = Field(0.22, ge=0.01, le=10)
    max_reverse_mps: float = Field(0.10, ge=0, le=10)
    max_angular_radps: float = Field(2.84, ge=0.05, le=30)
    max_linear_accel_mps2: float = Field(2.5, ge=0.01, le=100)
    max_angular_accel_radps2: float = Field(3.2, ge=0.01, le=500)
    latency_s: float = Field(0.15, ge=0, le=2)
    control_period_s: float = Field(0.1, ge=0.005, le=0.5)

    # Range sensor: a lidar, or one sonar for each of beams_deg if beam_width_deg is positive.
    beams_deg: tuple[float, ...] = Field(tuple(map(float, range(0, 360, 15))), max_length=3600)
    beam_width_deg: float = Field(0, ge=0, le=120)
    range_min_m: float = Field(0.12, ge=0, le=5)
    range_m: float = Field(3.5, gt=0, le=1000)
    lidar_fov_deg: float = Field(360, ge=10, le=360)
    lidar_x_m: Coordinate = 0
    lidar_y_m: Coordinate = 0
    lidar_yaw_deg: float = Field(0, ge=-360, le=360)
    lidar_upside_down: bool = False  # Scan angles increase clockwise, seen from above.
    zero_is_no_return: bool = False  # The driver sends 0 where nothing is in range.

    # Errors.
    slip: float = Field(0.10, ge=0, le=0.25)  # As a fraction of each move.
    position_error_m: float = Field(0.02, ge=0)
    heading_error_deg: float = Field(2, ge=0, le=45)
    range_error_m: float = Field(0.015, ge=0, le=1000)
    error_correlation_s: float = Field(5, ge=0, le=3600)  # Time constant of the pose error.

    @property
    def border_m(self) -> float:
        """Padding around the free space that no discrete step can cross, at any slip."""
        return 2 * (self.radius_m + self.step_m)

    @property
    def has_lidar(self) -> bool:
        """False if the only range sensors are the sonars of `beams_deg`."""
        return self.beam_width_deg == 0

    @field_validator("footprint", mode="before")
    @classmethod
    def _parse_footprint(cls, value: Any) -> Any:
        """Accept Nav2's quoted list, and its empty list for no footprint."""
        if isinstance(value, str):
            try:
                value = yaml.load(value, yaml.BaseLoader) if len(value) < 5000 else value
            except yaml.YAMLError, RecursionError:
                raise ValueError("must be a list of vertices, [[x, y], ...]") from None
        if isinstance(value, np.ndarray):
            value = value.tolist()
        return None if value in ([], (), "null") else value

    @field_validator("footprint")
    @classmethod
    def _check_footprint(cls, vertices: tuple[Point, ...] | None) -> tuple[Point, ...] | None:
        if vertices is None:
            return None
        # A repeated vertex, such as the first one given again at the end, adds no edge.
        edges = [(a, b) for a, b in itertools.pairwise((*vertices, vertices[0])) if a != b]
        if any(_do_edges_cross(*pair) for pair in itertools.combinations(edges, 2)):
            raise ValueError("must list its vertices in order around the body, with no crossing")
        if abs(sum(_compute_cross_product((0, 0), *edge) for edge in edges)) / 2 < 4e-4:
            raise ValueError("must be a polygon of at least 3 vertices and 4 cm², in metres")
        return tuple(start for start, _ in edges)

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        for name, limit, reason in (
            ("step_m", 2 * self.radius_m, "the body's width, or a step could cross a wall"),
            ("step_m", 2 * self.arrival_m, "twice arrival_m, or a step could skip the goal"),
            ("axle_m", self.radius_m, "radius_m"),
            ("position_error_m", 2 * self.radius_m, "the body's width"),
        ):
            if abs(value := getattr(self, name)) > limit:
                raise ValueError(f"{name} must be at most {limit:g} ({reason}), got {value:g}")
        if "range_min_m" in self.model_fields_set and self.range_min_m >= self.range_m:
            raise ValueError(
                f"range_min_m must be less than range_m ({self.range_m:g}), "
                f"got {self.range_min_m:g}"
            )
        if self.footprint and abs(self.radius_m - _compute_circumradius(self.footprint)) > 1e-3:
            raise ValueError(
                f"radius_m must be the footprint's circumscribed radius "
                f"({_compute_circumradius(self.footprint):.3f}), got {self.radius_m:g}; "
                "give only one of radius_m and footprint"
            )
        if not self.has_lidar and not self.beams_deg:
            raise ValueError("beams_deg must list at least one sonar if beam_width_deg is positive")
        return self


def load_robot(source: str | Path | Robot | Mapping[str, Any] | None) -> Robot:
    """Return a built-in robot by name, or the robot of a YAML file or a mapping.

    An omitted key takes the TurtleBot3's value, reduced where that would be invalid or unsafe
    together with the keys that are given.
    """
    if isinstance(source, Robot):
        return source
    if isinstance(source, Mapping):
        return _create_robot(dict(source), "robot: ")
    source = source or DEFAULT_ROBOT
    if not isinstance(source, str | Path):
        raise InputError(f"robot must be a name, a path or a dict, got {source!r:.80}")
    path = ROBOTS.get(str(source), Path(source).expanduser())
    if not path.suffix and not path.is_file():
        raise InputError(format_unknown_name("robot or robot file", str(source), ROBOTS))
    return _create_robot({"name": path.stem} | read_yaml(path), f"{path}: ")


class _PartialRobot(Robot):
    """Checks each key alone, so that the omitted keys can be derived from the parsed values."""

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        return self


def _create_robot(values: dict[str, Any], error_prefix: str) -> Robot:
    partial = validate_model(_PartialRobot, values, error_prefix)
    radius = partial.radius_m
    if partial.footprint:
        # As in Nav2, a footprint overrides a radius. A larger radius is reported as a conflict.
        circumradius = _compute_circumradius(partial.footprint)
        radius = max(radius, circumradius) if "radius_m" in values else circumradius
    derived = {
        "step_m": max(min(partial.step_m, 2 * radius, 2 * partial.arrival_m), 0.005),
        "position_error_m": min(partial.position_error_m, 2 * radius),
        "max_reverse_mps": min(partial.max_reverse_mps, partial.max_linear_mps),
        "range_min_m": min(partial.range_min_m if partial.has_lidar else 0.02, partial.range_m / 4),
    }
    default = Robot.model_validate({})
    if radius > default.radius_m or partial.max_linear_mps > default.max_linear_mps:
        # A larger or faster robot is unlikely to brake or turn as quickly as a TurtleBot3.
        derived |= {
            "max_linear_accel_mps2": 0.8,
            "max_angular_accel_radps2": 2.0,
            "max_angular_radps": min(max(0.4 / radius, 0.5), 2.0),
        }
    return validate_model(Robot, derived | values | {"radius_m": radius}, error_prefix)


def _compute_circumradius(vertices: tuple[Point, ...]) -> float:
    return max(math.hypot(*vertex) for vertex in vertices)


def _compute_cross_product(origin: Point, a: Point, b: Point) -> float:
    return (a[0] - origin[0]) * (b[1] - origin[1]) - (a[1] - origin[1]) * (b[0] - origin[0])


def _do_edges_cross(first: tuple[Point, Point], second: tuple[Point, Point]) -> bool:
    """Return whether each edge has its ends strictly on opposite sides of the other."""
    return all(
        _compute_cross_product(*edge, other[0]) * _compute_cross_product(*edge, other[1]) < -1e-18
        for edge, other in ((first, second), (second, first))
    )
