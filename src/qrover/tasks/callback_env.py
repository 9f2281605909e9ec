"""An environment that calls a C function, so that one compiled loop serves any user code.

The function gets the address of a float64 buffer. It reads STATE, ACTION (RESET to start an
episode) and RANDOM, which is uniform in [0, 1). It writes STATE, REWARD and STATUS, or ERROR_FLAG.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy import uint64

from qrover.core.arrays import Array
from qrover.core.jit import inline, int64
from qrover.core.metrics import TERMINATED
from qrover.core.rng import hash_uint64
from qrover.learning.observation_log import RESET

STATE, ACTION, RANDOM, REWARD, STATUS, ERROR_FLAG = range(6)


@intrinsic  # type: ignore[untyped-decorator]
def _call_address(typing_context: Any, address: Any, argument: Any) -> Any:
    """Call `void f(void *)` by its address. A function as an argument would defeat the cache."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = ir.IntType(8).as_pointer()
        function = ir.FunctionType(ir.VoidType(), [pointer]).as_pointer()
        builder.call(
            builder.inttoptr(arguments[0], function), [builder.inttoptr(arguments[1], pointer)]
        )

    return types.void(address, argument), generate_code


class CallbackEnv(NamedTuple):
    address: int
    shared_buffer: Array
    action_mask: Array  # Of the latest observation. The function may write to it.

    def reset(self, env_index: int, bits: uint64) -> int:
        return _invoke_callback(self, 0, RESET, bits)[0]

    def step(self, env_index: int, state: int, action: int, bits: uint64) -> tuple[int, float, int]:
        return _invoke_callback(self, state, action, bits)

    def is_action_allowed(self, env_index: int, action: int) -> bool:
        return self.action_mask[action]  # type: ignore[no-any-return]


def make_callback_env(address: int, action_count: int) -> CallbackEnv:
    return CallbackEnv(address, np.zeros(ERROR_FLAG + 1), np.ones(action_count, bool))


@inline
def _invoke_callback(
    env: CallbackEnv, state: int, action: int, bits: uint64
) -> tuple[int, float, int]:
    """After an error the buffer is left unchanged, and the rest of the chunk has no effect."""
    buffer = env.shared_buffer
    if not buffer[ERROR_FLAG]:
        buffer[STATE], buffer[ACTION] = state, action
        buffer[RANDOM] = int64(hash_uint64(bits) >> uint64(11)) / 2**53
        _call_address(env.address, buffer.ctypes.data)
    if buffer[ERROR_FLAG]:
        return 0, 0.0, TERMINATED
    return int64(buffer[STATE]), buffer[REWARD], int64(buffer[STATUS])
