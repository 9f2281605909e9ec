"""The frames that the node and the navigator process exchange over a pipe.

A frame is two little-endian uint32 lengths, a JSON object, and a binary payload.
"""

import json
import struct
from typing import IO, Any

MAX_HEADER_BYTES = 2**20
MAX_PAYLOAD_BYTES = 100_000_000  # One byte for each cell of the largest map.
_LENGTHS = struct.Struct("<II")


class ProtocolError(Exception):
    """The stream does not hold a valid frame, so its later frames cannot be located."""


def write_frame(stream: IO[bytes], header: dict[str, Any], payload: bytes = b"") -> None:
    encoded = json.dumps(header).encode()
    stream.write(_LENGTHS.pack(len(encoded), len(payload)) + encoded)
    stream.write(payload)
    stream.flush()


def read_frame(stream: IO[bytes]) -> tuple[dict[str, Any], bytes]:
    """Return the next header and payload of a buffered stream, or raise `EOFError` at its end."""
    header_size, payload_size = _LENGTHS.unpack(_read_exactly(stream, _LENGTHS.size))
    if header_size > MAX_HEADER_BYTES or payload_size > MAX_PAYLOAD_BYTES:
        raise ProtocolError(
            f"a frame may have {MAX_HEADER_BYTES} header and {MAX_PAYLOAD_BYTES} payload bytes, "
            f"got {header_size} and {payload_size}"
        )
    try:
        header = json.loads(_read_exactly(stream, header_size))
    except (ValueError, RecursionError):
        header = None
    if not isinstance(header, dict):
        raise ProtocolError("a frame's header must be a JSON object")
    return header, _read_exactly(stream, payload_size)


def _read_exactly(stream: IO[bytes], size: int) -> bytes:
    data = stream.read(size)
    if len(data) < size:
        raise EOFError("the pipe was closed")
    return data
