"""Gauss-Seidel value iteration on a `PoseGrid`, one cell at a time in order of cost from the goal.

A move keeps the sector and a turn keeps the cell. So a cell's backup takes the values of its moves
from other cells, and then propagates them through its turns. Values start at a lower bound and only
rise: from an upper bound, those of a cycle would fall by just one step's cost in each sweep. A cell
is backed up again only after a cell that it leads to has changed.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy import uint64

from qrover.core.arrays import Array
from qrover.core.jit import allocating_kernel, float32, inline, int64, kernel
from qrover.core.parallel import raise_if_cancelled
from qrover.learning.transition_counts import TransitionCounts
from qrover.learning.value_iteration import MAX_SWEEPS, MIN_EXIT_COUNT
from qrover.robot.spec import ACTIONS, FORWARD, LEFT, RIGHT


class Stencil(NamedTuple):
    """The moves from every open cell: Q = rewards + Σ weights[k] × V[square + offsets[k]]."""

    rewards: Array  # float32 (sectors,).
    offsets: Array  # In the flattened squares of the grid.
    weights: Array  # float32 (offsets, sectors).


class PoseModel(NamedTuple):
    """What all shards share. Arrays by cell have an element for cell 0, which is off the grid."""

    squares: Array  # The grid's, flattened.
    open_squares: Array  # By cell: its square if it is open, and else -1.
    stencil: Stencil
    turns: TransitionCounts  # Of one cell, for the cells that have none of their own.
    min_value: float
    unvisited_value: float  # Of a state-action pair with no sample.


class Shard(NamedTuple):
    """Consecutive cells, with the counts of a `CellSampler` for those that are not open."""

    first_cell: int
    end_cell: int
    moves: TransitionCounts
    turns: TransitionCounts  # Empty unless a turn can collide.


class _CellGraph(NamedTuple):
    """A shard's i-th sampled cell leads to the cells successors[offsets[i] : offsets[i + 1]]."""

    offsets: Array
    successors: Array


class _SolverState(NamedTuple):
    values: Array  # float32 (cells, sectors).
    change_times: Array  # By cell: the logical time of its latest change, and of its latest backup.
    backup_times: Array
    move_values: Array  # float32 (sectors,): scratch space.


@allocating_kernel
def _build_cell_graph(moves: TransitionCounts, sectors: int) -> _CellGraph:
    offsets = np.zeros(len(moves.visit_counts) // sectors + 1, np.uint32)
    successors, end = np.empty(len(moves.successors) + 1, np.uint32), 0
    for index in range(len(offsets) - 1):
        for entry in range(moves.offsets[index * sectors], moves.offsets[(index + 1) * sectors]):
            successors[end], match = moves.successors[entry], int64(offsets[index])
            while successors[match] != successors[end]:
                match += 1
            end += match == end
        offsets[index + 1] = end
    return _CellGraph(offsets, successors[:end].copy())


@inline
def _compute_q(
    counts: TransitionCounts, row: int, own_index: int, values: Array, unvisited_value: float
) -> float:
    """Return the value of a row whose successors index `values`, and whose state is `own_index`."""
    total, exit_count = counts.reward_sums[uint64(row)], counts.visit_counts[uint64(row)]
    if not exit_count:
        return unvisited_value
    for entry in range(counts.offsets[uint64(row)], counts.offsets[uint64(row + 1)]):
        successor, weight = counts.successors[uint64(entry)], counts.weights[uint64(entry)]
        if successor == own_index:  # Solved in closed form, which saves many sweeps.
            exit_count -= weight
        else:
            total += weight * values[successor]
    value: float = total * (float32(1) / max(exit_count, float32(MIN_EXIT_COUNT)))
    return value


@inline
def _compute_move_values(
    model: PoseModel, shard: Shard, cell: int, sampled_index: int, state: _SolverState
) -> None:
    stencil, square, result = model.stencil, model.open_squares[cell], state.move_values
    sectors = len(result)
    if square < 0:
        for sector in range(sectors):
            row, values = sampled_index * sectors + sector, state.values[:, sector]
            result[sector] = _compute_q(shard.moves, row, cell, values, model.unvisited_value)
        return
    for sector in range(sectors):
        result[sector] = stencil.rewards[sector]
    for index, offset in enumerate(stencil.offsets):
        weights, values = stencil.weights[index], state.values[model.squares[square + offset]]
        for sector in range(sectors):
            result[sector] += weights[sector] * values[sector]


@inline
def _get_turns(
    model: PoseModel, shard: Shard, cell: int, sampled_index: int
) -> tuple[TransitionCounts, int]:
    """Return the counts that hold the cell's turns, and the first of its rows."""
    if model.open_squares[cell] < 0 and len(shard.turns.visit_counts):
        return shard.turns, sampled_index * len(model.turns.visit_counts)
    return model.turns, 0


@inline
def _propagate_turns(
    turns: TransitionCounts, first_row: int, values: Array, unvisited_value: float
) -> None:
    """Raise a cell's `values` in both directions from its best sector."""
    sectors, best = len(values), 0
    for sector in range(sectors):
        best = sector if values[sector] > values[uint64(best)] else best
    left = right = best  # The sectors whose left and right turns are backed up.
    for _ in range(sectors - 1):
        left, right = (left or sectors) - 1, right + 1 if right + 1 < sectors else 0
        value = _compute_q(turns, first_row + 2 * left, left, values, unvisited_value)
        values[uint64(left)] = max(values[uint64(left)], value)
        value = _compute_q(turns, first_row + 2 * right + 1, right, values, unvisited_value)
        values[uint64(right)] = max(values[uint64(right)], value)


@inline
def _get_latest_change(
    model: PoseModel, graph: _CellGraph, cell: int, sampled_index: int, change_times: Array
) -> int:
    """Return the latest change time among the cells that `cell` leads to; at least 1."""
    latest, square = 1, model.open_squares[cell]
    if square < 0:
        for edge in range(graph.offsets[sampled_index], graph.offsets[sampled_index + 1]):
            latest = max(latest, change_times[graph.successors[edge]])
    else:
        for offset in model.stencil.offsets:
            latest = max(latest, change_times[uint64(model.squares[uint64(square + offset)])])
    return latest


@kernel
def _sweep_shard(
    model: PoseModel,
    shard: Shard,
    graph: _CellGraph,
    state: _SolverState,
    tolerance: float,
    time: int,
) -> int:
    """Back up each outdated cell once. Return `time`, advanced by one for each changed cell."""
    index = 0
    for cell in range(shard.first_cell, shard.end_cell):
        latest_change = _get_latest_change(model, graph, cell, index, state.change_times)
        if latest_change > state.backup_times[cell]:
            state.backup_times[cell] = time
            _compute_move_values(model, shard, cell, index, state)
            values, has_changed = state.values[cell], False
            for sector in range(len(values)):
                has_changed |= state.move_values[sector] - values[sector] > float32(tolerance)
            if has_changed:
                for sector in range(len(values)):
                    values[sector] = max(values[sector], state.move_values[sector])
                turns, first_row = _get_turns(model, shard, cell, index)
                _propagate_turns(turns, first_row, values, model.unvisited_value)
                state.change_times[cell] = time = time + 1
        index += model.open_squares[cell] < 0
    return time


@kernel
def _fill_q(model: PoseModel, shard: Shard, state: _SolverState, q: Array) -> None:
    """Write the shard's part of the (cells - 1, sectors, actions) `q`."""
    index, unvisited_value = 0, model.unvisited_value
    for cell in range(shard.first_cell, shard.end_cell):
        _compute_move_values(model, shard, cell, index, state)
        turns, first_row = _get_turns(model, shard, cell, index)
        values, cell_q = state.values[cell], q[cell - 1]
        for sector in range(len(values)):
            row = first_row + 2 * sector
            cell_q[sector, FORWARD] = state.move_values[sector]
            cell_q[sector, LEFT] = _compute_q(turns, row, sector, values, unvisited_value)
            cell_q[sector, RIGHT] = _compute_q(turns, row + 1, sector, values, unvisited_value)
        index += model.open_squares[cell] < 0


def solve_pose_model(model: PoseModel, shards: Sequence[Shard], tolerance: float) -> Array:
    """Return the (states, actions) Q, once no move raises a value by more than `tolerance`.

    `shards` cover the cells in order, and each of their counts has all of its rows.
    """
    cell_count, sectors = len(model.open_squares), len(model.stencil.rewards)
    state = _SolverState(
        np.full((cell_count, sectors), model.min_value, np.float32),
        np.zeros(cell_count, np.int64),
        np.zeros(cell_count, np.int64),
        np.zeros(sectors, np.float32),
    )
    graphs, time = [_build_cell_graph(shard.moves, sectors) for shard in shards], 1
    for _ in range(MAX_SWEEPS):
        raise_if_cancelled()
        start_time = time
        for shard, graph in zip(shards, graphs, strict=True):
            time = _sweep_shard(model, shard, graph, state, tolerance, time)
        if time == start_time:
            break
    q = np.empty((1 + (cell_count - 1) * sectors, len(ACTIONS)), np.float32)
    q[0] = model.unvisited_value
    for shard in shards:
        _fill_q(model, shard, state, q[1:].reshape(-1, sectors, len(ACTIONS)))
    return q


def make_stencil(moves: TransitionCounts, offsets: Array, unvisited_value: float) -> Stencil:
    """Return the stencil of one open cell's `moves`. `offsets` locate each entry's successor."""
    sectors = len(moves.visit_counts)
    distinct_offsets, indices = np.unique(np.append(0, offsets), return_inverse=True)
    weights = np.zeros((len(distinct_offsets), sectors), np.float32)
    weights[indices[1:], np.repeat(np.arange(sectors), np.diff(moves.offsets))] = moves.weights
    exit_counts = np.maximum(moves.visit_counts - weights[indices[0]], np.float32(MIN_EXIT_COUNT))
    rewards = np.where(moves.visit_counts, moves.reward_sums / exit_counts, unvisited_value)
    is_exit = distinct_offsets != 0
    return Stencil(rewards, distinct_offsets[is_exit], weights[is_exit] / exit_counts)
