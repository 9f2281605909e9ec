"""The lidar's mounting, from chains of transforms worked by hand."""

import pytest

from bag_writer import create_bag
from qrover.calibration.lidar import estimate_lidar
from qrover.logs.bag import open_bag

MOUNTING_KEYS = ("lidar_x_m", "lidar_y_m", "lidar_yaw_deg", "lidar_upside_down")
LEVEL = (0, 0, 0)


def estimate_mounting(directory, messages, storage="mcap", frame="laser"):
    with create_bag(directory, storage) as writer:
        writer.write_scan("/scan", 0, [1.0] * 360, frame=frame)
        for time, (topic, *edges) in enumerate(messages):
            writer.write_transforms(topic, time, *edges)
    with open_bag(writer.path) as bag:
        estimates = estimate_lidar(bag, "/scan", "base_footprint")
    return [estimates[key].value for key in MOUNTING_KEYS], estimates["lidar_x_m"].reason


def test_a_chain_across_messages_to_an_inverted_lidar(tmp_path):
    messages = [
        ("/tf_static", ("base_link", "base_footprint", (0.1, 0, -0.1), LEVEL)),
        ("/tf_static", ("base_link", "plate", (0.3, 0, 0.2), (0, 0, 90))),
        ("/tf_static", ("plate", "laser", (0.05, 0, 0), (180, 0, 30))),
    ]
    assert estimate_mounting(tmp_path, messages)[0] == pytest.approx([0.2, 0.05, 120, True])


def test_ros1_static_transforms_on_tf_with_leading_slashes(tmp_path):
    messages = [("/tf", ("/base_footprint", "/laser", (0.1, 0, 0), (0, 0, -45)))] * 3
    assert estimate_mounting(tmp_path, messages, "ros1")[0] == pytest.approx([0.1, 0, -45, False])


def test_a_scan_in_the_base_frame_needs_no_transform(tmp_path):
    assert estimate_mounting(tmp_path, [], frame="base_footprint")[0] == [0, 0, 0, False]


@pytest.mark.parametrize(
    ("messages", "reason"),
    [
        ([], "no static transform"),
        ([("/tf", ("base_footprint", "laser", LEVEL, (0, 0, yaw))) for yaw in (0, 9, 9)], "static"),
        ([("/tf_static", ("a", "laser", LEVEL, LEVEL), ("laser", "a", LEVEL, LEVEL))], "static"),
        ([("/tf_static", ("base_footprint", "laser", LEVEL, (0, 30, 0)))], "tilted by 30°"),
    ],
    ids=["absent", "moving", "cycle", "tilted"],
)
def test_an_unknown_mounting_is_named(tmp_path, messages, reason):
    values, actual_reason = estimate_mounting(tmp_path, messages)
    assert values == [None] * 4
    assert reason in actual_reason
