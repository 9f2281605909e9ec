"""Subset scorers and subset search, against naive implementations."""

import math
from collections import Counter, defaultdict

import numpy as np
import pytest

from qrover.selection.bayes_factors import (
    CLASS_PSEUDO_COUNTS,
    MEAN_PSEUDO_COUNTS,
    compute_mean_gains,
)
from qrover.selection.bayes_scorer import BayesScorer
from qrover.selection.binned_features import FINEST_LEVEL, BinnedFeatures
from qrover.selection.decision_tree import compute_test_error
from qrover.selection.subset_search import select_subset


def compute_class_gain_naively(cells, actions, classes):
    def compute_gain(prior):
        counts, total = defaultdict(Counter), 0.0
        for cell, action, outcome in zip(cells, actions, classes, strict=True):
            base_rate = np.mean(classes[actions == action] == outcome)
            cell_counts = counts[cell, action]
            total += math.log(
                (cell_counts[outcome] + prior * base_rate)
                / (cell_counts.total() + prior)
                / base_rate
            )
            cell_counts[outcome] += 1
        return total

    return max(0, *map(compute_gain, CLASS_PSEUDO_COUNTS))


def compute_mean_gain_naively(cells, values):
    def compute_gain(prior):
        covariance = np.eye(len(cells)) + (cells[:, None] == cells) / prior
        residual = values @ np.linalg.solve(covariance, values) / (values @ values)
        return -(np.linalg.slogdet(covariance)[1] + len(cells) * math.log(residual)) / 2

    return max(0, *map(compute_gain, MEAN_PSEUDO_COUNTS))


@pytest.mark.parametrize("seed", range(4))
def test_class_gains_match_prequential_likelihood(seed):
    rng = np.random.default_rng(seed)
    observations, actions = rng.integers(3, size=(150, 3)), rng.integers(2, size=150)
    target = (observations[:, 0] + actions + (rng.random(150) < 0.1 * seed)) % 3
    scorer = BayesScorer(BinnedFeatures(observations.astype(float), actions), target.astype(float))
    expected = [
        compute_class_gain_naively(3 * observations[:, 1] + column, actions, target)
        for column in observations.T
    ]
    assert expected[0] > 5
    assert scorer.score_tables((1,), FINEST_LEVEL, np.arange(3)) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(4))
def test_mean_gains_match_gaussian_marginal_likelihood(seed):
    rng = np.random.default_rng(seed)
    cells, codes = rng.integers(2, size=90).astype(np.int32), rng.integers(4, size=(2, 90))
    values = codes[0] - 1.5 + rng.normal(0, 0.3 * (seed + 1), 90)
    sensors = codes.astype(np.uint8), np.array([4, 4]), np.arange(2)
    scratch, out = (np.zeros(8, np.int32), np.empty(90, np.int32), np.empty((90, 2))), np.empty(2)
    compute_mean_gains(cells, *sensors, *scratch, values, out)
    assert out[0] > 5
    assert out == pytest.approx(
        [compute_mean_gain_naively(4 * cells + column, values) for column in codes]
    )


def test_tree_error_matches_worked_single_split():
    # Each leaf has 20 of the 40 rows; its prediction lies 40 / 44 of the way from 0.5 to its mean.
    codes = (np.arange(44) % 2).astype(np.uint8)
    rows = np.arange(44, dtype=np.uint32)
    table = codes[None], np.array([0]), np.zeros(44, np.uint8), codes.astype(float)
    error = compute_test_error(*table, 1, rows[:40].copy(), rows[40:].copy())
    assert error == pytest.approx(4 * (0.5 * 4 / 44) ** 2)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (lambda x: x[1] + x[2] + x[4] + x[5], (1, 2, 4, 5)),
        (lambda x: (x[0] + x[3]) % 2, (0, 3)),
        (lambda x: (x[0] // 2 + x[2] // 2 + x[5] // 2) % 2, (0, 2, 5)),
        (lambda x: 0 * x[0], ()),
    ],
)
def test_search_recovers_sensors_of_noisy_target(seed, rule, expected):
    rng = np.random.default_rng(seed)
    observations = rng.integers(4, size=(600, 6))
    target = rule(observations.T) + rng.normal(0, 0.4, 600)
    scorer = BayesScorer(BinnedFeatures(observations.astype(float), np.zeros(600, int)), target)
    assert select_subset(scorer, np.full(6, 6.0), (), 10**5) == expected
