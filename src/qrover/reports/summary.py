"""The summary at the top of a report."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from qrover.export.readiness import GRADE_THRESHOLDS, Grade, assess_readiness, format_percent
from qrover.reports.sections import TaskSection

type Row = Mapping[str, Any]

_MIN_IMPROVEMENT_ERRORS = 3  # In standard errors, over the last third of the training steps.
_HEADLINES = {
    "good": "This {} works.",
    "fair": "This {} mostly works.",
    "poor": "This {} is not ready for a robot.",
}


class RunSummary(NamedTuple):
    grade: Grade
    headline: str
    paragraphs: list[str]


def get_scores(result: Row) -> list[Row]:
    """Return a run's score, and its score with noise if it has one."""
    return [result, *filter(None, [result["with_noise"]])]


def format_excess(actual: float, minimum: float) -> str:
    """Format by how many percent `actual` exceeds `minimum`."""
    return f"{max(actual / minimum - 1, 0):.0%}"


def summarize_run(result: Row, section: TaskSection) -> RunSummary:
    """Summarize a run by its success rate if it has one, and otherwise by its mean return."""
    if result["success"] is None:
        return _summarize_return(result, section.reward_threshold)
    readiness, scores = assess_readiness(result), get_scores(result)
    grade, headline = readiness.grade, _HEADLINES[readiness.grade]
    if grade == "poor" and assess_readiness({**result, "with_noise": None}).grade == "good":
        headline = "This {} works only without noise."
    outcomes = (
        f"In {result['episodes']:,} simulated episodes the robot {_describe_outcomes(result)}."
    )
    if result["with_noise"]:
        outcomes += (
            f" With wheel slip and sensor noise it {_describe_outcomes(result['with_noise'])}."
        )
    if readiness.coverage is not None and round(readiness.coverage, 2) < 1:
        outcomes += f" Only {readiness.coverage:.0%} of the free space has a path to the goal."
    paragraphs = [outcomes] if grade == "poor" else [outcomes, *section.remarks]
    has_failures = assess_readiness({**result, "task": {}}).grade != "good"
    if section.failure_causes and has_failures:
        cause = _select_main_cause(section.failure_causes, scores, grade)
        paragraphs.append(f"The main failure is that it {cause['name']}. {cause['advice']}")
    return RunSummary(grade, headline.format(section.controller_name), paragraphs)


def _select_main_cause(causes: Sequence[Row], scores: Sequence[Row], grade: Grade) -> Row:
    """Return the most frequent cause, among collisions if they alone lower the grade."""
    min_success = GRADE_THRESHOLDS["fair" if grade == "poor" else "good"].min_success_rate
    if all(1 - score["timeout"] >= min_success for score in scores):
        causes = [cause for cause in causes if cause["is_collision"]] or causes
    return causes[0]


def _describe_outcomes(score: Row) -> str:
    success = {0: "never reaches the goal", 1: "always reaches the goal"}.get(
        score["success"], f"reaches the goal {format_percent(score['success'])} of the time"
    )
    collision = {0: "never collides", 1: "always collides"}.get(
        score["collision"], f"collides {format_percent(score['collision'])} of the time"
    )
    return f"{success} and {collision}"


def _summarize_return(result: Row, reward_threshold: float | None) -> RunSummary:
    mean_return, error = result["mean_return"], result["error"]
    interval = f", with a 95% interval of ±{2 * error:.2g}" if error else ""
    paragraphs = [f"That is over {result['episodes']:,} test episodes{interval}."]
    grade: Grade = "unrated"
    if reward_threshold is not None:
        # A shortfall is not "poor", since some thresholds exceed the optimal policy's return.
        shortfall = reward_threshold - mean_return
        grade = "good" if shortfall <= 0 else "unrated"
        relation = "reaches" if shortfall <= 0 else f"is {shortfall:.3g} short of"
        paragraphs.append(
            f"It {relation} the {reward_threshold:g} at which this environment counts as solved."
        )
    earlier = [point for point in result["curve"] if point["steps"] <= result["steps"] * 2 / 3]
    improvement = mean_return - max((point["fitness"] for point in earlier), default=mean_return)
    if grade != "good" and improvement > _MIN_IMPROVEMENT_ERRORS * error:
        paragraphs.append("It was still improving at the end, so more `--steps` may help.")
    rounded = f"{mean_return:,.0f}" if abs(mean_return) >= 1000 else f"{mean_return:.4g}"
    return RunSummary(grade, f"This policy has a mean return of {rounded}.", paragraphs)
