"""Linear axis scales, for the charts that are drawn without Matplotlib."""

import math
from collections.abc import Callable
from typing import NamedTuple, Self

from qrover.core.arrays import Array


class Scale(NamedTuple):
    """Maps values from `low` to `high` to positions from `start` to `end`."""

    low: float
    high: float
    start: float
    end: float

    @classmethod
    def with_margin(cls, low: float, high: float, start: float, end: float) -> Self:
        """Return a scale with a margin beyond `low` and `high`."""
        margin = max(0.07 * (high - low), 1e-5 * abs(high)) or 1
        return cls(low - margin, high + margin, start, end)

    def to_position[Value: (float, Array)](self, value: Value) -> Value:
        return self.start + (value - self.low) / (self.high - self.low) * (self.end - self.start)

    def get_ticks(
        self, format_label: Callable[[float], str] = "{:g}".format, spacing: float = 45
    ) -> list[tuple[float, str]]:
        """Return the (position, label) of round values, at least `spacing` apart in position."""
        min_step = (self.high - self.low) * spacing / max(abs(self.end - self.start), spacing)
        power = 10 ** math.floor(math.log10(min_step))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= min_step)
        indices = range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        return [(round(self.to_position(i * step), 2), format_label(i * step)) for i in indices]
