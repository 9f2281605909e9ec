"""The report's summary."""

import pytest

from qrover.export.readiness import format_percent
from qrover.reports.failures import COLLISION, LIMIT_CYCLE
from qrover.reports.sections import TaskSection
from qrover.reports.summary import summarize_run

CAUSES = [
    {"name": LIMIT_CYCLE, "advice": "Map it.", "is_collision": False},
    {"name": COLLISION, "advice": "Widen it.", "is_collision": True},
]


def make_score(success, collision=0.0):
    timeout = 1 - success - collision
    return {"success": success, "collision": collision, "timeout": timeout, "episodes": 10_000}


@pytest.mark.parametrize(
    ("clean", "noisy", "headline", "expected_ending"),
    [
        (make_score(1), make_score(0.999, 0.001), "works.", "collides 0.1% of the time."),
        (make_score(0.95), make_score(0.95), "mostly works.", "drives in a loop. Map it."),
        (make_score(0.995), make_score(0.991, 0.004), "mostly works.", "collides. Widen it."),
        (make_score(1), make_score(0.9, 0.05), "works only without noise.", "collides. Widen it."),
        (make_score(0.5, 0.1), make_score(0.5, 0.1), "is not ready for a robot.", "loop. Map it."),
    ],
)
def test_summary_states_grade_and_main_failure(clean, noisy, headline, expected_ending):
    summary = summarize_run(
        clean | {"with_noise": noisy, "task": {}}, TaskSection(failure_causes=CAUSES)
    )
    assert summary.headline == f"This policy {headline}"
    assert summary.paragraphs[-1].endswith(expected_ending)


def test_format_percent_keeps_rare_events():
    fractions = (0, 1e-6, 0.5, 1 - 1e-6, 1)
    assert [format_percent(fraction) for fraction in fractions] == [
        "0%",
        "0.01%",
        "50%",
        "99.99%",
        "100%",
    ]


@pytest.mark.parametrize(
    ("threshold", "earlier", "grade", "expected_ending"),
    [
        (None, 400, "unrated", "over 50 test episodes, with a 95% interval of ±4."),
        (None, 100, "unrated", "may help."),
        (395, 100, "good", "reaches the 395 at which this environment counts as solved."),
        (475, 400, "unrated", "75 short of the 475 at which this environment counts as solved."),
    ],
)
def test_return_is_compared_with_reward_threshold(threshold, earlier, grade, expected_ending):
    curve = [{"steps": 50, "fitness": earlier}, {"steps": 100, "fitness": 400}]
    result = {"mean_return": 400.0, "error": 2.0, "episodes": 50, "steps": 100, "curve": curve}
    summary = summarize_run(result | {"success": None}, TaskSection(reward_threshold=threshold))
    assert summary.grade == grade
    assert summary.paragraphs[-1].endswith(expected_ending)


def test_low_coverage_is_not_ready():
    task = {"area_m2": 22, "unreachable_m2": 78}
    result = make_score(1) | {"with_noise": make_score(1), "task": task}
    summary = summarize_run(result, TaskSection())
    assert summary.headline == "This policy is not ready for a robot."
    assert "Only 22% of the free space" in summary.paragraphs[-1]
