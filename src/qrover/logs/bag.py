"""Streaming access to ROS 1 bags and to ROS 2 bags in SQLite or MCAP storage."""

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from heapq import merge
from importlib.util import find_spec
from operator import attrgetter
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

lazy from rosbags.interfaces import Connection, MessageDefinitionFormat
lazy from rosbags.rosbag1 import Reader as Ros1Reader
lazy from rosbags.rosbag2 import Reader as Ros2Reader
lazy from rosbags.typesys import Stores, get_types_from_idl, get_types_from_msg, get_typestore
lazy from rosbags.typesys.store import Typestore

from qrover.core.errors import InputError

TWIST_TYPES = ("geometry_msgs/msg/Twist", "geometry_msgs/msg/TwistStamped")
LASER_SCAN_TYPE = "sensor_msgs/msg/LaserScan"
_ROS2_SUFFIXES = (".db3", ".mcap")
_METADATA_FILE = "metadata.yaml"
_IDL_SEPARATOR = "=" * 80 + "\nIDL: "


class Topic(NamedTuple):
    message_type: str
    message_count: int


class Record(NamedTuple):
    """One serialized message, with the time at which the recorder received it."""

    topic: str
    receive_time_ns: int
    data: bytes


def is_bag(source: str | PathLike[str]) -> bool:
    """Return whether `source` is named like a bag file, or is a ROS 2 bag directory."""
    path = Path(source).expanduser()
    if path.is_dir():
        return (path / _METADATA_FILE).is_file() or bool(_list_storage_files(path))
    return path.name.endswith((".bag", ".bag.active", *_ROS2_SUFFIXES)) or (
        path.name == _METADATA_FILE and bool(_list_storage_files(path.parent))
    )


def _list_storage_files(directory: Path) -> list[Path]:
    return sorted(path for suffix in _ROS2_SUFFIXES for path in directory.glob(f"*{suffix}"))


@contextmanager
def _translate_errors(path: Path) -> Iterator[None]:
    """Report any failure of rosbags as an `InputError`: corrupt data raises many error types."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None
    except Exception as error:
        detail = " ".join(str(error).split())[:200] or type(error).__name__
        raise InputError(
            f"{path} is truncated or corrupt ({detail!r}); if the recorder was killed, repair it "
            "with `rosbag reindex`, `ros2 bag reindex` or `mcap recover`"
        ) from error


class Bag:
    """An open bag. `topics` holds each topic that has at least one message.

    Message definitions are parsed for each topic on first use. rosbags' `AnyReader` parses them
    all at once, and so rejects a bag for one faulty definition on an unrelated topic.
    """

    def __init__(self, path: Path, readers: list[Ros1Reader | Ros2Reader]) -> None:
        self.path = path
        self._readers = readers
        self._is_ros1 = isinstance(readers[0], Ros1Reader)
        self._connections: dict[str, Connection] = {}
        self._typestores: dict[str, Typestore] = {}
        counts: Counter[str] = Counter()
        for connection in (each for reader in readers for each in reader.connections):
            # ROS 2 allows several types on one topic. The first that has messages is read.
            if connection.msgcount:
                first = self._connections.setdefault(connection.topic, connection)
                counts[connection.topic] += connection.msgcount * (
                    connection.msgtype == first.msgtype
                )
        self.topics = {
            name: Topic(self._connections[name].msgtype, counts[name]) for name in sorted(counts)
        }
        self.duration_s = (
            max(reader.end_time for reader in readers)
            - min(reader.start_time for reader in readers)
        ) / 1e9

    def read_records(self, topics: Collection[str]) -> Iterator[Record]:
        """Yield the messages of `topics` in order of receive time, one in memory at a time."""
        streams = [self._read_storage(reader, topics) for reader in self._readers]
        with _translate_errors(self.path):
            yield from merge(*streams, key=attrgetter("receive_time_ns"))

    def _read_storage(
        self, reader: Ros1Reader | Ros2Reader, topics: Collection[str]
    ) -> Iterator[Record]:
        connections = [
            each
            for each in reader.connections
            if each.topic in topics and each.msgtype == self.topics[each.topic].message_type
        ]
        if connections:  # rosbags reads every topic if given none.
            for connection, receive_time_ns, data in reader.messages(connections):
                yield Record(connection.topic, receive_time_ns, data)

    def has_definition(self, topic: str) -> bool:
        """Return whether the type of `topic` is a standard one, or is defined in the bag."""
        try:
            self._load_typestore(topic).get_msgdef(self.topics[topic].message_type)
        except Exception:  # The parsers raise several types, as in `_translate_errors`.
            return False
        return True

    def deserialize_record(self, record: Record) -> Any:
        """Return the message of `record`, as an object with the fields of its ROS type."""
        with _translate_errors(self.path):
            typestore = self._load_typestore(record.topic)
            decode = typestore.deserialize_ros1 if self._is_ros1 else typestore.deserialize_cdr
            return decode(record.data, self.topics[record.topic].message_type)

    def _load_typestore(self, topic: str) -> Typestore:
        if topic not in self._typestores:
            connection = self._connections[topic]
            definition = connection.msgdef
            if definition.format == MessageDefinitionFormat.NONE or not definition.data:
                # SQLite bags have no definitions up to Humble.
                typestore = get_typestore(Stores.ROS2_HUMBLE)
            else:
                typestore = get_typestore(Stores.EMPTY)
                if definition.format == MessageDefinitionFormat.MSG:
                    types = get_types_from_msg(definition.data, connection.msgtype)
                else:
                    named = definition.data.split(_IDL_SEPARATOR)[1:]
                    types = {}
                    for text in [part.partition("\n")[2] for part in named] or [definition.data]:
                        types |= get_types_from_idl(text)
                typestore.register(types)
            self._typestores[topic] = typestore
        return self._typestores[topic]


@contextmanager
def open_bag(source: str | PathLike[str]) -> Iterator[Bag]:
    """Open a .bag, .db3 or .mcap file, or a ROS 2 bag directory or its metadata.yaml."""
    path = Path(source).expanduser()
    if not path.exists():
        raise InputError(f"bag {path} does not exist; check the path")
    if not is_bag(path):
        raise InputError(
            f"{path} is not a bag; expected a .bag, .db3 or .mcap file, or a directory with "
            f"{_METADATA_FILE}"
        )
    if find_spec("rosbags") is None:
        raise InputError(
            "reading a bag requires the extra `bags`; run `pip install '.[bags]'` in the qrover "
            "source directory, or `pip install rosbags`"
        )
    path = path.parent if path.name == _METADATA_FILE else path
    with ExitStack() as stack:
        with _translate_errors(path):
            bag = Bag(path, [stack.enter_context(reader) for reader in _create_readers(path)])
        if not bag.topics:
            raise InputError(f"{path} has no messages; check the topics given to the recorder")
        yield bag


def _create_readers(path: Path) -> list[Any]:
    if path.is_dir() and not (path / _METADATA_FILE).is_file():
        # The recorder writes metadata.yaml only on a clean exit.
        return [Ros2Reader(each) for each in _list_storage_files(path)]
    is_ros2 = path.is_dir() or path.suffix in _ROS2_SUFFIXES
    return [Ros2Reader(path) if is_ros2 else Ros1Reader(path)]


def describe_topics(bag: Bag, limit: int = 12) -> str:
    """Return the first `limit` topic names of `bag`, for an error message."""
    names = [repr(name) for name in bag.topics]
    return ", ".join(names[:limit]) + (f" and {len(names) - limit} more" if names[limit:] else "")
