"""Edge-case observations: bin edges, their neighbors, and special floating-point values."""

import math

import numpy as np

SPECIAL_VALUES = [
    math.nan,
    math.inf,
    -math.inf,
    0.0,
    -0.0,
    -1.0,
    1e-40,
    1e7,
    -1e7,
    1.1e7,
    3e38,
    -3e38,
    2**31,
]


def generate_edge_case_observations(policy, count, dtype):
    """Return (count, inputs) of `dtype`. Half of the rows have no special value."""
    rng = np.random.default_rng(0)
    get_edges = {"poses": _get_pose_edges, "zones": _get_scan_edges, "bins": _get_bin_edges}[
        policy.encoder.kind
    ]
    rows = np.zeros((count, len(policy.inputs)), dtype)
    for column, edges in zip(rows.T, get_edges(policy.encoder), strict=True):
        low, high = min(edges), max(edges)
        column[:] = rng.uniform(low - 0.1 * (high - low), high + 0.1 * (high - low), count)
        near = rng.choice(edges, count).astype(dtype)
        near = np.nextafter(near, near + rng.integers(-1, 2, count).astype(dtype))
        np.copyto(column, near, where=rng.random(count) < 0.5)
    if policy.encoder.kind == "zones":  # Otherwise every boundary would always be crossed.
        rows[:, 2:][rng.random(rows[:, 2:].shape) < 0.6] = 3.5
    if policy.encoder.kind == "bins":  # Otherwise almost every state would be unknown.
        keys = rng.choice(policy.encoder.to_arrays()["keys"], count)
        low, high, bins = np.reshape([axis[2:] for axis in policy.encoder.axes], (-1, 3)).T
        known = low + (keys + rng.random(keys.shape)) * (high - low) / bins
        np.copyto(rows, known, "unsafe", rng.random(rows.shape) > 1 / (1 + rows.shape[1]))
    is_special = (rng.random(rows.shape) * rows.shape[1] < 0.4) & (rng.random((count, 1)) < 0.5)
    rows[is_special] = rng.choice(SPECIAL_VALUES, is_special.sum())
    if policy.encoder.kind == "zones":  # A dead sensor is an error in Python, but not in C.
        rows[~(np.abs(rows[:, 2:]) > 0).any(axis=1), 2] = 3.5
    return rows


def _get_pose_edges(grid):
    """The edges of the finest cells, where the map has no yaw; and of the goal."""
    rows, columns = grid.squares.shape
    u, v = np.meshgrid(np.arange(4 * columns + 1), np.arange(4 * rows + 1))
    x, y = grid.frame.to_map(u.ravel() * grid.size / 4, v.ravel() * grid.size / 4)
    goal_edges = np.resize([-grid.goal.radius, 0, grid.goal.radius], len(x) // 10)
    sectors = np.arange(-3 * grid.sectors, 3 * grid.sectors + 1) * math.tau / grid.sectors
    return (
        np.append(x, grid.goal.x + goal_edges),
        np.append(y, grid.goal.y + goal_edges),
        grid.frame.yaw + sectors,
    )


def _get_scan_edges(encoder):
    thresholds = encoder.thresholds
    opposite = (thresholds.bearings[1:] + thresholds.bearings[:-1]) / 2 + math.pi
    bearings = np.append(thresholds.bearings, opposite) + math.tau * np.arange(-2, 2)[:, None]
    limits = [
        [0, *thresholds.limits[thresholds.readings == i].tolist()]
        for i in range(len(encoder.inputs))
    ]
    return bearings.ravel(), [*limits[1], encoder.arrival, 4], *limits[2:]


def _get_bin_edges(bins):
    return [np.linspace(axis.low, axis.high, min(axis.bins, 1000) + 1) for axis in bins.axes]
