"""The solver against value iteration over the same transition costs."""

import heapq
import math

import numba
import numpy as np
import pytest

from qrover.control.clearance_cost import create_clearance_cost
from qrover.control.global_planner import GlobalPlanner
from qrover.control.goals import GoalRegion
from qrover.control.landmark import compute_landmark_costs
from qrover.control.lattice import INFINITE_COST, compute_transition_cost, create_lattice
from qrover.control.motion_model import ACTION_COUNT, HEADING_COUNT, learn_motion_model
from qrover.control.obstacle_field import add_squares, create_field
from qrover.control.priority_queue import pop_entry, push_entry
from qrover.robot.footprint import create_footprint
from qrover.robot.spec import load_robot

GOAL = GoalRegion(3.2, 0.8, math.nan, 0.1, 0.1, 0.1)
START = 0.8, 0.8, 0.0


def make_field():
    return create_field(0.0, 0.0, (106, 121), 0.1 / 3, 0.7)


def make_lattice(name, field):
    robot = load_robot(name)
    model = learn_motion_model(robot, 0.1)
    cost = create_clearance_cost(0.035, 0.2, 1.0, model.tracking_error, robot.max_linear_mps)
    return create_lattice(field, create_footprint(robot), cost, model)


def make_wall(bottom, top):
    y = np.arange(bottom, top, 0.03)
    return np.column_stack([np.full(len(y), 2.0), y])


@numba.njit
def tabulate_costs(lattice):
    costs = np.empty((len(lattice.factors), ACTION_COUNT))
    for state, action in np.ndindex(costs.shape):
        costs[state, action] = compute_transition_cost(lattice, state, action)
    return costs


def iterate_values(lattice):
    costs = tabulate_costs(lattice)
    costs[costs == INFINITE_COST] = np.inf
    states = np.arange(len(costs))
    successors = (states[:, None] + lattice.successor_offsets[states % HEADING_COUNT]) % len(costs)
    values = np.full((lattice.row_count, lattice.column_count, HEADING_COUNT), np.inf)
    values[8, 32], flat = 0, values.reshape(-1)
    while (
        updated := np.minimum(flat, (costs + flat[successors]).min(axis=1))
    ).tobytes() != flat.tobytes():
        flat[:] = updated
    return values / 1000


@pytest.mark.parametrize("robot", ["turtlebot4", "jackal"])
def test_solved_and_repaired_values_equal_value_iteration(robot):
    field, costs = make_field(), []
    lattice = make_lattice(robot, field)
    landmark_costs = compute_landmark_costs(lattice, field, GOAL, *START[:2])
    planner = GlobalPlanner(lattice, landmark_costs, GOAL, *START[:2])
    # A wall appears, grows until it closes the way, and is removed again.
    for top in (0.1, 2.0, 3.5, 0.1):
        field.squared[:] = make_field().squared
        add_squares(field, make_wall(0, top), 0.0)
        planner.invalidate_costs(make_wall(0, 3.5))
        while not planner.update(*START, 500)[0]:
            pass
        costs.append(planner.get_guidance(1.0).cost_to_go)
        expected = iterate_values(lattice)
        assert costs[-1] == pytest.approx(expected[8, 8, :2].min())
        np.testing.assert_allclose(planner.solve_all().values, expected, rtol=1e-6)
    assert 1.3 * costs[0] < costs[1] < costs[2] == math.inf
    assert costs[3] == pytest.approx(costs[0], rel=0.05)


@pytest.mark.parametrize("robot", ["turtlebot4", "jackal"])
def test_landmark_costs_are_a_close_lower_bound(robot):
    field = make_field()
    add_squares(field, make_wall(0, 2.0), 0.0)
    lattice = make_lattice(robot, field)
    start = GOAL._replace(x=START[0])  # The landmark is at the goal, and searches past the start.
    bounds = compute_landmark_costs(lattice, field, start, GOAL.x, GOAL.y) / 1000
    expected = iterate_values(lattice).min(axis=2)
    bounds = bounds.reshape(expected.shape)
    beside_wall = slice(18, 23)  # There a move's midpoint is much cheaper than its end.
    assert np.delete(bounds <= expected, beside_wall, axis=1).all()
    assert bounds[8, 8] > max(0.6 * expected[8, 8], 1.5 * 2.4 / load_robot(robot).max_linear_mps)


def test_heap_pops_in_ascending_order():
    heap, expected = np.zeros(601, np.int64), []
    for entry in np.random.default_rng(0).integers(100, size=600).tolist():
        if entry % 3 or not expected:
            push_entry(heap, entry)
            heapq.heappush(expected, entry)
        else:
            assert pop_entry(heap) == heapq.heappop(expected)


def test_motion_model_reflects_limits_and_slip():
    robot = load_robot("turtlebot4")
    model = learn_motion_model(robot, 0.1)
    assert model.durations[:3, 0] == pytest.approx(np.sqrt([1, 5, 2]) * 0.1 / 0.46, rel=0.03)
    quarter_turn = math.pi / 2 / 1.9 + 1.9 / (2 * 3.0)
    assert model.durations[0, 3] == pytest.approx(quarter_turn / 4, rel=0.03)
    slippery = learn_motion_model(robot.model_copy(update={"slip": 0.2}), 0.1)
    assert slippery.tracking_error > 1.5 * model.tracking_error
