"""Removing the cycles in which a greedy policy alternates between a left and a right turn."""

from qrover.core.arrays import Array
from qrover.core.jit import inline, kernel
from qrover.robot.spec import FORWARD, LEFT, RIGHT


@inline
def _is_greedy_turn(action_values: Array, turn: int) -> bool:
    """Break ties as the policy does, in favor of a left turn."""
    best_other = max(action_values[FORWARD], action_values[LEFT + RIGHT - turn])
    value = action_values[turn]
    return bool(value > best_other or (turn == LEFT and value == best_other))


@kernel
def break_turn_cycles(q: Array) -> None:
    """Where two sectors turn toward each other, make the one with the better alternative take it.

    `q` is (cells, sectors, actions), and is changed in place.
    """
    for cell_q in q:
        for _ in range(len(cell_q)):
            has_cycle = False
            for sector in range(len(cell_q)):
                right, left = cell_q[sector - 1], cell_q[sector]
                if _is_greedy_turn(right, LEFT) and _is_greedy_turn(left, RIGHT):
                    has_cycle = True
                    if max(right[FORWARD], right[RIGHT]) >= max(left[FORWARD], left[LEFT]):
                        right[LEFT] = min(right[FORWARD], right[RIGHT]) - 1
                    else:
                        left[RIGHT] = min(left[FORWARD], left[LEFT]) - 1
            if not has_cycle:
                break
