"""Calibration recovers simulated robots from bags, and names what a bag cannot show."""

import dataclasses
import math

import numpy as np
import pytest

from bag_writer import STORAGE_FORMATS, create_bag
from qrover import InputError, Note
from qrover.calibration.calibrate import calibrate
from qrover.robot.spec import load_robot
from teleoperation import Base, sample_commands, simulate_odometry, write_motion

MOTION_KEYS = [field.name for field in dataclasses.fields(Base)][:7]
BASE = Base()


def simulate_drive(base=BASE, duration_s=60, max_speeds=(0.6, 2.5), seed=0, **command_options):
    rng = np.random.default_rng(seed)
    commands = sample_commands(rng, duration_s, *max_speeds, **command_options)
    return commands, simulate_odometry(base, commands, rng)


def write_bag(directory, commands, odometry, storage="mcap", **options):
    with create_bag(directory, storage) as writer:
        write_motion(writer, commands, odometry, **options)
    return writer.path


def assert_recovered(result, base=BASE):
    assert not result.unobserved.keys() & set(MOTION_KEYS)
    expected = {key: getattr(base, key) for key in MOTION_KEYS}
    assert {key: result.values[key] for key in MOTION_KEYS} == pytest.approx(expected, rel=0.15)


@pytest.fixture(scope="module")
def motion():
    return simulate_drive()


@pytest.fixture(scope="module")
def bag(tmp_path_factory, motion):
    return write_bag(tmp_path_factory.mktemp("bag"), *motion)


@pytest.mark.parametrize("storage", STORAGE_FORMATS)
def test_recovers_the_robot_from_each_format(tmp_path, motion, storage):
    with create_bag(tmp_path, storage) as writer:
        write_motion(writer, *motion, namespace="/robot1", stamped=storage == "mcap")
        writer.write_scan("/robot1/scan", 0, np.ones(540), -0.75 * math.pi, 1.5 * math.pi, (0.1, 8))
        edge = "base_footprint", "laser", (0.12, -0.05, 0.2), (0, 0, 90)
        writer.write_transforms("/robot1/tf_static", 0, edge)
    result = calibrate(writer.path, tmp_path / "new" / "robot.yaml")
    assert_recovered(result)
    robot = load_robot(result.path)
    assert robot == result.robot
    assert (robot.lidar_fov_deg, robot.range_min_m, robot.range_m) == (270, 0.1, 8)
    assert (robot.lidar_x_m, robot.lidar_y_m, robot.lidar_yaw_deg) == (0.12, -0.05, 90)
    assert list(result.unobserved) == ["radius_m"]
    assert result.plot_path.read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
def test_recovers_random_robots(tmp_path, seed):
    low, high = np.log([[0.2, 0.1, 0.8, 0.4, 1, 0.05, 0.03], [2, 0.2, 3, 3, 6, 0.4, 0.2]])
    base = Base(*np.exp(np.random.default_rng(seed).uniform(low, high)).tolist())
    max_speeds = 1.3 * base.max_linear_mps, 1.3 * base.max_angular_radps
    assert_recovered(
        calibrate(write_bag(tmp_path, *simulate_drive(base, 150, max_speeds, seed))), base
    )


def test_limits_that_were_not_reached_are_named(tmp_path):
    path = write_bag(tmp_path, *simulate_drive(max_speeds=(0.3, 1.0), min_linear=0))
    result = calibrate(path, tmp_path / "robot.yaml")
    assert result.estimates["max_linear_mps"][:2] == (0.3, "lower_bound")
    assert result.estimates["max_angular_radps"][:2] == (1.0, "lower_bound")
    assert result.values.keys().isdisjoint(["max_reverse_mps", "range_m", "lidar_x_m", "radius_m"])
    text = result.path.read_text()
    assert "max_linear_mps: 0.3  # lower bound" in text
    assert "# max_reverse_mps:  # not observed: the robot never drove in reverse" in text
    # A stated value overrides a lower bound, but not a measurement.
    merged = calibrate(path, tmp_path / "merged.yaml", robot="jackal")
    assert load_robot(merged.path).footprint == load_robot("jackal").footprint
    assert merged.robot.max_linear_mps == 2
    assert merged.robot.max_linear_accel_mps2 == pytest.approx(0.9, rel=0.15)


@pytest.mark.slow
def test_smooth_commands_give_lower_bounds_on_acceleration(tmp_path):
    times = np.arange(600) / 10
    commands = np.column_stack([times, 0.15 * np.sin(times / 2), 0 * times])
    odometry = simulate_odometry(BASE, commands, np.random.default_rng(0))
    estimates = calibrate(write_bag(tmp_path, commands, odometry)).estimates
    assert estimates["max_linear_accel_mps2"].status == "lower_bound"
    assert 0.05 < estimates["max_linear_accel_mps2"].value < BASE.max_linear_accel_mps2
    assert estimates["max_angular_accel_radps2"].status == "unobserved"


@pytest.mark.slow
@pytest.mark.parametrize("braking_factor", [0.5, 3])
def test_the_lower_of_acceleration_and_braking_is_reported(tmp_path, braking_factor):
    result = calibrate(write_bag(tmp_path, *simulate_drive(Base(braking_factor=braking_factor))))
    expected = BASE.max_linear_accel_mps2 * min(braking_factor, 1)
    assert result.robot.max_linear_accel_mps2 == pytest.approx(expected, rel=0.15)


def test_commands_that_stop_with_a_watchdog(tmp_path, motion):
    commands = motion[0][motion[0][:, 0] % 10 < 7]
    odometry = simulate_odometry(Base(timeout_s=0.5), commands, np.random.default_rng(0))
    assert_recovered(calibrate(write_bag(tmp_path, commands, odometry)))


@pytest.mark.slow
def test_commands_that_are_sent_only_on_a_key_press(tmp_path, motion):
    commands, odometry = motion
    changes = commands[np.append(True, np.diff(commands[:, 1:], axis=0).any(axis=1))]
    with pytest.warns(Note, match="command timeout"):
        assert_recovered(calibrate(write_bag(tmp_path, changes, odometry)))


@pytest.mark.slow
@pytest.mark.parametrize("clock", ["offset", "unset", "jump", "jitter", "slow_simulator"])
def test_header_and_receive_times(tmp_path, motion, clock):
    commands, odometry = motion
    times = odometry[:, 0]
    rate = 2.5 if clock == "slow_simulator" else 1
    delays = np.random.default_rng(0).exponential(0.08, len(times)) * (clock == "jitter")
    stamps = {"offset": times - 3600.7, "unset": 0 * times, "jump": times + 500 * (times > 20)}
    with create_bag(tmp_path) as writer:
        write_motion(writer, commands * (rate, 1, 1), odometry[:0])
        for time, stamp, row in zip(
            rate * times + delays, stamps.get(clock, times), odometry, strict=True
        ):
            writer.write_odometry("/odom", time, row[1:4], row[4:], stamp)
    assert_recovered(calibrate(writer.path))


@pytest.mark.slow
@pytest.mark.parametrize("defect", ["no_twist", "no_pose", "world_frame", "stall", "nan"])
def test_defective_odometry(tmp_path, motion, defect):
    commands, odometry = motion[0], motion[1].copy()
    match defect:
        case "no_twist":
            odometry[:, 4:] = 0
        case "no_pose":
            odometry[:, 1:4] = 0
        case "world_frame":
            odometry[:, 4] *= np.cos(odometry[:, 3])
        case "stall":
            odometry[400:500, 4:] = 0
        case "nan":
            odometry[::50, 4] = math.nan
    assert_recovered(calibrate(write_bag(tmp_path, commands, odometry)))


@pytest.mark.parametrize(
    ("defect", "message"),
    [
        ("inverted", "angular velocity .* opposite sign"),
        ("motors_off", "no linear motion"),
        ("other_robot", "does not follow the commands"),
        ("zero_commands", "every command on '/cmd_vel' is zero"),
        ("no_odometry", "no topic of type nav_msgs/msg/Odometry"),
        ("short", "at least 20 over 5 s"),
    ],
)
def test_unusable_bags(tmp_path, motion, defect, message):
    commands, odometry = motion
    commands, odometry = {
        "inverted": (commands, odometry * (1, 1, -1, -1, 1, -1)),
        "motors_off": (commands, odometry * (1, 0, 0, 0, 0, 0)),
        "other_robot": (commands, simulate_drive(seed=1)[1]),
        "zero_commands": (commands * (1, 0, 0), odometry),
        "no_odometry": (commands, odometry[:0]),
        "short": (commands, odometry[:60]),
    }[defect]
    with pytest.raises(InputError, match=message):
        calibrate(write_bag(tmp_path, commands, odometry), tmp_path / "robot.yaml")
    assert not list(tmp_path.glob("robot*"))


@pytest.mark.slow
def test_two_robots_in_one_bag(tmp_path, motion):
    with create_bag(tmp_path) as writer:
        write_motion(writer, *simulate_drive(seed=1, duration_s=6), namespace="/a")
        write_motion(writer, *motion, namespace="/b")
        writer.write_twist("/b/cmd_vel_nav", 0, 1, 1)
    with pytest.raises(InputError, match=r"`cmd_vel=` to one of \['/a/cmd_vel', '/b/cmd_vel'\]"):
        calibrate(writer.path)
    with pytest.raises(InputError, match="`odom=` must be a topic of type"):
        calibrate(writer.path, odom="/b/cmd_vel")
    assert calibrate(writer.path, odom="b/odom").topics == ("/b/cmd_vel", "/b/odom", None)


def test_only_an_unedited_result_is_replaced(tmp_path, bag):
    path = tmp_path / "robot.yaml"
    calibrate(bag, path)
    calibrate(bag, path)
    edited = path.read_text() + "radius_m: 0.3\n"
    path.write_text(edited)
    with pytest.raises(InputError, match="not replaced"):
        calibrate(bag, path)
    assert path.read_text() == edited
    (tmp_path / "new-calibration.png").write_text("a user's file")
    with pytest.raises(InputError, match=r"new-calibration\.png"):
        calibrate(bag, tmp_path / "new.yaml")
