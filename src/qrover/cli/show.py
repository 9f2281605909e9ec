"""The command that draws a map, opens a report or animates a run."""

import sys
import webbrowser
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import qrover
from qrover.cli import options as o
from qrover.cli.console import print_result, show_progress
from qrover.core.errors import InputError, warn
from qrover.runs.run_directory import MAX_TEXT_BYTES, resolve_run_file
lazy from qrover.core.file_io import check_replaceable, read_bytes
lazy from qrover.core.settings import resolve_settings
lazy from qrover.learning.registry import get_learner_spec
lazy from qrover.maps.origin_yaw import check_yaw_is_resolved
lazy from qrover.reports.map_plot import draw_map
lazy from qrover.reports.page import has_expected_csp
lazy from qrover.reports.sections import check_has_animation, simulate_animation
lazy from qrover.runs.learner_setup import get_setting_specs


def show(
    source: Annotated[str, Argument(metavar="RUN|MAP", help="A run directory, or a map.")],
    resolution: o.Resolution = None,
    yaw: Annotated[
        str | None,
        Option(metavar="apply|ignore", help="Whether the yaw of the map's origin rotates it."),
    ] = None,
    gif: Annotated[bool, Option("--gif", help="Animate episodes of a run.")] = False,
    out: Annotated[
        Path | None,
        Option(metavar="FILE", help="The image. Default: NAME-view.png, or NAME.gif."),
    ] = None,
    as_json: o.Json = False,
) -> None:
    """Draw a map with axes in metres, open a run's report, or animate a run."""
    directory, out = Path(source).expanduser(), out and out.expanduser()
    details: dict[str, Any] = {}
    if directory.is_dir() and (resolution is not None or yaw is not None):
        option = "--yaw" if resolution is None else "--resolution"
        raise InputError(f"{option} is for a map, and a run has its own; omit it")
    if gif:
        path = out or Path(f"{directory.resolve().name}.gif")
        summary = _write_animation(directory, path)
    elif directory.is_dir():
        if out:
            raise InputError("--out is for a map or --gif; a report is in its run directory")
        summary = qrover.load(directory).score.headline
        if not (path := resolve_run_file(directory, "report.html")).exists():
            raise InputError(f"{path} is missing; copy or save the run again")
    else:
        grid = qrover.load_map(source, resolution, yaw)
        path, bounds = out or Path(f"{grid.name}-view.png"), grid.crop(0).bounds
        check_image_path(path, "--out", ".png")
        try:
            check_yaw_is_resolved(grid)
        except InputError as error:
            warn(f"the image is drawn with the yaw applied: {error}")
        draw_map(grid, path)
        details["floor"] = bounds
        summary = "The free space spans x {:.2f} to {:.2f} and y {:.2f} to {:.2f}".format(*bounds)
    label = "Report" if path.suffix == ".html" else "Image"
    print_result(as_json, {"path": str(path)} | details, summary, f"{label}: {path}")
    if sys.stdout.isatty() and not as_json:
        _open_in_browser(path)


def check_image_path(path: Path, option: str, suffix: str, run: Path | None = None) -> None:
    """Raise `InputError` unless an image can be written to `path`, outside the directory `run`."""
    check_replaceable(path)
    if path.suffix.lower() != suffix:
        raise InputError(f"{option} must name a {suffix} file, got {path}")
    if run and path.resolve().parent == run.resolve():
        raise InputError(f"{option} must be outside the run directory {run}, got {path}")


def _open_in_browser(path: Path) -> None:
    if path.suffix == ".html" and not has_expected_csp(read_bytes(path, MAX_TEXT_BYTES)):
        warn(f"{path} is not as this qrover writes it; open it yourself if you trust its scripts")
    else:
        webbrowser.open(path.resolve().as_uri())


def _write_animation(directory: Path, path: Path) -> str:
    """Write a run's GIF, and return the summary of its score."""
    if not directory.is_dir():
        raise InputError(f"--gif needs a run directory, got {directory}; `qrover train` makes one")
    run = qrover.load(directory)
    check_has_animation(run.result["task"])
    check_image_path(path, "--out", ".gif", directory)
    with show_progress():
        specs = get_setting_specs(run.task, get_learner_spec(run.result["learner"]), None)
        run.settings = resolve_settings(specs, run.settings)  # The file may have been edited.
        simulate_animation(run).write_gif(path)
    return run.score.headline
