import math

import numpy as np
import pytest

from qrover.core.errors import InputError
from qrover.robot.spec import ROBOTS, Robot, load_robot

RECTANGLE = [[0.3, 0.2], [-0.3, 0.2], [-0.3, -0.2], [0.3, -0.2]]


def load_robot_text(tmp_path, text):
    path = tmp_path / "rover.yaml"
    path.write_text(text)
    return load_robot(path)


def test_field_defaults_equal_the_turtlebot3_file():
    assert load_robot(None) == Robot(name="turtlebot3")


@pytest.mark.parametrize("name", ROBOTS)
def test_builtin_robot_survives_a_json_serialization(name):
    robot = load_robot(name)
    assert Robot(**robot.model_dump(mode="json")) == robot
    assert load_robot(robot.model_dump(mode="json")) == robot


def test_polygon_radius_is_the_circumscribed_radius():
    assert load_robot("jackal").radius_m == pytest.approx(math.hypot(0.254, 0.215))
    assert load_robot({"footprint": RECTANGLE, "radius_m": 0.2}).radius_m == math.hypot(0.3, 0.2)


def test_footprint_may_be_quoted_closed_or_an_array(tmp_path):
    expected = load_robot({"footprint": RECTANGLE}).footprint
    assert load_robot_text(tmp_path, f'footprint: "{RECTANGLE}"').footprint == expected
    assert load_robot({"footprint": [*RECTANGLE, RECTANGLE[0]]}).footprint == expected
    assert load_robot({"footprint": np.array(RECTANGLE)}).footprint == expected
    assert load_robot_text(tmp_path, 'footprint: "[]"\nradius_m: 0.3').footprint is None


def test_larger_robot_gets_lower_default_accelerations():
    robot = load_robot({"radius_m": 0.4, "max_linear_mps": 1.5})
    assert robot.max_linear_accel_mps2 < 1
    assert robot.max_angular_radps == 1
    assert load_robot({"radius_m": 0.4, "max_linear_accel_mps2": 3}).max_linear_accel_mps2 == 3


@pytest.mark.parametrize(
    "values", [{"radius_m": 0.02}, {"arrival_m": 0.02}, {"range_m": 0.1}, {"max_linear_mps": 0.05}]
)
def test_omitted_keys_are_consistent_with_given_keys(values):
    robot = load_robot(values)
    assert robot.step_m <= 2 * min(robot.radius_m, robot.arrival_m)
    assert robot.range_min_m < robot.range_m
    assert robot.max_reverse_mps <= robot.max_linear_mps


def test_beam_width_selects_sonars():
    assert load_robot("turtlebot4").has_lidar
    assert not load_robot({"beams_deg": [0, 30], "beam_width_deg": 25}).has_lidar


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"footprint": [[0.2, 0.2], [-0.2, -0.2], [0.2, -0.2], [-0.2, 0.3]]}, "in order"),
        ({"footprint": [[0, 0], [1, 1]]}, "at least 3 vertices"),
        ({"footprint": [[254, 215], [-254, 215], [0, -215]]}, "footprint"),
        ({"footprint": "[[0.1, 0.2"}, "footprint"),
        ({"footprint": RECTANGLE, "radius_m": 0.6}, "only one of radius_m and footprint"),
        ({"range_min_m": 4}, "range_min_m must be less than range_m"),
        ({"max_linear": 1}, "max_linear_mps"),
        ({"latency_s": 150}, "latency_s"),
        ({"beams_deg": [], "beam_width_deg": 20}, "at least one sonar"),
    ],
)
def test_invalid_robot_is_rejected(values, message):
    with pytest.raises(InputError, match=message):
        load_robot(values)
