"""The result of a sensor selection, as plain values for printing, plotting and JSON."""

import math
from dataclasses import asdict, dataclass, field
from typing import Any

from qrover.core.errors import InputError, format_unknown_name

SELECTORS = ("predictive", "correlation")


def check_selector(selector: str) -> None:
    if selector not in SELECTORS:
        raise InputError(format_unknown_name("selector", selector, SELECTORS))


def format_column_name(column: str) -> str:
    """Return a column's name for use in a sentence: `7` becomes `column 7`."""
    return f"column {column}" if column.isdigit() else column


@dataclass(frozen=True)
class SensorScore:
    """One sensor's scores. For the `correlation` selector, both are its absolute correlation."""

    name: str
    chosen: bool
    importance: float  # The explained fraction of the target that is lost without this sensor.
    alone: float  # The fraction of the target that this sensor explains by itself.
    bins: int  # The length of its axis in a table.
    reason: str
    repeats: str | None = None  # The selected sensor that makes this one redundant.


@dataclass(frozen=True)
class Selection:
    """The scores of all sensors, in input order."""

    scores: tuple[SensorScore, ...]
    selector: str
    target: str
    rows: int
    explained: float | None = None  # For a log: the cross-validated fraction of the target.
    skipped: dict[str, str] = field(default_factory=dict)  # The reason for each excluded column.

    @property
    def sensors(self) -> list[str]:
        """The names of the selected sensors, in input order."""
        return [score.name for score in self.scores if score.chosen]

    @property
    def ranked(self) -> list[SensorScore]:
        """The selected sensors by importance, then the redundant ones, then the others."""
        return sorted(
            self.scores, key=lambda s: (not s.chosen, not s.repeats, -s.importance, -s.alone)
        )

    @property
    def states_before(self) -> int:
        """The state count of a table over all sensors."""
        return math.prod(score.bins for score in self.scores)

    @property
    def states_after(self) -> int:
        """The state count of a table over the selected sensors."""
        return math.prod(score.bins for score in self.scores if score.chosen)

    def to_dict(self) -> dict[str, Any]:
        """Return JSON values. State counts are logarithms, since they can overflow a float."""
        return {
            "sensors": self.sensors,
            **asdict(self),
            "log10_states_before": math.log10(self.states_before),
            "log10_states_after": math.log10(self.states_after),
        }

    def __repr__(self) -> str:
        return f"<Selection for {self.target!r}: {self.sensors} of {len(self.scores)} sensors>"
