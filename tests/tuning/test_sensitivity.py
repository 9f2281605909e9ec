import pytest
from scipy import stats

import qrover
from qrover.tuning.perturbation import perturb_value
from qrover.tuning.statistics import compute_t_interval


def test_sensitivity_finds_the_setting_that_matters():
    """A reward of 10 after five steps beats 6 at once only if gamma is above 0.88."""

    def step(state, action, random):
        if state == 0 and action == 0:
            return 0, 6.0, True
        return min(state + 1, 4), 10.0 * (state == 4), state == 4

    task = qrover.CompiledTask(lambda random: 0, step, states=5, actions=2)
    analysis = qrover.sensitivity(qrover.train(task, "q", {"gamma": 0.95}, 50_000), seeds=3)
    changes = {(effect.setting, effect.value): effect.change for effect in analysis.effects}
    assert (analysis.fitness, changes["gamma", 0.76], changes["gamma", 0.975]) == (10, -4, 0)
    assert analysis.classify_effects() == {
        "Matter": ["gamma"], "Make no measurable difference": ["alpha", "epsilon"]
    }  # fmt: skip


def test_only_a_rate_stays_below_one():
    assert [perturb_value(0.9, 0.2, is_rate) for is_rate in (False, True)] == [1.08, 0.95]


def test_t_interval_equals_scipy():
    values = [1.0, 2.5, 2.0, 4.0, 3.0]
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert compute_t_interval(values) == pytest.approx((2.5, *expected))
    assert compute_t_interval([1, 1, 5, 5], group_size=2) == (3, 3, 3)
