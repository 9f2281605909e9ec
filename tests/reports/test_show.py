"""`qrover show`, and the image files."""

import json

import numpy as np
import pytest
from PIL import Image, ImageColor
from typer.testing import CliRunner

import qrover
from qrover.cli.app import app
from qrover.maps.grid import OCCUPIED, Pose2D
from qrover.reports.animation import write_frames
from qrover.reports.complexity_plot import draw_complexity
from qrover.reports.effects_plot import draw_effects
from qrover.reports.failures import OUTCOME_COLORS, REWARDED_COLLISION, SUCCESS
from qrover.reports.map_image import downsample_map
from qrover.reports.map_plot import draw_map


@pytest.fixture
def run_show(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda line: CliRunner().invoke(app, ["show", *line.split()], catch_exceptions=False)


def find_pixels(gif, frame, color):
    gif.seek(frame)
    difference = np.abs(np.asarray(gif.convert("RGB"), int) - ImageColor.getrgb(color)).max(2)
    return np.argwhere(difference < 10)[:, ::-1]


def test_robots_end_at_goal(run_show, converged_run, rotated_task):
    converged_run.save("hall")
    assert json.loads(run_show("hall --gif --json").stdout) == {"path": "hall.gif"}
    left, right, _, top = rotated_task.free_space.map.bounds
    with Image.open("hall.gif") as gif:
        scale = gif.width / (right - left)
        goal = scale * np.array([rotated_task.goal[0] - left, top - rotated_task.goal[1]])
        assert find_pixels(gif, 0, "#e8590c").mean(0) == pytest.approx(goal, abs=4)
        before, after = (
            np.hypot(*(find_pixels(gif, frame, OUTCOME_COLORS[SUCCESS]) - goal).T) / scale
            for frame in (0, gif.n_frames - 1)
        )
    assert before.min() > 0.4
    assert np.count_nonzero(after < 0.36) > len(before) / 8


def test_failed_episodes_are_drawn(run_show, colliding_run):
    colliding_run.save("run")
    run_show("run --gif --out crash.gif")
    with Image.open("crash.gif") as gif:
        assert len(find_pixels(gif, 0, OUTCOME_COLORS[REWARDED_COLLISION])) > 100


@pytest.mark.slow
def test_mapless_run_is_animated(run_show, mapless_run):
    mapless_run.save("run")
    run_show("run --gif")
    with Image.open("run.gif") as gif:
        assert gif.n_frames > 20


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("flat --gif", "needs a run directory"),
        ("run --gif --out run.png", "must name a .gif"),
        ("run --gif --out nowhere/run.gif", "cannot write"),
        ("run --gif --out run/run.gif", "outside the run directory"),
        ("run --out run.gif", "--out is for"),
        ("run --resolution 0.1", "--resolution is for a map"),
    ],
)
def test_invalid_arguments_raise(run_show, colliding_run, line, message):
    colliding_run.save("run")
    with pytest.raises(qrover.InputError, match=message):
        run_show(line)


def test_non_robot_run_raises(run_show):
    qrover.train("gym:FrozenLake-v1", steps=10_000).save("lake")
    with pytest.raises(qrover.InputError, match="FrozenLake-v1 is not one"):
        run_show("lake --gif")


@pytest.mark.parametrize("name", ["map.png", "map.yaml", "photo.png"])
def test_show_never_replaces_user_file(run_show, tmp_path, name):
    for image in ("map.png", "photo.png"):
        Image.new("L", (8, 8), 254).save(image)
    (tmp_path / "map.yaml").write_text(
        "{image: map.png, resolution: 1, origin: [0, 0, 0], negate: 0, occupied_thresh: 0.65, "
        "free_thresh: 0.196}"
    )
    content = (tmp_path / name).read_bytes()
    with pytest.raises(qrover.InputError, match="not written by qrover"):
        run_show(f"map.yaml --out {name}")
    assert (tmp_path / name).read_bytes() == content


def test_every_image_writer_replaces_only_its_own_files(tmp_path):
    effects = [{"setting": "gamma", "value": 1, "change": 0.1, "high": 0.2}]
    writers = [
        lambda path: draw_map(qrover.load_map("room1"), path),
        lambda path: draw_effects("title", {"gamma": 0.9}, effects, path),
        lambda path: draw_complexity("map", 100, 0.3, [(1000, 0.2)], path),
        lambda path: write_frames([Image.new("RGB", (9, 9), color) for color in range(3)], path),
    ]
    (tmp_path / "notes").write_text("notes")
    for write_image in writers:
        write_image(tmp_path / "image")
        write_image(tmp_path / "image")
        with pytest.raises(qrover.InputError, match="not written by qrover"):
            write_image(tmp_path / "notes")


def test_large_map_is_downsampled_with_its_walls():
    cells = np.zeros((5001, 7), np.int8)
    cells[4000] = OCCUPIED
    grid = downsample_map(qrover.Map("corridor", cells, 0.05, Pose2D(1, 2)))
    assert grid.cells.shape == (1667, 3)
    assert [grid.is_free(1.1, y) for y in (201.8, 202.02, 202.2)] == [True, False, True]
