"""Flattening of ROS messages into named numeric columns."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from qrover.core.arrays import Array

MAX_COLUMNS = 8192  # For each topic; fields past this are omitted.
_MAX_SEQUENCE_LENGTH = 64  # For sequences of messages or bytes; longer ones are bulk data.
_MAX_LABEL_LENGTH = 100
_OMITTED_FIELDS = ("header", "child_frame_id", "layout")
_TIME_TYPES = ("builtin_interfaces/msg/Time", "builtin_interfaces/msg/Duration")


def compute_yaw(quaternion: Any) -> float:
    """Return the rotation about z, in radians, of a geometry_msgs/Quaternion."""
    x, y, z, w = quaternion.x, quaternion.y, quaternion.z, quaternion.w
    return math.atan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z)


def _flatten_fields(name: str, value: Any) -> Iterator[tuple[str, float | str]]:
    """Yield each scalar under `value`, with its path appended to `name`."""
    if isinstance(value, str):
        yield name, value[:_MAX_LABEL_LENGTH]
    elif isinstance(value, int | float):
        yield name, float(value)
    elif isinstance(value, np.ndarray):
        if len(value) <= (MAX_COLUMNS if value.itemsize > 1 else _MAX_SEQUENCE_LENGTH):
            yield from ((f"{name}[{index}]", item) for index, item in enumerate(value.tolist()))
    elif isinstance(value, list):
        for index, item in enumerate(value if len(value) <= _MAX_SEQUENCE_LENGTH else ()):
            yield from _flatten_fields(f"{name}[{index}]", item)
    elif value.__msgtype__ == "geometry_msgs/msg/TwistStamped":
        yield from _flatten_fields(name, value.twist)  # The same columns as for a Twist.
    elif value.__msgtype__ not in _TIME_TYPES:
        for field in (each.name for each in dataclasses.fields(value)):
            # ROS field names are lowercase; rosbags lists constants among the fields.
            is_data = field[0].islower() and not field.endswith("covariance")
            if is_data and field not in _OMITTED_FIELDS:
                yield from _flatten_fields(f"{name}.{field}", getattr(value, field))
        if value.__msgtype__ == "geometry_msgs/msg/Quaternion":
            yield f"{name}.yaw", compute_yaw(value)


def _stack_rows(rows: Sequence[Array | None], column_count: int) -> Array:
    """Return `rows` as one (row, column) array, padded with NaN."""
    table = np.full((len(rows), column_count), np.nan)
    for index, row in enumerate(rows):
        if row is not None:
            table[index, : len(row)] = row
    return table


class FieldColumns:
    """The columns of a topic of any type, such as `/odom.twist.twist.linear.x`."""

    def __init__(self, topic: str) -> None:
        self._topic = topic
        self._column_indices: dict[str, int] = {}
        self._label_codes: dict[str, dict[str, int]] = {}

    def encode_message(self, message: Any) -> Array:
        """Return one value for each column seen so far. Text is replaced by an integer code."""
        values = {}
        for name, value in _flatten_fields(self._topic, message):
            if name not in self._column_indices and len(self._column_indices) >= MAX_COLUMNS:
                break
            if isinstance(value, str):
                codes = self._label_codes.setdefault(name, {})
                value = codes.setdefault(value, len(codes))
            values[self._column_indices.setdefault(name, len(self._column_indices))] = value
        row = np.full(len(self._column_indices), np.nan)
        row[list(values)] = list(values.values())
        return row

    def build_frame(self, rows: Sequence[Array | None]) -> pd.DataFrame:
        """Return a data frame of the results of `encode_message`; None is a row of NaN."""
        names = list(self._column_indices)
        frame = pd.DataFrame(_stack_rows(rows, len(names)), columns=names, copy=False)
        for name, codes in self._label_codes.items():
            frame[name] = frame[name].map(dict(enumerate(codes))).astype("string")
        return frame


class BeamColumns:
    """The columns of a LaserScan topic, such as `/scan.range_-30deg`.

    The first scan fixes the angles. Many lidars vary their beam count, so each later scan is
    resampled to those angles by nearest neighbor.
    """

    def __init__(self, topic: str) -> None:
        self._topic = topic
        self._angles_deg: Array = np.empty(0)

    def encode_message(self, scan: Any) -> Array:
        """Return ranges in meters, by REP 117: NaN is no reading, and ±inf a range limit."""
        beam_count, increment = len(scan.ranges), math.degrees(scan.angle_increment)
        first_angle = math.degrees(scan.angle_min)
        if not (beam_count and increment and math.isfinite(first_angle + increment)):
            return np.empty(0)
        if not len(self._angles_deg):
            angles = first_angle + increment * np.arange(beam_count)
            wrapped = np.round(180 - (180 - np.round(angles, 2)) % 360, 2)
            self._angles_deg = np.unique(wrapped[:: math.ceil(beam_count / MAX_COLUMNS)])
        offsets = (self._angles_deg - first_angle) * np.sign(increment) + abs(increment) / 2
        indices = np.minimum(offsets % 360 / abs(increment), beam_count).astype(int)
        ranges = np.append(scan.ranges, np.float32("nan"))[indices]
        is_valid = (ranges > 0) & (ranges >= scan.range_min) & (ranges <= scan.range_max)
        row = np.where(is_valid, ranges, np.float32("nan"))
        row[ranges == np.inf], row[ranges == -np.inf] = scan.range_max, scan.range_min
        return row

    def build_frame(self, rows: Sequence[Array | None]) -> pd.DataFrame:
        """Return a data frame of the results of `encode_message`; None is a row of NaN."""
        names = [f"{self._topic}.range_{angle + 0.0:g}deg" for angle in self._angles_deg]
        return pd.DataFrame(_stack_rows(rows, len(names)), columns=names, copy=False)
