"""The search for sonar directions, and the `sensors --max-sensors` command."""

import json
from statistics import fmean
from types import SimpleNamespace

import pytest
from PIL import Image
from typer.testing import CliRunner

import qrover
from qrover.cli.app import app
from qrover.robot.spec import load_robot
from qrover.tuning import sensor_placement
from qrover.tuning.sensor_placement import optimize_sensor_placement


class AnalyticEvaluator:
    """Its success rate falls with the distance from `optimum`; `unsafe` layouts collide."""

    def __init__(self, optimum, unsafe=()):
        self.optimum, self.unsafe = optimum, unsafe

    def evaluate_layouts(self, jobs):
        return [
            SimpleNamespace(
                success=1
                - sum(abs(a - b) for a, b in zip(layout, self.optimum, strict=True)) / 1e3,
                collision=0.02 * (layout in self.unsafe),
            )
            for layout, _ in jobs
        ]


@pytest.mark.parametrize("optimum", [(0,), (-30, 30), (-100, 0, 100), (-70, -20, 0, 20, 70)])
def test_search_approaches_an_uneven_optimum(optimum):
    layout = sensor_placement._search_layout(AnalyticEvaluator(optimum), len(optimum), 0)
    assert layout == pytest.approx(optimum, abs=5)


def test_search_prefers_timeouts_to_collisions():
    optimum = (-50, 0, 50)
    assert sensor_placement._search_layout(AnalyticEvaluator(optimum, [optimum]), 3, 0) != optimum


def test_ring_has_a_front_sonar_and_equal_gaps():
    assert sensor_placement._make_ring(4) == (-90, 0, 90, 180)


def test_lidar_is_replaced_but_sonars_keep_their_kind():
    from_lidar = sensor_placement._mount_sonars(load_robot("jackal"), (0.0,))
    assert (from_lidar.beam_width_deg, from_lidar.footprint) == (30, load_robot("jackal").footprint)
    narrow = load_robot({"beams_deg": [0, 90], "beam_width_deg": 15, "range_m": 2})
    mounted = sensor_placement._mount_sonars(narrow, (0.0,))
    assert (mounted.beams_deg, mounted.beam_width_deg, mounted.range_m) == ((0,), 15, 2)


@pytest.mark.parametrize(
    ("task", "max_sensors", "message"),
    [("mapless", 0, "from 1 to 12, got 0"), ("xor", 3, "applies to the mapless task, got xor")],
)
def test_invalid_arguments_raise_input_error(task, max_sensors, message):
    with pytest.raises(qrover.InputError, match=message):
        optimize_sensor_placement(task, max_sensors)


def test_command_does_not_replace_a_robot_file_of_the_user(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.yaml").write_text("radius_m: 0.12\n")
    arguments = [
        "sensors",
        "mapless",
        "--robot",
        "mine.yaml",
        "--max-sensors",
        "3",
        "--out",
        "mine.png",
    ]
    with pytest.raises(qrover.InputError, match=r"mine\.yaml was not written by qrover"):
        CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert (tmp_path / "mine.yaml").read_text() == "radius_m: 0.12\n"


@pytest.mark.slow
def test_command_writes_a_robot_whose_sonars_beat_an_even_ring(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    arguments = [
        "sensors",
        "mapless",
        "--max-sensors",
        "3",
        "--seeds",
        "3",
        "--steps",
        "1e5",
        "--json",
    ]
    result = json.loads(CliRunner().invoke(app, arguments, catch_exceptions=False).stdout)
    layouts = {item["method"]: item for item in result["layouts"] if len(item["beams_deg"]) == 3}
    assert layouts["even_ring"]["gain"][1] > 0
    assert fmean(layouts["search"]["success_by_seed"]) == pytest.approx(
        layouts["search"]["success"][0]
    )
    assert all(abs(angle) <= 90 for angle in layouts["correlation"]["beams_deg"])
    robot = load_robot(result["robot"])
    assert (list(robot.beams_deg), robot.has_lidar) == (layouts["search"]["beams_deg"], False)
    with Image.open(result["plot"]) as plot:
        assert plot.format == "PNG"
