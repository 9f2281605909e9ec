"""Tuning hints for a navigator."""

from dataclasses import dataclass

from qrover.tasks.hints import TuningHints
lazy from qrover.tasks.point_goal.task import PointGoal


@dataclass
class PointGoalHints(TuningHints):
    task: PointGoal

    is_training_free = True
