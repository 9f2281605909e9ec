"""The rewards of the mapless task."""

from typing import NamedTuple

from qrover.core.jit import inline
from qrover.core.settings import Settings
from qrover.robot.spec import FORWARD, LEFT, RIGHT

_MAX_PROGRESS_STEPS = 3.0  # A shortcut through a gap that the goal field avoids earns no more.


class Rewards(NamedTuple):
    """Each field is the setting of its name with the suffix `_reward`."""

    forward: float = -1.0
    turn: float = -1.0
    goal: float = 0.0
    collision: float = 0.0
    progress: float = 0.0  # Per step's length by which the geodesic distance to the goal falls.
    reversal: float = 0.0  # For a turn that undoes the previous action.
    blocked: float = 0.0  # For a step while the front corridor is blocked.


def make_rewards(settings: Settings) -> Rewards:
    return Rewards(*(float(settings[f"{name}_reward"]) for name in Rewards._fields))


@inline
def compute_reward(
    rewards: Rewards, action: int, previous_action: int, is_blocked: bool, progress_steps: float
) -> float:
    """Return the reward of a nonterminal action."""
    is_reversal = action * previous_action == LEFT * RIGHT  # No other pair has this product.
    reward = rewards.forward + rewards.blocked * is_blocked if action == FORWARD else rewards.turn
    progress_steps = min(max(progress_steps, -_MAX_PROGRESS_STEPS), _MAX_PROGRESS_STEPS)
    return reward + rewards.reversal * is_reversal + rewards.progress * progress_steps
