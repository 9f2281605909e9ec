"""Input past each limit of docs/limits.md is refused, with little memory and time."""

import json
import resource

import pytest
from PIL import Image

import qrover

LIMITS = {resource.RLIMIT_DATA: 700_000_000, resource.RLIMIT_CPU: 120}
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1"}  # Each thread would reserve memory.

RUN_COMMANDS = """
import contextlib, io, json, sys
from qrover.cli.app import main
outputs = {}
for line in json.loads(sys.argv[1]):
    sys.argv[1:] = line.split()
    with contextlib.redirect_stderr(io.StringIO()) as stderr:
        try:
            main()
        except SystemExit as system_exit:
            outputs[line] = [system_exit.code, stderr.getvalue()]
print(json.dumps(outputs))
"""

EXPECTED_ERRORS = {
    "show large.pgm --resolution 0.05": "100,000,000",
    "show huge.pgm --resolution 0.05": "100,000,000",
    "show large.map --resolution 0.05": "100,000,000",
    "show sparse.map --resolution 0.05": "200 MB",
    "show sparse.yaml": "0.25 MB",
    "show aliases.yaml": "must be written out",
    "show brackets.yaml": "no `name: value` lines",
    "show open.png --resolution 1e-9": "0.001",
    "train open.png --resolution 3 --goal 9 9": "62,500 m²",
    "train open.png --resolution 4": "125,000 m²",
    "train open.png --resolution 0.001 --goal 0 0 --robot huge.yaml": "resolution",
    "train mapless --on open.png --resolution 3": "62,500 m²",
    "train open.png --resolution 0.1 --goal 5 5 --set cell=0.025 --set sectors=720": "100,000,000",
    "train mapless --set sectors=4 --set bins=5": "5,000,000",
    "train room1 --goals sparse.yaml": "0.25 MB",
    "train room1 --robot vertices.yaml": "at most 64",
    "sensors sparse.csv": "4 GB",
    "sensors one-line.csv": "line 1 is longer than",
    "sensors wide.csv": "5,000",
}


@pytest.fixture
def oversized_files(tmp_path):
    for name, text in {
        "large.pgm": "P5 10001 10000 255\n",
        "huge.pgm": "P5 900000 900000 255\n",
        "large.map": "type octile\nheight 10000\nwidth 10001\nmap\n",
        "aliases.yaml": "a0: &a0 [x]\n"
        + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
        + "mode: *a60",
        "brackets.yaml": "a: " + "[" * 2000,
        "huge.yaml": "radius_m: 5",
        "vertices.yaml": f"footprint: {[[0.1, 0.2]] * 5000}",
        "wide.csv": ("1," * 5000 + "1\n") * 30,
    }.items():
        (tmp_path / name).write_text(text)
    sizes = {"sparse.map": 5, "sparse.yaml": 5, "sparse.csv": 5, "one-line.csv": 3}
    for name, gigabytes in sizes.items():
        with (tmp_path / name).open("wb") as file:
            file.write(b"a" * 3_000_000)
            file.truncate(gigabytes * 10**9)  # A sparse file takes no disk space.
    Image.new("L", (100, 100), 254).save(tmp_path / "open.png")


def test_oversized_input_is_refused_under_resource_limits(run_python, oversized_files):
    qrover.Navigation("room1")  # Compiles outside the limits.
    lines = json.dumps([*EXPECTED_ERRORS])
    process = run_python("-c", RUN_COMMANDS, lines, limits=LIMITS, **ONE_THREAD)
    assert process.returncode == 0, process.stderr
    outputs = json.loads(process.stdout)
    failures = {
        line: outputs[line]
        for line, expected in EXPECTED_ERRORS.items()
        if outputs[line][0] != 2 or expected not in outputs[line][1].splitlines()[-1]
    }
    assert not failures


def test_running_out_of_memory_within_limits_gives_one_error(run_python, tmp_path):
    Image.new("L", (100, 100), 254).save(tmp_path / "open.png")
    line = "-m qrover train open.png --resolution 2.4 --goal 9 9"
    process = run_python(*line.split(), limits=LIMITS, **ONE_THREAD)
    assert process.returncode == 2
    assert process.stderr.splitlines()[-1].startswith("Error: out of memory")
