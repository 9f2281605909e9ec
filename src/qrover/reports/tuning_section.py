"""The report's tuning section: fitness against each hyperparameter, and the best's lineage."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from qrover.reports.axes import Scale

Row = Mapping[str, Any]

_MAX_POINTS, _MAX_PANELS = 400, 24
_RESULT_COLUMNS = (
    "trial", "generation", "parent", "steps", "merit", "fitness", "success", "actions", "episodes",
    "error", "size",
)  # fmt: skip


def build_tuning_section(trials: Sequence[Row], best_index: int) -> dict[str, Any]:
    """Return the values of templates/tuning.html, from the rows of trials.csv."""
    trials_by_index = {row["trial"]: row for row in trials}
    best = trials_by_index[best_index]
    scored = [row for row in trials if row["fitness"] is not None and row is not best]
    shown = [*scored[:: len(scored) // _MAX_POINTS + 1], best]
    names = [
        name
        for name in best
        if name not in _RESULT_COLUMNS
        and all(type(row[name]) in (int, float) for row in shown)
        and len({row[name] for row in shown}) > 1
    ]
    # Outliers would compress the other trials into one line, so the worst tenth is clipped.
    ranked = sorted(row["fitness"] for row in shown)
    min_fitness = min(ranked[len(ranked) // 10], best["fitness"])
    y = Scale.with_margin(min_fitness, ranked[-1], 100, 0)
    heights = [
        y.to_position(row["fitness"] if row["fitness"] >= min_fitness else y.low) for row in shown
    ]
    panels = []
    for name in names[:_MAX_PANELS]:
        values = [row[name] for row in shown]
        x = Scale.with_margin(min(values), max(values), 0, 100)
        points = list(zip(map(x.to_position, values), heights, strict=True))
        panels.append({"name": name, "x": x, "y": y, "points": points})
    return {"panels": panels, "lineage": _trace_lineage(trials_by_index, best, names)}


def _trace_lineage(
    trials_by_index: Mapping[int, Row], row: Row, names: list[str]
) -> list[dict[str, Any]]:
    """Return the trial `row` and its ancestors that changed a hyperparameter, oldest first."""
    lineage: list[dict[str, Any]] = []
    for _ in trials_by_index:
        parent = trials_by_index.get(row["parent"])
        changes = {
            name: row[name]
            for name in names
            if parent is None or not math.isclose(row[name], parent[name])
        }
        if changes or not lineage:
            lineage.insert(0, {"row": row, "changes": changes})
        if parent is None:
            break
        row = parent
    return lineage
