"""The `suggest` command, and `study`, which trains its predictors."""

from pathlib import Path
from typing import Annotated

from typer import Option

from qrover.cli import options as o
from qrover.cli.console import print_result, show_progress
from qrover.core.errors import InputError
from qrover.core.progress import format_count
from qrover.runs.default_paths import find_unused_path, to_file_stem
lazy from qrover.core.file_io import write_yaml
lazy from qrover.reports.complexity_plot import draw_complexity
lazy from qrover.tasks.navigation.predictor import load_predictors
lazy from qrover.tuning.prediction.navigator_study import run_navigator_study
lazy from qrover.tuning.prediction.suggestion import Suggestion, predict
lazy from qrover.tuning.prediction.training import DEFAULT_MAP_COUNT, run_study


def suggest(
    task_name: o.TaskName,
    goal: o.Goal = None,
    any_goal: o.AnyGoal = False,
    robot: o.RobotName = None,
    resolution: o.Resolution = None,
    yaw: o.Yaw = None,
    keywords: o.Keywords = None,
    learner: o.LearnerName = None,
    steps: Annotated[int | None, o.make_count_option("The budget of the training.")] = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="A new file. Default: NAME-settings.yaml.")
    ] = None,
    as_json: o.Json = False,
) -> None:
    """Predict the settings for a map and a robot, without tuning."""
    if out and out.exists():
        raise InputError(f"{out} exists; `out=` must be a new file")
    with show_progress():
        task = o.parse_task(
            task_name, keywords, goal=goal, any_goal=any_goal, robot=robot, resolution=resolution,
            yaw=yaw,
        )  # fmt: skip
        suggestion = predict(task, learner, steps)
    path = out or find_unused_path(f"{to_file_stem(task.name)}-settings", ".yaml")
    write_yaml(path, suggestion.settings)
    complexity, plot_path = suggestion.complexity, None
    if complexity:
        plot_path = find_unused_path(str(path.with_suffix("")), ".png")
        studied_maps = load_predictors()["plans"]
        draw_complexity(task.name, complexity.states, complexity.turns, studied_maps, plot_path)
    expected = None
    if suggestion.expected:
        expected = suggestion.expected._asdict()
        del expected["settings"]
    result = {
        "learner": suggestion.learner,
        "settings": suggestion.settings,
        "complexity": complexity and complexity._asdict(),
        "expected": expected,
        "beyond": suggestion.beyond,
        "file": str(path),
        "plot": plot_path and str(plot_path),
    }
    steps_option = f" --steps {steps}" if steps else ""
    lines = _describe_suggestion(task.name, suggestion, steps)
    lines.append(f"Train with: --learner {suggestion.learner} --settings {path}{steps_option}")
    if plot_path:
        lines.append(f"Plot: {plot_path}")
    print_result(as_json, result, *lines)


def _describe_suggestion(task_name: str, suggestion: Suggestion, steps: int | None) -> list[str]:
    if not (complexity := suggestion.complexity):
        return [f"{task_name} is not a map with one goal, so these are its default settings."]
    lines = [
        f"{task_name}: {complexity.states:,} reachable states; "
        f"turns are {complexity.turns:.0%} of actions",
        f"A path takes {complexity.actions:.0f} actions, through gaps of "
        f"{complexity.narrowest_m:.2f} m or more",
        f"Of the free space, {complexity.pinched:.0%} is at bottlenecks (pinched) and "
        f"{complexity.cramped:.0%} has low clearance (cramped)",
    ]
    if not (expected := suggestion.expected):
        names = ", ".join(suggestion.beyond)
        return [*lines, f"Outside the study's range in {names}, so these are baseline settings."]
    values = ", ".join(f"{name} {value:g}" for name, value in expected.settings.items())
    budget = f" after {format_count(steps)} steps" if steps else ""
    return [
        *lines,
        f"Settings: {values}",
        f"Expected success rate {expected.success:.1%}{budget}, in {expected.actions:.0f} actions; "
        f"learning converges in about {format_count(expected.steps)} steps",
    ]


def study(
    out: Annotated[Path, Option(metavar="FILE", help="A new file for the predictor.")] = Path(
        "predictor.json"
    ),
    navigator: Annotated[
        bool, Option("--navigator", help="Study the navigator on generated robots instead.")
    ] = False,
    plans: Annotated[int | None, o.make_count_option("Generated maps. Default: 240.", None)] = None,
    workers: Annotated[int | None, o.make_count_option("Default: all cores.", None)] = None,
    as_json: o.Json = False,
) -> None:
    """Study how the best settings depend on the map and the robot. It takes about 20 minutes."""
    if out.exists() or not out.parent.is_dir():
        raise InputError(f"`out=` must be a new file in an existing directory, got {out}")
    with show_progress():
        run = run_navigator_study if navigator else run_study
        result = run(out, DEFAULT_MAP_COUNT if plans is None else plans, workers)
    r2_by_label = {f"{name}: R² of success": r2 for name, r2 in result["explained"].items()}
    if navigator:
        r2_by_label = {"R² of the settings' effects": result["explained"]}
    lines = [
        f"{label} is {r2['none']} with no measure, {r2['paper']} with the paper's two, and "
        f"{r2['all']} with all"
        for label, r2 in r2_by_label.items()
    ]
    summary = {"explained": result["explained"], "file": str(out)}
    print_result(as_json, summary, *lines, f"Result: {out}")
