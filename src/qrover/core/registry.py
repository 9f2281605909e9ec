"""Tables of names whose entries are imported on first use."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any

from qrover.core.errors import InputError, format_unknown_name


def import_entry(kind: str, name: str, paths: Mapping[str, str]) -> Any:
    """Return the object at `paths[name]`, a "module:attribute". `kind` is for the error message."""
    if name not in paths:
        raise InputError(format_unknown_name(kind, name, paths))
    return resolve_name(paths[name])
