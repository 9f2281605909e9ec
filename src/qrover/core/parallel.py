"""Cancellable pools: threads for kernels, which release the GIL, and processes for Python code."""

import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Executor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any
lazy import multiprocessing

lazy import loky

lazy from qrover.core.validation import validate_integer

_PARENT_POLL_INTERVAL_SECONDS = 0.2

_thread_state = threading.local()


class TerminationRequest(KeyboardInterrupt):
    """SIGTERM arrived within `interrupt_on_sigterm`."""


def get_core_count() -> int:
    return os.process_cpu_count() or 1


def resolve_worker_count(workers: int | None) -> int:
    """Validate a `workers` argument. None means one for each core."""
    return get_core_count() if workers is None else validate_integer("workers", workers, 1)


def raise_if_cancelled() -> None:
    """Raise `CancelledError` if this thread's pool has been closed. Call it between kernels."""
    cancel_event = getattr(_thread_state, "cancel_event", None)
    if cancel_event and cancel_event.is_set():
        raise CancelledError


@contextmanager
def interrupt_on_sigterm() -> Iterator[None]:
    """Raise SIGTERM as `TerminationRequest` within the block, and exit the process after it.

    This does nothing outside the main thread, or if SIGTERM has a handler already.
    """
    is_main_thread = threading.current_thread() is threading.main_thread()
    if not is_main_thread or signal.getsignal(signal.SIGTERM) is not signal.SIG_DFL:
        yield
        return
    was_signaled = False

    def raise_interrupt(*_: object) -> None:
        nonlocal was_signaled
        if not was_signaled:  # `timeout` signals both the process and its group.
            was_signaled = True
            raise TerminationRequest

    signal.signal(signal.SIGTERM, raise_interrupt)
    try:
        yield
    except TerminationRequest:
        pass
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
    if was_signaled:
        raise SystemExit(128 + signal.SIGTERM)


@contextmanager
def open_thread_pool(workers: int) -> Iterator[Executor]:
    """Yield a pool. Leaving the block stops its threads at their next `raise_if_cancelled`."""
    cancel_event = threading.Event()
    pool = ThreadPoolExecutor(
        workers, "qrover", setattr, (_thread_state, "cancel_event", cancel_event)
    )
    try:
        yield pool
    finally:
        cancel_event.set()
        pool.shutdown(cancel_futures=True)


@contextmanager
def open_process_pool(workers: int) -> Iterator[Callable[..., Iterator[Any]]]:
    """Yield a function like `map`, whose processes end with the block or with this process.

    A daemon process, such as a worker of `multiprocessing.Pool`, may have no children. There it
    yields `map` itself.
    """
    if multiprocessing.current_process().daemon:
        yield map
        return
    pool = loky.ProcessPoolExecutor(workers, initializer=_initialize_worker, initargs=[os.getpid()])

    def map_in_pool(function: Callable[..., Any], *columns: Iterable[Any]) -> Iterator[Any]:
        # The pool's own `map` cancels pending jobs on Ctrl-C, which makes loky print a traceback.
        futures = deque(pool.submit(function, *row) for row in zip(*columns, strict=True))
        return (futures.popleft().result() for _ in range(len(futures)))

    try:
        yield map_in_pool
    finally:
        pool.shutdown(kill_workers=True)


def _initialize_worker(parent_pid: int) -> None:
    """Leave the process group's signals to the parent, and exit when the parent is gone."""
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, signal.SIG_IGN)

    def exit_with_parent() -> None:
        while os.getppid() == parent_pid:
            time.sleep(_PARENT_POLL_INTERVAL_SECONDS)
        os._exit(1)

    if os.name == "posix":  # Elsewhere a launcher may be the parent, and orphans keep their ppid.
        threading.Thread(target=exit_with_parent, daemon=True).start()


def map_in_threads[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], workers: int
) -> list[Result]:
    """Return `function` of each item, in order."""
    if workers == 1:
        return [function(item) for item in items]
    with open_thread_pool(workers) as pool:
        return list(pool.map(function, items))
