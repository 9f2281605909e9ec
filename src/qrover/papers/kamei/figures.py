"""Figures 3, 5 and 6, and learning curves with and without sonar and inheritance."""

from collections.abc import Mapping

from matplotlib.patches import Circle

from qrover.core.arrays import Array
from qrover.papers.estimates import compute_range
from qrover.papers.figures import plot_curves, render_figure
from qrover.papers.kamei.experiments import (
    NO_INHERITANCE,
    NO_SONAR,
    PUBLISHED,
    TABLE_2_RUN,
    TABLE_2_RUN_WITHOUT_SONAR,
)
from qrover.papers.kamei.measurements import KameiResults
from qrover.papers.kamei.reference_values import GOAL_SCALE, GOAL_WEIGHTS, ROOMS
from qrover.papers.results import SvgFigure
from qrover.reports.charts import CHART_COLORS, create_axes
from qrover.tasks.navigation.task import Navigation

_AXIS_LABELS = {"goals": f"Goals of {GOAL_SCALE}", "actions": "Actions to the goal"}
_GOAL_COLOR = "#d1242f"


def plot_figures(results: KameiResults) -> dict[str, list[SvgFigure]]:
    tasks = [Navigation(room) for room in ROOMS]
    return {
        "rooms": [_plot_room(task) for task in tasks],
        "complexity": [_plot_complexity(tasks)],
        "figure_5": [_plot_goal_weights(results, room, "goals") for room in ROOMS[:2]],
        "figure_6": [_plot_goal_weights(results, room, "actions") for room in ROOMS[:2]],
        "sonar": [_plot_sonar_effect(results, room) for room in ROOMS],
        "ablations": [_plot_ablations(results, room) for room in ROOMS],
    }


def _plot_room(task: Navigation) -> SvgFigure:
    axes, grid = create_axes(2.3, 2.5), task.map
    axes.imshow(grid.cells, "gray_r", origin="lower", extent=grid.bounds, interpolation="none")
    axes.add_patch(Circle(task.goal, task.robot.arrival_m, color=_GOAL_COLOR))
    axes.set_axis_off()
    return render_figure(axes, task.name)


def _plot_complexity(tasks: list[Navigation]) -> SvgFigure:
    axes = create_axes(xlabel="Reachable states", ylabel="Turns over all actions")
    for task in tasks:
        complexity = task.complexity
        point = complexity.states, complexity.turns
        axes.plot(*point, "o", color=CHART_COLORS[0])
        label = f"{task.name}\n{complexity.states:,}; {complexity.turns:.3f}"
        axes.annotate(label, point, (0, 7), textcoords="offset points", ha="center", fontsize=9)
    axes.margins(0.2, 0.3)
    return render_figure(axes, "The two complexity measures")


def _plot_goal_weights(results: KameiResults, room: str, metric: str) -> SvgFigure:
    series = {
        f"Goal weight {weight}": results.get_values("top_ten", metric, weight=weight, rooms=[room])[
            0
        ]
        for weight in GOAL_WEIGHTS
    }
    return _plot_generations(results, room, metric, series)


def _plot_ablations(results: KameiResults, room: str) -> SvgFigure:
    series = {
        arm.capitalize(): results.get_values("top_ten", "goals", experiment=arm, rooms=[room])[0]
        for arm in (PUBLISHED, NO_SONAR, NO_INHERITANCE)
    }
    return _plot_generations(results, room, "goals", series)


def _plot_generations(
    results: KameiResults, room: str, metric: str, series: Mapping[str, Array]
) -> SvgFigure:
    x = range(results.config.generations + 1)
    return plot_curves(room, x, series, ("Generation", _AXIS_LABELS[metric]), compute_range)


def _plot_sonar_effect(results: KameiResults, room: str) -> SvgFigure:
    keys = {"With sonar": TABLE_2_RUN, "Without sonar": TABLE_2_RUN_WITHOUT_SONAR}
    series = {label: results.get_values(k, "goals", rooms=[room])[0] for label, k in keys.items()}
    episodes = results.config.short_episodes
    x = range(episodes, episodes * results.config.rounds + 1, episodes)
    return plot_curves(room, x, series, ("Episodes", _AXIS_LABELS["goals"]), compute_range)
