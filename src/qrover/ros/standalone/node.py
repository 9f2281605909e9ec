"""A ROS 2 node that drives a robot with a qrover navigator, which runs in a child process.

Start it on the distribution's Python: `python3 THIS_FILE --ros-args -r scan:=/base_scan`.

Subscribes: scan, odom, amcl_pose, goal_pose, goal_name, cancel_goal, map, keepout_filter_mask
Publishes:  cmd_vel, local_plan, ~/status
Serves:     navigate_to_pose, if nav2_msgs is installed
"""

import functools
import math
import signal
import sys
import time
from collections.abc import Sequence
from typing import Any

import rclpy
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import OccupancyGrid, Path
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import LaserScan
from std_msgs.msg import Empty, String

from qrover.ros.standalone.action_server import NavigationAction
from qrover.ros.standalone.inputs import LATCHED_QOS, SENSOR_QOS, InputFault, RobotInputs
from qrover.ros.standalone.localization import compose_poses, convert_pose
from qrover.ros.standalone.process import NavigatorProcess
from qrover.ros.standalone.velocity_output import VelocityOutput

# The run directory, the Python that has qrover, and the directory that holds that package.
EXPORTED_PATHS = ("", "", "")

_WATCHDOG_PERIOD_S = 0.05
_DISCOVERY_PERIOD_S = 0.5
_REPLY_WAIT_S = (
    0.05  # The executor waits this long for a command; the watchdog collects later ones.
)
_REPLY_TIMEOUT_S = 0.25  # A later command is stale, and the robot is stopped.
_HANG_TIMEOUT_S = 30.0  # The process is then restarted. Loading, which may compile, has no limit.
_RESTART_DELAY_S = 1.0
_CLOCK_TIMEOUT_S = 1.0  # Long enough for a slow simulator that publishes /clock at 10 Hz.
_SHUTDOWN_DELAY_S = 0.2  # For the middleware to deliver the last stop.


class StartupError(Exception):
    """The navigator cannot be loaded, so a restart would not help."""


class NavigatorNode(Node):
    """All methods run on the executor's thread, and none blocks for over `_REPLY_WAIT_S`."""

    def __init__(self) -> None:
        super().__init__("qrover")
        run, python, import_path = EXPORTED_PATHS
        interpreter = self._read_parameter("python", python)
        self._command = [
            interpreter,
            "-P",
            "-m",
            "qrover.ros.server",
            self._read_parameter("run", run),
        ]
        self._import_path = import_path if interpreter == python else ""
        self._global_frame = self._read_parameter("global_frame", "map")
        self._abort_timeout_s = self._read_parameter("abort_timeout", 30.0)
        self._inputs = RobotInputs(
            self, self._global_frame, self._read_parameter("input_timeout", 0.35)
        )
        self._output = VelocityOutput(self, self._read_parameter("cmd_vel_type", "auto"))
        self._action = NavigationAction(self, self._on_goal_pose)
        self._status_publisher = self.create_publisher(String, "~/status", LATCHED_QOS)
        self._path_publisher = self.create_publisher(Path, "local_plan", 1)

        self._goal: Sequence[float] | str | None = None
        self._goal_id = 0
        self._idle_status = "idle", ""  # How the last goal ended.
        self._status = ""
        self._robot: dict[str, float] | None = None  # From the first load.
        self._grids: dict[str, Any] = {}
        self._unsent_grids: set[str] = set()
        self._step_time = self._active_time = self._clock_time = 0.0  # On the node's clock.
        self._clock_advanced_at = self._restart_at = -math.inf  # On the monotonic clock.

        self.create_subscription(LaserScan, "scan", self._on_scan, SENSOR_QOS)
        self.create_subscription(PoseStamped, "goal_pose", self._on_goal_pose, 1)
        self.create_subscription(String, "goal_name", lambda name: self._set_goal(name.data), 1)
        self.create_subscription(
            Empty, "cancel_goal", lambda _: self._end_goal("idle", "canceled"), 1
        )
        for kind, topic in (("map", "map"), ("keepout", "keepout_filter_mask")):
            callback = functools.partial(self._on_grid, kind)
            self.create_subscription(OccupancyGrid, topic, callback, LATCHED_QOS)
        # These timers must run even if simulated time stops.
        steady_clock = Clock(clock_type=ClockType.STEADY_TIME)
        self.create_timer(_WATCHDOG_PERIOD_S, self._run_cycle, clock=steady_clock)
        self.create_timer(_DISCOVERY_PERIOD_S, self._output.update_type, clock=steady_clock)
        self._process: NavigatorProcess | None = None

    def _read_parameter(self, name: str, default: Any) -> Any:
        # Dynamic typing lets `-p abort_timeout:=60` stand for 60.0.
        descriptor = ParameterDescriptor(read_only=True, dynamic_typing=True)
        value = self.declare_parameter(name, default, descriptor).value
        is_number = isinstance(value, (int, float))
        if isinstance(default, float) and not (is_number and value > 0):
            raise StartupError(f"parameter {name} must be a positive number, got {value!r}")
        return type(default)(value)

    def _on_scan(self, scan: Any) -> None:
        self._inputs.add_scan(scan)
        self._run_cycle()

    def _on_grid(self, kind: str, grid: Any) -> None:
        self._grids[kind] = grid
        self._unsent_grids.add(kind)

    def _on_goal_pose(self, message: Any) -> str:
        """Start driving to a PoseStamped. Return the reason if it is rejected, or else ""."""
        frame, rotation = (
            self._inputs.locate_frame(message.header.frame_id),
            message.pose.orientation,
        )
        pose = convert_pose(message.pose.position, rotation)
        if frame is None or not math.isfinite(sum(pose)):
            reason = (
                f"goal {pose} in frame {message.header.frame_id!r} cannot be located on the map"
            )
            self._end_goal("no_path", reason)
            return reason
        has_heading = any((rotation.x, rotation.y, rotation.z, rotation.w))
        self._set_goal(compose_poses(frame, pose)[: 3 if has_heading else 2])
        return ""

    def _set_goal(self, goal: Sequence[float] | str) -> None:
        self._action.finish_goal("preempted by a new goal")
        self._goal, self._goal_id = goal, self._goal_id + 1
        self._active_time, self._status = self._inputs.get_time(), ""

    def _end_goal(self, status: str, message: str) -> None:
        """Stop, and report `status` until the next goal."""
        self._stop_robot(status, message)
        self._action.finish_goal("" if status == "arrived" else message)
        self._goal, self._goal_id = None, self._goal_id + 1
        self._idle_status = status, message

    def _stop_robot(self, status: str, message: str) -> None:
        if self._goal is None:
            self._output.publish_stop()
        else:
            self._output.publish_velocity(0.0, 0.0)
        self._publish_status(status, message)

    def _publish_status(self, status: str, message: str) -> None:
        text = f"{status}: {message}" if message else status
        if text.partition(":")[0] != self._status.partition(":")[0]:
            self.get_logger().info(text)
        if text != self._status:
            self._status_publisher.publish(String(data=text))
        self._status = text

    def _run_cycle(self) -> None:
        """Handle a reply, then send the next request, or stop the robot if anything is wrong."""
        now = self._inputs.get_time()
        if self._action.is_cancel_requested():
            self._end_goal("idle", "canceled")
        if self._action.is_running() and now - self._active_time > self._abort_timeout_s:
            self._end_goal("idle", f"aborted after {self._abort_timeout_s:g} s of {self._status}")
        try:
            process = self._supervise_process()
            self._check_clock(now)
            self._inputs.check_freshness()
            if not self._output.is_advertised():
                raise InputFault("starting", f"nothing subscribes to {self._output.topic}")
            if process.request is None:
                self._send_request(process, now)
        except InputFault as fault:
            self._stop_robot(*fault.args)

    def _check_clock(self, now: float) -> None:
        if now != self._clock_time:
            self._clock_time, self._clock_advanced_at = now, time.monotonic()
        if time.monotonic() - self._clock_advanced_at > _CLOCK_TIMEOUT_S:
            raise InputFault("sensor_fault", "use_sim_time is set, but /clock does not advance")

    def _supervise_process(self) -> NavigatorProcess:
        """Return the process once it has loaded, or raise `InputFault`. Restart it if it fails."""
        if self._process is None:
            if time.monotonic() < self._restart_at:
                raise InputFault(*self._idle_status)
            self._process = self._start_process()
        process = self._process
        if exchange := process.poll_reply():
            self._handle_reply(*exchange)
        is_loading = process.request is not None and process.request["type"] == "load"
        is_hung = not is_loading and process.get_wait_time() > _HANG_TIMEOUT_S
        if is_hung or process.has_failed():
            if self._robot is None:
                raise StartupError(f"{' '.join(self._command)} exited before it was ready")
            # The goal is dropped, so that the robot does not set off again by itself.
            cause = "hung" if is_hung else "exited"
            self._end_goal("controller_fault", f"the navigator process {cause}; set the goal again")
            process.close()
            self._process, self._restart_at = None, time.monotonic() + _RESTART_DELAY_S
            raise InputFault(*self._idle_status)
        if is_loading:
            self._active_time = self._inputs.get_time()
            raise InputFault("starting", "loading the navigator")
        if process.get_wait_time() > _REPLY_TIMEOUT_S:
            raise InputFault("controller_fault", f"no command for {_REPLY_TIMEOUT_S:g} s")
        return process

    def _start_process(self) -> NavigatorProcess:
        try:
            process = NavigatorProcess(self._command, self._import_path)
        except OSError as error:
            raise StartupError(
                f"cannot start {self._command[0]}: {error.strerror}; set the parameter python to "
                "an interpreter that has qrover"
            ) from None
        self.get_logger().info(f"started the navigator process, pid {process.pid}")
        self._unsent_grids = set(self._grids)
        return process

    def _send_request(self, process: NavigatorProcess, now: float) -> None:
        assert self._robot is not None
        if self._unsent_grids:
            kind = self._unsent_grids.pop()
            info, cells = self._grids[kind].info, self._grids[kind].data
            origin = convert_pose(info.origin.position, info.origin.orientation)
            header = {"width": info.width, "resolution": info.resolution, "origin": origin}
            process.send_request({"type": kind, **header}, cells.tobytes())
            return
        # Each scan starts a step. Between the scans of a slow lidar, the control period does.
        is_due = abs(now - self._step_time) > 1.2 * self._robot["control_period_s"]
        if is_due or (self._inputs.has_new_scan() and now != self._step_time):
            state, ranges = self._inputs.read_state()
            goal = {"goal": self._goal, "goal_id": self._goal_id}
            process.send_request({"type": "step", **state, **goal}, ranges)
            self._step_time = now
            if exchange := process.poll_reply(_REPLY_WAIT_S):
                self._handle_reply(*exchange)

    def _handle_reply(self, request: dict[str, Any], reply: dict[str, Any], delay_s: float) -> None:
        if request["type"] == "load":
            if "error" in reply:
                raise StartupError(reply["error"])
            self._robot = reply
        elif "error" in reply:
            self._stop_robot("controller_fault", reply["error"])
        elif request["type"] == "step" and request["goal_id"] == self._goal_id:
            if "goal_error" in reply:
                self._end_goal("no_path", reply["goal_error"])
            elif reply["status"] == "arrived":
                self._end_goal("arrived", "")
            elif reply["status"] == "idle" and not reply["message"]:
                self._stop_robot(*self._idle_status)
            elif reply["status"] != "active":
                self._stop_robot(reply["status"], reply["message"])
            elif delay_s <= _REPLY_TIMEOUT_S:
                self._publish_command(request, reply)

    def _publish_command(self, request: dict[str, Any], reply: dict[str, Any]) -> None:
        assert self._robot is not None
        self._inputs.check_freshness()
        self._output.publish_velocity(reply["linear"], reply["angular"])
        self._active_time = request["time"]
        self._publish_status("active", reply["message"])
        if self._action.is_running():
            pose = self._build_pose(*request["pose"])
            self._action.publish_feedback(pose, reply["distance"], self._robot["max_linear_mps"])
        if self._path_publisher.get_subscription_count():
            poses = [self._build_pose(*each) for each in reply["path"]]
            self._path_publisher.publish(Path(header=self._build_pose(0, 0).header, poses=poses))

    def _build_pose(self, x: float, y: float, heading: float = 0.0) -> PoseStamped:
        message = PoseStamped()
        message.header.stamp = self.get_clock().now().to_msg()
        message.header.frame_id = self._global_frame
        message.pose.position.x, message.pose.position.y = float(x), float(y)
        orientation = message.pose.orientation
        orientation.z, orientation.w = math.sin(heading / 2), math.cos(heading / 2)
        return message

    def shut_down(self) -> None:
        self._end_goal("idle", "the node has shut down")
        if self._process is not None:
            self._process.close()
        time.sleep(_SHUTDOWN_DELAY_S)


def main() -> int:
    # rclpy's own handlers would close the context before the last stop could be published.
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    received_signals: list[int] = []
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), lambda number, _: received_signals.append(number))
    node, executor = None, SingleThreadedExecutor()
    try:
        node = NavigatorNode()
        executor.add_node(node)
        while not received_signals:
            executor.spin_once()  # The watchdog bounds the wait.
    except (StartupError, ValueError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2
    finally:
        if node is not None:
            node.shut_down()
            node.destroy_node()
        rclpy.shutdown()
    return 0


if __name__ == "__main__":
    sys.exit(main())
