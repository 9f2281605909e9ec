"""State machines that remember the front corridor, for robots with gaps between their beams.

A robot turns until its corridor reads as clear, which happens as soon as the obstacle falls into a
gap. So the last action alone cannot tell a policy whether a step is safe.
"""

import math
from typing import NamedTuple

import numpy as np

from qrover.core.arrays import Array
from qrover.core.settings import Settings
from qrover.robot.beams import measure_front_coverage
from qrover.robot.spec import ACTIONS, FORWARD, LEFT, Robot

_MAX_VERIFIED_STEPS = 8


class MemoryMachine(NamedTuple):
    """Code 0 is the initial one."""

    transitions: Array  # The next code, by [whether the corridor is blocked, code, action].
    allows_step: Array  # For each code.


class _AvoidanceState(NamedTuple):
    """Remembers on which side an obstacle was left, for `length` actions."""

    length: int
    last_action: int = FORWARD
    avoiding_turn: int = FORWARD  # The turn away from the obstacle; FORWARD if there is none.
    progress: int = 0  # Actions since the corridor was blocked, less the turns back toward it.

    def allows_step(self) -> bool:
        return True

    def compute_next(self, is_blocked: bool, action: int) -> _AvoidanceState:
        if is_blocked and action != FORWARD:
            return _AvoidanceState(self.length, action, action)
        is_turning_back = action not in (FORWARD, self.avoiding_turn)
        progress = max(self.progress - 1, 0) if is_turning_back else self.progress + 1
        if self.avoiding_turn == FORWARD or progress >= self.length:
            return _AvoidanceState(self.length, action)
        return _AvoidanceState(self.length, action, self.avoiding_turn, progress)


class _SweepState(NamedTuple):
    """Counts the headings on each side that were seen clear from the current position.

    After any turn, it allows a step only with `length` such headings on both sides.
    """

    length: int
    max_steps: int  # After each sweep; 0 if the beams keep the corridor covered by themselves.
    last_action: int = LEFT
    clear_left: int = 0
    clear_right: int = 0
    step_count: int = 0

    def allows_step(self) -> bool:
        return self.last_action == FORWARD or min(self.clear_left, self.clear_right) >= self.length

    def compute_next(self, is_blocked: bool, action: int) -> _SweepState:
        initial = _SweepState(self.length, self.max_steps)
        if action == FORWARD:
            step_count = self.step_count + 1 if self.max_steps else -1
            may_continue = self.allows_step() and step_count < self.max_steps
            return (
                initial._replace(last_action=FORWARD, step_count=step_count)
                if may_continue
                else initial
            )
        sides = self.clear_left, self.clear_right
        ahead, behind = sides if action == LEFT else sides[::-1]
        sides = max(ahead - 1, 0), 0 if is_blocked else min(behind + 1, 2 * self.length)
        return _SweepState(*initial[:2], action, *(sides if action == LEFT else sides[::-1]))


def build_memory_machine(robot: Robot, settings: Settings) -> MemoryMachine | None:
    """Return the machine that `settings` select, or None if the memory is the last action."""
    if settings["memory"] == "none":
        return None
    if settings.get("sweep"):
        corridor_length = robot.radius_m + robot.step_m + settings["stop_margin"]
        covered_width = corridor_length * math.sin(math.radians(measure_front_coverage(robot)[0]))
        verified_steps = min(
            max(round(settings["stop_margin"] / robot.step_m), 1), _MAX_VERIFIED_STEPS
        )
        max_steps = 0 if covered_width >= robot.radius_m else verified_steps
        return _enumerate_states(_SweepState(settings["sweep"], max_steps))
    if settings.get("obstacle_memory"):
        return _enumerate_states(_AvoidanceState(settings["obstacle_memory"]))
    return None


def _enumerate_states[State: (_AvoidanceState, _SweepState)](initial: State) -> MemoryMachine:
    states, rows = [initial], []
    for state in states:  # A breadth-first search: the list grows during the loop.
        successors = [
            state.compute_next(is_blocked, action)
            for is_blocked in (False, True)
            for action in ACTIONS.tolist()
        ]
        states += [successor for successor in dict.fromkeys(successors) if successor not in states]
        rows.append([states.index(successor) for successor in successors])
    transitions = np.array(rows, np.uint8).reshape(len(states), 2, -1).swapaxes(0, 1).copy()
    return MemoryMachine(transitions, np.array([state.allows_step() for state in states]))
