"""Measures the peak memory and CPU time of `qrover sensors` on a large bag in each format.

python benchmarks/bag_memory.py [--gigabytes 1]

The bag has scans of 720 beams, odometry, and commands that depend on the beam at 30°.
"""

import argparse
import json
import math
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))

import numpy as np

from bag_writer import STORAGE_FORMATS, create_bag

BEAM_COUNT, BYTES_PER_STEP = 720, 3800


def write_bag(directory, storage, step_count):
    rng = np.random.default_rng(0)
    with create_bag(directory, storage) as writer:
        for step in range(step_count):
            ranges = rng.uniform(0.2, 3.4, BEAM_COUNT)
            writer.write_scan("/scan", step / 10, ranges, angle_min=-math.pi)
            writer.write_odometry("/odom", step / 10, ranges[:3], ranges[3:5] / 10)
            writer.write_twist("/cmd_vel", step / 10 + 0.02, 0.2, -float(ranges[420] < 1.5))
    return writer.path


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--gigabytes", type=float, default=1.0)
    parser.add_argument("--storage", choices=STORAGE_FORMATS, nargs="*", default=STORAGE_FORMATS)
    parser.add_argument("--write", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.write:
        step_count = round(options.gigabytes * 1e9 / BYTES_PER_STEP)
        print(write_bag(options.write, options.storage[0], step_count))
        return
    print("| Storage | Bag, GB | Peak memory, MB | CPU seconds | Selected |")
    print("| --- | ---: | ---: | ---: | --- |")
    for storage in options.storage:
        with TemporaryDirectory() as directory:
            # In another process, since a child inherits its parent's peak memory.
            command = [sys.executable, *sys.argv, "--storage", storage, "--write", directory]
            bag = subprocess.check_output(command, text=True).strip()
            size = sum(path.stat().st_size for path in Path(directory).rglob("*"))
            command = [sys.executable, "-m", "qrover", "sensors", bag, "--json"]
            command += ["--target", "/cmd_vel.angular.z", "--out", f"{directory}/plot.png"]
            with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
                sensors = json.load(process.stdout)["sensors"]
                usage = os.wait4(process.pid, 0)[2]
        print(
            f"| {storage} | {size / 1e9:.2f} | {usage.ru_maxrss * 1024 / 1e6:.0f} | "
            f"{usage.ru_utime + usage.ru_stime:.0f} | {', '.join(sensors)} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
