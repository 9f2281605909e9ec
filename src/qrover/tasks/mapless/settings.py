"""The settings of the mapless task. Default lengths scale with the robot."""

import math
from collections.abc import Mapping
from typing import Literal

from qrover.core.settings import Choice, Range, Setting, Settings, make_bounded_type
from qrover.robot.beams import has_dense_beams, measure_front_coverage
from qrover.robot.spec import Robot
from qrover.tasks.mapless.encoder_factory import MEMORIES, build_scan_encoder

MAX_TUNED_STATES = 24_000  # So that the table fits in 24 KB even at one byte per state.
_MAX_OBSTACLE_MEMORY, _MAX_SWEEP = 16, 7  # So that the memory's codes fit in a byte.
_MAX_GAP_WITHOUT_SWEEP_M = 0.04  # At the edge of the body. A table's leg passes through more.
_SWEEP_DEG = 55  # To each side: the directions in which a step can meet an obstacle.


def get_mapless_specs(robot: Robot, learner_specs: Mapping[str, Setting]) -> dict[str, Setting]:
    def make_length(default: float, low: float, high: float, maximum: float = 100) -> Setting:
        """Return a setting in meters from values in radii."""
        default, low, high, maximum = (
            round(radii * robot.radius_m, 6) for radii in (default, low, high, maximum)
        )
        return Setting(default, make_bounded_type(0, maximum), Range(low, high))

    encoder_specs = {
        "sectors": Setting(2, make_bounded_type(1, 6, int), Choice((1, 2, 3))),
        "bins": Setting(3, make_bounded_type(2, 5, int), Choice((2, 3, 4))),
        "bearings": Setting(4, make_bounded_type(1, 18, int), Range(3, 6)),
        "memory": Setting("side", Literal[tuple(MEMORIES)], Choice(tuple(MEMORIES)[1:])),
        "obstacle_memory": Setting(0, make_bounded_type(0, _MAX_OBSTACLE_MEMORY, int)),
        "sweep": Setting(0, make_bounded_type(0, _MAX_SWEEP, int)),
        "view": Setting(105.0, make_bounded_type(1, 180), Range(85.0, 140.0)),
        "front_reach": make_length(8, 4, 11),
        "side_reach": make_length(5.5, 3, 9),
        "look_ahead": make_length(3.2, 1, 7),
        "stop_margin": make_length(0.8, 0.4, 1.3),
        "side_margin": make_length(0.5, 0.25, 0.8),
        "goal_near": Setting(0.0, make_bounded_type(0), Choice((0.0, 0.7, 1.5))),
    }
    reward_specs = {
        "forward_reward": Setting(-1.0, make_bounded_type()),
        "turn_reward": Setting(-1.5, make_bounded_type(), Range(-3.0, -1.0)),
        "reversal_reward": Setting(-20.0, make_bounded_type(), Range(-60.0, -3.0, log=True)),
        "blocked_reward": Setting(-40.0, make_bounded_type()),
        "progress_reward": Setting(0.8, make_bounded_type(), Range(0.4, 2.0, log=True)),
        "goal_reward": Setting(0.0, make_bounded_type()),
        "collision_reward": Setting(-300.0, make_bounded_type(), Range(-2000.0, -100.0, log=True)),
        "margin": make_length(0.25, 0.15, 0.35, maximum=0.5),
        "noise": Setting(0.5, make_bounded_type(0, 1)),
    }
    learner_defaults = {
        "gamma": (0.95, Range(0.88, 0.98)),
        "epsilon": (0.05, Range(0.01, 0.15, log=True)),
        "alpha": (0.02, Range(0.004, 0.1, log=True)),
    }
    specs = dict(learner_specs)
    for name in learner_defaults.keys() & specs.keys():
        specs[name] = specs[name]._replace(
            default=learner_defaults[name][0], search=learner_defaults[name][1]
        )
    specs = encoder_specs | reward_specs | specs
    for name, value in _get_robot_defaults(robot).items():
        # A tuner must not trade the safety of these values for speed.
        specs[name] = specs[name]._replace(default=value, search=None)
    defaults = limit_state_count(robot, {name: spec.default for name, spec in specs.items()})
    return {name: spec._replace(default=defaults[name]) for name, spec in specs.items()}


def _get_robot_defaults(robot: Robot) -> Settings:
    """Return the defaults that depend on the blind gaps between the robot's beams."""
    if has_dense_beams(robot):
        return {}
    half_width, max_gap = measure_front_coverage(robot)
    if math.radians(max_gap) * robot.radius_m <= _MAX_GAP_WITHOUT_SWEEP_M:
        length = min(math.ceil(max_gap / robot.turn_deg) + 2, _MAX_OBSTACLE_MEMORY)
        return {
            "obstacle_memory": length,
            "stop_margin": round(1.6 * robot.radius_m, 6),
            "side_margin": round(0.7 * robot.radius_m, 6),
            "collision_reward": -5000.0,
        }
    sweep_deg = max(min(_SWEEP_DEG - half_width, max_gap), 1)
    return {
        "sweep": min(math.ceil(sweep_deg / robot.turn_deg), _MAX_SWEEP),
        # At this length a 30° cone is as wide as the body.
        "stop_margin": round(max(3.1 * robot.radius_m - robot.step_m, 0.8 * robot.radius_m), 6),
        "margin": 0.0,
        # A sweep is many turns and two reversals, which must cost less than the steps gain.
        "reversal_reward": -8.0,
        "progress_reward": 5.0,
        "blocked_reward": -100.0,
        "collision_reward": -1500.0,
        "gamma": 0.98,
    }


def get_initial_candidates() -> list[Settings]:
    """Return changes to the defaults that a tuner should try first."""
    return [{"sectors": 1, "bins": 4}, {"bins": 4, "bearings": 3}, {"memory": "turns"}]


def limit_state_count(robot: Robot, settings: Settings) -> Settings:
    """Return `settings` with fewer bins, then fewer sectors, until the table is small enough."""
    for name, minimum in (("bins", 2), ("sectors", 1)):
        while (
            settings[name] > minimum
            and build_scan_encoder(robot, settings).state_count > MAX_TUNED_STATES
        ):
            settings = settings | {name: settings[name] - 1}
    return settings
