"""The grids of the MovingAI pathfinding benchmarks."""

import re
from pathlib import Path

import numpy as np

from qrover.core.errors import InputError
from qrover.core.file_io import read_bytes
from qrover.maps.grid import FREE, MAX_PIXELS, OCCUPIED, Map, Pose2D, check_pixel_count

_HEADER = re.compile(r"\s*type\s+\w+\s+height\s+(\d{1,9})\s+width\s+(\d{1,9})\s+map\s", re.I)
_FREE_SYMBOLS, _OCCUPIED_SYMBOLS = ".GS", "@OTW"  # Swamp can be entered from ground; water cannot.


def read_movingai(path: Path, resolution: float) -> Map:
    """Read a .map file, with its lower-left corner at (0, 0) and y upward."""
    text = read_bytes(path, 2 * MAX_PIXELS).decode("utf-8-sig", errors="replace")
    header = _HEADER.match(text)
    if header is None:
        raise InputError(
            f"{path} is not a MovingAI map: it should be UTF-8 text that starts with the lines "
            "`type octile`, `height H`, `width W` and `map`"
        )
    height, width = map(int, header.groups())
    check_pixel_count(path, height, width)
    rows = text[header.end() :].split()
    if len(rows) != height or not rows:
        raise InputError(
            f"{path} has {len(rows)} rows but its header says {height}; is the file truncated?"
        )
    for row_number, row in enumerate(rows, 1):
        if invalid := set(row) - set(_FREE_SYMBOLS + _OCCUPIED_SYMBOLS):
            raise InputError(
                f"{path}: row {row_number} holds {min(invalid)!r}; "
                f"expected one of {_FREE_SYMBOLS + _OCCUPIED_SYMBOLS}"
            )
        if len(row) != width:
            raise InputError(
                f"{path}: row {row_number} has {len(row)} cells but the header says {width}; "
                "is the file truncated?"
            )
    codes = np.frombuffer("".join(reversed(rows)).encode(), np.uint8).reshape(height, width)
    values = np.full(256, OCCUPIED, np.int8)
    values[list(_FREE_SYMBOLS.encode())] = FREE
    return Map(path.stem, values[codes], resolution, Pose2D())
