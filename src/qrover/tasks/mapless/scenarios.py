"""Maps stacked in one grid, with start-goal pairs on each."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qrover.core.arrays import Array
from qrover.maps.grid import FREE, Map
from qrover.maps.raycast import ObstacleGrid, make_obstacle_grid
from qrover.robot.clearance import CONTACT_CLEARANCE, MIN_START_CLEARANCE
from qrover.tasks.mapless.scenario_sampler import FIELD_SIZE, ScenarioSampler

_SCENARIOS_PER_ANCHOR = 128

SCENARIO_DTYPE = np.dtype(
    [(name, "f8") for name in ("x", "y", "goal_x", "goal_y", "resolution")]
    + [("map_index", "u4"), ("field_index", "u4")]
)


class ScenarioSet(NamedTuple):
    """Map i occupies the rows from `first_rows[i]`, and keeps its own resolution.

    A scenario's positions are meters from the corner of the whole grid, at that resolution.
    """

    free_sizes: Array  # As in `ObstacleGrid`.
    first_rows: Array
    scenarios: Array  # Of `SCENARIO_DTYPE`.
    goal_fields: Array  # See `scenario_sampler`. Empty in a set for evaluation.


def build_scenarios(
    maps: Sequence[Map], radius: float, anchor_count: int, for_training: bool
) -> ScenarioSet:
    """Return scenarios for a robot of `radius`, on maps that have a border.

    They share about `anchor_count` points: goals, each with a field, or for evaluation starts.
    """
    rng = np.random.default_rng(int(for_training))
    first_rows = np.cumsum([0] + [len(grid.cells) for grid in maps])
    occupied = np.ones((first_rows[-1], max(grid.cells.shape[1] for grid in maps)), bool)
    for grid, row in zip(maps, first_rows, strict=False):
        occupied[row : row + len(grid.cells), : grid.cells.shape[1]] = grid.cells != FREE
    free_sizes = make_obstacle_grid(occupied, 1).free_sizes

    start_radius = radius * MIN_START_CLEARANCE / CONTACT_CLEARANCE
    groups = [np.zeros(0, SCENARIO_DTYPE)]
    fields: list[Array] = []
    for index, grid in enumerate(maps):
        rows = free_sizes[first_rows[index] : first_rows[index + 1]]
        sampler = ScenarioSampler(ObstacleGrid(rows, grid.resolution), start_radius)
        offset = 0, first_rows[index] * grid.resolution
        for anchor in _sample_stratified(sampler.nodes, -(-anchor_count // len(maps)), rng):
            points, field = sampler.sample_partners(
                anchor, 8 * _SCENARIOS_PER_ANCHOR, for_training, rng
            )
            if not len(points):
                continue
            anchor_point = sampler.get_points(np.array(anchor)) + offset
            points = np.resize(points + offset, (_SCENARIOS_PER_ANCHOR, 2)).T
            group = np.zeros(_SCENARIOS_PER_ANCHOR, SCENARIO_DTYPE)
            group["x"], group["y"] = points if for_training else anchor_point
            group["goal_x"], group["goal_y"] = anchor_point if for_training else points
            group["resolution"], group["map_index"] = grid.resolution, index
            group["field_index"] = len(fields)
            groups.append(group)
            if field is not None:
                fields.append(field)
    goal_fields = np.array(fields, np.uint8).reshape(-1, FIELD_SIZE, FIELD_SIZE)
    return ScenarioSet(
        free_sizes, first_rows, np.concatenate(groups).view(np.recarray), goal_fields
    )


def _sample_stratified(nodes: Array, count: int, rng: np.random.Generator) -> list[int]:
    """Return one random node from each of `count` equal runs of `nodes`."""
    positions = (np.arange(count) + rng.random(count)) / count * len(nodes)
    return nodes[positions.astype(int)].tolist() if len(nodes) else []
