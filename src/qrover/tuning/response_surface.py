"""A quadratic response surface, fitted to a randomized block design.

An observation is the value of a point x of the unit cube in a block, such as one scenario:

    value = block effect + Σ_i (b_i u_i + c_i u_i²) + noise,    u = x - center

Centering each block removes its effect, which is usually far larger than that of x. The prior
makes `center` the expected maximum, so a coordinate without evidence stays there.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qrover.core.arrays import Array

BLOCK_SIZE = 6
_LEVELS = np.resize([-0.4, 0, 0.4], BLOCK_SIZE)  # Offsets in each coordinate.
_MAX_DESIGN_SHIFT = 0.25  # From the cube's center, so that clipping leaves three distinct levels.
# The prior, in units of the values' standard deviation within a block.
SLOPE_PRIOR, CURVATURE_PRIOR = (0.0, 0.7), (-0.7, 1.0)  # Mean and standard deviation.
_POOLED_VARIANCE_WEIGHT = 0.5  # In a block's noise variance; the rest is its own residuals'.
_REWEIGHTING_COUNT = 6
_CANDIDATE_OFFSETS = np.linspace(-1, 1, 201)


class Block(NamedTuple):
    inputs: Array  # (n, columns)
    values: Array  # (n,)


def sample_block(point: Array, rng: np.random.Generator) -> Array:
    """Return (BLOCK_SIZE, dimensions) points around `point`, balanced in each coordinate."""
    offsets = rng.permuted(np.tile(_LEVELS[:, None], len(point)), axis=0)
    middle = point.clip(0.5 - _MAX_DESIGN_SHIFT, 0.5 + _MAX_DESIGN_SHIFT)
    points: Array = (middle + offsets).clip(0, 1)
    return points


def estimate_maximum(center: Array, blocks: Sequence[Block]) -> Array:
    """Return the point of the unit cube at which the surface fitted to `blocks` is highest."""
    expanded = [
        Block(np.hstack([points - center, (points - center) ** 2]), values)
        for points, values in blocks
    ]
    prior = np.repeat([SLOPE_PRIOR, CURVATURE_PRIOR], len(center), axis=0)
    return maximize_quadratic(center, *fit_block_regression(expanded, prior).reshape(2, -1))


def maximize_quadratic(center: Array, slopes: Array, curvatures: Array) -> Array:
    """Return the point of the unit cube that maximizes the surface with these coefficients."""
    offsets = (center + _CANDIDATE_OFFSETS[:, None]).clip(0, 1) - center
    best_rows = (slopes * offsets + curvatures * offsets**2).argmax(0)
    point: Array = center + offsets[best_rows, np.arange(len(center))]
    return point


def fit_block_regression(blocks: Sequence[Block], prior: Array) -> Array:
    """Return the posterior mean weights of a linear model with an intercept for each block.

    `prior` is (columns, 2): each weight's mean and standard deviation, relative to the values'
    standard deviation within a block. Each block has its own noise variance, so that a few erratic
    scenarios do not outweigh the others. The prior widens if the weights lie far outside it.
    """
    prior_mean, prior_precision = prior[:, 0], prior[:, 1] ** -2.0
    if not any(np.ptp(block.values) for block in blocks):
        return prior_mean
    scale = np.sqrt(np.mean([block.values.var(ddof=1) for block in blocks]))
    inputs, values = (np.array(column) for column in zip(*blocks, strict=True))
    inputs = inputs - inputs.mean(1, keepdims=True)
    values = (values - values.mean(1, keepdims=True)) / scale
    variances, prior_width = np.ones(len(blocks)), 1.0
    for _ in range(_REWEIGHTING_COUNT):
        weighted = inputs / variances[:, None, None]
        penalties = prior_precision / prior_width**2
        precision = np.diag(penalties) + np.tensordot(weighted, inputs, ((0, 1), (0, 1)))
        moment = penalties * prior_mean + np.tensordot(values, weighted, 2)
        weights = np.linalg.solve(precision, moment)
        prior_width = max(np.sqrt(np.mean(prior_precision * (weights - prior_mean) ** 2)), 1)
        own_variances = (values - inputs @ weights).var(1, ddof=1) + 1e-6
        variances = own_variances + _POOLED_VARIANCE_WEIGHT * (own_variances.mean() - own_variances)
    scaled_weights: Array = scale * weights
    return scaled_weights
