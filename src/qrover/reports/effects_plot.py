"""A plot of the effect of each hyperparameter on fitness."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from qrover.reports.charts import CHART_COLORS, create_axes, save_png, set_title


def draw_effects(
    title: str, settings: Mapping[str, Any], effects: Sequence[Mapping[str, Any]], path: Path
) -> None:
    """Write a PNG. An effect has a `setting`, its `value`, a `change` and its bound `high`."""
    largest_first = sorted(effects, key=lambda effect: -abs(effect["change"]))
    names = list(dict.fromkeys(effect["setting"] for effect in largest_first))
    axes = create_axes(
        8, 1.6 + 0.42 * len(names), xlabel="change in fitness, with its 95% interval"
    )
    for larger, label, color in (
        (False, "smaller", CHART_COLORS[0]),
        (True, "larger", CHART_COLORS[1]),
    ):
        side = [e for e in effects if (abs(e["value"]) > abs(settings[e["setting"]])) == larger]
        axes.errorbar(
            [effect["change"] for effect in side],
            [names.index(effect["setting"]) + 0.3 * larger - 0.15 for effect in side],
            xerr=[effect["high"] - effect["change"] for effect in side],
            fmt="o", color=color, capsize=3, label=label,
        )  # fmt: skip
    axes.axvline(0, color="0.5", linewidth=0.8)
    axes.set_yticks(range(len(names)), names, parse_math=False)
    axes.set_ylim(len(names) - 0.5, -0.5)
    set_title(axes, title)
    axes.figure.legend(loc="outside lower center", ncols=2, frameon=False)
    save_png(axes, path)
