"""Paths for the outputs that the user has not named."""

import itertools
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from qrover.runs.run_directory import CHECKPOINT, check_writable

RUNS = Path("runs")


def to_file_stem(name: str) -> str:
    """Return `name` with only the characters that are safe in a file name, 80 at most."""
    return re.sub(r"[^\w.-]+", "-", name).strip(".-")[:80] or "run"


def _generate_stems(stem: str) -> Iterator[str]:
    return itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))


def find_unused_path(stem: str, suffix: str) -> Path:
    """Return the first of STEM, STEM-2, ... plus `suffix` that does not exist."""
    paths = (Path(numbered + suffix) for numbered in _generate_stems(stem))
    return next(path for path in paths if not path.exists())


@contextmanager
def reserve_default_directory(name: str, resume: bool = False) -> Iterator[Path]:
    """Create and yield the first unused one of runs/NAME, runs/NAME-2, ...

    It is removed afterwards if it is still empty. With `resume`, yield the one with the newest
    checkpoint instead, if there is any.
    """
    stem = to_file_stem(name)
    checkpoints = [*RUNS.glob(f"{stem}/{CHECKPOINT}"), *RUNS.glob(f"{stem}-[0-9]*/{CHECKPOINT}")]
    if resume and checkpoints:
        yield max(checkpoints, key=lambda path: path.stat().st_mtime).parent
        return
    check_writable(RUNS)
    for numbered in _generate_stems(stem):
        with suppress(FileExistsError):
            (directory := RUNS / numbered).mkdir(parents=True)
            break
    try:
        yield directory
    finally:
        with suppress(OSError):
            os.removedirs(directory)
