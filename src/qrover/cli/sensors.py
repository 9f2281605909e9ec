"""The `sensors` command."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import qrover
from qrover.cli import options as o
from qrover.cli.console import print_result, show_progress
from qrover.core.errors import InputError
from qrover.runs.default_paths import to_file_stem
lazy from qrover.core.file_io import check_replaceable
lazy from qrover.logs.bag import is_bag
lazy from qrover.reports.placement_plot import draw_placement, format_placement
lazy from qrover.reports.selection_plot import draw_selection, format_selection
lazy from qrover.tuning.sensor_placement import optimize_sensor_placement

_LOG, _TASK, _PLACEMENT = "a log", "a task's selection", "a sonar placement"
_TASK_OPTIONS = ("goal", "robot", "resolution", "yaw", "arg", "steps", "on")
_OPTIONS_BY_MODE = {
    _LOG: ("target", "ignore", "ranges", "selector"),
    _TASK: (*_TASK_OPTIONS, "selector"),
    _PLACEMENT: (*_TASK_OPTIONS, "max-sensors", "seeds"),
}
_LOG_PANEL, _PLACEMENT_PANEL = "Log", "Sonar placement"
_IMAGE_SUFFIXES = (".pgm", ".pbm", ".ppm", ".png", ".bmp", ".jpg", ".jpeg", ".gif", ".tif", ".tiff")
_MAP_SUFFIXES = (".yaml", ".yml", ".map", *_IMAGE_SUFFIXES)


def _is_log(source: str) -> bool:
    path = Path(source).expanduser()
    if source.startswith("gym:"):
        return False
    if is_bag(path):
        return True
    if path.suffix.lower() in _MAP_SUFFIXES:
        return False
    return bool(path.suffix) or path.is_file()


def sensors(
    source: Annotated[
        str,
        Argument(metavar="TASK|LOG", help="A task, as for `train`, or a CSV file or a ROS bag."),
    ],
    target: Annotated[
        str | None,
        Option(
            metavar="COLUMN",
            help="The column to predict: a name, a number, or a bag's TOPIC.FIELD.",
            rich_help_panel=_LOG_PANEL,
        ),
    ] = None,
    ignore: Annotated[
        list[str] | None,
        Option(
            metavar="PATTERN",
            help="Columns to exclude, such as 'cmd_*'.",
            rich_help_panel=_LOG_PANEL,
        ),
    ] = None,
    ranges: Annotated[
        list[str] | None,
        Option(
            metavar="PATTERN",
            help="Columns where 0 is no reading; '' for none.",
            rich_help_panel=_LOG_PANEL,
        ),
    ] = None,
    selector: Annotated[
        str | None, Option(metavar="predictive|correlation", help="Default: predictive.")
    ] = None,
    goal: o.Goal = None,
    robot: o.RobotName = None,
    resolution: o.Resolution = None,
    yaw: o.Yaw = None,
    on: o.Maps = None,
    keywords: o.Keywords = None,
    max_sensors: Annotated[
        int | None,
        o.make_count_option("With mapless: place up to this many sonars.", _PLACEMENT_PANEL),
    ] = None,
    seeds: Annotated[
        int | None,
        o.make_count_option("Seeds on which layouts are compared. Default: 5.", _PLACEMENT_PANEL),
    ] = None,
    steps: Annotated[
        int | None,
        o.make_count_option("Environment steps; in a placement, for each policy.", "Task"),
    ] = None,
    seed: o.Seed = 0,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="The PNG plot. A robot file gets the same stem.")
    ] = None,
    as_json: o.Json = False,
) -> None:
    """Select the relevant sensors of a task or a log, or place a robot's sonars."""
    options = {
        "target": target, "ignore": ignore, "ranges": ranges, "goal": goal, "robot": robot,
        "resolution": resolution, "yaw": yaw, "arg": keywords, "steps": steps, "on": on,
        "max-sensors": max_sensors, "seeds": seeds, "selector": selector,
    }  # fmt: skip
    mode = _LOG if _is_log(source) else _TASK if max_sensors is None else _PLACEMENT
    for option, value in options.items():
        if value is not None and option not in _OPTIONS_BY_MODE[mode]:
            raise InputError(f"--{option} does not apply to {mode}; omit it")
    if out and out.suffix.lower() != ".png":
        raise InputError(f"the plot is a PNG; give --out a name such as {out.stem or 'plot'}.png")
    selector = selector or "predictive"

    with show_progress():
        if mode == _LOG:
            path = _choose_plot_path(out, f"{Path(source).stem}-sensors")
            selection = qrover.select_sensors(
                source, target, selector, ignore=ignore or (), ranges=ranges
            )
        else:
            task = o.parse_task(
                source, keywords, goal=goal, robot=robot, resolution=resolution, yaw=yaw, on=on
            )
            if max_sensors is None:
                path = _choose_plot_path(out, f"{task.name}-sensors")
                selection = qrover.select_for_task(task, selector, steps, seed)
            else:
                path = _choose_plot_path(out, f"{Path(robot or 'robot').stem}-{max_sensors}-sonars")
                check_replaceable(path.with_suffix(".yaml"))
                placement = optimize_sensor_placement(
                    task, max_sensors, steps=steps, seeds=seeds, seed=seed
                )

    if mode == _PLACEMENT:
        lines, result = format_placement(placement), placement.to_dict()
        placement.save(robot_path := path.with_suffix(".yaml"))
        lines, result = [*lines, f"Robot: {robot_path}"], result | {"robot": str(robot_path)}
        draw_plot = partial(draw_placement, placement)
    else:
        lines, result = format_selection(selection), selection.to_dict()
        draw_plot = partial(draw_selection, selection)
    if not as_json:  # Printed first, so that a failure to write the plot loses nothing.
        print_result(False, {}, *lines)
    draw_plot(path)
    print_result(as_json, result | {"plot": str(path)}, f"Plot: {path}")


def _choose_plot_path(out: Path | None, name: str) -> Path:
    """Return the plot's path, checked before any long computation."""
    path = out or Path(f"{to_file_stem(name)}.png")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: {path.parent} is not a directory")
    check_replaceable(path)
    return path
