"""The navigator in qrover's own closed-loop simulator, on generated maps.

    python benchmarks/navigator.py [--episodes N]

Each row has N noisy episodes on each of three floor plans that nothing was tuned on, with default
settings. Times are the CPU time of `compute_command`; the first call of an episode, which solves
the value table, is reported apart.
"""

import argparse
import itertools
import time
from unittest import mock

import numpy as np

import qrover
from qrover.tasks.point_goal import simulator
from qrover.tasks.point_goal.policy import NavigatorPolicy

PLAN_SEEDS, PLAN_AREA_M2 = (9_000_001, 9_000_002, 9_000_003), 120
ROBOTS, SCENARIOS = (
    ("turtlebot3", "turtlebot4", "jackal"),
    ("static", "clutter", "people", "unknown"),
)


def measure_case(robot, scenario: str, episodes: int) -> str:
    """Return a table row's cells for one robot and scenario."""
    first_call_times, call_times = [], []
    compute_command = qrover.Navigator.compute_command

    def compute_timed_command(navigator, **observation):
        start_time = time.thread_time()
        command = compute_command(navigator, **observation)
        times = call_times if observation["time"] else first_call_times
        times.append(1000 * (time.thread_time() - start_time))
        return command

    scores = []
    for seed in PLAN_SEEDS:
        task = qrover.PointGoal(
            qrover.generate_plan(seed, PLAN_AREA_M2).map, robot, scenario=scenario
        )
        policy = NavigatorPolicy(task.create_navigator().settings)
        with mock.patch.object(qrover.Navigator, "compute_command", compute_timed_command):
            scores.append(qrover.evaluate(policy, task, episodes, seed, noise=True))
    success_count, collision_count = (
        round(sum(getattr(score, name) for score in scores) * episodes)
        for name in ("success", "collision")
    )
    time_ratio = np.mean([score.time_ratio for score in scores if score.time_ratio])
    return (
        f"{success_count}/{episodes * len(scores)} | {collision_count} | {time_ratio:.2f} | "
        f"{np.mean(call_times):.2f} | {np.percentile(call_times, 99):.1f} | "
        f"{np.median(first_call_times):.0f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=10)
    episodes = parser.parse_args().episodes
    print("| Robot | Scenario | Successes | Collisions | `time_ratio` | ms | p99 ms | First ms |")
    print("| --- | --- |" + " ---: |" * 6)
    for robot, scenario in itertools.product(ROBOTS, SCENARIOS):
        print(f"| {robot} | {scenario} | {measure_case(robot, scenario, episodes)} |", flush=True)
    robot = qrover.load_robot("turtlebot4").model_copy(update={"control_period_s": 0.05})
    with mock.patch.object(simulator, "LIDAR_BEAM_COUNT", 1440):
        cells = measure_case(robot, "clutter", episodes)
    print(f"| turtlebot4, 20 Hz, 1,440 beams | clutter | {cells} |")


if __name__ == "__main__":
    main()
