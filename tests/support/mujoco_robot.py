"""A differential-drive robot in a furnished room, simulated by MuJoCo.

Wheels driven by torque-limited motors roll on the floor by friction. The firmware delays, clips
and ramps each command. Odometry comes from the wheel speeds, and the lidar is MuJoCo's ray caster.
"""

import math
from collections import deque
from types import SimpleNamespace

import mujoco
import numpy as np
import shapely

import qrover
from bag_writer import create_bag
from teleoperation import sample_commands

# The firmware's settings and the lidar's geometry, which a calibration should recover.
TRUE_VALUES = {
    "max_linear_mps": 0.5,
    "max_reverse_mps": 0.2,
    "max_angular_radps": 1.8,
    "max_linear_accel_mps2": 1.0,
    "max_angular_accel_radps2": 3.5,
    "latency_s": 0.14,
    "lidar_x_m": -0.05,
    "lidar_yaw_deg": 90,
    "lidar_fov_deg": 360,
    "range_min_m": 0.15,
    "range_m": 8.0,
}
SPEC = SimpleNamespace(**TRUE_VALUES)
RADIUS_M, WHEEL_RADIUS_M, TRACK_M, LIDAR_HEIGHT_M = 0.18, 0.04, 0.26, 0.17
FIRMWARE_PERIOD_S, CONTROL_PERIOD_S, PHYSICS_STEP_COUNT = 0.02, 0.1, 4
BEAM_ANGLES = np.linspace(-math.pi, math.pi, 360, endpoint=False)
ROOM_SIZE_M, RESOLUTION_M = (8.0, 6.0), 0.05
POSE_ERROR_SD, POSE_ERROR_TIME_S = np.array([0.03, 0.03, math.radians(1.5)]), 3.0
GOAL_TOLERANCE_M, EPISODE_TIMEOUT_S = 0.35, 120


def list_legs(x, y, length, width):
    offsets = [(dx, dy) for dx in (-length / 2, length / 2) for dy in (-width / 2, width / 2)]
    return [(x + dx, y + dy, 0.05, 0.05, 0) for dx, dy in offsets]


# Boxes as center x, center y, length, width and yaw.
MAPPED_BOXES = [
    *((4, y, 8, 0.1, 0) for y in (0.05, 5.95)),
    *((x, 3, 0.1, 6, 0) for x in (0.05, 7.95)),
    (5, 1.25, 0.1, 2.5, 0),  # A partition, with a door of 0.8 m.
    (5, 4.65, 0.1, 2.7, 0),
    (1.6, 0.55, 2.0, 0.9, 0),  # A sofa.
    (1.7, 2.1, 1.0, 0.5, 0.1),  # A coffee table.
    (0.3, 4.5, 0.4, 1.6, 0),  # A shelf.
    (7.0, 4.9, 1.8, 2.0, 0),  # A bed.
    (7.6, 1.0, 0.6, 1.2, 0),  # A wardrobe.
    *list_legs(2.8, 4.4, 1.4, 0.8),  # A dining table.
]
# A chair and two cartons that the map lacks.
UNMAPPED_BOXES = [
    *list_legs(3.6, 2.9, 0.4, 0.4),
    (6.3, 2.3, 0.4, 0.3, 0.5),
    (3.9, 1.3, 0.3, 0.3, 1),
]


def build_model(boxes):
    furniture = "".join(
        f'<geom type="box" pos="{x} {y} .3" size="{length / 2} {width / 2} .3" euler="0 0 {yaw}"/>'
        for x, y, length, width, yaw in boxes
    )
    wheels = "".join(
        f'<body pos="0 {y} 0"><joint name="{side}" axis="0 1 0" armature="2e-4" damping="1e-4"/>'
        f'<geom type="sphere" size="{WHEEL_RADIUS_M}" mass=".15" friction=".9"/></body>'
        for side, y in (("left", TRACK_M / 2), ("right", -TRACK_M / 2))
    )
    casters = "".join(
        f'<geom type="sphere" pos="{x} 0 -.0195" size=".02" mass=".02" condim="1" priority="1"/>'
        for x in (-0.14, 0.14)
    )
    return mujoco.MjModel.from_xml_string(f"""
        <mujoco>
          <compiler angle="radian"/>
          <option timestep="{FIRMWARE_PERIOD_S / PHYSICS_STEP_COUNT}" integrator="implicitfast"/>
          <worldbody>
            <geom name="floor" type="plane" size="0 0 1"/>{furniture}
            <body name="base" pos="0 0 {WHEEL_RADIUS_M}">
              <freejoint/>
              <geom type="cylinder" pos="0 0 .03" size="{RADIUS_M} .04" mass="3.5"/>
              {casters}{wheels}
            </body>
          </worldbody>
          <actuator>
            <velocity joint="left" kv=".4" forcerange="-.25 .25"/>
            <velocity joint="right" kv=".4" forcerange="-.25 .25"/>
          </actuator>
        </mujoco>""")


def merge_boxes(boxes):
    return shapely.union_all([
        shapely.affinity.rotate(
            shapely.box(x - length / 2, y - width / 2, x + length / 2, y + width / 2),
            yaw,
            use_radians=True,
        )
        for x, y, length, width, yaw in boxes
    ])  # fmt: skip


def build_map():
    """Return the map of the room, in which every cell that furniture touches is occupied."""
    x, y = np.meshgrid(*(np.arange(0, side - 1e-6, RESOLUTION_M) for side in ROOM_SIZE_M))
    cells = shapely.box(x + 1e-6, y + 1e-6, x + RESOLUTION_M - 1e-6, y + RESOLUTION_M - 1e-6)
    is_occupied = shapely.intersects(merge_boxes(MAPPED_BOXES), cells)
    return qrover.Map("room", 100 * is_occupied.astype(np.int8), RESOLUTION_M, (0, 0, 0))


class MujocoRobot:
    def __init__(self, boxes, rng):
        self.model, self.rng = build_model(boxes), rng
        self.data = mujoco.MjData(self.model)
        self.reset(0, 0, 0)

    def reset(self, x, y, heading):
        mujoco.mj_resetData(self.model, self.data)
        self.data.qpos[:2] = x, y
        self.data.qpos[3:7] = math.cos(heading / 2), 0, 0, math.sin(heading / 2)
        mujoco.mj_forward(self.model, self.data)
        self.pending = deque([(0.0, 0.0)] * round(SPEC.latency_s / FIRMWARE_PERIOD_S))
        self.setpoint, self.has_contact = np.zeros(2), False

    def get_pose(self):
        x, y, _, w, _, _, z = self.data.qpos[:7]
        return np.array([x, y, 2 * math.atan2(z, w)])

    def measure_velocity(self):
        left, right = self.data.qvel[6:8] * WHEEL_RADIUS_M + self.rng.normal(0, 0.003, 2)
        return (left + right) / 2, (right - left) / TRACK_M

    def measure_scan(self):
        x, y, heading = self.get_pose()
        offset = SPEC.lidar_x_m * np.array([math.cos(heading), math.sin(heading)])
        angles = heading + math.radians(SPEC.lidar_yaw_deg) + BEAM_ANGLES
        directions = np.column_stack([np.cos(angles), np.sin(angles), 0 * angles]).ravel()
        ranges = np.empty(len(angles))
        mujoco.mj_multiRay(
            self.model, self.data, np.append(offset + np.array([x, y]), LIDAR_HEIGHT_M), directions,
            geomgroup=None, flg_static=True, bodyexclude=-1, geomid=np.empty(len(angles), np.int32),
            dist=ranges, normal=None, nray=len(angles), cutoff=mujoco.mjMAXVAL,
        )  # fmt: skip
        ranges[(ranges < 0) | (ranges > SPEC.range_m)] = np.inf
        ranges[ranges < SPEC.range_min_m] = -np.inf
        return SimpleNamespace(
            ranges=ranges + self.rng.normal(0, 0.01, len(ranges)),
            angle_min=BEAM_ANGLES[0],
            angle_increment=math.tau / len(ranges),
            range_min=SPEC.range_min_m,
            range_max=SPEC.range_m,
        )

    def step_firmware(self, command):
        self.pending.append(command)
        target = np.clip(
            self.pending.popleft(),
            (-SPEC.max_reverse_mps, -SPEC.max_angular_radps),
            (SPEC.max_linear_mps, SPEC.max_angular_radps),
        )
        limit = FIRMWARE_PERIOD_S * np.array(
            [SPEC.max_linear_accel_mps2, SPEC.max_angular_accel_radps2]
        )
        self.setpoint += (target - self.setpoint).clip(-limit, limit)
        linear, turn = self.setpoint * (1, TRACK_M / 2)
        self.data.ctrl[:] = (linear - turn) / WHEEL_RADIUS_M, (linear + turn) / WHEEL_RADIUS_M
        for _ in range(PHYSICS_STEP_COUNT):
            mujoco.mj_step(self.model, self.data)
            self.has_contact |= bool(self.data.contact.geom.all(axis=1).any())  # The floor is 0.


def record_teleoperation(directory, duration_s, seed=0):
    """Return the path of a bag of joystick driving in an empty hall."""
    rng = np.random.default_rng(seed)
    robot = MujocoRobot([], rng)
    with create_bag(directory) as writer:
        mounting = (SPEC.lidar_x_m, 0, LIDAR_HEIGHT_M), (0, 0, SPEC.lidar_yaw_deg)
        writer.write_transforms("/tf_static", 0, ("base_footprint", "laser", *mounting))
        for time, *command in sample_commands(rng, duration_s, 0.7, 2.5).tolist():
            writer.write_twist("/cmd_vel", time, *command, stamped=True)
            limits = SPEC.range_min_m, SPEC.range_m
            writer.write_scan("/scan", time, robot.measure_scan().ranges, -math.pi, limits=limits)
            for _ in range(round(CONTROL_PERIOD_S / FIRMWARE_PERIOD_S)):
                robot.step_firmware(command)
                state = robot.get_pose(), robot.measure_velocity()
                writer.write_odometry("/odom", robot.data.time, *state)
    return writer.path


def calibrate_robot(directory, duration_s=120):
    """Record a bag in `directory`, and return its calibration. Only the radius is given."""
    bag = record_teleoperation(directory, duration_s)
    return qrover.calibrate(bag, directory / "robot.yaml", robot={"radius_m": RADIUS_M})


def run_episodes(navigator, episode_count, seed=0):
    """Yield the outcome and the duration of each drive between random points 3 m or more apart."""
    boxes = MAPPED_BOXES + UNMAPPED_BOXES
    furniture = merge_boxes(boxes)
    for episode in range(episode_count):
        rng = np.random.default_rng([seed, episode])
        start = goal = np.zeros(2)
        while math.dist(start, goal) < 3 or furniture.distance(
            shapely.MultiPoint([start, goal])
        ) < (RADIUS_M + 0.15):
            start, goal = rng.uniform(0, ROOM_SIZE_M, (2, 2))
        robot = MujocoRobot(boxes, rng)
        robot.reset(*start, rng.uniform(-math.pi, math.pi))
        navigator.reset()
        navigator.set_goal(*goal.tolist())
        yield drive_to_goal(navigator, robot, goal), robot.data.time


def drive_to_goal(navigator, robot, goal):
    error = robot.rng.normal(0, POSE_ERROR_SD)
    decay = math.exp(-CONTROL_PERIOD_S / POSE_ERROR_TIME_S)
    while robot.data.time < EPISODE_TIMEOUT_S:
        error = decay * error + robot.rng.normal(0, POSE_ERROR_SD * math.sqrt(1 - decay**2))
        pose, velocity = robot.get_pose(), robot.measure_velocity()
        command = navigator.compute_command(
            time=robot.data.time, pose=pose + error, velocity=velocity, scan=robot.measure_scan()
        )
        if command.status == "arrived" and abs(velocity[0]) < 0.02:
            return "arrived" if math.dist(pose[:2], goal) <= GOAL_TOLERANCE_M else "false_arrival"
        for _ in range(round(CONTROL_PERIOD_S / FIRMWARE_PERIOD_S)):
            robot.step_firmware((command.linear, command.angular))
        if robot.has_contact:
            return "contact"
    return "timeout"
