"""Everything that the navigator derives once from a robot and its settings."""

import math
from typing import NamedTuple

import numpy as np

from qrover.control.clearance_cost import create_clearance_cost
from qrover.control.input_monitor import SCAN_TIMEOUT_S
from qrover.control.motion_model import (
    HEADING_COUNT,
    MOVES,
    MotionModel,
    learn_motion_model,
)
from qrover.control.people_model import PeopleModel
from qrover.control.rollout import RolloutModel
from qrover.control.safety import create_safety_model, is_in_view
from qrover.control.settings import NavigatorSettings
from qrover.core.errors import InputError
from qrover.robot.dynamics import compute_stopping_distance
from qrover.robot.footprint import Footprint, create_footprint
from qrover.robot.spec import Robot

_MAX_STEP_COUNT = 60
_STANDING_WEIGHT = 1.5  # Above 1, since slowing down in a person's path does not clear it.


class RobotProfile(NamedTuple):
    """Lengths are metres."""

    robot: Robot
    settings: NavigatorSettings
    footprint: Footprint
    motion_model: MotionModel
    rollout_model: RolloutModel
    step_count: int  # Steps of a rollout.
    rollout_distance: float  # The farthest that a rollout can lead.
    stopping_distance: float  # The farthest that the robot can travel after its last scan.


def face_sensor(robot: Robot) -> tuple[Robot, int]:
    """Return the robot described so that its sensor covers its front, and its direction of travel.

    The direction is -1 if that takes a half turn, so that the real robot drives backward.
    """
    sees_front, sees_rear = is_in_view(robot, np.array([0, math.pi]))
    if sees_front:
        return robot, 1
    if not sees_rear or robot.max_reverse_mps < 0.01:
        raise InputError(
            "the robot's range sensor must cover straight ahead, or straight behind with a "
            f"positive max_reverse_mps; check lidar_yaw_deg ({robot.lidar_yaw_deg:g}) and "
            f"{'lidar_fov_deg' if robot.has_lidar else 'beams_deg'}"
        )
    changes = {
        "footprint": robot.footprint and tuple((-x, -y) for x, y in robot.footprint),
        "max_linear_mps": robot.max_reverse_mps,
        "max_reverse_mps": min(robot.max_linear_mps, robot.max_reverse_mps),
        "lidar_x_m": -robot.lidar_x_m,
        "lidar_y_m": -robot.lidar_y_m,
        "lidar_yaw_deg": (robot.lidar_yaw_deg + 180) % 360,
    }
    return robot.model_copy(update=changes), -1


def create_profile(robot: Robot, settings: NavigatorSettings) -> RobotProfile:
    """Return the models and horizons for `robot`."""
    footprint, motion_model = create_footprint(robot), learn_motion_model(robot, settings.cell)
    speed, turn_duration = (
        float(robot.max_linear_mps),
        float(motion_model.durations[0, MOVES == 0].mean()),
    )
    seconds_per_radian = turn_duration * HEADING_COUNT / math.tau
    # A rollout must be long enough to cross a few cells of the table, and to turn a corner.
    horizon = max(settings.horizon, 6 * settings.cell / speed, 3 * turn_duration)
    horizon += speed / robot.max_linear_accel_mps2 / 2
    # A step is short enough that the body cannot jump a thin obstacle.
    crossing_time = footprint.inner_radius / speed
    time_step = 0.2 if crossing_time > 0.3 else min(0.1, 1.5 * crossing_time)
    time_step = max(time_step, horizon / _MAX_STEP_COUNT)
    safety = create_safety_model(robot, footprint, settings.margin)
    rollout_model = RolloutModel(
        safety=safety,
        clearance_cost=create_clearance_cost(
            settings.margin,
            settings.clearance,
            settings.clearance_cost,
            settings.slowdown * motion_model.tracking_error,
            speed,
        ),
        time_step=time_step,
        seconds_per_radian=seconds_per_radian,
        smoothing_cost=settings.smoothing_cost,
        people_model=PeopleModel(
            robot_radius=footprint.outer_radius,
            max_speed=speed,
            margin=settings.margin,
            reaction_time=safety.max_gain * (robot.control_period_s + safety.extra_latency),
            braking_factor=safety.max_gain**2 / (2 * robot.max_linear_accel_mps2),
            latency=float(robot.latency_s),
            clearance=settings.people_clearance,
            weight=settings.people_cost,
            standing_weight=_STANDING_WEIGHT,
        ),
        max_value_excess=3 * settings.cell / speed + 1.5 * turn_duration,
    )
    return RobotProfile(
        robot,
        settings,
        footprint,
        motion_model,
        rollout_model,
        math.ceil(horizon / time_step),
        (horizon + time_step) * speed,
        compute_stopping_distance(robot, math.inf, SCAN_TIMEOUT_S),
    )
