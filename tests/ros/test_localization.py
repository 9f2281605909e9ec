"""The composition of a localizer's pose with the odometry, on cases worked by hand."""

import math

import pytest

from qrover.ros.standalone.localization import PoseTracker


def test_a_delayed_fix_applies_to_the_odometry_at_its_stamp():
    tracker = PoseTracker()
    for stamp in (1, 2, 3):
        tracker.add_odometry(stamp, (stamp, 5, 0))
    assert tracker.get_pose() is None
    tracker.add_fix(1.5, (10, 20, math.pi / 2))
    assert tracker.get_pose() == pytest.approx((10, 21.5, math.pi / 2))
    tracker.add_odometry(4, (3, 6, 0.1))
    assert tracker.get_pose() == pytest.approx((9, 21.5, math.pi / 2 + 0.1))
    assert tracker.compute_distance_from_fix() == pytest.approx(math.hypot(1, 1.5))


def test_a_latched_fix_waits_for_the_first_odometry():
    tracker = PoseTracker()
    tracker.add_fix(1, (10, 20, 0))
    tracker.add_odometry(900, (5, 5, math.pi))
    tracker.add_odometry(901, (4, 5, math.pi))
    assert tracker.get_pose() == pytest.approx((11, 20, 0))
