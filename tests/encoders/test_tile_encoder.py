import itertools

import numpy as np
import pytest

from qrover.encoders.tile_encoder import LEVEL_COUNT, TileEncoder
from qrover.encoders.tile_fitting import fit_edges, fit_tile_encoder


def fit_encoder(features, relevance=None):
    relevance = np.ones(features.shape[1]) if relevance is None else np.array(relevance)
    return fit_tile_encoder(features, relevance, 32, 1.0, np.random.default_rng(0))


def test_keys_of_a_worked_case():
    """Levels equal the values. Tiling 0 has 2 × 4 cells, and tiling 1 has 3 along feature 0."""
    edges = np.tile(np.arange(1, LEVEL_COUNT, dtype=np.float32), (2, 1))
    scales, offsets = np.array([[32, 64], [32, 0]]), np.array([[0, 0], [2048, 0]])
    encoder = TileEncoder.from_tilings(edges, scales, offsets)
    assert encoder.compute_keys(np.array([127.9, 64])).tolist() == [0 + 2 * 1, 8 + 1]
    assert encoder.compute_keys(np.array([np.inf, 255])).tolist() == [1 + 2 * 3, 8 + 2]
    assert encoder.compute_keys(np.array([-np.inf, -5])).tolist() == [0, 8]


def test_tilings_share_no_key():
    features = np.random.default_rng(1).normal(size=(500, 5))
    encoder = fit_encoder(features)
    keys = np.array([encoder.compute_keys(row) for row in features])
    assert (keys.max(axis=0)[:-1] < keys.min(axis=0)[1:]).all()


def test_keys_do_not_depend_on_units():
    features = np.random.default_rng(1).normal(size=(500, 3)).astype(np.float32)
    rescaled = features * np.float32([2**-20, 1, 2**30])
    encoder, rescaled_encoder = fit_encoder(features), fit_encoder(rescaled)
    for row, rescaled_row in zip(features, rescaled, strict=True):
        assert np.array_equal(
            encoder.compute_keys(row), rescaled_encoder.compute_keys(rescaled_row)
        )


@pytest.mark.parametrize("outlier", [1e30, np.inf])
def test_an_outlier_leaves_the_levels_to_the_other_values(outlier):
    edges = fit_edges(np.append(np.linspace(0, 1, 5000), outlier))
    assert np.allclose(edges, np.arange(1, LEVEL_COUNT) / LEVEL_COUNT, atol=0.01)


def test_a_rare_flag_spans_all_levels():
    edges = fit_edges(np.append(np.zeros(50_000), 1))
    assert 0 < edges[0] < edges[-1] < 1


def test_nearby_values_share_more_tiles():
    encoder = fit_encoder(np.random.default_rng(1).random((2000, 2)))
    origin = encoder.compute_keys(np.array([0.3, 0.3]))
    shared_counts = [
        (encoder.compute_keys(np.array([0.3 + distance, 0.3])) == origin).sum()
        for distance in (0, 0.015, 0.05, 0.5)
    ]
    assert all(near > far for near, far in itertools.pairwise(shared_counts))


def test_cuts_follow_relevance_and_skip_constant_features():
    features = np.random.default_rng(1).random((2000, 4)) * [1, 1, 1, 0]
    first, second, irrelevant, constant = fit_encoder(features, [1, 1, 0.05, 1]).scales.sum(axis=0)
    assert min(first, second) > 10 * irrelevant > constant == 0
