import numpy as np
import pytest

from qrover.encoders.tile_fitting import fit_tile_encoder
from qrover.learning.tile_refitting import estimate_relevance, fit_weights, has_range_grown
from qrover.learning.tile_replay import (
    NO_ACTION,
    Experience,
    ReplayRule,
    compute_max_value,
    replay_segments,
)
from qrover.learning.tile_table import (
    UNKNOWN_TILE,
    add_observations,
    compute_weight_sums,
    look_up_observations,
    make_tile_table,
)

TILING_COUNT, ACTION_COUNT = 16, 3


def make_table(features):
    rng = np.random.default_rng(0)
    encoder = fit_tile_encoder(features, np.ones(features.shape[1]), TILING_COUNT, 1.0, rng)
    tile_rows = np.zeros((len(features), TILING_COUNT), np.uint32)
    return add_observations(make_tile_table(encoder, ACTION_COUNT), features, tile_rows), tile_rows


def sample_features(row_count, feature_count, seed=1):
    return np.random.default_rng(seed).random((row_count, feature_count), np.float32)


def test_the_table_holds_exactly_the_visited_tiles():
    features = sample_features(3000, 4)
    features[:3, 0] = -np.inf, np.inf, 0
    table, tile_rows = make_table(features)
    expected_keys = np.array([table.encoder.compute_keys(row) for row in features])
    assert np.array_equal(table.keys[tile_rows], expected_keys)
    assert table.row_count[0] == len(np.unique(expected_keys)) + 1
    assert np.array_equal(table.visit_counts[: table.row_count[0]], np.bincount(tile_rows.ravel()))


def test_a_lookup_adds_no_tile():
    table, _ = make_table(sample_features(100, 4))
    row_count, new_features = table.row_count[0], sample_features(100, 4, seed=2)
    keys = np.array([table.encoder.compute_keys(row) for row in new_features])
    is_known = look_up_observations(table, new_features) != UNKNOWN_TILE
    assert np.array_equal(is_known, np.isin(keys, table.keys[1:row_count]))
    assert table.row_count[0] == row_count


def replay_naively(table, experience, tile_rows, rule):
    weights, lambda_return = table.weights.astype(float), None
    for index in reversed(range(len(tile_rows))):
        rows = tile_rows[index]
        q = weights[rows, :-1].sum(axis=0) + weights[rows, -1].sum()
        value = min(q[experience.action_masks[index]].max(), rule.max_value)
        value *= not experience.terminated[index]
        if lambda_return is None or (action := experience.actions[index + 1]) == NO_ACTION:
            lambda_return = value
            continue
        target = experience.rewards[index + 1] + rule.gamma * lambda_return
        rates = rule.learning_rate * (1 + 10 / (10 + table.visit_counts[rows])) / TILING_COUNT
        for column in (action, -1):
            weights[rows, column] += rates * (target - q[action]) / 2
        lambda_return = (1 - rule.trace_decay) * value + rule.trace_decay * target
    return weights


@pytest.mark.parametrize("trace_decay", [0.0, 0.8, 1.0])
def test_replay_matches_a_naive_version(trace_decay):
    """The first episode terminates, the second is truncated, and the third is unfinished."""
    rng, features = np.random.default_rng(2), sample_features(50, 2)
    table, tile_rows = make_table(features)
    table.weights[1:] = rng.normal(size=table.weights[1:].shape)
    actions = rng.integers(ACTION_COUNT, size=50, dtype=np.int32)
    actions[[0, 20, 35]] = NO_ACTION
    masks = (rng.random((50, ACTION_COUNT)) < 0.5) | [False, True, False]
    experience = Experience(
        features, masks, actions, rng.random(50, np.float32), np.arange(50) == 19
    )
    rule = ReplayRule(0.3, 0.9, trace_decay, max_value=5.0)
    expected = replay_naively(table, experience, tile_rows, rule)
    replay_segments(table, experience, tile_rows, np.array([49]), np.empty(1), rule)
    assert np.allclose(table.weights, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("rewards", "gamma", "expected"),
    [
        ([-1, -1], 1, 0),
        ([-1, 100], 1, 100),
        ([2, 5], 0.75, 8),
        ([2, 9], 0.75, 9),
        ([1, 0], 1, np.inf),
    ],
)
def test_max_value_of_a_step_reward_and_a_terminal_reward(rewards, gamma, expected):
    assert compute_max_value(np.float32(rewards), np.array([False, True]), gamma) == expected


def test_fitted_weights_reveal_the_relevant_feature():
    rng, features = np.random.default_rng(2), sample_features(20_000, 3)
    table, tile_rows = make_table(features)
    targets = np.repeat(features[:, 1:2], ACTION_COUNT + 1, axis=1)
    fit_weights(table, tile_rows, targets, rng)
    assert np.abs(compute_weight_sums(table.weights, tile_rows) - targets).mean() < 0.02
    relevance = estimate_relevance(table, features, rng)
    assert relevance[1] == 1
    assert relevance[[0, 2]].max() < 0.25


def test_range_growth_is_detected():
    features = sample_features(2000, 3)
    assert not has_range_grown(features)
    features[-100:, 2] += 1
    assert has_range_grown(features)
