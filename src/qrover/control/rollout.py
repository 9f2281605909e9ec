"""Simulates a plan of velocities and scores it against the value table.

A plan's cost is a weighted mean, over several times t, of the cost incurred until t plus the value
of the state at t. Later times weigh more; the earlier ones reward making progress soon.
"""

import math
from typing import NamedTuple

import numpy as np

from qrover.control.clearance_cost import (
    ClearanceCost,
    compute_proximity_cost,
    compute_speed_fraction,
)
from qrover.control.costmap import Surroundings
from qrover.control.goals import GoalRegion
from qrover.control.obstacle_field import compute_gap
from qrover.control.people_model import (
    PeopleModel,
    compute_crossing_cost_rate,
    limit_speed,
    predict_step,
    reset_positions,
)
from qrover.control.safety import SafetyModel, is_leading_edge_seen
from qrover.control.value_table import ValueTable, interpolate_value
from qrover.core.arrays import Array
from qrover.core.jit import inline, kernel
from qrover.robot.dynamics import MotionState, advance_motion, clip, clip_command
from qrover.robot.kinematics import wrap_angle

NO_VALUE = 1e6  # Stands for the value of a pose from which the table has no route.
_VALUE_COUNT = 3  # The value is read at the end of a plan, and a quarter and a half before it.
_PROXIMITY_DISCOUNT = 0.7  # Below the table's cost, so that passing a narrow gap beats waiting.
_MARGIN_FRACTION = 0.75  # Below the table's margin, so that its routes can be driven.
_OVERSPEED_COST = 3.0  # Per second, per full speed above the speed that the gap allows.
_REVERSE_COST = 0.5  # Per second.
_RETREAT_WEIGHT = 10.0
_COLLISION_COST_S = 0.5
_BRAKING_FRACTION = 0.9  # Of the acceleration limit, on the approach to the goal.
_CREEP_SPEED_MPS = 0.04  # Allowed at any distance from the goal.


class RolloutModel(NamedTuple):
    """The parts of the objective that are fixed for a robot and its settings."""

    safety: SafetyModel
    clearance_cost: ClearanceCost
    time_step: float
    seconds_per_radian: float  # Cost of turning in place.
    smoothing_cost: float
    people_model: PeopleModel
    max_value_excess: float  # The most by which a state counts as worse than its best neighbor.
    standing_weight: float = 0.0  # Added to the fraction of full speed in the proximity cost.


class Problem(NamedTuple):
    """One call's planning problem, in the grid frame."""

    model: RolloutModel
    surroundings: Surroundings
    table: ValueTable
    route: Array  # (n, 3): the table's greedy route from the robot.
    goal: GoalRegion
    start: MotionState  # The pose at which the next command arrives, with the last command.
    people_positions: Array  # (n, 2) workspace.
    first_duration: float = 0.0  # Length of the first step, in seconds.


def remove_goal(problem: Problem) -> Problem:
    """Return `problem` with its table as the only aim."""
    return problem._replace(goal=problem.goal._replace(x=problem.goal.x + NO_VALUE))


def create_retreat_problem(problem: Problem, keeps_table: bool) -> Problem:
    """Return `problem` with no goal, and the aim of moving away from obstacles."""
    table = problem.table
    return remove_goal(problem)._replace(
        model=problem.model._replace(standing_weight=_RETREAT_WEIGHT),
        table=table if keeps_table else table._replace(values=np.zeros_like(table.values)),
    )


@kernel
def evaluate_plan(problem: Problem, plan: Array, positions: Array) -> float:
    """Return the cost of `plan` in seconds.

    `plan` is (n, 2): the linear and angular velocity at the end of each step. It is changed in
    place to what the limits allow. `positions` (n, 2) receives the position after each step.
    """
    model, state = problem.model, problem.start
    gap = _compute_gap(problem, state)
    min_gap = min(gap, _MARGIN_FRACTION * model.clearance_cost.margin) - 1e-6
    running_cost = total = total_weight = time = 0.0
    has_collided = has_arrived = False
    reset_positions(problem.surroundings.people, problem.people_positions)
    stride = len(plan) // 4
    value_step = len(plan) - 1 - (_VALUE_COUNT - 1) * stride
    for step in range(len(plan)):
        duration = model.time_step if step else problem.first_duration
        time += duration
        if has_collided or has_arrived:
            plan[step, 0], plan[step, 1] = 0.0, 0.0
        else:
            next_state = take_step(problem, state, plan[step, 0], plan[step, 1], duration)
            plan[step, 0], plan[step, 1] = next_state.linear, next_state.angular
            next_gap = _compute_gap(problem, next_state)
            running_cost += model.smoothing_cost * abs(next_state.angular - state.angular)
            has_collided = next_gap < min_gap or _is_reversing_unseen(problem, next_state)
            if has_collided:
                # The robot stays where it was, and pays for the stop that the plan lacks.
                stopping_time = abs(next_state.linear) / model.safety.limits.linear_accel
                running_cost += _COLLISION_COST_S + stopping_time
                state = MotionState(state.x, state.y, state.heading, 0.0, state.angular)
            else:
                state, gap = next_state, next_gap
        if not has_arrived:
            running_cost += duration * (1 + _compute_cost_rate(problem, state, gap, time))
            has_arrived = _has_arrived(problem.goal, state)
        positions[step, 0], positions[step, 1] = state.x, state.y
        if step == value_step:
            value_step += stride
            weight = float(step + 1) ** 2
            value = 0.0 if has_arrived else compute_value(problem, state)
            total += weight * (running_cost + value)
            total_weight += weight
    return total / total_weight + model.smoothing_cost * abs(state.angular)


@inline
def take_step(
    problem: Problem, state: MotionState, linear: float, angular: float, duration: float
) -> MotionState:
    """Advance the people, and return the next state, slow enough to stop for them and the goal."""
    limits, goal = problem.model.safety.limits, problem.goal
    model, people = problem.model.people_model, problem.surroundings.people
    linear, angular = clip_command(limits, linear, angular)
    linear = limit_speed(model, people, problem.people_positions, state, linear)
    predict_step(model, people, problem.people_positions, state, duration)
    squared_distance = (goal.x - state.x) ** 2 + (goal.y - state.y) ** 2
    deceleration = _BRAKING_FRACTION * limits.linear_accel
    slack = goal.stop_radius + abs(state.linear) * duration
    if squared_distance < (slack + linear**2 * (0.5 / deceleration)) ** 2:
        distance = max(math.sqrt(squared_distance) - slack, 0.0)
        speed_limit = math.sqrt(2 * deceleration * distance) + _CREEP_SPEED_MPS
        linear = clip(linear, -speed_limit, speed_limit)
    return advance_motion(state, (linear, angular), limits, duration)


@inline
def compute_value(problem: Problem, state: MotionState) -> float:
    """Return the cost to go from `state`.

    The table is too coarse for the last few cells. There it is blended into the time needed to
    turn toward the goal, drive to it, and turn to its heading.
    """
    model, goal, cell = problem.model, problem.goal, problem.table.cell
    speed, turn_cost = model.safety.limits.max_linear, model.seconds_per_radian
    value = interpolate_value(
        problem.table, state.x, state.y, state.heading, model.max_value_excess
    )
    has_heading = not math.isnan(goal.heading)
    offset = math.pi * turn_cost if has_heading else 0.0  # Keeps the blend decreasing inward.
    dx, dy, blend_width = goal.x - state.x, goal.y - state.y, 2.5 * cell
    distance = math.sqrt(dx * dx + dy * dy) - goal.stop_radius
    # A high value this near the goal means that a wall is in between.
    is_behind_wall = value > 8 * blend_width / speed + 3 * math.pi * turn_cost and distance > 0
    if distance > blend_width or is_behind_wall:
        return min(value + offset, NO_VALUE)
    direction = math.atan2(dy, dx) if distance > 0 else state.heading
    rotation = abs(wrap_angle(direction - state.heading))
    rotation += abs(wrap_angle(goal.heading - direction)) if has_heading else 0.0
    direct = max(distance, 0.0) / speed + rotation * turn_cost
    return direct + distance / blend_width * (value + offset - direct) if distance > 0 else direct


@inline
def _compute_gap(problem: Problem, state: MotionState) -> float:
    field, model = problem.surroundings.stationary_field, problem.model
    max_gap = model.clearance_cost.max_gap
    return compute_gap(field, model.safety.footprint, state.x, state.y, state.heading, max_gap)


@inline
def _is_reversing_unseen(problem: Problem, state: MotionState) -> bool:
    return state.linear < 0 and not is_leading_edge_seen(
        problem.model.safety, problem.surroundings, state, -1.0
    )


@inline
def _has_arrived(goal: GoalRegion, state: MotionState) -> bool:
    if (goal.x - state.x) ** 2 + (goal.y - state.y) ** 2 > goal.stop_radius**2:
        return False
    if math.isnan(goal.heading):
        return True
    is_aligned = abs(wrap_angle(goal.heading - state.heading)) < goal.heading_tolerance / 2
    return is_aligned and abs(state.angular) < 2 * goal.heading_tolerance


@inline
def _compute_cost_rate(problem: Problem, state: MotionState, gap: float, time: float) -> float:
    """Return the cost per second of `state`, other than the time itself."""
    model, people = problem.model, problem.surroundings.people
    footprint, cost = model.safety.footprint, model.clearance_cost
    speed = abs(state.linear) * (1 / model.safety.limits.max_linear)
    rate = (_PROXIMITY_DISCOUNT * speed + model.standing_weight) * compute_proximity_cost(cost, gap)
    if gap < cost.full_speed_gap:
        # Only a polygon's corners move toward obstacles as it turns.
        corner_speed = abs(state.angular) * (footprint.outer_radius - footprint.inner_radius)
        corner_speed = speed + corner_speed / model.safety.limits.max_linear
        rate += _OVERSPEED_COST * max(corner_speed - compute_speed_fraction(cost, gap), 0.0)
    rate += _REVERSE_COST if state.linear < 0 else 0.0
    return rate + compute_crossing_cost_rate(model.people_model, people, state, time)
