"""Assembling a `NavigationSimulator` from a free space, a pose grid and settings."""

from dataclasses import dataclass

import numpy as np

from qrover.core.arrays import Array, allocate_aligned_record
from qrover.core.jit import float32
from qrover.core.settings import Settings
from qrover.encoders.encoder import UNKNOWN_STATE, Encoder
from qrover.encoders.pose_encoder import PoseGrid
from qrover.learning.tabular_env import TabularEnv
from qrover.robot.actions import make_action_error_model, make_action_model
from qrover.tasks.navigation.discretization import CELL_DTYPE
from qrover.tasks.navigation.free_space import FreeSpace
from qrover.tasks.navigation.rewards import make_rewards
from qrover.tasks.navigation.simulator import ROBOTS_DTYPE, NavigationSimulator
from qrover.tasks.navigation.sonar import make_sonar
from qrover.tasks.navigation.state_index import build_state_index
from qrover.tasks.navigation.turn_cycles import break_turn_cycles

_EVALUATION_REWARDS = {
    "forward_reward": -1,
    "turn_reward": -1,
    "goal_reward": 0,
    "collision_reward": "auto",
    "margin": 0,
}


@dataclass
class NavigationTabularEnv(TabularEnv):
    encoder: PoseGrid

    def map_states_to(self, other: Encoder) -> Array:
        assert isinstance(other, PoseGrid)
        sector_count = self.encoder.sectors
        cells = other.lookup_cells(self.env.cells["safe_x"], self.env.cells["safe_y"])[:, None]
        sectors = ((np.arange(sector_count) + 0.5) * other.sectors / sector_count).astype(int)
        states = np.where(cells, 1 + (cells - 1) * other.sectors + sectors, UNKNOWN_STATE)
        return np.append(UNKNOWN_STATE, states)

    def break_turn_cycles(self, q: Array) -> None:
        break_turn_cycles(q[1:].reshape(-1, self.encoder.sectors, q.shape[1]))


def build_evaluation_simulator(
    space: FreeSpace, grid: PoseGrid, limit: int, noise: bool
) -> NavigationSimulator:
    """Return a simulator with unit action costs, and all or none of the robot's errors."""
    robot = space.robot
    return NavigationSimulator(
        allocate_aligned_record(ROBOTS_DTYPE),
        make_action_model(robot, noise, noise),
        make_action_error_model(robot, noise, is_constant=not noise),
        space.clearance_map,
        (float32(space.goal[0]), float32(space.goal[1]), float32(robot.arrival_m)),
        make_rewards(_EVALUATION_REWARDS, robot.radius_m, limit),
        build_state_index(grid, space.map.origin),
        make_sonar(robot, space.range_cache, 0, 0, grid.size),
        space.starts,
        space.spacing,
        np.zeros(0, CELL_DTYPE),
    )


def build_training_simulator(
    space: FreeSpace, grid: PoseGrid, cells: Array, limit: int, settings: Settings, turns_slip: bool
) -> NavigationSimulator:
    """Return a simulator with the rewards of `settings`. Its pose error lasts a whole episode."""
    robot = space.robot
    sonar_settings = settings.get("obstacle_reward", 0), settings.get("sonar_threshold", 0)
    return build_evaluation_simulator(space, grid, limit, noise=False)._replace(
        actions=make_action_model(robot, settings["slip"], settings["slip"] * turns_slip),
        pose_error=make_action_error_model(robot, settings["pose_error"], is_constant=True),
        rewards=make_rewards(settings, robot.radius_m, limit),
        sonar=make_sonar(robot, space.range_cache, *sonar_settings, grid.size),
        cells=cells,
    )
