import os
import resource
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

import qrover

settings.register_profile("quick", deadline=None, derandomize=True, max_examples=60, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data():
    """The directory of public maps and logs."""
    if not os.environ.get("QROVER_DATA"):
        pytest.skip("set QROVER_DATA to run the tests on public data")
    return Path(os.environ["QROVER_DATA"])


@pytest.fixture(scope="session")
def room():
    return qrover.Navigation("room2", robot="turtlebot3")


@pytest.fixture(scope="session")
def room_run(room):
    return qrover.train(room, steps=3_000_000)


@pytest.fixture(scope="session")
def frozen_lake_run():
    return qrover.train("gym:FrozenLake-v1", "q", steps=5000)


@pytest.fixture
def run_python(tmp_path):
    """Run Python in `tmp_path`. `limits` maps resource limits to their values."""

    def run_python(*arguments, limits=None, **environment):
        def set_limits():
            for kind, value in (limits or {}).items():
                resource.setrlimit(kind, (value, value))

        return subprocess.run(
            [sys.executable, *map(str, arguments)], capture_output=True, text=True, cwd=tmp_path,
            env=os.environ | environment, preexec_fn=set_limits, timeout=900,
        )  # fmt: skip

    return run_python
