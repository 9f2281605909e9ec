"""The single-goal study, from generated maps to the predictor's file."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from qrover.core.file_io import write_text
from qrover.core.parallel import resolve_worker_count
from qrover.core.validation import validate_integer
from qrover.tuning.prediction.dataset import (
    DESIGNS,
    build_portfolio,
    map_over_tasks,
    measure_learning_curves,
    tune_on_map,
)
from qrover.tuning.prediction.fitting import build_dataset, cross_validate_r2, fit_predictor

DEFAULT_MAP_COUNT = 240
_MIN_MAP_COUNT = 8


def run_study(
    path: Path, plans: int = DEFAULT_MAP_COUNT, workers: int | None = None
) -> dict[str, Any]:
    """Study `plans` maps, write the result to `path` as JSON, and return it.

    The result does not depend on `workers`.
    """
    map_count = validate_integer("plans", plans, _MIN_MAP_COUNT)
    workers = resolve_worker_count(workers)
    tuned = list(map_over_tasks(tune_on_map, map_count, workers))
    portfolios = {name: build_portfolio(name, [row[name] for row in tuned]) for name in DESIGNS}
    measurements = list(
        map_over_tasks(
            lambda task, index: measure_learning_curves(task, index, portfolios), map_count, workers
        )
    )
    maps = [record for record, _ in measurements]
    result: dict[str, Any] = {"predictors": {}, "explained": {}, "observations": {}}
    for name, members in portfolios.items():
        data = build_dataset(maps, [point for _, points in measurements for point in points[name]])
        result["predictors"][name] = asdict(fit_predictor(members, maps, data))
        result["explained"][name] = cross_validate_r2(members, data)
        result["observations"][name] = len(data.steps)
    result["plans"] = [[m.complexity.states, round(m.complexity.turns, 3)] for m in maps]
    write_text(path, json.dumps(result, separators=(",", ":")) + "\n")
    return result
