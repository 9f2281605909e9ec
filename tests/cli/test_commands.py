import json

import pytest
from PIL import Image

import qrover


@pytest.fixture
def run_command(run_python):
    def run_command(line, exit_code=0):
        process = run_python("-m", "qrover", *line.split(" "))
        assert process.returncode == exit_code, process.stderr
        return process

    return run_command


@pytest.fixture
def hall_map(tmp_path):
    Image.new("L", (40, 30), 254).save(tmp_path / "hall.pgm")
    (tmp_path / "hall.yaml").write_text(
        "image: hall.pgm\nresolution: 0.05\norigin: [-3, -4, 0]\nnegate: 0\n"
        "occupied_thresh: 0.65\nfree_thresh: 0.196\n"
    )


def test_single_goal_workflow(run_command, hall_map, tmp_path):
    def read_json(line):
        return json.loads(run_command(f"{line} --json").stdout)

    assert read_json("show hall.yaml")["floor"] == [-3, -1, -4, -2.5]
    assert Image.open(tmp_path / "hall-view.png").width > 800

    result = read_json("tune hall.yaml --goal -2.5 -3.5 --steps 5e6")
    assert result == json.loads((tmp_path / "runs/hall/result.json").read_text())
    assert (result["steps"], result["success"], result["verdict"]["ready"]) == (5_000_000, 1, True)

    output = run_command("train hall.yaml --goal -2.5 -3.5 --set sectors=12 --set margin=5e-2")
    assert "runs/hall-2/report.html" in output.stdout
    assert "Ready" in output.stdout
    settings = qrover.load(tmp_path / "runs/hall-2").settings
    assert (settings["sectors"], settings["margin"]) == (12, 0.05)

    (tmp_path / "hall.pgm").unlink()
    effects = read_json("sensitivity runs/hall-2 --seeds 2 --steps 50000")["effects"]
    assert [effect["value"] for effect in effects if effect["setting"] == "sectors"] == [10, 14]
    assert Image.open(tmp_path / "runs/hall-2-sensitivity.png").width > 800
    score = read_json("evaluate runs/hall --episodes 300 --noise")
    assert score["episodes"] == 300
    assert score["success"] > 0.99
    assert read_json("show runs/hall")["path"] == "runs/hall/report.html"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train hall.yaml --goal 9 9", "-1.1"),
        ("train flat --goal 1 1 --goal 2 2", "--goal is given 2 times"),
        ("train flat --set alpha", "--set takes NAME=VALUE"),
        ("train flat --set cell=1 --set cell=2", "gives cell twice"),
        ("tune flat --out .", "holds hall.pgm"),
        ("train rooom1", "did you mean 'room1'"),
        ("train gym:Taxi-v4 --goal 1 1", "--goal does not apply to a Gymnasium task"),
        ("train flat --arg a=1", "--arg does not apply to a map"),
        ("evaluate .", "has no result.json"),
        ("evaluate \x1b[2J\n", r"\x1b[2J\n does not exist"),
    ],
)
def test_invalid_input_gives_one_line_error(run_command, hall_map, tmp_path, line, message):
    process = run_command(line, exit_code=2)
    assert message in process.stderr
    assert process.stdout == ""
    assert process.stderr.count("\n") - process.stderr.count("Compiling") == 1
    assert not (tmp_path / "runs").exists()


def test_train_keeps_earlier_run_unless_overwritten(run_command, frozen_lake_run, tmp_path):
    frozen_lake_run.save(tmp_path / "run")
    line = "train gym:FrozenLake-v1 --learner q --steps 5000 --out run"
    assert "the earlier run in run is now run-2" in run_command(f"{line} --seed 1").stderr
    run_command(f"{line} --seed 2 --overwrite")
    seeds = {path.name: qrover.load(path).seed for path in tmp_path.glob("run*")}
    assert seeds == {"run": 2, "run-2": 0}


def test_environment_from_user_module(run_command, tmp_path):
    (tmp_path / "custom.py").write_text(
        "import gymnasium\n"
        "print('imported')\n"
        "gymnasium.register('Lake-v0', 'gymnasium.envs.toy_text:FrozenLakeEnv')\n"
    )
    task = "gym:custom:Lake-v0 --arg is_slippery=false --arg map_name=4x4"
    output = run_command(f"train {task} --steps 50000 --out run --json").stdout
    assert json.loads(output)["mean_return"] == 1
    error = run_command("evaluate run", exit_code=2).stderr
    assert "--on gym:MODULE:ID" in error
    assert "imported" not in error
    assert json.loads(run_command(f"evaluate run --on {task} --json").stdout)["mean_return"] == 1


def test_tasks_lists_builtin_maps_and_robots(run_command):
    listing = json.loads(run_command("tasks --json").stdout)
    assert {"room1", "room4", "flat"} <= listing["tasks"].keys()
    assert {"turtlebot3", "turtlebot4", "jackal"} <= set(listing["robots"])


def test_version_is_printed(run_command, frozen_lake_run):
    assert run_command("--version").stdout == f"qrover {frozen_lake_run.result['version']}\n"


@pytest.mark.parametrize("line", ["--help", "tune --help"])
def test_help_shows_no_type_for_flags(run_command, line):
    output = run_command(line).stdout
    assert "--help" in output
    assert "<bool>" not in output


@pytest.mark.parametrize("order", ["qrover, gymnasium", "gymnasium, qrover"])
def test_environment_is_registered_in_either_import_order(run_python, order):
    code = f"import {order}; print(gymnasium.spec('qrover/Navigation-v0').name)"
    assert run_python("-c", code).stdout == "Navigation\n"


def test_help_imports_no_heavy_library(run_python):
    code = "import sys, qrover.cli.app; print({'numpy', 'numba', 'pydantic'} & sys.modules.keys())"
    assert run_python("-c", code).stdout == "set()\n"
