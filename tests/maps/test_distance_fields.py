import math

import numpy as np
import pytest
from scipy import ndimage

from qrover.maps.distance_fields import build_path_tree, compute_distance_field, label_components

SHAPE = 101, 101


def get_node(row, column):
    return row * SHAPE[1] + column


def test_open_space_gives_euclidean_distances():
    field = compute_distance_field(np.ones(SHAPE, bool), get_node(50, 50))
    expected = np.hypot(*np.indices(SHAPE) - 50)
    assert field.distances[1:-1, 1:-1] == pytest.approx(expected[1:-1, 1:-1], abs=0.5)
    assert len(field.nodes) == 99**2


def test_paths_bend_around_a_wall():
    costs = np.ones(SHAPE, bool)
    costs[:80, 50] = False
    field = compute_distance_field(costs, get_node(20, 20))
    assert field.distances[20, 80] == pytest.approx(2 * math.hypot(60, 30), rel=0.02)
    tree, path = build_path_tree(field), [get_node(20, 80)]
    while tree.parents[path[-1]] != path[-1]:
        path.append(tree.parents[path[-1]])
    assert get_node(80, 50) in path
    assert path[-1] == get_node(20, 20)
    assert tree.path_counts[path[-1]] == len(field.nodes)
    assert tree.lengths[path[0]] == pytest.approx(field.distances[20, 80], rel=0.08)


def test_costs_scale_the_distance():
    costs = np.full(SHAPE, 2, np.uint8)
    costs[:, 51:] = 6
    assert compute_distance_field(costs, get_node(50, 40)).distances[50, 60] == 10 * 2 + 10 * 6


def test_nodes_beyond_the_limit_or_a_diagonal_wall_are_not_reached():
    field = compute_distance_field(~np.eye(101, dtype=bool), get_node(50, 45), limit=20)
    assert np.isinf(field.distances[45, 50])
    assert 20 <= field.distances.flat[field.nodes].max() < 21
    assert np.isfinite(field.distances).sum() == len(field.nodes)


def test_components_match_scipy():
    mask = np.pad(np.random.default_rng(0).random((60, 70)) < 0.58, 1)
    labels = label_components(np.flatnonzero(mask).astype(np.int32), mask.shape[1])
    assert np.array_equal(labels + 1, ndimage.label(mask)[0][mask])
