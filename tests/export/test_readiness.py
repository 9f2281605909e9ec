import pytest

from qrover.export.readiness import assess_readiness


def make_result(success=1.0, collision=0.0, noisy=(1.0, 0.0), unreachable_m2=0):
    return {
        "success": success,
        "collision": collision,
        "with_noise": noisy and dict(zip(("success", "collision"), noisy, strict=True)),
        "task": {"area_m2": 100 - unreachable_m2, "unreachable_m2": unreachable_m2},
    }


@pytest.mark.parametrize(
    ("result", "ready", "grade", "expected_text"),
    [
        (make_result(), True, "good", "success rate 100%"),
        (make_result(noisy=None), True, "good", "collision rate 0%"),
        (make_result(0.9), True, "fair", "success rate 90%"),
        (make_result(unreachable_m2=30), True, "good", "on the 70% of the free space"),
        (make_result(0.15), False, "poor", "success rate 15% (minimum 85%)"),
        (make_result(noisy=(0.9, 0.087)), False, "poor", "collision rate 8.7% with noise"),
        (make_result(unreachable_m2=78), False, "poor", "only 22% of the free space"),
        (make_result(None, None, None), None, "unrated", "no success rate"),
    ],
)
def test_readiness_depends_on_worst_score_and_coverage(result, ready, grade, expected_text):
    readiness = assess_readiness(result)
    assert (readiness.ready, readiness.grade) == (ready, grade)
    assert expected_text in readiness.summary
