"""A run directory, whose files are replaced atomically as a set.

New files are written to a staging directory inside it. One rename makes that `.ready`; from then
on readers prefer its files, while these are moved up one by one. So a kill at any point leaves a
complete run, and the directory itself, which may be a mount point, never moves.
"""

import itertools
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from qrover.core.errors import InputError, warn
from qrover.runs.lock import LOCK_FILE, lock_directory
lazy from qrover.core.file_io import check_no_foreign_files, read_bytes, wrap_write_errors

FILES = (
    "policy.npz", "q.npz", "task.npz", "settings.yaml", "trials.csv", "report.html", "result.json"
)  # fmt: skip
CHECKPOINT = "checkpoint.npz"  # Written by a tuner. Saving a run leaves it unchanged.
MAX_TEXT_BYTES = 200_000_000  # Of one text file of a run.
_READY, _STAGING_PREFIX = ".ready", ".draft-"
_TEMPORARY_PREFIXES = (_STAGING_PREFIX, f".{CHECKPOINT}.")  # Of what a killed writer can leave.


def resolve_run_file(directory: Path, name: str) -> Path:
    """Return the current path of one of `FILES`, which differs after an interrupted save."""
    ready = directory / _READY / name
    return ready if ready.exists() else directory / name


def read_result(directory: Path) -> dict[str, Any] | None:
    """Return the unvalidated content of result.json, or None if `directory` holds no run."""
    try:
        result = json.loads(read_bytes(resolve_run_file(directory, "result.json"), MAX_TEXT_BYTES))
    except ValueError, RecursionError:
        return None
    is_run = isinstance(result, dict) and {"format", "sensors", "learner"} <= result.keys()
    return result if is_run else None


def check_writable(directory: Path) -> None:
    """Raise `InputError` unless `directory` is, or can be created as, a writable directory."""
    ancestors = (directory, *directory.absolute().parents)
    existing = next(path for path in ancestors if os.path.lexists(path))
    if not existing.is_dir():
        raise InputError(f"{existing} is a file; name a new directory for the run")
    if not os.access(existing, os.R_OK | os.W_OK | os.X_OK):
        raise InputError(f"cannot write to {existing}: permission denied; name another directory")


@contextmanager
def acquire_run_directory(directory: Path) -> Iterator[None]:
    """Lock a directory, which must be new, empty or a run's, and delete stale temporary files."""
    check_writable(directory)
    with ExitStack() as stack:
        with wrap_write_errors(directory):
            is_new = not directory.exists()
            directory.mkdir(parents=True, exist_ok=True)
            stack.enter_context(lock_directory(directory))
            _check_only_run_files(directory)
            for path in directory.iterdir():
                if path.name.startswith(_STAGING_PREFIX):
                    shutil.rmtree(path, ignore_errors=True)
                elif path.name.startswith(_TEMPORARY_PREFIXES):
                    path.unlink()
        try:
            yield
        finally:
            if is_new:
                with suppress(OSError):
                    directory.rmdir()  # Succeeds only if it is empty.


@contextmanager
def replace_run_directory(directory: Path, keep_previous: bool) -> Iterator[Path]:
    """Yield an empty staging directory, whose files replace the run's unless the block raises.

    With `keep_previous`, the run that is replaced is first copied to a numbered sibling.
    """
    with acquire_run_directory(directory), wrap_write_errors(directory):
        with tempfile.TemporaryDirectory(prefix=_STAGING_PREFIX, dir=directory) as staging_name:
            yield (staging := Path(staging_name))
            _commit_staged_files(directory)  # Those of a writer that was killed.
            if keep_previous and read_result(directory) not in (None, read_result(staging)):
                warn(f"the earlier run in {directory} is now {_copy_to_sibling(directory)}")
            stale_names = [name for name in FILES if not (staging / name).exists()]
            staging.rename(directory / _READY)
        _commit_staged_files(directory)
        for name in stale_names:
            (directory / name).unlink(missing_ok=True)


def _check_only_run_files(directory: Path) -> None:
    allowed_names = [CHECKPOINT, LOCK_FILE]
    if read_result(directory):
        # If `.ready` were a symbolic link, another directory's files would be moved.
        allowed_names += FILES if (directory / _READY).is_symlink() else [*FILES, _READY]
    check_no_foreign_files(
        directory,
        lambda name: name in allowed_names or name.startswith(_TEMPORARY_PREFIXES),
        "a qrover run",
    )


def _copy_to_sibling(directory: Path) -> Path:
    """Copy the run to the first unused one of DIRECTORY-2, DIRECTORY-3, ..., and return that."""
    named = directory.resolve() if directory.name in ("", "..") else directory
    for number in itertools.count(2):
        with suppress(FileExistsError):
            (sibling := named.with_name(f"{named.name}-{number}")).mkdir()
            break
    try:
        for name in FILES:  # result.json comes last, so a partial copy is not taken for a run.
            if (directory / name).is_file():
                shutil.copy2(directory / name, sibling)
    except BaseException:
        shutil.rmtree(sibling, ignore_errors=True)
        raise
    return sibling


def _commit_staged_files(directory: Path) -> None:
    ready = directory / _READY
    if ready.exists():
        for path in list(ready.iterdir()):
            path.replace(directory / path.name)
        ready.rmdir()
