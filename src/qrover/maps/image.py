"""Conversion of an image to occupancy values, by the rules of ROS's map servers."""

import warnings
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import numpy as np
from PIL import Image, UnidentifiedImageError
from pydantic import BaseModel, BeforeValidator, Field

from qrover.core.arrays import Array
from qrover.core.errors import InputError, warn
from qrover.maps.grid import FREE, MAX_PIXELS, OCCUPIED, UNKNOWN, check_pixel_count

UNEXPLORED_GRAY = 205  # What both ROS map savers write for unknown space.
_UNEXPLORED_TOLERANCE = 24  # Half the distance to the savers' value for free space, 254.
_FORMATS = ("PPM", "PNG", "BMP", "JPEG", "GIF", "TIFF")  # For some others Pillow runs a program.


class OccupancyThresholds(BaseModel):
    """The keys of a ROS map file that convert a gray level to an occupancy value."""

    negate: bool
    occupied_thresh: float = Field(ge=0, le=1)
    free_thresh: float = Field(ge=0, le=1)
    mode: Annotated[
        Literal["trinary", "scale", "raw"], BeforeValidator(lambda mode: str(mode).lower())
    ] = "trinary"


class _GrayImage(NamedTuple):
    """`levels` is (rows, columns), from 0 for black to `level_count` - 1 for white."""

    levels: Array
    level_count: int
    opaque_mask: Array | None
    is_lossy: bool


def read_cells(path: Path, thresholds: OccupancyThresholds) -> Array:
    """Read an image as `Map.cells`: int8 (rows, columns), with row 0 at the bottom."""
    image = _read_gray_image(path)
    gray = np.linspace(0, 255, image.level_count)
    if thresholds.mode == "raw":
        values = np.where(gray.round() <= OCCUPIED, gray.round(), UNKNOWN)
    else:
        values = _apply_thresholds(gray, thresholds)
    if thresholds.mode != "raw" and not thresholds.negate:
        unexplored = _find_unexplored_levels(image, gray, values, thresholds.mode)
        if _contains_any(image, unexplored & (values == FREE)):
            warn(
                f"{path.name}: gray at or near {UNEXPLORED_GRAY} marks unexplored space, so it is "
                f"read as unknown, although free_thresh {thresholds.free_thresh:g} makes it free"
            )
        values[unexplored] = UNKNOWN
    cells: Array = values.astype(np.int8)[image.levels]
    if image.opaque_mask is not None:
        cells[~image.opaque_mask] = UNKNOWN
    return cells[::-1].copy()


def _apply_thresholds(gray: Array, thresholds: OccupancyThresholds) -> Array:
    """Return the occupancy value of each gray level. Thresholds are inclusive, as in Nav2."""
    occupancy = ((gray if thresholds.negate else 255 - gray) / 255).round(12)
    low, high = thresholds.free_thresh, thresholds.occupied_thresh
    graded = np.interp(occupancy, (low, high), (FREE, OCCUPIED)).round()
    between = graded if thresholds.mode == "scale" else UNKNOWN
    return np.where(occupancy >= high, OCCUPIED, np.where(occupancy <= low, FREE, between))


def _find_unexplored_levels(image: _GrayImage, gray: Array, values: Array, mode: str) -> Array:
    """Return a mask of the gray levels that mean unknown space, whatever their `values`.

    Compression and resampling spread `UNEXPLORED_GRAY` over its neighbors. Those count too in a
    JPEG, and in a trinary map whose thresholds do not tell its unexplored pixels from free ones.
    """
    offset = np.abs(gray.round() - UNEXPLORED_GRAY)
    exact: Array = offset == 0
    is_threshold_too_high = mode == "trinary" and (values[exact] == FREE).all()
    if image.is_lossy or (is_threshold_too_high and _contains_any(image, offset <= 1)):
        exact |= (offset <= _UNEXPLORED_TOLERANCE) & (values == FREE)
    return exact


def _contains_any(image: _GrayImage, level_mask: Array) -> bool:
    return bool(level_mask.any() and level_mask[image.levels].any())


def _read_gray_image(path: Path) -> _GrayImage:
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=_FORMATS) as image:
            check_pixel_count(path, image.height, image.width)
            return _convert_to_gray(image, path)
    except InputError:
        raise
    except Image.DecompressionBombError:
        raise InputError(
            f"{path} has more than {MAX_PIXELS:,} pixels; crop it or scale it down"
        ) from None
    except UnidentifiedImageError:
        raise InputError(f"{path} is not a readable image; save it as PGM, PNG or BMP") from None
    except (OSError, ValueError, SyntaxError) as error:
        raise InputError(f"{path} is cut short or damaged ({error}); save it again") from None


def _convert_to_gray(image: Image.Image, path: Path) -> _GrayImage:
    if image.mode == "F" or (image.mode == "I" and image.format == "TIFF"):
        sample_type = "floating-point" if image.mode == "F" else "signed or 32-bit integer"
        raise InputError(
            f"{path} has {sample_type} pixels, which define no value for white; "
            "save it with 8 or 16 unsigned bits per channel"
        )
    is_lossy = image.format in ("JPEG", "MPO") or "jpeg" in str(image.info.get("compression"))
    if image.mode.startswith("I"):  # 16 bits, which Pillow's conversions would clip.
        levels = np.asarray(image).clip(0, 65535)
        return _GrayImage(levels, 65536, levels != image.info.get("transparency", -1), is_lossy)
    if image.mode == "L" and not image.has_transparency_data:
        return _GrayImage(np.asarray(image), 256, None, is_lossy)
    red, green, blue, alpha = np.moveaxis(np.asarray(image.convert("RGBA")), 2, 0)
    return _GrayImage(red.astype(np.uint16) + green + blue, 3 * 255 + 1, alpha == 255, is_lossy)
