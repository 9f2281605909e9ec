import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import qrover
from qrover.maps import rooms


def test_generate_plan_is_deterministic_per_seed():
    first, again, other = map(qrover.generate_plan, (3, 3, 4))
    assert np.array_equal(first.map.cells, again.map.cells)
    assert first.goal == again.goal
    assert not np.array_equal(first.map.cells, other.map.cells)


@given(seed=st.integers(0, 10**6), area=st.floats(5, 80))
def test_generated_map_is_connected_and_enclosed(seed, area):
    grid, goal = qrover.generate_plan(seed, area)
    free = grid.cells == 0
    assert 0.5 * area < free.sum() * grid.resolution**2 < 1.1 * area
    assert ndimage.label(free)[1] == 1
    assert free[1:-1, 1:-1].sum() == free.sum()
    assert grid.is_free(*goal)


@pytest.mark.filterwarnings("ignore::qrover.Note")
@pytest.mark.parametrize(("seed", "area"), [(0, 10), (1, 10), (2, 60), (3, 150), (4, 1000)])
def test_goal_is_reachable_from_nearly_all_free_space(seed, area):
    free_space = qrover.Navigation(*qrover.generate_plan(seed, area)).free_space
    assert free_space.area > 0.4 * area
    assert free_space.unreachable_area < 0.1 * free_space.area


@given(seed=st.integers(0, 10**6), skew=st.floats(0, 0.7))
def test_partition_covers_building_with_a_door_in_each_wall(seed, skew):
    rng = np.random.default_rng(seed)
    layout = rooms.partition_rooms(rooms.sample_outline(200, skew, rng), 12, skew, rng)
    areas = [rooms.compute_polygon_area(room) for room in layout.rooms]
    assert min(areas) > 0
    assert 80 < sum(areas) <= 200 + 1e-9  # The rest is corridors.
    doors = [center for center, _ in rooms.sample_doors(layout, rng)]
    for start, end, _ in layout.walls:
        detours = [math.dist(start, door) + math.dist(door, end) for door in doors]
        assert min(detours) == pytest.approx(math.dist(start, end))


def test_wall_orientations_cover_all_angles():
    angles = []
    for seed in range(30):
        smooth = ndimage.gaussian_filter((qrover.generate_plan(seed, 20).map.cells == 0) * 1.0, 3)
        up, right = np.gradient(smooth)
        angles.append(np.angle(((right + 1j * up) ** 4).sum()))
    assert np.histogram(angles, 5, (-math.pi, math.pi))[0].min() > 0


@pytest.mark.parametrize("area", [0, 4.9, 1e6, math.nan, "big"])
def test_invalid_area_raises(area):
    with pytest.raises(qrover.InputError, match="area must be from 5 to 5,000"):
        qrover.generate_plan(0, area)
