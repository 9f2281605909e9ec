"""Intervals and verdicts, against cases worked by hand."""

import pytest

from qrover.papers.estimates import (
    FAILS,
    HOLDS,
    UNDECIDED,
    Estimate,
    check_difference,
    check_equivalence,
    check_superiority,
    compute_range,
    estimate_mean,
    estimate_paired_difference,
)
from qrover.papers.results import Claim


def make_estimate(low, high):
    return Estimate((low + high) / 2, low, high, 3)


def test_interval_matches_students_t():
    estimate = estimate_mean([1, 2, 3])  # The tables give t = 4.303 for two degrees of freedom.
    assert (estimate.value, estimate.low, estimate.high) == pytest.approx(
        (2, -0.484, 4.484), abs=1e-3
    )
    assert f"{estimate:.1f}" == "2.0 (−0.5 to 4.5)"
    assert estimate.clip_interval(4) == Estimate(2, 0, 4, 3)


def test_differences_between_strata_are_not_noise():
    estimate = estimate_mean([[1, 2, 3], [101, 102, 103]])  # t = 2.776 for four degrees of freedom.
    assert (estimate.value, estimate.high - estimate.value) == pytest.approx(
        (52, 2.776 / 6**0.5), abs=1e-3
    )
    constant = estimate_mean([[1, 2, 3], [100, 100, 100]])  # It adds no degrees of freedom.
    assert constant.high - constant.value == pytest.approx(2.484 / 2, abs=1e-3)


def test_difference_pairs_the_common_seeds():
    assert estimate_paired_difference([11, 101, 1001, 5], [10, 100, 1000]) == Estimate(1, 1, 1, 3)


def test_range_spans_the_seeds():
    assert compute_range([9, 1, 2]) == Estimate(4, 1, 9, 3)


@pytest.mark.parametrize(
    ("low", "high", "verdict"), [(6, 9, HOLDS), (4, 9, UNDECIDED), (1, 4, FAILS), (5, 5, FAILS)]
)
def test_superiority_needs_interval_above_threshold(low, high, verdict):
    assert check_superiority(make_estimate(low, high), 5) == verdict


@pytest.mark.parametrize(
    ("low", "high", "verdict"),
    [(-2, 2, HOLDS), (-3, 1, UNDECIDED), (1, 3, UNDECIDED), (3, 4, FAILS), (-4, -3, FAILS)],
)
def test_equivalence_needs_every_interval_inside_margin(low, high, verdict):
    assert check_equivalence([make_estimate(0, 1), make_estimate(low, high)], 2) == verdict


def test_explanation_is_dropped_if_claim_holds():
    assert [Claim("", verdict, "", "why").why for verdict in (HOLDS, UNDECIDED, FAILS)] == [
        "",
        "why",
        "why",
    ]


@pytest.mark.parametrize(
    ("low", "high", "verdict"), [(3, 4, HOLDS), (-4, -3, HOLDS), (1, 3, UNDECIDED), (-2, 2, FAILS)]
)
def test_difference_check_is_two_sided(low, high, verdict):
    assert check_difference(make_estimate(low, high), 2) == verdict
