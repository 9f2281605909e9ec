"""CPU time and peak memory at a typical size and at ten times that.

    python benchmarks/scale.py [JOB]...

Each size runs once, in a process of its own.
"""

import math
import os
import random
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
from PIL import Image

import qrover

PIXELS_PER_METRE = 20


def prepare_map_job(area: int, *options: str) -> list[str]:
    """Write a square map of rooms 8 m wide, with a door of 1 m in each wall."""
    offsets = np.arange(round(math.sqrt(area) * PIXELS_PER_METRE)) % (8 * PIXELS_PER_METRE)
    is_wall, is_door = offsets < 3, abs(offsets - 4 * PIXELS_PER_METRE) < PIXELS_PER_METRE / 2
    occupied = np.outer(is_wall, ~is_door) | np.outer(~is_door, is_wall)
    Image.fromarray(~occupied[::-1]).save("map.png")
    return ["-m", "qrover", "train", "map.png", "--resolution", "0.05", *options]


def prepare_log_job(row_count: int, sensor_count: int) -> list[str]:
    """Write a log of random ranges, two of which determine the action."""
    ranges = np.random.default_rng(0).uniform(0.12, 3.5, (20_000, sensor_count))
    actions = (ranges[:, 3] < 1) + 2 * (ranges[:, 7] < 2)
    template = "%.3f," * sensor_count + "%d\n"
    block = "".join(template % (*row, action) for row, action in zip(ranges, actions, strict=True))
    with Path("log.csv").open("w") as file:
        print(*(f"range_{index}" for index in range(sensor_count)), "action", sep=",", file=file)
        file.writelines([block] * (row_count // len(ranges)))
    return ["-m", "qrover", "sensors", "log.csv"]


def prepare_agent_job(steps: int, sensor_count: int) -> list[str]:
    return ["-c", f"import scale; scale.train_agent({steps}, {sensor_count})"]


def train_agent(steps: int, sensor_count: int) -> None:
    """Train an `Agent` whose rewards depend on two of its sensors."""
    names, rng = [f"range_{index}" for index in range(sensor_count)], random.Random(0)
    observations = [{name: rng.uniform(0, 4) for name in names} for _ in range(5000)]
    agent, observation = qrover.Agent(dict.fromkeys(names, (0.0, 4.0)), 4), observations[0]
    for _ in range(steps):
        best_action = (observation["range_3"] < 1) + 2 * (observation["range_7"] < 2)
        reward = float(agent.act(observation) == best_action)
        observation = rng.choice(observations)
        agent.learn(reward, observation)


# The function that returns a job's arguments, its typical size, and a description.
JOBS = {
    "navigator": (prepare_map_job, 1200, "`train`, a navigator on {:,} m²"),
    "map": (
        lambda area: prepare_map_job(area, "--goal", "2", "2"), 1200, "`train --goal`, {:,} m²"
    ),
    "steps": (lambda steps: prepare_agent_job(steps, 18), 10**6, "`Agent`, 18 sensors, {:,} steps"),
    "sensors": (
        lambda count: prepare_agent_job(100_000, count), 36, "`Agent`, {:,} sensors, 100,000 steps"
    ),
    "rows": (lambda rows: prepare_log_job(rows, 24), 100_000, "`sensors`, {:,} rows of 24"),
    "columns": (
        lambda count: prepare_log_job(100_000, count), 36, "`sensors`, 100,000 rows of {:,}"
    ),
}  # fmt: skip


def measure_process(arguments: list[str]) -> tuple[float, float]:
    """Return the CPU seconds and the peak megabytes of a Python process."""
    paths = os.pathsep.join([str(Path(__file__).resolve().parent), *sys.path])
    command, environment = [sys.executable, *arguments], os.environ | {"PYTHONPATH": paths}
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, env=environment) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise subprocess.CalledProcessError(status, command)
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000


if __name__ == "__main__":
    print("| Job | CPU seconds | Peak MB |\n| --- | ---: | ---: |")
    # A child's peak memory is at least its parent's, so the logs, which are made here, come last.
    for job in sys.argv[1:] or JOBS:
        prepare_job, typical_size, description = JOBS[job]
        with tempfile.TemporaryDirectory() as directory, chdir(directory):
            warm_up_size = typical_size // 5 if typical_size > 100 else typical_size
            measure_process(prepare_job(warm_up_size))
            for size in (typical_size, 10 * typical_size):
                seconds, megabytes = measure_process(prepare_job(size))
                print(
                    f"| {description.format(size)} | {seconds:.1f} | {megabytes:,.0f} |", flush=True
                )
