"""Building the `ScanEncoder` of a robot from the settings."""

import math

import numpy as np

from qrover.core.arrays import Array
from qrover.core.errors import InputError
from qrover.core.settings import Settings
from qrover.encoders.scan_encoder import BEARING, DISTANCE, ScanEncoder, make_thresholds
from qrover.robot.beams import get_beam_angles
from qrover.robot.spec import Robot
from qrover.tasks.mapless.obstacle_memory import build_memory_machine

MAX_STATES = 5_000_000

# How many last actions are distinguished, and how far the bearing is unwrapped, in half turns.
MEMORIES = {"none": (1, 1.0), "action": (3, 1.0), "side": (3, 1.5), "turns": (3, 2.25)}


def build_scan_encoder(robot: Robot, settings: Settings) -> ScanEncoder:
    """Return an encoder with these zones: the front corridor, side sectors, the goal's distance."""
    beams = get_beam_angles(robot)
    angles = np.array(list(beams.values()))
    # Each zone is a (boundaries, inputs) array of limits, with 0 for no threshold.
    range_zones = [_build_corridor(robot, angles, settings), *_build_sectors(angles, settings)]
    # A reading that is too close to measure is reported as `range_min_m`, and must count as near.
    min_limit, max_limit = 1.001 * robot.range_min_m, 0.95 * robot.range_m
    zones = [
        np.pad(zone.clip(min_limit, max_limit) * (zone > 0), ((0, 0), (2, 0)))
        for zone in range_zones
    ]
    zones.append(np.pad([[float(settings["goal_near"])]], ((0, 0), (1, len(angles)))))
    zones = [zone for zone in zones if zone.any()]

    code_count, half_turns = MEMORIES[settings["memory"]]
    transitions = None
    if machine := build_memory_machine(robot, settings):
        transitions, code_count = machine.transitions, len(machine.allows_step)
    bearing_edges = _compute_bearing_edges(settings["bearings"], half_turns)
    state_count, strides = (len(bearing_edges) - 1) * code_count, []
    for zone in zones:
        strides += [state_count] * len(zone)
        state_count *= len(zone) + 1
    if state_count > MAX_STATES:
        raise InputError(
            f"these settings give {state_count:,} states, and the maximum is {MAX_STATES:,}; "
            "set fewer `sectors` or `bins`"
        )

    limits, names = np.vstack(zones), [BEARING, DISTANCE, *beams]
    used = [0, 1, *2 + np.flatnonzero(limits[:, 2:].any(0))]
    boundaries, inputs = np.nonzero(limits[:, used])
    thresholds = make_thresholds(
        inputs,
        limits[:, used][boundaries, inputs],
        boundaries,
        strides,
        bearing_edges,
        code_count,
    )
    return ScanEncoder([names[index] for index in used], thresholds, robot.arrival_m, transitions)


def _build_corridor(robot: Robot, angles: Array, settings: Settings) -> Array:
    """Return two boxes slightly wider than the body: the one a step needs, and a longer one.

    A sonar's limit is the largest over the directions in its cone.
    """
    directions = np.add.outer(angles, np.radians(np.linspace(-0.5, 0.5, 31) * robot.beam_width_deg))
    cos, sin = np.cos(directions), np.sin(directions)
    stop_length = robot.radius_m + robot.step_m + settings["stop_margin"] - robot.lidar_x_m
    lengths = stop_length + np.array([0, settings["look_ahead"]])[:, None, None]
    half_widths = robot.radius_m + settings["side_margin"] - np.sign(sin) * robot.lidar_y_m
    ranges = np.minimum(lengths / cos.clip(1e-9), half_widths / abs(sin).clip(1e-9))
    limits: Array = np.where(cos > 0.01, ranges, 0).max(axis=2)
    return limits


def _build_sectors(angles: Array, settings: Settings) -> list[Array]:
    """Return equal sectors on each side out to `view`, with shorter limits toward the rear."""
    count = settings["sectors"]
    fractions = np.geomspace(1, 0.5, settings["bins"] - 1)[::-1, None]
    ranges = np.geomspace(settings["front_reach"], settings["side_reach"], count)
    beam_sectors = np.ceil(np.abs(angles) / math.radians(settings["view"]) * count - 1e-6) - 1
    return [
        fractions * max_range * ((beam_sectors == sector) & (angles * side > 0))
        for sector, max_range in enumerate(ranges)
        for side in (1, -1)
    ]


def _compute_bearing_edges(count: int, half_turns: float) -> Array:
    """Return a narrow bin ahead, `count` widening bins on each side, then quarter turns past π."""
    edges = math.pi * ((np.arange(count + 1) + 0.7) / (count + 0.7)) ** 1.4
    outer_edges = np.linspace(1, half_turns, math.ceil(2 * (half_turns - 1)) + 1)[1:]
    edges = np.append(edges, math.pi * outer_edges)
    return np.append(-edges[::-1], edges)
