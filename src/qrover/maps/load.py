"""Loading a map by file path or built-in name."""

from pathlib import Path

from qrover.core.errors import InputError, format_unknown_name
from qrover.core.validation import to_builtin
from qrover.maps.builtin import BUILTIN_MAPS, rasterize_builtin_map
from qrover.maps.grid import Map, Pose2D
from qrover.maps.image import OccupancyThresholds, read_cells
from qrover.maps.movingai import read_movingai
from qrover.maps.origin_yaw import check_yaw_is_resolved, resolve_yaw
from qrover.maps.ros import read_ros


def load_map(source: str | Path, resolution: float | None = None, yaw: str | None = None) -> Map:
    """Read a built-in map, a ROS map's .yaml, a MovingAI .map, or an image.

    The last two require `resolution`, in metres per pixel. In a bare image white is free, and the
    lower-left corner is (0, 0). `yaw` is "apply" or "ignore": whether the yaw of a ROS map's
    origin rotates the grid. Without it the yaw is applied, but tasks and navigators reject the map
    if that moves a free cell by more than one pixel.
    """
    return resolve_yaw(_read_map(source, resolution, yaw), yaw)


def resolve_map(
    source: str | Path | Map, resolution: float | None = None, yaw: str | None = None
) -> Map:
    """Return the map to learn or drive on: as `load_map`, but an ambiguous yaw is an error."""
    if not isinstance(source, Map):
        source = _read_map(source, resolution, yaw)
    elif resolution is not None and to_builtin(resolution) != source.resolution:
        raise InputError(
            f"`resolution={resolution}` conflicts with the resolution {source.resolution:g} of "
            f"the Map {source.name!r}; omit it"
        )
    grid = resolve_yaw(source, yaw)
    check_yaw_is_resolved(grid)
    return grid


def _read_map(source: str | Path, resolution: float | None, yaw: str | None) -> Map:
    if not isinstance(source, str | Path):
        raise InputError(f"map must be a file path, a built-in name or a Map, got {source!r}")
    path = Path(source).expanduser()
    suffix = path.suffix.lower()
    if source not in BUILTIN_MAPS and not path.is_file():
        if path.is_dir():
            raise InputError(f"{path} is a directory; name the map's .yaml, .map or image file")
        if suffix or len(path.parts) > 1:
            raise InputError(f"there is no file {path}; check the path")
        raise InputError(format_unknown_name("file or built-in map", str(source), BUILTIN_MAPS))
    if source in BUILTIN_MAPS or suffix in (".yaml", ".yml"):
        if resolution is not None:
            raise InputError(f"{source} states its own resolution; omit `resolution=`")
        return rasterize_builtin_map(str(source)) if source in BUILTIN_MAPS else read_ros(path, yaw)
    if resolution is None:
        raise InputError(
            f"{path} states no resolution; name the map's .yaml if it has one, "
            "or give `resolution=` in metres per pixel, such as 0.05"
        )
    if suffix == ".map":
        return read_movingai(path, resolution)
    thresholds = OccupancyThresholds(negate=False, occupied_thresh=0.65, free_thresh=0.196)
    return Map(path.stem, read_cells(path, thresholds), resolution, Pose2D())
