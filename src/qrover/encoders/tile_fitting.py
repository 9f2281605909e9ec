"""Fitting tilings to a sample of observations, with no declared bounds."""

import numpy as np

from qrover.core.arrays import Array
from qrover.encoders.tile_encoder import LEVEL_COUNT, MAX_SCALE, TileEncoder

_MAX_SAMPLE_COUNT = 20_000
_QUANTILES = np.linspace(0.001, 0.999, 65)
# The density of levels is the sample's density to the power 1 - _GAP_EXPONENT. An exponent of 1
# spaces levels evenly, which wastes them on outliers; 0 leaves none for rare but important states.
_GAP_EXPONENT = 0.45
_FLOAT32_MAX = float(np.finfo(np.float32).max)

_MIN_ORDER, _MAX_ORDER = 3, 8  # The number of features in a tiling.
_MIN_TILE_COUNT, _MAX_TILE_COUNT = 100, 50_000  # In the coarsest and the finest tiling.
_MAX_CUT_COUNT = 24  # Along one feature.
_LOG_WIDTH_JITTER = 0.3


def fit_edges(values: Array) -> Array:
    """Return the LEVEL_COUNT - 1 ascending edges between the levels of one feature."""
    values = values[np.isfinite(values)].astype(float)
    knots = np.unique(values)
    if len(knots) > len(_QUANTILES):
        knots = np.quantile(values[:: 1 + len(values) // _MAX_SAMPLE_COUNT], _QUANTILES)
    if not len(knots) or knots[0] == knots[-1]:
        return np.full(LEVEL_COUNT - 1, _FLOAT32_MAX, np.float32)
    positions = np.append(0, np.cumsum(np.diff(knots) ** _GAP_EXPONENT))
    edge_positions = positions[-1] * np.arange(1, LEVEL_COUNT) / LEVEL_COUNT
    edges: Array = np.interp(edge_positions, positions, knots).astype(np.float32)
    return edges


def fit_tile_encoder(
    features: Array,
    relevance: Array,
    tiling_count: int,
    resolution: float,
    rng: np.random.Generator,
) -> TileEncoder:
    """Return random tilings, from coarse to fine, for a (samples, features) array.

    Each tiling covers a random subset of the features. `relevance`, in (0, 1] for each feature,
    weights both its probability of inclusion and its number of cuts. `resolution` multiplies the
    number of cuts.
    """
    edges = np.array([fit_edges(column) for column in features.T])
    shape = tiling_count, len(edges)
    orders = rng.integers(_MIN_ORDER, _MAX_ORDER, (tiling_count, 1), endpoint=True)
    # The Gumbel-top-k method samples without replacement. Constant features rank last.
    is_constant = edges[:, 0] == edges[:, -1]
    priorities = np.where(is_constant, -np.inf, np.log(relevance) + rng.gumbel(size=shape))
    ranks = np.argsort(np.argsort(-priorities, axis=1), axis=1)
    weights = relevance * ((ranks < orders) & ~is_constant)

    tile_counts = np.geomspace(_MIN_TILE_COUNT, _MAX_TILE_COUNT, tiling_count)
    cut_counts = resolution * _allocate_cuts(weights, tile_counts)
    cut_counts *= np.exp(rng.uniform(-_LOG_WIDTH_JITTER, _LOG_WIDTH_JITTER, shape))
    scales = np.minimum(np.rint(cut_counts * MAX_SCALE / LEVEL_COUNT), MAX_SCALE).astype(np.int64)
    return TileEncoder.from_tilings(edges, scales, rng.integers(MAX_SCALE, size=shape))


def _allocate_cuts(weights: Array, tile_counts: Array) -> Array:
    """Return cuts proportional to each row of `weights`, with Π (1 + cuts) ≈ `tile_counts`."""
    candidates = np.linspace(0, _MAX_CUT_COUNT, 200)[:, None, None] * weights
    is_within_count = np.prod(1 + candidates, axis=2) <= tile_counts
    return candidates[is_within_count.sum(axis=0) - 1, np.arange(len(weights))]
