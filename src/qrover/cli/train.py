"""The command that learns once, and the summary of a run that it shares with `tune`."""

from pathlib import Path

import qrover
from qrover.cli.console import print_result, show_progress
from qrover.cli.run_options import RunOptions, expand_run_options
from qrover.core.progress import format_count
from qrover.export.sizes import format_size
from qrover.runs.run_directory import acquire_run_directory
lazy from qrover.runs.run import save_with_fallback
lazy from qrover.runs.scores import parse_score


@expand_run_options
def train(options: RunOptions) -> None:
    """Learn once, with default or given settings, and save the run."""
    with show_progress():
        settings, task = options.parse_settings(), options.parse_task()
        with options.reserve_directory(task) as directory, acquire_run_directory(directory):
            run = qrover.train(task, options.learner, settings, options.steps, options.seed)
            save_with_fallback(run, directory, options.overwrite)
    print_run(run, directory, options.as_json)


def print_run(run: qrover.Run, directory: Path, as_json: bool) -> None:
    result, tuning = run.result, run.result["tuning"] or {}
    lines = [f"{result['task']['name']}: {run.score.headline}"]
    if result["with_noise"]:
        lines.append(f"With noise: {parse_score(result['with_noise']).headline}")
    if result["verdict"]["ready"] is not None:
        lines.append(result["verdict"]["summary"])
    counts = {"states": result["states"], "trials": tuning.get("trials")}
    costs = [f"{count:,} {unit}" for unit, count in counts.items() if count]
    costs += [f"{format_count(run.steps)} steps"] if run.steps else []
    lines.append(", ".join([*costs, f"{result['seconds']:.1f} s"]))
    if size := tuning.get("size"):
        lines.append(f"As C: at most {format_size(size)} of flash")
    print_result(as_json, result, *lines, f"Report: {directory / 'report.html'}")
