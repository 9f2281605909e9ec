"""The robot file that a calibration writes."""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from qrover.calibration.estimates import Estimate
from qrover.core.errors import InputError
from qrover.core.file_io import read_bytes
from qrover.core.validation import MAX_YAML_BYTES

_HEADER = "# Written by qrover calibrate; checksum "
_COMMENTS = {"lower_bound": "lower bound", "unobserved": "not observed"}


def format_robot_file(values: Mapping[str, Any], estimates: Mapping[str, Estimate]) -> str:
    """Return YAML for `values`, with a comment on each key that was not measured."""
    lines = []
    for key in {**estimates, **values}:
        estimate = estimates.get(key)
        if key in values:
            line = yaml.safe_dump([{key: values[key]}], default_flow_style=True, width=2**20)[2:-3]
        else:
            line = f"# {key}:"
        if estimate and estimate.status != "measured":
            # A reason may quote frame names, which must not end the comment.
            reason = "".join(each if each.isprintable() else " " for each in estimate.reason)
            line += f"  # {_COMMENTS[estimate.status]}: {reason}"
        lines.append(line + "\n")
    body = "# A key that is commented out takes its default.\n" + "".join(lines)
    return _format_header(body) + "\n" + body


def _format_header(body: str) -> str:
    return _HEADER + hashlib.sha256(body.encode()).hexdigest()[:12]


def check_unedited(path: Path) -> None:
    """Raise `InputError` unless `path` is new, empty, or an unedited result of a calibration."""
    if not os.path.lexists(path):
        return
    if path.is_file() and path.stat().st_size <= MAX_YAML_BYTES:
        text = read_bytes(path, MAX_YAML_BYTES).decode(errors="replace")
        header, _, body = text.partition("\n")
        if not text or header == _format_header(body):
            return
    raise InputError(
        f"{path} exists and was edited or not written by qrover, so it is not replaced; set `out=` "
        "to another path, and give this file as `robot=` to keep its values"
    )
