"""Numba's on-disk cache, keyed by all the source that a kernel is compiled from.

Numba's own cache watches only a kernel's file, so it would go on running old code after a change
to an inlined function, a constant or an argument's method elsewhere. This uses Numba's private API.
"""

import functools
import hashlib
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from numba.core import caching, config
from numba.core.runtime import rtsys
from numba.core.types.containers import BaseNamedTuple, BaseTuple

from qrover.core.errors import warn

_SOURCE_ROOT = Path(__file__).parents[2]
# A lazy import does not match, so a kernel must not use what one binds.
_IMPORT_PATTERN = re.compile(rb"^from (qrover[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


@functools.cache
def warn_no_cache() -> None:
    """Warn once that kernels cannot be cached."""
    warn(
        "compiled code cannot be cached, so every run will compile; set NUMBA_CACHE_DIR to a "
        "writable directory with free space"
    )


@functools.cache
def _read_module(name: str) -> tuple[bytes, list[str]]:
    """Return a module's digest, and the dotted names that it imports from qrover."""
    path = _SOURCE_ROOT / f"{name.replace('.', '/')}.py"
    if not path.is_file():
        return b"", []
    source = path.read_bytes()
    imports: list[str] = []
    for module, names in _IMPORT_PATTERN.findall(source):
        is_package = (_SOURCE_ROOT / module.decode().replace(".", "/")).is_dir()
        submodules = [module + b"." + each for each in re.findall(rb"\w+", names)]
        imports += map(bytes.decode, submodules if is_package else [module])
    return hashlib.sha1(source).digest(), imports


def compute_source_digest(module_names: Iterable[str]) -> str:
    """Return a digest of these modules and of all that they import from qrover, at any depth."""
    digests, pending = {}, list(module_names)
    while pending:
        if (name := pending.pop()) not in digests:
            digests[name], imports = _read_module(name)
            pending += imports
    return hashlib.sha1(b"".join(sorted(digests.values()))).hexdigest()[:12]


def _list_class_modules(numba_types: Iterable[Any]) -> Iterator[str]:
    """Yield the module of each named tuple among `numba_types`, at any depth."""
    for numba_type in numba_types:
        if isinstance(numba_type, BaseNamedTuple):
            yield numba_type.instance_class.__module__
        if isinstance(numba_type, BaseTuple):
            yield from _list_class_modules(numba_type.types)


class KernelCache(caching.FunctionCache):  # type: ignore[misc]
    """One index file for each digest. On a full disk it warns, where Numba's cache raises."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._module_name = function.__module__

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        self._select_index(signature)
        # The base class first imports all of Numba's lowering registries and scipy.linalg, which
        # only compilation needs. Cached code needs just the runtime's symbols, unless it hashes
        # strings, which no kernel does.
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, target_context)

    def save_overload(self, signature: Any, result: Any) -> None:
        self._select_index(signature)
        try:
            super().save_overload(signature, result)
        except OSError:
            warn_no_cache()

    def _select_index(self, signature: Any) -> None:
        argument_types = getattr(signature, "args", signature)
        digest = compute_source_digest([self._module_name, *_list_class_modules(argument_types)])
        variant = "-checked" if config.BOUNDSCHECK else ""
        self._cache_file = caching.IndexDataCacheFile(
            self.cache_path,
            f"{self._impl.filename_base}-{digest}{variant}",
            self._impl.locator.get_source_stamp(),
        )
