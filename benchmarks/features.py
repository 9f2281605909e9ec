"""Every feature, through the command line and through Python, on a small and a large input.

    python benchmarks/features.py

The inputs are generated from seeds that nothing was tuned on. Times are CPU seconds with compiled
kernels cached; Python's leave out importing and saving.
"""

import os
import subprocess
import sys
import tempfile
import time
import timeit
import warnings
from contextlib import chdir
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

import qrover

SEED = 7_654_321
INPUTS = {"small": (15, 2000, "FrozenLake-v1"), "large": (600, 200_000, "Taxi-v4")}


def measure_seconds(function) -> float:
    """Return the CPU time of a call, with that of its child processes."""
    start = sum(os.times()[:4])
    function()
    return sum(os.times()[:4]) - start


def run_command(line: str) -> None:
    subprocess.run([sys.executable, "-m", "qrover", *line.split()], check=True, capture_output=True)


def write_log(row_count: int) -> None:
    ranges = np.random.default_rng(SEED).random((row_count, 24)).round(3)
    action = np.where(ranges[:, 3] < 0.3, 1, np.where(ranges[:, 17] < 0.5, 2, 0))
    pd.DataFrame(ranges).add_prefix("sonar_").assign(action=action).to_csv("log.csv", index=False)


def prepare_features(area: float, row_count: int, env_id: str) -> dict[str, tuple]:
    """Write the inputs, and return each feature's command line and its Python call.

    Later features use the runs that the `train` commands save.
    """
    plan = qrover.generate_plan(SEED, area)
    Image.fromarray(plan.map.cells[::-1] == 0).save("map.png")
    write_log(row_count)
    Path("goals.yaml").write_text(f"dock: {list(plan.goal)}")
    any_goal = "map.png --resolution 0.05 --robot turtlebot4 --goals goals.yaml"
    one_goal = "map.png --resolution 0.05 --goal {} {}".format(*plan.goal)
    make_point_goal = partial(qrover.PointGoal, "map.png", "turtlebot4", resolution=0.05)
    make_navigation = partial(qrover.Navigation, "map.png", plan.goal, resolution=0.05)

    def evaluate(directory: str, episodes: int) -> None:
        run = qrover.load(directory)
        qrover.evaluate(run.policy, run.task, episodes)

    return {
        "--help": ("--help", None),
        "show MAP": ("show map.png --resolution 0.05", None),
        "train, navigator": (
            f"train {any_goal} --out navigator --overwrite",
            lambda: qrover.train(make_point_goal()),
        ),
        "evaluate, navigator, 10 episodes": (
            "evaluate navigator --episodes 10",
            lambda: evaluate("navigator", 10),
        ),
        "export, navigator": (
            "export navigator --out navigator.h --force",
            lambda: qrover.export_policy(qrover.load("navigator"), "navigator.h", force=True),
        ),
        "suggest --goal": (f"suggest {one_goal}", lambda: qrover.suggest(make_navigation())),
        "train --goal": (
            f"train {one_goal} --out run --overwrite",
            lambda: qrover.train(make_navigation()),
        ),
        "train --goal, q, 20M steps": (
            f"train {one_goal} --learner q --steps 2e7",
            lambda: qrover.train(make_navigation(), "q", steps=2e7),
        ),
        "tune --goal, 60M steps": (
            f"tune {one_goal} --steps 6e7",
            lambda: qrover.tune(make_navigation(), steps=6e7),
        ),
        "evaluate": ("evaluate run", lambda: evaluate("run", 1000)),
        "sensitivity, 2 seeds of 1M": (
            "sensitivity run --seeds 2 --steps 1e6",
            lambda: qrover.sensitivity(qrover.load("run"), seeds=2, steps=1e6),
        ),
        "export": (
            "export run --out policy.h --force",
            lambda: qrover.export_policy(qrover.load("run"), "policy.h", force=True),
        ),
        "show RUN --gif": ("show run --gif", None),
        "train gym": (f"train gym:{env_id}", lambda: qrover.train(f"gym:{env_id}")),
        "sensors LOG": ("sensors log.csv", lambda: qrover.select_sensors("log.csv")),
    }


def print_feature_table() -> None:
    rows: dict[str, list[str]] = {}
    for size, inputs in [("warm-up", INPUTS["small"]), *INPUTS.items()]:
        with tempfile.TemporaryDirectory() as directory, chdir(directory):
            for name, (line, function) in prepare_features(*inputs).items():
                cells = [f"{measure_seconds(partial(run_command, line)):.2f}"]
                cells.append(f"{measure_seconds(function):.2f}" if function else "")
                print(size, name, *cells, file=sys.stderr)
                rows.setdefault(name, []).extend(cells if size in INPUTS else ())
    print("| Feature | Small: command | Python | Large: command | Python |")
    print("| --- |" + " ---: |" * 4)
    for name, cells in rows.items():
        print(f"| {name} | {' | '.join(cells)} |")


def print_act_table() -> None:
    scan = qrover.scan_readings([1.0] * 24) | {"goal_bearing": 0.3, "goal_distance": 2.0}
    print("\n| `policy.act` | Learner | µs |\n| --- | --- | ---: |")
    for task, learner, observation in (
        ("flat", "model", {"x": 1.0, "y": 3.5, "heading": 1.0}),
        (qrover.Mapless(plans=2), "model", scan),
        ("gym:CartPole-v1", "model", np.zeros(4)),
        ("gym:CartPole-v1", "tiles", np.zeros(4)),
    ):
        run = qrover.train(task, learner, steps=20_000)
        timer = timeit.Timer(partial(run.policy.act, observation), timer=time.process_time)
        seconds = min(timer.repeat(repeat=5, number=5000))
        print(f"| {run.task.name} | {learner} | {seconds / 5000 * 1e6:.1f} |", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", qrover.Note)
    print_feature_table()
    print_act_table()
