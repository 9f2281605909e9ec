"""Compiling an environment's published transition table, where it can replace `step`."""

import hashlib
import math
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces, wrappers

from qrover.core.arrays import Array
from qrover.core.metrics import RUNNING, TERMINATED
from qrover.encoders.bin_encoder import Axis, BinEncoder
from qrover.learning.policy import TablePolicy
from qrover.learning.tabular_env import ActionMasks, TabularEnv
from qrover.tasks.gym.spaces import MAX_REWARD
from qrover.tasks.gym.table_env import MAX_STATES, build_table_env

_PASSIVE_WRAPPERS = (wrappers.TimeLimit, wrappers.OrderEnforcing, wrappers.PassiveEnvChecker)
_VERIFICATION_STEPS = 300


@dataclass
class CompiledGymEnv(TabularEnv):
    """A transition table whose states are the observations plus 1. It has no mutable data."""

    action_masks: Array | None = None  # Boolean, (states, actions).

    def get_action_masks(self) -> ActionMasks | None:
        masks = self.action_masks
        return None if masks is None else ActionMasks(masks, masks)

    def can_run(self, policy: TablePolicy) -> bool:
        """Return whether the policy's table has these states and actions, and obeys the masks."""
        if policy.encoder != self.encoder or not np.array_equal(policy.choices, self.choices):
            return False
        masks = self.action_masks
        return masks is None or bool(masks[np.arange(len(masks)), policy.table].all())


def list_wrappers(env: gymnasium.Env[Any, Any]) -> list[gymnasium.Env[Any, Any]]:
    """Return the wrappers from the outermost to the innermost, and then the base environment."""
    return [env, *list_wrappers(env.env)] if isinstance(env, gymnasium.Wrapper) else [env]


def hash_transition_table(env: gymnasium.Env[Any, Any]) -> str | None:
    """Return a digest of the environment's transition table, or None if it publishes none."""
    try:
        table = env.unwrapped.P  # type: ignore[attr-defined]
        outcomes = [o for row in table.values() for listed in row.values() for o in listed]
        return hashlib.sha256(np.array(outcomes, np.float32).tobytes()).hexdigest()[:16]
    except AttributeError, TypeError, ValueError:
        return None


def compile_transition_table(env: gymnasium.Env[Any, Any], limit: int) -> CompiledGymEnv | None:
    """Return the compiled table, or None unless it is certain to describe `env.step`."""
    if not _is_table_trusted(env):
        return None
    core: Any = env.unwrapped
    state_count, action_count = int(core.observation_space.n), int(core.action_space.n)
    try:
        table = [
            [
                [
                    (probability, next_state + 1, reward, TERMINATED if terminated else RUNNING)
                    for probability, next_state, reward, terminated in core.P[state][action]
                ]
                for action in range(action_count)
            ]
            for state in range(state_count)
        ]
    except LookupError, TypeError, ValueError:
        return None
    is_valid = len(core.initial_state_distrib) == state_count and all(
        math.isclose(sum(outcome[0] for outcome in outcomes), 1)
        and all(p >= 0 and 0 < s <= state_count and abs(r) < MAX_REWARD for p, s, r, _ in outcomes)
        for row in table
        for outcomes in row
    )
    masks = _read_action_masks(core, state_count, action_count)
    if not is_valid or not _verify_steps(core, masks):
        return None
    return CompiledGymEnv(
        build_table_env([table[0], *table], np.append(0, core.initial_state_distrib)),
        BinEncoder.from_discrete_axis(Axis.from_integer_range("obs", (), 0, state_count)),
        np.arange(action_count, dtype=core.action_space.dtype),
        limit,
        action_masks=None if masks.all() else np.vstack([np.ones(action_count, bool), masks]),
    )


def _is_table_trusted(env: gymnasium.Env[Any, Any]) -> bool:
    """No sample of steps can prove a table correct, so only Gymnasium's own code is trusted."""
    *outer_wrappers, core = layers = list_wrappers(env)
    return (
        hasattr(core, "P")
        and hasattr(core, "initial_state_distrib")
        and all(type(wrapper) in _PASSIVE_WRAPPERS for wrapper in outer_wrappers)
        and not any({"step", "reset"} & vars(layer).keys() for layer in layers)
        and all(
            m.__module__.startswith("gymnasium.envs.toy_text.") for m in (core.step, core.reset)
        )
        and not getattr(core, "fickle_passenger", False)  # Its effect is not in the table.
        and core.render_mode != "human"
        and all(
            isinstance(space, spaces.Discrete) and space.start == 0 and space.n < MAX_STATES
            for space in (core.observation_space, core.action_space)
        )
    )


def _read_action_masks(core: Any, state_count: int, action_count: int) -> Array:
    """Return the (states, actions) masks that `step` reports in its info."""
    if not hasattr(core, "action_mask"):
        return np.ones((state_count, action_count), bool)
    masks = np.array([core.action_mask(state) for state in range(state_count)], bool)
    masks[~masks.any(axis=1)] = True
    return masks


def _verify_steps(core: Any, masks: Array) -> bool:
    """Compare random steps with the table, in case a later Gymnasium adds an option to `step`."""
    state, _ = core.reset(seed=0)
    rng = np.random.default_rng(0)
    for draw in rng.random(_VERIFICATION_STEPS):
        allowed_actions = masks[state].nonzero()[0]
        action = int(allowed_actions[int(draw * len(allowed_actions))])
        next_state, reward, terminated, truncated, info = core.step(action)
        outcomes = [tuple(outcome[1:]) for outcome in core.P[state][action]]
        if truncated or (next_state, reward, terminated) not in outcomes:
            return False
        if np.any(masks[next_state] != info.get("action_mask", True)):
            return False
        state = core.reset()[0] if terminated else next_state
    return True
