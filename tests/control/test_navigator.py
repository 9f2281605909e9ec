"""The public interface: statuses, inputs, goals and reproducibility."""

import math

import numpy as np
import pytest

from qrover.control import goal_controller
from qrover.control.navigator import Navigator
from qrover.control.settings import get_setting_specs
from qrover.core.errors import InputError
from qrover.robot.spec import ROBOTS, load_robot


@pytest.fixture
def grid_map(draw_map):
    return draw_map(8, 5, [(3, 2.5, 3.5, 5), (6, 3, 7, 4)])


@pytest.fixture
def simulation(create_simulation, grid_map):
    """A robot that is driving at full speed."""
    simulation = create_simulation(grid_map, "turtlebot4", (1, 1, 0), goals={"dock": [1, 4, 0.5]})
    simulation.set_goal(7, 1)
    for _ in range(10):
        command = simulation.step()
    assert command.linear > 0.4
    return simulation


def assert_stopped(command, status, message=""):
    assert command[:3] == (0, 0, status)
    assert message in command.message


def test_status_is_idle_without_a_goal(simulation):
    simulation.navigator.cancel_goal()
    assert_stopped(simulation.step(), "idle")
    assert simulation.navigator.predicted_path.shape == (0, 2)
    assert math.isnan(simulation.navigator.distance_to_goal)


def test_predicted_path_and_distance_are_in_the_map_frame(simulation):
    path = simulation.navigator.predicted_path
    assert math.dist(path[0], simulation.state[:2]) < 0.2
    assert path[-1, 0] > path[0, 0] + 0.5
    assert simulation.navigator.distance_to_goal == pytest.approx(7 - simulation.state.x, abs=0.06)


def test_named_goal_replaces_the_goal_while_driving(simulation):
    simulation.navigator.set_goal("dock")
    simulation.run_until("arrived", 15)
    assert simulation.state[:3] == pytest.approx((1, 4, 0.5), abs=0.25)
    assert_stopped(simulation.step(), "arrived")


@pytest.mark.parametrize(
    ("goal", "message"),
    [
        (("dok",), "did you mean 'dock'"),
        ((math.nan, 1), "finite numbers"),
        ((1,), r"must be \[x, y\]"),
        ((20, 1), "must be on the map"),
        ((2, 2, 90), "radians"),
    ],
)
def test_invalid_goal_raises_and_stops_the_robot(goal, message, simulation):
    with pytest.raises(InputError, match=message):
        simulation.navigator.set_goal(*goal)
    assert_stopped(simulation.step(), "idle")


def test_goal_in_an_obstacle_gives_no_path(simulation):
    simulation.set_goal(6.5, 3.5)
    assert_stopped(simulation.step(), "no_path", "the goal is in an obstacle")


@pytest.mark.parametrize("value", [None, 0.0, math.nan])
def test_missing_or_empty_scans_are_a_fault_after_half_a_second(value, simulation):
    scan = simulation.measure_inputs()["scan"]._replace(ranges=np.full(360, value))
    commands = [simulation.step(scan=None if value is None else scan) for _ in range(5)]
    assert [command.status for command in commands[:4]] == ["active"] * 4
    assert_stopped(commands[4], "sensor_fault", "0.5 s")
    assert simulation.step().status == "active"


def test_robot_does_not_move_before_the_first_scan(grid_map):
    navigator = Navigator(grid_map)
    navigator.set_goal(7, 1)
    assert_stopped(navigator.compute_command(0, (1, 1, 0), (0, 0), None), "sensor_fault", "no scan")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda scan: scan._replace(ranges=scan.ranges * 1000), "wrong units"),
        (lambda scan: scan._replace(angle_increment=1.0), "radians"),
        (lambda scan: scan._replace(ranges=[]), "ranges must be"),
        (lambda scan: list(scan.ranges), "fields of a LaserScan"),
    ],
)
def test_malformed_scan_is_a_fault_at_once(change, message, simulation):
    scan = change(simulation.measure_inputs()["scan"])
    assert_stopped(simulation.step(scan=scan), "sensor_fault", message)
    assert_stopped(simulation.step(scan=None), "sensor_fault", message)


@pytest.mark.parametrize(
    ("inputs", "status", "message"),
    [
        ({"pose": (1, math.nan, 0)}, "localization_fault", "pose must be"),
        ({"pose": (1, 1)}, "localization_fault", "pose must be"),
        ({"pose": "abc"}, "localization_fault", "pose must be"),
        ({"pose": (-3, 1, 0)}, "localization_fault", "off the map"),
        ({"velocity": (460, 0)}, "sensor_fault", "velocity must be"),
        ({"velocity": None}, "sensor_fault", "velocity must be"),
        ({"time": math.inf}, "sensor_fault", "time"),
    ],
)
def test_invalid_input_stops_the_robot_until_it_is_valid(inputs, status, message, simulation):
    assert_stopped(simulation.step(**inputs), status, message)
    assert simulation.step().status == "active"


@pytest.mark.parametrize("jump", [-100, 100])
def test_jump_in_time_needs_a_new_scan(jump, simulation):
    assert_stopped(simulation.step(time=simulation.time + jump, scan=None), "sensor_fault")
    assert simulation.step(time=simulation.time + jump).status == "active"


@pytest.mark.parametrize("error", [(0, 0, 1.2), (3.5, 1.0, 0), (0.7, 0.7, 0)])
def test_wrong_pose_is_a_fault_after_two_seconds(error, simulation):
    simulation.pose_error = np.array(error)
    start_time = simulation.time
    assert "contradicted the map" in simulation.run_until("localization_fault", 4).message
    assert simulation.time > start_time + 2
    simulation.pose_error = np.zeros(3)
    simulation.run_until("arrived", 25)


def test_internal_error_gives_a_zero_command(simulation, monkeypatch, caplog):
    monkeypatch.setattr(goal_controller, "select_safe_command", None)
    assert_stopped(simulation.step(), "sensor_fault", "TypeError")
    assert "compute_command failed" in caplog.text


def test_same_calls_give_the_same_commands_after_reset(create_simulation, grid_map):
    simulation = create_simulation(grid_map, "jackal", (1, 4, 0))
    simulation.discs = [(2.5, 2, 0.3)]
    simulation.set_goal(7, 1)
    calls = []
    for _ in range(30):
        inputs = simulation.measure_inputs()
        calls.append((inputs, simulation.step(**inputs)))
    simulation.navigator.reset()
    for navigator in (simulation.navigator, Navigator(grid_map, "jackal")):
        for inputs, expected in calls:
            navigator.set_goal(7, 1)  # Repeating the goal, or solving it, changes nothing.
            if inputs["time"] == 0.1:
                navigator.solve_values()
            assert navigator.compute_command(**inputs) == expected


def test_value_table_holds_driving_times_in_the_map_frame(draw_map):
    grid_map = draw_map(8, 5, origin=(10, 20, math.pi / 2))
    table = Navigator(grid_map, "turtlebot4").solve_values(*grid_map.origin.to_map(7, 2.5))
    x, y = table.origin.to_grid(*grid_map.origin.to_map(2, 2.5))
    values = table.values[round(y / table.cell), round(x / table.cell)]
    assert values[0] == pytest.approx((5 - 0.2) / 0.46, rel=0.03)
    assert values.argmax() == 8
    assert np.isinf(table.values[0]).all()


def test_goals_are_read_from_a_file(grid_map, tmp_path):
    (path := tmp_path / "goals.yaml").write_text("desk: [1, 2]\n7: [2, 1, -1.5e0]\n")
    assert Navigator(grid_map, goals=path).goals == {"desk": (1, 2), "7": (2, 1, -1.5)}
    path.write_text("desk: 12\n")
    with pytest.raises(InputError, match="goal 'desk' must be"):
        Navigator(grid_map, goals=path)


@pytest.mark.parametrize("name", ROBOTS)
def test_search_ranges_are_valid_and_contain_the_defaults(name, grid_map):
    specs = {key: spec for key, spec in get_setting_specs(load_robot(name)).items() if spec.search}
    assert all(spec.search.low <= spec.default <= spec.search.high for spec in specs.values())
    for fraction in (0, 1):
        settings = {key: spec.search.from_unit(fraction) for key, spec in specs.items()}
        assert Navigator(grid_map, name, settings=settings).settings.items() >= settings.items()


def test_sensor_that_faces_sideways_is_rejected(grid_map):
    with pytest.raises(InputError, match="must cover straight ahead"):
        Navigator(grid_map, {"lidar_yaw_deg": 90, "lidar_fov_deg": 120})


@pytest.mark.slow
def test_no_call_compiles(run_python):
    code = """
import numpy as np
from numba.core.dispatcher import Dispatcher
from qrover.control.navigator import Navigator
from qrover.robot.laser_scan import LaserScan

navigators = [Navigator(None, robot) for robot in ("turtlebot3", "jackal", "tripters")]
navigators.append(Navigator("flat", {"lidar_x_m": 0, "latency_s": 0}))
Dispatcher.compile = None
for navigator in navigators:
    navigator.set_goal(2, 1, 0)
    for step in range(40):
        scan = LaserScan(np.full(90, 0.5 + step % 20 / 4, np.float32), 0, 0.07, 0, 6)
        scan.ranges[:8] = 0.5 if step % 20 > 4 else scan.ranges[8]  # Someone steps in front.
        navigator.compute_command(step * 0.3, np.array([1, 1, 0]), [0, 0], scan)
    navigator.solve_values()
"""
    result = run_python("-c", code)
    assert (result.returncode, result.stderr) == (0, "")
