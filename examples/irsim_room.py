"""Drives a navigator in ir-sim (`pip install ir-sim`), a simulator that is not qrover's.

python examples/irsim_room.py --episodes 20

`drive_to_goal` is the control loop, and needs only another `robot` to drive a real one.
"""

import argparse
import math
from collections import Counter, deque
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import irsim
import numpy as np
import shapely
import yaml

import qrover

ROOM_SIZE_M, RESOLUTION_M = (6, 5), 0.05
CONTROL_PERIOD_S, LATENCY_S, TIMEOUT_S = 0.1, 0.15, 120
POSE_ERROR_SD = (0.02, 0.02, math.radians(2))
GOAL_TOLERANCE_M = 0.35  # The navigator's 0.25 m, plus the pose error.
WALKING_SPEED_MPS = 0.6
PERSONAL_SPACE_M = 0.55  # Between centers. A person turns back here, and never hits the robot.


def drive_to_goal(navigator, robot, goal):
    """Drive until arrival or the timeout, and return the last status."""
    navigator.set_goal(*goal)
    try:
        for _ in range(round(TIMEOUT_S / CONTROL_PERIOD_S)):
            command = navigator.compute_command(
                time=robot.get_time(),
                pose=robot.get_pose(),
                velocity=robot.get_velocity(),
                scan=robot.get_scan(),
            )
            if command.status == "arrived":
                break
            robot.hold_velocity(command.linear, command.angular, CONTROL_PERIOD_S)
        return command.status
    finally:
        robot.hold_velocity(0.0, 0.0, 1.0)


class CollisionError(Exception):
    pass


class SimulatedRobot:
    """The robot of irsim_room.yaml, with the lidar mounting and minimum range of `spec`."""

    def __init__(self, spec, seed=0):
        config = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes())
        offset = [spec.lidar_x_m, spec.lidar_y_m, math.radians(spec.lidar_yaw_deg)]
        config["robot"][0]["sensors"][0] |= {"offset": offset, "range_min": spec.range_min_m}
        with TemporaryDirectory() as directory:
            path = Path(directory, "world.yaml")
            path.write_text(yaml.safe_dump(config))
            self.env = irsim.make(str(path), headless=True, log_level="ERROR", seed=seed)
        self.rng = np.random.default_rng(seed)
        obstacles = self.env.obstacle_list
        self.people = [each for each in obstacles if each.name.startswith("person")]
        self.routes = [shapely.LineString([p.state[:2, 0], p.goal[:2, 0]]) for p in self.people]
        self.furniture = [each for each in obstacles if each not in self.people]

    def reset(self, pose):
        self.env.robot.set_state(list(pose), init=True)
        self.env.reset()
        self.pending = deque([(0.0, 0.0)] * round(LATENCY_S / self.env.step_time))
        self.walking_speeds = [WALKING_SPEED_MPS] * len(self.people)
        self.time = 0.0

    def get_time(self):
        return self.time

    def get_pose(self):
        return self.rng.normal(self.env.robot.state[:3, 0], POSE_ERROR_SD)

    def get_velocity(self):
        return self.env.robot.velocity[:2, 0]

    def get_scan(self):
        scan = SimpleNamespace(**self.env.get_lidar_scan())
        # As on a TurtleBot3, 0 stands for anything too close to measure.
        no_return = np.where(scan.ranges <= scan.range_min, 0, np.inf)
        scan.ranges = np.where(scan.valid, scan.ranges, no_return)
        return scan

    def hold_velocity(self, linear, angular, duration_s):
        for _ in range(round(duration_s / self.env.step_time)):
            self.pending.append((linear, angular))
            actions = {each.name: self._steer_person(i) for i, each in enumerate(self.people)}
            self.env.step(actions | {self.env.robot.name: list(self.pending.popleft())})
            self.time += self.env.step_time
            if self.env.robot.collision:
                raise CollisionError

    def _steer_person(self, index):
        """Return a person's velocity. They turn back at the end of their route, or at the robot."""
        position, robot = self.people[index].state[:2, 0], self.env.robot.state[:2, 0]
        start, end = np.array(self.routes[index].coords)
        velocity = self.walking_speeds[index] * (end - start) / math.dist(start, end)
        target = end if self.walking_speeds[index] > 0 else start
        is_near = math.dist(position, robot) < PERSONAL_SPACE_M
        if velocity @ (target - position) <= 0 or (is_near and velocity @ (robot - position) > 0):
            self.walking_speeds[index] *= -1
            return [0.0, 0.0]
        return velocity.tolist()

    def build_map(self):
        """Return the map that SLAM would have made before the box and the people came."""
        x, y = np.meshgrid(*(np.arange(0, side - 1e-6, RESOLUTION_M) for side in ROOM_SIZE_M))
        cells = shapely.box(x + 1e-6, y + 1e-6, x + RESOLUTION_M - 1e-6, y + RESOLUTION_M - 1e-6)
        mapped = shapely.union_all([each.geometry for each in self.furniture if each.name != "box"])
        occupancy = 100 * shapely.intersects(mapped, cells).astype(np.int8)
        return qrover.Map("room", occupancy, RESOLUTION_M, (0, 0, 0))

    def sample_position(self):
        """Return a random position that is clear of the furniture and of the people's routes."""
        shapes = [each.geometry for each in self.furniture]
        occupied = shapely.union_all([*shapes, *(route.buffer(0.2) for route in self.routes)])
        while True:
            position = self.rng.uniform(0, ROOM_SIZE_M)
            if occupied.distance(shapely.Point(position)) > 0.3:
                return position.tolist()


def run_episode(navigator, robot, start, goal):
    """Return the outcome of a drive from the pose `start`, as the simulator sees it."""
    robot.reset(start)
    navigator.reset()
    try:
        status = drive_to_goal(navigator, robot, goal)
    except CollisionError:
        return "collision"
    if status != "arrived":
        return f"timeout ({status})"
    is_near = math.dist(robot.env.robot.state[:2, 0], goal) <= GOAL_TOLERANCE_M
    return "arrived" if is_near else "false arrival"


def count_outcomes(episode_count, seed=0, **robot_keys):
    """Drive between random positions at least 2 m apart. `robot_keys` are as in a robot file."""
    spec = qrover.load_robot(robot_keys)
    robot = SimulatedRobot(spec, seed)
    navigator = qrover.Navigator(robot.build_map(), robot=spec)
    outcomes = Counter()
    while outcomes.total() < episode_count:
        start, goal = robot.sample_position(), robot.sample_position()
        if math.dist(start, goal) >= 2:
            heading = robot.rng.uniform(-math.pi, math.pi)
            outcomes[run_episode(navigator, robot, (*start, heading), goal)] += 1
    return dict(outcomes)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--episodes", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--lidar-yaw-deg", type=float, default=0.0)
    parser.add_argument("--range-min-m", type=float, default=0.12)
    options = vars(parser.parse_args())
    try:
        print(count_outcomes(options.pop("episodes"), **options))
    except qrover.InputError as error:
        parser.error(str(error))
