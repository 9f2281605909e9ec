"""The limit on the flash size of a tuned policy's C export.

A table's packed size is known only after training. So a trial's settings are coarsened until an
estimate fits, each measured size calibrates later estimates, and an oversized trial never wins.
"""

import math

from qrover.core.errors import InputError
from qrover.core.settings import Settings
from qrover.export.layout import BIN_CODE_SIZE, CODE_SIZE
from qrover.export.sizes import format_size
from qrover.tasks.hints import TuningHints
from qrover.tuning.search_space import ConstrainedSearchSpace

_SAFETY_FACTOR = 1.04  # For the error of an estimate.


class SizeConstraint:
    def __init__(self, max_size: int, hints: TuningHints, space: ConstrainedSearchSpace) -> None:
        self.max_size, self._hints, self._space = max_size, hints, space
        self._measured_sizes: dict[float, int] = {}  # The latest, by estimated table bytes.
        self._code_size = CODE_SIZE if hints.is_table_dense else BIN_CODE_SIZE
        if max_size <= self._code_size:
            raise InputError(
                f"no policy fits in {format_size(max_size)}, since its code alone may take "
                f"{format_size(self._code_size)}; raise `max_size=`, with a unit as in 64KB"
            )

    def fit(self, settings: Settings) -> Settings:
        """Return the nearest settings that are likely to fit, within the user's constraints."""
        while self._estimate_flash_bytes(settings) > self.max_size:
            if not (coarser := self._coarsen_settings(settings)):
                break
            settings = coarser
        return settings

    def record_size(self, settings: Settings, size: int) -> None:
        """Calibrate the estimates with a measured `size` in bytes."""
        self._measured_sizes[self._hints.estimate_table_bytes(settings)] = size

    def check_size(self, settings: Settings, size: int, is_final: bool) -> None:
        """Raise `InputError` if the best trial is too large and no later one could fit."""
        if size <= self.max_size:
            return
        can_coarsen = self._coarsen_settings(settings) is not None
        if can_coarsen and not is_final:
            return
        hint = "raise `max_size=`"
        if can_coarsen:
            hint += ", or `steps=`"
        elif self._space.fixed:
            hint += ", or fix fewer settings"
        raise InputError(
            f"no policy fits in {format_size(self.max_size)}: "
            f"the smallest took {format_size(size)}; {hint}"
        )

    def _estimate_flash_bytes(self, settings: Settings) -> float:
        table_bytes = self._hints.estimate_table_bytes(settings)
        if not self._measured_sizes:
            scale = float(self._hints.is_table_dense)
        else:
            nearest = min(self._measured_sizes, key=lambda key: abs(math.log(key / table_bytes)))
            scale = (self._measured_sizes[nearest] - self._code_size) / nearest
        return self._code_size + _SAFETY_FACTOR * scale * table_bytes

    def _coarsen_settings(self, settings: Settings) -> Settings | None:
        estimate = self._hints.estimate_table_bytes
        for change in self._hints.get_coarser_settings(settings):
            coarser = self._space.apply_constraints(settings | change)
            if estimate(coarser) < estimate(settings):
                return coarser
        return None
