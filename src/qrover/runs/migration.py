"""Upgrading what an earlier format stored, as it is read. The files stay unchanged."""

from collections.abc import Mapping
from typing import Any

from qrover.core.arrays import Array
from qrover.encoders.scan_sectors import rename_indexed_beams


def upgrade_policy_arrays(arrays: dict[str, Array], result: Mapping[str, Any]) -> dict[str, Array]:
    """Return the arrays of policy.npz in the current format. `result` is the run's result.json."""
    if result["format"] == 1 and str(arrays["encoder"]) == "zones":
        # Format 1 numbered the beams in the robot's order, where they are now named by angle.
        return rename_indexed_beams(arrays, result["task"]["robot"]["beams_deg"])
    return arrays
