"""Navigation as a Gymnasium environment, for other libraries to train on."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy import uint64
lazy from PIL import Image, ImageDraw

from qrover.core import env as envs
from qrover.core.arrays import Array
from qrover.core.errors import InputError
from qrover.core.jit import kernel
from qrover.core.metrics import COLLIDED, RUNNING, TERMINATED
from qrover.core.validation import validate_boolean
from qrover.maps.grid import Map, Pose2D, to_grayscale
from qrover.maps.raycast import ObstacleGrid
from qrover.robot.beams import list_beams
from qrover.robot.range_sensor import RangeSensor, make_beam_sensor, measure_ranges
from qrover.robot.spec import ACTIONS, Robot
from qrover.tasks.navigation.discretization import build_pose_grid
from qrover.tasks.navigation.simulator import NavigationSimulator
from qrover.tasks.navigation.task import Navigation

_IMAGE_SIZE = 640
_RESET = -1


@kernel
def _reset_or_step(simulator: NavigationSimulator, action: int, bits: uint64) -> tuple[float, int]:
    if action == _RESET:
        envs.reset(simulator, 0, bits)
        return 0.0, RUNNING
    _, reward, status = envs.step(simulator, 0, 0, action, bits)
    return reward, status


@kernel
def _fill_ranges(sensor: RangeSensor, grid: ObstacleGrid, pose: Pose2D, ranges: Array) -> None:
    measure_ranges(sensor, grid, pose, None, ranges)


class NavigationEnv(gymnasium.Env[Any, Any]):
    """Observations hold `x`, `y`, `heading` and, from `range_0`, a range for each of `beams_deg`.

    Each action has a reward of -1, except the one that arrives. A collision costs as much as six
    episodes that time out. Episodes are truncated after `limit` steps.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 20}  # noqa: RUF012

    def __init__(
        self,
        map: str | Path | Map = "flat",
        goal: Sequence[float] | None = None,
        robot: str | Path | Robot | Mapping[str, Any] | None = None,
        resolution: float | None = None,
        noise: bool = False,
        render_mode: str | None = None,
        yaw: str | None = None,
    ) -> None:
        self.task = task = Navigation(map, goal, robot, resolution, yaw=yaw)
        self.noise, self.render_mode = validate_boolean("noise", noise), render_mode
        self.limit = task.limit
        grid, _ = build_pose_grid(task.free_space, 10 * task.robot.step_m, sectors=1, split=1)
        self._simulator = task.make_evaluation_env(grid, ACTIONS, self.noise).env
        angles = [beam.angle for beam in list_beams(task.robot)]
        self._sensor = make_beam_sensor(task.robot, angles, task.robot.range_m)
        self._is_terminated, self._step_count = True, 0
        left, right, bottom, top = task.free_space.map.bounds
        bounds = {"x": (left, right), "y": (bottom, top), "heading": (-math.pi, math.pi)}
        bounds |= {f"range_{i}": (0, task.robot.range_m) for i in range(len(task.robot.beams_deg))}
        self._names, self._bounds = list(bounds), np.array(list(bounds.values())).T
        self.observation_space = spaces.Dict(
            [(name, spaces.Box(*pair, (), np.float64)) for name, pair in bounds.items()]
        )
        self.action_space = spaces.Discrete(len(ACTIONS))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Array], dict[str, Any]]:
        super().reset(seed=seed)
        self._apply_action(_RESET)
        self._is_terminated, self._step_count = False, 0
        return self._get_observation(), {}

    def step(self, action: int) -> tuple[dict[str, Array], float, bool, bool, dict[str, Any]]:
        if action not in range(len(ACTIONS)):
            raise InputError(f"action must be 0 (forward), 1 (left) or 2 (right), got {action!r}")
        if self._is_terminated:
            raise InputError("the episode has terminated; call reset")
        reward, status = self._apply_action(int(action))
        self._is_terminated, self._step_count = status != RUNNING, self._step_count + 1
        is_truncated = not self._is_terminated and self._step_count >= self.limit
        info = {"is_success": status == TERMINATED, "collision": status == COLLIDED}
        return self._get_observation(), reward, self._is_terminated, is_truncated, info

    def _apply_action(self, action: int) -> tuple[float, int]:
        return _reset_or_step(
            self._simulator, action, uint64(self.np_random.bit_generator.random_raw())
        )

    def _get_pose(self, fields: Sequence[str] = ("center_x", "center_y", "yaw")) -> Pose2D:
        return Pose2D(*(self._simulator.robots[field].item(0) for field in fields))

    def _get_observation(self) -> dict[str, Array]:
        space, robot = self.task.free_space, self.task.robot
        pose, error = self._get_pose(), self._get_pose(("error_x", "error_y", "error_yaw"))
        ranges = np.empty(len(robot.beams_deg))
        _fill_ranges(self._sensor, space.clearance_map.grid, pose, ranges)
        if self.noise:
            ranges += self.np_random.normal(0, robot.range_error_m, ranges.shape)
        x, y = space.map.origin.to_map(pose.x + error.x, pose.y + error.y)
        heading = math.remainder(pose.yaw + error.yaw + space.map.origin.yaw, math.tau)
        values = np.append((x, y, heading), ranges.clip(robot.range_min_m)).clip(*self._bounds)
        return {name: values[index, ...] for index, name in enumerate(self._names)}

    def render(self) -> Any:
        """Return an image of the map along its own axes, with the goal and the robot."""
        if self.render_mode is None:
            return None
        space, robot, pose = self.task.free_space, self.task.robot, self._get_pose()
        scale = _IMAGE_SIZE / max(space.map.size)
        size = math.ceil(scale * space.map.size[0]), math.ceil(scale * space.map.size[1])
        image = Image.fromarray(to_grayscale(space.map.cells)).resize(size, Image.Resampling.BOX)
        image = image.convert("RGB")
        x, y, radius = scale * pose.x, scale * pose.y, max(scale * robot.radius_m, 4)
        draw = ImageDraw.Draw(image)
        draw.circle([scale * u for u in space.goal], max(scale * robot.arrival_m, 5), "orange")
        draw.circle((x, y), radius, "royalblue")
        front = x + radius * math.cos(pose.yaw), y + radius * math.sin(pose.yaw)
        draw.line([x, y, *front], "white", 2)
        return np.asarray(image)[::-1].copy()


class LimitOverride(gymnasium.Wrapper[Any, Any, Any, Any], gymnasium.utils.RecordConstructorArgs):
    """Makes `max_episode_steps` replace the map's own limit, which may be lower.

    An environment cannot see its `TimeLimit`, but `gymnasium.make` applies this wrapper after it.
    """

    def __init__(self, env: gymnasium.Env[Any, Any]) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self)
        gymnasium.Wrapper.__init__(self, env)
        if env.spec and env.spec.max_episode_steps:
            env.set_wrapper_attr("limit", env.spec.max_episode_steps)
