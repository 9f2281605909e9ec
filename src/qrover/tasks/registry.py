"""The kinds of task, and any task from a name, a file, an environment or a saved run."""

import inspect
import re
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, closing, nullcontext
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple

lazy import gymnasium

from qrover.core.arrays import Array
from qrover.core.errors import InputError
from qrover.maps.builtin import BUILTIN_MAPS
from qrover.maps.grid import Map
from qrover.tasks.task import Task
lazy from qrover.tasks.gym.task import Gym
lazy from qrover.tasks.mapless.task import Mapless
lazy from qrover.tasks.navigation.complexity import Complexity
lazy from qrover.tasks.navigation.task import Navigation
lazy from qrover.tasks.point_goal.task import PointGoal
lazy from qrover.tasks.sensor_benchmarks import SENSOR_BENCHMARKS

type TaskLike = Task | str | Path | Map | gymnasium.Env[Any, Any]

MapLike = str | Path | Map

GYM, MAPLESS = "gym:", "mapless"
_NAVIGATOR_OPTIONS = {"any_goal", "goals", "keepout"}


class TaskKind(NamedTuple):
    """`create(source, **options)` returns the task, or None if `source` is of another kind."""

    class_path: str
    create: Callable[..., Task | None]


def _create_gym_task(source: Any, keywords: Any = (), **options: Any) -> Task | None:
    if isinstance(source, str):
        if re.fullmatch(r"[\w/-]+-v\d+", source) and not Path(source).exists():
            raise InputError(f"there is no file {source}; did you mean '{GYM}{source}'?")
        is_map = source in (*BUILTIN_MAPS, MAPLESS) or "." in source
        if not source.startswith(GYM) and (is_map or source not in SENSOR_BENCHMARKS):
            return None
        source = source.removeprefix(GYM)
    elif not hasattr(source, "observation_space"):
        return None
    for name in options:
        raise InputError(f"`{name}=` does not apply to a Gymnasium task; leave it out")
    return Gym(source, **dict(keywords))


def _create_mapless_task(source: Any, **options: Any) -> Task | None:
    if source != MAPLESS:
        return None
    return Mapless(**_check_options(Mapless, "the mapless task", options))


def _create_navigation_task(source: Any, **options: Any) -> Task | None:
    """A built-in map has a goal of its own, unless an option asks for a navigator."""
    has_builtin_goal = source in (*BUILTIN_MAPS,) and not options.keys() & _NAVIGATOR_OPTIONS
    if not isinstance(source, MapLike) or not ("goal" in options or has_builtin_goal):
        return None
    return Navigation(source, **_check_options(Navigation, "a map with one goal", options))


def _create_point_goal_task(source: Any, any_goal: bool = True, **options: Any) -> Task | None:
    if not isinstance(source, MapLike):
        return None
    return PointGoal(source, **_check_options(PointGoal, "a map with any goal", options))


# `make_task` tries them in this order.
TASK_KINDS = {
    "gym": TaskKind("qrover.tasks.gym.task:Gym", _create_gym_task),
    "mapless": TaskKind("qrover.tasks.mapless.task:Mapless", _create_mapless_task),
    "navigation": TaskKind("qrover.tasks.navigation.task:Navigation", _create_navigation_task),
    "point_goal": TaskKind("qrover.tasks.point_goal.task:PointGoal", _create_point_goal_task),
}


def _check_options(task_class: type[Task], description: str, options: dict[str, Any]) -> Any:
    """Return `options`, or raise `InputError` for one that `task_class` does not take."""
    for name in options:
        if name not in inspect.signature(task_class).parameters:
            raise InputError(f"`{name}=` does not apply to {description}; leave it out")
    return options


def make_task(task: TaskLike, **options: Any) -> Task:
    """Return `task` as a `Task`.

    `options` go to its constructor, except that `keywords` go to `gymnasium.make`. Those that are
    None, False or empty count as not given.
    """
    if isinstance(task, Task):
        return task
    options = {
        name: value
        for name, value in options.items()
        if value is not None and value is not False and value not in ({}, [])
    }
    for kind in TASK_KINDS.values():
        if (created := kind.create(task, **options)) is not None:
            return created
    raise InputError(
        "task must be a map's path, a built-in name, gym:ID, a Gymnasium environment or a task "
        f"such as qrover.PointGoal(...), got {type(task).__name__}"
    )


def open_task(task: TaskLike) -> AbstractContextManager[Task]:
    """`make_task` as a context manager, which closes the task only if it has created it."""
    return nullcontext(task) if isinstance(task, Task) else closing(make_task(task))


def restore_task(metadata: Mapping[str, Any], arrays: Mapping[str, Array]) -> Task:
    """Return the task of a saved run. No module that the run names is imported."""
    kind = TASK_KINDS.get(metadata["kind"])
    task: Task | None = kind and resolve_name(kind.class_path).from_saved(metadata, arrays)
    if task is None:
        raise InputError(
            f"{metadata['name']} is defined in your own code, which a run directory never imports; "
            f"name it with --on {GYM}MODULE:ID, or pass it to qrover.evaluate"
        )
    return task


def complexity(task: TaskLike) -> Complexity:
    """Return the complexity measures of a map with one goal."""
    if not isinstance(task := make_task(task), Navigation):
        raise InputError(f"{task.name} is not a map with a goal, so it has no complexity measures")
    return task.complexity
