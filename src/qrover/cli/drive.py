"""The command that drives a navigator in simulation."""

import itertools
import math
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option
lazy import numpy as np
lazy from scipy import ndimage

import qrover
from qrover.cli import options as o
from qrover.cli.console import print_result, show_progress
from qrover.cli.show import check_image_path
from qrover.core.errors import InputError
lazy from qrover.core.metrics import COLLIDED, TERMINATED, TRUNCATED
lazy from qrover.reports.drive_window import check_display, open_window
lazy from qrover.reports.map_image import FREE_INDEX
lazy from qrover.reports.navigator_animation import NavigatorAnimation
lazy from qrover.reports.navigator_scene import OUTCOMES, crop_scene
lazy from qrover.tasks.point_goal.episodes import Episode

_GOAL_SEPARATOR = "\t"


def drive(
    directory: Annotated[Path, Argument(metavar="RUN", help="A navigator's run directory.")],
    start: Annotated[
        tuple[float, float, float] | None,
        Option(metavar="X Y HEADING", help="Metres and radians. Default: the most open position."),
    ] = None,
    goal: Annotated[
        str | None,
        Option(metavar="X Y [HEADING]", help="Or a goal's name. Without it, a window opens."),
    ] = None,
    scenario: Annotated[
        str,
        Option(metavar="NAME", help="static, or with obstacles: clutter, people or crowded."),
    ] = "static",
    gif: Annotated[Path | None, Option(metavar="FILE", help="Animate the episode.")] = None,
    seed: o.Seed = 0,
    as_json: o.Json = False,
) -> None:
    """Drive a navigator in simulation: one episode, or interactively in a window."""
    run, gif = qrover.load(directory), gif and gif.expanduser()
    if goal is None and (gif or as_json or scenario != "static"):
        raise InputError("--gif, --json and --scenario apply to one episode; give --goal")
    if gif:
        check_image_path(gif, "--gif", ".gif", directory.expanduser())
    if goal is None:
        check_display()
    with show_progress():
        navigator = run.navigator
    task: Any = run.task
    start = start or _find_open_pose(task)
    if goal is None:
        open_window(task, navigator, start, seed)
        return
    navigator.set_goal(*_parse_goal(goal))
    x, y, *heading = navigator.goal or ()
    episode_scenario = task.create_scenario(start, (x, y), scenario, seed)
    if not episode_scenario.has_map:
        navigator = task.create_navigator(run.settings, has_map=False)
    episode = task.drive_scenario(navigator, episode_scenario, seed, True, *heading)
    if gif:
        NavigatorAnimation(task, [episode]).write_gif(gif)
    _print_episode(episode, gif, as_json)


def join_goal_values(arguments: list[str]) -> list[str]:
    """Join the numbers after --goal into one argument, since Typer needs a fixed count."""
    if "--goal" not in arguments:
        return arguments
    index = arguments.index("--goal") + 1
    numbers = list(itertools.takewhile(_is_number, arguments[index:]))
    joined = [_GOAL_SEPARATOR.join(numbers)] if numbers else []
    return [*arguments[:index], *joined, *arguments[index + len(numbers) :]]


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def _parse_goal(text: str) -> list[Any]:
    """Return the arguments of `Navigator.set_goal`: a name, or two or three numbers."""
    values = text.split(_GOAL_SEPARATOR)
    if len(values) == 1:
        return values
    if len(values) > 3 or not all(map(_is_number, values)):
        raise InputError(f"--goal must be X Y, X Y HEADING or a name, got {' '.join(values)}")
    return [float(value) for value in values]


def _find_open_pose(task: Any) -> tuple[float, float, float]:
    """Return the pose that is farthest from obstacles and keepout zones, with heading 0."""
    grid, indices = crop_scene(task)
    clearance = ndimage.distance_transform_edt(indices == FREE_INDEX)
    row, column = np.add(np.unravel_index(clearance.argmax(), clearance.shape), 0.5).tolist()
    return *grid.origin.to_map(column * grid.resolution, row * grid.resolution), 0.0


def _print_episode(episode: Episode, gif: Path | None, as_json: bool) -> None:
    outcome = {TERMINATED: "success", COLLIDED: "collision", TRUNCATED: "timeout"}[episode.status]
    result = {
        "outcome": outcome,
        "status": episode.statuses[-1],
        "seconds": round(episode.duration, 3),
        "metres": round(episode.path_length, 3),
        "pose": episode.poses[-1].round(3).tolist(),
        "path": gif and str(gif),
    }
    distance = math.dist(episode.poses[-1, :2], episode.goal[:2])
    summary = (
        f"The robot {OUTCOMES[episode.status]} after {episode.duration:.1f} s and "
        f"{episode.path_length:.1f} m; it ends {distance:.2f} m from the goal, with the status "
        f"{episode.statuses[-1]}"
    )
    print_result(as_json, result, summary, *([f"Image: {gif}"] if gif else []))
