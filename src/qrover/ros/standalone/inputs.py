"""The node's subscriptions to the robot's state, and the checks that they are current."""

import math
from typing import Any

from geometry_msgs.msg import PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.time import Time

from qrover.ros.standalone.localization import (
    Pose2D,
    PoseTracker,
    convert_pose,
    convert_stamp,
)

try:
    import tf2_ros
except ImportError:
    tf2_ros = None

LATCHED_QOS = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
# Sensor-data QoS with no backlog. Best effort also matches a reliable publisher.
SENSOR_QOS = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
_MAX_TRANSFORM_AGE_S = 1.0
_MAX_DEAD_RECKONING_M = 2.0  # AMCL publishes every 0.25 m by default.


class InputFault(Exception):
    """An input is missing or stale. The arguments are the status and its cause."""


class RobotInputs:
    """The latest scan, odometry and pose. Times are seconds on the node's clock."""

    def __init__(self, node: Node, global_frame: str, timeout_s: float) -> None:
        self._node, self._global_frame, self._timeout_s = node, global_frame, timeout_s
        self._tracker = PoseTracker()
        self._scan: Any = None
        self._odometry: Any = None
        self._scan_time = self._odometry_time = -math.inf
        self._is_scan_new = False
        self._mounting: list[float] | None = None
        self._tf_buffer = None
        if tf2_ros is not None:
            self._tf_buffer = tf2_ros.Buffer()
            self._tf_listener = tf2_ros.TransformListener(self._tf_buffer, node)
        node.create_subscription(Odometry, "odom", self._on_odometry, SENSOR_QOS)
        # AMCL latches its pose and slam_toolbox does not; each needs its own durability.
        for qos in (LATCHED_QOS, SENSOR_QOS):
            node.create_subscription(PoseWithCovarianceStamped, "amcl_pose", self._on_pose, qos)

    def get_time(self) -> float:
        return float(self._node.get_clock().now().nanoseconds / 1e9)

    def add_scan(self, scan: Any) -> None:
        """Store `scan`, unless a stalled driver has repeated the previous one."""
        stamp = convert_stamp(scan.header.stamp)
        if self._scan is None or not stamp or stamp != convert_stamp(self._scan.header.stamp):
            self._scan, self._scan_time, self._is_scan_new = scan, self.get_time(), True

    def has_new_scan(self) -> bool:
        return self._is_scan_new

    def _on_odometry(self, odometry: Any) -> None:
        pose = convert_pose(odometry.pose.pose.position, odometry.pose.pose.orientation)
        if math.isfinite(sum(pose)):
            self._odometry, self._odometry_time = odometry, self.get_time()
            self._tracker.add_odometry(convert_stamp(odometry.header.stamp), pose)
            if odometry.header.frame_id == self._global_frame:
                self._tracker.add_fix(0.0, pose)

    def _on_pose(self, message: Any) -> None:
        pose = convert_pose(message.pose.pose.position, message.pose.pose.orientation)
        if math.isfinite(sum(pose)) and message.header.frame_id in ("", self._global_frame):
            self._tracker.add_fix(convert_stamp(message.header.stamp), pose)

    def check_freshness(self) -> None:
        """Raise `InputFault` if the scan or the odometry is stale."""
        now = self.get_time()
        for topic, time in (("scan", self._scan_time), ("odom", self._odometry_time)):
            if abs(now - time) > self._timeout_s:
                name = self._node.resolve_topic_name(topic)
                raise InputFault("sensor_fault", f"no message on {name} for {self._timeout_s:g} s")

    def _compute_age(self, stamp: Any) -> float:
        """Return the seconds from `stamp` to the latest odometry, or 0 if the stamp is unset.

        The odometry is the reference because the robot's clock may differ from the node's.
        """
        seconds = convert_stamp(stamp)
        return convert_stamp(self._odometry.header.stamp) - seconds if seconds else 0.0

    def read_state(self) -> tuple[dict[str, Any], bytes]:
        """Return the fields and the payload of a step request, and consume the scan."""
        self.check_freshness()
        twist = self._odometry.twist.twist
        state: dict[str, Any] = {
            "time": self.get_time(),
            "pose": self._get_pose(),
            "velocity": [twist.linear.x, twist.angular.z],
            "mounting": self._get_mounting(),
        }
        if not self._is_scan_new:
            return state, b""
        scan, self._is_scan_new = self._scan, False
        sweep_s = max(0.0, scan.time_increment * len(scan.ranges))  # The stamp is its start.
        state["scan"] = {
            "angle_min": scan.angle_min,
            "angle_increment": scan.angle_increment,
            "range_min": scan.range_min,
            "range_max": scan.range_max,
            "age": max(0.0, self._compute_age(scan.header.stamp) - sweep_s / 2),
        }
        return state, scan.ranges.tobytes()

    def _look_up_transform(self, target_frame: str, source_frame: str) -> Any:
        """Return the latest TransformStamped, or None if TF is absent or has none."""
        if self._tf_buffer is None:
            return None
        try:
            return self._tf_buffer.lookup_transform(target_frame, source_frame, Time())
        except tf2_ros.TransformException:
            return None

    def _get_base_frame(self) -> str:
        return str(self._odometry.child_frame_id or "base_link")

    def _get_pose(self) -> Pose2D:
        stamped = self._look_up_transform(self._global_frame, self._get_base_frame())
        if stamped is not None:
            if self._compute_age(stamped.header.stamp) > _MAX_TRANSFORM_AGE_S:
                raise InputFault("localization_fault", "the transform to the map frame is stale")
            return convert_pose(stamped.transform.translation, stamped.transform.rotation)
        pose = self._tracker.get_pose()
        if pose is None:
            raise InputFault(
                "localization_fault",
                f"no pose in frame {self._global_frame!r} from TF or on "
                f"{self._node.resolve_topic_name('amcl_pose')}; set the initial pose",
            )
        if self._tracker.compute_distance_from_fix() > _MAX_DEAD_RECKONING_M:
            raise InputFault(
                "localization_fault",
                f"the localizer has published no pose for {_MAX_DEAD_RECKONING_M:g} m",
            )
        return pose

    def _get_mounting(self) -> list[float] | None:
        """Return the lidar's x, y, yaw, and the z component of its z axis, if TF has them."""
        if self._mounting is None and self._scan.header.frame_id != self._get_base_frame():
            stamped = self._look_up_transform(self._get_base_frame(), self._scan.header.frame_id)
            if stamped is not None:
                rotation = stamped.transform.rotation
                pose = convert_pose(stamped.transform.translation, rotation)
                self._mounting = [*pose, 1 - 2 * (rotation.x**2 + rotation.y**2)]
        return self._mounting

    def locate_frame(self, frame: str) -> Pose2D | None:
        """Return the pose of `frame` in the global frame, or None if it is unknown."""
        if frame in ("", self._global_frame):
            return 0.0, 0.0, 0.0
        stamped = self._look_up_transform(self._global_frame, frame)
        if stamped is not None:
            return convert_pose(stamped.transform.translation, stamped.transform.rotation)
        if self._odometry is not None and frame == self._odometry.header.frame_id:
            return self._tracker.odometry_frame
        return None
