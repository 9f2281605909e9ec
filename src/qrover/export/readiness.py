"""Whether a run's policy is ready for a robot, from the values in its result.json."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

type Grade = Literal["good", "fair", "poor", "unrated"]


class Thresholds(NamedTuple):
    """The rates that every evaluation of a run, with and without noise, must meet."""

    min_success_rate: float
    max_collision_rate: float


GRADE_THRESHOLDS: dict[Grade, Thresholds] = {
    "good": Thresholds(0.99, 0.002),
    "fair": Thresholds(0.85, 0.02),
}
MIN_COVERAGE = 0.5
_NEGLIGIBLE_UNREACHABLE_FRACTION = 0.005


class Readiness(NamedTuple):
    """`ready` is False for the grade "poor", and None if the task defines no success rate.

    `coverage` is the fraction of the free space from which the goal is reachable, and which the
    score therefore covers. It is None if the task has no single map.
    """

    ready: bool | None
    grade: Grade
    coverage: float | None
    summary: str


def assess_readiness(result: Mapping[str, Any]) -> Readiness:
    """Grade a run by its worst success rate, its worst collision rate and its coverage."""
    if result["success"] is None:
        return Readiness(None, "unrated", None, "Not rated: the task defines no success rate.")
    scores = [result, *filter(None, [result.get("with_noise")])]
    coverage = _compute_coverage(result["task"])
    grade = _grade_scores(scores)
    if faults := _list_faults(scores, coverage):
        return Readiness(False, "poor", coverage, f"Not ready for a robot: {'; '.join(faults)}.")
    summary = "Ready for a robot" if grade == "good" else "Ready, with supervision"
    worst_success = min(score["success"] for score in scores)
    worst_collision = max(score["collision"] for score in scores)
    summary += (
        f": in its worst test, success rate {format_percent(worst_success)} "
        f"and collision rate {format_percent(worst_collision)}"
    )
    if coverage is not None and coverage < 1 - _NEGLIGIBLE_UNREACHABLE_FRACTION:
        summary += f", on the {coverage:.0%} of the free space that has a path to the goal"
    return Readiness(True, grade, coverage, f"{summary}.")


def format_percent(fraction: float) -> str:
    """Format with up to two decimals, and as 0% or 100% only if `fraction` is exactly 0 or 1."""
    rounded = round(100 * fraction, 2)
    return f"{min(max(rounded, 0.01), 99.99) if 0 < fraction < 1 else rounded:g}%"


def _compute_coverage(task: Mapping[str, Any]) -> float | None:
    if "unreachable_m2" not in task:
        return None
    total_area = task["area_m2"] + task["unreachable_m2"]
    return round(task["area_m2"] / total_area, 4) if total_area else 1.0


def _grade_scores(scores: Sequence[Mapping[str, Any]]) -> Grade:
    for grade, (min_success, max_collision) in GRADE_THRESHOLDS.items():
        if all(s["success"] >= min_success and s["collision"] <= max_collision for s in scores):
            return grade
    return "poor"


def _list_faults(scores: Sequence[Mapping[str, Any]], coverage: float | None) -> list[str]:
    """Describe each requirement that is missed. `scores` are without noise, then with noise."""
    min_success, max_collision = GRADE_THRESHOLDS["fair"]
    labeled = list(zip(scores, ("", " with noise"), strict=False))
    faults = [
        f"collision rate {format_percent(score['collision'])}{label} (maximum {max_collision:.0%})"
        for score, label in labeled
        if not score["collision"] <= max_collision
    ][:1]
    faults += [
        f"success rate {format_percent(score['success'])}{label} (minimum {min_success:.0%})"
        for score, label in labeled
        if not score["success"] >= min_success
    ][:1]
    if coverage is not None and coverage < MIN_COVERAGE:
        faults.append(
            f"only {coverage:.0%} of the free space has a path to the goal "
            f"(minimum {MIN_COVERAGE:.0%})"
        )
    return faults
