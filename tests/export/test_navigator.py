"""An exported navigator, compiled and driven in the closed-loop simulator."""

import ctypes
import dataclasses
import json
import math
import re
import runpy

import numpy as np
import pytest

import qrover
from export_runners import STRICT_FLAGS, run_tool
from qrover.control.command import Command
from qrover.core.metrics import COLLIDED, TERMINATED
from qrover.maps.grid import Pose2D
from qrover.tasks.point_goal.episodes import drive_episode

STATUSES = ("active", "arrived", "no_path", "sensor_fault", "localization_fault", "idle")
UNSAFE_NAME = '*/ """ ??/ \\\n{{ 1 / 0 }} größe 🚗'
LOCAL_GOALS = {"bed": (9.4, 6.4), "hall": (6.0, 3.75, 2.0), UNSAFE_NAME: (1.3, 1.2)}
OPEN_RANGES = [math.inf] * 9


class CCommand(ctypes.Structure):
    _fields_ = (("linear", ctypes.c_float), ("angular", ctypes.c_float), ("status", ctypes.c_int))


class ExportedNavigator:
    """Calls the C and the Python export with the same inputs, and checks that they agree."""

    def __init__(self, task, directory, max_size=None):
        self.task, self.calls = task, []
        for name in ("navigator.py", "navigator.h"):
            self.export = qrover.export_policy(
                task.create_navigator(), directory / name, max_size=max_size
            )
        flags = ["-std=c99", "-pedantic", *STRICT_FLAGS, "-shared", "-fPIC", "-xc"]
        run_tool("gcc", *flags, "navigator.h", "-onavigator.so", "-lm", directory=directory)
        self.library = ctypes.CDLL(directory / "navigator.so")
        self.library.qrover_compute_command.restype = CCommand
        self.module = runpy.run_path(str(directory / "navigator.py"))

    def select_goal(self, name):
        self.module["set_goal"](name)
        self.library.qrover_set_goal(self.library.qrover_find_goal((name or "").encode()))

    def set_goal(self, *pose):
        self.select_goal(None)
        self.compute_from_ranges((0, 0, 0), [0] * len(self.module["RANGE_ANGLES_DEG"]))
        self.select_goal(next(name for name, goal in self.task.goals.items() if goal == pose))
        self.calls.clear()

    def compute_from_ranges(self, pose, ranges):
        command = Command(*self.module["compute_command"](*pose, ranges))
        c_ranges = (ctypes.c_float * len(ranges))(*ranges)
        c_command = self.library.qrover_compute_command(*map(ctypes.c_double, pose), c_ranges)
        assert STATUSES[c_command.status] == command.status
        assert (c_command.linear, c_command.angular) == pytest.approx(command[:2], abs=1e-6)
        self.calls.append((pose, ranges, command))
        return command

    def compute_command(self, time, pose, velocity, scan):
        readings, angles = scan.ranges.astype(np.float32), (scan.angle_min, scan.angle_increment)
        ranges = readings.tolist()
        if self.task.robot.has_lidar:
            ranges = self.module["reduce_scan"](ranges, *angles)
            c_ranges = np.zeros(len(ranges), np.float32)
            self.library.qrover_reduce_scan(
                readings.ctypes, len(readings), *map(ctypes.c_double, angles), c_ranges.ctypes
            )
            np.testing.assert_array_equal(c_ranges, ranges)
        return self.compute_from_ranges(pose, ranges)

    def drive(self, start, name, obstacles=(), max_steps=900):
        frame, goal = self.task.map.origin, self.task.goals[name]
        start = (*frame.to_map(*start[:2]), frame.yaw + start[2])
        simulator = self.task.create_simulator(self.task.create_scenario(start, goal[:2]))
        for u, v, radius in obstacles:
            simulator.add_obstacle(*frame.to_map(u, v), radius)
        return drive_episode(self, simulator, goal, max_steps)


def make_task(frame=Pose2D(), robot="turtlebot3"):  # noqa: B008
    grid = dataclasses.replace(qrover.load_map("flat"), origin=frame)
    goals = {name: (*frame.to_map(u, v), *rest) for name, (u, v, *rest) in LOCAL_GOALS.items()}
    return qrover.PointGoal(grid, robot, goals=goals)


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    return ExportedNavigator(make_task(), tmp_path_factory.mktemp("navigator"))


def test_export_reaches_goal_within_limits(exported):
    episode, robot = exported.drive((1.5, 6.5, 3.0), UNSAFE_NAME), exported.task.robot
    assert episode.status == TERMINATED
    assert (np.abs(episode.commands) <= (robot.max_linear_mps, robot.max_angular_radps)).all()
    accelerations = np.abs(
        np.diff(episode.commands[np.array(episode.statuses) == "active"], axis=0)
    )
    limits = robot.max_linear_accel_mps2, robot.max_angular_accel_radps2
    assert (accelerations.max(0) <= np.multiply(limits, robot.control_period_s + 1e-9)).all()


def test_georeferenced_export_reaches_goal_heading(tmp_path):
    exported = ExportedNavigator(make_task(Pose2D(505759.0, 5564595.0, 0.7)), tmp_path)
    episode = exported.drive((8.0, 3.75, 0.0), "hall")
    assert episode.status == TERMINATED
    assert episode.poses[-1, 2] == pytest.approx(2.0, abs=0.2)


def test_export_stops_at_closed_door_and_resumes(exported):
    episode = exported.drive((6.0, 3.75, 0.0), "bed", [(7.3, 4.35, 0.4)], max_steps=300)
    assert episode.status != COLLIDED
    assert episode.statuses[-100:].count("no_path") > 70
    assert exported.compute_from_ranges(episode.poses[-1].tolist(), OPEN_RANGES).status == "active"


@pytest.mark.parametrize(
    ("pose", "ranges", "status"),
    [
        ((8, 3.75, 0), [math.nan] * 9, "sensor_fault"),
        ((8, 3.75, 0), [0] * 9, "sensor_fault"),
        ((8, 3.75, 0), [800] * 9, "sensor_fault"),
        ((math.nan, 3.75, 0), OPEN_RANGES, "localization_fault"),
        ((8, 3.75, math.inf), OPEN_RANGES, "localization_fault"),
        ((80, 3.75, 0), OPEN_RANGES, "localization_fault"),
        ((9.5, 1.5, 0), OPEN_RANGES, "no_path"),
    ],
)
def test_invalid_input_stops_robot(exported, pose, ranges, status):
    exported.select_goal("hall")
    assert exported.compute_from_ranges((8, 3.75, 3), OPEN_RANGES).linear > 0
    assert exported.compute_from_ranges(pose, ranges)[:3] == (0, 0, status)


def test_unknown_goal_cancels_current_goal(exported):
    exported.select_goal("hall")
    with pytest.raises(ValueError, match="got 'hal'"):
        exported.module["set_goal"]("hal")
    assert [exported.library.qrover_find_goal(name) for name in (b"hal", b"halls")] == [-1, -1]
    assert not exported.library.qrover_set_goal(3)
    assert exported.compute_from_ranges((8, 3.75, 3), OPEN_RANGES).status == "idle"


def test_max_size_simplifies_routes(exported, tmp_path):
    max_size = exported.export.size - 500
    smaller = ExportedNavigator(exported.task, tmp_path, max_size)
    assert smaller.export.size <= max_size
    assert smaller.drive((6.0, 3.75, 0.0), "bed").status == TERMINATED
    with pytest.raises(qrover.InputError, match="smallest export of these 3 goals"):
        qrover.export_policy(exported.task.create_navigator(), tmp_path / "a.h", max_size="8KB")


@pytest.mark.parametrize(
    ("goals", "message"), [(None, "named goals"), ({"bed": (8.1, 6)}, "goal 'bed' at")]
)
def test_missing_or_blocked_goal_raises(goals, message, tmp_path):
    with pytest.raises(qrover.InputError, match=message):
        qrover.export_policy(qrover.Navigator("flat", goals=goals), tmp_path / "a.h")


@pytest.mark.slow
@pytest.mark.parametrize(
    "robot",
    [
        "turtlebot4",
        {"footprint": [[0.2, 0.13], [-0.1, 0.13], [-0.1, -0.13], [0.2, -0.13]], "lidar_x_m": 0.1},
        {"beams_deg": [-80, -40, 0, 40, 80], "beam_width_deg": 40},
    ],
)
def test_other_robots_reach_goal(robot, tmp_path):
    exported = ExportedNavigator(make_task(robot=robot), tmp_path)
    assert exported.drive((6.0, 3.75, 0.0), UNSAFE_NAME).status == TERMINATED


def test_micropython_and_avr_match_python(exported):
    exported.drive((7.0, 3.75, 1.0), "hall", max_steps=40)
    inputs = [(pose, np.minimum(ranges, 3.5).tolist()) for pose, ranges, _ in exported.calls]
    expected = np.array([command[:2] for *_, command in exported.calls])
    directory = exported.export.path.parent
    script = (
        "import navigator\nnavigator.set_goal('hall')\n"
        f"print([list(navigator.compute_command(*(p + r))[:2]) for p, r in "
        f"{[(list(pose), [ranges]) for pose, ranges in inputs]}])"
    )
    output = run_tool("micropython", "-c", script, directory=directory)
    assert np.array(json.loads(output)) == pytest.approx(expected, abs=1e-9)

    values = ",".join(str(value) for pose, ranges in inputs for value in (*pose, *ranges))
    (directory / "main.c").write_text(f"""
#include <avr/interrupt.h>
#include <avr/sleep.h>
#include <stdlib.h>
#include "navigator.h"
static const float inputs[] PROGMEM = {{{values}}};
static void write_text(const char *text) {{
    for (; *text; UDR0 = *text++) loop_until_bit_is_set(UCSR0A, UDRE0);
}}
int main(void) {{
    float row[12];
    char text[8];
    UCSR0B = _BV(TXEN0);
    qrover_set_goal(qrover_find_goal("hall"));
    for (int i = 0; i < {len(inputs)}; i++) {{
        memcpy_P(row, inputs + 12 * i, sizeof row);
        qrover_command command = qrover_compute_command(row[0], row[1], row[2], row + 3);
        write_text("<");
        write_text(itoa(1000 * command.linear, text, 10));
        write_text("<");
        write_text(itoa(1000 * command.angular, text, 10));
        write_text("\\n");
    }}
    cli();
    sleep_mode();
}}
""")
    flags = ["-mmcu=atmega328p", "-std=c99", "-Os", *STRICT_FLAGS]
    run_tool("avr-gcc", *flags, "main.c", "-lm", directory=directory)
    output = run_tool("simavr", "-m", "atmega328p", "-f", 16_000_000, "a.out", directory=directory)
    commands = np.array(re.findall(r"<(-?\d+)<(-?\d+)", output.decode()), int) / 1000
    assert commands == pytest.approx(expected, abs=0.005)
    text, data, bss = map(int, run_tool("avr-size", "a.out", directory=directory).split()[6:9])
    assert text + data - 48 * len(inputs) <= exported.export.size
    assert data + bss < 64
