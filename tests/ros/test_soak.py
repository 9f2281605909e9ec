"""A long run of the node's child process, and so of the navigator, with bounds checks on.

QROVER_SOAK_CALLS=1000000 pytest -s tests/ros/test_soak.py
"""

import itertools
import math
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import qrover
from qrover.ros.standalone.protocol import read_frame, write_frame

CALL_COUNT = int(os.environ.get("QROVER_SOAK_CALLS", "10000"))
MAX_GROWTH_MB = 8
ENDPOINTS = [(1.2, 3.5), (9.2, 6.2), (2.0, 1.0)]


def get_resident_megabytes(pid):
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def create_request(inputs, rng):
    """Return a step's header and payload, with a scan of random length and occasional faults."""
    scan, stride = inputs["scan"], int(rng.integers(1, 5))
    ranges = scan.ranges[::stride].astype(np.float32)
    fields = scan._asdict() | {"angle_increment": stride * scan.angle_increment, "age": 0.0}
    del fields["ranges"]
    header = inputs | {"type": "step", "scan": fields}
    faults = [
        {"scan": None},
        {"scan": fields | {"age": 2.0}},
        {"scan": fields | {"angle_increment": 7.0}},
        {"pose": (math.nan, 0, 0)},
        {"pose": rng.uniform((-1, -1, -4), (11, 8, 4)).tolist()},
        {"velocity": (1e3, 0)},
        {"time": inputs["time"] + rng.uniform(-1e4, 1e4)},
    ]
    return header | (rng.choice(faults) if rng.random() < 0.01 else {}), ranges.tobytes()


def drive_forever(task, send_request, rng):
    """Yield the replies of drives among people. Each starts with a jump in pose and in time."""
    goal_ids = itertools.count()
    for seed in itertools.count():
        start, goal = rng.permutation(ENDPOINTS)[:2].tolist()
        scenario = task.create_scenario((*start, rng.uniform(-3, 3)), goal, "crowded", seed % 64)
        simulator, goal_id = task.create_simulator(scenario, seed), next(goal_ids)
        for _ in range(300):
            if rng.random() < 0.01:  # Any goal: in a wall, or with a heading.
                goal = rng.uniform((0.1, 0.1, -3), (9.9, 6.9, 3))[: rng.integers(2, 4)].tolist()
                goal_id = next(goal_ids)
            header, payload = create_request(simulator.read_sensors(), rng)
            reply = send_request(header | {"goal": goal, "goal_id": goal_id}, payload)
            yield reply
            simulator.step(reply["linear"], reply["angular"])


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads the child's memory from /proc")
def test_child_process_stays_within_limits_and_memory(tmp_path):
    task = qrover.PointGoal("flat", "jackal")
    task.budgets = task.budgets._replace(test=task.budgets.test._replace(episodes=1))
    qrover.train(task).save(tmp_path / "run")
    robot, statuses, megabytes = task.robot, Counter(), []
    with (
        (tmp_path / "stderr").open("w") as stderr,
        subprocess.Popen(
            [sys.executable, "-m", "qrover.ros.server", tmp_path / "run"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            env=os.environ | {"NUMBA_BOUNDSCHECK": "1"},
        ) as child,
    ):

        def send_request(header, payload):
            write_frame(child.stdin, header, payload)
            return read_frame(child.stdout)[0]

        assert "error" not in read_frame(child.stdout)[0]
        replies = drive_forever(task, send_request, np.random.default_rng(0))
        for index, reply in enumerate(itertools.islice(replies, CALL_COUNT), 1):
            assert -robot.max_reverse_mps <= reply["linear"] <= robot.max_linear_mps
            assert abs(reply["angular"]) <= robot.max_angular_radps
            assert reply["status"] == "active" or reply["linear"] == reply["angular"] == 0
            statuses[reply["status"]] += 1
            if index % (CALL_COUNT // 100) == 0:
                megabytes.append(get_resident_megabytes(child.pid))
    print(statuses, f"{max(megabytes[:30]):.0f} MB, then {max(megabytes[30:]):.0f} MB")
    assert (child.returncode, (tmp_path / "stderr").read_text()) == (0, "")
    assert len(statuses) == 5  # All but "idle".
    assert statuses["active"] > CALL_COUNT / 4
    assert max(megabytes[30:]) < max(megabytes[:30]) + MAX_GROWTH_MB
