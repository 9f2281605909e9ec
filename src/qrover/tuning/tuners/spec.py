"""A tuner as the registry and `tune` see it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from qrover.core.errors import InputError
from qrover.tasks.task import Task
from qrover.tuning.study import Strategy, StudyConfig


class TunerSpec(NamedTuple):
    name: str
    strategies: Sequence[Strategy]  # In order of preference.
    default_learner: str | None = None  # None for the task's own default.
    # For a tuner that takes `generations`: a budget in steps that so many cannot exhaust.
    count_generation_steps: Callable[[Task, int], int] | None = None

    def select_strategy(self, config: StudyConfig) -> Strategy:
        """Return the first strategy that applies to `config`."""
        for strategy in self.strategies:
            if strategy.is_applicable(config):
                return strategy
        raise InputError(f"the tuner {self.name!r} cannot tune {config.task.name}; omit `tuner=`")
