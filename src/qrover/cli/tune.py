"""The `tune` command."""

from typing import Annotated, Any

from typer import Exit, Option

import qrover
from qrover.cli import options as o
from qrover.cli.console import show_progress
from qrover.cli.run_options import RunOptions, expand_run_options
from qrover.cli.train import print_run
from qrover.tuning.tuners.registry import DEFAULT_TUNER, TUNERS
lazy from qrover.core.parallel import interrupt_on_sigterm
lazy from qrover.tuning.optimization import INTERRUPTED, WORKERS_LOST

_PANEL = "Tuning"


def _make_option(help: str, *names: str, metavar: str | None = None) -> Any:
    return Option(*names, metavar=metavar, help=help, rich_help_panel=_PANEL)


@expand_run_options
def tune(
    options: RunOptions,
    tuner: Annotated[
        str, _make_option("qrover's own, or the paper's.", metavar="|".join(TUNERS))
    ] = DEFAULT_TUNER,
    target: Annotated[
        str,
        _make_option(
            "The best policy, or the settings that learn best from scratch.",
            "--for",
            metavar="policy|settings",
        ),
    ] = "policy",
    train_steps: Annotated[
        int | None, o.make_count_option("With --for settings: the steps of one training.", _PANEL)
    ] = None,
    cold: Annotated[bool, _make_option("Start from random settings.", "--cold")] = False,
    ranges: Annotated[
        list[str] | None,
        _make_option("Search a setting in this range.", "--range", metavar="NAME=LOW:HIGH"),
    ] = None,
    goal_weight: Annotated[
        float, _make_option("The weight of success against episode length.", metavar="W")
    ] = 10,
    seconds: Annotated[
        float | None, _make_option("A timeout; the best trial so far is saved.", metavar="S")
    ] = None,
    max_size: Annotated[
        str | None, _make_option("The flash for the C export, such as 64KB.", metavar="SIZE")
    ] = None,
    resume: Annotated[bool, _make_option("Continue a stopped tuning.", "--resume")] = False,
    scheduler: Annotated[
        str | None, _make_option("Run on a Dask cluster.", metavar="ADDRESS")
    ] = None,
    workers: Annotated[int | None, o.make_count_option("Default: all cores.", _PANEL)] = None,
) -> None:
    """Search for the best settings, and save the run."""
    with interrupt_on_sigterm():
        with show_progress():
            settings, task = options.parse_settings(), options.parse_task()
            with options.reserve_directory(task, resume) as directory:
                run = qrover.tune(
                    task, options.learner, tuner, target, cold, options.steps, options.seed,
                    train_steps, workers, out=directory, settings=settings,
                    ranges=o.parse_ranges(ranges), goal_weight=goal_weight, seconds=seconds,
                    resume=resume, scheduler=scheduler, max_size=max_size,
                    overwrite=options.overwrite,
                )  # fmt: skip
        if not options.as_json and (confirmation := run.result["tuning"].get("confirmation")):
            print(_describe_confirmation(confirmation))
        print_run(run, directory, options.as_json)
    if exit_code := {INTERRUPTED: 130, WORKERS_LOST: 1}.get(run.result["tuning"]["stopped_by"]):
        raise Exit(exit_code)


def _describe_confirmation(confirmation: dict[str, Any]) -> str:
    episode_count, gain = confirmation["episodes"], confirmation["gain"]
    if not gain:
        return "The default settings stay: too few episodes remained to compare. Raise --steps."
    outcome = "Tuned settings are used" if confirmation["accepted"] else "The default settings stay"
    collisions, successes = confirmation["collisions"], confirmation["successes"]
    return (
        f"{outcome}. On {episode_count} new episodes, tuning changed the efficiency (shortest time "
        f"/ time taken) by {gain['mean']:+.3f} ± {gain['high'] - gain['mean']:.3f}, successes from "
        f"{successes[0]} to {successes[1]}, and collisions from {collisions[0]} to {collisions[1]}."
    )
