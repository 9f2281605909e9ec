"""An exclusive lock on a directory, which the operating system releases if its holder dies."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from qrover.core.errors import InputError

LOCK_FILE = ".lock"  # Exists only on Windows, which cannot lock a directory.

_owner_threads: dict[Path, int] = {}


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Hold a reentrant lock. Raise `InputError` at once if another process or thread holds it."""
    resolved = directory.resolve()
    if _owner_threads.get(resolved) == threading.get_ident():
        yield
        return
    try:
        descriptor = _acquire_lock(resolved)
    except BlockingIOError, FileExistsError:
        raise InputError(
            f"another run is writing to {directory}; wait for it to end, or name another directory"
        ) from None
    try:
        _owner_threads[resolved] = threading.get_ident()
        yield
    finally:
        del _owner_threads[resolved]
        os.close(descriptor)


if sys.platform == "win32":

    def _acquire_lock(directory: Path) -> int:
        return os.open(directory / LOCK_FILE, os.O_CREAT | os.O_EXCL | os.O_TEMPORARY)

else:
    import fcntl

    def _acquire_lock(directory: Path) -> int:
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
            raise
        except OSError:
            pass  # Some network file systems have no locks, and a run must still be saved there.
        return descriptor
