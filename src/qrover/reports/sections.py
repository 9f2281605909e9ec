"""The part of a report that depends on the kind of task, and the registry of its builders."""

import importlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from qrover.core.errors import InputError

# For each kind of task, a module that defines `simulate_section(run)` and
# `simulate_animation(run)`. Other kinds get a report without a section, and no animation.
_REPORT_MODULES = {
    "navigation": "qrover.reports.navigation_report",
    "mapless": "qrover.reports.mapless_report",
    "point_goal": "qrover.reports.point_goal_report",
}


class RunLike(Protocol):
    """The attributes of a `Run` that reports read."""

    result: Any
    settings: Any
    task: Any
    policy: Any
    q: Any


class GifSource(Protocol):
    def write_gif(self, path: Path) -> None: ...


class TaskSection(NamedTuple):
    """Plain values, from which a page is rendered without any simulation.

    `template` is included with `values` as its variable `section`. `failure_causes` are rows from
    `summarize_failures`. `remarks` are sentences for the summary. `reward_threshold` is the return
    at which the environment counts as solved.
    """

    template: str | None = None
    values: Mapping[str, Any] = {}
    failure_causes: Sequence[Mapping[str, Any]] = ()
    remarks: Sequence[str] = ()
    reward_threshold: float | None = None
    controller_name: str = "policy"


def simulate_report_section(run: RunLike) -> TaskSection:
    """Simulate the episodes that the report of `run` shows."""
    if module_name := _REPORT_MODULES.get(run.task.kind):
        section: TaskSection = importlib.import_module(module_name).simulate_section(run)
        return section
    env_spec = getattr(getattr(run.task, "env", None), "spec", None)
    return TaskSection(reward_threshold=env_spec and env_spec.reward_threshold)


def check_has_animation(task_metadata: Mapping[str, Any]) -> None:
    if task_metadata["kind"] not in _REPORT_MODULES:
        name = task_metadata["name"]
        raise InputError(f"only a robot task can be animated, and {name} is not one")


def simulate_animation(run: RunLike) -> GifSource:
    """Simulate the episodes that the GIF of `run` shows."""
    module = importlib.import_module(_REPORT_MODULES[run.task.kind])
    animation: GifSource = module.simulate_animation(run)
    return animation
