import dataclasses
import json
import math
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import qrover
from qrover import InputError, Navigation, Score
from qrover.learning.registry import get_learner_spec
from qrover.tasks.navigation.complexity import Complexity
from qrover.tasks.navigation.predictor import Predictor, load_predictors
from qrover.tasks.navigation.settings import get_baseline_settings
from qrover.tuning.prediction import dataset, fitting, training
from qrover.tuning.prediction.dataset import CurvePoint, LearnerDesign, MapRecord
from reference_geometry import make_map_from_text

pytestmark = pytest.mark.filterwarnings("ignore::qrover.Note")


def test_complexity_of_a_straight_corridor():
    hall = make_map_from_text("#" * 52, *["#" + "." * 50 + "#"] * 5, "#" * 52)
    actual = qrover.complexity(Navigation(hall, (0.4, 0.7)))
    assert actual.states == 50 * 5 * 8
    # A start is 4.8 m from the goal on average, less its radius, and 90° from facing it.
    assert actual.actions == pytest.approx(46 + 9, abs=1.5)
    assert actual.turns == pytest.approx(9 / actual.actions, abs=0.005)
    assert actual.cramped == pytest.approx(1 - 9.7 * 0.7 / (9.8 * 0.8), abs=0.01)


def test_a_bend_adds_turns_and_a_door_is_the_narrowest_passage():
    def make_two_corridors(gap):
        wall = "#" * (61 - gap) + "." * gap + "#"
        corridor = ["#" + "." * 60 + "#"] * 16
        return make_map_from_text("#" * 62, *corridor, wall, *corridor, "#" * 62, resolution=0.05)

    narrow, wide = (
        qrover.complexity(Navigation(make_two_corridors(gap), (0.4, 0.4))) for gap in (7, 60)
    )
    assert (narrow.narrowest_m, wide.narrowest_m) == pytest.approx((0.35, 0.51), abs=0.03)
    assert narrow.turns * narrow.actions > wide.turns * wide.actions + 6


def test_the_four_rooms_span_the_papers_two_measures():
    one, two, three, four = (qrover.complexity(f"room{number}") for number in (1, 2, 3, 4))
    assert min(one.states, two.states) > max(three.states, four.states)
    assert min(two.turns, four.turns) > max(one.turns, three.turns)


@pytest.mark.parametrize("learner", ["model", "q"])
def test_train_takes_the_suggestion_and_tune_starts_from_it(learner):
    task = Navigation("flat")
    assert qrover.train(task, learner, steps=400_000).settings == qrover.suggest(task, learner, 4e5)
    first = qrover.tune(task, learner, steps=1_000_000).trials[0]
    members = load_predictors()["predictors"][learner].members
    assert first["margin_reward"] in {member["margin_reward"] for member in members}


def test_larger_budget_predicts_finer_table_and_more_success():
    task = Navigation("flat")
    small, large = (qrover.predict(task, "model", steps) for steps in (200_000, 30_000_000))
    assert small.settings["cell"] > large.settings["cell"]
    assert small.expected.actions > large.expected.actions
    assert qrover.predict(task, "q", 3e5).expected.success < 0.5
    assert qrover.predict(task, "q", 1e8).expected.success > 0.95


@pytest.mark.parametrize("learner", ["model", "q"])
def test_predicted_settings_always_refine_bottlenecks(learner):
    task = Navigation("flat")
    assert {qrover.suggest(task, learner, 10**power)["split"] for power in range(4, 9)} == {2}
    assert qrover.defaults(task, learner)["split"] == 2


def test_large_pose_error_widens_every_hinted_margin():
    task = Navigation("flat", robot={"position_error_m": 0.07})
    hints = task.get_tuning_hints(get_learner_spec("model"))
    hinted = [*hints.predict_settings(10**6), hints.get_single_best_settings()]
    hinted += hints.get_initial_candidates()[1:]
    assert min(settings["margin"] for settings in hinted) > 0.08


def test_defaults_are_one_setting_for_all_maps():
    assert qrover.defaults("flat", "q") == qrover.defaults("room3", "q")


def test_out_of_range_task_gets_baseline_settings(tmp_path):
    (tmp_path / "coarse.yaml").write_text("turn_deg: 30")
    tiny_map = Navigation(make_map_from_text("#" * 7, *["#.....#"] * 5, "#" * 7), (0.5, 0.5))
    for task, cause in (
        (tiny_map, "states"),
        (Navigation("flat", robot=tmp_path / "coarse.yaml"), "robot"),
    ):
        actual = qrover.predict(task)
        assert cause in actual.beyond
        assert actual.expected is None
        assert (
            actual.settings.items()
            >= get_baseline_settings(task.free_space, get_learner_spec("model"), None).items()
        )


def test_other_tasks_get_their_defaults():
    assert qrover.suggest("gym:Taxi-v4", "q") == qrover.defaults("gym:Taxi-v4", "q")
    with pytest.raises(InputError, match="not a map with a goal"):
        qrover.complexity("gym:Taxi-v4")


def test_suggest_command_writes_new_settings_file_for_train(tmp_path):
    def run_command(line):
        command = [sys.executable, "-m", "qrover", *line.split(), "--json"]
        return json.loads(subprocess.check_output(command, cwd=tmp_path))

    (tmp_path / "room2-settings.yaml").write_text("mine")
    actual = run_command("suggest room2 --steps 1e6")
    assert (tmp_path / "room2-settings.yaml").read_text() == "mine"
    assert Image.open(tmp_path / actual["plot"]).resize((1, 1)).getpixel((0, 0)) != (255, 255, 255)
    result = run_command(f"train room2 --settings {actual['file']} --steps 1e6 --out run")
    assert qrover.load(tmp_path / "run").settings == actual["settings"]
    assert result["success"] == pytest.approx(actual["expected"]["success"], abs=0.03)


@pytest.mark.slow
def test_fit_recovers_known_learning_curves():
    """Member 1 needs a tenth of the steps but tops out at 90%; only `actions` sets the need."""
    rng, maps, points = np.random.default_rng(0), [], []
    for map_index in range(40):
        features = rng.random(7)
        maps.append(MapRecord(Complexity(1000, 0.2, 100, 0.5, 0, 0), features.tolist(), 300))
        for member, steps in np.ndindex(2, 6):
            need, top = 1e6 * math.exp(3 * features[2]) / 10**member, (0.999, 0.9)[member]
            success = top * (1 - math.exp(-((1e5 * 4**steps / need) ** 2)))
            score = Score(0, success, 0.001, 0, 110, 0, 500, 0)
            points.append(CurvePoint(map_index, member, 1e5 * 4**steps, score))
    members, data = (
        [{"cell": cell, "split": 2} for cell in (0.1, 0.2)],
        fitting.build_dataset(maps, points),
    )
    curves = fitting.fit_predictor(members, maps, data).predict_curves(
        data.features, data.member, data.steps
    )
    assert curves.success == pytest.approx(data.success, abs=0.03)
    assert curves.detour[data.success > 0.8] == pytest.approx(1.1, abs=0.01)
    explained = fitting.cross_validate_r2(members, data)
    assert max(explained["none"], explained["paper"]) < 0.9 < 0.99 < explained["all"]


@pytest.mark.slow
def test_small_study_has_the_shipped_format(tmp_path, monkeypatch):
    monkeypatch.setattr(dataset, "AREA_RANGE_M2", (10, 20))
    monkeypatch.setitem(
        dataset.DESIGNS,
        "q",
        LearnerDesign((2e4, 3e4), 300_000, (100, 800), 2_000_000, [(0.3, 8, 1)]),
    )
    monkeypatch.setitem(
        dataset.DESIGNS, "model", LearnerDesign((4e3, 8e3), 10**5, (4, 16), 500_000, [(0.2, 12, 1)])
    )
    training.run_study(tmp_path / "new.json", plans=8)
    result = json.loads((tmp_path / "new.json").read_text())
    assert (result.keys(), len(result["plans"])) == (load_predictors().keys(), 8)
    predictor = Predictor(**result["predictors"]["model"])
    assert dataclasses.asdict(predictor).keys() == result["predictors"]["q"].keys()
    features, member = np.array([predictor.low] * 2), np.zeros(2, int)
    early, late = predictor.predict_curves(features, member, np.array([1e3, 1e7])).success
    assert early < late > 0.9
