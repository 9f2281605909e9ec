"""Progress messages, sent to the logger `qrover` at level INFO."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

LOGGER = logging.getLogger("qrover")

_is_suppressed = ContextVar("is_suppressed", default=False)


@contextmanager
def suppress_progress() -> Iterator[None]:
    """Suppress `log_progress` inside a job that reports its own progress."""
    with _is_suppressed.set(True):
        yield


def log_progress(text: str, done: int, total: int | None) -> None:
    """Log `text`. `done` and `total` are step counts, and become attributes of the log record."""
    if not _is_suppressed.get():
        LOGGER.info("%s steps: %s", format_count(done), text, extra={"done": done, "total": total})


def format_count(count: float) -> str:
    """Format a count with three significant digits and an SI prefix, such as 12.5M."""
    for size, prefix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if abs(count) >= 0.9995 * size:
            return f"{count / size:.3g}{prefix}"
    return f"{count:.3g}"
