import math

import numpy as np
import pytest
import shapely

import qrover
from qrover.robot.spec import load_robot
from qrover.tasks.point_goal.people import PERSON_RADIUS_M
from qrover.tasks.point_goal.scenarios import SCENARIO_TYPES, ScenarioSampler


@pytest.fixture(scope="module")
def grid():
    return qrover.load_map("flat")


@pytest.fixture(scope="module")
def walls(grid):
    rows, columns = np.nonzero(grid.cells) * np.array(grid.resolution)
    size = grid.resolution * 1.001
    return shapely.union_all(shapely.box(columns, rows, columns + size, rows + size))


@pytest.mark.parametrize("seed", range(8))
def test_scenario_leaves_path_for_robot(grid, walls, seed):
    robot = load_robot("turtlebot4")
    sampler = ScenarioSampler(grid.cells != 0, grid.resolution, robot, "flat")
    scenario = sampler.sample(SCENARIO_TYPES["crowded"], np.random.default_rng(seed))
    discs = [shapely.Point(x, y).buffer(radius) for x, y, radius in scenario.obstacles]
    free = shapely.box(0, 0, *grid.size) - shapely.union_all([walls, *discs]).buffer(0.22)
    endpoints = shapely.MultiPoint([scenario.start[:2], scenario.goal])
    assert any(part.contains(endpoints) for part in shapely.get_parts(free))
    straight_length = math.dist(scenario.start[:2], scenario.goal)
    assert straight_length - 0.05 <= scenario.shortest_length <= scenario.safe_length
    for x, y, dx, dy, length, *_ in scenario.people.tolist():
        segment = shapely.LineString([(x, y), (x + dx * length, y + dy * length)])
        assert segment.distance(walls) > PERSON_RADIUS_M - 0.07


def test_scenario_types_contain_obstacles_and_people(grid):
    sampler = ScenarioSampler(grid.cells != 0, grid.resolution, load_robot(None), "flat")
    contents = {}
    for name in ("static", "clutter", "people"):
        scenario = sampler.sample(SCENARIO_TYPES[name], np.random.default_rng(0))
        contents[name] = len(scenario.obstacles) > 0, len(scenario.people) > 0
    assert contents == {"static": (False, False), "clutter": (True, False), "people": (False, True)}


def test_map_without_room_for_robot_is_rejected():
    with pytest.raises(qrover.InputError, match=r"no free space 0\.97 m wide"):
        ScenarioSampler(np.zeros((10, 99), bool), 0.05, load_robot("jackal"), "corridor")
