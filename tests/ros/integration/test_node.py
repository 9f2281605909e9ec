"""The exported node under real rclpy, against a simulated robot in this process.

.ci/ros runs this file on the Python that has rclpy. Elsewhere it is skipped.
"""

import bisect
import math
import os
import re
import signal
import statistics
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

if "NAV2_MSGS_PATH" not in os.environ:
    pytest.skip("run .ci/ros to test the node under rclpy", allow_module_level=True)

import numpy as np
import rclpy
from action_msgs.msg import GoalStatus
from geometry_msgs.msg import TwistStamped
from nav2_msgs.action import NavigateToPose
from rclpy.action import ActionClient
from simulated_robot import RESOLUTION_M, WALLS, SimulatedRobot, rasterize_rectangles
from std_msgs.msg import Empty, String

LEFT, RIGHT = 1 + 1.5j, 4 + 1.5j  # The unmapped box lies between them.
STOP_TIMEOUT_S = 0.5
ARRIVAL_M = 0.27


@pytest.fixture(scope="module")
def node_file(tmp_path_factory):
    directory = tmp_path_factory.mktemp("export")
    pixels = np.where(rasterize_rectangles(WALLS), 0, 254).astype(np.uint8)[::-1]
    (directory / "room.pgm").write_bytes(b"P5 %d %d 255\n" % pixels.shape[::-1] + pixels.tobytes())
    (directory / "room.yaml").write_text(
        f"image: room.pgm\nresolution: {RESOLUTION_M}\norigin: [0, 0, 0]\n"
        "negate: 0\noccupied_thresh: 0.65\nfree_thresh: 0.196\n"
    )
    (directory / "goals.yaml").write_text("dock: [1, 1.5]\n")
    for arguments in (
        "train room.yaml --robot turtlebot4 --goals goals.yaml --out run",
        "export run --to ros2 --force",
    ):
        command = [os.environ["QROVER_PYTHON"], "-m", "qrover", *arguments.split()]
        subprocess.run(command, cwd=directory, check=True)
    rclpy.init()
    yield directory / "qrover_node.py"
    rclpy.shutdown()


@contextmanager
def start_node(node_file, namespace, *parameters, has_stand_ins=False, **robot_options):
    """Yield the robot and the node, once the node is idle."""
    stand_ins = os.environ["NAV2_MSGS_PATH"], str(Path(__file__).with_name("tf2_stand_in"))
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(stand_ins if has_stand_ins else ())}
    command = [sys.executable, node_file, "--ros-args", "-r", f"__ns:={namespace}"]
    command += ["-r", "scan:=base_scan", *(part for each in parameters for part in ("-p", each))]
    log_path = node_file.with_name(f"{namespace[1:]}.log")
    with (
        log_path.open("w") as log,
        closing(SimulatedRobot(namespace, **robot_options)) as robot,
        subprocess.Popen(command, env=environment, stderr=log) as process,
    ):

        def get_child_pid():
            return int(re.findall(r"pid (\d+)", log_path.read_text())[-1])

        try:
            robot.wait_until(lambda: robot.status == "idle" or process.poll() is not None, 300)
            assert process.poll() is None
            yield robot, SimpleNamespace(process=process, get_child_pid=get_child_pid)
        finally:
            process.terminate()
            print(log_path.read_text())
    assert robot.min_gap_m > 0
    assert "Traceback" not in log_path.read_text()


@pytest.fixture(scope="module")
def shared_system(node_file):
    with start_node(node_file, "/plain") as system:
        yield system


@pytest.fixture
def system(shared_system):
    """The robot and the node; the robot is at rest and the node is ready."""
    robot, _ = shared_system
    robot.muted_topics.clear()
    robot.run_for(0.3)
    robot.publish_message("cancel_goal", Empty())
    robot.wait_until(lambda: robot.status == "idle: canceled" and not robot.velocity.any())
    return shared_system


def drive_to(robot, position, heading):
    robot.publish_message("goal_pose", robot.build_goal(position, heading))
    robot.wait_for_status("active")
    robot.wait_for_status("arrived")
    robot.wait_until(lambda: not robot.velocity.any())
    assert abs(robot.position - position) < ARRIVAL_M
    assert abs(math.remainder(robot.heading - heading, math.tau)) < math.radians(10)


def get_farther_end(robot):
    return max(LEFT, RIGHT, key=lambda end: abs(end - robot.position))


def start_driving(robot):
    robot.publish_message("goal_pose", robot.build_goal(get_farther_end(robot)))
    robot.wait_until(lambda: robot.velocity[0] > 0.1 and robot.commands[-1][1] > 0.1)


def assert_stops(robot, fault_time):
    """Every command from 0.5 s after `fault_time` is zero, and so is the last one before then."""
    robot.run_for(1.2)
    deadline_index = bisect.bisect(robot.commands, (fault_time + STOP_TIMEOUT_S,))
    assert {command[1:] for command in robot.commands[deadline_index - 1 :]} == {(0, 0)}


def test_reaches_two_goals_around_an_unmapped_box(system):
    robot, _ = system
    drive_to(robot, RIGHT, math.pi / 2)
    times = [command[0] for command in robot.commands]
    delays = [
        times[bisect.bisect(times, each)] - each
        for each in robot.scan_times
        if times[0] < each < times[-1] - 2
    ]
    print(f"\nscan to cmd_vel: median {1000 * statistics.median(delays):.1f} ms")
    assert statistics.median(delays) < 0.015
    robot.subscribe_to_path()
    robot.publish_message("goal_name", String(data="dock"))
    robot.wait_until(lambda: robot.path and len(robot.path.poses) > 1)
    start = robot.path.poses[0].pose.position
    assert robot.path.header.frame_id == "map"
    assert abs(complex(start.x, start.y) - robot.position) < 0.5
    robot.wait_for_status("arrived")
    assert abs(robot.position - LEFT) < ARRIVAL_M
    assert robot.min_gap_m > 0
    # An idle node leaves cmd_vel to teleoperation.
    robot.run_for(2)
    assert robot.commands[-1][0] < time.monotonic() - 0.5


@pytest.mark.parametrize("topic", ["base_scan", "odom"])
def test_stops_when_an_input_stops_and_resumes(system, topic):
    robot, _ = system
    start_driving(robot)
    robot.muted_topics.add(topic)
    assert_stops(robot, robot.last_publish_times[topic])
    assert robot.status.startswith(f"sensor_fault: no message on /plain/{topic}")
    robot.muted_topics.clear()
    robot.wait_until(lambda: any(robot.commands[-1][1:]))


def test_stops_while_the_child_hangs(system):
    robot, node = system
    start_driving(robot)
    os.kill(node.get_child_pid(), signal.SIGSTOP)
    try:
        assert_stops(robot, time.monotonic())
        assert robot.status.startswith("controller_fault")
    finally:
        os.kill(node.get_child_pid(), signal.SIGCONT)
    robot.wait_for_status("active")


def test_stops_when_the_child_is_killed_and_waits_for_a_new_goal(system):
    robot, node = system
    start_driving(robot)
    os.kill(node.get_child_pid(), signal.SIGKILL)
    kill_time = time.monotonic()
    robot.wait_for_status("starting")
    robot.wait_for_status("controller_fault: the navigator process exited")
    assert_stops(robot, kill_time)
    start_driving(robot)


@pytest.mark.parametrize(
    ("position", "frame", "message"),
    [(50 + 1j, "map", "must be on the map"), (LEFT, "camera", "frame 'camera'")],
)
def test_an_invalid_goal_stops_the_robot(system, position, frame, message):
    robot, _ = system
    start_driving(robot)
    robot.publish_message("goal_pose", robot.build_goal(position, frame=frame))
    assert_stops(robot, time.monotonic())
    assert re.match(f"no_path: .*{message}", robot.status)


def test_a_published_keepout_mask_and_map_apply(system):
    robot, _ = system
    goal = get_farther_end(robot)
    x = goal.real + (0.7 if goal == LEFT else -0.8)
    barrier = (x, 0, x + 0.1, 3)
    robot.publish_grid("keepout_filter_mask", [barrier])
    robot.run_for(0.5)
    robot.publish_message("goal_pose", robot.build_goal(goal))
    robot.wait_for_status("no_path")
    robot.publish_grid("keepout_filter_mask", WALLS)
    robot.wait_for_status("active")
    robot.publish_grid("map", [*WALLS, barrier])
    robot.wait_for_status("no_path")
    robot.publish_grid("map", WALLS)
    robot.wait_for_status("active")


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_simulated_time_stamped_commands_and_shutdown(node_file, signal_number):
    options = {"twist_type": TwistStamped, "uses_sim_time": True}
    namespace = f"/{signal_number.name.lower()}"
    with start_node(node_file, namespace, "use_sim_time:=true", **options) as (robot, node):
        start_driving(robot)
        assert 100 < robot.last_twist.header.stamp.sec < 1000
        robot.muted_topics.add("/clock")
        robot.wait_for_status("sensor_fault: use_sim_time", timeout_s=3)
        assert_stops(robot, time.monotonic())
        robot.muted_topics.clear()
        start_driving(robot)
        node.process.send_signal(signal_number)
        assert_stops(robot, time.monotonic())
        assert node.process.wait(10) == 0
        assert not Path(f"/proc/{node.get_child_pid()}").exists()


def test_tf_and_navigate_to_pose(node_file):
    options = {"has_stand_ins": True, "uses_tf": True}
    with start_node(node_file, "/nav2", "abort_timeout:=2", **options) as (robot, _):
        client, feedback = ActionClient(robot.node, NavigateToPose, "navigate_to_pose"), []
        robot.wait_until(client.server_is_ready)

        def wait_for(future):
            robot.wait_until(future.done)
            return future.result()

        def send_goal(position):
            goal = NavigateToPose.Goal(pose=robot.build_goal(position))
            return wait_for(client.send_goal_async(goal, lambda m: feedback.append(m.feedback)))

        preempted = send_goal(1 + 2.3j)
        canceled = send_goal(RIGHT)
        assert wait_for(preempted.get_result_async()).status == GoalStatus.STATUS_ABORTED
        robot.wait_until(lambda: robot.velocity[0] > 0.1)
        canceled.cancel_goal_async()
        assert_stops(robot, time.monotonic())
        assert wait_for(canceled.get_result_async()).status == GoalStatus.STATUS_CANCELED

        feedback.clear()
        assert wait_for(send_goal(RIGHT).get_result_async()).status == GoalStatus.STATUS_SUCCEEDED
        assert abs(robot.position - RIGHT) < ARRIVAL_M
        assert feedback[0].distance_remaining > 2 > 0.3 > feedback[-1].distance_remaining
        assert feedback[-1].current_pose.pose.position.x == pytest.approx(4, abs=0.3)
        assert feedback[-1].navigation_time.sec > 3

        handle = send_goal(LEFT)
        robot.muted_topics.add("tf_stand_in")
        response = wait_for(handle.get_result_async())
        assert response.status == GoalStatus.STATUS_ABORTED
        assert "localization_fault" in response.result.error_msg
        client.destroy()


@pytest.mark.parametrize(
    ("parameter", "message"),
    [
        ("run:=/absent", "/absent"),
        ("python:=/absent", "an interpreter that has qrover"),
        ("cmd_vel_type:=stamped", "cmd_vel_type must be"),
        ("input_timeout:=-1", "input_timeout must be a positive number"),
    ],
)
def test_an_invalid_parameter_ends_the_node(node_file, parameter, message):
    command = [sys.executable, node_file, "--ros-args", "-p", parameter]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert result.returncode == 2
    assert re.search(f"^Error: .*{message}", result.stderr, re.MULTILINE)
