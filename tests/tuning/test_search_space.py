import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qrover.core.settings import Choice, Range, Setting
from qrover.tuning.search_space import make_search_space

SPECS = {"x": Setting(0.5, float, Range(0.0, 1.0)), "y": Setting(5.0, float, Range(0.0, 10.0))}


@given(st.floats(0, 1))
def test_unit_mapping_keeps_bounds_and_types(fraction):
    integers, floats = Range(1, 30, log=True), Range(-400.0, -4.0, log=True)
    assert integers.from_unit(fraction) in range(1, 31)
    assert floats.to_unit(floats.from_unit(fraction)) == pytest.approx(fraction, abs=1e-4)
    choice = Choice((8, 12, 36))
    assert choice.from_unit(choice.to_unit(value := choice.from_unit(fraction))) == value


def test_latin_hypercube_has_center_and_one_point_in_each_stratum():
    space = make_search_space(SPECS, {}, {})
    center, *points = space.sample_latin_hypercube(6, np.random.default_rng(0))
    assert center == {"x": 0.5, "y": 5}
    assert sorted(point["y"] for point in points) == [1, 3, 5, 7, 9]


def test_extrapolated_mean_moves_from_center_and_is_clipped():
    samples = [{"x": 0.6, "y": 9}, {"x": 0.8, "y": 10}]
    assert make_search_space(SPECS, {}, {}).extrapolate_mean(samples) == {"x": 0.8, "y": 10}
