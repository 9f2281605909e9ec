"""`qrover drive`, and the animation of a navigator."""

import json
import math

import matplotlib
import numpy as np
import pytest
from matplotlib.backend_bases import MouseButton, MouseEvent
from matplotlib.figure import Figure
from PIL import Image, ImageColor
from typer.testing import CliRunner

import qrover
from qrover.cli.app import app
from qrover.reports.drive_window import DriveWindow
from qrover.reports.navigator_scene import OBSTACLE_COLOR, PERSON_COLOR


@pytest.fixture(scope="module")
def run_directory(navigator_run, tmp_path_factory):
    return navigator_run.save(tmp_path_factory.mktemp("drive") / "run")


@pytest.fixture
def run_command(run_directory, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run_command(name, *options):
        arguments = [name, *map(str, options), str(run_directory)]
        return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout

    return run_command


def test_drive_reaches_goal_with_negative_heading(run_command, navigator_run):
    frame = navigator_run.task.map.origin
    start, goal = frame.to_map(5.0, 3.75), frame.to_map(6.5, 3.75)
    output = run_command("drive", "--json", "--start", *start, 0.5, "--goal", *goal, -1.5)
    result = json.loads(output)
    assert result["outcome"] == "success"
    assert math.dist(result["pose"][:2], goal) < 0.3
    assert result["pose"][2] == pytest.approx(-1.5, abs=0.2)


def test_drive_to_named_goal_writes_gif(run_command):
    assert "reaches the goal" in run_command("drive", "--goal", "hall", "--gif", "drive.gif")
    with Image.open("drive.gif") as gif:
        assert gif.n_frames > 10


@pytest.mark.slow
def test_show_animates_obstacles_and_people(run_command):
    run_command("show", "--gif")
    with Image.open("run.gif") as gif:
        pixels = np.asarray(gif.convert("RGB"), int)
    for color in (OBSTACLE_COLOR, PERSON_COLOR):
        assert np.count_nonzero(np.abs(pixels - ImageColor.getrgb(color)).max(2) < 10) > 150


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--gif a.gif", "give --goal"),
        ("--goal 1 2 3 4", "--goal must be X Y"),
        ("--goal hal", "did you mean 'hall'"),
        ("--goal 500 0", "must be on the map"),
        ("--goal hall --start 500 0 0", "start must be"),
        ("--goal hall --gif a.png", "must name a .gif"),
        ("", "cannot open a window"),
    ],
)
def test_invalid_drive_arguments_raise(run_command, options, message):
    matplotlib.use("agg")
    with pytest.raises(qrover.InputError, match=message):
        run_command("drive", *options.split())


def test_window_clicks_set_goal_and_drop_obstacle(navigator_run):
    task, axes = navigator_run.task, Figure().add_subplot()
    start, obstacle, goal = (task.map.origin.to_map(u, 3.85) for u in (0.8, 1.9, 3.0))
    window = DriveWindow(axes, task, task.create_navigator(), (*start, 0.5), 0)

    def click(position, button):
        canvas, pixel = axes.figure.canvas, axes.transData.transform(position)
        event = MouseEvent("button_press_event", canvas, *pixel, button)
        canvas.callbacks.process(event.name, event)

    assert axes.get_title("left").startswith("idle")
    click(start, MouseButton.RIGHT)
    assert not len(window.simulator.obstacles)
    click(obstacle, MouseButton.RIGHT)
    click(goal, MouseButton.LEFT)
    assert window.simulator.obstacles[0, :2] == pytest.approx(obstacle, abs=0.05)
    for _ in range(150):
        window.simulate_step()
    assert axes.get_title("left").startswith("arrived")
    assert math.dist(window.simulator.pose[:2], goal) < 0.35
