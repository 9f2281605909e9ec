"""The command that scores a saved policy."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import qrover
from qrover.cli import options as o
from qrover.cli.console import print_result, show_progress
from qrover.core.errors import InputError
lazy from qrover.tasks.registry import GYM, MAPLESS
lazy from qrover.tasks.task import Task


def evaluate(
    run: Annotated[Path, Argument(metavar="RUN", help="A run directory.")],
    episodes: Annotated[
        int | None, o.make_count_option("Default: 1000, or 100 for a navigator.", None)
    ] = None,
    noise: Annotated[bool, Option("--noise", help="With slip and sensor errors.")] = False,
    on: Annotated[
        str | None, Option(metavar="TASK", help="Another task or map than the run's.")
    ] = None,
    resolution: o.Resolution = None,
    yaw: o.Yaw = None,
    keywords: o.Keywords = None,
    seed: o.Seed = 1,
    as_json: o.Json = False,
) -> None:
    """Score a saved policy on fresh episodes."""
    if on is None and (keywords or resolution or yaw):
        raise InputError("--arg, --resolution and --yaw go with --on; add that, or leave them out")
    with show_progress():
        saved = qrover.load(run)
        if on is None:
            task = saved.task
        else:
            task = _parse_other_task(
                saved.result["task"], on, keywords, resolution=resolution, yaw=yaw
            )
        score = qrover.evaluate(saved.policy, task, episodes, seed, noise)
    line = f"{task.name}, {score.episodes:,} episodes: {score.headline}"
    print_result(as_json, asdict(score), line)


def _parse_other_task(
    metadata: dict[str, Any], name: str, keywords: list[str] | None, **options: Any
) -> Task:
    """Return the task that `--on` names. On a map it keeps the run's kind, robot and goal."""
    if name.startswith(GYM):
        return o.parse_task(name, keywords, **options)
    options["robot"] = metadata.get("robot")
    if metadata["kind"] == MAPLESS:
        return o.parse_task(MAPLESS, keywords, on=None if name == MAPLESS else name, **options)
    any_goal = metadata["kind"] == "point_goal"
    return o.parse_task(name, keywords, goal=metadata.get("goal"), any_goal=any_goal, **options)
