import math

import numpy as np
import pytest

from qrover.robot.localization import advance_pose_error, make_pose_error_model, sample_pose_error


@pytest.mark.parametrize(
    ("correlation_steps", "expected"), [(0, 0), (5, 1 / math.e), (math.inf, 1)]
)
def test_error_is_stationary_with_the_given_autocorrelation(correlation_steps, expected):
    model = make_pose_error_model(0.07, 0.1, correlation_steps)
    random_bits = np.random.default_rng(0).integers(2**64, size=(6, 20_000), dtype=np.uint64)
    error = first_error = sample_pose_error(model, random_bits[0])
    for step_bits in random_bits[1:]:
        error = advance_pose_error(model, error, step_bits)
    assert np.std(error, axis=1) == pytest.approx([0.07, 0.07, 0.1], rel=0.02)
    assert np.corrcoef(first_error, error)[:3, 3:] == pytest.approx(expected * np.eye(3), abs=0.03)
