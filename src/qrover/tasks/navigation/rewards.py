"""The rewards of driving to a goal on a map."""

from typing import NamedTuple

import numpy as np
from numpy import uint64

from qrover.core.arrays import Array
from qrover.core.jit import float32, inline
from qrover.core.settings import Settings
from qrover.robot.clearance import CONTACT_CLEARANCE
from qrover.robot.spec import ACTIONS, FORWARD

_COLLISION_COST_IN_TIMEOUTS = 6


class Rewards(NamedTuple):
    steps: Array  # float32 (actions, 256): by the clearance at which a nonterminal action ends.
    goal: float
    collision: float


def make_rewards(settings: Settings, radius: float, limit: int) -> Rewards:
    """Return the rewards. The margin's penalty is cubic in how far a forward step enters it."""
    steps = np.full((len(ACTIONS), 256), settings["turn_reward"], np.float32)
    steps[FORWARD] = settings["forward_reward"]
    if margin := settings["margin"]:
        gaps = (np.arange(256) / CONTACT_CLEARANCE - 1) * radius
        steps[FORWARD] += settings["margin_reward"] * (1 - gaps / margin).clip(0, 1) ** 3
    collision = get_collision_reward(settings, limit)
    return Rewards(steps, float32(settings["goal_reward"]), float32(collision))


def get_collision_reward(settings: Settings, limit: int) -> float:
    """Return `collision_reward`, with "auto" resolved for episodes of `limit` actions."""
    if settings["collision_reward"] != "auto":
        return float(settings["collision_reward"])
    action_cost = max(abs(settings["forward_reward"]), abs(settings["turn_reward"])) or 1
    return float(-_COLLISION_COST_IN_TIMEOUTS * limit * action_cost)


def compute_discounted_sum(reward: float, gamma: float, count: int) -> float:
    return reward * (count if gamma == 1 else (1 - gamma**count) / (1 - gamma))


@inline
def get_step_reward(rewards: Rewards, action: int, clearance: int) -> float:
    reward: float = rewards.steps.flat[uint64(action * 256 + clearance)]
    return reward
