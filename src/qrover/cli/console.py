"""What commands print: results on stdout; progress, warnings and errors on stderr."""

import json
import logging
import re
import sys
import time
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from typing import Any

lazy from rich import progress
lazy from rich.console import Console

from qrover.core.errors import Note, replace_keywords
from qrover.core.progress import LOGGER

_SECONDS_BETWEEN_LINES = 2
# Control characters but the newline, bidirectional overrides, and bytes that were not UTF-8.
_UNPRINTABLE = re.compile("[\0-\t\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

option_names: dict[str, str] = {}  # The current command's option for each of its parameters.


def escape_text(text: str) -> str:
    """Return `text` with an escape sequence for each character that a terminal would act on."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def print_result(as_json: bool, result: Mapping[str, Any], *lines: str) -> None:
    print(json.dumps(result) if as_json else escape_text("\n".join(lines)))


def _format_option(keyword: str, value: str) -> str:
    option = option_names.get(keyword, f"--{keyword.replace('_', '-')}")
    words = re.sub(r"[(),'\"]", "", value)  # `goal=(1, 2)` becomes --goal 1 2.
    return option if value in ("", "True") else f"{option} {words}"


def print_message(label: str, message: object) -> None:
    """Print a library message on one line of stderr, with options in place of its keywords."""
    text = escape_text(replace_keywords(str(message), _format_option)).replace("\n", r"\n")
    print(f"{label}: {text}", file=sys.stderr)


def install_warning_handler() -> None:
    def print_warning(message: Warning | str, *_: Any, **__: Any) -> None:
        print_message("Note", message)

    warnings.showwarning = print_warning
    warnings.simplefilter("default", Note)


class _LineProgressHandler(logging.Handler):
    """Progress for a log file: at most one line every `_SECONDS_BETWEEN_LINES`."""

    last_line_time = 0.0

    def emit(self, record: logging.LogRecord) -> None:
        is_due = time.monotonic() - self.last_line_time > _SECONDS_BETWEEN_LINES
        if is_due or not hasattr(record, "done"):
            print(escape_text(record.getMessage()), file=sys.stderr)
            self.last_line_time = time.monotonic()


class _ProgressBarHandler(logging.Handler):
    """Progress for a terminal."""

    def __init__(self) -> None:
        super().__init__()
        self.bar = progress.Progress(
            progress.BarColumn(14),
            progress.TimeElapsedColumn(),
            progress.TextColumn("{task.description}", markup=False),
            console=Console(stderr=True),
            transient=True,
        )
        self.task_id = self.bar.add_task("Starting", total=None)
        self.bar.start()

    def emit(self, record: logging.LogRecord) -> None:
        done, total = getattr(record, "done", None), getattr(record, "total", None)
        description = escape_text(record.getMessage())
        self.bar.update(self.task_id, description=description, completed=done, total=total)

    def close(self) -> None:
        self.bar.stop()
        super().close()


@contextmanager
def show_progress() -> Iterator[None]:
    """Show progress, and redirect to stderr whatever a user's environment prints."""
    handler = _ProgressBarHandler() if sys.stderr.isatty() else _LineProgressHandler()
    LOGGER.setLevel(logging.INFO)
    LOGGER.addHandler(handler)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        LOGGER.removeHandler(handler)
        handler.close()
