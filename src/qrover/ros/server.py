"""`python -m qrover.ros.server RUN`: serves a run's navigator on standard input and output."""

import gc
import os
import sys
from contextlib import suppress
from typing import IO

from qrover.control.navigator import Navigator
from qrover.core.errors import InputError
from qrover.ros.session import NavigatorSession
from qrover.ros.standalone.protocol import ProtocolError, read_frame, write_frame
from qrover.runs.loading import load


def serve_navigator(navigator: Navigator, requests: IO[bytes], replies: IO[bytes]) -> None:
    """Report readiness, then answer each request until the node closes the pipe."""
    session = NavigatorSession(navigator)
    with suppress(EOFError, BrokenPipeError):
        write_frame(
            replies, navigator.robot.model_dump(include={"control_period_s", "max_linear_mps"})
        )
        while True:
            write_frame(replies, session.handle_request(*read_frame(requests)))


def main() -> None:
    # Anything that a library prints goes to stderr, where it cannot corrupt a frame.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    try:
        navigator = load(sys.argv[1]).navigator
        gc.freeze()  # A full collection over Numba's objects would delay a command.
        serve_navigator(navigator, sys.stdin.buffer, replies)
    except (InputError, ProtocolError) as error:
        write_frame(replies, {"error": str(error)})
        sys.exit(2)


if __name__ == "__main__":
    main()
