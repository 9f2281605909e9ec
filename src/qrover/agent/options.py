"""An agent's options, and the part of its state that is not in arrays."""

import math
from dataclasses import dataclass, field
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from qrover.agent.sensor_spec import AUTO_BIN_COUNTS
from qrover.core.file_io import check_consistency
from qrover.core.validation import StrictModel
from qrover.selection.subsets import SensorSubset, union_sensors

FIRST_SELECTION_STEP = 12

Count = Annotated[int, Field(ge=0, lt=2**53)]


class AgentOptions(StrictModel):
    actions: int = Field(ge=1, le=1024)
    gamma: float = Field(ge=0, lt=1)
    seed: int = Field(ge=0)
    selector: Literal["predictive", "correlation", "none"]
    learner: Literal["model", "q"]
    epsilon: float = Field(ge=0, le=1)
    alpha: float = Field(gt=0, le=1)
    threshold: float = Field(ge=0, le=1)
    untried_first: bool | Literal["in order"]


@dataclass
class AgentState:
    selected_sensors: SensorSubset
    auto_bin_count: int  # Of each range that was declared without one.
    steps: Count = 0
    termination_count: Count = 0
    change_steps: list[Count] = field(default_factory=list)  # Where task changes were detected.
    last_switch_step: Count = 0  # Of `selected_sensors` or `auto_bin_count`.
    next_selection_step: int = FIRST_SELECTION_STEP
    # A reward outside this range triggers a selection.
    reward_range: tuple[float, float] = (-math.inf, math.inf)
    next_alarm_step: int = 0  # Earlier alarms are ignored.
    false_alarm_count: Count = 0
    pending_step: tuple[list[float], Count, Count] | None = None  # Observation, state and action.

    def check_bounds(self, sensor_count: int, state_count: int, action_count: int) -> None:
        """Raise `ValueError` if a loaded state does not fit an agent of these sizes."""
        check_consistency(
            self.selected_sensors == union_sensors(self.selected_sensors),
            set(self.selected_sensors) <= set(range(sensor_count)),
            self.auto_bin_count in AUTO_BIN_COUNTS,
            self.steps_since_change >= 0,
        )
        if self.pending_step:
            observation, state, action = self.pending_step
            check_consistency(
                len(observation) == sensor_count,
                ~np.isnan(observation),
                state < state_count,
                action < action_count,
            )

    @property
    def steps_since_change(self) -> int:
        return self.steps - (self.change_steps[-1] if self.change_steps else 0)
