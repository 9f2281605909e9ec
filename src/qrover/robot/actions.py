"""The dynamics of the three discrete actions: one step forward, one turn left, one turn right."""

import math
from typing import NamedTuple

from qrover.core.jit import float32, inline
from qrover.maps.grid import Pose2D
from qrover.robot.kinematics import shift_pose, wrap_angle
from qrover.robot.localization import PoseErrorModel, make_pose_error_model
from qrover.robot.spec import FORWARD, LEFT, RIGHT, Robot

NO_ACTION = 3  # Leaves the pose unchanged.
_MIN_ACTION_SECONDS = 0.25  # A robot stops between actions, whatever its top speed.


class ActionModel(NamedTuple):
    """float32 values, in meters and radians. A slip is a relative standard deviation."""

    step: float
    turn: float
    step_slip: float
    turn_slip: float
    axle: float  # The distance from the axle forward to the center.


def make_action_model(robot: Robot, step_slip: float, turn_slip: float) -> ActionModel:
    """Return the model of `robot` with the given fractions of its slip."""
    slips = robot.slip * step_slip, robot.slip * turn_slip
    values = robot.step_m, math.radians(robot.turn_deg), *slips, robot.axle_m
    return ActionModel(*map(float32, values))


def make_action_error_model(
    robot: Robot, scale: float, is_constant: bool = False
) -> PoseErrorModel:
    """Return `scale` times the pose error of `robot`, with one step for each action."""
    action_seconds = max(robot.step_m / robot.max_linear_mps, _MIN_ACTION_SECONDS)
    return make_pose_error_model(
        scale * robot.position_error_m,
        scale * math.radians(robot.heading_error_deg),
        math.inf if is_constant else robot.error_correlation_s / action_seconds,
    )


@inline
def apply_turn(model: ActionModel, yaw: float, action: int, noise: float) -> float:
    """Return the yaw after `action`. `noise` is a standard normal sample for the slip."""
    zero = float32(0)
    turn = (model.turn if action == LEFT else zero) - (model.turn if action == RIGHT else zero)
    return wrap_angle(yaw + turn * (float32(1) + model.turn_slip * noise))


@inline
def get_step_length(model: ActionModel, action: int, noise: float) -> float:
    """Return the distance that `action` drives. `noise` is as in `apply_turn`."""
    step = model.step if action == FORWARD else float32(0)
    return step * (float32(1) + model.step_slip * noise)


@inline
def apply_action(model: ActionModel, axle_pose: Pose2D, action: int, noise: float) -> Pose2D:
    """Return the axle's pose after `action`. `noise` is as in `apply_turn`."""
    # No action both turns and moves, so this equals `advance_pose` at half the cost.
    turned = Pose2D(axle_pose.x, axle_pose.y, apply_turn(model, axle_pose.yaw, action, noise))
    return shift_pose(turned, get_step_length(model, action, noise))


@inline
def is_goal_reached(action: int, goal_dx: float, goal_dy: float, tolerance: float) -> bool:
    """Return whether `action` arrived, given the goal's offset from the robot's center.

    A turn never arrives, or states on the edge of the goal region would learn to spin.
    """
    return (action == FORWARD) & (goal_dx * goal_dx + goal_dy * goal_dy <= tolerance * tolerance)
