"""Calibrates a MuJoCo robot from its own bag, then drives it to random goals in a furnished room.

python benchmarks/mujoco_room.py [--episodes 100] [--seed 0]
"""

import argparse
import statistics
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))

import qrover
from mujoco_robot import TRUE_VALUES, build_map, calibrate_robot, run_episodes

OUTCOMES = ("arrived", "contact", "timeout", "false_arrival")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--episodes", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with TemporaryDirectory() as directory:
        robot = calibrate_robot(Path(directory)).robot
    print("| Key | Simulated | Calibrated |\n| --- | ---: | ---: |")
    for key, value in TRUE_VALUES.items():
        print(f"| `{key}` | {value:g} | {getattr(robot, key):g} |")
    navigator = qrover.Navigator(build_map(), robot=robot)
    outcomes, durations = zip(*run_episodes(navigator, options.episodes, options.seed), strict=True)
    counts = Counter(outcomes)
    print(f"\n| {' | '.join(OUTCOMES)} | Median seconds |\n|{' ---: |' * (len(OUTCOMES) + 1)}")
    cells = " | ".join(str(counts[outcome]) for outcome in OUTCOMES)
    print(f"| {cells} | {statistics.median(durations):.1f} |")


if __name__ == "__main__":
    main()
