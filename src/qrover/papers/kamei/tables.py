"""The paper's tables beside the reproduced values, and tables for the claims that have none."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from qrover.core.arrays import Array
from qrover.papers.estimates import compute_range
from qrover.papers.kamei import reference_values as paper
from qrover.papers.kamei.experiments import (
    DEFAULT_TUNER,
    FROM_SCRATCH,
    LONG_RUN,
    NO_INHERITANCE,
    NO_SONAR,
    PERTURBED,
    PUBLISHED,
    SHORT_RUN,
    TABLE_2_RUN,
    TABLE_2_RUN_WITHOUT_SONAR,
)
from qrover.papers.kamei.measurements import KameiResults
from qrover.papers.kamei.reference_values import GOAL_WEIGHTS, PERTURBATIONS, ROOMS
from qrover.papers.results import Cell, Row, Table

_COMPARISON, _METRICS = ("Paper", "Ours"), ("goals", "actions")
_DEFAULT_COLUMN: Mapping[str, Sequence[str]] = {"qrover's default": ("",)}
_FORMATS = {"gamma": ".6f", "sonar_threshold": ".3f", "alpha": ".2f", "forward_reward": "z.2f"}


def build_tables(results: KameiResults) -> dict[str, Table]:
    return {
        "table_1": _build_table_1(results),
        "table_2": _build_table_2(results),
        "table_3": _build_table_3(results),
        **{f"table_4_{metric}": _build_table_4(results, metric) for metric in _METRICS},
        **{f"transfer_{metric}": _build_transfer_table(results, metric) for metric in _METRICS},
        "sonar": _build_sonar_table(results),
        "inheritance": _build_inheritance_table(results),
        "cost": _build_cost_table(results),
    }


def _interleave_cells(published: Iterable[Cell], reproduced: Iterable[Cell]) -> list[Cell]:
    return [cell for pair in zip(published, reproduced, strict=True) for cell in pair]


def _get_default_scores(results: KameiResults, metric: str) -> Array:
    return results.get_values("score", metric, experiment=DEFAULT_TUNER)


def _build_room_rows(columns: Sequence[Array], label: str = "{}") -> list[Row]:
    """Return a row for each room, from `columns` of shape (rooms, seeds)."""
    return [
        Row(label.format(room), [compute_range(column[index]) for column in columns])
        for index, room in enumerate(ROOMS)
    ]


def _build_table_1(results: KameiResults) -> Table:
    rows = []
    for metric in _METRICS:
        for room, published in paper.TABLE_1[metric].items():
            values = (
                results.get_values(LONG_RUN, metric, weight=weight, rooms=[room])
                for weight in GOAL_WEIGHTS
            )
            default = compute_range(_get_default_scores(results, metric)[ROOMS.index(room)])
            cells = _interleave_cells(published, map(compute_range, values))
            rows.append(Row(f"{room}: {metric}", [*cells, default]))
    columns = {f"Goal weight {weight}": _COMPARISON for weight in GOAL_WEIGHTS}
    return Table({**columns, **_DEFAULT_COLUMN}, rows)


def _build_table_2(results: KameiResults) -> Table:
    rows = []
    for name, published in paper.TABLE_2.items():
        ranges = (compute_range(seeds, np.median) for seeds in results.get_values("settings", name))
        defaults = {
            *results.get_values("settings", name, experiment=DEFAULT_TUNER).ravel().tolist()
        }
        default = defaults.pop() if len(defaults) == 1 else "varies"
        cells = [*_interleave_cells(published, ranges), default]
        rows.append(Row(name, cells, _FORMATS.get(name, "z.1f")))
    return Table({**dict.fromkeys(ROOMS, _COMPARISON), **_DEFAULT_COLUMN}, rows)


def _build_table_3(results: KameiResults) -> Table:
    rows = []
    for metric in _METRICS:
        values = [
            results.get_values(SHORT_RUN, metric),
            results.get_values(TABLE_2_RUN, metric)[..., -1],
            _get_default_scores(results, metric),
        ]
        room_rows = _build_room_rows(values, f"{{}}: {metric}")
        for published, row in zip(paper.TABLE_3[metric], room_rows, strict=True):
            rows.append(Row(row.label, [published, *row.cells]))
    columns = {"Genetic algorithm": _COMPARISON, "The paper's table 2": ["Ours, from scratch"]}
    return Table({**columns, **_DEFAULT_COLUMN}, rows)


def _build_table_4(results: KameiResults, metric: str) -> Table:
    def build_row(label: str, published: Iterable[float], values: Array) -> Row:
        return Row(label, _interleave_cells(published, map(compute_range, values)))

    rows = [build_row("unchanged", paper.TABLE_3[metric], results.get_values(SHORT_RUN, metric))]
    for name, published in paper.TABLE_4[metric].items():
        values = results.get_values(PERTURBED, name, metric)
        for index, change in enumerate(PERTURBATIONS):
            label = f"{name} {change:+.0%}".replace("-", "−")
            rows.append(build_row(label, published[index], values[..., index]))
    return Table(dict.fromkeys(ROOMS, _COMPARISON), rows)


def _build_transfer_table(results: KameiResults, metric: str) -> Table:
    by_tuning_room = results.get_transfer_curves(metric)[..., -1].swapaxes(0, 1)
    rows = _build_room_rows([*by_tuning_room, _get_default_scores(results, metric)], "In {}")
    return Table({"With our settings for": ROOMS, **_DEFAULT_COLUMN}, rows)


def _build_sonar_table(results: KameiResults) -> Table:
    arms, table_2_keys = (PUBLISHED, NO_SONAR), (TABLE_2_RUN, TABLE_2_RUN_WITHOUT_SONAR)
    values = [
        *(results.get_values(key, "goals").mean(axis=2) for key in table_2_keys),
        *(results.get_values("top_ten", "goals", experiment=arm).mean(axis=2) for arm in arms),
        *(results.get_values(SHORT_RUN, "goals", experiment=arm) for arm in arms),
        _get_default_scores(results, "goals"),
    ]
    headings = ("Table 2, all episodes", "Tuned, all generations", "Tuned, as in table 3")
    columns = dict.fromkeys(headings, ("Sonar", "None"))
    return Table({**columns, **_DEFAULT_COLUMN}, _build_room_rows(values))


def _build_inheritance_table(results: KameiResults) -> Table:
    def get_goals_from_scratch(arm: str) -> Array:
        curves = [
            results.get_values(FROM_SCRATCH, r, "goals", experiment=arm, rooms=[r]) for r in ROOMS
        ]
        return np.concatenate(curves)[..., -1]

    arms = PUBLISHED, NO_INHERITANCE
    values = [
        *(results.get_values(SHORT_RUN, "goals", experiment=arm) for arm in arms),
        *map(get_goals_from_scratch, arms),
        _get_default_scores(results, "goals"),
    ]
    headings = ("The best individual, as in table 3", "Its settings, from scratch")
    columns = dict.fromkeys(headings, ("Inheritance", "None"))
    return Table({**columns, **_DEFAULT_COLUMN}, _build_room_rows(values))


def _build_cost_table(results: KameiResults) -> Table:
    def compute_ranges(key: str, scale: float = 1) -> list[Cell]:
        arms = PUBLISHED, DEFAULT_TUNER
        return [compute_range(scale * results.get_values(key, experiment=arm)) for arm in arms]

    individual_ms = 1000 * results.get_values("seconds") / results.get_values("individuals")
    lineage = compute_range(results.get_values("lineage"))
    rows = [
        Row("One individual, in milliseconds", ["a few hours", compute_range(individual_ms), None]),
        Row("One room, in seconds", [None, *compute_ranges("seconds")]),
        Row("One room, in millions of steps", [None, *compute_ranges("steps", 1e-6)], ".0f"),
        Row("Trainings of the best table", [f"about {paper.LINEAGE_LENGTH}", lineage, None]),
    ]
    return Table({"Genetic algorithm": _COMPARISON, **_DEFAULT_COLUMN}, rows)
