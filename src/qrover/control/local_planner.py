"""Chooses the next few seconds of velocities by stochastic local search over rollouts.

The search starts from the best of the previous plan, a stop, and pure pursuit of the table's route
at several speeds. It then keeps each random change to the plan that lowers its cost.
"""

import math

import numpy as np
from numpy import uint64

from qrover.control.people_model import reset_positions
from qrover.control.rollout import Problem, evaluate_plan, take_step
from qrover.core.arrays import Array
from qrover.core.jit import inline, kernel
from qrover.core.rng import derive_stream, hash_uint64, sample_integer
from qrover.robot.dynamics import MotionState, VelocityLimits, clip
from qrover.robot.kinematics import wrap_angle

# Fractions of the speed limits, and lookahead times in seconds, for pure pursuit.
_PURSUIT_SPEEDS, _PURSUIT_LOOKAHEADS = (1.0, 0.6, 0.3), (0.4, 1.0)
_PURSUIT_INTERVAL = 7  # Rollouts between those that end in pure pursuit.
_SIGNIFICANT_GAIN_S = 0.02


class LocalPlanner:
    """Holds the current plan, which each call advances and improves."""

    def __init__(self, step_count: int, rollout_count: int) -> None:
        self._step_count, self._rollout_count = step_count, rollout_count
        self._call_count = 0
        self.clear_plan()

    def clear_plan(self) -> None:
        """Replace the plan by a stop."""
        self._plan, self._step_elapsed = np.zeros((self._step_count, 2)), 0.0
        self.positions = np.zeros((0, 2))

    def update_plan(self, problem: Problem, elapsed: float) -> tuple[float, float]:
        """Return the velocity to aim for, `elapsed` seconds after the previous call."""
        time_step = problem.model.time_step
        self._step_elapsed += elapsed
        while self._step_elapsed > 0.9 * time_step:
            self._plan[:-1] = self._plan[1:]
            self._step_elapsed = max(self._step_elapsed - time_step, 0.0)
        problem = problem._replace(first_duration=time_step - self._step_elapsed)
        self._call_count += 1
        self.positions, candidate = np.empty_like(self._plan), np.empty_like(self._plan)
        optimize_plan(
            problem,
            self._rollout_count,
            self._call_count,
            self._plan,
            candidate,
            self.positions,
        )
        return self._plan.item(0, 0), self._plan.item(0, 1)


@kernel
def optimize_plan(
    problem: Problem,
    rollout_count: int,
    seed: int,
    plan: Array,
    candidate: Array,
    positions: Array,
) -> None:
    """Improve `plan` in place, and fill `positions` with its path. `candidate` is workspace.

    The search ends early once a third of `rollout_count` has brought no significant gain.
    """
    best_cost, stop_trial = evaluate_plan(problem, plan, positions), rollout_count // 3
    limits = problem.model.safety.limits
    for trial in range(rollout_count):
        if trial == stop_trial:
            break
        random_bits = derive_stream(hash_uint64(uint64(seed)), trial)
        _copy_plan(plan, candidate, 1.0 if trial else 0.0)
        if 0 < trial < 4 or trial % _PURSUIT_INTERVAL == _PURSUIT_INTERVAL - 1:
            # After the first few, pursuit follows a maneuver or a part of the current plan.
            first_step = 0 if trial < 4 else _start_maneuver(candidate, limits, random_bits)
            speed = _PURSUIT_SPEEDS[trial % len(_PURSUIT_SPEEDS)]
            lookahead = _PURSUIT_LOOKAHEADS[(seed + trial // 2) % len(_PURSUIT_LOOKAHEADS)]
            _pursue_route(problem, speed, lookahead, first_step, candidate)
        elif trial:
            _perturb_plan(candidate, limits, random_bits)
        cost = evaluate_plan(problem, candidate, positions)
        if cost < best_cost:
            if cost < best_cost - _SIGNIFICANT_GAIN_S:
                stop_trial = trial + rollout_count // 3
            best_cost = cost
            _copy_plan(candidate, plan, 1.0)
    evaluate_plan(problem, plan, positions)


@inline
def _copy_plan(source: Array, target: Array, scale: float) -> None:
    for step in range(len(source)):
        target[step, 0], target[step, 1] = scale * source[step, 0], scale * source[step, 1]


@inline
def _start_maneuver(plan: Array, limits: VelocityLimits, bits: uint64) -> int:
    """Return a random number of steps, over which `plan` is kept or set to a random velocity."""
    step_count = 1 + sample_integer(bits, len(plan) // 2)
    kind = sample_integer(bits >> uint64(32), 6)
    bits = hash_uint64(bits)
    speed, turn = sample_integer(bits, 101) / 100, sample_integer(bits >> uint64(32), 201) / 100 - 1
    linear = (
        0.0
        if kind == 0
        else -speed * limits.max_reverse
        if kind == 1
        else speed * limits.max_linear
    )
    for step in range(step_count if kind < 4 else 0):
        plan[step, 0], plan[step, 1] = linear, turn * abs(turn) * limits.max_angular
    return step_count


@kernel
def _pursue_route(
    problem: Problem,
    speed_fraction: float,
    lookahead_time: float,
    first_step: int,
    plan: Array,
) -> None:
    """Fill `plan` from `first_step` by steering toward the route ahead, and finally the goal."""
    model, route, goal, state = problem.model, problem.route, problem.goal, problem.start
    limits = model.safety.limits
    speed = speed_fraction * limits.max_linear
    lookahead = 1.5 * problem.table.cell + speed * lookahead_time
    ends_at_goal = (
        math.hypot(route[-1, 0] - goal.x, route[-1, 1] - goal.y) < goal.tolerance + lookahead
    )
    index = 0
    reset_positions(problem.surroundings.people, problem.people_positions)
    for step in range(len(plan)):
        # The target is the first point outside the lookahead circle from which the route recedes.
        while index < len(route):
            distance = _compute_squared_distance(route, index, state)
            if distance > lookahead**2 and distance <= _compute_squared_distance(
                route, min(index + 1, len(route) - 1), state
            ):
                break
            index += 1
        x, y = route[min(index, len(route) - 1), 0], route[min(index, len(route) - 1), 1]
        if index == len(route) and ends_at_goal:
            x, y = goal.x, goal.y
        error = wrap_angle(math.atan2(y - state.y, x - state.x) - state.heading)
        linear = speed * clip(1.3 - abs(error), 0.0, 1.0)
        if math.hypot(goal.x - state.x, goal.y - state.y) < goal.stop_radius:
            linear = 0.0
            error = 0.0 if math.isnan(goal.heading) else wrap_angle(goal.heading - state.heading)
        turn_rate = min(
            abs(error) / lookahead_time * 1.5, math.sqrt(limits.angular_accel * abs(error))
        )
        duration = model.time_step if step else problem.first_duration
        angular = math.copysign(turn_rate, error)
        if step < first_step:
            linear, angular = plan[step, 0], plan[step, 1]
        state = take_step(problem, state, linear, angular, duration)
        plan[step, 0], plan[step, 1] = state.linear, state.angular


@inline
def _compute_squared_distance(route: Array, index: int, state: MotionState) -> float:
    return float((route[index, 0] - state.x) ** 2 + (route[index, 1] - state.y) ** 2)


@kernel
def _perturb_plan(plan: Array, limits: VelocityLimits, bits: uint64) -> None:
    """Apply one random change to a random interval of `plan`."""
    step_count = len(plan)
    # Intervals are drawn past both ends, so that many start at the first step or end at the last.
    first = sample_integer(bits, 3 * step_count // 2) - step_count // 4
    last = sample_integer(bits >> uint64(32), 3 * step_count // 2) - step_count // 4
    start = min(max(min(first, last), 0), step_count - 1)
    stop = min(max(max(first, last) + 1, start + 1), step_count)
    bits = hash_uint64(bits)
    kind = sample_integer(bits, 10)
    uniform = sample_integer(bits >> uint64(32), 2001) / 1000 - 1
    amount = math.copysign(0.01 * 80 ** abs(uniform), uniform)  # Log-uniform in ±[0.01, 0.8].
    turn, mean_angular = amount * limits.max_angular, 0.0
    for step in range(start, stop):
        mean_angular += plan[step, 1] / (stop - start)
    for step in range(start, stop):
        if kind < 3:  # Turn more or less.
            plan[step, 1] += turn
        elif kind == 3:  # Shift sideways.
            plan[step, 1] += turn if 2 * step < start + stop else -turn
        elif kind == 4:  # Turn by the same angle at a constant rate.
            plan[step, 1] = mean_angular
        elif kind == 5:  # Straighten.
            plan[step, 1] *= abs(uniform) if uniform > 0 else 0.0
        elif kind == 6:  # Follow the same curve faster or slower.
            plan[step, 0] *= 1 + amount
            plan[step, 1] *= 1 + amount
        elif kind < 9:  # Drive faster or slower.
            plan[step, 0] += amount * limits.max_linear
        else:  # Turn in place, or reverse.
            plan[step, 0] = 0.0 if amount > -0.1 else -limits.max_reverse * abs(amount)
            plan[step, 1] += turn
