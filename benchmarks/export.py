"""An exported navigator, compiled with gcc and driven in closed loop with noise.

    python benchmarks/export.py [MAP ...] [--robot NAME] [--episodes N] [--max-size SIZE]

Each export has five goals. `--judge FILE` uses an external simulator's episodes instead of
qrover's own; it must define ROBOTS, ScenarioSampler and run_episode.
"""

import argparse
import ctypes
import importlib
import itertools
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

import qrover
from qrover.control.command import Command
from qrover.core.metrics import COLLIDED, TERMINATED
from qrover.tasks.point_goal.episodes import drive_episode
from qrover.tasks.point_goal.scenarios import SCENARIO_TYPES

STATUSES = ("active", "arrived", "no_path", "sensor_fault", "localization_fault", "idle")
GOALS_PER_EXPORT = 5


class CCommand(ctypes.Structure):
    _fields_ = (("linear", ctypes.c_float), ("angular", ctypes.c_float), ("status", ctypes.c_int))


class CompiledNavigator:
    """A C export of `goals`, with the methods of `qrover.Navigator` that simulators call."""

    def __init__(self, map_path, goals, options):
        self.goals, self.ranges = goals, (ctypes.c_float * 32)()
        navigator = qrover.Navigator(map_path, options.robot, goals=dict(enumerate(goals)))
        with tempfile.TemporaryDirectory() as directory:
            header, library = Path(directory, "navigator.h"), Path(directory, "navigator.so")
            self.size = qrover.export_policy(navigator, header, max_size=options.max_size).size
            command = ["gcc", "-O1", "-shared", "-fPIC", "-xc", header, "-o", library, "-lm"]
            subprocess.run(command, check=True)
            self.library = ctypes.CDLL(library)
        self.library.qrover_compute_command.restype = CCommand

    def set_goal(self, x, y):
        self.library.qrover_set_goal(-1)
        self.library.qrover_compute_command(*[ctypes.c_double()] * 3, self.ranges)  # Stops it.
        self.library.qrover_set_goal(self.goals.index((x, y)))

    def compute_command(self, time, pose, velocity, scan):
        readings = np.asarray(scan.ranges, np.float32)
        angles = map(ctypes.c_double, (scan.angle_min, scan.angle_increment))
        self.library.qrover_reduce_scan(readings.ctypes, len(readings), *angles, self.ranges)
        command = self.library.qrover_compute_command(*map(ctypes.c_double, pose), self.ranges)
        return Command(command.linear, command.angular, STATUSES[command.status])


def sample_own_episodes(map_path, suite, options):
    """Yield each episode's goal, and a function from a navigator to (outcome, seconds, ideal)."""
    task = qrover.PointGoal(map_path, options.robot)
    for index in range(options.episodes):
        scenario = task._sampler.sample(SCENARIO_TYPES[suite], np.random.default_rng(index))
        goal = task._area.origin.to_map(*scenario.goal)

        def run_episode(navigator, scenario=scenario, goal=goal, index=index):
            ideal = scenario.shortest_length / task.robot.max_linear_mps
            max_steps = int((30 + 3 * ideal) / task.robot.control_period_s)
            episode = drive_episode(
                navigator, task.create_simulator(scenario, index), goal, max_steps
            )
            outcome = {TERMINATED: "success", COLLIDED: "collision"}.get(episode.status, "timeout")
            return outcome, episode.duration, ideal

        yield goal, run_episode


def sample_judge_episodes(map_path, suite, options):
    """As `sample_own_episodes`, in the simulator of `options.judge`."""
    sys.path.insert(0, str(options.judge.parent))
    judge = importlib.import_module(options.judge.stem)
    robot = judge.ROBOTS[options.robot]
    sampler = judge.ScenarioSampler(map_path, robot)
    for index in range(options.episodes):
        scenario = sampler.sample(suite, np.random.default_rng([0, index]))

        def run_episode(navigator, scenario=scenario, index=index):
            rng = np.random.default_rng([0, index, 1])
            outcome, seconds, *_ = judge.run_episode(navigator, robot, scenario, rng)
            return outcome, seconds, scenario.route_length / robot.max_linear

        yield tuple((scenario.corner + scenario.goal).tolist()), run_episode


def print_row(map_path, suite, options):
    sample_episodes = sample_judge_episodes if options.judge else sample_own_episodes
    episodes, results, sizes = sample_episodes(map_path, suite, options), [], []
    for batch in itertools.batched(episodes, GOALS_PER_EXPORT, strict=False):
        navigator = CompiledNavigator(map_path, [goal for goal, _ in batch], options)
        results += [run_episode(navigator) for _, run_episode in batch]
        sizes.append(navigator.size)
    counts = Counter(outcome for outcome, *_ in results)
    times = [times for outcome, *times in results if outcome == "success"]
    ratio = f"{np.divide(*np.sum(times, axis=0)):.2f}" if times else "-"
    print(
        f"| {Path(map_path).stem} | {suite} | {counts['success']} of {len(results)} | "
        f"{counts['collision']} | {ratio} | {max(sizes) / 1024:.1f} KB |",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("maps", nargs="*", default=["flat"])
    parser.add_argument("--robot", default="turtlebot3")
    parser.add_argument("--suites", default="static,clutter")
    parser.add_argument("--episodes", type=int, default=100)
    parser.add_argument("--max-size")
    parser.add_argument("--judge", type=Path)
    options = parser.parse_args()
    print("| Map | Suite | Success | Collisions | Time ratio | Flash |\n" + "| --- " * 6 + "|")
    for map_path, suite in itertools.product(options.maps, options.suites.split(",")):
        print_row(map_path, suite, options)
