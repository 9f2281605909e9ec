"""ROS occupancy maps: a YAML file that names an image."""

import math
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any, Literal

from pydantic import Field, FiniteFloat, field_validator

from qrover.core.errors import InputError, warn
from qrover.core.validation import read_yaml, validate_model
from qrover.maps.grid import Map, Pose2D
from qrover.maps.image import OccupancyThresholds, read_cells
from qrover.maps.origin_yaw import compute_yaw_displacement, resolve_yaw


class _MapMetadata(OccupancyThresholds):
    image: str = Field(min_length=1)
    resolution: FiniteFloat = Field(gt=0)
    origin: tuple[FiniteFloat, FiniteFloat, float]
    qrover_yaw: Literal["apply", "ignore"] | None = None

    @field_validator("origin", mode="before")
    @classmethod
    def _parse_origin(cls, origin: Any) -> Any:
        if not isinstance(origin, list) or len(origin) != 3:
            raise ValueError("should be [x, y, yaw], with points as decimal marks")
        return [*origin[:2], str(origin[2]).lower().replace(".nan", "nan")]


def read_ros(path: Path, yaw_mode: str | None = None) -> Map:
    """Read a ROS map. `yaw_mode` overrides the file's `qrover_yaw` key."""
    metadata = validate_model(_MapMetadata, read_yaml(path), f"{path}: ")
    if metadata.mode != "raw" and metadata.free_thresh > metadata.occupied_thresh:
        raise InputError(
            f"{path}: free_thresh {metadata.free_thresh:g} must not exceed occupied_thresh "
            f"{metadata.occupied_thresh:g}; are they swapped?"
        )
    x, y, yaw = metadata.origin
    if not math.isfinite(yaw):
        warn(f"{path.name}: the origin's yaw is not a number, so it is taken as 0")
        yaw = 0.0
    cells = read_cells(_find_image(path, metadata.image), metadata)
    grid = Map(path.stem, cells, metadata.resolution, Pose2D(x, y, yaw))
    grid = replace(grid, has_ambiguous_yaw=compute_yaw_displacement(grid) > grid.resolution)
    return resolve_yaw(grid, metadata.qrover_yaw if yaw_mode is None else yaw_mode)


def _find_image(path: Path, image: str) -> Path:
    """Return the image's path. Map savers often write a path that is on another machine."""
    stated_path = path.parent / image
    sibling_path = path.parent / PureWindowsPath(image).name  # Splits at / and \.
    if stated_path.is_file():
        return stated_path
    if sibling_path.is_file():
        warn(f"{path.name}: {image} does not exist, so {sibling_path} is used")
        return sibling_path
    searched = (
        str(stated_path) if stated_path == sibling_path else f"{stated_path}, or {sibling_path}"
    )
    raise InputError(f"{path}: cannot find its image {searched}; put it there or correct `image`")
