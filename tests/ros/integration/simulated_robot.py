"""A differential-drive robot with a lidar and a localizer, as an rclpy node.

Poses are complex positions with a heading. It shares no code with qrover.
"""

import cmath
import math
import time
from collections import deque

import numpy as np
import rclpy
from geometry_msgs.msg import (
    PoseStamped,
    PoseWithCovarianceStamped,
    TransformStamped,
    Twist,
    TwistStamped,
)
from nav_msgs.msg import OccupancyGrid, Odometry, Path
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import LaserScan
from std_msgs.msg import Empty, String

WIDTH_M, HEIGHT_M, RESOLUTION_M = 5.0, 3.0, 0.05
# Rectangles as left, bottom, right, top.
WALLS = [(0, 0, 5, 0.1), (0, 2.9, 5, 3), (0, 0, 0.1, 3), (4.9, 0, 5, 3)]
UNMAPPED_BOX = (2.3, 1.2, 2.7, 1.8)
RADIUS_M, ACCELERATIONS, LATENCY_S = 0.17, np.array([0.9, 3.0]), 0.1  # A TurtleBot 4.
BEAM_ANGLES = np.linspace(-math.pi, math.pi, 720, endpoint=False)
ODOMETRY_ORIGIN, ODOMETRY_YAW = 7 - 3j, 2.0
LATCHED_QOS = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def rasterize_rectangles(rectangles):
    """Return the cells of an OccupancyGrid of the room."""
    cells = np.zeros((round(HEIGHT_M / RESOLUTION_M), round(WIDTH_M / RESOLUTION_M)), np.int8)
    for left, bottom, right, top in np.rint(np.divide(rectangles, RESOLUTION_M)).astype(int):
        cells[bottom:top, left:right] = 100
    return cells


def fill_pose(position_field, rotation_field, position, heading):
    position_field.x, position_field.y = float(position.real), float(position.imag)
    rotation_field.z, rotation_field.w = math.sin(heading / 2), math.cos(heading / 2)


class SimulatedRobot:
    """Runs only within `wait_until` and `run_for`.

    With `uses_tf` the pose goes to TF and not to amcl_pose, and the lidar is off center, turned
    and upside down. With `uses_sim_time` the stamps follow /clock, which starts at 100 s.
    """

    def __init__(self, namespace, twist_type=Twist, uses_tf=False, uses_sim_time=False):
        self.node = node = rclpy.create_node("robot", namespace=namespace)
        self.executor = SingleThreadedExecutor()
        self.executor.add_node(node)
        self.uses_tf, self.uses_sim_time = uses_tf, uses_sim_time
        self.position, self.heading, self.velocity = 1 + 1.5j, 0.0, np.zeros(2)
        self.obstacles = np.array([*WALLS, UNMAPPED_BOX], float)
        self.muted_topics, self.last_publish_times = set(), {}
        self.commands, self.scan_times, self.trace = [], [], []  # Times are monotonic.
        self.status, self.path, self.last_twist = "", None, None
        self.min_gap_m = math.inf
        self._pending, self._target = deque(), np.zeros(2)
        self._start_time = self._step_time = time.monotonic()
        self._fix = None
        self._publishers = {
            topic: node.create_publisher(message_type, topic, qos)
            for topic, message_type, qos in (
                ("base_scan", LaserScan, qos_profile_sensor_data),
                ("odom", Odometry, 10),
                ("amcl_pose", PoseWithCovarianceStamped, LATCHED_QOS),
                ("goal_pose", PoseStamped, 1),
                ("goal_name", String, 1),
                ("cancel_goal", Empty, 1),
                ("map", OccupancyGrid, LATCHED_QOS),
                ("keepout_filter_mask", OccupancyGrid, LATCHED_QOS),
                ("tf_stand_in", TransformStamped, 10),
                ("/clock", Clock, 1),
            )
        }
        node.create_subscription(twist_type, "cmd_vel", self._on_command, 10)
        node.create_subscription(String, "qrover/status", self._on_status, LATCHED_QOS)
        node.create_timer(0.02, self._step)
        node.create_timer(0.1, self._publish_scan)

    def close(self):
        self.executor.shutdown()
        self.node.destroy_node()

    def wait_until(self, predicate, timeout_s=60):
        deadline = time.monotonic() + timeout_s
        while not predicate():
            assert time.monotonic() < deadline, f"timeout at {self.position:.2f}; {self.status}"
            self.executor.spin_once(timeout_sec=0.02)

    def wait_for_status(self, prefix, timeout_s=60):
        self.wait_until(lambda: self.status.startswith(prefix), timeout_s)

    def run_for(self, duration_s):
        end_time = time.monotonic() + duration_s
        self.wait_until(lambda: time.monotonic() > end_time)

    def subscribe_to_path(self):
        self.node.create_subscription(Path, "local_plan", lambda m: setattr(self, "path", m), 1)

    def publish_message(self, topic, message):
        if topic not in self.muted_topics:
            self.last_publish_times[topic] = time.monotonic()
            self._publishers[topic].publish(message)

    def build_goal(self, position, heading=0.0, frame="map"):
        goal = self._fill_header(PoseStamped(), frame)
        fill_pose(goal.pose.position, goal.pose.orientation, position, heading)
        return goal

    def publish_grid(self, topic, rectangles):
        grid, cells = self._fill_header(OccupancyGrid(), "map"), rasterize_rectangles(rectangles)
        grid.info.height, grid.info.width = cells.shape
        grid.info.resolution, grid.data = RESOLUTION_M, cells.ravel().tolist()
        self.publish_message(topic, grid)

    def _on_status(self, message):
        self.status = message.data

    def _on_command(self, message):
        self.last_twist = message
        twist = message.twist if isinstance(message, TwistStamped) else message
        command = time.monotonic(), twist.linear.x, twist.angular.z
        self.commands.append(command)
        self._pending.append(command)

    def _get_stamp(self):
        if self.uses_sim_time:
            return Time(seconds=100 + self._step_time - self._start_time).to_msg()
        return self.node.get_clock().now().to_msg()

    def _fill_header(self, message, frame):
        message.header.stamp, message.header.frame_id = self._get_stamp(), frame
        return message

    def _step(self):
        now = time.monotonic()
        duration, self._step_time = min(now - self._step_time, 0.1), now
        while self._pending and self._pending[0][0] + LATENCY_S <= now:
            self._target = np.array(self._pending.popleft()[1:])  # There is no command timeout.
        limit = ACCELERATIONS * duration
        self.velocity += (self._target - self.velocity).clip(-limit, limit)
        self.heading += float(self.velocity[1]) * duration
        self.position += cmath.rect(self.velocity[0] * duration, self.heading)
        self.trace.append(self.position)
        point = np.array([self.position.real, self.position.imag])
        offsets = point - point.clip(self.obstacles[:, :2], self.obstacles[:, 2:])
        self.min_gap_m = min(self.min_gap_m, np.hypot(*offsets.T).min() - RADIUS_M)
        if self.uses_sim_time:
            self.publish_message("/clock", Clock(clock=self._get_stamp()))
        self._publish_odometry()
        self._publish_localization()

    def _publish_odometry(self):
        message = self._fill_header(Odometry(child_frame_id="base_link"), "odom")
        position = (self.position - ODOMETRY_ORIGIN) * cmath.rect(1, -ODOMETRY_YAW)
        pose, twist = message.pose.pose, message.twist.twist
        fill_pose(pose.position, pose.orientation, position, self.heading - ODOMETRY_YAW)
        twist.linear.x, twist.angular.z = self.velocity.tolist()
        self.publish_message("odom", message)

    def _publish_localization(self):
        if self.uses_tf:
            base = self._fill_header(TransformStamped(child_frame_id="base_link"), "map")
            transform = base.transform
            fill_pose(transform.translation, transform.rotation, self.position, self.heading)
            lidar = self._fill_header(TransformStamped(child_frame_id="laser"), "base_link")
            lidar.transform.translation.x, rotation = 0.1, lidar.transform.rotation
            # A roll of 180°, then a yaw of 90°.
            rotation.x, rotation.y, rotation.w = math.sqrt(0.5), math.sqrt(0.5), 0.0
            self.publish_message("tf_stand_in", base)
            self.publish_message("tf_stand_in", lidar)
        elif self._fix is None or abs(self.position - self._fix) > 0.25:  # As AMCL does.
            message, self._fix = (
                self._fill_header(PoseWithCovarianceStamped(), "map"),
                self.position,
            )
            pose = message.pose.pose
            fill_pose(pose.position, pose.orientation, self.position, self.heading)
            self.publish_message("amcl_pose", message)

    def _publish_scan(self):
        origin = self.position + cmath.rect(0.1 if self.uses_tf else 0, self.heading)
        angles = self.heading + (math.pi / 2 - BEAM_ANGLES if self.uses_tf else BEAM_ANGLES)
        directions = np.column_stack([np.cos(angles), np.sin(angles)])[:, None, None] + 1e-12
        slabs = (self.obstacles.reshape(-1, 2, 2) - (origin.real, origin.imag)) / directions
        near, far = slabs.min(axis=2).max(axis=2), slabs.max(axis=2).min(axis=2)
        ranges = np.where((near < far) & (near > 0), near, np.inf).min(axis=1)
        scan = LaserScan(angle_min=-math.pi, angle_increment=math.tau / len(ranges))
        scan.range_min, scan.range_max = 0.15, 12.0
        scan.ranges.frombytes(ranges.astype(np.float32).tobytes())
        self.publish_message("base_scan", self._fill_header(scan, "laser"))
        self.scan_times.append(self.last_publish_times.get("base_scan", 0.0))
