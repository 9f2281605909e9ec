"""Keeps the navigator's clock, and decides when its scans count as failed. Imports no Numba."""

import math

from qrover.control.command import Command

SCAN_TIMEOUT_S = 0.5
_CONTRADICTION_TIMEOUT_S = 2.0
_MAX_CALL_INTERVAL_S = 1.0  # A longer interval, or a negative one, is a jump in time.
_MAX_JUMP_S = 60.0  # The clock advances by at most this much in a jump.
_TIME_TOLERANCE_S = 1e-6


class InputMonitor:
    """`clock` is in seconds since the first call, and never runs backward."""

    def __init__(self) -> None:
        self.clock = 0.0
        self._last_time: float | None = None
        self._contradiction_clock = math.inf  # Since when scans have contradicted the map.
        self.invalidate_scans("no scan has arrived yet")

    def advance_clock(self, time: float) -> float | None:
        """Return the seconds since the last call, or None after a jump in time."""
        elapsed = 0.0 if self._last_time is None else time - self._last_time
        self._last_time = time
        if 0 <= elapsed <= _MAX_CALL_INTERVAL_S:
            self.clock += elapsed
            return elapsed
        self.clock += min(max(elapsed, _MAX_CALL_INTERVAL_S), _MAX_JUMP_S)
        self._contradiction_clock = math.inf
        return None

    def record_scan(self, age: float) -> None:
        """Note a valid scan that was taken `age` seconds ago."""
        self._scan_clock = self.clock - age
        self._scan_problem = f"no scan has arrived for {SCAN_TIMEOUT_S:g} s"

    def record_empty_scan(self, cause: str) -> None:
        """Note a scan with no usable readings. It is a fault only if no valid one follows."""
        self._scan_problem = f"no valid scan for {SCAN_TIMEOUT_S:g} s: {cause}"

    def invalidate_scans(self, cause: str) -> None:
        """Report a fault until the next valid scan."""
        self._scan_clock, self._scan_problem = -math.inf, cause

    def record_alignment(self, is_contradiction: bool) -> None:
        """Note whether the latest scan contradicts the map."""
        start = min(self._contradiction_clock, self.clock)
        self._contradiction_clock = start if is_contradiction else math.inf

    def get_fault(self) -> Command | None:
        """Return the fault if scans have stopped, or have long contradicted the map."""
        now = self.clock + _TIME_TOLERANCE_S
        if now - self._scan_clock > SCAN_TIMEOUT_S:
            return Command(0.0, 0.0, "sensor_fault", self._scan_problem)
        if now - self._contradiction_clock > _CONTRADICTION_TIMEOUT_S:
            message = (
                f"scans have contradicted the map for {_CONTRADICTION_TIMEOUT_S:g} s; "
                "check the pose and the lidar's mounting"
            )
            return Command(0.0, 0.0, "localization_fault", message)
        return None
