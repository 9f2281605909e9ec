"""The state of parallel episodes: a structure of arrays, with one element for each environment.

The fields have fixed offsets and nearly all have 32 bits, so that the compiler vectorizes a plain
loop over the environments. Such a loop must avoid wider fields, and cast its products back to 32
bits. Kernels compile these constants in, so the cache key of qrover.core.jit covers this file.
"""

import functools
from typing import Any

import numpy as np

from qrover.core.arrays import Array, allocate_aligned_record
from qrover.core.env import MAX_ACTIONS, MAX_ENV_COUNT

# The values of `event`: what an environment did in the current iteration.
NO_EVENT, STEPPED, WAS_RESET = 0, 1, 2
INACTIVE = 4  # A value of `status`: the last episode is finished and counted.

EnvBatch = Any

_ROLLOUT_FIELDS = {
    "episode_return": "f8",
    "episode": "i8",  # The index of the current episode.
    "remaining_steps": "u4",  # Until the time limit.
    "rng_counter": "u4",
    "env_bits": "u4",  # Random bits for the environment.
    "actor_bits": "u4",  # Random bits for the actor.
    "event": "u4",
    "state": "u4",
    "action": "u4",
    "next_state": "u4",
    "reward": "f4",
    "status": "u4",
    "next_action": "u4",  # Separate, since a conditional store to `action` would be slow.
    "temperature": "f4",
    "row": "u4",  # Scratch space for an environment's `step_batch`, as is "gathered".
}
_TD_FIELDS = {
    "repeat_count": "f4",  # Of the action that is being repeated.
    "accumulated_reward": "f4",
    "accumulated_discount": "f4",
    "discount": "f4",
    "bootstrap_value": "f4",
    "max_q": "f4",
    "selected_action": "u4",
    "flat_index": "u4",  # Of (state, action) in the flattened Q table.
    "td_target": "f4",
    "step_size": "f4",
    "sensing_mask": "u4",
}


@functools.cache
def _make_dtype(action_capacity: int) -> np.dtype[Any]:
    formats = _ROLLOUT_FIELDS | _TD_FIELDS
    fields = [(name, dtype, (MAX_ENV_COUNT,)) for name, dtype in formats.items()]
    row_counts = {"gathered": 4, "next_q": action_capacity}
    matrices = [(name, "f4", (count, MAX_ENV_COUNT)) for name, count in row_counts.items()]
    return np.dtype([*fields, *matrices])


def allocate_batch(action_count: int) -> Array:
    """Return an array of one `EnvBatch`. It has one of three dtypes, since each is compiled for."""
    dtype = _make_dtype(next(size for size in (8, 64, MAX_ACTIONS) if size >= action_count))
    batch = allocate_aligned_record(dtype)
    batch["status"], batch["accumulated_discount"] = INACTIVE, 1
    batch["rng_counter"] = np.arange(MAX_ENV_COUNT)
    return batch
