"""Prioritized value iteration that is repaired when costs change.

The value of a state is its cost to go: V(s) = min(terminal(s), min_a cost(s, a) + V(s')). The
backups are ordered as in D* Lite (Koenig and Likhachev, 2002): a state is queued while its value
differs from its backup, with the priority min(value, backup) + a lower bound on the cost from the
robot to it. Only states that can matter to the robot are solved, values can rise as well as fall,
and the work can stop and resume after any backup.
"""

import math
from typing import NamedTuple

from qrover.control.goals import GoalRegion
from qrover.control.lattice import (
    AT_MIDPOINT,
    AT_STATE,
    BLOCKED,
    INFINITE_COST,
    UNEVALUATED,
    Lattice,
    compute_transition_cost,
    evaluate_factor,
    find_heading_interval,
    get_factor,
    get_interior_range,
    get_position,
    get_state_index,
)
from qrover.control.motion_model import ACTION_COUNT, HEADING_COUNT, HEADINGS
from qrover.control.priority_queue import pop_entry, push_entry
from qrover.core.arrays import Array
from qrover.core.jit import inline, int64, kernel

QUEUE_RESERVE = 2 * HEADING_COUNT * (ACTION_COUNT + 1)  # Most entries that one step can add.
# Beyond `_EXACT_COST` from the robot the landmark bound is inflated, as in Anytime D* (Likhachev
# and others, 2005). Far from the robot, nearly equal routes then wait until it is nearer.
_EXACT_COST, _FIRST_INFLATION, MAX_INFLATION = 5000.0, 0.12, 0.7
_STATE_MASK = 2**32 - 1  # A queue entry is priority << 32 | state.
_TERMINAL_COST_FACTOR = 3  # Makes it cheaper to drive to `stop_radius` than to stop short of it.
_FACTOR_HYSTERESIS = 5  # A cached cost factor is replaced if it changes by over 1 part in 5.


class Solver(NamedTuple):
    """The solver's state for one goal."""

    lattice: Lattice
    goal: GoalRegion
    values: Array  # (state count,) int32
    backups: Array  # (state count,) int32: the right-hand side of the Bellman equation.
    queue: Array
    cost_per_metre: float  # A lower bound, for the priorities.
    landmark_costs: Array  # For each cell; another lower bound.
    # The robot's x and y, an offset that keeps older priorities lower bounds, its landmark cost.
    focus: Array


@kernel
def queue_goal_states(solver: Solver) -> int:
    """Queue the unblocked states in the goal region, and return their count."""
    lattice, goal, count = solver.lattice, solver.goal, 0
    radius, cell = _get_terminal_radius(solver), lattice.cell
    bottom, top = get_interior_range(goal.y - lattice.field.y, radius, cell, lattice.row_count)
    left, right = get_interior_range(goal.x - lattice.field.x, radius, cell, lattice.column_count)
    for row in range(bottom, top):
        for column in range(left, right):
            for heading in range(HEADING_COUNT):
                state = get_state_index(lattice, row, column, heading)
                _update_backup(solver, state)
                count += solver.backups[state] < INFINITE_COST
    return count


@kernel
def run_backups(
    solver: Solver, start_states: Array, slack: int, max_count: int
) -> tuple[bool, int]:
    """Process up to `max_count` queue entries, and stop early if the queue is nearly full.

    Returns whether every state on a route from `start_states` within `slack` of the best has its
    final value, and the number of entries that were processed.
    """
    queue, values, backups = solver.queue, solver.values, solver.backups
    for count in range(max_count):
        if not queue[0] or (count % 32 == 0 and _is_solved(solver, start_states, slack)):
            return True, count
        if queue[0] + QUEUE_RESERVE >= len(queue):
            return False, count
        entry = pop_entry(queue)
        state = entry & _STATE_MASK
        if values[state] == backups[state]:
            continue
        current_entry = _create_entry(solver, state)
        if current_entry > entry:
            push_entry(queue, current_entry)
        elif values[state] > backups[state]:
            _lower_value(solver, state)
        else:
            _raise_value(solver, state)
    return False, max_count


@inline
def _is_solved(solver: Solver, start_states: Array, slack: int) -> bool:
    best = INFINITE_COST
    for state in start_states:
        best = min(best, solver.values[state])
    return best < INFINITE_COST and bool((solver.queue[1] >> 32) > best + slack + solver.focus[2])


@kernel
def refresh_costs(solver: Solver, cells: Array) -> int:
    """Re-evaluate the cached costs in `cells`, and queue the states that they affect.

    `cells` holds row × column_count + column. Returns how many were done before the queue filled.
    """
    lattice = solver.lattice
    for index in range(len(cells)):
        if solver.queue[0] + QUEUE_RESERVE >= len(solver.queue):
            return index
        for state in range(cells[index] * HEADING_COUNT, (cells[index] + 1) * HEADING_COUNT):
            if _refresh_factor(lattice, state, AT_STATE) | _refresh_factor(
                lattice, state, AT_MIDPOINT
            ):
                _update_backup(solver, state)
                for action in range(ACTION_COUNT):
                    offset = lattice.predecessor_offsets[state % HEADING_COUNT, action]
                    _update_backup(solver, state + offset)
    return len(cells)


@kernel
def rebuild_queue(solver: Solver, states: Array) -> None:
    """Replace the queue by one entry for each of `states` whose value differs from its backup."""
    solver.queue[0], solver.focus[2] = 0, 0.0
    for state in states:
        _queue_if_inconsistent(solver, state)


@kernel
def trace_route(solver: Solver, start_states: Array, route: Array) -> int:
    """Fill `route` (n, 3) with the greedy policy's poses from the best start; return the count."""
    state = start_states[0]
    for candidate in start_states:
        if solver.values[candidate] < solver.values[state]:
            state = candidate
    for count in range(len(route)):
        route[count, 0], route[count, 1] = get_position(solver.lattice, state)
        route[count, 2] = HEADINGS[state % HEADING_COUNT]
        _, state = _compute_backup(solver, state)
        if state < 0:
            return count + 1
    return len(route)


@inline
def _get_terminal_radius(solver: Solver) -> float:
    """Return the radius of the goal region, enlarged if necessary to contain a state."""
    return max(0.95 * solver.goal.tolerance, 0.75 * solver.lattice.cell)


@inline
def _compute_terminal_cost(solver: Solver, state: int) -> int:
    goal = solver.goal
    x, y = get_position(solver.lattice, state)
    distance = math.sqrt((x - goal.x) ** 2 + (y - goal.y) ** 2)
    if distance > _get_terminal_radius(solver):
        return INFINITE_COST
    if not math.isnan(goal.heading):
        heading, fraction = find_heading_interval(goal.heading)
        if state % HEADING_COUNT != (heading + (fraction > 0.5)) % HEADING_COUNT:
            return INFINITE_COST
    return int(max(distance - goal.stop_radius, 0) * solver.cost_per_metre * _TERMINAL_COST_FACTOR)


@kernel
def _compute_backup(solver: Solver, state: int) -> tuple[int, int]:
    """Return the Bellman backup of `state`, and the successor that attains it or -1."""
    lattice = solver.lattice
    if get_factor(lattice, state, AT_STATE) == BLOCKED:
        return INFINITE_COST, -1
    best, best_successor = _compute_terminal_cost(solver, state), -1
    for action in range(ACTION_COUNT):
        successor = state + lattice.successor_offsets[state % HEADING_COUNT, action]
        if solver.values[successor] < best:
            total = solver.values[successor] + compute_transition_cost(lattice, state, action)
            if total < best:
                best, best_successor = total, successor
    return best, best_successor


@kernel
def _update_backup(solver: Solver, state: int) -> None:
    backup, _ = _compute_backup(solver, state)
    if backup != solver.backups[state]:
        solver.backups[state] = backup
        _queue_if_inconsistent(solver, state)


@inline
def _lower_value(solver: Solver, state: int) -> None:
    lattice = solver.lattice
    value = solver.values[state] = solver.backups[state]
    for action in range(ACTION_COUNT):
        predecessor = state + lattice.predecessor_offsets[state % HEADING_COUNT, action]
        if (
            value + lattice.durations[predecessor % HEADING_COUNT, action]
            < solver.backups[predecessor]
        ):
            total = value + compute_transition_cost(lattice, predecessor, action)
            if total < solver.backups[predecessor]:
                solver.backups[predecessor] = total
                _queue_if_inconsistent(solver, predecessor)


@inline
def _raise_value(solver: Solver, state: int) -> None:
    lattice = solver.lattice
    old_value, solver.values[state] = solver.values[state], INFINITE_COST
    _queue_if_inconsistent(solver, state)
    for action in range(ACTION_COUNT):
        predecessor = state + lattice.predecessor_offsets[state % HEADING_COUNT, action]
        backup = solver.backups[predecessor]
        if old_value < backup < INFINITE_COST and backup == old_value + compute_transition_cost(
            lattice, predecessor, action
        ):
            _update_backup(solver, predecessor)


@inline
def _refresh_factor(lattice: Lattice, state: int, location: int) -> bool:
    """Update a cached factor, and return whether it changed."""
    old = int64(lattice.factors[state, location])
    if old == UNEVALUATED:
        return False
    new = evaluate_factor(lattice, state, location)
    if (new == BLOCKED) == (old == BLOCKED) and abs(new - old) * _FACTOR_HYSTERESIS <= old:
        return False
    lattice.factors[state, location] = new
    return True


@inline
def _create_entry(solver: Solver, state: int) -> int:
    x, y = get_position(solver.lattice, state)
    distance = math.sqrt((x - solver.focus[0]) ** 2 + (y - solver.focus[1]) ** 2)
    difference = abs(solver.landmark_costs[state // HEADING_COUNT] - solver.focus[3])
    if solver.values[state] > solver.backups[state]:
        inflation = _FIRST_INFLATION if solver.values[state] == INFINITE_COST else MAX_INFLATION
        difference += inflation * max(difference - _EXACT_COST, 0.0)
    bound = int(max(distance * solver.cost_per_metre, difference) + solver.focus[2])
    return int64((min(solver.values[state], solver.backups[state]) + bound) << 32 | state)


@inline
def _queue_if_inconsistent(solver: Solver, state: int) -> None:
    if solver.values[state] != solver.backups[state]:
        push_entry(solver.queue, _create_entry(solver, state))
