"""The lidar's limits from its scans, and its mounting from the transforms."""

import math
from itertools import islice
from typing import Any

import numpy as np
from scipy.spatial.transform import RigidTransform, Rotation

from qrover.calibration.estimates import Estimate, mark_unobserved
from qrover.logs.bag import Bag

_SCAN_KEYS = ("lidar_fov_deg", "range_min_m", "range_m")
_MOUNTING_KEYS = ("lidar_x_m", "lidar_y_m", "lidar_yaw_deg", "lidar_upside_down")
_TF_TYPES = ("tf2_msgs/msg/TFMessage", "tf/msg/tfMessage")
_SCAN_COUNT = 50
_MAX_TF_MESSAGES = 20_000  # For each topic.
_MAX_TILT_DEG = 10.0
_FULL_CIRCLE_DEG = 358.0  # Spinning lidars report spans just under 360°.

type _Edge = tuple[str, tuple[float, ...] | None]  # Parent; translation and quaternion if constant.


def estimate_lidar(bag: Bag, scan_topic: str | None, base_frame: str) -> dict[str, Estimate]:
    """Return the lidar's keys of a robot file. The mounting is relative to `base_frame`."""
    records = islice(bag.read_records([scan_topic] if scan_topic else []), _SCAN_COUNT)
    scans = [scan for scan in map(bag.deserialize_record, records) if len(scan.ranges)]
    if scan_topic is None or not scans:
        return mark_unobserved("the bag has no LaserScan", *_SCAN_KEYS, *_MOUNTING_KEYS)
    scan_frame = scans[0].header.frame_id.lstrip("/")
    return _estimate_limits(scans) | _estimate_mounting(
        bag, scan_topic, scan_frame, base_frame.lstrip("/") or "base_link"
    )


def _estimate_limits(scans: list[Any]) -> dict[str, Estimate]:
    fields = [
        (math.degrees(abs(scan.angle_increment)) * len(scan.ranges), scan.range_min, scan.range_max)
        for scan in scans
    ]
    fov_deg, range_min, range_max = np.sort(fields, axis=0)[len(scans) // 2].tolist()
    if not (fov_deg > 0 and 0 <= range_min < range_max <= 1000):
        return mark_unobserved(
            f"the scans declare invalid limits: {range_min:g} to {range_max:g} m, {fov_deg:g}°",
            *_SCAN_KEYS,
        )
    values = 360.0 if fov_deg > _FULL_CIRCLE_DEG else fov_deg, range_min, range_max
    return dict(zip(_SCAN_KEYS, map(Estimate, values), strict=True))


def _estimate_mounting(
    bag: Bag, scan_topic: str, scan_frame: str, base_frame: str
) -> dict[str, Estimate]:
    edges: dict[str, _Edge] = {}
    transform = _look_up_transform(edges, base_frame, scan_frame)
    for topic in _list_tf_topics(bag, scan_topic):
        if transform is None:
            edges = _read_edges(bag, topic) | edges
            transform = _look_up_transform(edges, base_frame, scan_frame)
    if transform is None:
        return mark_unobserved(
            f"no static transform joins {base_frame!r} and {scan_frame!r}; record /tf_static",
            *_MOUNTING_KEYS,
        )
    matrix = transform.as_matrix()
    tilt_deg = math.degrees(math.acos(min(abs(matrix[2, 2]), 1.0)))
    if tilt_deg > _MAX_TILT_DEG:
        return mark_unobserved(
            f"the scan plane of {scan_frame!r} is tilted by {tilt_deg:.0f}°; navigation requires "
            "a level lidar",
            *_MOUNTING_KEYS,
        )
    yaw_deg = math.degrees(math.atan2(matrix[1, 0], matrix[0, 0]))
    values = float(matrix[0, 3]), float(matrix[1, 3]), yaw_deg, bool(matrix[2, 2] < 0)
    return dict(zip(_MOUNTING_KEYS, map(Estimate, values), strict=True))


def _list_tf_topics(bag: Bag, scan_topic: str) -> list[str]:
    """Return the TF topics in the namespaces that contain `scan_topic`, static ones first.

    ROS 1's `tf` publishes static transforms on /tf, so that topic is read if the others fail.
    """
    topics = [
        name
        for name, topic in bag.topics.items()
        if topic.message_type in _TF_TYPES and scan_topic.startswith(name[: name.rfind("/") + 1])
    ]
    return sorted(topics, key=lambda name: (not name.endswith("_static"), -len(name)))


def _read_edges(bag: Bag, topic: str) -> dict[str, _Edge]:
    """Return each frame's parent and transform. On a static topic the last message counts."""
    edges: dict[str, _Edge] = {}
    for record in islice(bag.read_records([topic]), _MAX_TF_MESSAGES):
        for stamped in bag.deserialize_record(record).transforms:
            t, q = stamped.transform.translation, stamped.transform.rotation
            values = t.x, t.y, t.z, q.x, q.y, q.z, q.w
            child, parent = stamped.child_frame_id.lstrip("/"), stamped.header.frame_id.lstrip("/")
            is_valid = math.hypot(*values) < 1e9 and math.hypot(*values[3:]) > 0.5
            is_constant = topic.endswith("_static") or edges.get(child) in (None, (parent, values))
            edges[child] = parent, values if is_valid and is_constant else None
    return edges


def _trace_ancestors(edges: dict[str, _Edge], frame: str) -> dict[str, RigidTransform]:
    """Return the pose of `frame` in itself and in each ancestor that is rigidly joined to it."""
    poses = {frame: RigidTransform.identity()}
    while frame in edges:
        parent, values = edges[frame]
        if values is None or parent in poses:
            break
        edge = RigidTransform.from_components(values[:3], Rotation.from_quat(values[3:]))
        poses[parent], frame = edge * poses[frame], parent
    return poses


def _look_up_transform(edges: dict[str, _Edge], target: str, source: str) -> RigidTransform | None:
    """Return the pose of frame `source` in frame `target`, or None if they are not joined."""
    target_poses = _trace_ancestors(edges, target)
    for ancestor, pose in _trace_ancestors(edges, source).items():
        if ancestor in target_poses:
            return target_poses[ancestor].inv() * pose
    return None
