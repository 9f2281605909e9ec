"""Tracking people, the models of passing them, and driving among them."""

import math

import numpy as np
import pytest

from qrover.control.eikonal import solve_travel_times, trace_descent
from qrover.control.people_model import PERSONAL_SPACE_M, PeopleModel, limit_speed, predict_stop
from qrover.robot.dynamics import MotionState

MODEL = PeopleModel(
    robot_radius=0.2,
    max_speed=2.0,
    margin=0.05,
    reaction_time=0.2,
    braking_factor=0.25,
    latency=0.1,
    clearance=0.2,
    weight=1.0,
    standing_weight=1.0,
)
PERSON_RADIUS = 0.25


class Walker:
    """Paces between two points, and stops rather than come into the robot's braking zone."""

    def __init__(self, simulation, start, end, speed=0.8):
        self.simulation, self.speed = simulation, speed
        self.position, self.start, self.end = complex(*start), complex(*start), complex(*end)
        self.take_step()

    def take_step(self):
        simulation = self.simulation
        robot, state = simulation.robot, simulation.state
        if abs(self.end - self.position) < 0.1:
            self.start, self.end = self.end, self.start
        direction = (self.end - self.position) / abs(self.end - self.position)
        position = self.position + direction * self.speed * simulation.period
        braking = abs(state.linear) * (0.4 + abs(state.linear) / (2 * robot.max_linear_accel_mps2))
        keep_out = robot.radius_m + PERSON_RADIUS + PERSONAL_SPACE_M + braking
        center = complex(*state[:2])
        if abs(position - center) >= min(keep_out, abs(self.position - center)):
            self.position = position
        simulation.discs = [(self.position.real, self.position.imag, PERSON_RADIUS)]


def test_travel_times_are_distances_round_an_obstacle():
    costs, times = np.ones((41, 41)), np.full((41, 41), np.inf)
    times[20, 5], costs[10:31, 20] = 0, np.inf
    solve_travel_times(costs, times)
    rows, columns = np.indices(times.shape)
    expected = np.hypot(rows - 20, columns - 5)
    np.testing.assert_allclose(times[1:-1, 1:20], expected[1:-1, 1:20], atol=1.1)
    assert times[20, 35] == pytest.approx(2 * math.hypot(15, 11), rel=0.06)
    route = np.empty((80, 2))
    route = route[: trace_descent((0.0, 0.0, 1.0), times, 35.0, 20.0, route)]
    assert route[-1].tolist() == [5, 20]
    assert np.isfinite(costs[route[:, 1].astype(int), route[:, 0].astype(int)]).all()


@pytest.mark.parametrize(
    ("position", "linear", "expected"),
    [
        ((0.95, 0), 2.0, 1.0),  # A gap of 0.45 m, and 1.0 × (0.2 + 1.0 × 0.25) = 0.45.
        ((0.95, 0), 0.5, 0.5),
        ((0.95, 0), -2.0, -2.0),
        ((0.45, 0), 2.0, 0.0),
        ((0, 0.55), 2.0, 2.0),
        ((0.725 / 2, 0.725 * math.sqrt(3) / 2), 2.0, 1.0),  # Half the gap, at 60°.
    ],
)
def test_speed_limit_stops_the_robot_before_a_half_plane(position, linear, expected):
    people, state = np.array([[*position, PERSON_RADIUS, 0, 0]]), MotionState(0, 0, 0, 0, 0)
    assert limit_speed(MODEL, people, people[:, :2], state, linear) == pytest.approx(expected)


@pytest.mark.parametrize(("velocity", "stops"), [((-1, 0), True), ((0, 1), False), ((0, 0), True)])
def test_only_a_person_in_the_way_is_predicted_to_stop(velocity, stops):
    route, person = np.arange(40)[:, None] * (0.1, 0), np.array([3, 0, PERSON_RADIUS, *velocity])
    assert predict_stop(MODEL, person, route, 0.0, 0.0, 1.0) == stops
    if velocity == (-1, 0):  # They meet 0.45 + 0.15 + 0.55 m apart, about the midpoint.
        assert person[0] == pytest.approx(1.5 + 1.15 / 2, abs=0.1)


@pytest.mark.parametrize("robot", ["turtlebot4", "jackal"])
def test_robot_passes_an_oncoming_person_without_stopping(robot, create_simulation, draw_map):
    simulation = create_simulation(draw_map(9, 4), robot, (1, 2, 0))
    simulation.set_goal(8, 2)
    simulation.run_until("arrived", 20, Walker(simulation, (7, 2), (0.5, 2)).take_step)
    assert min(state.linear for state in simulation.states if 2 < state.x < 7) > 0.1


@pytest.mark.parametrize("robot", ["turtlebot4", "jackal"])
def test_robot_lets_a_person_out_of_a_dead_end(robot, create_simulation, draw_map):
    grid_map = draw_map(6, 4, [(4.4, 0, 6, 1.5), (4.4, 2.5, 6, 4)])
    simulation = create_simulation(grid_map, robot, (3, 2, 0))
    simulation.set_goal(5.4, 2)
    simulation.run_until("arrived", 45, Walker(simulation, (5.6, 2), (0.5, 2)).take_step)


@pytest.mark.parametrize("start_x", [3.2, 3.6, 4.0, 4.4])
def test_fast_robot_can_stop_for_a_person_who_cuts_in(start_x, create_simulation, draw_map):
    """The person walks up beside the route and pauses, then sets off across it, ahead."""
    simulation = create_simulation(draw_map(9, 6), "jackal", (0.6, 3, 0))
    position, direction = complex(5, 4.6), None

    def move_person():
        nonlocal position, direction
        offset = position - complex(*simulation.state[:2])
        if direction is None and simulation.state.x > start_x:
            direction = -1j * offset / abs(offset)  # Perpendicular to the line of sight.
        if direction is None:
            position = complex(5, max(position.imag - 0.1, 3.6))
        elif (direction.conjugate() * offset).real > -1e-9 and position.imag > 1:
            position += 0.12 * direction
        simulation.discs = [(position.real, position.imag, PERSON_RADIUS)]

    simulation.set_goal(8.3, 3)
    simulation.run_until("arrived", 15, move_person)


def test_person_at_the_edge_of_the_blind_zone_is_remembered(create_simulation, draw_map):
    simulation = create_simulation(draw_map(5, 4), "turtlebot3", (1, 2, 0))
    surface_x = 1 + simulation.robot.range_min_m + 0.02
    for distance in [*np.linspace(1.2, 0, 16), 0, 0]:
        simulation.discs = [(surface_x + PERSON_RADIUS + distance, 2, PERSON_RADIUS)]
        simulation.step()
    points = simulation.navigator.obstacle_points
    assert np.hypot(*(points - (surface_x, 2)).T).min(initial=1) < 0.06
