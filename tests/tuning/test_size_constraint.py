"""The limit on the flash size of a tuned policy."""

import pytest

import qrover
from qrover.export.registry import compute_flash_size
from qrover.export.sizes import parse_size
from qrover.learning.registry import get_learner_spec
from qrover.tuning.search_space import ConstrainedSearchSpace
from qrover.tuning.size_constraint import SizeConstraint


def make_constraint(max_size, task, defaults, fixed):
    hints = task.get_tuning_hints(get_learner_spec("model"))
    return SizeConstraint(max_size, hints, ConstrainedSearchSpace(defaults, fixed, {}, {}))


@pytest.mark.parametrize(
    ("text", "size"),
    [("64KB", 65_536), ("64 kib", 65_536), ("32k", 32_768), ("1.5MB", 1_572_864), (9000, 9000)],
)
def test_parse_size_accepts_common_units(text, size):
    assert parse_size("max_size", text) == size


@pytest.mark.parametrize("text", ["", "KB", "-5KB", "nan", "64 miles", "6,4KB", "9" * 400, True])
def test_invalid_size_is_rejected(text):
    with pytest.raises(qrover.InputError, match="a size such as 64KB"):
        qrover.tune("room1", max_size=text)


@pytest.mark.slow
def test_the_largest_house_fits_in_128_kb(data, tmp_path):
    house = qrover.Navigation(data / "ros/aws_small_house/map.yaml", (-8.68, -4.88))
    run = qrover.train(house)
    assert run.score.success > 0.99
    for name in ("house.h", "house.py"):
        assert qrover.export_policy(run, tmp_path / name).size < 128_000


def test_best_trial_fits_and_nearly_fills_the_limit(room, room_run, tmp_path):
    max_size = 7 * 1024
    assert compute_flash_size(room_run.policy) > max_size
    run = qrover.tune(room, steps=8_000_000, max_size="7KB")
    size = qrover.export_policy(run, tmp_path / "policy.h").size
    assert 0.8 * max_size < size == run.result["tuning"]["size"] <= max_size
    assert run.score.success > 0.99
    assert run.steps == 8_000_000
    best_trial = run.trials[run.result["tuning"]["winner"] - 1]
    assert best_trial["size"] == size
    assert (
        best_trial["merit"]
        > max(row["merit"] for row in run.trials if row["size"] <= max_size) - 0.05
    )


def test_oversized_trial_never_wins(room, monkeypatch):
    monkeypatch.setattr(SizeConstraint, "fit", lambda self, settings: settings)
    run = qrover.tune(room, steps=6_000_000, max_size=6000, ranges={"cell": (0.15, 0.4)}, cold=True)
    assert max(run.trials, key=lambda row: row["merit"])["size"] > 6000
    assert compute_flash_size(run.policy) <= 6000


@pytest.mark.parametrize("options", [{"tuner": "genetic"}, {"target": "settings"}])
@pytest.mark.slow
def test_limit_holds_for_other_tuners_and_targets(room, options):
    run = qrover.tune(room, steps=2_000_000, max_size=5000, **options)
    assert compute_flash_size(run.policy) <= 5000


def test_coarsening_keeps_fixed_settings():
    task = qrover.Mapless()
    defaults = qrover.defaults(task, "model")
    fitted = make_constraint(5500, task, defaults, {"sectors": 2}).fit(defaults)
    assert (fitted["sectors"], fitted["bins"], fitted["bearings"]) == (2, 2, 3)

    task = qrover.Gym("MountainCar-v0")
    defaults = qrover.defaults(task, "model") | {"bins_obs_0": 100, "bins_obs_1": 50}
    constraint = make_constraint(3560, task, defaults, {})
    assert constraint.fit(defaults) == defaults
    constraint.record_size(defaults, 4560)  # The table is twice its allowance.
    fitted = constraint.fit(defaults)
    assert 2000 < fitted["bins_obs_0"] * fitted["bins_obs_1"] <= 2500


def test_infeasible_limit_is_an_error(room):
    with pytest.raises(qrover.InputError, match=r"64 bytes, since its code alone may take 4\.0 KB"):
        qrover.tune(room, max_size=64)
    fixed = {"cell": 0.1, "sectors": 36, "split": 1}
    with pytest.raises(qrover.InputError, match=r"the smallest took .* or fix fewer settings"):
        qrover.tune(room, steps=1_000_000, max_size="4.5KB", settings=fixed)
    with pytest.raises(qrover.InputError, match=r"the smallest took .* raise `max_size=`$"):
        qrover.tune("gym:Taxi-v4", steps=300_000, max_size=2700)


def test_small_limit_selects_a_compact_learner():
    run = qrover.tune("gym:MountainCar-v0", steps=2000, max_size="8KB", workers=1)
    assert run.result["learner"] == "model"
    assert run.result["tuning"]["size"] <= 8192
