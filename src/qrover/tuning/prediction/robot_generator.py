"""Random differential-drive robots, and the features by which the study describes a robot."""

import math

import numpy as np

from qrover.core.rng import derive_seed
from qrover.robot.footprint import create_footprint
from qrover.robot.spec import Robot, load_robot

ROBOT_FEATURES = ("radius", "elongation", "speed", "stopping_time", "latency", "field_of_view")
_LOG_UNIFORM_RANGES = {
    "radius_m": (0.08, 0.3),  # Circumscribed.
    "max_linear_mps": (0.25, 1.8),
    "max_angular_radps": (1.0, 3.0),
    "max_linear_accel_mps2": (0.6, 2.5),
    "max_angular_accel_radps2": (2.0, 5.0),
    "latency_s": (0.05, 0.3),
    "range_m": (3.5, 12.0),
}
_RECTANGLE_PROBABILITY = 0.5
_MAX_ASPECT_RATIO = 1.6
_FIELDS_OF_VIEW_DEG = (240, 270, 360, 360)


def generate_robot(seed: int) -> Robot:
    """Return a disc or a rectangle with a lidar, of random size, speed, latency and sensor."""
    rng = np.random.default_rng(derive_seed(seed, "robot"))
    values = {
        name: round(math.exp(rng.uniform(*np.log(bounds))), 3)
        for name, bounds in _LOG_UNIFORM_RANGES.items()
    }
    values["lidar_fov_deg"] = float(rng.choice(_FIELDS_OF_VIEW_DEG))
    values["range_min_m"] = round(values["radius_m"] / 2, 3)
    footprint = None
    if rng.random() < _RECTANGLE_PROBABILITY:
        radius, angle = values.pop("radius_m"), math.atan(1 / rng.uniform(1, _MAX_ASPECT_RATIO))
        x, y = round(radius * math.cos(angle), 3), round(radius * math.sin(angle), 3)
        footprint = [(x, y), (-x, y), (-x, -y), (x, -y)]
    return load_robot({"name": f"robot{seed}", "footprint": footprint, **values})


def extract_robot_features(robot: Robot) -> list[float]:
    """Return the logarithms of ROBOT_FEATURES."""
    footprint = create_footprint(robot)
    values = (
        footprint.outer_radius,
        footprint.outer_radius / footprint.inner_radius,
        robot.max_linear_mps,
        robot.max_linear_mps / robot.max_linear_accel_mps2,
        robot.latency_s + robot.control_period_s,
        robot.lidar_fov_deg,
    )
    return list(map(math.log, values))
