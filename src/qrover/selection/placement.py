"""The result of a sonar placement, as plain values."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from qrover.core.file_io import write_yaml
from qrover.robot.spec import Robot

SEARCH, CORRELATION, EVEN_FRONT, EVEN_RING = "search", "correlation", "even_front", "even_ring"


class LayoutScore(NamedTuple):
    """Noisy test results of the policies trained with one layout.

    `success` and `gain` hold a mean over seeds and the bounds of its 95% interval.
    """

    method: str
    beams_deg: tuple[float, ...]
    success: tuple[float, float, float]
    collision: float
    gain: tuple[float, float, float]  # The searched layout's success minus this one's, by seed.
    success_by_seed: tuple[float, ...]


@dataclass(frozen=True)
class SensorPlacement:
    """`layouts` has a score for each sonar count and method. `robot` has the most sonars."""

    robot: Robot
    layouts: tuple[LayoutScore, ...]
    seeds: int
    train_steps: int

    def get_layouts(self, method: str) -> list[LayoutScore]:
        """Return the scores of one method, by ascending sonar count."""
        return [layout for layout in self.layouts if layout.method == method]

    def save(self, path: str | PathLike[str]) -> None:
        """Write `robot` as a robot file."""
        write_yaml(Path(path).expanduser(), self.robot.model_dump(mode="json", exclude_none=True))

    def to_dict(self) -> dict[str, Any]:
        return {
            "beams_deg": list(self.robot.beams_deg),
            "beam_width_deg": self.robot.beam_width_deg,
            "layouts": [layout._asdict() for layout in self.layouts],
            "seeds": self.seeds,
            "train_steps": self.train_steps,
        }
