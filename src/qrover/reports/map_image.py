"""A map as a palette image, and its placement in a page or an animation."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image

from qrover.core.arrays import Array
from qrover.maps.grid import FREE, UNKNOWN, Map
from qrover.reports.animation import Viewport
from qrover.reports.axes import Scale
from qrover.reports.svg import encode_png

COLOR_RAMP = ((140, 165, 215), (150, 198, 222), (180, 225, 205), (228, 242, 185), (255, 243, 170))
UNKNOWN_COLOR = (222, 222, 222)
RAMP_SIZE = 96  # The palette's first entries; the next four follow.
OCCUPIED_INDEX, UNKNOWN_INDEX, FREE_INDEX, KEEPOUT_INDEX = range(RAMP_SIZE, RAMP_SIZE + 4)
_FIXED_COLORS = ((35, 35, 35), UNKNOWN_COLOR, (255, 255, 255), (250, 205, 215))
_MAX_IMAGE_SIDE = 2500


def downsample_map(grid: Map) -> Map:
    """Merge cells so that no side exceeds `_MAX_IMAGE_SIDE`. Occupied cells take precedence."""
    factor = math.ceil(max(grid.cells.shape) / _MAX_IMAGE_SIDE)
    if factor == 1:
        return grid
    cells = grid.cells
    for axis, count in enumerate(cells.shape):
        cells = np.maximum.reduceat(cells, np.arange(0, count, factor), axis)
    return replace(grid, cells=cells, resolution=factor * grid.resolution)


def to_palette_indices(grid: Map, free_indices: Array | int = FREE_INDEX) -> Array:
    """Return uint8 (rows, columns) indices into `build_palette`; free cells get `free_indices`."""
    indices = np.where(grid.cells == FREE, free_indices, np.uint8(OCCUPIED_INDEX)).astype(np.uint8)
    indices[grid.cells == UNKNOWN] = UNKNOWN_INDEX
    return indices


def build_palette() -> Array:
    """Return uint8 (RAMP_SIZE + 4, 3) RGB colors."""
    stops = np.linspace(0, RAMP_SIZE - 1, len(COLOR_RAMP))
    ramp = [np.interp(range(RAMP_SIZE), stops, channel) for channel in np.transpose(COLOR_RAMP)]
    return np.vstack([np.transpose(ramp), _FIXED_COLORS]).astype(np.uint8)


def build_map_view(grid: Map, indices: Array) -> dict[str, Any]:
    """Return the argument of the macro in templates/map.html."""
    left, right, bottom, top = grid.bounds
    corner, u_point, v_point = (
        np.array([x - left, top - y])
        for x, y in map(grid.origin.to_map, (0.0, 1.0, 0.0), (0.0, 0.0, 1.0), strict=True)
    )
    matrix = (*(u_point - corner), *(v_point - corner), *corner)
    return {
        "x": Scale(left, right, 0, 100),
        "y": Scale(bottom, top, 100, 0),
        "extent": (right - left, top - bottom),
        "matrix": " ".join(f"{entry:.6f}" for entry in matrix),
        "size": grid.size,
        "image": encode_png(indices, build_palette()),
        "unknown_color": UNKNOWN_COLOR,
    }


def render_background(
    grid: Map, indices: Array, max_size: tuple[int, int] = (640, 480)
) -> tuple[Image.Image, Viewport]:
    """Return the map as an image of at most `max_size` pixels, aligned with the map frame."""
    left, right, bottom, top = grid.bounds
    scale = min(max_size[0] / (right - left), max_size[1] / (top - bottom))
    width, height = (math.ceil(scale * length) for length in grid.size)
    image = resize_grid(build_palette()[indices], width, height).rotate(
        math.degrees(grid.origin.yaw), Image.Resampling.BILINEAR, True, fillcolor=UNKNOWN_COLOR
    )
    origin_x = (image.width - scale * (left + right)) / 2
    origin_y = (image.height + scale * (bottom + top)) / 2
    return image, Viewport(origin_x, origin_y, scale, grid.origin)


def resize_grid(colors: Array, width: int, height: int) -> Image.Image:
    """Convert uint8 (rows, columns, 3), with row 0 at the bottom, to an image."""
    return Image.fromarray(colors[::-1]).resize((width, height), Image.Resampling.BOX)
