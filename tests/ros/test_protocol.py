"""The pipe between the node and the navigator process, including a fuzz of each parser."""

import io
import math
import struct
import sys
import time
import tracemalloc
from contextlib import closing, suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qrover.control.navigator import Navigator
from qrover.maps.grid import Map, Pose2D
from qrover.ros.server import serve_navigator
from qrover.ros.session import NavigatorSession
from qrover.ros.standalone.process import NavigatorProcess
from qrover.ros.standalone.protocol import ProtocolError, read_frame, write_frame

CELLS = np.pad(np.zeros((56, 96), np.int8), 2, constant_values=100)
SCAN = {"angle_min": 0, "angle_increment": math.tau / 360, "range_min": 0.1, "range_max": 0.9}
STEP = {
    "type": "step",
    "time": 0.0,
    "pose": [1.5, 1.5, 0],
    "velocity": [0, 0],
    "scan": SCAN | {"age": 0.0},
    "mounting": None,
    "goal": [4, 1.5],
    "goal_id": 1,
}
NO_RETURNS = np.full(360, np.inf, np.float32).tobytes()
GRID = {"type": "map", "width": 100, "resolution": float(np.float32(0.05)), "origin": [0, 0, 0]}
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda values: st.lists(values, max_size=4) | st.dictionaries(st.sampled_from([*SCAN]), values),
    max_leaves=5,
)


def create_session():
    grid = Map("room", CELLS, 0.05, Pose2D())
    return NavigatorSession(Navigator(grid, goals={"desk": (4, 1.5)}))


def test_a_served_navigator_matches_a_direct_one():
    requests, replies = io.BytesIO(), io.BytesIO()
    write_frame(requests, STEP | {"goal": "desk"}, NO_RETURNS)
    requests.write(b"\x01\x00")  # The node was killed within a frame.
    requests.seek(0)
    serve_navigator(create_session().navigator, requests, replies)
    replies.seek(0)
    assert read_frame(replies)[0] == {"control_period_s": 0.1, "max_linear_mps": 0.22}
    navigator = create_session().navigator
    navigator.set_goal(4, 1.5)
    scan = type("Scan", (), SCAN | {"ranges": [math.inf] * 360})
    expected = navigator.compute_command(0.0, (1.5, 1.5, 0), (0, 0), scan)
    reply = read_frame(replies)[0]
    assert expected.linear > 0
    assert {key: reply[key] for key in expected._fields} == expected._asdict()


@pytest.mark.parametrize("sizes", [(2**32 - 1, 0), (2, 2**32 - 1)])
def test_an_oversized_frame_is_refused_before_allocation(sizes):
    stream = io.BufferedReader(io.BytesIO(struct.pack("<II", *sizes) + b"{}"))
    tracemalloc.start()
    with pytest.raises(ProtocolError, match="4294967295"):
        read_frame(stream)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 1e6


@pytest.mark.parametrize(
    "header", [b"[]", b"\xff", b"[" * 500_000, b'{"a":' + b"9" * 9999 + b"}"], ids=len
)
def test_an_invalid_header_is_refused(header):
    with pytest.raises(ProtocolError, match="JSON object"):
        read_frame(io.BytesIO(struct.pack("<II", len(header), 0) + header))


@given(st.integers(0, 20), st.integers(0, 20), st.binary(max_size=40) | st.just(b"{}" + bytes(20)))
def test_fuzzed_frames(header_size, payload_size, content):
    with suppress(ProtocolError, EOFError):
        _, payload = read_frame(io.BytesIO(struct.pack("<II", header_size, payload_size) + content))
        assert len(payload) == payload_size


@pytest.mark.parametrize("valid_request", [STEP, GRID], ids=["step", "grid"])
@given(data=st.data(), payload=st.binary(max_size=200) | st.just(NO_RETURNS + bytes(60)))
def test_fuzzed_requests_get_an_error_or_a_command_within_limits(valid_request, data, payload):
    changes = st.dictionaries(st.sampled_from([*valid_request]), JSON_VALUES, max_size=2)
    reply = create_session().handle_request(valid_request | data.draw(changes), payload)
    if "status" in reply:
        assert -0.1 <= reply["linear"] <= 0.22
        assert abs(reply["angular"]) <= 2.84
    else:
        assert reply.keys() <= {"error", "goal_error"}


def test_a_map_server_reading_of_the_same_file_is_ignored():
    session = create_session()
    navigator = session.navigator
    assert session.handle_request(GRID | {"origin": [0, 0, 0.3]}, CELLS.tobytes()) == {}
    assert session.navigator is navigator


def test_a_map_of_probabilities_replaces_the_map_and_keeps_the_goal():
    session, cells = create_session(), np.where(CELLS, 70, 10).astype(np.int8)
    assert session.handle_request(STEP, NO_RETURNS)["status"] == "active"
    cells[:, 60], cells[5, 5] = 90, 50
    session.handle_request(GRID, cells.tobytes())
    assert session.navigator.map.cells[5, [0, 4, 5]].tolist() == [100, 0, -1]
    assert session.handle_request(STEP, NO_RETURNS)["status"] == "no_path"


@pytest.mark.parametrize(
    ("changes", "message"), [({"width": 7}, "rows of width 7"), ({"origin": [1, 0, 0.3]}, "yaw")]
)
def test_an_unusable_map_blocks_driving_until_it_is_replaced(changes, message):
    session = create_session()
    session.handle_request(GRID | changes, CELLS.tobytes())
    assert message in session.handle_request(STEP, NO_RETURNS)["error"]
    session.handle_request(GRID, CELLS.tobytes())
    assert session.handle_request(STEP, NO_RETURNS)["status"] == "active"


def test_the_mounting_from_tf_overrides_the_robot_file():
    session = create_session()
    session.handle_request(STEP | {"mounting": [0.05, 0, math.pi, -1]}, NO_RETURNS)
    robot = session.navigator.robot
    assert (robot.lidar_x_m, robot.lidar_yaw_deg, robot.lidar_upside_down) == (0.05, 180, True)
    assert "tilted" in session.handle_request(STEP | {"mounting": [0, 0, 0, 0.7]}, b"")["error"]


@pytest.mark.parametrize("program", ["pass", "print('a stray line', flush=True); input()"])
def test_a_child_that_exits_or_breaks_the_protocol_has_failed(program):
    with closing(NavigatorProcess([sys.executable, "-c", program], "")) as process:
        deadline = time.monotonic() + 60
        while not process.has_failed() and time.monotonic() < deadline:
            time.sleep(0.01)
        assert process.has_failed()
        assert process.poll_reply() is None
