"""The obstacle field and the layers that scans update, against direct computation."""

import math

import numpy as np
import pytest

from qrover.control.localization import match_scan
from qrover.control.observation import View, create_observation
from qrover.control.obstacle_field import add_squares, compute_gap, create_field, get_distance
from qrover.control.obstacle_layer import ObstacleLayer
from qrover.control.static_layer import rasterize_keepout_mask
from qrover.control.tracking import ObstacleTracker
from qrover.robot.footprint import compute_signed_distances, create_footprint
from qrover.robot.laser_scan import LaserScan
from qrover.robot.spec import load_robot

SPACING = 0.03


def make_field(points=()):
    field = create_field(0.0, 0.0, (200, 200), SPACING, 0.7)
    add_squares(field, np.array(points, float).reshape(-1, 2), 0.0)
    return field


def observe_scan(simulation):
    """Return a scan's view and points, for a robot that faces along x."""
    scan, robot = simulation.measure_inputs()["scan"], simulation.robot
    observation = create_observation(scan, robot, create_footprint(robot), SPACING)
    view = View(*simulation.state[:3], observation.free_ranges, observation.range_max)
    return view, observation.points + simulation.state[:2]


def test_distance_is_a_tight_lower_bound():
    rng = np.random.default_rng(0)
    points = rng.uniform(1, 4, (80, 2))
    field = make_field(points)
    for position in rng.uniform(1, 4, (500, 2)):
        expected = min(np.linalg.norm(points - position, axis=1).min(), field.max_distance)
        assert (
            expected - SPACING / math.sqrt(2) <= get_distance(field, *position) <= expected + 1e-5
        )


def test_polygon_gap_is_a_tight_lower_bound():
    rng, footprint = np.random.default_rng(0), create_footprint(load_robot("jackal"))
    field = make_field([(3, 3)])
    for x, y, heading in rng.uniform((2.4, 2.4, -4), (3.6, 3.6, 4), (500, 3)):
        offset = complex(3 - x, 3 - y) * np.exp(-1j * heading)
        [expected] = compute_signed_distances(footprint.vertices, 0.0, [(offset.real, offset.imag)])
        if 0 < expected < 0.2:
            assert (
                expected - 0.02
                < compute_gap(field, footprint, x, y, heading, 0.2)
                < expected + 1e-3
            )


@pytest.mark.parametrize(
    ("mounting", "expected"),
    [({}, (0, 1)), ({"lidar_yaw_deg": 180}, (0, -1)), ({"lidar_upside_down": True}, (0, -1))],
)
def test_point_is_located_by_angle_and_mounting(mounting, expected):
    robot, ranges = load_robot(mounting), np.full(240, np.inf)
    ranges[180] = 1
    scan = LaserScan(ranges, -math.pi, math.tau / 240, 0.12, 3.5)
    observation = create_observation(scan, robot, create_footprint(robot), SPACING)
    np.testing.assert_allclose(observation.points, [expected], atol=1e-9)
    assert set(observation.free_ranges) == {1, 3.5}


def test_single_dropout_is_filled_but_a_long_run_is_unseen():
    robot, ranges = load_robot(None), np.full(360, 2.0)
    ranges[10] = ranges[90:110] = 0
    scan = LaserScan(ranges, 0, math.tau / 360, 0.12, 3.5)
    free_ranges = create_observation(scan, robot, create_footprint(robot), SPACING).free_ranges
    assert (free_ranges[20], free_ranges[200]) == (2, 0)


def test_field_equals_a_rebuilt_field_after_obstacles_leave(create_simulation, draw_map):
    simulation = create_simulation(draw_map(5, 5), "turtlebot4", (2.5, 2.5, 0))
    layer = ObstacleLayer(make_field(), 0.04)
    for time, discs in enumerate([[(3.5, 2.5, 0.2), (3.4, 3.1, 0.2)], [(3.4, 3.1, 0.2)]]):
        simulation.discs = discs
        view, points = observe_scan(simulation)
        layer.update(view, view, points, (6.0, 6.0), float(time))
        assert (get_distance(layer.field, 3.3, 2.5) < 0.05) == (len(discs) == 2)
        np.testing.assert_allclose(layer.field.squared, make_field(layer.points).squared)


@pytest.mark.parametrize("velocity", [(-0.3, 0.8), (0.6, -0.15)], ids=["across", "away"])
def test_tracker_measures_a_walker_and_ignores_a_box(velocity, create_simulation, draw_map):
    simulation = create_simulation(draw_map(6, 6), "turtlebot4", (1, 3, 0))
    tracker = ObstacleTracker()
    for time in np.arange(15) / 10:
        simulation.state = simulation.state._replace(x=1 + 0.4 * time)
        simulation.discs = [(4 + velocity[0] * time, 2.2 + velocity[1] * time, 0.25), (2, 4.5, 0.3)]
        tracker.update(*observe_scan(simulation), (make_field(), make_field()), False, time)
    [disc] = tracker.predict_discs(time)
    assert disc == pytest.approx((*simulation.discs[0], *velocity), abs=0.08)
    for time in (1.5, 1.6, 1.7):
        tracker.update(*observe_scan(simulation), (make_field(), make_field()), False, time)
    assert tracker.predict_discs(time)[0, 3:].tolist() == [0, 0]


def test_tracker_separates_two_people_whose_echoes_touch(create_simulation, draw_map):
    simulation = create_simulation(draw_map(8, 8), "turtlebot4", (4, 4, 0))
    simulation.discs, tracker = [(5.2, 3.78, 0.25), (5.2, 4.22, 0.25)], ObstacleTracker()
    view, points = observe_scan(simulation)
    points = points[np.hypot(*(points - 4).T) < 2]
    tracker.update(view, points, (make_field(), make_field()), True, 0.0)
    np.testing.assert_allclose(tracker.predict_discs(0.0)[:, :3], simulation.discs, atol=0.05)


def test_scan_matching_recovers_the_pose_despite_clutter(create_simulation, draw_map):
    grid_map = draw_map(6, 5, [(3, 0, 3.05, 2)])
    simulation = create_simulation(grid_map, "turtlebot4", (2, 2.5, 0))
    simulation.discs = [(2.6, 3, 0.3), (1, 2, 0.3)]
    points, pose = observe_scan(simulation)[1] - (2, 2.5), (2.09, 2.43, 0.05)
    for _ in range(4):
        match = match_scan(grid_map.cells != 0, 0.05, points, pose, (0.0, 0.0))
        pose = match[:3]
    assert pose == pytest.approx((2, 2.5, 0), abs=0.01)
    assert not match.is_contradiction


def test_keepout_mask_is_resampled_onto_the_map(draw_map):
    mask = draw_map(10, 10, [(3, 3, 4, 5)], origin=(-2, -2, 0), pixel=0.5)
    expected = np.zeros((80, 80), bool)
    expected[20:60, 20:40] = True
    np.testing.assert_array_equal(rasterize_keepout_mask(mask, draw_map(4, 4)), expected)
