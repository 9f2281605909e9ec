"""The states of the value table and the cost of each transition, evaluated on first use.

A state's index is (row × column_count + column) × HEADING_COUNT + heading. Costs are integer
milliseconds, so that the solver can compare sums exactly.
"""

import math
from typing import NamedTuple

import numpy as np

from qrover.control.clearance_cost import ClearanceCost, compute_cost_factor
from qrover.control.motion_model import (
    ACTION_COUNT,
    COLUMN_STEPS,
    HEADING_COUNT,
    HEADINGS,
    MAX_STEP,
    MOVES,
    ROW_STEPS,
    TURNS,
    MotionModel,
)
from qrover.control.obstacle_field import ObstacleField, compute_gap
from qrover.core.arrays import Array
from qrover.core.jit import inline, int64, kernel
from qrover.robot.footprint import Footprint

INFINITE_COST = 2**30
COST_PER_SECOND = 1000

# A cost factor multiplies a transition's duration. It is cached in 16 bits, in units of 1 / 64.
UNEVALUATED, UNIT_FACTOR, BLOCKED = 0, 64, 2**16 - 1
AT_STATE, AT_MIDPOINT = 0, 1  # Where a factor applies: at a state, or halfway along its move.

_REVERSE_COST_FACTOR = 3.0  # Reversing is slow to start and end, and often has no sensor coverage.


class Lattice(NamedTuple):
    """States over the area of `field`, whose first node is the position of state 0."""

    field: ObstacleField
    footprint: Footprint
    clearance_cost: ClearanceCost
    cell: float
    row_count: int
    column_count: int
    durations: Array  # (HEADING_COUNT, ACTION_COUNT), in cost units.
    successor_offsets: Array  # (HEADING_COUNT, ACTION_COUNT): successor's index less the state's.
    predecessor_offsets: Array  # The same for the state from which each action leads here.
    factors: Array  # (state count, 2) uint16
    is_impassable: Array  # For each cell, whether the robot has tried and failed to get through.


def create_lattice(
    field: ObstacleField, footprint: Footprint, clearance_cost: ClearanceCost, model: MotionModel
) -> Lattice:
    """Return a lattice whose costs follow `field` as it changes."""
    row_count, column_count = (int(n * field.spacing / model.cell) for n in field.squared.shape)
    headings, actions = np.indices((HEADING_COUNT, ACTION_COUNT))
    next_headings = (headings + TURNS) % HEADING_COUNT
    cell_offsets = (ROW_STEPS * column_count + COLUMN_STEPS)[:, None] * MOVES
    successor_offsets = cell_offsets * HEADING_COUNT + next_headings - headings
    predecessor_offsets = np.empty_like(successor_offsets)
    predecessor_offsets[next_headings, actions] = -successor_offsets
    durations = model.durations * np.where(MOVES < 0, _REVERSE_COST_FACTOR, 1) * COST_PER_SECOND
    # A blocked border keeps every neighbor of a usable state within the arrays.
    factors = np.zeros((row_count, column_count, HEADING_COUNT * 2), np.uint16)
    factors[:MAX_STEP] = factors[-MAX_STEP:] = BLOCKED
    factors[:, :MAX_STEP] = factors[:, -MAX_STEP:] = BLOCKED
    return Lattice(
        field,
        footprint,
        clearance_cost,
        model.cell,
        row_count,
        column_count,
        np.ceil(durations.clip(max=INFINITE_COST)).astype(np.int64),
        successor_offsets,
        predecessor_offsets,
        factors.reshape(-1, 2),
        np.zeros(row_count * column_count, bool),
    )


@inline
def get_state_index(lattice: Lattice, row: int, column: int, heading: int) -> int:
    """Return the index of a state."""
    return (row * lattice.column_count + column) * HEADING_COUNT + heading


@inline
def get_position(lattice: Lattice, state: int) -> tuple[float, float]:
    """Return the (x, y) of `state` in the grid frame."""
    row, column = divmod(np.uint32(state // HEADING_COUNT), np.uint32(lattice.column_count))
    return lattice.field.x + column * lattice.cell, lattice.field.y + row * lattice.cell


@inline
def find_heading_interval(angle: float) -> tuple[int, float]:
    """Return the last heading index at or before `angle`, and the fraction toward the next."""
    angle -= math.tau * math.floor(angle * (1 / math.tau))
    index = min(int(angle * (HEADING_COUNT / math.tau)) + 1, HEADING_COUNT - 1)
    while index > 0 and HEADINGS[index] > angle:
        index -= 1
    end = HEADINGS[index + 1] if index + 1 < HEADING_COUNT else math.tau
    return index, (angle - HEADINGS[index]) / (end - HEADINGS[index])


@kernel
def evaluate_factor(lattice: Lattice, state: int, location: int) -> int:
    """Return the cost factor of `state` at `location`, from the field as it is now."""
    if lattice.is_impassable[state // HEADING_COUNT]:
        return BLOCKED
    heading, cost = state % HEADING_COUNT, lattice.clearance_cost
    x, y = get_position(lattice, state)
    x += location * COLUMN_STEPS[heading] * lattice.cell / 2
    y += location * ROW_STEPS[heading] * lattice.cell / 2
    # A passage may lie between two rows of states, so a state that is nearly free is also tried
    # at offsets to either side.
    angle, best_gap = HEADINGS[heading], -math.inf
    for offset in (0.0, 0.25, -0.25, 0.5, -0.5):
        side_x = x - offset * lattice.cell * math.sin(angle) if offset else x
        side_y = y + offset * lattice.cell * math.cos(angle) if offset else y
        gap = compute_gap(lattice.field, lattice.footprint, side_x, side_y, angle, cost.max_gap)
        best_gap = max(best_gap, gap)
        if gap >= cost.margin:
            factor = compute_cost_factor(cost, cost.margin if offset else gap)
            return min(int(UNIT_FACTOR * factor + 0.5), BLOCKED - 1)
        if best_gap < cost.margin - lattice.cell / 2:
            break
    return BLOCKED


@inline
def get_factor(lattice: Lattice, state: int, location: int) -> int:
    """Return the cached cost factor of `state` at `location`."""
    if lattice.factors[state, location] == UNEVALUATED:
        lattice.factors[state, location] = evaluate_factor(lattice, state, location)
    return int64(lattice.factors[state, location])


@inline
def compute_transition_cost(lattice: Lattice, state: int, action: int) -> int:
    """Return the cost of `action` in `state`, or INFINITE_COST."""
    duration = lattice.durations[state % HEADING_COUNT, action]
    start = get_factor(lattice, state, AT_STATE)
    if duration == INFINITE_COST or start == BLOCKED:
        return INFINITE_COST
    successor = state + lattice.successor_offsets[state % HEADING_COUNT, action]
    end = middle = get_factor(lattice, successor, AT_STATE)
    if MOVES[action]:
        middle = get_factor(lattice, state if MOVES[action] > 0 else successor, AT_MIDPOINT)
    if end == BLOCKED or middle == BLOCKED:
        return INFINITE_COST
    return int64(duration * (start + 2 * middle + end) // (4 * UNIT_FACTOR))


@inline
def get_interior_range(offset: float, radius: float, cell: float, count: int) -> tuple[int, int]:
    """Return the rows or columns within `radius` of `offset` that are not in the border."""
    start = max(math.ceil((offset - radius) / cell), MAX_STEP)
    return start, min(math.floor((offset + radius) / cell) + 1, count - MAX_STEP)


@kernel
def find_start_states(lattice: Lattice, x: float, y: float, heading: float, states: Array) -> int:
    """Fill `states` (length 8) with the unblocked states around a pose, and return their count.

    If all eight are blocked, the nearest unblocked state within three cells stands for the pose.
    """
    field, cell = lattice.field, lattice.cell
    lower_heading, _ = find_heading_interval(heading)
    count = 0
    bottom, top = get_interior_range(y - field.y, cell * (1 - 1e-9), cell, lattice.row_count)
    left, right = get_interior_range(x - field.x, cell * (1 - 1e-9), cell, lattice.column_count)
    for row in range(bottom, top):
        for column in range(left, right):
            for index in (lower_heading, (lower_heading + 1) % HEADING_COUNT):
                state = get_state_index(lattice, row, column, index)
                if get_factor(lattice, state, AT_STATE) != BLOCKED:
                    states[count], count = state, count + 1
    if count:
        return count
    min_distance = math.inf
    bottom, top = get_interior_range(y - field.y, 3 * cell, cell, lattice.row_count)
    left, right = get_interior_range(x - field.x, 3 * cell, cell, lattice.column_count)
    for row in range(bottom, top):
        for column in range(left, right):
            for index in range(HEADING_COUNT):
                state = get_state_index(lattice, row, column, index)
                state_x, state_y = get_position(lattice, state)
                distance = math.hypot(state_x - x, state_y - y)
                distance += cell * (1 - math.cos(HEADINGS[index] - heading))
                if distance < min_distance and get_factor(lattice, state, AT_STATE) != BLOCKED:
                    states[0], count, min_distance = state, 1, distance
    return count
