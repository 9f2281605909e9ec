import math
import subprocess
import sys

import numpy as np
import pytest

from qrover.core.errors import InputError
from qrover.robot.laser_scan import clean_ranges, compute_beam_angles

NAN, INF = math.nan, math.inf


def test_readings_follow_rep_117():
    cleaned = clean_ranges([0, NAN, INF, -INF, 1.2, 0.007, 3.5, 4.0, -1], 0.12, 3.5)
    np.testing.assert_equal(cleaned, [NAN, NAN, INF, -INF, 1.2, NAN, INF, NAN, NAN])


def test_no_limit_is_invented():
    np.testing.assert_equal(clean_ranges([0.115, 40]), [0.115, 40])


def test_float32_reading_at_range_min_is_a_return():
    assert clean_ranges(np.float32([0.12]), 0.12, 3.5)[0] == pytest.approx(0.12)


def test_zero_can_be_declared_as_no_return():
    np.testing.assert_equal(clean_ranges([0, 0], 0.1, 3.5, zero_is_no_return=True), [INF, INF])


def test_repeated_no_return_code_is_not_a_unit_error():
    np.testing.assert_equal(clean_ranges([65.535, 65.535, 1], 0.1, 12), [NAN, NAN, 1])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([0, NAN, 0], 0.12, 3.5), "no valid reading"),
        (([1200, 800, INF], 0.12, 3.5), "wrong units"),
        (([1200, 800],), "wrong units"),
        (([120, 80, 11], 0.15, 12), "wrong units"),
        (([1200, 800], 120, 3500), "wrong units"),
        (([1], 2, 1), "range_min must be"),
        (([1], NAN, 1), "range_min must be a finite number"),
        (([],), "ranges must be"),
        (("abc",), "ranges must be"),
    ],
)
def test_unusable_scan_is_rejected(arguments, message):
    with pytest.raises(InputError, match=message):
        clean_ranges(*arguments)


def test_beam_angles_must_be_radians():
    np.testing.assert_allclose(compute_beam_angles(3, 1, -0.5), [1, 0.5, 0])
    with pytest.raises(InputError, match="radians"):
        compute_beam_angles(360, -180, 1)


def test_module_does_not_import_numba():
    code = "import sys, qrover.robot.laser_scan; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
