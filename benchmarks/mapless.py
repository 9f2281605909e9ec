"""Train or tune the mapless task for several robots, and print Markdown tables.

    python benchmarks/mapless.py [train|tune] [--goals GOALS.tsv] [--judge JUDGE.py] [-- OPTION...]

The first table has each robot's score on generated plans. The second has the default robot's on
other maps. The arguments are those of navigation.py; the judge is called with no goal.
"""

import runpy
import tempfile
import time
import timeit
from pathlib import Path

import yaml
from navigation import format_rates, parse_arguments, print_header, print_row, run_command

import qrover
from qrover.robot.spec import DEFAULT_ROBOT, ROBOTS

SONAR_COUNTS = (3, 5, 7)


def write_sonar_ring(directory: Path, count: int) -> Path:
    """Write the file of a robot with `count` evenly spaced sonars."""
    path = directory / f"ring{count}.yaml"
    angles = [round(360 * index / count, 1) for index in range(count)]
    path.write_text(yaml.safe_dump({"beams_deg": angles, "beam_width_deg": 30}))
    return path


def time_act(policy: qrover.Policy) -> float:
    """Return the microseconds of one `act` beside a wall."""
    readings = qrover.scan_readings([2.0] * 3 + [0.4] * 6 + [2.0] * 15)
    readings |= {"goal_bearing": 0.3, "goal_distance": 2.0}
    seconds = timeit.repeat(lambda: policy.act(readings), timer=time.process_time, number=20_000)
    return min(seconds) / 20_000 * 1e6


def main() -> None:
    arguments, cases, options = parse_arguments(__doc__)
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        # Compiles the kernels.
        run_command("train", "mapless", "--steps", 10**5, "--out", directory / "_")
        print_header("Robot", "Success, collision", "With noise", "States", "CPU s")
        for robot in [*ROBOTS, *(write_sonar_ring(directory, count) for count in SONAR_COUNTS)]:
            robot_name = Path(robot).stem
            result, seconds, _ = run_command(
                arguments.command, "mapless", "--robot", robot, "--out", directory / robot_name,
                *options,
            )  # fmt: skip
            rates = map(format_rates, (result, result["with_noise"]))
            print_row(robot_name, *rates, f"{result['states']:,}", f"{seconds:.0f}")
        policy = qrover.load(directory / DEFAULT_ROBOT).policy
    print(f"\n`act`: {time_act(policy):.1f} µs\n")

    judge = runpy.run_path(arguments.judge)["judge"] if arguments.judge else None
    titles = ["Judge", "Judge, with noise"] if judge else []
    print_header("Map", "Success, collision", "With noise", *titles)
    for case in cases:
        task = qrover.Mapless(case.source)
        scores = [vars(qrover.evaluate(policy, task, noise=noise)) for noise in (False, True)]
        if judge:
            scores += [
                judge(policy, case.source, None, arguments.episodes, noise)
                for noise in (False, True)
            ]
        print_row(case.name, *map(format_rates, scores))


if __name__ == "__main__":
    main()
