"""Tuning hints for the mapless task."""

from collections.abc import Iterator
from dataclasses import dataclass

from qrover.core.settings import Settings
from qrover.learning.learner import LearnerSpec
from qrover.robot.spec import Robot
from qrover.tasks.hints import TuningHints
from qrover.tasks.mapless.encoder_factory import build_scan_encoder
from qrover.tasks.mapless.settings import get_initial_candidates, limit_state_count

_THRESHOLD_BYTES = 600  # Of the scan encoder's arrays.
_STATES_PER_BYTE = 4


@dataclass
class MaplessHints(TuningHints):
    robot: Robot
    learner: LearnerSpec

    is_table_dense = True

    def get_initial_candidates(self) -> list[Settings]:
        return get_initial_candidates()

    def can_warm_start(self, parent: Settings, child: Settings) -> bool:
        # Transition counts include the rewards, and hold only for the encoder that produced them.
        changed = {name for name in child if child[name] != parent[name]}
        return not self.learner.is_model_based or changed <= self.learner.settings.keys()

    def fit_to_budget(self, settings: Settings, steps: int) -> Settings:
        return limit_state_count(self.robot, settings)

    def estimate_table_bytes(self, settings: Settings) -> float:
        state_count = build_scan_encoder(self.robot, settings).state_count
        return _THRESHOLD_BYTES + state_count / _STATES_PER_BYTE

    def get_coarser_settings(self, settings: Settings) -> Iterator[Settings]:
        for name, minimum in (("bins", 3), ("bearings", 3), ("sectors", 1), ("bins", 2)):
            yield {name: max(settings[name] - 1, minimum)}
