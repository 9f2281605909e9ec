"""The names of range readings. A name states which directions of a scan the reading covers.

`range_k` is the nearest echo within 7.5° of k × 15°. Any other sector is named by its bounds, as
in `range_30to60deg`. Angles are those of the sensor's own scan.
"""

import math
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from qrover.core.arrays import Array

SECTOR_COUNT = 24
SECTOR_WIDTH_DEG = 360 / SECTOR_COUNT
_NUMBER = r"(-?\d{1,3}(?:\.\d{1,3})?)"
_NAME_PATTERN = re.compile(rf"range_(?:(1?\d|2[0-3])|{_NUMBER}to{_NUMBER}deg)")


class Sector(NamedTuple):
    angle_deg: float  # Of its center.
    width_deg: float = SECTOR_WIDTH_DEG

    @property
    def name(self) -> str:
        angle = math.remainder(round(self.angle_deg, 3), 360)
        if self.width_deg == SECTOR_WIDTH_DEG and angle % SECTOR_WIDTH_DEG == 0:
            return f"range_{round(angle / SECTOR_WIDTH_DEG) % SECTOR_COUNT}"
        low, high = (round(angle + side * self.width_deg / 2, 3) + 0.0 for side in (-1, 1))
        return f"range_{low:g}to{high:g}deg"


def parse_sector(name: object) -> Sector | None:
    """Return the sector that `name` states, or None if it is no range's name."""
    if not (match := isinstance(name, str) and _NAME_PATTERN.fullmatch(name)):
        return None
    if match[1]:
        return Sector(math.remainder(int(match[1]) * SECTOR_WIDTH_DEG, 360))
    low, high = float(match[2]), float(match[3])
    return Sector((low + high) / 2, high - low) if low <= high else None


def rename_indexed_beams(
    arrays: Mapping[str, Array], beams_deg: Sequence[float]
) -> dict[str, Array]:
    """Return a scan policy's arrays with its ranges named by angle.

    In a policy saved without `beam_angles_deg`, `range_k` is the beam at `beams_deg[k]`.
    """
    if "beam_angles_deg" in arrays:
        return dict(arrays)
    names = {f"range_{index}": Sector(angle).name for index, angle in enumerate(beams_deg)}
    inputs = arrays["inputs"].astype(str).tolist()
    return {**arrays, "inputs": np.array(inputs[:2] + [names[name] for name in inputs[2:]], "S")}
