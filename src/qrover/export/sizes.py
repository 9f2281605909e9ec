"""Parsing and formatting of byte counts. A KB is 1,024 bytes, as on a chip's data sheet."""

import re

from qrover.core.errors import InputError

_UNITS = {"": 1, "k": 1024, "m": 1024**2}


def parse_size(name: str, value: object) -> int:
    """Return the bytes in `value`: a number, or text such as 64KB. `name` is for the error."""
    match = re.fullmatch(r"(\d{1,12}(?:\.\d+)?) ?(?:([km])i?)?b?", str(value).strip().lower())
    if not match:
        raise InputError(f"{name} must be a size such as 64KB, 1.5MB or 30000, got {value!r}")
    return int(float(match[1]) * _UNITS[match[2] or ""])


def format_size(size: int) -> str:
    return f"{size:,} bytes" if size < 1024 else f"{size / 1024:,.1f} KB"
