"""The navigator's child process, behind an interface in which every wait has a timeout."""

import contextlib
import os
import queue
import subprocess
import threading
import time
from typing import Any

from qrover.ros.standalone.protocol import ProtocolError, read_frame, write_frame


class NavigatorProcess:
    """Runs `command` and passes it one request at a time, from a thread.

    The first reply needs no request: it reports that the navigator has loaded.
    """

    def __init__(self, command: list[str], import_path: str) -> None:
        # A sourced ROS workspace points these at packages built for another Python version.
        environment = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "PYTHONHOME")}
        if import_path:
            environment["PYTHONPATH"] = import_path
        # In its own session the child gets no Ctrl-C. It exits when its input is closed.
        self._process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
            start_new_session=True,
        )
        self.pid = self._process.pid
        self.request: dict[str, Any] | None = {"type": "load"}  # Awaiting its reply.
        self._sent_at = time.monotonic()
        self._requests: queue.SimpleQueue[tuple[dict[str, Any], bytes] | None] = queue.SimpleQueue()
        # On Python 3.10, SimpleQueue.get can block indefinitely if given a very short timeout.
        self._replies: queue.Queue[dict[str, Any]] = queue.Queue()
        self._thread = threading.Thread(target=self._exchange_frames, daemon=True)
        self._thread.start()

    def _exchange_frames(self) -> None:
        stdin, stdout = self._process.stdin, self._process.stdout
        assert stdin is not None
        assert stdout is not None
        with contextlib.suppress(OSError, EOFError, ProtocolError), stdin, stdout:
            while True:
                self._replies.put(read_frame(stdout)[0])
                request = self._requests.get()
                if request is None:
                    return
                write_frame(stdin, *request)

    def send_request(self, header: dict[str, Any], payload: bytes = b"") -> None:
        self.request, self._sent_at = header, time.monotonic()
        self._requests.put((header, payload))

    def poll_reply(
        self, timeout_s: float = 0.0
    ) -> tuple[dict[str, Any], dict[str, Any], float] | None:
        """Return the pending request, its reply and the seconds that it took, once there is one."""
        if self.request is None:
            return None
        try:
            result = self.request, self._replies.get(timeout=timeout_s), self.get_wait_time()
        except queue.Empty:
            return None
        self.request = None
        return result

    def get_wait_time(self) -> float:
        """Return the seconds for which the pending request has had no reply, or 0."""
        return 0.0 if self.request is None else time.monotonic() - self._sent_at

    def has_failed(self) -> bool:
        """Return whether the process has exited or broken the protocol, with no reply left."""
        if self.request is None:
            return self._process.poll() is not None
        return not self._thread.is_alive() and self._replies.empty()

    def close(self) -> None:
        self._process.kill()
        self._requests.put(None)
        self._thread.join(1.0)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(1.0)
