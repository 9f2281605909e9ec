"""The exception for invalid input, and the warning category.

A message refers to a keyword argument in backquotes with an equals sign: `max_size=`, or with a
value, `resume=True`. The command line prints these as its options, with `replace_keywords`.
"""

import difflib
import re
import warnings
from collections.abc import Callable, Iterable

_KEYWORD_PATTERN = re.compile(r"`([a-z_]+)=([^`]*)`")


class InputError(ValueError):
    """Invalid input. The message names the parameter, the value received and the values allowed."""


class Note(UserWarning):
    """A warning about how an input was interpreted."""


def warn(message: str) -> None:
    """Issue a `Note`."""
    warnings.warn(message, Note, stacklevel=2)


def replace_keywords(message: str, format_keyword: Callable[[str, str], str | None]) -> str:
    """Replace each `name=value` in `message` by `format_keyword(name, value)`, unless None."""
    return _KEYWORD_PATTERN.sub(lambda match: format_keyword(*match.groups()) or match[0], message)


def format_unknown_name(kind: str, name: object, known: Iterable[str]) -> str:
    """Return the message for a `name` that is not in `known`, with the closest match if any."""
    names = list(known)
    matches = difflib.get_close_matches(str(name).lower(), names, n=1)
    hint = f"did you mean {matches[0]!r}?" if matches else f"choose from {', '.join(names)}"
    return f"unknown {kind} {name!r}; {hint}"
