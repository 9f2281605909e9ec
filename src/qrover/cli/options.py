"""The options that commands share, and their parsers."""

import atexit
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option
lazy import yaml

from qrover.core.errors import InputError
lazy from qrover.core.validation import read_yaml
lazy from qrover.tasks.registry import GYM, make_task
lazy from qrover.tasks.task import Task

_TASK_PANEL, _LEARNING_PANEL = "Task", "Learning"


def _parse_count(text: str) -> int:
    """Parse an integer, also written as 1e6 or 1_000_000."""
    if not (value := float(text)).is_integer():
        raise ValueError(text)
    return int(value)


def make_count_option(help: str, panel: str | None = _LEARNING_PANEL) -> Any:
    return Option(parser=_parse_count, metavar="N", help=help, rich_help_panel=panel)


def _make_task_option(*names: str, metavar: str | None = None, help: str) -> Any:
    return Option(*names, metavar=metavar, help=help, rich_help_panel=_TASK_PANEL)


def _make_learning_option(*names: str, metavar: str, help: str) -> Any:
    return Option(*names, metavar=metavar, help=help, rich_help_panel=_LEARNING_PANEL)


TaskName = Annotated[
    str,
    Argument(
        metavar="TASK",
        help="A map (ROS .yaml, MovingAI .map or image), gym:ID, or a name from `qrover tasks`.",
    ),
]
Goal = Annotated[
    tuple[float, float] | None,
    _make_task_option(
        metavar="X Y", help="Learn a table for this one goal, in metres, instead of a navigator."
    ),
]
AnyGoal = Annotated[
    bool,
    _make_task_option("--any-goal", help="A navigator for a built-in map, which has its own goal."),
]
Goals = Annotated[
    Path | None, _make_task_option(metavar="FILE", help="A navigator's named goals, as YAML.")
]
Keepout = Annotated[
    Path | None,
    _make_task_option(metavar="MASK", help="A map of the zones that a navigator avoids."),
]
RobotName = Annotated[
    str | None,
    _make_task_option(metavar="NAME|FILE", help="A name from `qrover tasks`, or a YAML file."),
]
Resolution = Annotated[
    float | None,
    _make_task_option(metavar="METRES", help="The size of a pixel in a .map or an image."),
]
Yaw = Annotated[
    str | None,
    _make_task_option(
        metavar="apply|ignore", help="Whether poses honor the yaw of the map's origin."
    ),
]
Maps = Annotated[
    list[str] | None,
    _make_task_option(metavar="MAP", help="With mapless: a map to train on. Repeatable."),
]
Keywords = Annotated[
    list[str] | None,
    _make_task_option("--arg", metavar="NAME=VALUE", help="A keyword for gymnasium.make."),
]
LearnerName = Annotated[
    str | None, _make_learning_option(metavar="model|q|tiles", help="Default: the task's choice.")
]
Assignments = Annotated[
    list[str] | None,
    _make_learning_option("--set", metavar="NAME=VALUE", help="Fix one setting. Repeatable."),
]
SettingsFile = Annotated[
    Path | None,
    _make_learning_option("--settings", metavar="FILE", help="Fix the settings in a YAML file."),
]
Steps = Annotated[
    int | None, make_count_option("The budget of environment steps. Default: automatic.")
]
Seed = Annotated[int, Option(metavar="N", help="The same seed gives the same result.")]
Out = Annotated[Path | None, Option(metavar="DIR", help="The run directory. Default: runs/NAME.")]
Overwrite = Annotated[
    bool, Option("--overwrite", help="Discard an earlier run in --out, instead of moving it aside.")
]
Json = Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")]


def _parse_assignments(option: str, texts: list[str] | None) -> dict[str, str]:
    values: dict[str, str] = {}
    for text in texts or ():
        name, separator, value = map(str.strip, text.partition("="))
        if not separator:
            raise InputError(f"{option} takes NAME=VALUE, got {text!r}")
        if values.setdefault(name, value) != value:
            raise InputError(f"{option} gives {name} twice, as {values[name]!r} and {value!r}")
    return values


def parse_settings(file: Path | None, assignments: list[str] | None) -> dict[str, Any]:
    return (read_yaml(file) if file else {}) | _parse_assignments("--set", assignments)


def parse_ranges(texts: list[str] | None) -> dict[str, Any]:
    return {name: text.split(":") for name, text in _parse_assignments("--range", texts).items()}


def _parse_keyword_value(name: str, text: str) -> Any:
    try:
        return int(text) if text.lstrip("+-").isdigit() else float(text)
    except ValueError:
        pass
    try:
        return None if text == "None" else yaml.safe_load(text)
    except yaml.YAMLError:
        raise InputError(f"cannot read the value of --arg {name}: {text!r} is not YAML") from None


def parse_task(name: str, keywords: list[str] | None, **options: Any) -> Task:
    """Return the task of a TASK argument. `options` are those of `make_task`."""
    if name.startswith(GYM) and name.count(":") > 1:
        sys.path.append(str(Path.cwd()))  # The module that the user names may be here.
    texts = _parse_assignments("--arg", keywords)
    values = {key: _parse_keyword_value(key, text) for key, text in texts.items()}
    task = make_task(name, keywords=values, **options)
    atexit.register(task.close)
    return task
