"""The topics of a bag, aligned in time as one table."""

import difflib
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import attrgetter
from os import PathLike
from typing import NamedTuple

import pandas as pd

from qrover.core.arrays import Array
from qrover.core.errors import InputError, warn
from qrover.logs.bag import LASER_SCAN_TYPE, TWIST_TYPES, Bag, Record, describe_topics, open_bag
from qrover.logs.bag_fields import BeamColumns, FieldColumns

MAX_CELLS = 4_000_000
MAX_ROWS = 50_000
_MAX_MESSAGE_BYTES = 2**20
# A message expires after this many of its topic's mean periods, but no sooner than the minimum.
_EXPIRY_PERIODS, _MIN_EXPIRY_S = 10, 1.0
# Bulk data, and the middleware's own topics. An entry is a package or a message name.
_OMITTED_TYPES = frozenset({
    "CameraInfo", "CompressedImage", "Image", "PointCloud", "PointCloud2", "OccupancyGrid", "Path",
    "PoseArray", "bond", "diagnostic_msgs", "dynamic_reconfigure", "lifecycle_msgs", "map_msgs",
    "rcl_interfaces", "rosbag2_interfaces", "rosgraph_msgs", "tf", "tf2_msgs", "visualization_msgs",
})  # fmt: skip


class BagTable(NamedTuple):
    """`frame` is indexed by seconds from its first row; `target` is one of its columns."""

    frame: pd.DataFrame
    target: str


def read_bag_table(source: str | PathLike[str], target: str | None) -> BagTable:
    """Return one row for each message on the topic of `target`, such as `/cmd_vel.angular.z`.

    A row holds the latest message that each other topic had received by then, or NaN if that
    message had expired. Receive times are used because they share one clock, and because they
    tell what a controller could have known. Rows are decimated by powers of two to stay within
    `MAX_CELLS` and `MAX_ROWS`, so memory does not depend on the size of the bag.
    """
    with open_bag(source) as bag:
        topics = _select_topics(bag)
        target_topic, field = _split_target(bag, topics, target)
        columns: dict[str, BeamColumns | FieldColumns] = {
            name: BeamColumns(name)
            if bag.topics[name].message_type == LASER_SCAN_TYPE
            else FieldColumns(name)
            for name in topics
        }
        rows = _sample_rows(bag, columns, target_topic)
    if not rows:
        raise InputError(f"{bag.path} has no message on {target_topic!r}; reindex the bag")
    frames = {
        name: columns[name].build_frame([row.get(name) for _, row in rows]) for name in topics
    }
    target = _find_column(target_topic + field, list(frames[target_topic].columns))
    if bag.topics[target_topic].message_type in TWIST_TYPES:
        frames[target_topic] = frames[target_topic][[target]]  # A command's fields are no sensors.
    frame = pd.concat(frames.values(), axis="columns")
    frame.index = pd.Index([(time_ns - rows[0][0]) / 1e9 for time_ns, _ in rows], name="time_s")
    return BagTable(frame, target)


def _select_topics(bag: Bag) -> list[str]:
    topics = [
        name
        for name, topic in bag.topics.items()
        if _OMITTED_TYPES.isdisjoint(topic.message_type.split("/"))
    ]
    if undefined := [name for name in topics if not bag.has_definition(name)]:
        warn(f"skipped {', '.join(map(repr, undefined))}: the bag has no usable type definition")
    return [name for name in topics if name not in undefined]


def _split_target(bag: Bag, topics: list[str], target: str | None) -> tuple[str, str]:
    """Return the topic that `target` names, and the rest of it, such as `.angular.z`.

    The leading slash is optional, as is the namespace if only one topic matches.
    """
    if target is None:
        raise InputError(
            "`target=` is required for a bag: give TOPIC.FIELD, such as '/cmd_vel.angular.z'; "
            f"the topics are {describe_topics(bag)}"
        )
    name, dot, field = str(target).strip().partition(".")
    name = "/" + name.lstrip("/")
    exact = [topic for topic in topics if "/" + topic.lstrip("/") == name]
    matches = exact or [topic for topic in topics if topic.endswith(name)]
    if len(matches) > 1:
        raise InputError(f"target {target!r} matches the topics {matches}; give the namespace")
    if not matches:
        raise InputError(
            f"target {target!r} names no readable topic: expected TOPIC.FIELD, such as "
            f"'/cmd_vel.angular.z'; the topics are {describe_topics(bag)}"
        )
    if bag.topics[matches[0]].message_type in TWIST_TYPES:
        field = field.removeprefix("twist.")
    return matches[0], dot + field


def _find_column(name: str, columns: list[str]) -> str:
    if name in columns:
        return name
    if len(columns) == 1 and "." not in name:  # A topic with one field, such as a Float32.
        return columns[0]
    closest = difflib.get_close_matches(name, columns, n=6, cutoff=0)
    raise InputError(f"target {name!r} is not a field of its topic; the closest are {closest}")


def _hold_latest(records: Iterable[Record], target_topic: str) -> Iterator[dict[str, Record]]:
    """Yield each topic's latest record, at each time at which `target_topic` has one."""
    latest: dict[str, Record] = {}
    for _, group in groupby(records, attrgetter("receive_time_ns")):
        received = {each.topic: each for each in group if len(each.data) <= _MAX_MESSAGE_BYTES}
        latest |= received
        if target_topic in received:
            yield latest


def _sample_rows(
    bag: Bag, columns: dict[str, BeamColumns | FieldColumns], target_topic: str
) -> list[tuple[int, dict[str, Array]]]:
    """Return each row's receive time in nanoseconds, and its values by topic."""
    expiry_s = {
        name: max(_MIN_EXPIRY_S, _EXPIRY_PERIODS * bag.duration_s / topic.message_count)
        for name, topic in bag.topics.items()
    }
    rows: list[tuple[int, dict[str, Array]]] = []
    encoded: dict[str, tuple[Record, Array]] = {}
    stride, column_count = 1, 0
    for index, latest in enumerate(_hold_latest(bag.read_records(columns), target_topic)):
        if index % stride:
            continue
        time_ns, row = latest[target_topic].receive_time_ns, {}
        for name, record in latest.items():
            if (time_ns - record.receive_time_ns) / 1e9 <= expiry_s[name]:
                if name not in encoded or encoded[name][0] is not record:
                    encoded[name] = (
                        record,
                        columns[name].encode_message(bag.deserialize_record(record)),
                    )
                row[name] = encoded[name][1]
        rows.append((time_ns, row))
        column_count = max(column_count, sum(len(values) for _, values in encoded.values()))
        while len(rows) > 1 and (len(rows) > MAX_ROWS or len(rows) * column_count > MAX_CELLS):
            del rows[1::2]
            stride *= 2
    return rows
