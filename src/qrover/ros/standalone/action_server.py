"""Nav2's `NavigateToPose` action, served where nav2_msgs is installed."""

import math
from collections.abc import Callable
from typing import Any

from geometry_msgs.msg import PoseStamped
from rclpy.action import ActionServer, CancelResponse
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.task import Future

try:
    from nav2_msgs.action import NavigateToPose
except ImportError:
    NavigateToPose = None


class NavigationAction:
    """Tracks the one action goal that is running.

    `start_goal` takes a PoseStamped. It calls `finish_goal` for the previous goal, and returns the
    reason for rejecting the new one, or "".
    """

    def __init__(self, node: Node, start_goal: Callable[[Any], str]) -> None:
        self._node, self._start_goal = node, start_goal
        self._handle: Any = None
        if NavigateToPose is not None:
            self._server = ActionServer(
                node,
                NavigateToPose,
                "navigate_to_pose",
                self._execute_goal,
                cancel_callback=lambda _: CancelResponse.ACCEPT,
            )

    async def _execute_goal(self, handle: Any) -> Any:
        error = self._start_goal(handle.request.pose)
        if not error:
            self._handle, self._start_time = handle, self._node.get_clock().now()
            self._outcome = Future(executor=self._node.executor)
            error = await self._outcome
        if handle.is_cancel_requested:
            handle.canceled()
        elif error:
            handle.abort()
        else:
            handle.succeed()
        result = NavigateToPose.Result()
        if hasattr(result, "error_msg"):  # Absent on Humble.
            result.error_msg = error
        return result

    def is_running(self) -> bool:
        return self._handle is not None

    def is_cancel_requested(self) -> bool:
        return self._handle is not None and bool(self._handle.is_cancel_requested)

    def finish_goal(self, error: str) -> None:
        """End the running goal, if any: it succeeds if `error` is empty."""
        if self._handle is not None:
            self._handle = None
            self._outcome.set_result(error)

    def publish_feedback(self, pose: PoseStamped, distance_m: float, speed_mps: float) -> None:
        if self._handle is None:
            return
        feedback = NavigateToPose.Feedback(current_pose=pose)
        feedback.navigation_time = (self._node.get_clock().now() - self._start_time).to_msg()
        if math.isfinite(distance_m):
            feedback.distance_remaining = float(distance_m)
            feedback.estimated_time_remaining = Duration(seconds=distance_m / speed_mps).to_msg()
        self._handle.publish_feedback(feedback)
