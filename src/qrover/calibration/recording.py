"""Commanded and measured velocities, read from a bag."""

from typing import Any, NamedTuple

import numpy as np

from qrover.calibration.clock import align_clocks
from qrover.calibration.topics import Topics
from qrover.core.arrays import Array
from qrover.core.errors import InputError, warn
from qrover.logs.bag import Bag
from qrover.logs.bag_fields import compute_yaw

MAX_SAMPLES = 100_000  # For each topic: 33 minutes at 50 Hz.
_MIN_DURATION_S, _MIN_SAMPLES = 5.0, 20
_COMPARISON_WINDOW_S = 1.0
_MAX_TWIST_ERROR = 0.5  # Relative to the motion of the pose.


class Recording(NamedTuple):
    """Times are increasing seconds on one clock. Velocities are (n, 2): m/s and rad/s."""

    command_times: Array
    commands: Array
    odometry_times: Array
    velocities: Array
    base_frame: str


def read_recording(bag: Bag, topics: Topics) -> Recording:
    """Read the commands and the odometry, from the first command on."""
    command_rows: list[tuple[float, ...]] = []
    odometry_rows: list[tuple[float, ...]] = []
    base_frame, start_ns = "", 0
    for record in bag.read_records([topics.cmd_vel, topics.odom]):
        if record.topic == topics.cmd_vel:
            message = bag.deserialize_record(record)
            twist = getattr(message, "twist", message)
            if command_rows or twist.linear.x or twist.angular.z:
                start_ns = start_ns if command_rows else record.receive_time_ns
                receive_time = (record.receive_time_ns - start_ns) / 1e9
                command_rows.append((receive_time, twist.linear.x, twist.angular.z))
        elif command_rows:
            message = bag.deserialize_record(record)
            base_frame = message.child_frame_id
            receive_time = (record.receive_time_ns - start_ns) / 1e9
            odometry_rows.append((receive_time, *_flatten_odometry(message)))
        if max(len(command_rows), len(odometry_rows)) >= MAX_SAMPLES:
            warn(f"only the first {receive_time:.0f} s of driving in {bag.path} are used")
            break
    commands, odometry = _drop_non_finite(command_rows, 3), _drop_non_finite(odometry_rows, 7)
    if not len(commands):
        raise InputError(f"every command on {topics.cmd_vel!r} is zero; record the robot driving")
    if len(odometry) < _MIN_SAMPLES:
        raise _create_too_short_error(topics, len(odometry), 0.0)
    times, command_times = odometry[:, 0], commands[:, 0]
    if times[-1] > times[0]:
        times, command_times = align_clocks(odometry[:, 1], times, command_times)
    is_new = times > np.maximum.accumulate(np.append(-np.inf, times[:-1]))
    times, odometry = times[is_new], odometry[is_new]
    if len(times) < _MIN_SAMPLES or np.ptp(times) < _MIN_DURATION_S:
        raise _create_too_short_error(topics, len(times), np.ptp(times))
    velocities = _select_velocities(times, odometry[:, 2:4], odometry[:, 4:])
    return Recording(command_times.copy(), commands[:, 1:], times, velocities, base_frame)


def _create_too_short_error(topics: Topics, sample_count: int, duration_s: float) -> InputError:
    return InputError(
        f"{topics.odom!r} has {sample_count} messages over {duration_s:.1f} s after the first "
        f"command; at least {_MIN_SAMPLES} over {_MIN_DURATION_S:g} s are required, and a few "
        "minutes are best"
    )


def _flatten_odometry(message: Any) -> tuple[float, ...]:
    """Return the stamp, the linear and angular velocity, x, y and the heading."""
    stamp, twist, pose = message.header.stamp, message.twist.twist, message.pose.pose
    return (
        stamp.sec + stamp.nanosec / 1e9,
        *(twist.linear.x, twist.angular.z),
        *(pose.position.x, pose.position.y, compute_yaw(pose.orientation)),
    )


def _drop_non_finite(rows: list[tuple[float, ...]], column_count: int) -> Array:
    table = np.reshape(rows, (-1, column_count))
    kept: Array = table[(abs(table) < 1e12).all(axis=1)]
    return kept


def _select_velocities(times: Array, twists: Array, poses: Array) -> Array:
    """Return the odometry's twist, or the derivative of its pose where the twist contradicts it.

    Some drivers leave the twist zero, and some give it in the odometry frame.
    """
    x, y, heading = poses[:, 0], poses[:, 1], np.unwrap(poses[:, 2])
    forward = np.gradient(x, times) * np.cos(heading) + np.gradient(y, times) * np.sin(heading)
    derived = np.column_stack([forward, np.gradient(heading, times)])
    window = max(1, round(_COMPARISON_WINDOW_S / np.median(np.diff(times))))
    window = min(window, len(times))
    # Medians over windows, so that neither noise nor a reset of the odometry decides.
    reported, expected = (
        np.median(each[: len(times) // window * window].reshape(-1, window, 2), axis=1)
        for each in (twists, derived)
    )
    error, pose_motion, twist_motion = (
        abs(each).sum(axis=0) for each in (reported - expected, expected, reported)
    )
    has_pose = pose_motion > _MAX_TWIST_ERROR * twist_motion
    return np.where(has_pose & (error > _MAX_TWIST_ERROR * pose_motion), derived, twists)
