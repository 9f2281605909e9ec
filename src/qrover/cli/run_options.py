"""The options that `train` and `tune` share, as one parameter of each."""

import functools
import inspect
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from qrover.cli import options as o
from qrover.runs.default_paths import reserve_default_directory
lazy from qrover.tasks.task import Task


@dataclass
class RunOptions:
    task_name: o.TaskName
    goal: o.Goal = None
    any_goal: o.AnyGoal = False
    goals: o.Goals = None
    keepout: o.Keepout = None
    on: o.Maps = None
    robot: o.RobotName = None
    resolution: o.Resolution = None
    yaw: o.Yaw = None
    keywords: o.Keywords = None
    learner: o.LearnerName = None
    assignments: o.Assignments = None
    settings_file: o.SettingsFile = None
    steps: o.Steps = None
    seed: o.Seed = 0
    out: o.Out = None
    overwrite: o.Overwrite = False
    as_json: o.Json = False

    def parse_settings(self) -> dict[str, Any]:
        return o.parse_settings(self.settings_file, self.assignments)

    def parse_task(self) -> Task:
        return o.parse_task(
            self.task_name, self.keywords, goal=self.goal, any_goal=self.any_goal,
            goals=self.goals, keepout=self.keepout, on=self.on, robot=self.robot,
            resolution=self.resolution, yaw=self.yaw,
        )  # fmt: skip

    def reserve_directory(self, task: Task, resume: bool = False) -> AbstractContextManager[Path]:
        if self.out:
            return nullcontext(self.out.expanduser())
        return reserve_default_directory(task.name, resume)


def expand_run_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of `RunOptions` in place of the first parameter of `command`."""
    shared = inspect.signature(RunOptions).parameters

    @functools.wraps(command)
    def run_command(**values: Any) -> None:
        command(RunOptions(**{name: values.pop(name) for name in shared}), **values)

    _, *own = inspect.signature(command).parameters.values()
    run_command.__signature__ = inspect.Signature([*shared.values(), *own])  # type: ignore[attr-defined]
    return run_command
