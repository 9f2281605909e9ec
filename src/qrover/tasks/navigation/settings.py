"""The settings of navigation. Default lengths scale with the robot."""

import math
from typing import Annotated

from pydantic import AfterValidator

from qrover.core.settings import Choice, Range, Setting, Settings, allow_auto, make_bounded_type
from qrover.encoders.pose_encoder import MAX_SECTORS
from qrover.learning.learner import LearnerSpec
from qrover.robot.spec import Robot
from qrover.tasks.navigation.free_space import FreeSpace

# By whether the learner is model-based. With fewer steps a coarser grid learns more.
_MIN_STEPS_PER_STATE = {True: 12, False: 2000}
_MIN_STEPS_PER_TUNED_STATE = {True: 12, False: 1000}
_MAX_TUNED_STATES = 6_000_000
# A cell's width in the robot's steps, and a sector's width in its turns.
_FINE_GRIDS = ((1, 1), (1, 2), (1.5, 2))
_COARSE_GRIDS = ((2, 3), (2, 4.5), (3, 4.5))
_MAX_MARGIN_RADII = 1.5  # Clearances saturate just beyond this.
_DEFAULT_POSE_ERROR = 0.4
# In radii: the pose error that the usual defaults suit, and that which gets the most caution.
_USUAL_ERROR, _LARGE_ERROR = 0.2, 0.5
_HEADING_ERROR_STEPS = 3  # The steps over which a heading error displaces the robot.


def _validate_split(split: int) -> int:
    if split not in (1, 2, 4):
        raise ValueError("should be 1, 2 or 4")
    return split


def get_navigation_specs(
    space: FreeSpace, learner: LearnerSpec, defaults: Settings
) -> dict[str, Setting]:
    """Return the specs. `defaults` has at least the keys of `get_baseline_settings`."""
    robot, defaults = space.robot, adapt_to_pose_error(space.robot, defaults)
    radius, step, turn_count = robot.radius_m, robot.step_m, round(360 / robot.turn_deg)
    sector_counts = sorted({max(round(turn_count / turns), 4) for turns in (4.5, 3, 2, 1, 0.5)})
    min_cell = max(space.spacing, step / 4)
    specs = {
        "cell": Setting(
            None,
            make_bounded_type(space.spacing, 100 * radius),
            Range(1.6 * min_cell, 3 * step, log=True),
        ),
        "sectors": Setting(
            None, make_bounded_type(4, MAX_SECTORS, int), Choice(tuple(sector_counts))
        ),
        "split": Setting(None, Annotated[int, AfterValidator(_validate_split)], Choice((1, 2, 4))),
        "margin": Setting(
            None,
            make_bounded_type(0, _MAX_MARGIN_RADII * radius),
            Range(0.2 * radius, max(1.2 * radius, defaults["margin"])),
        ),
        "margin_reward": Setting(None, make_bounded_type(-1e9, 0), Range(-400.0, -4.0, log=True)),
        "forward_reward": Setting(-1.0, make_bounded_type()),
        "turn_reward": Setting(-1.0, make_bounded_type()),
        "goal_reward": Setting(0.0, make_bounded_type()),
        "collision_reward": Setting("auto", allow_auto(make_bounded_type())),
        "slip": Setting(1.0, make_bounded_type(0, 1)),
        "pose_error": Setting(
            _DEFAULT_POSE_ERROR,
            make_bounded_type(0, 1),
            Range(0.0, max(0.8, defaults.get("pose_error", 0))),
        ),
        "hold": Setting(True, bool),
        "gamma": Setting(1.0, make_bounded_type(0, 1)),
    }
    if learner.is_model_based:
        specs["samples"] = Setting("auto", allow_auto(make_bounded_type(1, 1e9, int)))
    else:
        specs = learner.settings | specs
        specs["obstacle_reward"] = Setting(0.0, make_bounded_type(-1e9, 0))
        specs["sonar_threshold"] = Setting(2 * radius, make_bounded_type(0, 100 * radius))
    return specs | {name: specs[name]._replace(default=value) for name, value in defaults.items()}


def adapt_to_pose_error(robot: Robot, settings: Settings) -> Settings:
    """Return `settings`, made more cautious if the robot's pose error is larger than usual."""
    drift = _HEADING_ERROR_STEPS * robot.step_m * math.radians(robot.heading_error_deg)
    error = max(robot.position_error_m, drift) / robot.radius_m
    caution = min(round((error - _USUAL_ERROR) / (_LARGE_ERROR - _USUAL_ERROR), 6), 1)
    if caution <= 0:
        return settings
    margin = round((0.7 + caution * (_MAX_MARGIN_RADII - 0.7)) * robot.radius_m, 6)
    return settings | {
        "margin": max(settings["margin"], min(margin, _MAX_MARGIN_RADII * robot.radius_m)),
        "margin_reward": min(settings["margin_reward"], round(-100 - 300 * caution, 6)),
        "pose_error": round(_DEFAULT_POSE_ERROR + caution * (1 - _DEFAULT_POSE_ERROR), 6),
    }


def get_baseline_settings(space: FreeSpace, learner: LearnerSpec, steps: int | None) -> Settings:
    """Return the settings that suit most maps, with a grid that `steps` can fill."""
    cell, sectors = _choose_grid(space, learner, steps)
    margin = round(0.7 * space.robot.radius_m, 6)
    settings = {"cell": cell, "sectors": sectors, "split": 2, "margin": margin}
    if learner.is_model_based:
        return settings | {"margin_reward": -100.0}
    return settings | {"margin_reward": -20.0, "alpha": 0.25, "epsilon": 0.05}


def get_initial_candidates(space: FreeSpace, learner: LearnerSpec) -> list[Settings]:
    """Return changes to the defaults that often shorten the paths."""
    if not learner.is_model_based:
        return []
    robot = space.robot
    turn_count = round(360 / robot.turn_deg)
    fine_grid = {"cell": max(robot.step_m / 2, space.spacing), "sectors": max(turn_count, 4)}
    margins = (round(radii * robot.radius_m, 6) for radii in (0.4, 0.6))
    return [fine_grid, *(fine_grid | {"margin": m, "margin_reward": -30.0} for m in margins)]


def count_states(space: FreeSpace, settings: Settings) -> int:
    """Estimate the number of states under `settings`."""
    square_count = len(space.reachable) * (space.spacing / settings["cell"]) ** 2
    split = min(settings["split"], max(settings["cell"] // (0.999 * space.spacing), 1))
    cell_count = square_count * (1 + (split**2 - 1) * space.bottleneck_fraction)
    return int(cell_count * settings["sectors"])


def fit_cell_size(space: FreeSpace, learner: LearnerSpec, settings: Settings, steps: int) -> float:
    """Return `cell`, enlarged if `steps` cannot fill its states or several tables would not fit."""
    max_states = min(steps / _MIN_STEPS_PER_TUNED_STATE[learner.is_model_based], _MAX_TUNED_STATES)
    ratio = count_states(space, settings) / max_states
    cell: float = settings["cell"]
    return cell if ratio <= 1 else min(round(cell * math.sqrt(ratio), 4), 3 * space.robot.step_m)


def _choose_grid(space: FreeSpace, learner: LearnerSpec, steps: int | None) -> tuple[float, int]:
    """Return the finest of a few cell sizes and sector counts that `steps` can fill."""
    step, turn_count = space.robot.step_m, 360 / space.robot.turn_deg
    max_states = (steps or math.inf) / _MIN_STEPS_PER_STATE[learner.is_model_based]
    for length, turns in _FINE_GRIDS + _COARSE_GRIDS if learner.is_model_based else _COARSE_GRIDS:
        cell = max(round(length * step, 6), space.spacing)
        sectors = max(round(turn_count / turns), 4)
        if space.area / cell**2 * sectors <= max_states:
            break
    return cell, sectors
