"""Scores as result.json stores them."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from qrover.core.metrics import Score
from qrover.tasks.point_goal.score import NavigatorScore


def parse_score(values: Mapping[str, Any]) -> Score:
    """Return the score whose fields are among `values`."""
    score_class = NavigatorScore if "time_ratio" in values else Score
    return score_class(**{field.name: values[field.name] for field in fields(score_class)})
