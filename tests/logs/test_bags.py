"""Reading bags, and aligning their topics as a table."""

import math
import shutil
import sqlite3
import tracemalloc
from contextlib import closing, suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bag_writer import STORAGE_FORMATS, create_bag
from qrover import InputError, Note
from qrover.logs import bag_table
from qrover.logs.bag import is_bag, open_bag
from qrover.logs.bag_table import read_bag_table

TARGET = "/cmd_vel.angular.z"


def write_example(directory, storage="mcap", namespace="", stamped=False):
    """Commands at 0, 1, 2 and 3 s; scans at 0.5, 2 and 2.1 s, of which the second is a tie."""
    with create_bag(directory, storage) as writer:
        for time in range(4):
            writer.write_twist(f"{namespace}/cmd_vel", time, 0.2, time / 10, stamped)
        for time in (0.5, 2, 2.1):
            writer.write_scan(f"{namespace}/scan", time, [time, 1, 1.5, 2])
        writer.write_odometry(f"{namespace}/odom", 0, (1, 2, 0.5), (0.3, 0))
        writer.write("/mode", 1, writer.build_message("std_msgs/String", "manual"))
        writer.write_transforms("/tf", 0, ("odom", "base_link", (0, 0, 0), (0, 0, 0)))
    return writer.path


@pytest.mark.parametrize("storage", STORAGE_FORMATS)
@pytest.mark.parametrize("stamped", [False, True])
def test_rows_hold_the_latest_message_of_each_topic(tmp_path, storage, stamped):
    frame, target = read_bag_table(write_example(tmp_path, storage, stamped=stamped), TARGET)
    assert frame.index.tolist() == [0, 1, 2, 3]
    assert frame[target].tolist() == [0, 0.1, 0.2, 0.3]
    np.testing.assert_allclose(frame["/scan.range_0deg"], [math.nan, 0.5, 2, 2.1])
    beams = [f"/scan.range_{angle}deg" for angle in (90, 180, -90)]
    assert frame[beams].iloc[1].tolist() == [1, 1.5, 2]
    assert frame["/odom.twist.twist.linear.x"].tolist() == [0.3] * 4
    assert frame["/odom.pose.pose.orientation.yaw"].iloc[0] == pytest.approx(0.5)
    assert frame["/mode.data"].fillna("").tolist() == ["", "manual", "manual", "manual"]
    omitted = ("header", "covariance", "/tf", "/cmd_vel.linear")
    assert not [name for name in frame if any(part in name for part in omitted)]


@pytest.mark.parametrize(
    "target", ["cmd_vel.angular.z", "/robot1/cmd_vel.angular.z", "/cmd_vel.twist.angular.z"]
)
def test_target_spellings(tmp_path, target):
    path = write_example(tmp_path, namespace="/robot1", stamped=True)
    assert read_bag_table(path, target).target == "/robot1/cmd_vel.angular.z"


@pytest.mark.parametrize(
    ("target", "message"),
    [
        (None, "required.*'/odom'"),
        ("/cmd.angular.z", "no readable topic.*'/cmd_vel'"),
        ("/cmd_vel.angular_z", r"closest are \['/cmd_vel.angular.z'"),
    ],
)
def test_invalid_target(tmp_path, target, message):
    with pytest.raises(InputError, match=message):
        read_bag_table(write_example(tmp_path), target)


def test_beams_are_matched_by_angle_and_cleaned(tmp_path):
    with create_bag(tmp_path) as writer:
        writer.write_scan("/scan", 0, [0, math.inf, -math.inf, 0.05])
        writer.write_scan("/scan", 1, [3, 9, 1, 9, 0.5, 9, 2, 9], angle_min=-math.pi)
        writer.write_scan("/scan", 2, [0.5, 1, 3, 2], fov=-math.tau)
        writer.write_scan("/scan", 3, [1, 2], fov=math.pi)
        for time in range(4):
            writer.write_twist("/cmd_vel", time, 0, time)
    frame = read_bag_table(writer.path, TARGET).frame
    beams = frame[[f"/scan.range_{angle}deg" for angle in (0, 90, 180, -90)]]
    nan = math.nan
    expected = [[nan, 3.5, 0.12, nan], [0.5, 2, 3, 1], [0.5, 2, 3, 1], [1, 2, nan, nan]]
    np.testing.assert_allclose(beams, expected, rtol=1e-6)


TICKS = st.sets(st.integers(0, 9), min_size=1).map(sorted)  # Within a second, so none expires.


@settings(max_examples=15)
@given(st.sampled_from(STORAGE_FORMATS), TICKS, TICKS)
def test_rows_match_a_naive_alignment(tmp_path_factory, storage, command_ticks, sensor_ticks):
    sensor_ticks = sorted({0, *sensor_ticks})
    with create_bag(tmp_path_factory.mktemp("bag"), storage) as writer:
        for tick in range(10):
            if tick in command_ticks:
                writer.write_twist("/cmd_vel", tick / 10, 0, tick)
            if tick in sensor_ticks:
                writer.write("/ir", tick / 10, writer.build_message("std_msgs/Float32", tick))
    frame = read_bag_table(writer.path, TARGET).frame
    assert frame[TARGET].tolist() == command_ticks
    expected = [max(tick for tick in sensor_ticks if tick <= now) for now in command_ticks]
    assert frame["/ir.data"].tolist() == expected


def test_oversized_messages_and_scans_are_omitted_or_thinned(tmp_path):
    with create_bag(tmp_path) as writer:
        writer.write_scan("/dense", 0, np.ones(20_000))
        writer.write_scan("/huge", 0, np.ones(300_000))  # 1.2 MB.
        writer.write_twist("/cmd_vel", 0.1, 0, 1)
    topics = [name.partition(".")[0] for name in read_bag_table(writer.path, TARGET).frame]
    assert 4096 < topics.count("/dense") <= 8192
    assert "/huge" not in topics


def test_a_topic_that_stops_expires(tmp_path):
    with create_bag(tmp_path) as writer:
        for time in np.arange(100) / 10:
            writer.write_twist("/cmd_vel", time, 0, time)
            if time < 5:
                writer.write_scan("/scan", time, [1.0])
    ranges = read_bag_table(writer.path, TARGET).frame["/scan.range_0deg"]
    assert ranges.loc[:5.5].notna().all()
    assert ranges.loc[7.5:].isna().all()


@pytest.mark.slow
@pytest.mark.parametrize("storage", STORAGE_FORMATS)
def test_memory_is_bounded_by_decimation(tmp_path, monkeypatch, storage):
    monkeypatch.setattr(bag_table, "MAX_CELLS", 100_000)
    with create_bag(tmp_path, storage) as writer:
        for index in range(2000):
            writer.write_scan("/scan", index / 10, np.full(3600, 1 + index / 1000))
            writer.write_twist("/cmd_vel", index / 10, 0, index)
    read_bag_table(writer.path, TARGET)  # Loads the modules.
    tracemalloc.start()
    frame = read_bag_table(writer.path, TARGET).frame
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert frame[TARGET].tolist() == list(range(0, 2000, 128))
    np.testing.assert_allclose(frame["/scan.range_90deg"], 1 + frame[TARGET] / 1000)
    assert peak_bytes < 10e6  # The bag has 29 MB.


@pytest.mark.parametrize("storage", ["sqlite", "mcap"])
def test_any_path_to_a_ros2_bag(tmp_path, storage):
    path = write_example(tmp_path, storage)
    expected = read_bag_table(path, TARGET).frame
    for file in path.iterdir():
        assert is_bag(file)
        assert read_bag_table(file, TARGET).frame.equals(expected)
    (path / "metadata.yaml").unlink()
    assert read_bag_table(path, TARGET).frame.equals(expected)
    assert not is_bag(tmp_path)


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM message_definitions",  # As up to Humble.
        "UPDATE message_definitions SET encoded_message_definition = '?' "
        "WHERE topic_type LIKE 'vendor%'",
    ],
)
def test_a_topic_without_a_definition_is_skipped(tmp_path, statement):
    path = next(write_example(tmp_path, "sqlite").glob("*.db3"))
    with closing(sqlite3.connect(path)) as database, database:
        for table, column in (("topics", "type"), ("message_definitions", "topic_type")):
            database.execute(
                f"UPDATE {table} SET {column} = 'vendor/msg/Mode' WHERE {column} LIKE '%String'"
            )
        database.execute(statement)
    with pytest.warns(Note, match="skipped '/mode'"):
        assert read_bag_table(path, TARGET).frame["/scan.range_90deg"].iloc[1] == 1


def test_paths_that_are_no_bags(tmp_path):
    (tmp_path / "notes.txt").write_text("text")
    (tmp_path / "empty.bag").touch()
    for name, message in (
        ("absent.bag", "does not exist"),
        ("notes.txt", "not a bag"),
        ("empty.bag", "corrupt"),
    ):
        with pytest.raises(InputError, match=message), open_bag(tmp_path / name):
            pass


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::qrover.Note")
@pytest.mark.parametrize("storage", STORAGE_FORMATS)
def test_fuzzed_bags_raise_only_input_errors(tmp_path, storage):
    path = write_example(tmp_path, storage)
    original = path if path.is_file() else next(path.glob("drive*"))
    path = shutil.copy(original, tmp_path / f"fuzzed{original.suffix}")
    content, rng = original.read_bytes(), np.random.default_rng(0)
    path.write_bytes(content[: len(content) // 2])
    with pytest.raises(InputError, match="truncated or corrupt"):
        read_bag_table(path, TARGET)
    for _ in range(25):
        mutated = np.frombuffer(content, np.uint8).copy()
        mutated[rng.choice(np.flatnonzero(mutated), 2)] = rng.integers(256, size=2)
        path.write_bytes(mutated.tobytes())
        with suppress(InputError):
            assert read_bag_table(path, TARGET).target == TARGET
