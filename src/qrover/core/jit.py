"""How qrover uses Numba: cached kernels, inlined helpers, and methods on named tuples."""

import functools
from collections.abc import Callable
from typing import Any, Concatenate, cast

import numba
import numpy as np
from numba.core import event
from numba.extending import intrinsic, overload, register_jitable

from qrover.core.kernel_cache import KernelCache, warn_no_cache
from qrover.core.progress import LOGGER

# Casts, under the types that kernels are annotated with.
int64 = cast(Callable[[Any], int], np.int64)
float32 = cast(Callable[[Any], float], np.float32)

# Without Numba's runtime a kernel cannot allocate, and in return counts no references to its
# arrays, which would cost more than a whole learning step.
_NO_RUNTIME_OPTIONS = {"error_model": "numpy", "_nrt": False}
_INLINE_OPTIONS = _NO_RUNTIME_OPTIONS | {"forceinline": True}


def _compile_cached[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    compiled = numba.njit(nogil=True, **options)(function)
    try:
        compiled._cache = KernelCache(function)  # What `cache=True` does.
    except RuntimeError:  # No directory is writable.
        warn_no_cache()
    return cast(Function, compiled)


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile an entry point that fills the arrays it is given and allocates nothing."""
    return _compile_cached(function, **_NO_RUNTIME_OPTIONS)


def allocating_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile an entry point that makes arrays or lists of its own."""
    return _compile_cached(function, error_model="numpy")


def inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Make a plain function callable from kernels, which inline it."""
    return cast(Function, register_jitable(**_INLINE_OPTIONS)(function))


def dispatch_method[**Parameters, Result](
    prototype: Callable[Concatenate[Any, Parameters], Result],
) -> Callable[Concatenate[Any, Parameters], Result]:
    """Return a function for kernels that calls its first argument's method of the same name.

    The argument is a NamedTuple whose method has exactly the prototype's signature. One kernel
    then serves many classes and can still be cached. The prototype's body is the default for a
    class without the method.
    """
    name = prototype.__name__

    @functools.wraps(prototype)
    def call_method(self: Any, *args: Any) -> Any:
        method: Any = getattr(type(self), name, prototype)
        return method(self, *args)

    @functools.wraps(prototype)
    def resolve_method(self: Any, *args: Any) -> Any:
        return getattr(self.instance_class, name, prototype)

    overload(call_method, jit_options=_INLINE_OPTIONS)(resolve_method)
    return cast(Callable[..., Result], call_method)


@intrinsic  # type: ignore[untyped-decorator]
def count_trailing_zeros(typing_context: Any, bits: Any) -> Any:
    """Return the index of the lowest set bit of a nonzero integer, in a kernel."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], context.get_constant(numba.boolean, True))

    return bits(bits), generate_code


class _CompileLogger(event.Listener):  # type: ignore[misc]
    """Logs one message when the first kernel misses the cache."""

    has_logged = False

    def on_start(self, compile_event: Any) -> None:
        module_name = compile_event.data["dispatcher"].__module__
        if not self.has_logged and module_name.startswith("qrover."):
            self.has_logged = True
            suffix = "" if warn_no_cache.cache_info().currsize else "; later runs skip this"
            LOGGER.info(f"Compiling for this machine{suffix}.")

    def on_end(self, compile_event: Any) -> None:
        pass


event.register("numba:compile", _CompileLogger())
