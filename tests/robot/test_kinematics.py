import math

import numpy as np
import pytest

from qrover.maps.grid import Pose2D
from qrover.robot.kinematics import advance_pose, compute_cos_sin, shift_pose, wrap_angle


def test_cos_sin_match_numpy():
    angles = np.linspace(-100, 100, 20_001)
    assert np.allclose(compute_cos_sin(angles), (np.cos(angles), np.sin(angles)), 0, 1e-6)


def test_wrap_angle_removes_whole_turns_without_drift():
    assert wrap_angle(np.float64(0.5 + 1000 * math.tau)) == pytest.approx(0.5, abs=1e-9)


def test_quarter_circle_of_unit_radius():
    pose = advance_pose(Pose2D(1.0, 2.0, math.pi / 2), math.pi / 2, math.pi / 2)
    assert pose[:2] == pytest.approx((0, 3), abs=1e-5)
    assert abs(pose.yaw) == pytest.approx(math.pi)


def test_shift_pose_moves_along_the_heading():
    assert shift_pose(Pose2D(1.0, 2.0, math.pi / 2), -0.5) == pytest.approx((1, 1.5, math.pi / 2))
