"""A stand-in for the part of tf2_ros that the node uses, since tf2 has no wheel.

It knows only direct transforms, which arrive as TransformStamped on the topic `tf_stand_in`.
"""

from geometry_msgs.msg import TransformStamped


class TransformException(Exception):
    pass


class Buffer:
    def __init__(self):
        self.transforms = {}

    def set_transform(self, transform):
        self.transforms[transform.header.frame_id, transform.child_frame_id] = transform

    def lookup_transform(self, target_frame, source_frame, time):
        if (target_frame, source_frame) not in self.transforms:
            raise TransformException(f"no transform from {source_frame} to {target_frame}")
        return self.transforms[target_frame, source_frame]


class TransformListener:
    def __init__(self, buffer, node):
        node.create_subscription(TransformStamped, "tf_stand_in", buffer.set_transform, 10)
