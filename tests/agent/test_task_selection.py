"""Selection from recorded transitions, and the `sensors` command."""

import json

import gymnasium
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from typer.testing import CliRunner

from bag_writer import STORAGE_FORMATS, create_bag
from qrover import InputError, select_for_task, select_sensors
from qrover.cli.app import app
from qrover.core.transitions import Transitions
from qrover.selection.offline import select_from_transitions


def make_noisy_env(name, seed):
    """Return the environment with six extra features of Gaussian noise."""
    env, rng = gymnasium.make(name), np.random.default_rng(seed)
    space = gymnasium.spaces.Box(-np.inf, np.inf, (env.observation_space.shape[0] + 6,), float)
    return gymnasium.wrappers.TransformObservation(
        env, lambda observation: np.append(observation, rng.normal(size=6)), space
    )


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("name", "feature_count"), [("CartPole-v1", 4), ("MountainCar-v0", 2), ("Acrobot-v1", 6)]
)
def test_random_steps_select_state_features_and_no_noise(name, feature_count, seed):
    selection = select_for_task(make_noisy_env(name, seed), steps=1500)
    assert selection.sensors == [f"obs_{number}" for number in range(feature_count)]


def test_slow_and_constant_sensors_are_kept():
    rng = np.random.default_rng(0)
    noise, goal = rng.normal(size=1001), np.repeat(rng.integers(4, size=11), 100)[:1001]
    observation = np.column_stack([noise, goal, np.zeros(1001), np.arange(1001)])
    observation[5, 0] = np.nan
    steps = (
        observation[:-1],
        rng.integers(2, size=1000),
        np.zeros(1000),
        observation[1:],
        np.zeros(1000, bool),
    )
    selection = select_from_transitions(Transitions(*steps), ["noise", "goal", "key", "clock"])
    assert selection.sensors == ["goal", "key"]


@pytest.fixture
def run_sensors(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def invoke_command(*arguments):
        return CliRunner().invoke(app, ["sensors", *arguments], catch_exceptions=False).stdout

    return invoke_command


def test_task_selection_prints_json_and_writes_plot(run_sensors):
    result = json.loads(run_sensors("twin", "--steps", "1000", "--json"))
    assert result["sensors"] == ["wall_a"]
    assert [s["name"] for s in result["scores"] if s["repeats"] == "wall_a"] == ["wall_a_again"]
    assert result["log10_states_after"] == pytest.approx(np.log10(20))
    with Image.open(result["plot"]) as plot:
        assert plot.format == "PNG"


def test_column_names_stay_text_in_table_and_plot(run_sensors):
    first, second = np.random.default_rng(0).random((2, 200))
    table = {r"$\oops$ [/b]": first, "温度\x1b[2J": second, "$^$": first > 0.5}
    pd.DataFrame(table).to_csv("log.csv", index=False)
    lines = run_sensors("log.csv", "--target", "$^$").splitlines()
    assert lines[1].startswith(r"$\oops$ [/b]  yes")
    assert lines[2].startswith("温度 [2J")
    assert lines[-2:] == ["The table shrinks from 64 to 8 states.", "Plot: log-sensors.png"]


@pytest.mark.parametrize("name", ["floor.png", "floor.ppm", "floor.gif", "floor.tiff"])
def test_image_is_read_as_map(run_sensors, name):
    Image.new("L", (40, 40), 255).save(name)
    with pytest.raises(InputError, match="a map needs a goal"):
        run_sensors(name, "--resolution", "0.05")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("missing.csv", "cannot read missing.csv"),
        ("xor --target a", "--target does not apply"),
        ("log.csv --steps 500", "--steps does not apply"),
        ("xor --selector corelation", "did you mean 'correlation'"),
        ("xor --seeds 3", "--seeds does not apply"),
        ("mapless", "`max_sensors=` to place sonars"),
        ("xor --steps 5", "at least 100"),
        ("xor --arg noise=-3", "noise should be greater"),
        ("xor --out plot.pdf", "is a PNG"),
    ],
)
def test_invalid_arguments_raise_input_error(run_sensors, arguments, message):
    with pytest.raises(InputError, match=message):
        run_sensors(*arguments.split())


def test_plot_replaces_an_earlier_plot_but_no_other_image(run_sensors):
    Image.new("L", (4, 4)).save("photo.png")
    with pytest.raises(InputError, match=r"photo\.png was not written by qrover"):
        run_sensors("xor", "--steps", "100", "--out", "photo.png")
    with Image.open("photo.png") as photo:
        assert photo.size == (4, 4)
    for _ in range(2):
        assert run_sensors("xor", "--steps", "100").endswith("Plot: xor-sensors.png\n")


@pytest.mark.parametrize("storage", STORAGE_FORMATS)
def test_bag_selects_the_beams_that_steer(run_sensors, tmp_path, storage):
    scans = np.random.default_rng(0).uniform(0.3, 3, (300, 12))
    with create_bag(tmp_path, storage) as writer:
        for index, scan in enumerate(scans):
            writer.write_scan("/scan", index / 10, scan)
            writer.write_twist("/cmd_vel", index / 10 + 0.02, scan[0], scan[1] - scan[-1])
    result = json.loads(run_sensors(str(writer.path), "--target", "/cmd_vel.angular.z", "--json"))
    assert sorted(result["sensors"]) == ["/scan.range_-30deg", "/scan.range_30deg"]
    assert select_sensors(writer.path, "/cmd_vel.linear.x").sensors == ["/scan.range_0deg"]
