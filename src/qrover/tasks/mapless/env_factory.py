"""Assembling a `MaplessSimulator` from scenarios, an encoder and rewards."""

import math
from dataclasses import dataclass

import numpy as np

from qrover.core.arrays import Array
from qrover.core.env import MAX_ENV_COUNT
from qrover.core.errors import InputError
from qrover.core.rng import MAX_NORMAL
from qrover.encoders.encoder import UNKNOWN_STATE, Encoder
from qrover.encoders.scan_encoder import BEARING, ScanEncoder
from qrover.encoders.scan_sectors import SECTOR_WIDTH_DEG
from qrover.learning.tabular_env import TabularEnv
from qrover.robot.actions import make_action_error_model, make_action_model
from qrover.robot.beams import get_beam_angles, has_dense_beams
from qrover.robot.range_sensor import RangeSensor, make_beam_sensor
from qrover.robot.spec import FORWARD, RIGHT, Robot
from qrover.tasks.mapless.obstacle_memory import MemoryMachine
from qrover.tasks.mapless.rewards import Rewards
from qrover.tasks.mapless.scenario_sampler import SPACING
from qrover.tasks.mapless.scenarios import ScenarioSet
from qrover.tasks.mapless.simulator import ROBOT_DTYPE, MaplessSimulator

_MAX_RAY_GAP = 0.055  # In meters, one step ahead of the body: about a table leg's width.


@dataclass(kw_only=True)
class MaplessTabularEnv(TabularEnv):
    encoder: ScanEncoder

    def map_states_to(self, other: Encoder) -> Array:
        assert isinstance(other, ScanEncoder)
        thresholds, state_count = self.encoder.thresholds, self.encoder.state_count
        if all(map(np.array_equal, other.thresholds, thresholds, strict=True)):
            return np.arange(state_count)
        # A state is the sum of a term for the zones and one for the memory, so few need encoding.
        memory_count = (len(thresholds.bearings) - 1) * thresholds.actions
        by_zones, by_memory = (
            np.array([self._map_state(state, other) for state in states])
            for states in (range(1, state_count, memory_count), range(1, 1 + memory_count))
        )
        return np.append(UNKNOWN_STATE, by_zones[:, None] + by_memory - by_zones[0])

    def _map_state(self, state: int, other: ScanEncoder) -> int:
        readings, code = self.encoder.decode_state(state)
        bearing_bin = int(other.thresholds.bearings[1:-1].searchsorted(readings[BEARING]))
        if other.thresholds.actions != self.encoder.thresholds.actions:
            code = code % other.thresholds.actions if code <= RIGHT else FORWARD
        memory = bearing_bin * other.thresholds.actions + code
        return other.encode(dict.fromkeys(other.inputs, math.inf) | readings, memory)


def build_simulator(
    scenario_set: ScenarioSet,
    robot: Robot,
    encoder: ScanEncoder,
    rewards: Rewards,
    noisy_fraction: float,
    margin: float = 0.0,
    machine: MemoryMachine | None = None,
) -> MaplessSimulator:
    """Return a simulator in which the robot's radius is enlarged by `margin`."""
    is_step_unsafe = np.zeros(len(encoder.memory_table), bool).reshape(
        3, -1, encoder.thresholds.actions
    )
    is_step_unsafe[2] = True  # Both boundaries of the front corridor are crossed.
    if machine:
        is_step_unsafe |= ~machine.allows_step
    return MaplessSimulator(
        np.zeros(MAX_ENV_COUNT, ROBOT_DTYPE).view(np.recarray),
        make_action_model(robot, 1, 1),
        make_action_error_model(robot, 1),
        float(robot.radius_m + margin),
        scenario_set,
        min(SPACING, robot.radius_m / 4),
        float(robot.arrival_m),
        rewards,
        _make_sensor(robot, encoder),
        float(robot.range_error_m),
        float(noisy_fraction),
        encoder.thresholds,
        encoder.memory_table,
        is_step_unsafe.ravel(),
        encoder.initial_memory,
        np.zeros(len(encoder.inputs)),
    )


def _make_sensor(robot: Robot, encoder: ScanEncoder) -> RangeSensor:
    """Return only the beams that `encoder` reads, each as long as can affect the state."""
    angles, names = get_beam_angles(robot), encoder.inputs[2:]
    if missing := [name for name in names if name not in angles]:
        raise InputError(f"the policy reads {', '.join(missing)}, which {robot.name} lacks")
    max_limits = np.zeros(len(encoder.inputs))
    np.maximum.at(max_limits, encoder.thresholds.readings, encoder.thresholds.limits)
    max_ranges = (max_limits[2:] + MAX_NORMAL * robot.range_error_m).clip(max=robot.range_m)
    # `scan_readings` returns the nearest echo in a whole sector, so simulate enough rays in each.
    sector_length = math.radians(SECTOR_WIDTH_DEG) * (robot.radius_m + robot.step_m)
    ray_count = math.ceil(sector_length / _MAX_RAY_GAP) if has_dense_beams(robot) else 1
    return make_beam_sensor(robot, [angles[name] for name in names], max_ranges, ray_count)
