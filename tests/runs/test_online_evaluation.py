"""What the papers need of the public API: `practise`, and a set number of generations."""

import numpy as np
import pytest

import qrover


@pytest.fixture(scope="module")
def task():
    return qrover.Navigation("room3")


@pytest.fixture(scope="module")
def run(task):
    return qrover.train(task, "q", steps=1_000_000)


def test_each_round_is_scored_alone(task):
    first, *_, last = scores = qrover.practise(task, 1500, rounds=4)
    assert [score.episodes for score in scores] == [1500] * 4
    assert last.success > first.success + 0.1
    assert qrover.practise(task, 1500) == [first]


def test_it_goes_on_from_a_run_and_leaves_it_alone(task, run):
    table = run.q.copy()
    [taught], [fresh] = qrover.practise(task, 200, start=run), qrover.practise(task, 200)
    assert taught.success > fresh.success + 0.4
    assert np.array_equal(run.q, table)
    assert qrover.practise(task, 200, {"epsilon": 1}, start=run)[0].success < 0.3


def test_the_softmax_cools_from_the_first_episode(task, run):
    settings = {"temperature": 1000, "cooling": 0.001, "alpha": 0}
    [hot], [cold] = (
        qrover.practise(task, 200, settings, start=run, first_episode=at) for at in (0, 10**8)
    )
    assert cold.success > hot.success + 0.4


def test_bad_input(task):
    with pytest.raises(qrover.InputError, match="needs a map"):
        qrover.practise("kishima-a", 10)
    with pytest.raises(qrover.InputError, match="episodes must be"):
        qrover.practise(task, 0)
    with pytest.raises(qrover.InputError, match="run of the q learner"):
        qrover.practise(task, 10, start=qrover.train(task, steps=20_000))
    for options in ({}, {"tuner": "genetic", "steps": 10_000}):
        with pytest.raises(qrover.InputError, match="`generations=` needs"):
            qrover.tune(task, generations=2, **options)


def test_generations_are_bred_whatever_the_default_budget(task, monkeypatch):
    monkeypatch.setattr(task, "budgets", task.budgets._replace(tuning_steps=1000))
    trials = qrover.tune(task, tuner="genetic", generations=1).trials
    assert [row["generation"] for row in trials] == [0] * 50 + [1] * 25
    for row in trials:  # The paper's fitness.
        assert row["episodes"] == 500
        assert row["merit"] == pytest.approx(10 * row["success"] + 1 - row["actions"] / 250)
