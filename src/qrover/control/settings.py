"""The navigator's settings, with defaults derived from the robot."""

from typing import NamedTuple

from qrover.core.settings import (
    Range,
    Setting,
    SettingsLike,
    load_settings,
    make_bounded_type,
    resolve_settings,
)
from qrover.robot.footprint import create_footprint
from qrover.robot.spec import Robot


class NavigatorSettings(NamedTuple):
    """Resolved settings. Lengths are metres, and costs are seconds of driving time."""

    cell: float  # Spacing of the value table's positions.
    margin: float  # Smallest gap that a plan leaves between the body and an obstacle.
    clearance: float  # Gap below which driving costs extra.
    clearance_cost: float  # Extra cost at a gap of zero, per second at full speed.
    slowdown: float  # Full speed needs a gap of `margin` plus this × the tracking error.
    smoothing_cost: float  # Cost per rad/s of change in angular velocity.
    people_clearance: float  # Gap to a moving obstacle's predicted position that costs extra.
    people_cost: float  # Extra cost at a gap of zero, per second.
    horizon: float  # Length of a rollout in seconds, beyond the time needed to stop.
    rollouts: int  # Rollouts per command.


def get_setting_specs(robot: Robot) -> dict[str, Setting]:
    """Return each setting's default, valid values and search range for `robot`.

    No setting weakens the safety check, and the search never lowers `margin` below its default.
    """
    inner_radius = create_footprint(robot).inner_radius
    # Sonars cannot correct the pose against the map, so its error adds to the margin.
    pose_margin = 0 if robot.has_lidar else robot.position_error_m
    margin = round(0.02 + min(robot.range_error_m, 0.1) + pose_margin, 3)
    cell = round(max(min(inner_radius, 0.1), inner_radius / 2.5), 3)
    clearance = round(margin + 0.13, 2)
    # A fast robot gains less time from a sharp turn than a slow one, and jolts more.
    smoothing_cost = round(min(0.1 + 0.06 * robot.max_linear_mps, 0.25), 2)
    # A slow robot must give way earlier, since it cannot get out of a person's path in time.
    people_cost = round(min(max(2.8 / robot.max_linear_mps, 1.5), 6.0), 1)
    cost = make_bounded_type(0, 100)
    return {
        "cell": Setting(cell, make_bounded_type(cell / 4, max(cell, round(inner_radius, 3)))),
        "margin": Setting(margin, make_bounded_type(0.02, 10), Range(margin, margin + 0.04)),
        "clearance": Setting(
            clearance, make_bounded_type(0.02, 10), Range(clearance / 2, 2 * clearance)
        ),
        "clearance_cost": Setting(1.0, cost, Range(0.2, 4.0, log=True)),
        "slowdown": Setting(1.0, make_bounded_type(0.1, 10), Range(0.3, 1.5, log=True)),
        "smoothing_cost": Setting(smoothing_cost, cost, Range(0.03, 0.3, log=True)),
        "people_clearance": Setting(0.25, make_bounded_type(0.05, 5), Range(0.15, 0.6)),
        "people_cost": Setting(people_cost, cost, Range(people_cost, 2 * people_cost)),
        "horizon": Setting(1.8, make_bounded_type(0.8, 6), Range(1.2, 3.0)),
        "rollouts": Setting(120, make_bounded_type(32, 10_000, int)),
    }


def resolve_navigator_settings(robot: Robot, settings: SettingsLike) -> NavigatorSettings:
    """Return the validated `settings`, with defaults for those that are omitted."""
    return NavigatorSettings(**resolve_settings(get_setting_specs(robot), load_settings(settings)))
