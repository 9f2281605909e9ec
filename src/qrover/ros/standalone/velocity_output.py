"""The `cmd_vel` publisher, whose message type follows that of its subscribers."""

import math
import time
from collections import Counter
from typing import Any

from geometry_msgs.msg import Twist, TwistStamped
from rclpy.node import Node

_TWIST_TYPES = {"Twist": Twist, "TwistStamped": TwistStamped}
_STOP_REPEAT_S = 1.0


class VelocityOutput:
    """`type_name` is "Twist", "TwistStamped", or "auto" to follow the subscribers.

    The type differs between distributions and drivers, and a mismatch fails silently. In "auto"
    nothing is advertised until a subscriber exists, or a recorder would adopt the wrong type.
    """

    def __init__(self, node: Node, type_name: str) -> None:
        if type_name not in (*_TWIST_TYPES, "auto"):
            raise ValueError(f"cmd_vel_type must be auto, Twist or TwistStamped, got {type_name!r}")
        self._node, self._is_automatic = node, type_name == "auto"
        self._publisher: Any = None
        self._type_name = ""
        self._last_drive_time = -math.inf
        self.topic = node.resolve_topic_name("cmd_vel")
        if not self._is_automatic:
            self._create_publisher(type_name)

    def _create_publisher(self, type_name: str) -> None:
        if self._publisher is not None:
            self._node.destroy_publisher(self._publisher)
        self._type_name = type_name
        self._publisher = self._node.create_publisher(_TWIST_TYPES[type_name], "cmd_vel", 1)
        self._node.get_logger().info(f"publishing {type_name} on {self.topic}")

    def is_advertised(self) -> bool:
        return self._publisher is not None

    def update_type(self) -> None:
        """Switch to the type with most subscribers, if the present type has none."""
        if not self._is_automatic:
            return
        subscriptions = self._node.get_subscriptions_info_by_topic(self.topic)
        counts = Counter(each.topic_type.rpartition("/")[2] for each in subscriptions)
        candidates = [name for name in _TWIST_TYPES if counts[name]]
        if candidates and self._type_name not in candidates:
            if len(candidates) > 1:
                self._node.get_logger().warning(
                    f"{self.topic} has both Twist and TwistStamped subscribers; set cmd_vel_type"
                )
            self._create_publisher(max(candidates, key=counts.__getitem__))

    def publish_velocity(self, linear: float, angular: float) -> None:
        """Publish a command of the navigator, in m/s and rad/s."""
        self._last_drive_time = time.monotonic()
        self._publish_twist(linear, angular)

    def publish_stop(self) -> None:
        """Publish zero, unless the node has long been idle: teleoperation may be using the base."""
        if time.monotonic() - self._last_drive_time < _STOP_REPEAT_S:
            self._publish_twist(0.0, 0.0)

    def _publish_twist(self, linear: float, angular: float) -> None:
        if self._publisher is None:
            return
        message = twist = Twist()
        twist.linear.x, twist.angular.z = float(linear), float(angular)
        if self._type_name == "TwistStamped":
            message = TwistStamped(twist=twist)
            message.header.stamp = self._node.get_clock().now().to_msg()
            message.header.frame_id = "base_link"
        self._publisher.publish(message)
