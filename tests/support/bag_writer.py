"""Writes bags for tests and benchmarks, in each of the three storage formats."""

import functools
import math
from contextlib import contextmanager

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from scipy.spatial.transform import Rotation

STORAGE_FORMATS = ("ros1", "sqlite", "mcap")
EPOCH_NS = 1_800_000_000 * 10**9


@functools.cache
def load_typestore(is_ros1):
    typestore = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.ROS2_JAZZY)
    if is_ros1:
        definition = "geometry_msgs/TransformStamped[] transforms"
        typestore.register(get_types_from_msg(definition, "tf2_msgs/msg/TFMessage"))
    return typestore


class BagWriter:
    """Times are seconds from `EPOCH_NS`; `stamp` defaults to the receive time."""

    def __init__(self, path, writer, is_ros1):
        self.path, self.writer, self.is_ros1 = path, writer, is_ros1
        self.typestore, self.connections = load_typestore(is_ros1), {}

    def build_message(self, type_name, *values, **fields):
        return self.typestore.types[type_name.replace("/", "/msg/")](*values, **fields)

    def write(self, topic, time, message):
        type_name, typestore = message.__msgtype__, self.typestore
        if topic not in self.connections:
            connection = self.writer.add_connection(topic, type_name, typestore=typestore)
            self.connections[topic] = connection
        serialize = typestore.serialize_ros1 if self.is_ros1 else typestore.serialize_cdr
        time_ns = EPOCH_NS + round(time * 1e9)
        self.writer.write(self.connections[topic], time_ns, serialize(message, type_name))

    def build_header(self, stamp, frame):
        time = self.build_message(
            "builtin_interfaces/Time", *divmod(EPOCH_NS + round(stamp * 1e9), 10**9)
        )
        return self.build_message("std_msgs/Header", *([0] if self.is_ros1 else []), time, frame)

    def build_twist(self, linear, angular):
        vector = functools.partial(self.build_message, "geometry_msgs/Vector3")
        return self.build_message(
            "geometry_msgs/Twist", vector(linear, 0, 0), vector(0, 0, angular)
        )

    def write_twist(self, topic, time, linear, angular, stamped=False):
        twist = self.build_twist(linear, angular)
        if stamped:
            twist = self.build_message(
                "geometry_msgs/TwistStamped", self.build_header(time, ""), twist
            )
        self.write(topic, time, twist)

    def write_odometry(self, topic, time, pose, velocity, stamp=None, frame="base_footprint"):
        x, y, heading = pose
        rotation = 0, 0, math.sin(heading / 2), math.cos(heading / 2)
        pose = self.build_message(
            "geometry_msgs/Pose",
            self.build_message("geometry_msgs/Point", x, y, 0),
            self.build_message("geometry_msgs/Quaternion", *rotation),
        )
        twist, covariance = self.build_twist(*velocity), np.zeros(36)
        message = self.build_message(
            "nav_msgs/Odometry",
            self.build_header(time if stamp is None else stamp, "odom"),
            frame,
            self.build_message("geometry_msgs/PoseWithCovariance", pose, covariance),
            self.build_message("geometry_msgs/TwistWithCovariance", twist, covariance),
        )
        self.write(topic, time, message)

    def write_scan(
        self, topic, time, ranges, angle_min=0.0, fov=math.tau, limits=(0.12, 3.5), frame="laser"
    ):
        increment = fov / len(ranges)
        message = self.build_message(
            "sensor_msgs/LaserScan",
            self.build_header(time, frame),
            *(angle_min, angle_min + fov - increment, increment, 0.0, 0.1, *limits),
            np.asarray(ranges, np.float32),
            np.empty(0, np.float32),
        )
        self.write(topic, time, message)

    def write_transforms(self, topic, time, *edges):
        """Each edge is a parent, a child, a translation, and roll, pitch and yaw in degrees."""
        transforms = []
        for parent, child, translation, angles in edges:
            rotation = Rotation.from_euler("xyz", angles, degrees=True).as_quat()
            transform = self.build_message(
                "geometry_msgs/Transform",
                self.build_message("geometry_msgs/Vector3", *translation),
                self.build_message("geometry_msgs/Quaternion", *rotation),
            )
            header = self.build_header(time, parent)
            transforms.append(
                self.build_message("geometry_msgs/TransformStamped", header, child, transform)
            )
        self.write(topic, time, self.build_message("tf2_msgs/TFMessage", transforms))


@contextmanager
def create_bag(directory, storage="mcap"):
    """Yield a `BagWriter` for a new bag in `directory`."""
    if storage == "ros1":
        path = directory / "drive.bag"
        writer = rosbag1.Writer(path)
    else:
        path = directory / "drive"
        plugin = rosbag2.StoragePlugin.MCAP if storage == "mcap" else rosbag2.StoragePlugin.SQLITE3
        writer = rosbag2.Writer(path, version=9, storage_plugin=plugin)
    with writer:
        yield BagWriter(path, writer, storage == "ros1")
