"""A Matplotlib window in which a navigator drives in simulation, controlled by the mouse."""

import math
from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase, MouseButton
from matplotlib.patches import Circle, Polygon

from qrover.control.navigator import Navigator
from qrover.core.errors import InputError
from qrover.reports.animation import GOAL_COLOR
from qrover.reports.map_image import build_palette
from qrover.reports.map_plot import plot_grid
from qrover.reports.navigator_scene import OBSTACLE_COLOR, ROBOT_COLOR, compute_outline, crop_scene
from qrover.tasks.point_goal.task import PointGoal

_OBSTACLE_RADIUS_M = 0.2
_MAX_TRAIL_POINTS = 3000
_INSTRUCTIONS = "Click to set the goal; right-click to drop an obstacle"


class DriveWindow:
    """Draws on `axes` and handles its clicks. `simulate_step` advances one control period."""

    def __init__(
        self, axes: Axes, task: PointGoal, navigator: Navigator, start: tuple[float, ...], seed: int
    ) -> None:
        self.navigator, self._axes, self._robot = navigator, axes, task.robot
        self.simulator = task.create_simulator(task.create_scenario(start, start[:2]), seed)
        self._trail, self._notice = [self.simulator.pose[:2]], ""
        grid, indices = crop_scene(task)
        plot_grid(axes, grid, build_palette()[indices])
        axes.set_xlabel(f"x (m)\n{_INSTRUCTIONS}")
        self._goal = Circle(
            (0, 0), task.robot.arrival_m, color=GOAL_COLOR, alpha=0.6, visible=False
        )
        self._body = Polygon(compute_outline(task.robot), color=ROBOT_COLOR, zorder=3)
        axes.add_patch(self._goal)
        axes.add_patch(self._body)
        [self._trail_line] = axes.plot([], [], color=ROBOT_COLOR, linewidth=1, alpha=0.6)
        [self._plan_line] = axes.plot([], [], color=GOAL_COLOR, linewidth=2)
        [self._heading_line] = axes.plot([], [], color="white", linewidth=1.5, zorder=4)
        axes.figure.canvas.mpl_connect("button_press_event", self._handle_click)
        self.simulate_step()

    def simulate_step(self) -> None:
        """Simulate one control period, and redraw."""
        simulator = self.simulator
        if simulator.has_collided:
            title = "collision; close the window to start again"
        else:
            command = self.navigator.compute_command(**simulator.read_sensors())
            simulator.step(command.linear, command.angular)
            title = (
                f"{command.status}, {command.linear:z.2f} m/s\n{self._notice or command.message}"
            )
        x, y, heading = simulator.pose
        self._trail = [*self._trail[-_MAX_TRAIL_POINTS:], (x, y)]
        self._trail_line.set_data(*np.transpose(self._trail))
        self._plan_line.set_data(*self.navigator.predicted_path.T)
        self._body.set_xy(compute_outline(self._robot, simulator.pose))
        dx, dy = 0.7 * self._robot.radius_m * np.array([math.cos(heading), math.sin(heading)])
        self._heading_line.set_data([x, x + dx], [y, y + dy])
        self._axes.set_title(title, loc="left", fontsize=10, parse_math=False)
        self._axes.figure.canvas.draw_idle()

    def _handle_click(self, event: Any) -> None:
        if (
            event.inaxes is not self._axes or event.canvas.widgetlock.locked()
        ):  # Zooming or panning.
            return
        position, self._notice = (event.xdata, event.ydata), ""
        if event.button == MouseButton.LEFT:
            self._set_goal(position)
        elif event.button == MouseButton.RIGHT:
            self._add_obstacle(position)

    def _set_goal(self, position: tuple[float, float]) -> None:
        try:
            self.navigator.set_goal(*position)
        except InputError as error:
            self._notice = str(error)
        self._goal.set(center=position, visible=self.navigator.goal is not None)

    def _add_obstacle(self, position: tuple[float, float]) -> None:
        robot, speed = self._robot, abs(self.simulator.velocity[0])
        reaction_time = 2 * (robot.latency_s + robot.control_period_s)
        stopping_distance = speed * (reaction_time + speed / (2 * robot.max_linear_accel_mps2))
        gap = math.dist(position, self.simulator.pose[:2]) - _OBSTACLE_RADIUS_M - robot.radius_m
        if gap < stopping_distance + 0.05:
            self._notice = "the obstacle would be within the robot's stopping distance"
        else:
            self.simulator.add_obstacle(*position, _OBSTACLE_RADIUS_M)
            self._axes.add_patch(Circle(position, _OBSTACLE_RADIUS_M, color=OBSTACLE_COLOR))


def check_display() -> None:
    """Raise `InputError` unless Matplotlib can open a window."""
    figure = pyplot.figure()
    canvas_class: type[FigureCanvasBase] = type(figure.canvas)
    pyplot.close(figure)
    if canvas_class.required_interactive_framework is None:
        raise InputError(
            f"Matplotlib cannot open a window with the backend {pyplot.get_backend()!r}; it needs "
            "a display and Tk or Qt. Give `goal=` to simulate one episode without a window"
        )


def open_window(task: PointGoal, navigator: Navigator, start: tuple[float, ...], seed: int) -> None:
    """Drive in real time until the user closes the window."""
    figure, axes = pyplot.subplots(num="qrover drive", figsize=(9, 7.5))
    window = DriveWindow(axes, task, navigator, start, seed)
    timer = figure.canvas.new_timer(round(1000 * task.robot.control_period_s))
    timer.add_callback(window.simulate_step)
    timer.start()
    pyplot.show()
