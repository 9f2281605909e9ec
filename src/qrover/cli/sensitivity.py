"""The `sensitivity` command."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import qrover
from qrover.cli import options as o
from qrover.cli.console import print_result, show_progress
lazy from qrover.core.file_io import check_replaceable
lazy from qrover.reports.effects_plot import draw_effects


def sensitivity(
    run: Annotated[Path, Argument(metavar="RUN", help="A run directory.")],
    seeds: Annotated[int, Option(metavar="N", help="Trainings for each change.")] = 5,
    steps: Annotated[
        int | None, o.make_count_option("The steps of each, from scratch.", None)
    ] = None,
    on: Annotated[str | None, Option(metavar="TASK", help="The task, if it is your own.")] = None,
    keywords: o.Keywords = None,
    workers: Annotated[int | None, o.make_count_option("Default: all cores.", None)] = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="The plot. Default: RUN-sensitivity.png.")
    ] = None,
    as_json: o.Json = False,
) -> None:
    """Change each setting of a run by 20%, and report the effects on fitness."""
    path = out or run.resolve().with_name(f"{run.resolve().name}-sensitivity.png")
    check_replaceable(path)
    with show_progress():
        saved_run = qrover.load(run)
        task = o.parse_task(on, keywords) if on else None
        analysis = qrover.sensitivity(saved_run, task, seeds, steps, workers)
    result, classes = asdict(analysis), analysis.classify_effects()
    title = f"{saved_run.result['task']['name']}: fitness {analysis.fitness:.5g}"
    width = max((len(effect.setting) for effect in analysis.effects), default=7)
    rows = [
        f"{effect.setting:{width}}  {analysis.settings[effect.setting]:10.6g}  "
        f"{effect.value:10.6g}  {effect.change:+10.4f} ± {effect.high - effect.change:.4f}"
        for effect in analysis.effects
    ]
    draw_effects(title, analysis.settings, result["effects"], path)
    print_result(
        as_json,
        result | {"verdicts": classes, "plot": str(path)},
        f"{title}, over {analysis.seeds} seeds of {analysis.method}\n",
        f"{'setting':{width}}  {'from':>10}  {'to':>10}  {'fitness':>10} ± 95%",
        *rows,
        "",
        *(f"{heading}: {', '.join(names)}" for heading, names in classes.items()),
        f"Plot: {path}",
    )
