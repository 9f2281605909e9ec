"""Train or tune a policy for one goal through the command line, and print a Markdown table.

    python benchmarks/navigation.py [train|tune] [--goals GOALS.tsv] [--judge JUDGE.py]
                                    [--maps NAME...] [-- OPTION...]

By default it uses the built-in maps. GOALS.tsv lists others, in the columns name, yaml, goal_x and
goal_y. JUDGE.py is an independent simulator for those, with a function
judge(policy, map_path, goal, episodes, noise).
"""

import argparse
import csv
import json
import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import qrover

BUILTIN_MAPS = ("room1", "room2", "room3", "room4", "flat")


class Case(NamedTuple):
    name: str
    source: str | Path
    goal: tuple[float, float] | None = None


class Measurement(NamedTuple):
    result: dict
    cpu_seconds: float
    peak_megabytes: float


def run_command(*arguments: object) -> Measurement:
    command = [sys.executable, "-m", "qrover", *map(str, arguments), "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        output = process.stdout.read()
        usage = os.wait4(process.pid, 0)[2]
    return Measurement(json.loads(output), usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def parse_arguments(description: str) -> tuple[argparse.Namespace, list[Case], list[str]]:
    """Return the arguments, the maps, and the options after `--` for the qrover command."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("command", nargs="?", default="train", choices=["train", "tune"])
    parser.add_argument("--goals", type=Path)
    parser.add_argument("--judge")
    parser.add_argument("--maps", nargs="*")
    parser.add_argument("--episodes", type=int, default=2000, help="For the judge.")
    end = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    arguments = parser.parse_args(sys.argv[1:end])
    if arguments.judge and not arguments.goals:
        parser.error("--judge needs --goals")
    cases = [Case(name, name) for name in BUILTIN_MAPS]
    if arguments.goals:
        cases = [
            Case(
                row["name"],
                arguments.goals.parent / row["yaml"],
                (float(row["goal_x"]), float(row["goal_y"])),
            )
            for row in csv.DictReader(arguments.goals.read_text().splitlines(), delimiter="\t")
        ]
    cases = [case for case in cases if not arguments.maps or case.name in arguments.maps]
    return arguments, cases, sys.argv[end + 1 :]


def format_rates(score: dict) -> str:
    return f"{score['success']:.2%}, {score['collision']:.2%}"


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_header(first_title: str, *titles: str) -> None:
    print_row(first_title, *titles)
    print_row("---", *["---:"] * len(titles))


def main() -> None:
    arguments, cases, options = parse_arguments(__doc__)
    with tempfile.TemporaryDirectory() as directory:
        # Compiles the kernels.
        run_command(
            arguments.command, "flat", "--steps", 10**6, "--out", f"{directory}/_", *options
        )
        # All run before the judge is loaded, whose memory a child process would inherit.
        measurements = [
            run_command(
                arguments.command, case.source, *(("--goal", *case.goal) if case.goal else ()),
                "--out", Path(directory, case.name), *options,
            )
            for case in cases
        ]  # fmt: skip
        judge = runpy.run_path(arguments.judge)["judge"] if arguments.judge else None
        titles = ["Judge", "Judge, with noise", "Detour"] if judge else []
        print_header("Map", "m²", "Success, collision", "With noise", "CPU s", "MB", *titles)
        for case, (result, seconds, megabytes) in zip(cases, measurements, strict=True):
            cells = [f"{result['task']['area_m2']:,.0f}", format_rates(result)]
            cells += [format_rates(result["with_noise"]), f"{seconds:.1f}", f"{megabytes:.0f}"]
            if judge:
                policy = qrover.load(Path(directory, case.name)).policy
                clean, noisy = (
                    judge(policy, case.source, case.goal, arguments.episodes, noise)
                    for noise in (False, True)
                )
                cells += [format_rates(clean), format_rates(noisy), f"{clean['detour']:.3f}"]
            print_row(case.name, *cells)


if __name__ == "__main__":
    main()
