import json
import math
import subprocess
import sys

import numpy as np
import pytest
from numba import njit
from PIL import Image
from typer.testing import CliRunner

import qrover
from qrover.cli.app import app
from qrover.encoders.bin_encoder import Axis, BinEncoder
from qrover.learning.policy import TablePolicy
from qrover.learning.registry import get_learner_spec
from qrover.maps.grid import Pose2D
from qrover.maps.raycast import make_obstacle_grid
from qrover.robot.range_sensor import make_range_sensor, measure_ranges
from qrover.robot.spec import ROBOTS
from reference_geometry import compute_obstacle_distance, make_map_from_text

measure_compiled = njit(measure_ranges)


@pytest.fixture(scope="module")
def task():
    return qrover.Mapless(plans=8)


@pytest.fixture(scope="module")
def run(task):
    return qrover.train(task, steps=2_000_000)


def run_episode(policy, grid, start, goal, heading, lidar_yaw=0.0):
    """Run one episode as the manual's program does, with a lidar of 360 beams."""
    occupied, (x, y), ranges = grid.cells != 0, start, np.empty(360)
    obstacle_grid = make_obstacle_grid(occupied, grid.resolution)
    sensor = make_range_sensor(np.radians(np.arange(-180, 180)) + lidar_yaw, 3.5)
    policy.reset()
    for _ in range(400):
        measure_compiled(sensor, obstacle_grid, Pose2D(x, y, float(heading)), None, ranges)
        dx, dy = np.subtract(goal, (x, y))
        readings = qrover.scan_readings(ranges, -math.pi, math.tau / 360)
        readings["goal_distance"] = math.hypot(dx, dy)
        action = policy.act(readings | {"goal_bearing": math.atan2(dy, dx) - heading})
        heading += math.radians((0, 10, -10)[action])
        if not action:
            x, y = x + 0.1 * math.cos(heading), y + 0.1 * math.sin(heading)
        if compute_obstacle_distance(occupied, grid.resolution, x, y) < 0.1:
            return "collision"
        if math.dist((x, y), goal) <= 0.25:
            return "success"
    return "timeout"


def test_policy_generalizes_to_unseen_plans(task, run):
    assert task.get_scenarios(True).free_sizes.shape != task.get_scenarios(False).free_sizes.shape
    assert run.steps == 2_000_000
    for score in (run.result, run.result["with_noise"]):
        assert score["success"] > 0.92
        assert score["collision"] < 0.01


@pytest.mark.parametrize(
    "robot",
    [
        {},
        {"beams_deg": list(range(-90, 91, 15))},
        {"beams_deg": list(range(110, -111, -11))},
        {"lidar_yaw_deg": 180},
    ],
)
@pytest.mark.slow
def test_policy_passes_a_wall_through_scan_readings(robot, run):
    policy = (
        qrover.train(qrover.Mapless(robot=robot, plans=8), steps=10**6).policy
        if robot
        else run.policy
    )
    rows = ["#" + "." * 22 + "#"] * 20
    rows[7] = "#......." + "#" * 8 + ".......#"
    grid, lidar_yaw = (
        make_map_from_text("#" * 24, *rows, "#" * 24),
        math.radians(robot.get("lidar_yaw_deg", 0)),
    )
    outcomes = {
        run_episode(policy, grid, (2.4, 1.4), (2.4, 3.5), yaw, lidar_yaw) for yaw in range(6)
    }
    assert outcomes == {"success"}


def test_saved_policy_is_small_and_acts_without_numba(run, tmp_path):
    directory = run.save(tmp_path / "run")
    assert max((directory / "policy.npz").stat().st_size, run.policy.table.nbytes) < 24_000
    readings = qrover.scan_readings([0.4] + [3.5] * 23) | {"goal_bearing": 0.1, "goal_distance": 2}
    script = (
        f"import sys, qrover; policy = qrover.load({str(directory)!r}).policy; "
        f"qrover.scan_readings; print([policy.act({readings}) for _ in range(3)], "
        "'numba' in sys.modules)"
    )
    run.policy.reset()
    expected = f"{[run.policy.act(readings) for _ in range(3)]} False\n"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == expected
    saved = qrover.load(directory)
    assert qrover.evaluate(saved.policy, saved.task) == qrover.evaluate(run.policy, run.task)


@pytest.mark.parametrize("learner", ["model", "q"])
@pytest.mark.slow
def test_tuning_varies_the_encoder_and_is_independent_of_workers(learner):
    task = qrover.Mapless(plans=1)
    task.budgets = task.budgets._replace(test=task.budgets.test._replace(episodes=10))
    serial, parallel = (
        qrover.tune(task, learner, steps=200_000, workers=count) for count in (1, 2)
    )
    assert serial.trials == parallel.trials
    assert serial.steps == 200_000
    for name in ("sectors", "bins", "memory"):
        assert len({trial[name] for trial in serial.trials}) > 1


def test_states_map_to_another_encoder(task):
    defaults = qrover.defaults(task, "q")
    plain, finer = (
        task.make_training_env(get_learner_spec("q"), defaults | {"sectors": 1} | changes)
        for changes in ({"memory": "action"}, {"goal_near": 1.0})
    )
    states, rng = finer.map_states_to(plain.encoder), np.random.default_rng(0)
    for _ in range(200):
        readings = {name: rng.exponential(2) for name in finer.encoder.inputs}
        readings["goal_bearing"] = rng.uniform(-3, 3)
        assert states[finer.encoder.encode(readings)] == plain.encoder.encode(readings)


@pytest.mark.slow
def test_command_line_trains_on_given_maps(tmp_path, monkeypatch):
    def run_command(line):
        result = CliRunner().invoke(app, [*line.split(), "--json"], catch_exceptions=False)
        return json.loads(result.stdout)

    monkeypatch.chdir(tmp_path)
    for name, size in (("a", (40, 30)), ("b", (50, 20)), ("c", (30, 30))):
        Image.new("L", size, 254).save(f"{name}.png")
    result = run_command(
        "train mapless --on a.png --on b.png --resolution 0.05 --steps 3e5 --out run"
    )
    assert [entry["name"] for entry in result["task"]["maps"]] == ["a", "b"]
    (tmp_path / "a.png").unlink()
    assert run_command("evaluate run")["success"] > 0.9
    assert run_command("evaluate run --on c.png --resolution 0.07 --noise")["success"] > 0.9


def test_policy_succeeds_on_a_real_map(run, data):
    score = qrover.evaluate(run.policy, qrover.Mapless(data / "ros/tb3_world/map.yaml"))
    assert score.success > 0.95


def test_invalid_input_is_rejected(run, task):
    other = TablePolicy(BinEncoder([Axis("x", ("x",), 0, 1, 2)]), np.zeros(1, int), np.arange(3))
    blind = task.robot.model_copy(update={"beams_deg": (90.0,)})
    huge = task.robot.model_copy(update={"radius_m": 4.0})
    for attempt, message in (
        (lambda: qrover.train(qrover.Mapless(robot=huge, plans=1)), "give a map to train on"),
        (lambda: qrover.Mapless(make_map_from_text("....", "....")), "no two points 1 m apart"),
        (lambda: qrover.Mapless(make_map_from_text("##", "##")), "no free space"),
        (lambda: qrover.Mapless(make_map_from_text("....", resolution=200)), "resolution"),
        (lambda: qrover.Mapless("nowhere.yaml"), "there is no file"),
        (lambda: qrover.Mapless(resolution=0.1), "applies only to"),
        (lambda: qrover.Mapless(robot=blind), "would drive blind"),
        (lambda: qrover.train(task, settings={"memory": "all"}), "memory should be"),
        (lambda: qrover.evaluate(other, task), "reads x, not ranges"),
        (lambda: qrover.evaluate(run.policy, "room1"), "not a pose on a map"),
        (lambda: qrover.evaluate(run.policy, qrover.Mapless(robot="tripters", plans=1)), "lacks"),
    ):
        with pytest.raises(qrover.InputError, match=message):
            attempt()


def test_rewards_that_favor_collision_warn(task):
    with pytest.warns(qrover.Note, match="may learn crashing"):
        task.check_settings(qrover.defaults(task) | {"collision_reward": -5})


def make_sonar_ring(count):
    return {"beams_deg": [360 * index / count for index in range(count)], "beam_width_deg": 30}


@pytest.mark.parametrize(
    ("count", "radius", "expected"), [(7, 0.1, 0), (7, 0.17, 3), (5, 0.1, 4), (12, 0.33, 0)]
)
def test_default_sweep_depends_on_the_gap_at_the_body(count, radius, expected):
    task = qrover.Mapless(robot=make_sonar_ring(count) | {"radius_m": radius})
    assert qrover.defaults(task)["sweep"] == expected


@pytest.mark.slow
@pytest.mark.parametrize("robot", [*ROBOTS, *map(make_sonar_ring, (3, 5, 7))])
def test_default_policy_rarely_collides(robot):
    result = qrover.train(qrover.Mapless(robot=robot)).result
    for score in (result, result["with_noise"]):
        assert score["collision"] <= 0.002
        assert score["success"] > 0.3
