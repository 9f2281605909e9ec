import csv
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import qrover
from qrover import InputError, Note
from qrover.tasks.navigation.hints import PAPER_GENES
from qrover.tuning.tuners.genetic import decode_genome

LAKE = "gym:FrozenLake-v1"


@pytest.mark.parametrize("tuner", ["evolve", "genetic"])
@pytest.mark.parametrize("learner", ["model", "q"])
def test_result_is_independent_of_workers(tuner, learner, assert_same_run):
    with ThreadPoolExecutor(3) as executor:
        run, *others = (
            qrover.tune(LAKE, learner, tuner, steps=1_000_003, **options)
            for options in ({"workers": 1}, {"workers": 4}, {"executor": executor})
        )
    assert run.steps == sum(trial["steps"] for trial in run.trials) == 1_000_003
    assert run.score.mean_return > 0.5
    for other in others:
        assert_same_run(run, other)


@pytest.mark.slow
def test_tuned_map_policy_is_shorter_and_reproducible(room, room_run, tmp_path):
    run = qrover.tune(room, steps=60_000_000, seed=3, out=tmp_path)
    assert run.result["tuning"]["strategy"] == "independent"
    assert run.score.success > 0.999
    assert run.score.actions < room_run.score.actions
    for name in ("cell", "margin"):
        assert len({trial[name] for trial in run.trials}) > 1
    assert qrover.load(tmp_path).trials == run.trials
    with (tmp_path / "trials.csv").open() as file:
        assert len(list(csv.DictReader(file))) == run.result["tuning"]["trials"]

    retrained = qrover.train(room, settings=tmp_path / "settings.yaml", seed=3)
    assert np.array_equal(retrained.q, run.q)
    assert retrained.score == run.score


def test_tuned_settings_reproduce_their_run_from_scratch():
    run = qrover.tune(LAKE, "q", target="settings", steps=2_000_000, train_steps=40_000, seed=2)
    retrained = qrover.train(LAKE, "q", run.settings, steps=40_000, seed=2)
    assert run.steps == 2_000_000
    assert np.array_equal(retrained.q, run.q)
    assert retrained.score == run.score


def test_settings_from_a_file_stay_fixed_and_cold_start_skips_defaults(tmp_path):
    (tmp_path / "fixed.yaml").write_text("gamma: 0.97\n")
    run = qrover.tune(LAKE, "q", steps=300_000, cold=True, settings=tmp_path / "fixed.yaml")
    assert {trial["gamma"] for trial in run.trials} == {0.97}
    assert run.trials[0]["alpha"] != qrover.defaults(LAKE, "q")["alpha"]


def test_numpy_scalars_act_as_python_numbers(tmp_path, assert_same_run):
    run = qrover.tune(
        LAKE, "q", cold=np.True_, steps=np.int64(20_000), seed=np.uint8(1), workers=np.int32(1),
        out=tmp_path, settings={"gamma": np.float32(0.97)}, ranges={"alpha": np.array([0.1, 0.2])},
        goal_weight=np.int64(10), inherit=np.True_, seconds=np.float32(1e4), resume=np.False_,
        max_size=np.int64(64_000),
    )  # fmt: skip
    expected = qrover.tune(
        LAKE, "q", cold=True, steps=20_000, seed=1, settings={"gamma": 0.97},
        ranges={"alpha": (0.1, 0.2)}, max_size=64_000,
    )  # fmt: skip
    assert_same_run(run, expected)
    assert qrover.load(tmp_path).result["tuning"] == expected.result["tuning"]


def test_failed_trial_is_reported_and_excluded(monkeypatch):
    create_learner = qrover.Gym.create_learner

    def fail_above_threshold(task, learner, settings, *arguments):
        if settings["alpha"] > 0.1:
            raise MemoryError("no memory")
        return create_learner(task, learner, settings, *arguments)

    monkeypatch.setattr(qrover.Gym, "create_learner", fail_above_threshold)
    with pytest.warns(Note, match="failed and is excluded: no memory"):
        run = qrover.tune(LAKE, "q", steps=500_000)
    assert run.settings["alpha"] <= 0.1
    for trial in run.trials:
        assert (trial["alpha"] > 0.1) == (trial["error"] == "failed: no memory")


def test_genetic_tuner_learns_a_room():
    run = qrover.tune("room1", tuner="genetic", steps=15_000_000)
    generations = [trial["generation"] for trial in run.trials]
    assert (generations.count(0), generations.count(1)) == (50, 25)
    assert all(trial["parent"] for trial in run.trials[50:])
    assert max(trial["episodes"] for trial in run.trials if trial["merit"] < 5) == 500
    assert (run.settings["cell"], run.settings["sectors"]) == (0.2, 8)
    assert run.score.success > 0.7


def test_genome_decodes_to_the_papers_lattice():
    codes = [63, 0, 63, 21, 63, 9, 54]
    genome = np.array([int(bit) for code in codes for bit in f"{code:06b}"])
    assert list(decode_genome(PAPER_GENES, genome).values()) == pytest.approx(
        [-0.5, 0, -200, -100 / 3, 0.8, 1 / 7, 1 - 10**-5.4]
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tuner": "genetics"}, "did you mean 'genetic'"),
        ({"learner": "dqn"}, "choose from model, q"),
        ({"train_steps": 1000}, "needs `target='settings'`"),
        ({"target": "settings", "steps": 1000, "train_steps": 900}, "too few"),
        ({"generations": 3}, "needs `tuner='genetic'`"),
        ({"ranges": {"gamma": (0.9, 2)}}, "gamma .* got 2"),
        ({"ranges": {"gamma": (0.9, 0.8)}}, "the lower first"),
        ({"settings": [0.9]}, "must be a dict or the path"),
        ({"seconds": 0}, "seconds must be a number above 0"),
        ({"cold": "no"}, "cold must be True or False"),
        ({"workers": 0}, "workers must be .* got 0"),
    ],
)
def test_invalid_arguments_are_rejected(options, message):
    with pytest.raises(InputError, match=message):
        qrover.tune(LAKE, **options)


@pytest.mark.parametrize("tuner", ["evolve", "genetic"])
def test_trials_stay_within_user_ranges(tuner):
    ranges = {"alpha": (0.8, 0.9), "sectors": (9, 10), "temperature": (0.01, 0.02)}
    run = qrover.tune("room3", "q", tuner, steps=300_000, ranges=ranges)
    for name, (low, high) in ranges.items():
        assert all(low <= trial[name] <= high for trial in run.trials)
    assert len({trial["alpha"] for trial in run.trials}) > 1


def test_goal_weight_changes_objective_but_not_fitness():
    low, high = (qrover.tune("room3", "q", steps=200_000, goal_weight=w) for w in (10, 20))
    assert low.trials[0]["fitness"] == high.trials[0]["fitness"]
    assert low.trials[0]["merit"] != high.trials[0]["merit"]
