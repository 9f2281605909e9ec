import math
from math import inf, nan, pi, tau
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qrover import InputError, scan_readings

LIMITS = 0.12, 3.5
CLEAR = {f"range_{index}": 3.5 for index in range(24)}


def read_dense_scan(ranges_by_degree, *limits, **options):
    """Return the readings of 360 beams, which are 3.5 m unless given."""
    ranges = np.full(360, 3.5)
    ranges[list(ranges_by_degree)] = list(ranges_by_degree.values())
    return scan_readings(ranges, 0, tau / 360, *limits, **options)


@pytest.mark.parametrize(
    ("ranges", "expected"),
    [
        ([0.0, nan, inf, 1.2], 1.2),
        ([inf, inf], 3.5),
        ([-inf, 1.2], 0.12),
        ([0.05, -1.0, 2.0], 2.0),
        ([np.float32(0.12)], 0.12),
    ],
)
def test_sector_takes_the_nearest_valid_reading(ranges, expected):
    assert scan_readings(ranges, 0, 0.01, *LIMITS) == {"range_0": expected}


@pytest.mark.parametrize(
    ("value", "limits", "expected"),
    [(0.115, (), 0.115), (0.1, (0.05, 12), 0.1), (0.007, (0.02, 12), 3.5), (-inf, (), -inf)],
)
def test_only_the_given_limits_apply(value, limits, expected):
    assert read_dense_scan({0: value}, *limits)["range_0"] == expected


def test_scan_object_supplies_its_angles_and_limits():
    scan = SimpleNamespace(
        ranges=[-inf, 7.0], angle_min=0, angle_increment=pi / 12, range_min=0.2, range_max=12
    )
    assert scan_readings(scan) == {"range_0": 0.2, "range_1": 7}


@pytest.mark.parametrize(
    ("count", "angle_min", "span", "index"),
    [(360, 0, tau, 90), (240, 0, tau, 60), (240, -pi, tau, 180), (360, pi, -tau, 90)],
)
def test_beams_are_matched_by_angle(count, angle_min, span, index):
    ranges = np.full(count, 3.5, np.float32)
    ranges[index] = 0.5
    assert scan_readings(ranges, angle_min, np.float32(span / count)) == CLEAR | {"range_6": 0.5}


@pytest.mark.parametrize(("angle_min", "index"), [(0, 5), (-pi, 125)])
def test_beam_on_a_boundary_is_in_both_sectors(angle_min, index):
    ranges = np.where(np.arange(240) == index, 0.5, 3.5)
    assert scan_readings(ranges, angle_min, tau / 240) == CLEAR | {"range_0": 0.5, "range_1": 0.5}


def test_sparse_beam_covers_the_directions_nearest_to_it():
    readings = scan_readings([0.5, *[3.5] * 7], 0, tau / 8)
    assert readings == CLEAR | {"range_23": 0.5, "range_0": 0.5, "range_1": 0.5}


def test_sector_without_a_reading_takes_its_nearer_neighbor():
    ranges = dict.fromkeys(range(-10, 11), 0.0) | {11: 0.13}
    assert read_dense_scan(ranges, *LIMITS)["range_0"] == 0.13
    assert read_dense_scan(ranges, *LIMITS, robot={"zero_is_no_return": True})["range_0"] == 3.5


def test_sparse_beam_without_a_reading_is_an_obstacle():
    assert scan_readings([nan, *[3.5] * 7], 0, tau / 8, *LIMITS)["range_0"] == 0.12


def test_other_sectors_are_computed_on_demand_after_merging():
    readings = {"x": 0} | read_dense_scan({-31: 0.5, -29: 0.2}).copy() | {"y": 0}
    assert (readings["range_-60to-30deg"], readings["range_-36.5to-21.5deg"]) == (0.5, 0.2)
    with pytest.raises(KeyError):
        readings["heading"]


def test_direction_without_a_beam_is_an_error_when_read():
    readings = scan_readings(np.ones(61), -pi / 6, pi / 180)
    assert set(readings) == {"range_22", "range_23", "range_0", "range_1", "range_2"}
    with pytest.raises(InputError, match="no beam near 90°: its beams span -30° to 30°"):
        readings["range_6"]


def test_sonar_ranges_are_named_by_the_robot():
    expected = {"range_-15to15deg": 0.5, "range_30to60deg": 0.6, "range_-60to-30deg": -inf}
    assert scan_readings([0.5, 0.6, nan], robot="tripters") == expected


@given(
    st.lists(st.floats(-1, 4) | st.sampled_from([nan, inf, -inf]), min_size=23), st.floats(-3, 3)
)
def test_any_scan_stays_within_the_limits_and_loses_no_obstacle(ranges, angle_min):
    ranges = [*ranges, 1.0]
    readings = scan_readings(ranges, angle_min, tau / len(ranges), *LIMITS)
    assert all(0.12 <= value <= 3.5 for value in readings.values())
    for index, value in enumerate(ranges):
        if value >= 0.12:
            sector = round(math.degrees(angle_min + index * tau / len(ranges)) / 15) % 24
            assert readings[f"range_{sector}"] <= value


def test_scan_without_angles_is_the_24_sectors():
    assert list(scan_readings(np.linspace(1, 2, 24)).values()) == list(np.linspace(1, 2, 24))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1.0] * 360,), "360 beams.* 24"),
        (([0.0] * 24,), "no valid reading"),
        (([nan] * 24,), "no valid reading"),
        ((np.linspace(400, 3000, 24),), "wrong units"),
        (([1.0] * 360, 0, 1), "radians"),
        (([1.0] * 360, 0), "angle_increment must be a finite number"),
        ((["far"], 0, 0.1), "list of numbers"),
        (([1.0], 0, 0.1, 4, 3), "range_max"),
    ],
)
def test_invalid_scan_is_rejected(arguments, message):
    with pytest.raises(InputError, match=message):
        scan_readings(*arguments)
